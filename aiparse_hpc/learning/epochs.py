"""Which training sentences an epoch visits, and in what order."""

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus


def weights_of(train: Corpus) -> np.ndarray:
    """How often an epoch visits each sentence, on average: 1, unless `data.weights` is set."""
    return train.sentences.get("weight", np.ones(len(train)))


def epoch_length(weights: np.ndarray) -> int:
    return max(1, round(weights.sum()))


def epoch_visits(weights: np.ndarray, seed: int, epoch: int) -> np.ndarray:
    """`epoch_length` sentence numbers, in rising order. A weight of 2.5 gives 2 or 3 visits.

    This is systematic sampling: evenly spaced marks along the running sum of the weights.
    """
    if np.all(weights == 1):
        return np.arange(len(weights))
    length, ends = epoch_length(weights), np.cumsum(weights)
    marks = np.arange(length) + np.random.default_rng([seed, epoch, 2]).random()
    return np.searchsorted(ends[:-1], marks * (ends[-1] / length), "right")


def epoch_order(weights: np.ndarray, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(epoch_visits(weights, seed, epoch))
