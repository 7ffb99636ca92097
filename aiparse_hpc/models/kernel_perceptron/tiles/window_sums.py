"""The planes: each word's head, child and between term against each hypothesis of a tile.

A head term's product is a sum over the window, `sum_k v[h + k] . v[h' + k]`, and likewise a child
term's. So words are multiplied once, with the tile's members, and each product serves every
position of both windows. The rest is additions, whatever the vectors' dimension.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.shuffles import transpose
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens
from aiparse_hpc.models.kernel_perceptron.tiles.batch import CHUNK
from aiparse_hpc.models.kernel_perceptron.tiles.tile import MEMBERS_AT_ONCE, Tile

# Two registers: one chunk's width.
Pair = tuple


@inlined
def _tag_products(tags: np.ndarray, row: int, chunks: np.ndarray, top: int) -> Pair:
    left = right = splat(0.0)
    for k in range(tags.shape[1]):
        left += load(chunks, top + tags[row, k], 0)
        right += load(chunks, top + tags[row, k], WIDTH)
    return left, right


@inlined
def _add_product(vectors: np.ndarray, row: int, k: int, words: Pair, total: Pair) -> Pair:
    value = element(vectors, row, k)
    return fma(value, words[0], total[0]), fma(value, words[1], total[1])


@inlined
def _push(gram: np.ndarray, halo: int, place: int, products: Pair) -> None:
    start = place * (halo + CHUNK)
    for column in range(start, start + halo, WIDTH):
        store(gram, 0, column, load(gram, 0, column + CHUNK))
    store(gram, 0, start + halo, products[0])
    store(gram, 0, start + halo + WIDTH, products[1])


@inner
def multiply_members(
    training: Tokens, chunks: np.ndarray, top: int, members: int, tile: Tile
) -> None:
    """Move `tile.gram` on to the chunk whose first row is `top`."""
    vectors, tags, rows = training.vectors, training.tags, tile.members
    tag_top = top + vectors.shape[1]
    for place in range(1, members, MEMBERS_AT_ONCE):
        r0, r1, r2 = rows[place], rows[place + 1], rows[place + 2]
        r3, r4, r5 = rows[place + 3], rows[place + 4], rows[place + 5]
        t0 = _tag_products(tags, r0, chunks, tag_top)
        t1 = _tag_products(tags, r1, chunks, tag_top)
        t2 = _tag_products(tags, r2, chunks, tag_top)
        t3 = _tag_products(tags, r3, chunks, tag_top)
        t4 = _tag_products(tags, r4, chunks, tag_top)
        t5 = _tag_products(tags, r5, chunks, tag_top)
        for k in range(vectors.shape[1]):
            words = load(chunks, top + k, 0), load(chunks, top + k, WIDTH)
            t0 = _add_product(vectors, r0, k, words, t0)
            t1 = _add_product(vectors, r1, k, words, t1)
            t2 = _add_product(vectors, r2, k, words, t2)
            t3 = _add_product(vectors, r3, k, words, t3)
            t4 = _add_product(vectors, r4, k, words, t4)
            t5 = _add_product(vectors, r5, k, words, t5)
        _push(tile.gram, tile.halo, place, t0)
        _push(tile.gram, tile.halo, place + 1, t1)
        _push(tile.gram, tile.halo, place + 2, t2)
        _push(tile.gram, tile.halo, place + 3, t3)
        _push(tile.gram, tile.halo, place + 4, t4)
        _push(tile.gram, tile.halo, place + 5, t5)


@inner
def sum_windows(sides: int, row: int, lanes: int, tile: Tile) -> None:
    """From `tile.gram`, fill a chunk of each side's ring, starting at its `row`."""
    gram, terms, starts, staged = tile.gram, tile.terms, tile.starts, tile.staged
    for first in range(0, lanes, WIDTH):
        for side in range(sides):
            for lane in range(WIDTH):
                s = np.uint64(first + lane)
                left = right = splat(0.0)
                for term in range(np.uint64(starts[side, s]), np.uint64(starts[side + 1, s])):
                    factor = element(tile.factors, 0, term)
                    left = fma(factor, load(gram, 0, terms[term]), left)
                    right = fma(factor, load(gram, 0, terms[term] + WIDTH), right)
                store(staged, lane, 0, left)
                store(staged, lane, WIDTH, right)
            for half in range(0, CHUNK, WIDTH):
                transpose(staged, half, tile.planes, side * tile.ring + row + half, first)
