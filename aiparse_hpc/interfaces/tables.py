"""A titled table, as text, as HTML and as JSON."""

import html
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Spread:
    """The mean of some runs' figures, and their sample standard deviation if there are several."""

    mean: float
    sd: float | None


@dataclass(frozen=True)
class Table:
    """A cell is a string, a number, a Spread, None, a list, or a dict of names and weights."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, map(plain, row), strict=True)) for row in self.rows]

    def _is_numeric(self, column: int) -> bool:
        return all(isinstance(row[column], int | float | Spread | None) for row in self.rows)

    def __str__(self) -> str:
        cells = [[printable(show(cell)) for cell in row] for row in [self.columns, *self.rows]]
        for column in range(len(self.columns)):
            widths = [text_width(row[column]) for row in cells]
            numeric, widest = self._is_numeric(column), max(widths)
            for row, width in zip(cells, widths, strict=True):
                gap = " " * (widest - width)
                row[column] = gap + row[column] if numeric else row[column] + gap
        lines = ["  ".join(row).rstrip() for row in cells]
        return "\n".join([self.title, *(f"  {line}" for line in lines)] if self.title else lines)

    def _repr_html_(self) -> str:
        sides = ["right" if self._is_numeric(c) else "left" for c in range(len(self.columns))]

        def line(tag: str, row: Sequence[Any]) -> str:
            cells = (
                f'<{tag} style="text-align:{side}">{escape(show(cell))}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line("td", row) for row in self.rows)
        return f"<table><thead>{line('th', self.columns)}</thead><tbody>{body}</tbody></table>"


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The indices of the largest values, in falling order; ties go by index."""
    candidates = np.arange(len(values))
    if 0 < count < len(values):
        candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[np.argsort(-values[candidates], stable=True)[:count]]


def escape(text: str) -> str:
    """Jupyter would typeset what stands between two dollar signs, unless a tag parts them."""
    return html.escape(text).replace("$", "<span>$</span>")


def show(cell: Any) -> str:
    if isinstance(cell, Spread):
        digits = _decimals(cell.mean)
        return f"{cell.mean:,.{digits}f}" + ("" if cell.sd is None else f" ± {cell.sd:,.{digits}f}")
    if isinstance(cell, float):
        return f"{cell:.2g}" if 0 < abs(cell) < 0.1 else f"{cell:,.{_decimals(cell)}f}"
    if isinstance(cell, dict):
        return "  ".join(f"{name} {show(value)}" for name, value in cell.items())
    if isinstance(cell, list):
        return " ".join(map(show, cell))
    return "" if cell is None else str(cell)


def plain(value: Any) -> Any:
    """As strict JSON, which has no infinity."""
    if isinstance(value, Spread):
        value = vars(value)
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _decimals(number: float) -> int:
    return 0 if abs(number) >= 10_000 else 2


def printable(text: str) -> str:
    """A word of a corpus must not steer the terminal."""
    return "".join(repr(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)


def text_width(text: str) -> int:
    """In cells of a terminal, of which a Chinese character takes two."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.category(letter) in ("Mn", "Cf") for letter in text)
