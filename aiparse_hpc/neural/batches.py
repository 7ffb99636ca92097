"""Batches of sentences that are the same on any number of ranks, and each rank's share of one."""

import numpy as np


def batch_bounds(lengths: np.ndarray, tokens: int) -> np.ndarray:
    """Cut sentences into runs of about so many tokens, and of at most one sentence more."""
    numbers = (np.cumsum(lengths) - lengths // 2) // tokens
    return np.append(np.unique(numbers, return_index=True)[1], len(lengths))


def shuffled_batches(
    lengths: np.ndarray, tokens: int, random: np.random.Generator
) -> list[np.ndarray]:
    """The sentences of each batch of an epoch. `tokens` is adjusted so that none is left short."""
    order, total = random.permutation(len(lengths)), lengths.sum()
    even = -(-total // max(round(total / tokens), 1))
    return np.split(order, batch_bounds(lengths[order], even)[1:-1])


def deal(lengths: np.ndarray, ranks: int) -> np.ndarray:
    """Each sentence's rank: the longest go first, each to the rank that has the fewest tokens."""
    owners, loads = np.empty(len(lengths), int), [0] * ranks
    for sentence in np.argsort(-lengths, stable=True):
        owners[sentence] = rank = loads.index(min(loads))
        loads[rank] += lengths[sentence]
    return owners
