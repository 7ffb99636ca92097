"""Telling a file's format from its name and its first lines."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Literal

from aiparse_hpc.corpus.lines import Block

Format = Literal["conll", "brackets", "columns", "text"]

# The Penn Treebank's copyright banners, and the Chinese Treebank's SGML.
MARKUP = re.compile(r"^(\*x\*.*|<.*>)$", re.MULTILINE)
_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys([".conll", ".conllu", ".conllx", ".dp"], "conll"),
    **dict.fromkeys([".mrg", ".ptb", ".fid", ".tree", ".trees", ".penn"], "brackets"),
    **dict.fromkeys([".eng", ".pos", ".labels"], "text"),
}
_CONLL_ROW = re.compile(r"[0-9][-.0-9]*((\t[^\t]*){5,}|( +\S+){4} +(_|\S+=\S+) +[0-9_]+( +\S+){3})")
_TREE = re.compile(r"\s*\((\s*[^\s()]*\s*\()+[^\s()]+\s+[^\s()]+\)\s*([()]|$)")
_ROWS, _CHARACTERS = 50, 1 << 16


def format_by_name(path: Path) -> Format | None:
    return _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def sniff(path: Path, blocks: Iterator[Block]) -> tuple[Format, Iterator[Block]]:
    """The format, and the blocks again. `columns` is a word a line, with a few fields."""
    opening, lines = [], []
    rows: list[str] = []
    for block in blocks:
        opening.append(block)
        new = [line[:_CHARACTERS] for line in block.text.split("\n", 20 * _ROWS)[:-1]]
        lines += new
        rows += [line for line in new if line and line[0] != "#"][: _ROWS - len(rows)]
        if len(rows) == _ROWS:
            break
    return _judge(format_by_name(path), lines, rows), chain(opening, blocks)


def _judge(named: Format | None, lines: list[str], rows: list[str]) -> Format:
    # A line of class numbers is no CoNLL row, however many tabs it has.
    conll = (_CONLL_ROW.fullmatch(row) and not row.replace("\t", "").isdigit() for row in rows)
    if 2 * sum(map(bool, conll)) > len(rows):
        return "conll"
    opening = MARKUP.sub("", "\n".join(line for line in lines if line[:1] != "#"))
    if _TREE.match(opening.replace("(())", "").lstrip()[:2000]):
        return "brackets"
    return "columns" if _has_columns(lines, named) else named or "text"


def _has_columns(lines: list[str], named: Format | None) -> bool:
    """Nearly all lines have the same few fields, and empty lines part them into sentences."""
    rows = [line for line in lines if line and not line.startswith("# ")]
    shapes = Counter((row.count("\t"), 0 if "\t" in row else row.count(" ")) for row in rows)
    (tabs, spaces), count = max(shapes.items(), key=lambda item: item[1], default=((0, 0), 0))
    if count < max(3, 0.8 * len(rows)) or tabs + spaces > 3:
        return False
    runs = sum(filled for filled, _ in groupby(lines, bool))
    if tabs:
        return named != "text" or 1 < runs <= len(rows) // 2
    return named is None and 1 < runs <= len(rows) // 3
