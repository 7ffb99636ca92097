"""Reading a file that may be running text, in chunks that keep every character as it is."""

import contextlib
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from aiparse_hpc.corpus.formats.bracket_syntax import looks_like_trees
from aiparse_hpc.corpus.formats.detection import File, format_by_name, open_file
from aiparse_hpc.corpus.formats.lines import Block, decoded_blocks, name_of, not_text, open_bytes
from aiparse_hpc.corpus.formats.raw import count_lines
from aiparse_hpc.corpus.formats.tables import fit_layout
from aiparse_hpc.errors import InputError

# So many characters tell a file's format.
_OPENING = 1 << 16
# The narrowest table with numbered rows, the first six columns of CoNLL-X.
_LEAST_COLUMNS = 6
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def open_prose(
    path: Path, encoding: str, given: str | None, characters: int
) -> Iterator[str] | File | Path:
    """The chunks of running text. Anything else is left to the usual readers: as a path if it can
    be read again, and otherwise as an open file."""
    chunks, opening = _chunks(path, encoding, characters), ""
    while len(opening) < _OPENING and (chunk := next(chunks, "")):
        opening += chunk
    if given == "text" or (not given and _is_prose(path, opening[:_OPENING])):
        return chain([opening], chunks)
    if str(path) != "-" and path.is_file():
        return path
    return open_file(path, given=given, stream=_blocks(chain([opening], chunks), name_of(path)))


def _is_prose(path: Path, opening: str) -> bool:
    """Prose may have numbered lines, tabs and brackets, so only what cannot be prose is not."""
    if format_by_name(path) in ("conll", "brackets"):
        return False
    lines = [line.strip("\ufeff \t") for line in re.split("\r\n?|\n", opening)]
    if len(opening) == _OPENING and len(lines) > 1:
        lines.pop()
    if looks_like_trees("\n".join(lines)) and 5 * opening.count("(") >= 2 * len(opening.split()):
        return False
    layout = fit_layout(lines, None)
    if not layout or "id" not in layout.columns or len(layout.columns) < _LEAST_COLUMNS:
        return not (layout and layout.name == "CoNLL-U Plus")
    rows = [line for line in lines if line and line[0] != "#"]
    return 2 * sum("\t" in row or "_" in row.split() for row in rows) <= len(rows)


def _chunks(path: Path, encoding: str, characters: int) -> Iterator[str]:
    line, held = 1, ""
    with (
        open_bytes(path) as binary,
        io.TextIOWrapper(binary, encoding, "surrogateescape", newline="") as stream,
    ):
        while chunk := stream.read(characters):
            if not is_text(chunk):
                line += count_lines(held + _NOT_TEXT.split(chunk, maxsplit=1)[0]) - len(held)
                raise InputError(not_text(f"{name_of(path)}:{line}", encoding))
            yield chunk
            # A CRLF may lie across two chunks.
            line, held = line + count_lines(held + chunk) - len(held), "\r" * (chunk[-1] == "\r")


def is_text(text: str) -> bool:
    """NULs and surrogates are the signs of a wrong encoding."""
    with contextlib.suppress(UnicodeEncodeError):
        return b"\0" not in text.encode()
    return False


def _blocks(chunks: Iterable[str], source: str) -> Iterator[Block]:
    line, rest = 1, ""
    for chunk in chain(chunks, [""]):
        text = rest + chunk
        end = text.rfind("\n") + 1 if chunk else len(text)
        yield from decoded_blocks(io.BytesIO(text[:end].encode()), source, "utf-8", -1, line)
        line, rest = line + count_lines(text[:end]), text[end:]
