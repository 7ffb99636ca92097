"""Explicit vectors in the taggers and the labeller, against plain Numba.

Run it from the folder above: `python -m fast_paths.features`.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
from fast_paths.sparse_perceptron import add_window
from numba import njit, uint64

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.learning.class_weights import class_scores
from aiparse_hpc.models.charniak.guide import tagger

TOKENS, CLASSES = 20_000, 48
RANDOM = np.random.default_rng(0)
kernel = njit(error_model="numpy", _nrt=False)


def zipf_slots(rows: int, templates: int, size: int) -> np.ndarray:
    """Features are as unequally frequent as words, and hashing scatters them."""
    return (RANDOM.zipf(1.2, (rows, templates)) * 2654435761 % size).astype(np.int32)


@kernel
def sum_windows(table, slots, sums, scores):
    for token in range(len(slots)):
        sums[:] = 0
        for slot in slots[token]:
            if slot >= 0:
                for at in range(0, len(sums), WINDOW):
                    add_window(sums, at, table, slot + at)
        for k in range(scores.shape[1]):
            scores[token, k] = sums[k]


def windows(_: Path) -> Iterator[harness.Row]:
    table = RANDOM.integers(-100, 100, (1 << 22) + 64, np.int16)
    slots, sums = zipf_slots(TOKENS, 42, 1 << 22), np.zeros(64, np.int32)
    yield harness.compare(
        f"Summing the tagger's or the labeller's weights for {CLASSES} classes",
        lambda: sum_windows(table, slots, sums, aligned_zeros((TOKENS, CLASSES))),
        lambda: class_scores(table, slots, CLASSES),
    )


@kernel
def plain_tag(weights, rows, best, posteriors):
    for token in range(len(best)):
        scores, total = posteriors[token], np.float32(0)
        scores[:] = 0
        for row in rows[token]:
            for k in range(len(scores)):
                scores[k] += weights[uint64(row), k]
        winner, highest = 0, scores[0]
        for k in range(len(scores)):
            if scores[k] > highest:
                winner, highest = k, scores[k]
        for k in range(len(scores)):
            scores[k] = math.exp(max(scores[k] - highest, np.float32(-30)))
            total += scores[k]
        for k in range(len(scores)):
            scores[k] /= total
        best[token] = winner


def guide(_: Path) -> Iterator[harness.Row]:
    weights = aligned_zeros((1 << 16, CLASSES))
    weights[:] = RANDOM.normal(0, 0.5, weights.shape)
    text = tagger.Tagging(
        rows=zipf_slots(TOKENS, len(tagger.TEMPLATES), len(weights)),
        offsets=np.array([0, TOKENS]),
        best=np.zeros(TOKENS, np.int32),
        posteriors=aligned_zeros((TOKENS, CLASSES)),
    )
    yield harness.compare(
        f"The guide's posteriors over {CLASSES} tags",
        lambda: tagger.tag(weights, CLASSES, text),
        lambda: plain_tag(weights, text.rows, text.best, text.posteriors),
    )


if __name__ == "__main__":
    harness.main(windows=windows, guide=guide)
