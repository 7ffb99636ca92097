"""Tables of word classes: classes.tsv, Brown's paths, or what mkcls and ClusterCat write."""

import re
from pathlib import Path
from typing import NamedTuple

from aiparse_hpc.corpus.formats.lines import read_lines
from aiparse_hpc.errors import InputError, refuse

_BITS = re.compile(r"[01]+")
_LAYOUTS = "a word and its class, or Brown's bit string, word and count, with tabs between"


class ClassTable(NamedTuple):
    words: list[str]
    classes: list[str]
    are_paths: bool


def read_table(path: Path, encoding: str) -> ClassTable:
    """The words from the most frequent down, if the file has counts."""
    lines = (line for block in read_lines(path, encoding) for line in block.lines)
    rows = {
        number: [
            cell.strip(" ") for cell in line.strip(" \t").split("\t" if "\t" in line else None)
        ]
        for number, line in enumerate(lines, 1)
        if line.strip()
    }
    if not rows:
        raise InputError(f"data.classes: {path} is empty")
    first = next(iter(rows))
    if rows[first][2:] and not rows[first][2].isdecimal() and len(rows) > 1:
        del rows[first]  # A header.
    faulty = [number for number, row in rows.items() if not _is_entry(row)]
    if 2 * len(faulty) > len(rows):
        raise InputError(f"{path}:{faulty[0]}: this is no table of classes. A line has {_LAYOUTS}")
    refuse([f"{path}:{number}: expected {_LAYOUTS}" for number in faulty])
    entries = sorted(rows.values(), key=lambda row: -int(row[2]) if row[2:] else 0)
    are_paths = all(_BITS.fullmatch(row[0]) for row in entries)
    words, classes = ([row[column] for row in entries] for column in (are_paths, not are_paths))
    if len(set(classes)) > max(len(set(words)), 1):
        raise InputError(f"{path}: there are more classes than words. A line has {_LAYOUTS}")
    return ClassTable(words, classes, are_paths)


def _is_entry(cells: list[str]) -> bool:
    return all(cells) and (len(cells) == 2 or (len(cells) == 3 and cells[2].isdecimal()))
