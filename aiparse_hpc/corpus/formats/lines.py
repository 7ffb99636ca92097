"""A text file as blocks of lines, so that a file of any size can be streamed."""

import contextlib
import io
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import AiparseError, InputError, refuse
from aiparse_hpc.files import COMPRESSED

BLOCK_CHARACTERS = 1 << 20
# Whether to read all that a file holds, or which columns beside those that are checked.
Whole = bool | tuple[str, ...]
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_COMPRESSED_OPENINGS = (b"\x1f\x8b", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd")
# How files begin that users take for their corpus, and what to do about each.
_SIGNATURES = {
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "an archive; unpack it, and name the "
    "files or the folder that it holds",
    rb"version https://git-lfs\.": "a Git LFS pointer, not the data; fetch that with git lfs pull",
    rb"%PDF-": "a PDF document; save its text as a plain file",
    rb"\x89HDF\r": "an HDF5 file, such as a model, and not text",
}


@dataclass(frozen=True)
class Block:
    """Consecutive lines of one file, without trailing blanks or byte-order marks."""

    source: str
    first_line: int
    text: str  # Every line ends with a newline.
    # The text before its trailing blanks went, if it had any: a table's last cells may be empty.
    untrimmed: str = field(default="", kw_only=True, repr=False)
    # Each line's number in the file, where the lines are no longer the file's own.
    origins: tuple[int, ...] = field(default=(), kw_only=True, repr=False)

    @classmethod
    def of(cls, source: str, lines: Iterable[str], first_line: int = 1) -> Self:
        return cls(source, first_line, join_lines(lines))

    @cached_property
    def lines(self) -> list[str]:
        # Not splitlines(): a token may hold a Unicode line separator.
        return self.text.split("\n")[:-1]

    def numbers(self, indices: np.ndarray) -> np.ndarray:
        return np.array(self.origins)[indices] if self.origins else self.first_line + indices

    def where(self, index: int) -> str:
        return f"{self.source}:{self.origins[index] if self.origins else self.first_line + index}"


class Parsed(NamedTuple):
    """A block's sentences, the index of each one's first line, and each fault with its sentence."""

    corpus: Corpus
    lines: np.ndarray
    faults: list[tuple[int, str]]
    # Whether the whole file is laid out wrongly, so that reading on would only repeat the fault.
    is_hopeless: bool = False

    def checked(self) -> tuple[Corpus, np.ndarray]:
        refuse([message for _, message in self.faults])
        return self.corpus, self.lines


def join_lines(lines: Iterable[str]) -> str:
    return "\n".join([*lines, ""])


def read_lines(
    path: Path, encoding: str = "utf-8", characters: int = BLOCK_CHARACTERS
) -> Iterator[Block]:
    with open_bytes(path) as binary:
        yield from decoded_blocks(binary, name_of(path), encoding, characters)


def decoded_blocks(
    binary: BinaryIO,
    source: str,
    encoding: str,
    characters: int,
    first_line: int = 1,
    overrun: int = -1,
) -> Iterator[Block]:
    """A negative number of `characters` makes one block of everything.

    A block runs on to the end of its last line, but for no more than an `overrun` that is given.
    """
    with io.TextIOWrapper(binary, encoding, "surrogateescape") as stream:
        while text := stream.read(characters) + stream.readline(overrun):
            text, untrimmed = text if text[-1] == "\n" else text + "\n", ""
            data = _decoded_bytes(text, source, first_line, encoding)
            is_end, is_blank = data == ord("\n"), (data == ord(" ")) | (data == ord("\t"))
            if "\ufeff" in text or (is_blank[:-1] & is_end[1:]).any():
                untrimmed, lines = text, text.split("\n")
                text = "\n".join([line.lstrip("\ufeff").rstrip(" \t") for line in lines])
            yield Block(source, first_line, text, untrimmed=untrimmed)
            first_line += int(np.count_nonzero(is_end))


def name_of(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """A file's contents, decompressed. `-` is standard input."""
    is_piped = str(path) == "-"
    try:
        with (
            open(sys.stdin.fileno() if is_piped else path, "rb", closefd=not is_piped) as stored,
            _decompressed(stored, path) as stream,
        ):
            opening = stream.peek(512)  # type: ignore[attr-defined]
            for signature, what in _SIGNATURES.items():
                if re.match(signature, opening, re.DOTALL):
                    raise InputError(f"{name_of(path)} is {what}")
            yield stream
    except (AiparseError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has an exception of its own.
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name_of(path)}: {reason}") from None


def _decompressed(stored: io.BufferedReader, path: Path) -> BinaryIO:
    """Importing the decompressors takes as long as reading a megabyte, so plain files do not."""
    if path.suffix not in COMPRESSED and not stored.peek(8).startswith(_COMPRESSED_OPENINGS):
        return stored
    from xopen import xopen

    return xopen(stored, "rb", threads=0)


def _decoded_bytes(text: str, source: str, first_line: int, encoding: str) -> np.ndarray:
    """The text in UTF-8, which NumPy searches far faster than Python does a string."""
    with contextlib.suppress(UnicodeEncodeError):
        if b"\0" not in (data := text.encode()):
            return np.frombuffer(data, np.uint8)
    line = first_line + _NOT_TEXT.split(text, maxsplit=1)[0].count("\n")
    raise InputError(not_text(f"{source}:{line}", encoding))


def not_text(where: str, encoding: str) -> str:
    return (
        f"{where}: this is not {encoding} text. Name the file's encoding with "
        "data.encoding in a run, or --encoding in a command (latin-1 or utf-16, for example)"
    )


def read_whole(path: Path, encoding: str) -> Block:
    return Block(str(path), 1, "".join(block.text for block in read_lines(path, encoding)))
