"""Plots that any run has: its scores by step, by the size of its data, and beside others'."""

import math
import re
import statistics
from collections.abc import Sequence
from itertools import product
from textwrap import fill
from typing import TYPE_CHECKING, Any

from aiparse_hpc.errors import InputError, nearest
from aiparse_hpc.interfaces.plots.drawing import new_figure
from aiparse_hpc.report.comparison import OF_TEST, SIZES, Group, figure_names, is_own_score
from aiparse_hpc.report.inspection import group_runs, shared_settings
from aiparse_hpc.report.runs import Run
from aiparse_hpc.training.history import FIXED_COLUMNS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS_PER_ROW, _MOST_TICKS, _TITLE_LETTERS = 3, 8, 40
_COLOURS, _DASHES = 10, ("-", "--", ":", "-.")
_LIMIT_IN_NAME = re.compile(r",data\.limit=[^, ]*")


def _panels(count: int, height: float, margins: tuple[float, float], **options: Any) -> Any:
    rows = math.ceil(count / _PANELS_PER_ROW)
    columns = math.ceil(count / rows)
    figure = new_figure(max(6, 3.8 * columns) + margins[0], height * rows + margins[1])
    panels = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _series(
    run: Run, last_stages: dict[str, str]
) -> dict[tuple[str, str], list[tuple[int, float]]]:
    """Steps and values, by stage and column. A score that comes once makes no curve.

    The last stage that has a score goes under no name, so that all models share its panel.
    """
    series: dict[tuple[str, str], list[tuple[int, float]]] = {}
    for row in run.history:
        for name in row:
            if name == "objective" or name not in FIXED_COLUMNS:
                stage = "" if row["stage"] == last_stages.get(name) else row["stage"]
                series.setdefault((stage, name), []).append((row["step"], row[name]))
    return {key: found for key, found in series.items() if len(found) > 1 or key[1] == "objective"}


def _title(figure: str, groups: list[Group]) -> str:
    return max((group.title(figure) for group in groups), key=len)


def _last_stages(runs: list[Run]) -> dict[str, dict[str, str]]:
    """By model and score, the last stage that has it. A finished run knows best."""
    last: dict[str, dict[str, str]] = {}
    for run in sorted(runs, key=lambda run: run.metrics.get("status") == "finished"):
        stages = {name: row["stage"] for row in run.history for name in row.keys() - FIXED_COLUMNS}
        last.setdefault(run.metrics.get("model", ""), {}).update(stages)
    return last


