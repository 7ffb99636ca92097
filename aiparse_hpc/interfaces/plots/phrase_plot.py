"""A drawing of the tree that a constituency parser gives a sentence."""

from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.formats.brackets import parse_brackets
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.plots.drawing import new_figure, shorten
from aiparse_hpc.interfaces.report import View
from aiparse_hpc.interfaces.trained import TrainedModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 150


def phrase_drawing(model: TrainedModel, view: View) -> "Figure":
    """The words on one line, and each phrase a level above its tallest child."""
    sentence = view.read_sentence(model, ["form"], yields=True)
    if sentence.tokens > _MOST_DRAWN:
        raise InputError(f"sentence {view.sentence}: a drawing holds at most {_MOST_DRAWN} words")
    trees = parse_brackets([[Block.of("", model.pipeline(sentence).sentences["tree"])]]).trees
    labels, words = trees.labels.tokens(), [shorten(word) for word in trees.forms.tokens()]
    widths = np.maximum([len(word) + (not word.isascii()) * len(word) for word in words], 4) + 1.5
    left, right = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
    left[trees.is_leaf] = right[trees.is_leaf] = np.cumsum(widths) - widths / 2
    heights = trees.is_leaf.astype(int)
    for node in range(len(labels) - 1, 0, -1):
        parent, middle = trees.parents[node], (left[node] + right[node]) / 2
        left[parent], right[parent] = min(left[parent], middle), max(right[parent], middle)
        heights[parent] = max(heights[parent], heights[node] + 1)
    x = (left + right) / 2
    figure = new_figure(max(3, 0.075 * widths.sum()), 0.42 * heights[0] + 0.9)
    axes = figure.subplots()
    for node, parent in enumerate(trees.parents):
        colour = "0.4" if trees.is_leaf[node] else "C0"
        axes.text(x[node], heights[node], labels[node], ha="center", va="center", color=colour)
        if parent >= 0:
            ys = (
                heights[node] + 0.22,
                heights[parent] - 0.4,
                heights[parent] - 0.4,
                heights[parent] - 0.2,
            )
            axes.plot([x[node], x[node], x[parent], x[parent]], ys, color="0.6", linewidth=0.8)
    for place, word in zip(x[trees.is_leaf], words, strict=True):
        axes.text(place, 0.45, word, ha="center", va="center")
    axes.set(xlim=(0, widths.sum()), ylim=(0, heights[0] + 0.4), title=f"sentence {view.sentence}")
    axes.set_axis_off()
    return figure
