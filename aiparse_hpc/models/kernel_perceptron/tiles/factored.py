"""Arc scores against tiles of hypothesis vectors z[s], without a transform.

    score(h, c) = sum over s of weight[s] * K(x(h, c), z[s])
    x(h, c) . z[s] = head[h, s] + child[c, s] + geometry[class, s] + between
    between = (Q[high - 1, s] - Q[low, s]) / (high - low - 1)

The arc from head h to child c has the ends low < high. `head`, `child` and `geometry` are the
products of x's terms (see `arcs.layout`) with z[s], and Q is the prefix sum of each word's product
with z[s]'s `between`. All four are rows of `Tile.terms`, so an arc costs a few additions.

The Gaussian kernel's exponent, -rate * (|x|^2 + |z|^2 - 2 x.z), splits in the same way. Without
`between`, K is then a product of three factors, and no exponential is taken per arc.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store, total
from aiparse_hpc.models.kernel_perceptron.arcs.layout import (
    BETWEEN,
    CHILD,
    HEAD,
    ArcKernel,
    KernelFunction,
)
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import GEOMETRY
from aiparse_hpc.models.kernel_perceptron.tiles import tile as tiles
from aiparse_hpc.models.kernel_perceptron.tiles.batch import CHUNK, TILE, SentenceBatch, TileJob
from aiparse_hpc.models.kernel_perceptron.tiles.registers import Register, power, two_to
from aiparse_hpc.models.kernel_perceptron.tiles.tile import FIRST, LAST, NORM, ROOT, WEIGHT, Tile
from aiparse_hpc.models.kernel_perceptron.tiles.window_sums import multiply_members, sum_windows

# Three factors of 2 ** _FLOOR, times a small weight, are still no denormal number.
_FLOOR = -36.0


class _WordPair(NamedTuple):
    """Two words, whose rightward and leftward arcs share their `between`."""

    # The words' slots in the rings.
    low: int
    high: int
    # The row of the rightward arc's class. That of the leftward arc follows it.
    geometry: int
    # The scale of each word in `between`, and its part of the Gaussian kernel's exponent.
    share: Register
    norm: Register


class _PairScores(NamedTuple):
    rightward: Register
    leftward: Register


@inner
def add_factored(
    kernel: ArcKernel, job: TileJob, batch: SentenceBatch, tile: Tile, sums: np.ndarray
) -> None:
    """Add the job's scores to the batch's flat integer `sums`."""
    layout, longest = kernel.layout, 0
    for i in range(job.start, job.stop):
        longest = max(longest, batch.lengths[i])
    for first in range(job.first_tile * TILE, len(job.arcs), job.tile_step * TILE):
        arcs = job.arcs[first : first + TILE]
        lanes = -(-len(arcs) // WIDTH) * WIDTH
        members = tiles.list_members(layout, kernel.training, arcs, tile)
        tiles.list_facts(kernel, arcs, job.weights[first:], tile)
        _fill_geometry(kernel, longest, lanes, tile)
        # A window reaches ahead, so the rings lag the batch: its slot j is their slot j + reach.
        chunk = (batch.roots[job.start] + 1 - layout.reach) // CHUNK
        for i in range(job.start, job.stop):
            root = batch.roots[i] + layout.reach
            while chunk * CHUNK <= root + batch.lengths[i]:
                multiply_members(kernel.training, batch.chunks[chunk], members, tile)
                sides = 2 + len(kernel.function.between)
                sum_windows(sides, chunk * CHUNK % tile.ring, lanes, tile)
                chunk += 1
            _finish_terms(kernel.function, batch, i, root, lanes, tile)
            _add_arcs(kernel, batch, i, lanes, tile, sums)


@inlined
def _is_product(function: KernelFunction) -> bool:
    """Tell whether the kernel is Gaussian and the pattern lacks `between`."""
    return len(function.gaussian) > len(function.between)


@inlined
def _row(ring: int, side: int, slot: int) -> int:
    """Find a slot's row of `Tile.terms`, in the ring of one side."""
    return side * ring + (slot & (ring - 1))


@inner
def _fill_geometry(kernel: ArcKernel, longest: int, lanes: int, tile: Tile) -> None:
    """Fill the rows of the classes that occur in a sentence of up to `longest` words.

    They also take in what depends on the hypothesis alone: the polynomial kernel's bias, the
    squared length of its `between`, or its weight where K is a product.
    """
    function, geometry, facts = kernel.function, kernel.layout.geometry, tile.facts
    for kind in range(2 * (geometry.buckets[longest] + 1)):
        for s in range(0, lanes, WIDTH):
            value = load(facts, NORM + BETWEEN, s) if function.gaussian else splat(function.bias)
            for k in range(len(geometry.columns)):
                x, z = element(geometry.values, kind, k), load(facts, tiles.GEOMETRY_ENTRY + k, s)
                value = fma(x - z, x - z, value) if function.gaussian else fma(x, z, value)
            if function.gaussian:
                value = value * splat(-function.rate)
            if _is_product(function):
                value = two_to(value, _FLOOR) * load(facts, WEIGHT, s)
            store(tile.terms, GEOMETRY * tile.ring + kind, s, value)


