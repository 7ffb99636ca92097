"""The best class sequence of each sentence (Viterbi 1967), from scores in log space.

    best[t, k] = score of class k at token t + max over j of (best[t - 1, j] + transitions[j, k])

No back pointers are kept: the walk back finds each maximum again, for one class per token.
"""

from typing import Any, NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, element, largest, load, maximum, splat, store
from aiparse_hpc.parallel.rows import prefetch_row

# The score of a class in the padding. It is finite, so that differences of scores are numbers.
NEVER = -1e30
# This is below any product of two of `chain`'s floors, so no transition can buy a class that is
# ruled out.
_LEAST_PROBABILITY = np.float32(1e-37)
# Emissions are prefetched so many tokens before they are needed.
_TOKENS_AHEAD = 2


class _ChainScores(NamedTuple):
    transitions: np.ndarray
    into: np.ndarray  # Their transpose, without the start.
    emissions: np.ndarray
    words: np.ndarray
    weights: np.ndarray
    attributes: np.ndarray


def log_scores(probabilities: np.ndarray) -> np.ndarray:
    floored = np.maximum(probabilities, _LEAST_PROBABILITY)
    return np.log(floored, out=floored)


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
        transitions=table,
        into=pad_columns(transitions[:-1].T),
        emissions=emissions,
        words=words,
        weights=weights,
        attributes=attributes,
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
            if i and not stride:
                prefetch_row(emissions, words[min(start + i + _TOKENS_AHEAD, len(words) - 1)])
                _advance(transitions, best, i)
            for column in range(0, width, WIDTH):
                if i and not stride:
                    lanes = load(best, i, column) + load(emissions, word, column)
                else:
                    lanes = splat(NEVER)
                    for j in range(classes) if i else range(classes, classes + 1):
                        emitted = load(emissions, word, j * stride + column)
                        edge = load(transitions, j, column) + emitted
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
            if i < length - 1:
                word = np.uintp(words[start + i + 1])
                if stride:
                    for j in range(classes):
                        best[i, j] += (
                            scores.into[following, j] + emissions[word, j * stride + following]
                        )
                else:
                    for column in range(0, width, WIDTH):
                        edge = load(scores.into, following, column) + splat(
                            emissions[word, following]
                        )
                        store(best, i, column, load(best, i, column) + edge)
            labels[start + i] = following = _first_best(best, i, classes)


@inlined
def _advance(edges: np.ndarray, best: np.ndarray, row: int) -> None:
    """Set `best[row]` to the maximum over j of `best[row - 1, j] + edges[j]`.

    Three registers (left, middle and right) share each load of a score, and then come the others.
    """
    classes, width, left = len(edges) - 1, edges.shape[1], 0
    while left + 3 * WIDTH <= width:
        middle, right = left + WIDTH, left + 2 * WIDTH
        a = b = c = splat(NEVER)
        for j in range(0, classes, 2):
            k = min(j + 1, classes - 1)
            x, y = element(best, row - 1, j), element(best, row - 1, k)
            a = maximum(a, maximum(load(edges, j, left) + x, load(edges, k, left) + y))
            b = maximum(b, maximum(load(edges, j, middle) + x, load(edges, k, middle) + y))
            c = maximum(c, maximum(load(edges, j, right) + x, load(edges, k, right) + y))
        store(best, row, left, a)
        store(best, row, middle, b)
        store(best, row, right, c)
        left += 3 * WIDTH
    for column in range(left, width, WIDTH):
        store(best, row, column, _best_before(edges, best, row - 1, column))


@inlined
def _best_before(transitions: np.ndarray, best: np.ndarray, row: int, column: int) -> Any:
    """Return one register of the maximum over j of `best[row, j] + transitions[j]`.

    Four classes go side by side, since each maximum would otherwise wait for the one before.
    """
    classes = len(transitions) - 1
    a = b = c = d = splat(NEVER)
    for j in range(0, classes - 3, 4):
        a = maximum(a, load(transitions, j, column) + element(best, row, j))
        b = maximum(b, load(transitions, j + 1, column) + element(best, row, j + 1))
        c = maximum(c, load(transitions, j + 2, column) + element(best, row, j + 2))
        d = maximum(d, load(transitions, j + 3, column) + element(best, row, j + 3))
    for j in range(classes - classes % 4, classes):
        a = maximum(a, load(transitions, j, column) + element(best, row, j))
    return maximum(maximum(a, b), maximum(c, d))


@inlined
def _first_best(scores: np.ndarray, row: int, classes: int) -> int:
    """Return the first class with a row's greatest score."""
    top = splat(NEVER)
    for column in range(0, scores.shape[1], WIDTH):
        top = maximum(top, load(scores, row, column))
    record, winner = largest(top), 0
    while winner < classes - 1 and scores[row, np.uintp(winner)] < record:
        winner += 1
    return winner
