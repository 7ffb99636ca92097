"""Writing a file so that a failure, or a kill, leaves its old contents in place."""

import contextlib
import os
import re
import stat
import string
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from aiparse_hpc.errors import AiparseError, InputError

PARTIAL = ".partial"
COMPRESSED = (".gz", ".xz", ".bz2", ".zst")
_OPENING_BYTES = 1 << 16


def expanded(path: str | os.PathLike[str], typed: bool = False) -> Path:
    """A path with `~` and `$NAME` expanded, unless a file has that very name. `$$` is a `$`.

    In a `typed` path the shell has had its turn, so a `$` within a name was quoted and stays.
    """
    text = os.fspath(path)
    if os.path.isabs(text) and os.path.lexists(text):
        return Path(text)
    template = string.Template(re.sub(r"(?<=[^/])\$", "$$", text) if typed else text)
    # An empty variable would turn $SCRATCH/run into /run.
    unset = [name for name in template.get_identifiers() if not os.environ.get(name)]
    if unset and not os.path.lexists(text):
        raise InputError(f"the variable ${unset[0]} in {text} is not set; write $$ for a plain $")
    result = os.path.expanduser(text if unset else template.safe_substitute(os.environ))
    if result.startswith("~") and not os.path.lexists(result):
        raise InputError(f"{text} names the home folder of a user who does not exist")
    return Path(result)


def uncompressed(path: Path) -> Path:
    """The name without an ending such as `.gz`."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def opening_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_OPENING_BYTES)


@contextlib.contextmanager
def replacing(path: Path, previous: Path | None = None) -> Iterator[BinaryIO]:
    """Write beside `path`, sync, then rename. The old file moves to `previous`, if given."""
    path = path.resolve()
    aside = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with aside.open("wb") as stream:
            if path.exists():
                aside.chmod(stat.S_IMODE(path.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if previous and path.exists():
            path.replace(previous)
        aside.replace(path)
    except OSError as error:
        raise AiparseError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            aside.unlink()
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    # Makes the rename durable. Some network file systems refuse, having no need of it.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def _identity(path: Path, descriptor: int) -> tuple[int, int] | None:
    """What tells a regular file from all others. `-` is the file behind the descriptor."""
    try:
        status = os.fstat(descriptor) if str(path) == "-" else path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def refuse_overwriting(output: Path, inputs: list[Path]) -> None:
    if (written := _identity(output, 1)) and any(_identity(p, 0) == written for p in inputs):
        name = "standard output" if str(output) == "-" else output
        raise InputError(f"{name} is an input and would be overwritten; choose another output")


@contextlib.contextmanager
def output_stream(path: Path, inputs: list[Path]) -> Iterator[BinaryIO]:
    """A command's output: `-` is standard output, and a name such as `.gz` compresses it."""
    refuse_overwriting(path, inputs)
    if str(path) in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")
    # Renaming over a device or a pipe would destroy it.
    special = path.exists() and not path.is_file()
    with path.open("wb") if special else replacing(path) as stream:
        if (suffix := path.suffix.lower()) in COMPRESSED:
            from xopen import xopen

            with xopen(stream, "wb", compresslevel=4, threads=0, format=suffix[1:]) as packed:
                yield packed
        else:
            yield stream


def write_outputs(
    texts: dict[Path, bytes], inputs: list[Path], replaceable: list[Path], make_folders: bool
) -> None:
    """Any other file that is in the way must already hold what would be written."""
    from xopen import xopen

    for path, text in texts.items():
        refuse_overwriting(path, inputs)
        if path not in replaceable and path.is_file():
            with xopen(path, "rb", threads=0) as old:
                if old.read() != text:
                    raise InputError(f"{path} would be replaced; move it away, or pass --overwrite")
    for path, text in texts.items():
        if make_folders:
            make_folder(path.parent)
        with output_stream(path, inputs) as stream:
            stream.write(text)
