"""Merging classes of tokens, two at a time, at the least loss in a bigram HMM's likelihood.

With f(n) = n log n, the log likelihood of the labelled text is

    sum of f(bigrams[a, b]) - f(bigrams from a)  +  sum of f(counts[word, a]) - f(tokens of a)

Two classes thus merge cheaply if they have the same neighbours, or share their words. A merge also
costs half the rise in the squared distances of the tokens' vectors from their class's mean.
"""

import numpy as np


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How much the sum of f rises when two counts become one."""
    both, first, second = (n * np.log(np.maximum(n, 1)) for n in (one + other, one, other))
    return both - first - second


def _joined_pairs(counts: np.ndarray) -> np.ndarray:
    return _joined(counts[:, None], counts)


def _wards_costs(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each pair, how much the squared distances from the mean rise (Ward 1963)."""
    means = sums / sizes[:, None].clip(1)
    squares = np.square(means).sum(1)
    distances = squares[:, None] + squares - 2 * means @ means.T
    return distances * np.outer(sizes, sizes) / np.add.outer(sizes, sizes).clip(1)


def merged_classes(
    bigrams: np.ndarray, counts: np.ndarray, sums: np.ndarray, wanted: int
) -> np.ndarray:
    """Each class's number among the `wanted` ones.

    `bigrams` has a last row for the start of a sentence, and `counts` is by word and class. `sums`
    has each class's sum of vectors.
    """
    bigrams, shared = bigrams.astype(float), counts[np.count_nonzero(counts, 1) > 1].astype(float)
    between, groups, sums = bigrams[:-1], np.arange(bigrams.shape[1]), sums.copy()

    def rises_with(a: int) -> np.ndarray:
        own = shared[shared[:, a] > 0]
        tables = between.T, bigrams, own
        return np.sum([_joined(table[:, a, None], table).sum(0) for table in tables], 0)

    def rises_beside(c: int) -> np.ndarray:
        """The part of all pairs' rises that comes from their bigrams with class c."""
        return _joined_pairs(between[:, c]) + _joined_pairs(between[c])

    rises = np.array([rises_with(a) for a in range(len(groups))])
    for _ in range(len(groups) - wanted):
        gains = rises - _joined_pairs(between.sum(1)) - _joined_pairs(bigrams.sum(0))
        # The four bigrams within a pair become one, of which `rises` has counted two halves twice.
        own = between.diagonal()[:, None]
        gains += _joined(own + between, between.T + own.T)
        gains -= _joined(own, between.T) + _joined(between, own.T)
        gains -= _wards_costs(sums, bigrams.sum(0)) / 2
        is_left = groups == np.arange(len(groups))
        gains[~np.triu(is_left[:, None] & is_left, 1)] = -np.inf
        a, b = divmod(int(gains.argmax()), len(groups))
        rises -= rises_beside(a) + rises_beside(b)
        for table in (bigrams, bigrams.T, shared.T, sums):
            table[a], table[b] = table[a] + table[b], 0
        rises += rises_beside(a)
        rises[a] = rises[:, a] = rises_with(a)
        groups[groups == b] = a
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)
