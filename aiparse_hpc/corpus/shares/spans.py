"""Large files as spans of whole sentences, which any rank can read without the others.

A file is divided into equal ranges of bytes, which depend on its size alone. A range stands for the
text between two breaks: the first that starts at or after its start, and the first at or after its
stop. A break is the end of a line in text, and an empty line in a table.
"""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from aiparse_hpc.corpus.formats.detection import File, open_file
from aiparse_hpc.corpus.formats.lines import decoded_blocks, name_of
from aiparse_hpc.corpus.reading import Reading, SentenceBlock, read_blocks
from aiparse_hpc.corpus.shares.ranges import can_cut, can_seek
from aiparse_hpc.errors import InputError

_LINE_END = rb"(?:\n|\r(?=[^\n]))"
_TEXT_BREAK = re.compile(_LINE_END)
_TABLE_BREAK = re.compile(_LINE_END + rb"[ \t]{0,100}\r?" + _LINE_END)
# So much is read past a range's stop at first. It must exceed the longest break.
_MARGIN_BYTES = 1 << 12


@dataclass(frozen=True)
class Span:
    """`file` tells the format and the name, and `location` is the same file from any folder."""

    file: File
    location: Path
    reading: Reading
    start: int
    stop: int
    # The span's bytes, if they are sent to a rank that cannot see the file.
    data: bytes | None = None

    def read(self) -> bytes:
        if self.data is not None:
            return self.data
        breaks, size = _TABLE_BREAK if self.file.layout else _TEXT_BREAK, self.stop - self.start
        try:
            with self.location.open("rb") as stream:
                stream.seek(self.start)
                data = stream.read(size + _MARGIN_BYTES)
                first = breaks.search(data)
                if self.start and not (first and first.start() < size):
                    return b""
                while not (last := breaks.search(data, size)):
                    if not (more := stream.read(len(data))):
                        break
                    data += more
        except OSError as error:
            raise InputError(f"cannot read {self.file.path}: {error.strerror}") from None
        return data[first.end() if first and self.start else 0 : last.end() if last else None]

    def blocks(self, numbered: bool = False) -> Iterator[SentenceBlock]:
        """Lines have their true numbers only on request, as that takes reading all before."""
        first_line = 1 + (self._lines_before() if numbered else bool(self.start))
        source, encoding = name_of(self.file.path), self.reading.encoding
        lines = decoded_blocks(io.BytesIO(self.read()), source, encoding, -1, first_line)
        return read_blocks(replace(self.file, blocks=lines), self.reading)

    def _lines_before(self) -> int:
        size = self.stop - self.start
        earlier = (
            replace(self, start=start, stop=stop, data=None).read()
            for start, stop in pairwise([*range(0, self.start, size), self.start])
        )
        return sum(d.count(b"\n") + d.count(b"\r") - d.count(b"\r\n") for d in earlier)


def is_large(path: Path, size: int) -> bool:
    """Whether it is a regular file of more than one span."""
    return str(path) != "-" and path.is_file() and path.stat().st_size > size


def spans_or_blocks(
    paths: Iterable[Path], reading: Reading, size: int
) -> Iterator[Span | SentenceBlock]:
    """Parts of about this size. What cannot be read from the middle is read here, as blocks."""
    for path in paths:
        file = open_file(path, reading.encoding, reading.format, size)
        if file.layout:
            # Tables without numbers may part their sentences by markup.
            has_breaks = "id" in file.layout.columns
        else:
            # The start of a tagged text tells the kind of all its tags.
            has_breaks = file.kind == "text" and not reading.one_tag
        if has_breaks and is_large(path, size) and can_cut(reading.encoding) and can_seek(path):
            file, location = replace(file, blocks=iter(())), path.resolve()
            total = location.stat().st_size
            count = -(-total // size)
            for start, stop in pairwise(total * n // count for n in range(count + 1)):
                yield Span(file, location, reading, start, stop)
        else:
            yield from read_blocks(file, reading, size)
