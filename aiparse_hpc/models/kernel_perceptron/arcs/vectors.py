"""An arc's vector written out, whole or by its terms: head, child, geometry and between.

Words count from 1, and head 0 is the root. Outside the sentence, and around the root, word vectors
are zero. An arc is a row of (sentence, head, child).
"""

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.models.kernel_perceptron.arcs.layout import CHILD, Layout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens


@inlined
def geometry_class(buckets: np.ndarray, head: int, child: int) -> int:
    return 2 * buckets[abs(head - child)] + (head > child)


@inner
def add_token(tokens: Tokens, token: int, scale: np.float32, x: np.ndarray, column: int) -> None:
    row, dimensions = tokens.rows[token], tokens.vectors.shape[1]
    dense = x[column : column + dimensions]
    for k in range(dimensions):
        dense[k] += scale * tokens.vectors[row, k]
    for k in range(tokens.tags.shape[1]):
        tag = tokens.tags[row, k]
        if tag < len(tokens.tag_values) - 1:
            x[column + dimensions + tag] += scale * tokens.tag_values[tag]


@inner
def add_side(
    layout: Layout, tokens: Tokens, sentence: int, side: int, word: int, x: np.ndarray
) -> None:
    start = tokens.offsets[sentence]
    n = tokens.offsets[sentence + 1] - start
    if word == 0:
        if layout.root >= 0:
            x[layout.root] = 1
        return
    for k in range(layout.windows[side]):
        seen = word + layout.shifts[side, k]
        if 1 <= seen <= n:
            add_token(tokens, start + seen - 1, layout.scales[side, k], x, layout.columns[side, k])
    if word == 1 and layout.first[side] >= 0:
        x[layout.first[side]] = 1
    if word == n and layout.last[side] >= 0:
        x[layout.last[side]] = 1


@inner
def add_geometry(layout: Layout, kind: int, x: np.ndarray) -> None:
    for k in range(len(layout.geometry_columns)):
        x[layout.geometry_columns[k]] = layout.geometry[kind, k]


@inner
def add_between(
    layout: Layout, tokens: Tokens, sentence: int, head: int, child: int, x: np.ndarray
) -> None:
    low, high = min(head, child), max(head, child)
    if layout.between >= 0:
        for word in range(low + 1, high):
            token = tokens.offsets[sentence] + word - 1
            add_token(tokens, token, layout.shares[high - low], x, layout.between)


@inner
def fill_arc(
    layout: Layout, tokens: Tokens, sentence: int, head: int, child: int, x: np.ndarray
) -> None:
    x[:] = 0
    for side in range(2):
        add_side(layout, tokens, sentence, side, child if side == CHILD else head, x)
    add_geometry(layout, geometry_class(layout.buckets, head, child), x)
    add_between(layout, tokens, sentence, head, child, x)


@inner
def fill_arcs(layout: Layout, tokens: Tokens, arcs: np.ndarray, vectors: np.ndarray) -> None:
    for k in range(len(arcs)):
        fill_arc(layout, tokens, arcs[k, 0], arcs[k, 1], arcs[k, 2], vectors[k])


def arc_vectors(layout: Layout, tokens: Tokens, arcs: np.ndarray) -> np.ndarray:
    """[arc, column], before any transform."""
    vectors = np.empty((len(arcs), layout.width), np.float32)
    fill_arcs(layout, tokens, np.array(arcs, np.int64, order="C"), vectors)
    return vectors
