"""Choosing a plot by name."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.drawing import require_matplotlib, style
from aiparse_hpc.interfaces.report import View
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.report import curves
from aiparse_hpc.report.runs import Run, RunLike, open_run
from aiparse_hpc.report.tree_drawing import tree_figure
from aiparse_hpc.training.model import StoredModel
from aiparse_hpc.training.table import report_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def kinds_for(runs: list[Run], view: View) -> dict[str, Callable[[], "Figure"]]:
    kinds: dict[str, Callable[[], Figure]] = {"curves": partial(curves.curves, runs)}
    if len(runs) > 1:
        return kinds | {"scores": partial(curves.scores, runs)}
    if not (model := runs[0].model):
        return kinds
    own = report_for(model.settings["model"]).plots
    if "arcs" in own:
        own = own | {"tree": _predicted_tree}
    return kinds | {name: partial(function, model, view) for name, function in own.items()}


def _predicted_tree(model: TrainedModel, view: View) -> "Figure":
    sentence = view.read_sentence(model, model.pipeline.requires)
    try:
        return tree_figure(model.pipeline(sentence), 0)
    except SentenceError as error:
        raise InputError(f"sentence {view.sentence}: {error}") from None


def draw(runs: list[Run], kind: str, view: View) -> "Figure":
    require_matplotlib()
    # The scores of a single run are drawn on request only.
    kinds = kinds_for(runs, view) | {"scores": partial(curves.scores, runs)}
    if kind not in kinds:
        subject = "several runs" if len(runs) > 1 else str(runs[0].path)
        early = len(runs) == 1 and runs[0].model is None
        raise InputError(
            f"there is no plot {kind!r} of {subject}{' before its first checkpoint' * early}; "
            f"choose from {', '.join(kinds)}"
        )
    with style():
        return kinds[kind]()


def plot(
    runs: RunLike | Iterable[RunLike],
    kind: str = "curves",
    source: str | os.PathLike[str] | None = None,
    sentence: int = View.sentence,
    top: int = View.top,
    encoding: str = View.encoding,
) -> "Figure":
    """One plot of a run folder, an HDF5 file or a model, or of a list of them.

    The result is a Matplotlib figure. The other arguments are those of `aiparse plot`.
    """
    given = [runs] if isinstance(runs, str | os.PathLike | StoredModel) else list(runs)
    if not given:
        raise InputError("there are no runs to plot")
    view = View(Path(source) if source else None, sentence, top, encoding)
    return draw(list(map(open_run, given)), kind, view)
