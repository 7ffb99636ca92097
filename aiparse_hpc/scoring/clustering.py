"""How well induced classes C match gold tags T, over all tokens.

With the mutual information I = H(C) + H(T) - H(C, T), the V-measure is 2 I / (H(C) + H(T))
(Rosenberg and Hirschberg 2007), and the variation of information is H(C) + H(T) - 2 I (Meila 2003).
"""

from collections import Counter

import numpy as np

from aiparse_hpc.corpus.corpus import Column


def confusion(classes: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Token counts by class and by gold tag."""
    shape = (int(classes.max()) + 1, int(tags.max()) + 1)
    cells = classes.astype(np.int64) * shape[1] + tags
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


class Confusion:
    """`confusion`, summed over stretches. Only the pairs that occur are held."""

    def __init__(self) -> None:
        self._classes: dict[str, int] = {}
        self._tags: dict[str, int] = {}
        self._pairs = Counter[tuple[int, int]]()

    def add(self, classes: Column, tags: Column) -> None:
        rows, columns = (
            [numbers.setdefault(value, len(numbers)) for value in column.values]
            for numbers, column in ((self._classes, classes), (self._tags, tags))
        )
        width = len(columns)
        cells, counts = np.unique(classes.ids * np.int64(width) + tags.ids, return_counts=True)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            self._pairs[rows[cell // width], columns[cell % width]] += count

    def counts(self) -> np.ndarray:
        counts = np.zeros((len(self._classes), len(self._tags)), np.int64)
        counts[tuple(np.array(list(self._pairs)).T)] = list(self._pairs.values())
        return counts


def _entropy(counts: np.ndarray) -> float:
    p = counts[counts > 0] / counts.sum()
    return float(-(p * np.log(p)).sum())


def induction_scores(classes: np.ndarray, tags: np.ndarray) -> dict[str, float]:
    return confusion_scores(confusion(classes, tags))


def confusion_scores(counts: np.ndarray) -> dict[str, float]:
    """Accuracies and V-measure in percent; variation of information in nats."""
    from scipy.optimize import linear_sum_assignment

    entropies = _entropy(counts.sum(axis=0)) + _entropy(counts.sum(axis=1))
    information = max(0.0, entropies - _entropy(counts))
    matched = counts[linear_sum_assignment(counts, maximize=True)]
    return {
        "many_to_one": 100 * int(counts.max(axis=1).sum()) / int(counts.sum()),
        "one_to_one": 100 * int(matched.sum()) / int(counts.sum()),
        "v_measure": 200 * information / entropies if entropies else 100.0,
        "vi": max(0.0, entropies - 2 * information),
        "classes_used": int(counts.any(axis=1).sum()),
    }
