"""Choosing a plot by name."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from aiparse_hpc.corpus.formats.detection import format_by_name
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.plots.drawing import require_matplotlib, style
from aiparse_hpc.interfaces.report import View
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.report import curves
from aiparse_hpc.report.runs import Run, RunLike, open_runs
from aiparse_hpc.report.tree_drawing import tree_figure
from aiparse_hpc.training.model import StoredModel
from aiparse_hpc.training.table import report_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def kinds_for(runs: list[Run], view: View) -> dict[str, Callable[[], "Figure"]]:
    kinds: dict[str, Callable[[], Figure]] = {"curves": partial(curves.curves, runs, view.scores)}
    if len(runs) > 1:
        comparisons = _comparisons(runs, view)
        return kinds | {
            k: f for k, f in comparisons.items() if k == "scores" or curves.by_size(runs)
        }
    if not (model := runs[0].model):
        return kinds
    own = report_for(model.settings["model"]).plots
    if "arcs" in own:
        own = own | {"tree": _predicted_tree}
    return kinds | {name: partial(function, model, view) for name, function in own.items()}


def _comparisons(runs: list[Run], view: View) -> dict[str, Callable[[], "Figure"]]:
    functions = {"scores": curves.scores, "learning": curves.learning}
    return {name: partial(function, runs, view.scores) for name, function in functions.items()}


def _predicted_tree(model: TrainedModel, view: View) -> "Figure":
    sentence = view.read_sentence(model, model.pipeline.requires)
    try:
        return tree_figure(model.pipeline(sentence), 0)
    except SentenceError as error:
        raise InputError(f"sentence {view.sentence}: {error}") from None


def is_treebank(path: Path) -> bool:
    return path.is_file() and format_by_name(path) == "conll"


def draw_given_tree(view: View) -> "Figure":
    """The tree that a file has, with no model."""
    require_matplotlib()
    with style():
        return tree_figure(
            view.read_sentence(None, ["form", "upos?", "xpos?", "head", "deprel?"]), 0
        )


def draw(runs: list[Run], kind: str, view: View) -> "Figure":
    require_matplotlib()
    # Comparisons that do not suit these runs are tried on request only.
    kinds = kinds_for(runs, view) | _comparisons(runs, view)
    if kind not in kinds:
        subject = "several runs" if len(runs) > 1 else str(runs[0].path)
        early = len(runs) == 1 and runs[0].model is None
        raise InputError(
            f"there is no plot {kind!r} of {subject}{' before its first checkpoint' * early}; "
            f"choose from {', '.join(kinds_for(runs, view))}"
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
    scores: Sequence[str] = (),
) -> "Figure":
    """One plot of a run folder, an HDF5 file or a model, or of a list of them.

    The result is a Matplotlib figure. The other arguments are those of `aiparse plot`.
    """
    given = [runs] if isinstance(runs, str | os.PathLike | StoredModel) else list(runs)
    view = View(Path(source) if source else None, sentence, top, encoding, scores=tuple(scores))
    if kind == "tree" and isinstance(runs, str | os.PathLike) and is_treebank(Path(runs)):
        return draw_given_tree(replace(view, source=Path(runs)))
    return draw(open_runs(given), kind, view)
