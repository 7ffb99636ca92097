"""Binary word2vec: a line with the sizes, then each word, a space and its float32 numbers."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

_CHUNK_BYTES = 1 << 22
_HEADER = re.compile(rb"([0-9]{1,12}) ([1-9][0-9]{0,5}) *\r?\n")
_NOT_TEXT = re.compile("[\0-\x08\ufffd]")


def binary_sizes(opening: bytes) -> tuple[int, int] | None:
    """How many vectors there are and their length, if a file that begins so is binary."""
    if not (header := _HEADER.match(opening)):
        return None
    count, length = map(int, header.groups())
    written_numbers = re.compile(rb"([ \t]+[-+.,0-9eE]+){%d}\s" % min(length, 4))
    if written_numbers.search(opening, header.end()):
        return None
    # The last character may be cut short.
    return (count, length) if _NOT_TEXT.search(opening.decode(errors="replace")[:-1]) else None


def read_binary(stream: BinaryIO, length: int) -> Iterator[tuple[list[bytes], np.ndarray]]:
    """Some words at a time, with their vectors. A last row that is cut short is left out."""
    # Files that were concatenated have a header each, and not every writer ends a row with \n.
    row = re.compile(
        rb"\n?+(?:[0-9]+ %d *\r?\n)?+([^ ]*) (.{%d})" % (length, 4 * length), re.DOTALL
    )
    data = b""
    while chunk := stream.read(_CHUNK_BYTES):
        data += chunk
        words, numbers, end = [], [], 0
        while match := row.match(data, end):
            words.append(match[1])
            numbers.append(match[2])
            end = match.end()
        data = data[end:]
        if words:
            yield words, np.frombuffer(b"".join(numbers), "<f4").reshape(-1, length)
