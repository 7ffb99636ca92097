"""A titled table, as text, HTML, JSON, Markdown, LaTeX and CSV."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from aiparse_hpc.errors import InputError

Style = Literal["text", "markdown", "latex", "csv"]
# An underscore within a word marks nothing up.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", "'": r"\textquotesingle{}", '"': r"\texttt{\char34}"}
    | {"±": r"$\pm$", "×": r"$\times$"}
    # At the start of a row, these would be taken for options of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)
# What a spreadsheet would run. A plain number is no formula.
_FORMULA = re.compile(r"(?!-[0-9.]+(e-?[0-9]+)?$)\s*[-=+@]")


class Fixed(float):
    """A figure that shows two decimals however small it is, as a score or a difference does."""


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

    def cells(self) -> list[list[str]]:
        """As they are shown, with the headings first."""
        return [[printable(show(cell)) for cell in row] for row in [self.columns, *self.rows]]

    def _padded(self, cells: list[list[str]]) -> list[list[str]]:
        for column in range(len(self.columns)):
            widths = [text_width(row[column]) for row in cells]
            numeric, widest = self._is_numeric(column), max(widths)
            for row, width in zip(cells, widths, strict=True):
                gap = " " * (widest - width)
                row[column] = gap + row[column] if numeric else row[column] + gap
        return cells

    def __str__(self) -> str:
        lines = ["  ".join(row).rstrip() for row in self._padded(self.cells())]
        return "\n".join([self.title, *(f"  {line}" for line in lines)] if self.title else lines)

    def markdown(self) -> str:
        header, *rows = ([_markdown(cell) for cell in row] for row in self.cells())
        rule = ["--:" if self._is_numeric(column) else "---" for column in range(len(header))]
        lines = [f"| {' | '.join(row)} |" for row in self._padded([header, rule, *rows])]
        title = [f"**{_markdown(printable(self.title))}**", ""] if self.title else []
        return "\n".join([*title, *lines])

    def latex(self) -> str:
        """A `tabular`, which needs no package. The title is a comment."""
        cells = self._padded([[_latex(cell) for cell in row] for row in self.cells()])
        header, *rows = (" & ".join(row) + r" \\" for row in cells)
        sides = "".join("lr"[self._is_numeric(column)] for column in range(len(self.columns)))
        title = [f"% {printable(self.title)}"] if self.title else []
        body = [r"\hline", header, r"\hline", *rows, r"\hline"]
        return "\n".join([*title, rf"\begin{{tabular}}{{{sides}}}", *body, r"\end{tabular}"])

    def csv(self) -> str:
        """Numbers are not rounded, and a spread has a column of its own."""
        columns: list[list[Any]] = []
        for number, name in enumerate(self.columns):
            cells = [row[number] for row in self.rows]
            columns.append([name, *(c.mean if isinstance(c, Spread) else c for c in cells)])
            if any(isinstance(cell, Spread) for cell in cells):
                columns.append([f"{name} sd", *(getattr(cell, "sd", None) for cell in cells)])
        return _csv(zip(*columns, strict=True))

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


def render(tables: Sequence[Table], style: Style) -> str:
    """With an empty line between the tables. In CSV, several have their titles in rows above."""
    writers: dict[str, Callable[[Table], str]] = {
        "text": str,
        "markdown": Table.markdown,
        "latex": Table.latex,
        "csv": Table.csv,
    }
    if style not in writers:
        raise InputError(f"there is no style {style!r}; choose from {', '.join(writers)}")
    has_titles = style == "csv" and len(tables) > 1
    titles = (_csv([[t.title]]) + "\n" if has_titles and t.title else "" for t in tables)
    return "\n\n".join(title + writers[style](t) for title, t in zip(titles, tables, strict=True))


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _latex(text: str) -> str:
    if re.fullmatch(r"-[0-9.,]+", text):
        return f"$-${text[1:]}"
    # Two hyphens or commas would become one sign.
    return re.sub(r"([-,])(?=\1)", r"\1{}", text.translate(_LATEX))


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    def field(cell: Any) -> Any:
        if isinstance(cell, int | float):
            return cell
        text = printable(show(cell))
        return f"'{text}" if _FORMULA.match(text) else text

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(field, row) for row in rows)
    return text.getvalue().removesuffix("\n")


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The indices of the largest values, in falling order; ties go by index."""
    candidates = np.arange(len(values))
    if 0 < count < len(values):
        candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return candidates[np.argsort(-values[candidates], stable=True)[:count]]


def escape(text: str) -> str:
    """Jupyter would typeset what stands between two dollar signs, unless a tag parts them."""
    import html

    return html.escape(text).replace("$", "<span>$</span>")


def show(cell: Any) -> str:
    if isinstance(cell, Spread):
        digits = _decimals(cell.mean)
        return f"{cell.mean:,.{digits}f}" + ("" if cell.sd is None else f" ± {cell.sd:,.{digits}f}")
    if isinstance(cell, Fixed):
        return f"{cell:.2f}"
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
