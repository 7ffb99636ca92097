"""The best class sequence of each sentence (Viterbi 1967), from scores in log space.

    best[t, k] = score of class k at token t + max over j of (best[t - 1, j] + transitions[j, k])

No back pointers are kept: the walk back finds each maximum again, for one class per token.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, element, largest, load, maximum, splat, store

# The score of a class in the padding. It is finite, so that differences of scores are numbers.
NEVER = -1e30


class _ChainScores(NamedTuple):
    transitions: np.ndarray
    emissions: np.ndarray
    words: np.ndarray
    weights: np.ndarray
    attributes: np.ndarray


def viterbi(
    offsets: np.ndarray,
    transitions: np.ndarray,
    emissions: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray | None = None,
    attributes: np.ndarray | None = None,
) -> np.ndarray:
    """Token t scores `emissions[words[t]]` plus the sum of `weights[attributes[t]]`.

    `transitions` is (K + 1, K), with the start last, and the other tables are padded. A row of
    `emissions` holds one score per class or, if it is K + 1 times as wide, one per transition.
    """
    table = pad_columns(transitions, NEVER)
    if weights is None or attributes is None:
        weights, attributes = table, np.empty((len(words), 0), np.int32)
    best = aligned_zeros((int(np.diff(offsets).max(initial=0)), table.shape[1]))
    labels = np.empty(len(words), np.int32)
    words = words.ravel()
    scores = _ChainScores(
        transitions=table, emissions=emissions, words=words, weights=weights, attributes=attributes
    )
    _decode(offsets, scores, best, labels)
    return labels


@inner
def _decode(
    offsets: np.ndarray, scores: _ChainScores, best: np.ndarray, labels: np.ndarray
) -> None:
    """Fill each sentence's `best` from left to right, and then its `labels` from right to left."""
    transitions, emissions, words = scores.transitions, scores.emissions, scores.words
    classes, width = len(transitions) - 1, transitions.shape[1]
    # How far apart the emission scores for successive previous classes lie.
    stride = width if emissions.shape[1] > width else 0
    for sentence in range(len(offsets) - 1):
        start, length = offsets[sentence], offsets[sentence + 1] - offsets[sentence]
        for i in range(length):
            word, top = words[start + i], splat(NEVER)
            for column in range(0, width, WIDTH):
                lanes = splat(NEVER)
                for j in range(classes) if i else range(classes, classes + 1):
                    edge = load(transitions, j, column) + load(emissions, word, j * stride + column)
                    lanes = maximum(lanes, edge + element(best, i - 1, j) if i else edge)
                for attribute in scores.attributes[start + i]:
                    lanes += load(scores.weights, attribute, column)
                store(best, i, column, lanes)
                top = maximum(top, lanes)
            # This keeps float32 as precise at the end of a long sentence as at its start.
            for column in range(0, width, WIDTH):
                store(best, i, column, load(best, i, column) - splat(largest(top)))
        following = 0
        for i in range(length - 1, -1, -1):
            winner, record = 0, -np.inf
            for j in range(classes):
                score = best[i, j]
                if i < length - 1:
                    emitted = emissions[words[start + i + 1], j * stride + following]
                    score += transitions[j, following] + emitted
                if score > record:
                    winner, record = j, score
            labels[start + i] = following = winner
