"""A working folder for a new user."""

from pathlib import Path

from aiparse_hpc.errors import InputError
from aiparse_hpc.files import replacing
from aiparse_hpc.sample.corpus import sample_files

_PACKAGE = Path(__file__).parents[1]
# setup.py copies these folders into a built package; in a checkout they lie beside it.
_FOLDERS = ("jobs", "pbs", "slurm", "examples")
_SUFFIXES = (".yaml", ".csv", ".job", ".sbatch", ".sh", ".ipynb")


def write_starter(folder: Path) -> tuple[int, int]:
    """Returns how many files were written, and how many were there already."""
    home = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent
    shipped = [path for name in _FOLDERS for path in home.glob(f"{name}/*")]
    files = {
        path.relative_to(home): path.read_bytes() for path in shipped if path.suffix in _SUFFIXES
    }
    files |= {Path("sample", name): text.encode() for name, text in sample_files().items()}
    missing = [name for name in files if not (folder / name).exists()]
    for name in missing:
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}") from None
        with replacing(folder / name) as stream:
            stream.write(files[name])
    return len(missing), len(files) - len(missing)
