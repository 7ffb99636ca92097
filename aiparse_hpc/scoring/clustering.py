"""How well induced classes C match gold tags T, over all tokens.

With the mutual information I = H(C) + H(T) - H(C, T), the V-measure is 2 I / (H(C) + H(T))
(Rosenberg and Hirschberg 2007), and the variation of information is H(C) + H(T) - 2 I (Meila 2003).
"""

from collections import Counter

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.scoring.ratios import Ratio


def confusion(classes: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Token counts by class and by gold tag."""
    shape = (int(classes.max()) + 1, int(tags.max()) + 1)
    cells = classes.astype(np.int64) * shape[1] + tags
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


class Confusion:
    """`confusion`, summed over stretches. Only the pairs that occur are held."""

    def __init__(self, by_sentence: bool = False) -> None:
        self._classes: dict[str, int] = {}
        self._tags: dict[str, int] = {}
        self._pairs = Counter[tuple[int, int]]()
        # For `ratios`: each stretch's classes and tags by token, and its sentences' lengths.
        self._stretches: list[list[np.ndarray]] | None = [] if by_sentence else None

    def add(self, classes: Column, tags: Column, lengths: np.ndarray) -> None:
        rows, columns = (
            [numbers.setdefault(value, len(numbers)) for value in column.values]
            for numbers, column in ((self._classes, classes), (self._tags, tags))
        )
        if self._stretches is not None:
            numbered = np.array(rows, np.int32)[classes.ids], np.array(columns, np.int32)[tags.ids]
            self._stretches.append([*numbered, lengths])
        width = len(columns)
        cells, counts = np.unique(classes.ids * np.int64(width) + tags.ids, return_counts=True)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            self._pairs[rows[cell // width], columns[cell % width]] += count

    def counts(self) -> np.ndarray:
        counts = np.zeros((len(self._classes), len(self._tags)), np.int64)
        counts[tuple(np.array(list(self._pairs)).T)] = list(self._pairs.values())
        return counts

    def ratios(self) -> dict[str, Ratio]:
        """The scores by sentence, under the whole corpus's mappings and probabilities."""
        classes, tags, lengths = map(np.concatenate, zip(*self._stretches or (), strict=True))
        counts, homes = self.counts(), np.repeat(np.arange(len(lengths)), lengths)
        is_matched = np.zeros(counts.shape, bool)
        is_matched[_best_matching(counts)] = True

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(homes, values, len(lengths))

        def surprisal(occurrences: np.ndarray) -> np.ndarray:
            return total(np.log(len(tags) / occurrences))

        entropies = surprisal(counts.sum(axis=1)[classes]) + surprisal(counts.sum(axis=0)[tags])
        information = entropies - surprisal(counts[classes, tags])
        return {
            "many_to_one": Ratio(total(counts.argmax(axis=1)[classes] == tags), lengths),
            "one_to_one": Ratio(total(is_matched[classes, tags]), lengths),
            "v_measure": Ratio(2 * information, entropies),
            "vi": Ratio(entropies - 2 * information, lengths, scale=1),
        }


def _best_matching(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(counts, maximize=True)


def _entropy(counts: np.ndarray) -> float:
    p = counts[counts > 0] / counts.sum()
    return float(-(p * np.log(p)).sum())


def induction_scores(classes: np.ndarray, tags: np.ndarray) -> dict[str, float]:
    return confusion_scores(confusion(classes, tags))


def confusion_scores(counts: np.ndarray) -> dict[str, float]:
    """Accuracies and V-measure in percent; variation of information in nats."""
    entropies = _entropy(counts.sum(axis=0)) + _entropy(counts.sum(axis=1))
    information = max(0.0, entropies - _entropy(counts))
    matched = counts[_best_matching(counts)]
    return {
        "many_to_one": 100 * int(counts.max(axis=1).sum()) / int(counts.sum()),
        "one_to_one": 100 * int(matched.sum()) / int(counts.sum()),
        "v_measure": 200 * information / entropies if entropies else 100.0,
        "vi": max(0.0, entropies - 2 * information),
        "classes_used": int(counts.any(axis=1).sum()),
    }
