"""Splitting and merging whole classes, to leave optima that no single word's move can."""

import numpy as np

from aiparse_hpc.compiled.jit import inlined, jit
from aiparse_hpc.models.induction.clusters.exchange import (
    Clustering,
    Terms,
    count,
    gain,
    noisy_order,
    sweep,
)
from aiparse_hpc.models.induction.clusters.graph import WordGraph

# The sweeps that sort words between the halves of their class, and those after the merges.
_SPLITTING_SWEEPS, _SETTLING_SWEEPS = 3, 2
# A regrouping passes over the whole vocabulary this many times.
PASSES = 1 + _SETTLING_SWEEPS


def regrouped(
    graph: WordGraph, terms: Terms, classes: np.ndarray, splits: int, random: np.random.Generator
) -> Clustering:
    """Halve some classes at random, let words move, then merge as many pairs as were split."""
    size = int(classes[-1])
    tokens = np.bincount(classes[:-1], graph.frequency, size)
    chosen = np.argsort(-np.sqrt(tokens) / random.exponential(size=size))[:splits]
    other_half = np.arange(size + 1, dtype=np.int32)
    other_half[chosen] = size + np.arange(splits)
    finer = np.where(random.random(len(classes)) < 0.5, other_half[classes], classes)
    finer[-1] = size + splits
    counts, is_split = count(graph, finer), np.isin(classes, chosen)
    for _ in range(_SPLITTING_SWEEPS):
        words = noisy_order(graph, random)
        sweep(graph, terms, counts, words[is_split[words]], size + splits)
    sweep(graph, terms, counts, noisy_order(graph, random), size + splits)
    counts = count(graph, merge_cheapest(merging_costs(counts, terms), splits)[finer])
    for _ in range(_SETTLING_SWEEPS):
        sweep(graph, terms, counts, noisy_order(graph, random), size)
    return counts


def merge_cheapest(costs: np.ndarray, merges: int) -> np.ndarray:
    """Each class's new number, the boundary's last. No class merges twice."""
    partners = np.arange(len(costs) + 1)
    for _ in range(merges):
        pair = list(divmod(int(costs.argmin()), len(costs)))
        partners[pair[0]] = pair[1]
        costs[pair] = costs[:, pair] = np.inf
    return np.unique(partners, return_inverse=True)[1].astype(np.int32)


@jit
def merging_costs(counts: Clustering, terms: Terms) -> np.ndarray:
    """Return at `[a, b]`, for b below a, how much the loss rises if the two become one class."""
    size, bigrams, term = len(counts.tokens), counts.bigrams, terms.bigram
    costs, spellings = np.full((size, size), np.inf), counts.spellings.T.copy()
    for a in range(size):
        for b in range(a):
            rise = _joined(term, bigrams[a, a], bigrams[a, b])
            rise += _joined(term, bigrams[b, a], bigrams[b, b])
            rise += _joined(term, bigrams[a, a] + bigrams[a, b], bigrams[b, a] + bigrams[b, b])
            for c in range(size + 1):
                if c != a and c != b:
                    rise += _joined(term, bigrams[a, c], bigrams[b, c])
                    rise += _joined(term, bigrams[c, a], bigrams[c, b])
            rise -= _joined(terms.tokens, counts.tokens[a], counts.tokens[b])
            rise += _joined(terms.types, counts.types[a], counts.types[b])
            for attribute in range(spellings.shape[1]):
                rise += _joined(terms.spelling, spellings[a, attribute], spellings[b, attribute])
            costs[a, b] = -rise
    return costs


@inlined
def _joined(terms: np.ndarray, one: int, other: int) -> float:
    """Return how much two terms rise when their counts become one."""
    return gain(terms, one, other) - terms[np.uintp(other)]