def _chosen(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """A name stands for its test score too."""
    bare = [name.removeprefix(OF_TEST) for name in names]
    for name in (name for name in wanted if names and name not in (*bare, *names)):
        raise InputError(f"no run has {name}; did you mean {nearest(name, bare)}?")
    return [n for n, one in zip(names, bare, strict=True) if not wanted or {n, one} & {*wanted}]


def curves(runs: list[Run], wanted: Sequence[str] = ()) -> "Figure":
    """A panel for each stage's objective and scores. The seeds of one setting share a colour."""
    grouped, last = group_runs(runs), _last_stages(runs)
    compared = [group for group, _ in grouped]
    groups = [
        (group.name, [_series(run, last[run.metrics.get("model", "")]) for run in members])
        for group, members in grouped
    ]
    keys = list(dict.fromkeys(key for _, members in groups for run in members for key in run))
    if not keys:
        raise InputError(f"{runs[0].path} has not completed a step yet")
    shown = _chosen([column for _, column in keys], wanted)
    keys = [key for key in keys if key[1] in shown]
    if len(last) > 1 and not wanted:  # What one model alone has compares nothing.
        shared = (k for k in keys if sum(any(k in s for s in some) for _, some in groups) > 1)
        keys = list(shared) or keys
    legend_rows = math.ceil(len(groups) / 2) if len(groups) > 1 else 0
    figure, panels = _panels(len(keys), 3, (0, 0.3 + 0.2 * legend_rows))
    lines = {}
    for (stage, column), axes in zip(keys, panels, strict=True):
        for number, (_, members) in enumerate(groups):
            dashes = _DASHES[number // _COLOURS % len(_DASHES)]
            for points in filter(None, (series.get((stage, column)) for series in members)):
                (lines[number],) = axes.plot(
                    *zip(*points, strict=True),
                    color=f"C{number % _COLOURS}",
                    linestyle=dashes,
                    linewidth=1.2,
                    marker="." if len(points) < 30 else "",
                )
        stages = [stage] if stage else [one[column] for one in last.values() if column in one]
        title = fill(", ".join(dict.fromkeys(stages)), _TITLE_LETTERS)
        axes.set(title=title, xlabel="step", ylabel=_title(column, compared))
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.grid(alpha=0.25)
    if legend_rows:
        order = sorted(lines)
        handles, names = [lines[n] for n in order], [groups[n][0] for n in order]
        figure.legend(handles, names, loc="outside lower center", ncols=2, frameon=False)
    else:
        figure.suptitle(groups[0][0])
    return figure


def scores(runs: list[Run], wanted: Sequence[str] = ()) -> "Figure":
    """A dot for each finished run, and a bar at the mean of each setting's seeds."""
    groups = [group for group, _ in group_runs(runs) if any(group.runs)]
    if not groups:
        raise InputError("none of the runs has finished")
    names = _chosen(figure_names(groups), wanted)
    margin = 0.07 * max(len(group.name) for group in groups)
    figure, panels = _panels(len(names), 0.8 + 0.25 * len(groups), (margin, 0.3), sharey=True)
    for name, axes in zip(names, panels, strict=True):
        for row, group in enumerate(groups):
            if values := group.values(name):
                axes.plot(values, [row] * len(values), "o", color=f"C{row % _COLOURS}", alpha=0.7)
                axes.plot(sum(values) / len(values), row, "k|", markersize=12)
        axes.set_title(_title(name, groups))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(alpha=0.25)
    panels[0].set_yticks(range(len(groups)), [group.name for group in groups])
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure


def by_size(runs: list[Run]) -> list[list[Group]]:
    """For each setting that was trained on several amounts of data, its groups by rising size."""
    settings: dict[str, list[Group]] = {}
    for group, members in group_runs(runs):
        if group.values(SIZES[0]):
            ignored = ["data.limit", *["data.fold"] * (len(members) > len(group.runs))]
            settings.setdefault(shared_settings(members[0], *ignored), []).append(group)
    return [sorted(groups, key=_size) for groups in settings.values() if len(groups) > 1]


def _size(group: Group) -> float:
    return statistics.fmean(group.values(SIZES[0]))


def learning(runs: list[Run], wanted: Sequence[str] = ()) -> "Figure":
    """Each score by the number of sentences that were trained on, with its spread over seeds."""
    if not (series := by_size(runs)):
        raise InputError(
            "a learning curve needs finished supervised runs that differ in data.limit"
        )
    groups = [group for one in series for group in one]
    figures = _chosen(figure_names(groups), wanted)
    # By default, the scores that the test set has, or else all of dev.
    tested = [name for name in figures if name.startswith(OF_TEST)]
    shown = figures if wanted else tested or [name for name in figures if is_own_score(name)]
    if not (names := list(dict.fromkeys(name.removeprefix(OF_TEST) for name in shown))):
        raise InputError("these runs have no scores; give them data.dev or data.test")
    figure, panels = _panels(len(names), 3, (0, 0.3 + 0.2 * len(series)))
    lines = {}
    for name, axes in zip(names, panels, strict=True):
        for (number, one), column in product(enumerate(series), (name, OF_TEST + name)):
            if column not in figures or not (scored := [g for g in one if g.values(column)]):
                continue
            values = [group.values(column) for group in scored]
            is_dev = bool(tested) and is_own_score(column)
            setting = _LIMIT_IN_NAME.sub("", one[0].name) if len(series) > 1 else ""
            split = _title(column, scored).removesuffix(name).strip()
            lines[number, ", ".join(filter(None, [setting, split]))] = axes.errorbar(
                list(map(_size, scored)),
                list(map(statistics.fmean, values)),
                [statistics.stdev(some) if len(some) > 1 else 0 for some in values],
                fmt="o--" if is_dev else "o-",
                color=f"C{number % _COLOURS}",
                markerfacecolor="white" if is_dev else None,
                markersize=4,
                linewidth=1.2,
            )
        axes.set(xscale="log", xlabel="training sentences", ylabel=name)
        _mark_sizes(axes, [round(_size(group)) for group in groups])
        axes.grid(alpha=0.25)
    labels = [label for _, label in lines]
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _mark_sizes(axes: "Axes", sizes: list[int]) -> None:
    """The ticks are the true sizes, but for those that would clash with a larger one."""
    ticks, step = [max(sizes)], (max(sizes) / min(sizes)) ** (1 / _MOST_TICKS)
    for size in sorted(sizes, reverse=True):
        ticks += [size] * (size * step < ticks[-1])
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set_xticks([], minor=True)
