"""What the constituency parser has learnt, and a drawing of a tree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.interfaces.plots.phrase_plot import phrase_drawing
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


def tree_drawing(model: TrainedModel, view: View) -> "Figure":
    """Of the best tree, whatever `predict` is set to write."""
    search = {k: v for k, v in model.settings["search"].items() if k not in ("nbest", "tags")}
    settings = CharniakSettings.model_validate(
        model.settings | {"search": search | {"write": "trees"}}
    )
    parser = TrainedModel(CharniakRecipe(settings, model.recipe.models), model.stages)
    return phrase_drawing(parser, view)


REPORT = Report(tables, {"tree": tree_drawing})