@inner
def _finish_terms(
    function: KernelFunction, batch: SentenceBatch, i: int, root: int, lanes: int, tile: Tile
) -> None:
    """Add the flags, take the prefix sums and, for the Gaussian, turn products into exponents."""
    terms, facts, ring, n = tile.terms, tile.facts, tile.ring, batch.lengths[i]
    twice, minus = splat(2 * function.rate), splat(-function.rate)
    for s in range(0, lanes, WIDTH):
        store(terms, _row(ring, HEAD, root), s, load(facts, ROOT, s))
        for side in range(2):
            for fact, word in ((FIRST, 1), (LAST, n)):
                row = _row(ring, side, root + word)
                store(terms, row, s, load(terms, row, s) + load(facts, fact + side, s))
        if function.between:
            prefix = splat(0.0)
            store(terms, _row(ring, BETWEEN, root), s, prefix)
            for word in range(1, n + 1):
                row = _row(ring, BETWEEN, root + word)
                prefix += load(terms, row, s) * twice if function.gaussian else load(terms, row, s)
                store(terms, row, s, prefix)
    for side in range(2 if function.gaussian else 0):
        for word in range(side, n + 1):  # The root is no child.
            row = _row(ring, side, root + word)
            norm = element(batch.side_norms, side, batch.roots[i] + word) * minus
            for s in range(0, lanes, WIDTH):
                norms = fma(load(facts, NORM + side, s), minus, norm)
                value = fma(load(terms, row, s), twice, norms)
                store(terms, row, s, two_to(value, _FLOOR) if _is_product(function) else value)


@inner
def _add_arcs(
    kernel: ArcKernel, batch: SentenceBatch, i: int, lanes: int, tile: Tile, sums: np.ndarray
) -> None:
    """Add the scores of the i-th sentence's arcs.

    The words `last - 1` and `last` are paired with each word before them in one loop, since the
    near and the far pair then share the loads of that word's terms.
    """
    function, layout, terms, ring = kernel.function, kernel.layout, tile.terms, tile.ring
    size, start, root = batch.lengths[i] + 1, batch.arcs[i], batch.roots[i] + layout.reach
    scale = batch.scales[start]

    def pair_of(low: int, high: int) -> _WordPair:
        distance, arc = np.uint64(high - low), start + low * size + high
        norm = batch.between_norms[arc] if function.gaussian and function.between else 0.0
        return _WordPair(
            low=root + low,
            high=root + high,
            geometry=GEOMETRY * ring + 2 * layout.geometry.buckets[distance],
            share=splat(layout.shares[distance]),
            norm=splat(-function.rate * norm),
        )

    def add(low: int, high: int, scores: _PairScores) -> None:
        sums[np.uint64(start + low * size + high)] += np.int64(total(scores.rightward) * scale)
        if low > 0:
            sums[np.uint64(start + high * size + low)] += np.int64(total(scores.leftward) * scale)

    for last in range(size - 1, 0, -2):
        for low in range(last):
            # Where `low` is the word before `last`, the near pair only repeats the far one.
            far, near = pair_of(low, last), pair_of(low, max(last - 1, low + 1))
            far_scores = near_scores = _PairScores(rightward=splat(0.0), leftward=splat(0.0))
            for s in range(0, lanes, WIDTH):
                weight = load(tile.facts, WEIGHT, s)
                far_scores = _accumulate(function, terms, ring, far, s, weight, far_scores)
                near_scores = _accumulate(function, terms, ring, near, s, weight, near_scores)
            add(low, last, far_scores)
            if low < last - 1:
                add(low, last - 1, near_scores)


@inlined
def _accumulate(
    function: KernelFunction,
    terms: np.ndarray,
    ring: int,
    pair: _WordPair,
    s: int,
    weight: Register,
    scores: _PairScores,
) -> _PairScores:
    """Add a register of hypotheses, from s on, to the scores of a pair's two arcs."""
    low_head = load(terms, _row(ring, HEAD, pair.low), s)
    low_child = load(terms, _row(ring, CHILD, pair.low), s)
    high_head = load(terms, _row(ring, HEAD, pair.high), s)
    high_child = load(terms, _row(ring, CHILD, pair.high), s)
    right, left = load(terms, pair.geometry, s), load(terms, pair.geometry + 1, s)
    if _is_product(function):
        right = fma(low_head * right, high_child, scores.rightward)
        left = fma(low_child * left, high_head, scores.leftward)
        return _PairScores(rightward=right, leftward=left)
    right, left = low_head + high_child + right, high_head + low_child + left
    if function.between:
        inside = load(terms, _row(ring, BETWEEN, pair.high - 1), s)
        inside -= load(terms, _row(ring, BETWEEN, pair.low), s)
        right, left = fma(inside, pair.share, right), fma(inside, pair.share, left)
    if function.gaussian:
        right, left = two_to(right + pair.norm, 3 * _FLOOR), two_to(left + pair.norm, 3 * _FLOOR)
    else:
        right, left = power(right, len(function.degree)), power(left, len(function.degree))
    right, left = fma(right, weight, scores.rightward), fma(left, weight, scores.leftward)
    return _PairScores(rightward=right, leftward=left)
