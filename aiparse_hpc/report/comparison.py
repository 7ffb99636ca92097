"""The scores of many runs in one table, with mean and spread over seeds."""

import csv
import math
import re
import statistics
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

from aiparse_hpc.corpus.formats.lines import read_lines
from aiparse_hpc.errors import InputError, nearest
from aiparse_hpc.interfaces.tables import Spread, Table
from aiparse_hpc.training.folder import read_metrics

Figures = dict[str, float]
# Figures by run name.
Reference = dict[str, Figures]
_NO_SCORES = ("objective", "seconds")
_NUMERAL = re.compile(r"\W*\d")
_GAPS = ("", "-", "–", "?", "na", "n/a", "nan")
_HEADER = "the first line names each column once: run,many_to_one,..."


@dataclass
class Group:
    """Runs that differ in their seed alone. An unfinished one has None for its figures."""

    name: str
    varied: Mapping[str, Any]
    runs: list[Figures | None] = field(default_factory=list)
    # Such scores flatter a little, because the dev set also chose the epoch or tuned weights.
    is_scored_on_dev: bool = False

    def title(self, figure: str) -> str:
        return f"dev {figure}" if self.is_scored_on_dev and figure not in _NO_SCORES else figure


def are_dev_scores(scores: Mapping[str, float], settings: Mapping[str, Any]) -> bool:
    """A model that takes a dev set scores nothing else, whether it was named or found."""
    return bool(scores) and "dev" in settings.get("data", {})


def figures_of(scores: Mapping[str, float], history: Sequence[Mapping[str, Any]]) -> Figures:
    """Final scores, the last objective, and the seconds of all steps."""
    last = {"objective": history[-1].get("objective", math.nan)} if history else {}
    return {**scores, **last, "seconds": sum(row["seconds"] for row in history)}


def groups_of(
    runs: Iterable[tuple[str, Mapping[str, str], Path]], unfinished: Container[Path]
) -> list[Group]:
    """Each of a sweep's runs has a name, its varied settings and a folder."""
    groups: dict[tuple[str, ...], Group] = {}
    for name, varied, folder in runs:
        metrics = {} if folder in unfinished else read_metrics(folder)
        figures = figures_of(metrics["scores"], [*metrics["stages"].values()]) if metrics else None
        group = groups.setdefault((name, *varied.values()), Group(name, varied))
        group.runs.append(figures)
        if metrics:
            group.is_scored_on_dev = are_dev_scores(metrics["scores"], metrics.get("settings", {}))
    return list(groups.values())


def comparison_table(
    groups: Sequence[Group], reference: Reference | None = None, scores: Sequence[str] = ()
) -> Table:
    """Each reference column follows the measured column of its name."""
    reference = reference or {}
    measured = dict.fromkeys(name for g in groups for run in g.runs if run for name in run)
    known = dict.fromkeys(name for figures in reference.values() for name in figures)
    names = sorted(measured | known, key=lambda name: name in _NO_SCORES)
    if measured and (unknown := [name for name in scores if name not in names]):
        raise InputError(f"no run has {unknown[0]}; did you mean {nearest(unknown[0], names)}?")
    keys = list(dict.fromkeys(key for group in groups for key in group.varied))
    columns: dict[str, list[Any]] = {"run": [group.name for group in groups]}
    columns |= {key: [group.varied.get(key) for group in groups] for key in keys}
    columns["finished"] = [sum(run is not None for run in group.runs) for group in groups]
    if any(None in group.runs for group in groups):
        columns["of"] = [len(group.runs) for group in groups]
    if any(group.is_scored_on_dev for group in groups):
        columns["scored on"] = ["dev" if group.is_scored_on_dev else None for group in groups]
    for name in scores or names:
        if name in measured:
            columns[name] = [_spread(group, name) for group in groups]
        if name in known:
            columns[f"{name} (ref)"] = [reference.get(g.name, {}).get(name) for g in groups]
    return Table("", list(columns), list(zip(*columns.values(), strict=True)))


def _spread(group: Group, name: str) -> Spread | None:
    values = [run[name] for run in group.runs if run and math.isfinite(run.get(name, math.nan))]
    if not values:
        return None
    return Spread(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)


def read_reference(path: Path) -> Reference:
    """A CSV file: run names in the column `run` or else the first, then a column per score."""
    header, rows = _read_rows(path)
    key = "run" if "run" in header else header[0]
    # A column without a single figure holds remarks.
    scores = [c for c in header if c != key and any(_NUMERAL.match(r[c]) for r in rows.values())]
    reference: Reference = {}
    for line, row in rows.items():
        name = row[key].removesuffix(".yaml")
        if not name or name in reference:
            fault = f"{name} is listed twice" if name else "this row names no run"
            raise InputError(f"{path}:{line}: {fault}")
        reference[name] = {}
        for column in (c for c in scores if row[c].lower() not in _GAPS):
            try:
                reference[name][column] = float(row[column])
            except ValueError:
                fault = f"{column} is {row[column]!r}; give a number such as 51.97"
                raise InputError(f"{path}:{line}: {fault}") from None
    return reference


def _read_rows(path: Path) -> tuple[list[str], dict[int, dict[str, str]]]:
    """The columns, spelt as scores are, and each row by its line number."""
    lines = [line for block in read_lines(path) for line in block.lines]
    kept = [(n, s) for n, s in enumerate(lines, 1) if s.strip(",;\t ") and s.lstrip()[0] != "#"]
    if not kept:
        raise InputError(f"{path} is empty; {_HEADER}")
    delimiter = max(",;\t", key=kept[0][1].count)
    reader = csv.reader((line for _, line in kept), delimiter=delimiter, skipinitialspace=True)
    rows = {}
    try:
        header = [re.sub("[- ]", "_", cell.strip().lower()) for cell in next(reader)]
        named = list(filter(None, header))
        if len(named) < 2 or len(set(named)) < len(named) or any(map(_NUMERAL.match, named)):
            raise csv.Error(_HEADER)
        for row in reader:
            if any(row[len(header) :]):
                raise csv.Error(f"{len(row)} cells, but the first line names {len(header)} columns")
            cells = zip_longest(header, map(str.strip, row), fillvalue="")
            rows[kept[reader.line_num - 1][0]] = dict(cells)
    except csv.Error as error:
        raise InputError(f"{path}:{kept[reader.line_num - 1][0]}: {error}") from None
    return named, rows
