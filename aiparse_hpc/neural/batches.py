"""Batches of sentences that are the same on any number of ranks, and each rank's share of one."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of

# PyTorch compiles a matrix product for each shape that it meets, so row counts are rounded up.
_ROW_MULTIPLE = 16
# Sentences are sorted by their lengths times a random factor of up to this, to vary the batches.
_LENGTH_JITTER = 1.2


def batch_bounds(lengths: np.ndarray, tokens: int) -> np.ndarray:
    """Cut sentences into runs of about so many tokens, and of at most one sentence more."""
    numbers = (np.cumsum(lengths) - lengths // 2) // tokens
    return np.append(np.unique(numbers, return_index=True)[1], len(lengths))


def shuffled_batches(
    lengths: np.ndarray, tokens: int, random: np.random.Generator, by_length: bool = False
) -> list[np.ndarray]:
    """The sentences of each batch of an epoch. `tokens` is adjusted so that none is left short."""
    order, total = random.permutation(len(lengths)), lengths.sum()
    even = -(-total // max(round(total / tokens), 1))
    if by_length:
        order = np.argsort(lengths * random.uniform(1, _LENGTH_JITTER, len(lengths)))
    batches = np.split(order, batch_bounds(lengths[order], even)[1:-1])
    return [batches[k] for k in random.permutation(len(batches))] if by_length else batches


def passes(costs: np.ndarray, most: int) -> list[np.ndarray]:
    """All sentences, in runs that cost about `most`, each of sentences of about one length."""
    order = np.argsort(costs, stable=True)
    return [order[start:stop] for start, stop in pairwise(batch_bounds(costs[order], most))]


def deal(lengths: np.ndarray, ranks: int) -> np.ndarray:
    """Each sentence's rank: the longest go first, each to the rank that has the fewest tokens."""
    owners, loads = np.empty(len(lengths), int), [0] * ranks
    for sentence in np.argsort(-lengths, stable=True):
        owners[sentence] = rank = loads.index(min(loads))
        loads[rank] += lengths[sentence]
    return owners


def padded_rows(rows: np.ndarray) -> np.ndarray:
    """With zeros at the end, up to a count that suits a matrix product."""
    return np.append(rows, np.zeros(-len(rows) % _ROW_MULTIPLE, rows.dtype))


class Group(NamedTuple):
    """Some of the sequences that lie end to end, as rectangles of [sequence, position].

    `items` repeats a sequence's last item where `is_real` is false.
    """

    sequences: np.ndarray
    items: np.ndarray
    is_real: np.ndarray


def length_groups(lengths: np.ndarray) -> Iterator[Group]:
    """Groups in which every sequence is over half as long as the longest, so padding is cheap."""
    starts, left = offsets_of(lengths), np.argsort(-lengths, stable=True)
    while len(left):
        longest = lengths[left[0]]
        own, left = np.split(left, [np.count_nonzero(2 * lengths[left] > longest)])
        positions, sizes = np.arange(longest), lengths[own, None]
        yield Group(own, starts[own, None] + np.minimum(positions, sizes - 1), positions < sizes)


def places_in(groups: list[Group]) -> np.ndarray:
    """Each item's place in the groups' rectangles, when those are flattened and joined."""
    real = np.flatnonzero(np.hstack([group.is_real.ravel() for group in groups]))
    places = np.empty_like(real)
    places[np.hstack([group.items.ravel() for group in groups])[real]] = real
    return places
