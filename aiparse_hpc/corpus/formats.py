"""Telling a file's format from its name and its first lines."""

import re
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
}
_CONLL_ROW = re.compile(r"[0-9][-.0-9]*((\t[^\t]*){5,}|( +\S+){4} +(_|\S+=\S+) +[0-9_]+( +\S+){3})")
_TREE = re.compile(r"\s*\((\s*[^\s()]*\s*\()+[^\s()]+\s+[^\s()]+\)")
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
    if 2 * sum(bool(_CONLL_ROW.fullmatch(row)) for row in rows) > len(rows):
        return "conll"
    if _TREE.match(MARKUP.sub("", "\n".join(lines)).lstrip()[:2000]):
        return "brackets"
    tabs = {row.count("\t") for row in rows}
    if len(rows) > 2 and len(tabs) == 1 and 1 <= min(tabs) <= 3 and not rows[0][0].isdigit():
        return "columns"
    if named:
        return named
    # With spaces, only the empty lines between long runs of equally short ones give it away.
    widths = {len(row.split()) for row in rows}
    runs = sum(filled for filled, _ in groupby(lines[:_ROWS], bool))
    is_even = len(widths) == 1 and max(widths) <= 4
    return "columns" if is_even and 1 < runs <= len(rows) // 4 else "text"
