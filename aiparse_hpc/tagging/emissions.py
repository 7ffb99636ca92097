"""Tables of p(word | class), one row per word, split among the ranks."""

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, load, maximum, splat, store
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.tagging.chain import POTENTIAL_FLOOR

# Counts below half a fixed-point unit round to zero, so every count gets this much back.
COUNT_FLOOR = 0.5 / FIXED_ONE


def normalise_counts(shards: Shards, table: np.ndarray, smoothing: float = 0.0) -> None:
    """The M step, in place: every column of the whole table comes to sum to 1."""
    sums = aligned_zeros((shards.stripes, table.shape[1]))
    _sum_stripes(table, sums)
    totals = shards.world.sum(np.rint(sums * FIXED_ONE).astype(np.int64).sum(axis=0)) / FIXED_ONE
    extra = COUNT_FLOOR + smoothing
    _rescale(table, extra, (1 / (totals + extra * shards.rows)).astype(np.float32)[None])


def normalised(potentials: np.ndarray, axis: int) -> np.ndarray:
    totals = potentials.sum(axis, np.float64, keepdims=True).astype(np.float32)
    return np.maximum(potentials / totals, POTENTIAL_FLOOR).astype(np.float32, copy=False)


def unseen_word_mass(emissions: np.ndarray, words: np.ndarray) -> np.ndarray:
    """p(new word | class), estimated as the mass of the rarest training words (Good-Turing)."""
    counts = np.bincount(words)
    return emissions[counts == counts.min()].sum(axis=0, dtype=np.float64).astype(np.float32)


def log_scores(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, np.float32(POTENTIAL_FLOOR)))


@inner
def _sum_stripes(table: np.ndarray, sums: np.ndarray) -> None:
    for stripe in range(len(sums)):
        depth = len(table) // len(sums)
        for column in range(0, table.shape[1], WIDTH):
            lanes = splat(0)
            for row in range(stripe * depth, (stripe + 1) * depth):
                lanes += load(table, row, column)
            store(sums, stripe, column, lanes)


@inner
def _rescale(table: np.ndarray, extra: float, scales: np.ndarray) -> None:
    for row in range(len(table)):
        for column in range(0, table.shape[1], WIDTH):
            lanes = (load(table, row, column) + splat(extra)) * load(scales, 0, column)
            store(table, row, column, maximum(lanes, splat(POTENTIAL_FLOOR)))
