"""Plots that any run has: its learning curves, and its scores beside those of other runs."""

import math
from typing import TYPE_CHECKING, Any

from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.drawing import new_figure
from aiparse_hpc.report.comparison import Group
from aiparse_hpc.report.inspection import group_runs
from aiparse_hpc.report.runs import Run
from aiparse_hpc.training.history import FIXED_COLUMNS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS_PER_ROW = 3
_COLOURS, _DASHES = 10, ("-", "--", ":", "-.")


def _panels(count: int, height: float, margins: tuple[float, float], **options: Any) -> Any:
    rows = math.ceil(count / _PANELS_PER_ROW)
    columns = math.ceil(count / rows)
    figure = new_figure(max(6, 3.8 * columns) + margins[0], height * rows + margins[1])
    panels = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _series(run: Run) -> dict[tuple[str, str], list[tuple[int, float]]]:
    """Steps and values, by stage and column. A score that comes once makes no curve."""
    series: dict[tuple[str, str], list[tuple[int, float]]] = {}
    for row in run.history:
        for name in row:
            if name == "objective" or name not in FIXED_COLUMNS:
                series.setdefault((row["stage"], name), []).append((row["step"], row[name]))
    return {key: found for key, found in series.items() if len(found) > 1 or key[1] == "objective"}


def _title(figure: str, groups: list[Group]) -> str:
    return max((group.title(figure) for group in groups), key=len)


def curves(runs: list[Run]) -> "Figure":
    """A panel for each stage's objective and scores. The seeds of one setting share a colour."""
    grouped = group_runs(runs)
    compared = [group for group, _ in grouped]
    groups = [(group.name, list(map(_series, members))) for group, members in grouped]
    keys = list(dict.fromkeys(key for _, members in groups for run in members for key in run))
    if not keys:
        raise InputError(f"{runs[0].path} has not completed a step yet")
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
        axes.set(title=stage, xlabel="step", ylabel=_title(column, compared))
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.grid(alpha=0.25)
    if legend_rows:
        order = sorted(lines)
        handles, names = [lines[n] for n in order], [groups[n][0] for n in order]
        figure.legend(handles, names, loc="outside lower center", ncols=2, frameon=False)
    else:
        figure.suptitle(groups[0][0])
    return figure


def scores(runs: list[Run]) -> "Figure":
    """A dot for each finished run, and a bar at the mean of each setting's seeds."""
    groups = [group for group, _ in group_runs(runs) if any(group.runs)]
    if not groups:
        raise InputError("none of the runs has finished")
    names = list(dict.fromkeys(name for g in groups for run in g.runs if run for name in run))
    margin = 0.07 * max(len(group.name) for group in groups)
    figure, panels = _panels(len(names), 0.8 + 0.25 * len(groups), (margin, 0.3), sharey=True)
    for name, axes in zip(names, panels, strict=True):
        for row, group in enumerate(groups):
            if values := [run[name] for run in group.runs if run and name in run]:
                axes.plot(values, [row] * len(values), "o", color=f"C{row % _COLOURS}", alpha=0.7)
                axes.plot(sum(values) / len(values), row, "k|", markersize=12)
        axes.set_title(_title(name, groups))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(alpha=0.25)
    panels[0].set_yticks(range(len(groups)), [group.name for group in groups])
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure
