"""One clustering from several."""

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays

# Each round matches the runs anew, to a better consensus than the last.
_ROUNDS = 4


class Votes:
    """Word w has `weights[i]` votes for class k if `cells[i]` is w * K + k."""

    def __init__(self, words: int, classes: int) -> None:
        self._firsts = np.arange(words) * classes
        self.cells, self.weights = self._firsts, np.zeros(words, np.float32)

    def add(self, word_classes: np.ndarray, weight: float = 1.0) -> None:
        """Cast one vote for each word."""
        voted = self._firsts + word_classes
        places = np.searchsorted(self.cells, voted)
        is_new = self.cells.take(places, mode="clip") != voted
        self.weights[places[~is_new]] += weight
        self.cells = np.insert(self.cells, places[is_new], voted[is_new])
        self.weights = np.insert(self.weights, places[is_new], weight)

    def winners(self) -> np.ndarray:
        """Each word's class with the most votes, or the lowest of several such."""
        starts = np.searchsorted(self.cells, self._firsts)
        most = np.maximum.reduceat(self.weights, starts)
        best = self.cells[self.weights == np.repeat(most, np.diff(starts, append=len(self.cells)))]
        return (best[np.searchsorted(best, self._firsts)] - self._firsts).astype(np.int32)

    def state(self) -> Arrays:
        return {"vote_cells": self.cells, "vote_weights": self.weights}

    def restore(self, state: Arrays) -> None:
        if "votes" in state:  # Format 1 has a table of words by classes.
            self.cells = np.union1d(self._firsts, np.flatnonzero(state["votes"]))
            self.weights = state["votes"].ravel()[self.cells]
        else:
            self.cells, self.weights = state["vote_cells"], state["vote_weights"].copy()


def vote(runs: list[np.ndarray], weights: np.ndarray, classes: int) -> np.ndarray:
    """Match each run's classes to the consensus so far, at first `runs[0]`, and take majorities."""
    from scipy.optimize import linear_sum_assignment

    agreed = runs[0]
    for _ in range(_ROUNDS):
        votes = Votes(len(weights), classes)
        votes.add(agreed, 0.5)  # Breaks ties.
        for run in runs:
            overlap = np.bincount(run * classes + agreed, weights, classes**2).reshape(classes, -1)
            votes.add(linear_sum_assignment(overlap, maximize=True)[1][run])
        agreed = votes.winners()
    return agreed
