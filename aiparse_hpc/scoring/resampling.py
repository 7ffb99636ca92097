"""Whether one output is better than another, by paired resampling of their sentences.

The interval is the percentile bootstrap's (Efron and Tibshirani 1993). The p-value is that of the
two-sided permutation test, which swaps the outputs in random sentences (Noreen 1989), because it
holds its level however few sentences differ.

A resample's sums are a row of weights times the sentences' counts, so a block of resamples is one
matrix product. Drawing the weights would cost more than that. So one block is drawn, and used again
on the sentences shuffled, or swapped at random, which leaves each resample's distribution as it is.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aiparse_hpc.scoring.ratios import Ratio

RESAMPLES = 10_000
_BLOCK_CELLS, _FEWEST_ROWS = 1 << 19, 32
# Differences that are equal but for rounding count as equal.
_TOLERANCE = 1e-9


class Difference(NamedTuple):
    """The second output's score less the first's, and its 95% interval."""

    difference: float
    interval: tuple[float, float]
    p_value: float


def differences(
    first: Mapping[str, Ratio], second: Mapping[str, Ratio], resamples: int, seed: int
) -> dict[str, Difference]:
    """For each score of `first`."""
    # The axes are the output, the part or the whole, the score, and the sentence.
    counts = np.array(
        [[[ratios[name][n] for name in first] for n in (0, 1)] for ratios in (first, second)], float
    )
    scales = np.array([ratio.scale for ratio in first.values()])

    def difference(sums: np.ndarray) -> np.ndarray:
        parts, wholes = sums[..., 0, :], sums[..., 1, :]
        scores = scales * (parts / np.where(wholes == 0, 1, wholes))
        return scores[..., 1, :] - scores[..., 0, :]

    rng = np.random.default_rng(seed)
    observed = difference(counts.sum(axis=-1))
    bounds = np.percentile(difference(_bootstrap(counts, resamples, rng)), [2.5, 97.5], axis=0)
    as_large = abs(difference(_swapped(counts, resamples, rng))) >= abs(observed) - _TOLERANCE
    p_values = (as_large.sum(axis=0) + 1) / (resamples + 1)
    rows = zip(first, observed.tolist(), *bounds.tolist(), p_values.tolist(), strict=True)
    return {name: Difference(value, (low, high), p) for name, value, low, high, p in rows}


def _bootstrap(counts: np.ndarray, resamples: int, rng: "np.random.Generator") -> np.ndarray:
    """The sums over sentences drawn with replacement, for each resample."""
    table, columns = _distinct(counts)
    size = len(table)
    rows, blocks = _blocks(resamples, size)
    drawn = rng.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
    weights = np.bincount(drawn.ravel(), minlength=rows * size).reshape(rows, size).astype(float)
    sums = np.vstack([weights @ table[rng.permutation(size)] for _ in range(blocks)])
    return sums[:resamples, columns]


def _swapped(counts: np.ndarray, resamples: int, rng: "np.random.Generator") -> np.ndarray:
    """The sums when a coin decides, in each sentence, which output is which."""
    table, columns = _distinct((counts[1] - counts[0]) / 2)
    table = table[table.any(axis=1)]
    size, signs = len(table), np.array([-1.0, 1.0])
    rows, blocks = _blocks(resamples, size)
    weights = rng.choice(signs, (rows, size))
    sums = np.vstack([weights @ (table * rng.choice(signs, (size, 1))) for _ in range(blocks)])
    middle, shifts = counts.sum(axis=-1).mean(axis=0), sums[:resamples, columns]
    return np.stack([middle - shifts, middle + shifts], axis=1)


def _distinct(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each sentence, and each count's column in it. Many scores share their wholes."""
    numbers: dict[bytes, int] = {}
    series = counts.reshape(-1, counts.shape[-1])
    columns = np.array([numbers.setdefault(one.tobytes(), len(numbers)) for one in series])
    table = np.stack([np.frombuffer(one) for one in numbers], axis=1)
    return table, columns.reshape(counts.shape[:-1])


def _blocks(resamples: int, sentences: int) -> tuple[int, int]:
    """The resamples in a block, and the number of blocks."""
    rows = min(resamples, max(_FEWEST_ROWS, _BLOCK_CELLS // max(sentences, 1)))
    return rows, math.ceil(resamples / rows)
