"""Plain text as blocks of bytes, from a whole file or from a range of its bytes.

A block may end within a line, since a whole corpus may be one line. It ends at a cut: before a
space, tab or line break, unless that follows a carriage return. No cut divides a word, a character
or a CRLF, and a line's byte-order marks lie in the same block as the line break before them.
"""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from aiparse_hpc.corpus.formats.lines import open_bytes

_BLOCK_BYTES = 1 << 20
_BEFORE_CUT = re.compile(rb"[^\r](?=[ \t\r\n])")
_BYTE_ORDER_MARKS = re.compile("(?m)^\ufeff+")
# In these encodings, the bytes of white space mean nothing else, and decoding keeps no state.
_CUTTABLE = re.compile(r"utf-8$|ascii|iso8859|cp125|koi8")


class BadLine(NamedTuple):
    """A block is not text in its encoding, and so many newlines stand before the fault."""

    newlines: int


def can_cut(encoding: str) -> bool:
    return bool(_CUTTABLE.match(codecs.lookup(encoding).name))


def can_seek(path: Path) -> bool:
    """Whether a regular file is uncompressed, which its name alone does not tell."""
    with open_bytes(path) as stream:
        return isinstance(getattr(stream, "raw", None), io.FileIO)


def read_range(path: Path, encoding: str, start: int, stop: float) -> Iterator[bytes | BadLine]:
    """From the first cut at or after `start` to the first at or after `stop`, or to a fault.

    The blocks are UTF-8, with newlines for all line breaks and without byte-order marks.
    """
    with open_bytes(path) as stream:
        if start:
            stream.seek(start - 1)
            start += len(_read_to_cut(stream, 1)) - 1
        while start < stop and (data := _read_to_cut(stream, int(min(_BLOCK_BYTES, stop - start)))):
            yield (block := _cleaned(data, encoding))
            if isinstance(block, BadLine):
                break
            start += len(data)


def _read_to_cut(stream: Any, least: int) -> bytes:
    parts = [stream.read(least)]
    while ahead := stream.peek(1):
        found = _BEFORE_CUT.search(parts[-1][-1:] + ahead)
        parts.append(stream.read(found.start() if found else len(ahead)))
        if found:
            break
    return b"".join(parts)


def _cleaned(data: bytes, encoding: str) -> bytes | BadLine:
    """What `read_lines` does to text, with as few passes as the bytes allow."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    faults = [data.index(b"\0")] if b"\0" in data else []
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        faults.append(error.start)
    if faults:
        return BadLine(data.count(b"\n", 0, min(faults)))
    if "\ufeff" in text:
        return _BYTE_ORDER_MARKS.sub("", text).encode()
    return data if codecs.lookup(encoding).name == "utf-8" else text.encode()
