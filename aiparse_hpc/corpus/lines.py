"""A text file as blocks of lines, so that a file of any size can be streamed."""

import contextlib
import gzip
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError, refuse

BLOCK_CHARACTERS = 1 << 20
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Block:
    """Consecutive lines of one file, without trailing blanks or byte-order marks."""

    source: str
    first_line: int
    text: str  # Every line ends with a newline.

    @classmethod
    def of(cls, source: str, lines: Iterable[str], first_line: int = 1) -> Self:
        return cls(source, first_line, join_lines(lines))

    @cached_property
    def lines(self) -> list[str]:
        # Not splitlines(): a token may hold a Unicode line separator.
        return self.text.split("\n")[:-1]

    def where(self, index: int) -> str:
        return f"{self.source}:{self.first_line + index}"


class Parsed(NamedTuple):
    """A block's sentences, the index of each one's first line, and each fault with its sentence."""

    corpus: Corpus
    lines: np.ndarray
    faults: list[tuple[int, str]]

    def checked(self) -> tuple[Corpus, np.ndarray]:
        refuse([message for _, message in self.faults])
        return self.corpus, self.lines


def join_lines(lines: Iterable[str]) -> str:
    return "\n".join([*lines, ""])


def read_lines(
    path: Path, encoding: str = "utf-8", characters: int = BLOCK_CHARACTERS
) -> Iterator[Block]:
    """`-` is standard input, and a `.gz` name is decompressed."""
    source = "standard input" if str(path) == "-" else str(path)
    first_line = 1
    try:
        with _open(path, encoding) as stream:
            while text := stream.read(characters) + stream.readline():
                text = text if text[-1] == "\n" else text + "\n"
                data = _decoded_bytes(text, source, first_line, encoding)
                ends = np.flatnonzero(data == ord("\n"))
                if "\ufeff" in text or np.isin(data[ends - 1], list(b" \t")).any():
                    lines = text.split("\n")
                    text = "\n".join([line.lstrip("\ufeff").rstrip(" \t") for line in lines])
                yield Block(source, first_line, text)
                first_line += len(ends)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {source}: {reason}") from None


def _open(path: Path, encoding: str) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, errors="surrogateescape")
    piped = str(path) == "-"
    file = sys.stdin.fileno() if piped else path
    return open(file, encoding=encoding, errors="surrogateescape", closefd=not piped)


def _decoded_bytes(text: str, source: str, first_line: int, encoding: str) -> np.ndarray:
    """The text in UTF-8, which NumPy searches far faster than Python does a string."""
    with contextlib.suppress(UnicodeEncodeError):
        if b"\0" not in (data := text.encode()):
            return np.frombuffer(data, np.uint8)
    if text.startswith("\x1f\udc8b"):
        raise InputError(f"{source} is compressed; unpack it, or end its name in .gz")
    line = first_line + _NOT_TEXT.split(text, maxsplit=1)[0].count("\n")
    raise InputError(
        f"{source}:{line}: this is not {encoding} text. Name the file's encoding with "
        "data.encoding in a run, or --encoding in a command (latin-1 or utf-16, for example)"
    )


def read_whole(path: Path, encoding: str) -> Block:
    return Block(str(path), 1, "".join(block.text for block in read_lines(path, encoding)))
