"""A text file as blocks of lines, so that a file of any size can be streamed."""

import contextlib
import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from aiparse_hpc.errors import InputError

BLOCK_CHARACTERS = 1 << 20
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Block:
    """Consecutive lines of one file, without line ends, trailing blanks or byte-order marks."""

    source: str
    first_line: int
    lines: list[str]

    def where(self, index: int) -> str:
        return f"{self.source}:{self.first_line + index}"


def read_lines(
    path: Path, encoding: str = "utf-8", characters: int = BLOCK_CHARACTERS
) -> Iterator[Block]:
    """`-` is standard input, and a `.gz` name is decompressed."""
    source = "standard input" if str(path) == "-" else str(path)
    first_line = 1
    try:
        with _open(path, encoding) as stream:
            while text := stream.read(characters) + stream.readline():
                _check_decoded(text, source, first_line, encoding)
                # Not splitlines(): a token may hold a Unicode line separator.
                lines = text.removesuffix("\n").split("\n")
                if "\ufeff" in text:
                    lines = [line.lstrip("\ufeff") for line in lines]
                yield Block(source, first_line, [line.rstrip(" \t") for line in lines])
                first_line += len(lines)
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {source}: {reason}") from None


def _open(path: Path, encoding: str) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, errors="surrogateescape")
    piped = str(path) == "-"
    file = sys.stdin.fileno() if piped else path
    return open(file, encoding=encoding, errors="surrogateescape", closefd=not piped)


def _check_decoded(text: str, source: str, first_line: int, encoding: str) -> None:
    with contextlib.suppress(UnicodeEncodeError):
        if b"\0" not in text.encode():
            return
    if match := _NOT_TEXT.search(text):
        line = first_line + text.count("\n", 0, match.start())
        raise InputError(
            f"{source}:{line}: this is not {encoding} text. Name the file's encoding with "
            "data.encoding in a run, or --encoding in a command (latin-1 or utf-16, for example)"
        )
