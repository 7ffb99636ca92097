"""What a tag inducer has learnt. Any inducer serves, as this reads only the arrays they share."""

from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.plots.drawing import heat_map, new_figure
from aiparse_hpc.interfaces.report import Report, View
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.interfaces.tables import Table, largest
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.models.induction.clusters import word_classes
from aiparse_hpc.models.induction.handover import class_counts
from aiparse_hpc.models.induction.recipe import InductionRecipe
from aiparse_hpc.scoring import clustering as scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _latest(model: TrainedModel) -> Arrays:
    return list(model.stages.values())[-1]


def _word_table(arrays: Arrays) -> np.ndarray:
    """[word, class]. A table that also depends on the previous class is averaged over it."""
    table = arrays["emissions" if "emissions" in arrays else "theta"]
    return table.mean(axis=1) if table.ndim == 3 else table


def _class_sizes(arrays: Arrays) -> np.ndarray:
    if "word_classes" in arrays:
        return word_classes.class_sizes(arrays)
    return class_counts(arrays, _word_table(arrays).shape[1])


def top_words(arrays: Arrays, top: int) -> list[list[str]]:
    """Each class's likeliest words, without those that smoothing alone has put there."""
    if "word_classes" in arrays:
        return [arrays["words"][words[:top]].tolist() for words in word_classes.members(arrays)]
    lists = []
    for column in _word_table(arrays).T:
        best = largest(column, top)
        lists.append(arrays["words"][best[column[best] > 1e-4 * column[best[0]]]].tolist())
    return lists


def tables(model: TrainedModel, top: int) -> list[Table]:
    arrays = _latest(model)
    sizes, words = _class_sizes(arrays), top_words(arrays, top)
    rows = [(c, int(sizes[c]), words[c]) for c in largest(sizes, len(sizes)).tolist() if sizes[c]]
    found = [Table("Top words per class", ("class", "tokens", "words"), rows)]
    if "features" in arrays and "weights" in arrays:
        weights = arrays["weights"]
        cells = np.unravel_index(largest(np.abs(weights).ravel(), top), weights.shape)
        heaviest = [
            (arrays["features"][feature], int(c), float(weights[feature, c]), words[c][:3])
            for feature, c in zip(*cells, strict=True)
        ]
        found.append(Table("Heaviest features", ("feature", "class", "weight", "words"), heaviest))
    return found


def _class_labels(arrays: Arrays, classes: np.ndarray, top: int) -> list[str]:
    words = top_words(arrays, top)
    return [f"{c}: {' '.join(words[c])}" for c in classes]


def restarts(model: TrainedModel, view: View) -> "Figure":
    stages = [(name, a) for name, a in model.stages.items() if "restart_curves" in a]
    if not stages:
        raise InputError("this run has no restarts")
    figure = new_figure(9, 3.4 * len(stages))
    panels = figure.subplots(len(stages), 2, squeeze=False, width_ratios=(3, 2))
    for (name, arrays), (left, right) in zip(stages, panels, strict=True):
        curves, losses = arrays["restart_curves"], arrays["restart_losses"]
        winner, steps = int(np.argmin(losses)), np.arange(1, curves.shape[1] + 1)
        left.plot(steps, curves.T, color="0.65", linewidth=0.7)
        left.plot(steps, curves[winner], color="C3", label=f"restart {winner}, the best")
        # The first step, from random parameters, would flatten all the rest.
        if curves.shape[1] > 2 and (spread := np.ptp(curves[:, 1:])) > 0:
            left.set_ylim(curves.min() - 0.04 * spread, curves[:, 1:].max() + 0.04 * spread)
        left.set(title=f"{name}: all restarts", xlabel="step", ylabel="loss")
        left.legend(frameon=False)
        right.plot(losses, "o", color="0.5")
        right.plot(winner, losses[winner], "o", color="C3")
        right.set(title="where each ended", xlabel="restart", ylabel="loss")
        for axes in (left, right):
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    return figure


def _classes_and_tags(model: TrainedModel, view: View) -> tuple[np.ndarray, Column]:
    if view.source:
        column = model.settings["data"]["tags"] or "xpos"
        corpus = view.read(model, [*model.pipeline.requires, "upos", "xpos"])
        tags = corpus[corpus.filled(column) or "upos"]
        if tags.is_missing:
            raise InputError(f"{view.source} has no tags")
        return model.pipeline(corpus)[column].ids, tags
    advice = "name a tagged CoNLL file with --input"
    recipe, arrays = model.recipe, _latest(model)
    assert isinstance(recipe, InductionRecipe)
    if not any(model.settings["data"][key] for key in ("gold", "tags", "test")):
        raise InputError(f"this run has no gold tags; {advice}")
    try:
        data = recipe.read_again()
    except InputError as error:
        raise InputError(f"{str(error).partition('. Point')[0]}; {advice}") from None
    if "data.gold" not in data:
        test = data["data.test"]
        return model.pipeline(test)[model.pipeline.provides[0]].ids, test["tag"]
    key = "data.focus" if recipe.is_on_focus(list(model.stages)[-1]) else "data.train"
    if (
        data[key].words != arrays["words"].tolist()
        or data[key].tokens != arrays["word_counts"].sum()
    ):
        raise InputError(f"{key} has changed since this run; {advice}")
    # A checkpoint has no labels, nor has the model of a long text.
    if "labels" in arrays and key == "data.train":
        labels = arrays["labels"]
    else:
        labels = recipe.label(model.stages, data["data.train"].corpus)
    return labels, data["data.gold"].corpus["tag"]


def confusion(model: TrainedModel, view: View) -> "Figure":
    from matplotlib.colors import PowerNorm

    labels, tags = _classes_and_tags(model, view)
    counts = scores.confusion(labels, tags.ids)
    by_size = largest(counts.sum(axis=0), counts.shape[1])
    counts = counts[:, by_size]
    # Each class stands at the tag that it maps to, which puts many-to-one on a diagonal.
    order = np.lexsort((-counts.max(axis=1), counts.argmax(axis=1)))
    order = order[counts[order].any(axis=1)]
    figure, axes = heat_map(
        counts[order],
        _class_labels(_latest(model), order, view.top),
        [tags.values[tag] for tag in by_size],
        "tokens",
        cmap="Blues",
        norm=PowerNorm(0.5),
    )
    title = f"many-to-one {100 * counts.max(axis=1).sum() / counts.sum():.2f}"
    axes.set(title=title, xlabel="gold tag", ylabel="induced class")
    return figure


def transitions(model: TrainedModel, view: View) -> "Figure":
    from matplotlib.colors import PowerNorm

    arrays = _latest(model)
    sizes = _class_sizes(arrays)
    order = largest(sizes, int(np.count_nonzero(sizes)))
    if "transition_weights" in arrays:
        table, legend, norm = arrays["transition_weights"], "weight", None
    else:
        table, legend, norm = arrays["transitions"], "probability", PowerNorm(0.5, 0, 1)
    rows, columns = (_class_labels(arrays, order, top) for top in (view.top, 1))
    figure, axes = heat_map(
        table[np.ix_(order, order)], rows, columns, legend, cmap="Blues", norm=norm
    )
    axes.set(title="transitions, largest class first", xlabel="next class", ylabel="class")
    return figure


REPORT = Report(tables, {"restarts": restarts, "confusion": confusion, "transitions": transitions})
