"""The scores of many runs in one table, with mean and spread over seeds, and folds pooled."""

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
from aiparse_hpc.training.folder import TEST, read_metrics

Figures = dict[str, float]
# Figures by run name.
Reference = dict[str, Figures]
OF_TEST = "test "
# The size of the training data.
SIZES = ("train sentences", "train tokens")
_NO_SCORES = ("objective", "seconds")
# What the test scores are shares of. These are not shown.
_WORDS, _GOLD, _PREDICTED = COUNTS = tuple(
    OF_TEST + name for name in ("size", "gold_brackets", "predicted_brackets")
)
_NUMERAL = re.compile(r"\W*\d")
_GAPS = ("", "-", "–", "?", "na", "n/a", "nan")
_HEADER = "the first line names each column once: run,many_to_one,..."


@dataclass
class Group:
    """Runs that differ in their seed alone. An unfinished one has None for its figures.

    The folds of one cross-validation count as one run.
    """

    name: str
    varied: Mapping[str, Any]
    runs: list[Figures | None] = field(default_factory=list)
    # Such scores flatter a little, because the dev set also chose the epoch or tuned weights.
    is_scored_on_dev: bool = False

    def title(self, figure: str) -> str:
        return f"dev {figure}" if self.is_scored_on_dev and is_own_score(figure) else figure

    def values(self, figure: str) -> list[float]:
        found = (run.get(figure, math.nan) for run in self.runs if run)
        return [value for value in found if math.isfinite(value)]


def is_own_score(figure: str) -> bool:
    """Whether it is one of the scores that training saw, as those of the test set are not."""
    return figure not in (*_NO_SCORES, *SIZES) and not figure.startswith(OF_TEST)


def figure_names(groups: Sequence[Group], others: Iterable[str] = ()) -> list[str]:
    """Each test score follows the dev score of its name. Sizes are left out."""
    found = dict.fromkeys([*(n for g in groups for run in g.runs if run for n in run), *others])
    bare = dict.fromkeys(n.removeprefix(OF_TEST) for n in found if n not in (*COUNTS, *SIZES))
    ordered = sorted(bare, key=lambda name: name in _NO_SCORES)
    return [one for name in ordered for one in (name, OF_TEST + name) if one in found]


def are_dev_scores(scores: Mapping[str, float], settings: Mapping[str, Any]) -> bool:
    """A model that takes a dev set scores that in training, whether it was named or found."""
    return bool(scores) and "dev" in settings.get("data", {})


def beside_test(
    final: Mapping[str, float], stages: Iterable[Mapping[str, float]], test: Container[str]
) -> Figures:
    """The final scores, and those of earlier stages, such as a tagger, that the test set has."""
    earlier = {name: score for scores in stages for name, score in scores.items() if name in test}
    return {**final, **{name: score for name, score in earlier.items() if name not in final}}


def figures_of(
    scores: Mapping[str, float],
    test: Mapping[str, float],
    sizes: Mapping[str, Mapping[str, int]],
    history: Sequence[Mapping[str, Any]],
) -> Figures:
    """Final scores, the sizes of the data, the last objective, and the seconds of all steps."""
    figures = {**scores, **{OF_TEST + name: score for name, score in test.items()}}
    figures |= {f"train {unit}": size for unit, size in sizes.get("data.train", {}).items()}
    figures |= {_WORDS: sizes["data.test"]["tokens"]} if "data.test" in sizes else {}
    last = {"objective": history[-1].get("objective", math.nan)} if history else {}
    return {**figures, **last, "seconds": sum(row["seconds"] for row in history)}


