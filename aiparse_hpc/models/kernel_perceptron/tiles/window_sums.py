"""The products of each word's head, child and between term with each hypothesis of a tile.

With v for word vectors, the head terms of word h and of a hypothesis's head h' have the product

    sum over the window's shifts k of scale[k] ** 2 * v[h + k] . v[h' + k]

and likewise the child terms. So words are multiplied only once with the tile's members, and each
product serves every position of both windows. The rest is additions, whatever the dimension of v.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.shuffles import transpose
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable
from aiparse_hpc.models.kernel_perceptron.tiles.batch import CHUNK
from aiparse_hpc.models.kernel_perceptron.tiles.registers import Register
from aiparse_hpc.models.kernel_perceptron.tiles.tile import MEMBERS_AT_ONCE, Tile


class _Halves(NamedTuple):
    """A number for each slot of a chunk."""

    left: Register
    right: Register


@inlined
def _tag_products(tags: np.ndarray, row: int, chunk_tags: np.ndarray) -> _Halves:
    """Multiply a member's tags with those of the chunk's words."""
    left = right = splat(0.0)
    for k in range(tags.shape[1]):
        left += load(chunk_tags, tags[row, k], 0)
        right += load(chunk_tags, tags[row, k], WIDTH)
    return _Halves(left=left, right=right)


@inlined
def _add_product(value: Register, words: _Halves, sums: _Halves) -> _Halves:
    """Add `value` times `words` to `sums`."""
    left, right = fma(value, words.left, sums.left), fma(value, words.right, sums.right)
    return _Halves(left=left, right=right)


@inlined
def _push(gram: np.ndarray, halo: int, place: int, products: _Halves) -> None:
    """Store a member's new products, and keep the last old ones for windows that look back."""
    start = place * (halo + CHUNK)
    for column in range(start, start + halo, WIDTH):
        store(gram, 0, column, load(gram, 0, column + CHUNK))
    store(gram, 0, start + halo, products.left)
    store(gram, 0, start + halo + WIDTH, products.right)


@inner
def multiply_members(training: TokenTable, chunk: np.ndarray, members: int, tile: Tile) -> None:
    """Move `tile.gram` on to the next `chunk` of words, which is [dimension, slot]."""
    vectors, tags, rows = training.vectors, training.tags, tile.members
    chunk_tags = chunk[vectors.shape[1] :]
    for place in range(1, members, MEMBERS_AT_ONCE):
        r0, r1, r2 = rows[place], rows[place + 1], rows[place + 2]
        r3, r4, r5 = rows[place + 3], rows[place + 4], rows[place + 5]
        p0, p1 = _tag_products(tags, r0, chunk_tags), _tag_products(tags, r1, chunk_tags)
        p2, p3 = _tag_products(tags, r2, chunk_tags), _tag_products(tags, r3, chunk_tags)
        p4, p5 = _tag_products(tags, r4, chunk_tags), _tag_products(tags, r5, chunk_tags)
        for k in range(vectors.shape[1]):
            words = _Halves(left=load(chunk, k, 0), right=load(chunk, k, WIDTH))
            p0 = _add_product(element(vectors, r0, k), words, p0)
            p1 = _add_product(element(vectors, r1, k), words, p1)
            p2 = _add_product(element(vectors, r2, k), words, p2)
            p3 = _add_product(element(vectors, r3, k), words, p3)
            p4 = _add_product(element(vectors, r4, k), words, p4)
            p5 = _add_product(element(vectors, r5, k), words, p5)
        _push(tile.gram, tile.halo, place, p0)
        _push(tile.gram, tile.halo, place + 1, p1)
        _push(tile.gram, tile.halo, place + 2, p2)
        _push(tile.gram, tile.halo, place + 3, p3)
        _push(tile.gram, tile.halo, place + 4, p4)
        _push(tile.gram, tile.halo, place + 5, p5)


@inner
def sum_windows(sides: int, row: int, lanes: int, tile: Tile) -> None:
    """From `tile.gram`, fill a chunk of each side's ring in `tile.terms`, starting at its `row`.

    A register holds neighbouring words here, but neighbouring hypotheses in `tile.terms`.
    """
    gram, addends, starts, staged = tile.gram, tile.addends, tile.starts, tile.staged
    for first in range(0, lanes, WIDTH):
        for side in range(sides):
            for lane in range(WIDTH):
                s = np.uint64(first + lane)
                left = right = splat(0.0)
                for k in range(np.uint64(starts[side, s]), np.uint64(starts[side + 1, s])):
                    factor = element(tile.factors, 0, k)
                    left = fma(factor, load(gram, 0, addends[k]), left)
                    right = fma(factor, load(gram, 0, addends[k] + WIDTH), right)
                store(staged, lane, 0, left)
                store(staged, lane, WIDTH, right)
            for half in range(0, CHUNK, WIDTH):
                transpose(staged, half, tile.terms, side * tile.ring + row + half, first)
