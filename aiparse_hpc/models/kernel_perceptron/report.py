"""What the kernel perceptron has learnt: its hypothesis vectors, as the arcs they came from."""

import math

import numpy as np

from aiparse_hpc.interfaces.plots.arc_plot import arc_heat_map
from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.interfaces.tables import Table, largest
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.models.kernel_perceptron.arcs.pattern import name_entries
from aiparse_hpc.models.kernel_perceptron.settings import ORDERS

# An arc is shown with so many words around each end, and a longer gap between them is cut.
_CONTEXT = 2
_LONGEST_GAP = 6


def tables(model: TrainedModel, top: int) -> list[Table]:
    arrays = model.stages.get("kernel-perceptron", {})
    if "hypotheses/averaged" in arrays:
        weights = arrays["hypotheses/averaged"]
        rows = [_hypothesis(arrays, index) for index in largest(np.abs(weights), top)]
        columns = ("weight", "head", "child", "gold", "sentence", "context")
        return [Table("Heaviest hypothesis vectors", columns, rows)]
    if "weights/averaged" in arrays:
        weights, order = arrays["weights/averaged"], ORDERS[model.settings["transform"]]
        names = entry_names(model)
        heaviest = [
            (_monomial(int(index), order, names), float(weights[index]))
            for index in largest(np.abs(weights), top)
        ]
        return [Table("Heaviest features", ("feature", "weight"), heaviest)]
    return []


def entry_names(model: TrainedModel) -> list[str]:
    tags = model["tags/names"].tolist()
    return name_entries(model.settings["pattern"], int(model["dimensions"]), tags)


def _monomial(index: int, order: int, names: list[str]) -> str:
    """Monomials are ranked by their largest entry, then by the next. After `names` comes a 1."""
    factors = []
    for left in range(order, 0, -1):
        entry = max(e for e in range(len(names) + 1) if math.comb(e + left - 1, left) <= index)
        index -= math.comb(entry + left - 1, left)
        factors += names[entry : entry + 1]
    return " × ".join(reversed(factors)) or "1"


def _hypothesis(arrays: Arrays, index: int) -> tuple[float, str, str, bool, int, str]:
    sentence, head, child = (
        int(arrays[f"hypotheses/{name}"][index]) for name in ("sentence", "head", "child")
    )
    start, stop = arrays["training/offsets"][sentence : sentence + 2]
    words = ["(root)", *arrays["training/words"][arrays["training/word_ids"][start:stop]]]
    is_gold = bool(arrays["training/heads"][start + child - 1] == head)
    weight = float(arrays["hypotheses/averaged"][index])
    return weight, words[head], words[child], is_gold, sentence + 1, _context(words, head, child)


def _context(words: list[str], head: int, child: int) -> str:
    """The arc's stretch of its sentence, with [the head] and {the child}."""
    marked = [*words]
    marked[head], marked[child] = f"[{words[head]}]", f"{{{words[child]}}}"
    first, last = sorted((head or child, child))
    if last - first > _LONGEST_GAP + 1:
        marked[first + _CONTEXT + 1 : last - _CONTEXT] = ["…"]
        last = first + 2 * _CONTEXT + 2
    return " ".join(marked[max(1, first - _CONTEXT) : last + _CONTEXT + 1])


REPORT = Report(tables, {"arcs": arc_heat_map})
