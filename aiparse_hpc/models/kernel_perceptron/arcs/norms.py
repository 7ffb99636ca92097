"""Squared lengths of the terms of an arc vector, without writing the vector out."""

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.models.kernel_perceptron.arcs.layout import Layout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens


@inner
def side_norm(layout: Layout, tokens: Tokens, sentence: int, side: int, word: int) -> float:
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
def _extend(tokens: Tokens, token: int, total: np.ndarray) -> float:
    """Add a token's vector to `total`. Returns the growth of its squared length."""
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
def span_norm(tokens: Tokens, sentence: int, low: int, high: int, scratch: np.ndarray) -> float:
    """Of the sum of the words between `low` and `high`."""
    scratch[:] = 0
    norm = 0.0
    for word in range(low + 1, high):
        norm += _extend(tokens, tokens.offsets[sentence] + word - 1, scratch)
    return norm


@inner
def fill_between_norms(
    shares: np.ndarray, tokens: Tokens, sentence: int, norms: np.ndarray, scratch: np.ndarray
) -> None:
    """`norms` is the sentence's flat [head, child] matrix, holding zeros."""
    start = tokens.offsets[sentence]
    size = tokens.offsets[sentence + 1] - start + 1
    for low in range(size):
        scratch[:] = 0
        norm = 0.0
        for high in range(low + 2, size):
            norm += _extend(tokens, start + high - 2, scratch)
            norms[low * size + high] = norms[high * size + low] = norm * shares[high - low] ** 2


def largest_norms(layout: Layout, tokens: Tokens) -> np.ndarray:
    """For each sentence, a bound on the squared length of its arc vectors."""
    token = np.maximum.reduceat(tokens.norms[tokens.rows], tokens.offsets[:-1])
    longest = layout.geometry[2 * layout.buckets[np.diff(tokens.offsets)]]
    flags = 5
    windows = (layout.scales[side, :count] for side, count in enumerate(layout.windows))
    vectors = sum(float(np.square(scales).sum()) for scales in windows) + (layout.between >= 0)
    return vectors * token + np.square(longest, dtype=np.float64).sum(axis=1) + flags
