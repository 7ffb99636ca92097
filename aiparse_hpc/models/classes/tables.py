"""Tables of word classes: classes.tsv, Brown's paths, or what mkcls and ClusterCat write."""

import re
from itertools import dropwhile
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from aiparse_hpc.corpus.formats.lines import read_lines
from aiparse_hpc.errors import InputError, refuse

_BITS = re.compile(r"[01]+")
_QUOTED = re.compile(r'^"(.*)"$')
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_CLASS_HEADERS = ("class", "cluster", "tag")
_LAYOUTS = "a word and its class, or Brown's bit string, word and count, with tabs between"


class ClassTable(NamedTuple):
    words: list[str]
    classes: list[str]
    are_paths: bool


class _Layout(NamedTuple):
    width: int
    are_paths: bool
    has_numbers: bool

    @classmethod
    def of(cls, cells: list[str]) -> "_Layout":
        has_numbers = any(cell.isdecimal() for cell in cells)
        return cls(len(cells), bool(_BITS.fullmatch(cells[0])), has_numbers)

    def is_entry(self, cells: list[str]) -> bool:
        has_count = len(cells) == 3 and cells[2].isdecimal()
        fits = len(cells) == self.width and (not self.are_paths or self.of(cells).are_paths)
        return fits and all(cells) and (len(cells) == 2 or has_count)

    def is_heading(self, cells: list[str]) -> bool:
        """Whether a row above the entries is a title or a header, and not a faulty entry."""
        if self.of(cells).has_numbers:
            return False
        return self.has_numbers or not self.is_entry(cells) or cells[1].lower() in _CLASS_HEADERS


def read_table(path: Path, encoding: str) -> ClassTable:
    """The words from the most frequent down, if the file has counts. Most rows set the layout."""
    if not (rows := _rows(path, encoding)):
        raise InputError(f"data.classes: {path} is empty")
    layouts = [_Layout.of(row) for row in reversed(rows.values()) if row[1:]]
    first, layout = min(rows), mode(layouts or [_Layout(2, False, False)])
    rows = dict(dropwhile(lambda row: layout.is_heading(row[1]), rows.items()))
    if rows and _ends_with_total(list(rows.values()), layout):
        rows.popitem()
    faulty = [number for number, row in rows.items() if not layout.is_entry(row)]
    if 2 * len(faulty) > len(rows) or not rows:
        line = min(faulty, default=first)
        raise InputError(f"{path}:{line}: this is no table of classes. A line has {_LAYOUTS}")
    refuse([f"{path}:{number}: expected {_LAYOUTS}, as in the other lines" for number in faulty])
    entries = sorted(rows.values(), key=lambda row: -int(row[2]) if row[2:] else 0)
    are_paths = layout.are_paths
    words, classes = ([row[column] for row in entries] for column in (are_paths, not are_paths))
    if len(set(classes)) > max(len(set(words)), 1):
        raise InputError(f"{path}: there are more classes than words. A line has {_LAYOUTS}")
    return ClassTable(words, classes, are_paths)


def _rows(path: Path, encoding: str) -> dict[int, list[str]]:
    """The cells by line number. Spaces separate them only in a file without tabs."""
    lines = [line for block in read_lines(path, encoding) for line in block.lines]
    separator = "\t" if any("\t" in line.strip() for line in lines) else None
    rows = {
        number: [cell.strip(" ") for cell in line.strip(" \t").split(separator)]
        for number, line in enumerate(lines, 1)
        if line.strip()
    }
    # A quotation mark is a word too, unless a spreadsheet has put some around every word.
    if all(_QUOTED.fullmatch(row[0]) for row in rows.values()):
        return {n: [_QUOTED.sub(r"\1", c).replace('""', '"') for c in r] for n, r in rows.items()}
    return rows


def _ends_with_total(rows: list[list[str]], layout: _Layout) -> bool:
    """A table may end with the word Total, but then that row is an entry, and sums nothing."""
    *others, last = rows
    if not _TOTAL.fullmatch(last[0]):
        return False
    total = sum(int(row[-1]) for row in others if row[-1].isdecimal())
    return not layout.is_entry(last) or last[-1] == str(total)
