"""A working folder for a new user."""

from pathlib import Path

from aiparse_hpc.files import make_folder, replacing

_PACKAGE = Path(__file__).parents[1]
_FOLDERS = ("jobs", "pbs", "slurm", "examples")
_SUFFIXES = (".yaml", ".csv", ".job", ".sbatch", ".sh", ".ipynb")


def shipped_folder(name: str) -> Path:
    """setup.py copies these folders into a built package; in a checkout they lie beside it."""
    return (_PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parent) / name


def write_starter(folder: Path) -> tuple[int, int]:
    """Returns how many files were written, and how many were there already."""
    from aiparse_hpc.sample.corpus import sample_files

    shipped = [path for name in _FOLDERS for path in shipped_folder(name).glob("*")]
    files = {
        Path(*path.parts[-2:]): path.read_bytes() for path in shipped if path.suffix in _SUFFIXES
    }
    files |= {Path("sample", name): text.encode() for name, text in sample_files().items()}
    missing = [name for name in files if not (folder / name).exists()]
    make_folder(folder / "data")
    for name in missing:
        make_folder((folder / name).parent)
        with replacing(folder / name) as stream:
            stream.write(files[name])
    return len(missing), len(files) - len(missing)
