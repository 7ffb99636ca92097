"""An arc's vector written out, whole or by its terms (see `layout`).

Words count from 1, and head 0 is the root. Outside the sentence, and around the root, word vectors
are zero. An array of arcs has rows of (sentence, head, child).

The terms of a sentence of n words are numbered in four runs, with size = n + 1. There are `size`
head terms, `size` child terms and `size` words in the columns of `between`. The geometry classes
come last.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.models.kernel_perceptron.arcs.layout import BETWEEN, CHILD, HEAD, ArcLayout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable

GEOMETRY = BETWEEN + 1


class Arc(NamedTuple):
    sentence: int
    head: int
    child: int


@inlined
def arc_at(arcs: np.ndarray, row: int) -> Arc:
    """Read a row of an array of arcs."""
    return Arc(sentence=int64(arcs[row, 0]), head=int64(arcs[row, 1]), child=int64(arcs[row, 2]))


@inlined
def length_of(tokens: TokenTable, sentence: int) -> int:
    """Count the words of a sentence."""
    return tokens.offsets[sentence + 1] - tokens.offsets[sentence]


@inlined
def geometry_class(buckets: np.ndarray, head: int, child: int) -> int:
    """Find an arc's class. Rightward arcs have the even ones."""
    return 2 * buckets[abs(head - child)] + (head > child)


@inlined
def term_count(buckets: np.ndarray, n: int) -> int:
    """Count the terms of a sentence of n words."""
    return GEOMETRY * (n + 1) + 2 * (buckets[n] + 1)


@inlined
def _add_token(tokens: TokenTable, token: int, scale: np.float32, x: np.ndarray) -> None:
    """Add a token's whole vector, times `scale`, to the start of x."""
    row, dimensions = tokens.rows[token], tokens.vectors.shape[1]
    for k in range(dimensions):
        x[k] += scale * tokens.vectors[row, k]
    for k in range(tokens.tags.shape[1]):
        tag = tokens.tags[row, k]
        if tag < len(tokens.tag_values) - 1:
            x[dimensions + tag] += scale * tokens.tag_values[tag]


@inlined
def add_term(
    layout: ArcLayout, tokens: TokenTable, sentence: int, term: int, x: np.ndarray
) -> None:
    """Add one of the sentence's numbered terms to x."""
    before, n = tokens.offsets[sentence] - 1, length_of(tokens, sentence)
    side, word = divmod(term, n + 1)
    if side >= GEOMETRY:
        for k, column in enumerate(layout.geometry.columns):
            x[column] = layout.geometry.values[term - GEOMETRY * (n + 1), k]
    elif word == 0:
        if side != BETWEEN and layout.root >= 0:
            x[layout.root] = 1
    elif side == BETWEEN:
        _add_token(tokens, before + word, np.float32(1), x[layout.between :])
    else:
        for k in range(layout.windows[side]):
            seen = word + layout.shifts[side, k]
            if 1 <= seen <= n:
                column = layout.columns[side, k]
                _add_token(tokens, before + seen, layout.scales[side, k], x[column:])
        if word == 1 and layout.first[side] >= 0:
            x[layout.first[side]] = 1
        if word == n and layout.last[side] >= 0:
            x[layout.last[side]] = 1


@inlined
def add_between(layout: ArcLayout, tokens: TokenTable, arc: Arc, x: np.ndarray) -> None:
    """Add the mean of the words between an arc's ends to x, if the pattern has that part."""
    low, high = min(arc.head, arc.child), max(arc.head, arc.child)
    if layout.between >= 0:
        for word in range(low + 1, high):
            token = tokens.offsets[arc.sentence] + word - 1
            _add_token(tokens, token, layout.shares[high - low], x[layout.between :])


@inner
def fill_arc(layout: ArcLayout, tokens: TokenTable, arc: Arc, x: np.ndarray) -> None:
    """Write an arc's whole vector to x."""
    x[:] = 0
    size = length_of(tokens, arc.sentence) + 1
    kind = geometry_class(layout.geometry.buckets, arc.head, arc.child)
    for term in (HEAD * size + arc.head, CHILD * size + arc.child, GEOMETRY * size + kind):
        add_term(layout, tokens, arc.sentence, term, x)
    add_between(layout, tokens, arc, x)


@inner
def _fill_arcs(layout: ArcLayout, tokens: TokenTable, arcs: np.ndarray, rows: np.ndarray) -> None:
    """Write each arc's vector to its row."""
    for k in range(len(arcs)):
        fill_arc(layout, tokens, arc_at(arcs, k), rows[k])


def arc_vectors(layout: ArcLayout, tokens: TokenTable, arcs: np.ndarray) -> np.ndarray:
    """[arc, column], before any transform."""
    vectors = np.empty((len(arcs), layout.width), np.float32)
    _fill_arcs(layout, tokens, np.array(arcs, np.int64, order="C"), vectors)
    return vectors
