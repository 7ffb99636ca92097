"""Squared lengths of an arc's vector and of its terms, mostly without writing them out."""

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.models.kernel_perceptron.arcs.layout import ArcLayout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable

# An arc can have each side's flags for the first and the last word, and the flag for the root.
_MOST_FLAGS = 5


@inner
def side_norm(layout: ArcLayout, tokens: TokenTable, sentence: int, side: int, word: int) -> float:
    """Compute the squared length of a word's head or child term."""
    start = tokens.offsets[sentence]
    n = tokens.offsets[sentence + 1] - start
    if word == 0:
        return 1.0 if layout.root >= 0 else 0.0
    norm = 0.0 + (word == 1 and layout.first[side] >= 0) + (word == n and layout.last[side] >= 0)
    for k in range(layout.windows[side]):
        seen = word + layout.shifts[side, k]
        if 1 <= seen <= n:
            norm += layout.scales[side, k] ** 2 * tokens.norms[tokens.rows[start + seen - 1]]
    return norm


@inner
def extend_sum(tokens: TokenTable, token: int, total: np.ndarray) -> float:
    """Add a token's vector to `total`, and return the growth of its squared length."""
    row, dimensions = tokens.rows[token], tokens.vectors.shape[1]
    product = 0.0
    for k in range(dimensions):
        product += total[k] * tokens.vectors[row, k]
        total[k] += tokens.vectors[row, k]
    for k in range(tokens.tags.shape[1]):
        tag = tokens.tags[row, k]
        product += total[dimensions + tag] * tokens.tag_values[tag]
        total[dimensions + tag] += tokens.tag_values[tag]
    return 2 * product + tokens.norms[row]


@inner
def monomial_norm(order: int, x: np.ndarray) -> float:
    """Compute phi(x).phi(x) for the monomials of one order, as `tiles.power_sums` explains."""
    p1 = p2 = p3 = 0.0
    for value in x:
        u = np.float64(value) ** 2
        p1, p2, p3 = p1 + u, p2 + u * u, p3 + u * u * u
    return (p1, (p1**2 + p2) / 2, (p1**3 + 3 * p1 * p2 + 2 * p3) / 6)[order - 1]


def largest_norms(layout: ArcLayout, tokens: TokenTable) -> np.ndarray:
    """For each sentence, a bound on the squared length of its arc vectors."""
    token = np.maximum.reduceat(tokens.norms[tokens.rows], tokens.offsets[:-1])
    longest = layout.geometry.values[2 * layout.geometry.buckets[np.diff(tokens.offsets)]]
    windows = (layout.scales[side, :count] for side, count in enumerate(layout.windows))
    vectors = sum(float(np.square(scales).sum()) for scales in windows) + (layout.between >= 0)
    return vectors * token + np.square(longest, dtype=np.float64).sum(axis=1) + _MOST_FLAGS
