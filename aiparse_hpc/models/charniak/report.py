"""What the constituency parser has learnt, and a drawing of a tree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.corpus import offsets_of
from aiparse_hpc.corpus.formats.brackets import parse_brackets
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.drawing import new_figure, shorten
from aiparse_hpc.interfaces.report import Report, View
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.interfaces.tables import Table, largest
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.models.charniak.grammar.inventory import Inventory
from aiparse_hpc.models.charniak.grammar.labels import CLASS_NAMES
from aiparse_hpc.models.charniak.grammar.variables import DISTRIBUTIONS, NAMES
from aiparse_hpc.models.charniak.recipe import CharniakRecipe, CharniakSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 150


def tables(model: TrainedModel, top: int) -> list[Table]:
    arrays = model.stages.get("charniak", {})
    if "r/outcomes" not in arrays:
        return []
    inventory = Inventory.from_arrays(arrays)
    labels, words = inventory.labels, inventory.vocabulary.words
    names = [*labels.names[:-1], "STOP"]
    tag_words = _first_level(inventory, arrays, "h", "u", words, top)
    tags = [
        [names[tag], CLASS_NAMES[labels.classes[tag]], tag_words.get(tag)]
        for tag in range(labels.tags)
    ]
    heads, left, right = (_first_level(inventory, arrays, d, "t", names, top) for d in "mlr")
    phrases = [
        [labels.names[label] or "(root)", heads.get(label), left.get(label), right.get(label)]
        for label in range(labels.tags, len(names))
    ]
    return [
        Table(
            "levels",
            ["distribution", "contexts", "outcomes", "weight"],
            [*_levels(inventory, arrays)],
        ),
        Table("phrases, in unary order", ["label", "head child", "left", "right"], phrases),
        Table("tags", ["tag", "class", "words"], tags),
        Table("unknown words", ["class", "tags"], _unknown_words(inventory, arrays, top)),
    ]


def _levels(inventory: Inventory, arrays: Arrays) -> Iterator[list[str | int | float]]:
    """The weight is the mean over a level's contexts."""
    for number, name in enumerate(DISTRIBUTIONS):
        bounds = offsets_of(arrays[f"{name}/level_sizes"])
        for level in range(1, len(bounds)):
            contexts = slice(bounds[level - 1], bounds[level])
            weights = arrays["weights"][number, level, arrays[f"{name}/buckets"][contexts]]
            outcomes = int(arrays[f"{name}/sizes"][contexts].sum())
            mean = float(weights.mean()) if len(weights) else 0.0
            yield [inventory.orders.describe(number, level), len(weights), outcomes, mean]


def _contexts(
    inventory: Inventory, arrays: Arrays, name: str, variable: str
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The value, outcomes and counts of each context at level 1, if that is `variable`."""
    if NAMES[inventory.orders.variables[DISTRIBUTIONS.index(name), 1]] == variable:
        bounds = offsets_of(arrays[f"{name}/sizes"][: arrays[f"{name}/level_sizes"][0]])
        for value, start, stop in zip(arrays[f"{name}/values"], bounds, bounds[1:], strict=False):
            fields = (arrays[f"{name}/{f}"][start:stop] for f in ("outcomes", "first_counts"))
            yield int(value), next(fields), next(fields)


def _likeliest(
    names: list[str], outcomes: np.ndarray, counts: np.ndarray, top: int
) -> dict[str, float]:
    """The parts of a split tag have one name, and count together."""
    distinct, numbers = np.unique([names[outcome] for outcome in outcomes], return_inverse=True)
    sums = np.bincount(numbers, counts) / counts.sum()
    return {str(distinct[n]): float(sums[n]) for n in largest(sums, top) if sums[n]}


def _first_level(
    inventory: Inventory, arrays: Arrays, name: str, variable: str, names: list[str], top: int
) -> dict[int, dict[str, float]]:
    contexts = _contexts(inventory, arrays, name, variable)
    return {value: _likeliest(names, outcomes, counts, top) for value, outcomes, counts in contexts}


def _unknown_words(inventory: Inventory, arrays: Arrays, top: int) -> list[list[object]]:
    """The commonest classes, each with its tags."""
    words, tags = inventory.vocabulary.words, np.arange(inventory.labels.tags)
    joint = np.zeros((len(words), len(tags)))
    for tag, outcomes, counts in _contexts(inventory, arrays, "h", "u"):
        joint[outcomes, tag] = counts
    totals = joint.sum(1) * [word.startswith("<unknown ") for word in words]
    return [
        [words[word], _likeliest(inventory.labels.names, tags, joint[word], top)]
        for word in largest(totals, top)
        if totals[word]
    ]


def _parse(model: TrainedModel, view: View) -> Treebank:
    sentence = view.read_sentence(model, ["form"], yields=True)
    if sentence.tokens > _MOST_DRAWN:
        raise InputError(f"sentence {view.sentence}: a drawing holds at most {_MOST_DRAWN} words")
    search = {k: v for k, v in model.settings["search"].items() if k not in ("nbest", "tags")}
    settings = CharniakSettings.model_validate(
        model.settings | {"search": search | {"write": "trees"}}
    )
    parser = TrainedModel(CharniakRecipe(settings, model.recipe.models), model.stages)
    lines = parser.pipeline(sentence).sentences["tree"]
    return parse_brackets([[Block.of("", lines)]]).trees


def tree_drawing(model: TrainedModel, view: View) -> "Figure":
    """The words on one line, and each phrase a level above its tallest child."""
    trees = _parse(model, view)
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


REPORT = Report(tables, {"tree": tree_drawing})
