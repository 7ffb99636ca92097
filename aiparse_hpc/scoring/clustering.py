"""How well induced classes C match gold tags T, over all tokens.

With the mutual information I = H(C) + H(T) - H(C, T), the V-measure is 2 I / (H(C) + H(T))
(Rosenberg and Hirschberg 2007), and the variation of information is H(C) + H(T) - 2 I (Meila 2003).
"""

import numpy as np


def confusion(classes: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Token counts by class and by gold tag."""
    shape = (int(classes.max()) + 1, int(tags.max()) + 1)
    cells = classes.astype(np.int64) * shape[1] + tags
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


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
