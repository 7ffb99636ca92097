"""Splitting and merging whole classes, to leave optima that no single word's move can."""

from collections.abc import Callable

import numpy as np

from aiparse_hpc.compiled.jit import inlined, jit
from aiparse_hpc.models.induction.clusters.exchange import Counts, Tables, Text, count, sweep

_SPLITTING_SWEEPS, _SETTLING_SWEEPS = 3, 2
# Over the whole vocabulary, in one regrouping.
PASSES = 1 + _SETTLING_SWEEPS


def regrouped(
    text: Text,
    tables: Tables,
    classes: np.ndarray,
    splits: int,
    random: np.random.Generator,
    order: Callable[[], np.ndarray],
) -> np.ndarray:
    """Halve some classes at random, let words move, then merge as many pairs as were split."""
    size = int(classes[-1])
    tokens = np.bincount(classes[:-1], text.frequency, size)
    chosen = np.argsort(-np.sqrt(tokens) / random.exponential(size=size))[:splits]
    other_half = np.arange(size + 1, dtype=np.int32)
    other_half[chosen] = size + np.arange(splits)
    finer = np.where(random.random(len(classes)) < 0.5, other_half[classes], classes)
    finer[-1] = size + splits
    counts, is_split = count(text, finer), np.isin(classes, chosen)
    for _ in range(_SPLITTING_SWEEPS):
        words = order()
        sweep(text, counts, tables, finer, words[is_split[words]], size + splits)
    sweep(text, counts, tables, finer, order(), size + splits)
    merged = _merge_cheapest(merging_costs(counts, tables), splits)[finer]
    counts = count(text, merged)
    for _ in range(_SETTLING_SWEEPS):
        sweep(text, counts, tables, merged, order(), size)
    return merged


def _merge_cheapest(costs: np.ndarray, merges: int) -> np.ndarray:
    """Each class's new number, the boundary's last. No class merges twice."""
    partners = np.arange(len(costs) + 1)
    for _ in range(merges):
        pair = list(divmod(int(costs.argmin()), len(costs)))
        partners[pair[0]] = pair[1]
        costs[pair] = costs[:, pair] = np.inf
    return np.unique(partners, return_inverse=True)[1].astype(np.int32)


@jit
def merging_costs(counts: Counts, tables: Tables) -> np.ndarray:
    """`[a, b]` is how much the loss rises if the two become one class, for b below a."""
    size, bigrams, term = len(counts.tokens), counts.bigrams, tables.bigram
    costs, spellings = np.full((size, size), np.inf), counts.spellings.T.copy()
    for a in range(size):
        for b in range(a):
            gain = _joined(term, bigrams[a, a], bigrams[a, b])
            gain += _joined(term, bigrams[b, a], bigrams[b, b])
            gain += _joined(term, bigrams[a, a] + bigrams[a, b], bigrams[b, a] + bigrams[b, b])
            for c in range(size + 1):
                if c != a and c != b:
                    gain += _joined(term, bigrams[a, c], bigrams[b, c])
                    gain += _joined(term, bigrams[c, a], bigrams[c, b])
            gain -= _joined(tables.tokens, counts.tokens[a], counts.tokens[b])
            gain += _joined(tables.types, counts.types[a], counts.types[b])
            for attribute in range(spellings.shape[1]):
                gain += _joined(tables.spelling, spellings[a, attribute], spellings[b, attribute])
            costs[a, b] = -gain
    return costs


@inlined
def _joined(terms: np.ndarray, one: int, other: int) -> float:
    return terms[np.uintp(one + other)] - terms[np.uintp(one)] - terms[np.uintp(other)]