def pooled(folds: Sequence[Figures | None]) -> Figures | None:
    """Test scores as if the folds' outputs were one file, and the mean of every other figure."""
    if len(folds) == 1:
        return folds[0]
    if len(finished := [fold for fold in folds if fold]) < len(folds):
        return None

    def weight(name: str, fold: Figures) -> float:
        if not name.startswith(OF_TEST) or name in COUNTS:
            return 1
        if _GOLD not in fold:
            return fold.get(_WORDS, math.nan)
        wholes = {"recall": fold[_GOLD], "precision": fold[_PREDICTED]}
        return wholes.get(name.removeprefix(OF_TEST), fold[_GOLD] + fold[_PREDICTED])

    figures = {}
    for name in (name for name in finished[0] if all(name in fold for fold in finished)):
        weights = [weight(name, fold) for fold in finished]
        total = sum(w * fold[name] for w, fold in zip(weights, finished, strict=True))
        figures[name] = total / (sum(weights) or 1)
    return figures


def groups_of(
    runs: Iterable[tuple[str, Mapping[str, str], int, Path]], unfinished: Container[Path]
) -> list[Group]:
    """Each of a sweep's runs has a name, its varied settings, a seed and a folder."""
    groups: dict[tuple[str, ...], Group] = {}
    folds: dict[tuple[tuple[str, ...], int], list[Figures | None]] = {}
    for name, varied, seed, folder in runs:
        group = groups.setdefault(key := (name, *varied.values()), Group(name, varied))
        figures = None
        if metrics := {} if folder in unfinished else read_metrics(folder):
            stages, test = [*metrics["stages"].values()], metrics.get(TEST, {})
            scores = beside_test(metrics["scores"], (stage["scores"] for stage in stages), test)
            figures = figures_of(scores, test, metrics.get("sizes", {}), stages)
            group.is_scored_on_dev = are_dev_scores(scores, metrics.get("settings", {}))
        folds.setdefault((key, seed), []).append(figures)
    for (key, _), members in folds.items():
        groups[key].runs.append(pooled(members))
    return list(groups.values())


def comparison_table(
    groups: Sequence[Group], reference: Reference | None = None, scores: Sequence[str] = ()
) -> Table:
    """The rows keep their order. Each reference column follows the measured ones of its name."""
    reference = reference or {}
    measured = figure_names(groups)
    known = dict.fromkeys(name for figures in reference.values() for name in figures)
    names = list(dict.fromkeys(name.removeprefix(OF_TEST) for name in figure_names(groups, known)))
    if measured and (unknown := [name for name in scores if name not in (*names, *measured)]):
        raise InputError(f"no run has {unknown[0]}; did you mean {nearest(unknown[0], names)}?")
    keys = list(dict.fromkeys(key for group in groups for key in group.varied))
    columns: dict[str, list[Any]] = {"run": [group.name for group in groups]}
    columns |= {key: [group.varied.get(key) for group in groups] for key in keys}
    sizes = {name: [_spread(group, name) for group in groups] for name in SIZES}
    sizes_shown = {name: [size and round(size.mean) for size in sizes[name]] for name in SIZES}
    if "data.limit" in keys or len({*sizes_shown[SIZES[0]]} - {None}) > 1:
        columns |= {name: column for name, column in sizes_shown.items() if any(column)}
    columns["finished"] = [sum(run is not None for run in group.runs) for group in groups]
    if any(None in group.runs for group in groups):
        columns["of"] = [len(group.runs) for group in groups]
    # Beside test scores, the headings say which are those of dev, if that is true of every row.
    scored = [g for g in groups if any(is_own_score(n) for run in g.runs if run for n in run)]
    has_test = any(name.startswith(OF_TEST) for name in measured)
    is_headed = has_test and all(group.is_scored_on_dev for group in scored)
    if any(group.is_scored_on_dev for group in groups) and not is_headed:
        columns["scored on"] = ["dev" if group.is_scored_on_dev else None for group in groups]
    for name in scores or names:
        for figure in (figure for figure in (name, OF_TEST + name) if figure in measured):
            heading = f"dev {figure}" if is_headed and is_own_score(figure) else figure
            columns[heading] = [_spread(group, figure) for group in groups]
        if name in known:
            columns[f"{name} (ref)"] = [reference.get(g.name, {}).get(name) for g in groups]
    return Table("", list(columns), list(zip(*columns.values(), strict=True)))


def _spread(group: Group, name: str) -> Spread | None:
    if not (values := group.values(name)):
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
