"""Telling a file's format from its name and its first lines."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Literal

from aiparse_hpc.corpus.formats.bracket_syntax import looks_like_trees
from aiparse_hpc.corpus.formats.lines import (
    BLOCK_CHARACTERS,
    Block,
    decoded_blocks,
    join_lines,
    name_of,
    open_bytes,
    read_lines,
)
from aiparse_hpc.corpus.formats.marked import OPENS
from aiparse_hpc.corpus.formats.names import OTHERS
from aiparse_hpc.corpus.formats.tables import (
    Layout,
    fit_layout,
    is_comma_separated,
    is_numbered,
    is_structure,
    usual_width,
    with_empty_cells,
)
from aiparse_hpc.files import uncompressed

Family = Literal["conll", "brackets", "text"]

_SUFFIXES: dict[str, Family] = {
    **dict.fromkeys([".conll", ".conllu", ".conllx", ".conllup", ".cupt", ".dp"], "conll"),
    **dict.fromkeys([".mrg", ".ptb", ".fid", ".tree", ".trees", ".penn", ".psd"], "brackets"),
    **dict.fromkeys([".bracket", ".discbracket"], "brackets"),
    **dict.fromkeys([".eng", ".pos", ".labels"], "text"),
}
_ROWS, _CHARACTERS = 200, 1 << 16
# Fewer rows than this may be alike by chance.
_TELLING_ROWS = 20
# What is not running text, by how a file begins.
_NOT_TEXT = {
    r"(%%.*\n|\s)*#(FORMAT|BOT|BOS) ": "is in NeGra's export format, whose trees are "
    "discontinuous; turn them into brackets or CoNLL first",
    r'\s*(\[\s*)?\{\s*"[^"\n]+"\s*:': "is JSON; take the sentences out of it first",
    r"\s*<(?=.*>\n)([?!]\w|[\w:]+\s+[\w:]+=\S|(?!unk>)([\w:]+)>(?s:.*)</\w+>)": (
        "is markup, such as XML or HTML; take the sentences out of it first"
    ),
    r"(\d+ \d+\n)?(.*(\s-?\d+\.\d+(e-?\d+)?){2}\n){3}": "holds vectors; name it in data.vectors",
}
_CSV_HEADER, _CSV_ROW = re.compile(r'"?\w*"?([,;]"?\w+"?)+'), re.compile(r"\S[,;]\S")
_NAME_COLUMNS = "with data.format in a run or --format in a command, as in id,form,_,xpos,head"


@dataclass(frozen=True)
class File:
    """A file that has been opened. Its blocks can be read once."""

    path: Path
    # One of `format_names.OTHERS`, "table", "marked" for `<s> ... </s>` text, or "refused".
    kind: str
    blocks: Iterator[Block]
    layout: Layout | None = None
    refusal: str = ""

    @property
    def has_columns(self) -> bool:
        return self.layout is not None or self.kind.endswith("tag")


def format_by_name(path: Path) -> Family | None:
    return _SUFFIXES.get(uncompressed(path).suffix.lower())


def open_file(
    path: Path,
    encoding: str = "utf-8",
    given: str | None = None,
    characters: int = BLOCK_CHARACTERS,
    fallback: bool = False,
    stream: Iterator[Block] | None = None,
) -> File:
    """`given` is a format that the user has named: a `fallback` yields to what `predict` writes.

    `stream` has the file's lines, if the caller has opened it.
    """
    stream = stream or read_lines(path, encoding, characters)
    # Reading one block more lets a small file end and close, as thousands may be opened in turn.
    opening = list(islice(stream, 2))
    while sum(len(block.text) for block in opening) < _CHARACTERS and (more := next(stream, None)):
        opening.append(more)
    lines = _first_lines(opening)
    if fallback and given:
        own = fit_layout(lines, None)
        is_classes = "".join("".join(lines).split()).isdigit()
        given = "text" if is_classes else None if own and own.is_standard else given
    return _file(path, lines, chain(opening, stream), given)


def is_plain_text(path: Path, encoding: str, given: str | None) -> bool:
    """Whether `open_file` would find so. This reads little, even if the file is one long line."""
    with open_bytes(path) as binary:
        blocks = decoded_blocks(
            binary, name_of(path), encoding, 4 * _CHARACTERS, overrun=_CHARACTERS
        )
        opening = list(islice(blocks, 1))
    return _file(path, _first_lines(opening), iter(()), given).kind == "text"


def _file(path: Path, lines: list[str], blocks: Iterator[Block], given: str | None) -> File:
    if given in OTHERS:
        return File(path, str(given), blocks)
    layout, named = fit_layout(lines, given), format_by_name(path)
    if not given and looks_like_trees("\n".join(lines)):
        return File(path, "brackets", blocks)
    if layout and (given or _is_table(layout, lines, named)):
        return File(path, "table", blocks, layout)
    kind = _kind_of_text(lines, named)
    if kind == "text" and (reason := _why_not_text(lines, named, layout)):
        advice = "If it is running text after all, say so with data.format=text or --format text"
        return File(path, "refused", blocks, refusal=f"{name_of(path)} {reason}. {advice}")
    if kind == "text" and named == "conll":
        return File(path, "table", blocks, fit_layout(lines, "conllu"))
    return File(path, "brackets" if (kind, named) == ("text", "brackets") else kind, blocks)


def _first_lines(blocks: list[Block]) -> list[str]:
    """Enough to hold `_ROWS` rows, even with comments between them."""
    size = 4 * _CHARACTERS
    text = "".join(block.text[:size] for block in blocks)[:size]
    untrimmed = ""
    if any(block.untrimmed for block in blocks):
        untrimmed = "".join((block.untrimmed or block.text)[: 2 * size] for block in blocks)
    text = join_lines(text.split("\n", 20 * _ROWS)[:-1] or [text])
    lines = with_empty_cells(Block("", 1, text, untrimmed=untrimmed)).lines
    rows = (index for index, line in enumerate(lines) if line[:1] not in "#")
    return lines[: next(islice(rows, _ROWS, None), None)]


def _rows(lines: list[str]) -> list[str]:
    return [line for line in lines if line and not line.startswith("# ") and not is_structure(line)]


def _is_table(layout: Layout, lines: list[str], named: Family | None) -> bool:
    """Without numbers, short sentences could pass for rows, so sentence breaks must show too."""
    if "id" in layout.columns or layout.name == "CoNLL-U Plus":
        return True
    rows = _rows(lines)
    sentences = sum(key for key, _ in groupby(lines, lambda s: bool(s) and not is_structure(s)))
    has_tabs = 2 * sum("\t" in row for row in rows) > len(rows)
    if 2 * sum(row.count(" ") > 2 for row in rows) > len(rows) and has_tabs:
        return False  # The cells hold sentences.
    tag_columns = _tag_columns([row.split(layout.separator) for row in rows])
    if named is None and layout.name == "conll2003" and sentences == 1 and not any(tag_columns):
        return False  # Tabs may stand between the words of a short text.
    if named == "conll" or (has_tabs and named != "text"):
        return True
    if has_tabs:
        return 1 < sentences <= len(rows) // 2
    if named is None and len(rows) > 2 and tag_columns[:1] == [1]:
        return True
    is_delimited = sentences > 1 or any(map(is_structure, lines))
    return named is None and is_delimited and sentences <= len(rows) // 3


def _tag_columns(cells: list[list[str]]) -> list[int]:
    """Those in which most rows have capitals, as tags do and words do not."""
    counts = Counter(n for row in cells for n, cell in enumerate(row) if cell.isupper())
    return sorted(n for n, count in counts.items() if 2 * count > len(cells))


def _is_in_columns(lines: list[str]) -> bool:
    """Whether the rows of each sentence are equally wide, as in CoNLL-2012, and hold tags."""
    groups = (_rows(list(group)) for filled, group in groupby(lines, bool) if filled)
    sentences = [[row.split() for row in rows] for rows in groups if rows]
    even = [row for rows in sentences if len(rows) > 2 and usual_width(rows) for row in rows]
    is_even = len(even) >= max(_TELLING_ROWS, 0.8 * sum(map(len, sentences)))
    return len(sentences) > 1 and is_even and any(_tag_columns(even))


def _kind_of_text(lines: list[str], named: Family | None) -> str:
    if OPENS.match(next(filter(None, lines), "")):
        return "marked"
    text = " ".join(_rows(lines))[:_CHARACTERS]
    tokens = text.split()
    # Most text has too few marks, and counting them is quick: a corpus may be thousands of files.
    for mark in (mark for mark in "/_" if 2 * text.count(mark) > len(tokens)):
        parts = [token.rpartition(mark) for token in tokens]
        if named == "text" and 2 * sum(word.isupper() for word, _, _ in parts) > len(parts):
            continue  # A .pos file whose tags have parts, such as V_VM.
        tags = [tag for word, _, tag in parts if word and tag and not tag[0].isdigit()]
        # Tags recur, which tells them from the ends of addresses and of compounds.
        if len(tags) > max(1, 0.9 * len(tokens)) and len(set(tags)) < 30 + len(tags) // 4:
            return f"word{mark}tag"
    return "text"


def _why_not_text(lines: list[str], named: Family | None, layout: Layout | None) -> str | None:
    """The one test of whether a file is running text."""
    text, rows = "\n".join([*lines, ""]), _rows(lines)
    for pattern, reason in _NOT_TEXT.items():
        if re.match(pattern, text[:_CHARACTERS]):
            return reason
    if named or len(rows) < 3:
        return None
    has_header = _CSV_HEADER.fullmatch(rows[0]) and all(map(_CSV_ROW.search, rows[1:3]))
    if has_header or is_comma_separated(rows):
        return "has comma-separated values; save its columns with tabs, or take the sentences out"
    cells = [row.split("\t") for row in rows]
    if (usual_width(cells) or 1) > 1 and not "".join(cells[0]).isdigit():
        spaces = [sum(cell.count(" ") for cell in column) for column in zip(*cells, strict=False)]
        if max(spaces) > 2 * len(rows):
            column = spaces.index(max(spaces)) + 1
            return f"has its sentences in column {column}; `cut -f {column}` takes them out"
        return f"has a token a line, in columns that are not known; name them {_NAME_COLUMNS}"
    cells = [row.split() or [""] for row in rows]
    if (usual_width(cells) or 1) > 1 and is_numbered(cells) and not "".join(cells[0]).isdigit():
        return f"has a token a line, in columns that are not known; name them {_NAME_COLUMNS}"
    if _is_in_columns(lines):
        return f"has a token a line, in columns that are not known; name them {_NAME_COLUMNS}"
    if layout and len(rows) >= _TELLING_ROWS and layout.name == "words":
        return (
            "has a word a line, with no empty lines between its sentences; add those, or read it "
            "as one sentence with data.format=words or --format words"
        )
    return None
