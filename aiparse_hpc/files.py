"""Writing a file so that a failure, or a kill, leaves its old contents in place."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from aiparse_hpc.errors import AiparseError, InputError

PARTIAL = ".partial"


@contextlib.contextmanager
def replacing(path: Path, previous: Path | None = None) -> Iterator[BinaryIO]:
    """Write beside `path`, sync, then rename. The old file moves to `previous`, if given."""
    path = path.resolve()
    aside = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with aside.open("wb") as stream:
            if path.exists():
                shutil.copymode(path, aside)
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


def refuse_overwriting(output: Path, inputs: list[Path]) -> None:
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input and would be overwritten; choose another output")


@contextlib.contextmanager
def output_stream(path: Path, inputs: list[Path]) -> Iterator[BinaryIO]:
    """A command's output: `-` is standard output, and a `.gz` name is compressed."""
    if str(path) in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    refuse_overwriting(path, inputs)
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")
    # Renaming over a device or a pipe would destroy it.
    special = path.exists() and not path.is_file()
    with path.open("wb") if special else replacing(path) as stream:
        if path.suffix.lower() == ".gz":
            import gzip

            with gzip.GzipFile("", "wb", 4, stream, mtime=0) as packed:
                yield packed  # type: ignore[misc]
        else:
            yield stream


def write_outputs(texts: dict[Path, str], inputs: list[Path], make_folders: bool) -> None:
    for path in texts:
        refuse_overwriting(path, inputs)
    for path, text in texts.items():
        if make_folders:
            make_folder(path.parent)
        with output_stream(path, inputs) as stream:
            stream.write(text.encode())
