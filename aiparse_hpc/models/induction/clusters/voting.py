"""One clustering from several."""

import numpy as np

# Each round matches the runs anew, to a better consensus than the last.
_ROUNDS = 4


def vote(runs: list[np.ndarray], weights: np.ndarray, classes: int) -> np.ndarray:
    """Match each run's classes to the consensus so far, at first `runs[0]`, and take majorities."""
    from scipy.optimize import linear_sum_assignment

    agreed, words = runs[0], np.arange(len(weights))
    for _ in range(_ROUNDS):
        votes = np.zeros((len(words), classes), np.float32)
        votes[words, agreed] = 0.5  # Breaks ties.
        for run in runs:
            overlap = np.bincount(run * classes + agreed, weights, classes**2).reshape(classes, -1)
            votes[words, linear_sum_assignment(overlap, maximize=True)[1][run]] += 1
        agreed = votes.argmax(axis=1).astype(np.int32)
    return agreed
