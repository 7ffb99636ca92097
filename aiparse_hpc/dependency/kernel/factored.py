"""Arc scores against a tile, without a transform: score = sum_s weight[s] K(arc, s).

    arc . s = head[h, s] + child[c, s] + geometry[class, s] + (Q[high - 1, s] - Q[low, s]) / words

Q is the prefix sum of the between plane. The Gaussian kernel's exponent splits in the same way, so
without `between` it is a product of three planes, and no exponential is taken per arc.
"""

from typing import Any

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, element, exp, fma, load, maximum, splat, store, total
from aiparse_hpc.dependency.kernel.arcs import geometry_class
from aiparse_hpc.dependency.kernel.layout import BETWEEN, CHILD, HEAD, Function, Layout
from aiparse_hpc.dependency.kernel.planes import multiply_members, sum_windows
from aiparse_hpc.dependency.kernel.strip import CHUNK, Strip
from aiparse_hpc.dependency.kernel.tile import (
    FIRST,
    LAST,
    NORM,
    ROOT,
    WEIGHT,
    Tile,
    fill_geometry,
    list_facts,
    list_norms,
    list_terms,
)
from aiparse_hpc.dependency.kernel.tokens import Tokens

# Three factors at this floor, times a small weight, are still no denormal number.
_LEAST_EXPONENT = -25.0


@inner
def add_factored(
    function: Function,
    layout: Layout,
    training: Tokens,
    arcs: np.ndarray,
    weights: np.ndarray,
    strip: Strip,
    first: int,
    last: int,
    tile: Tile,
    sums: np.ndarray,
) -> None:
    """Add one tile's scores to `sums`, for sentences `first` up to `last` of the strip."""
    lanes = -(-len(arcs) // WIDTH) * WIDTH
    members = list_terms(layout, training, arcs, lanes, tile)
    list_facts(layout, training, arcs, weights, lanes, tile)
    if len(function.gaussian):
        list_norms(layout, training, arcs, tile)
    longest = 0
    for i in range(first, last):
        longest = max(longest, strip.lengths[i])
    classes = 2 * layout.buckets[longest] + 2
    fill_geometry(function, layout, classes, lanes, tile)
    if _is_product(function):
        _weigh_geometry(classes, lanes, tile)
    # A window reaches ahead, so the rings lag the strip: slot j is row j + reach.
    chunk = (strip.roots[first] + 1 - layout.reach) // CHUNK
    for i in range(first, last):
        root = strip.roots[i] + layout.reach
        while chunk * CHUNK <= root + strip.lengths[i]:
            multiply_members(training, strip.chunks, chunk * strip.height, members, tile)
            sum_windows(2 + len(function.between), chunk * CHUNK % tile.ring, lanes, tile)
            chunk += 1
        _finish_planes(function, strip, i, root, lanes, tile)
        _add_arcs(function, layout.buckets, strip, i, root, lanes, tile, sums)


@inlined
def _is_product(function: Function) -> bool:
    return len(function.gaussian) > len(function.between)


@inlined
def _row(ring: int, side: int, slot: int) -> int:
    return side * ring + (slot & (ring - 1))


@inner
def _weigh_geometry(classes: int, lanes: int, tile: Tile) -> None:
    for row in range(3 * tile.ring, 3 * tile.ring + classes):
        for s in range(0, lanes, WIDTH):
            factor = exp(maximum(load(tile.planes, row, s), splat(_LEAST_EXPONENT)))
            store(tile.planes, row, s, factor * load(tile.facts, WEIGHT, s))


@inner
def _finish_planes(
    function: Function, strip: Strip, i: int, root: int, lanes: int, tile: Tile
) -> None:
    """Add the flags, take the prefix sums and, for the Gaussian, turn products into exponents."""
    planes, facts, ring, n = tile.planes, tile.facts, tile.ring, strip.lengths[i]
    twice, minus = splat(2 * function.gamma), splat(-function.gamma)
    for s in range(0, lanes, WIDTH):
        store(planes, _row(ring, HEAD, root), s, load(facts, ROOT, s))
        for side in range(2):
            for fact, word in ((FIRST, 1), (LAST, n)):
                row = _row(ring, side, root + word)
                store(planes, row, s, load(planes, row, s) + load(facts, fact + side, s))
        if len(function.between):
            prefix = splat(0.0)
            store(planes, _row(ring, BETWEEN, root), s, prefix)
            for word in range(1, n + 1):
                row = _row(ring, BETWEEN, root + word)
                term = load(planes, row, s)
                prefix += term * twice if len(function.gaussian) else term
                store(planes, row, s, prefix)
    for side in range(2 * len(function.gaussian)):
        for word in range(side, n + 1):
            row = _row(ring, side, root + word)
            norm = element(strip.side_norms, side, strip.roots[i] + word)
            for s in range(0, lanes, WIDTH):
                norms = norm + load(facts, NORM + side, s)
                value = fma(load(planes, row, s), twice, norms * minus)
                if _is_product(function):
                    value = exp(maximum(value, splat(_LEAST_EXPONENT)))
                store(planes, row, s, value)


@inner
def _add_arcs(
    function: Function,
    buckets: np.ndarray,
    strip: Strip,
    i: int,
    root: int,
    lanes: int,
    tile: Tile,
    sums: np.ndarray,
) -> None:
    """Four children at a time, against every head."""
    planes, ring, n, scale = tile.planes, tile.ring, strip.lengths[i], strip.scales[i]
    for c0 in range(1, n + 1, 4):
        c1, c2, c3 = min(c0 + 1, n), min(c0 + 2, n), min(c0 + 3, n)
        for head in range(n + 1):
            at, row = strip.arcs[i] + head * (n + 1), _row(ring, HEAD, root + head)
            a0 = _arc(function, buckets, strip.between_norms, at, ring, root, head, c0)
            a1 = _arc(function, buckets, strip.between_norms, at, ring, root, head, c1)
            a2 = _arc(function, buckets, strip.between_norms, at, ring, root, head, c2)
            a3 = _arc(function, buckets, strip.between_norms, at, ring, root, head, c3)
            t0 = t1 = t2 = t3 = splat(0.0)
            for s in range(0, lanes, WIDTH):
                ours, weight = load(planes, row, s), load(tile.facts, WEIGHT, s)
                t0 = _accumulate(function, planes, a0, s, ours, weight, t0)
                t1 = _accumulate(function, planes, a1, s, ours, weight, t1)
                t2 = _accumulate(function, planes, a2, s, ours, weight, t2)
                t3 = _accumulate(function, planes, a3, s, ours, weight, t3)
            sums[np.uint64(at + c0)] += np.int64(total(t0) * scale)
            sums[np.uint64(at + c1)] += np.int64(total(t1) * scale) * (c1 > c0)
            sums[np.uint64(at + c2)] += np.int64(total(t2) * scale) * (c2 > c1)
            sums[np.uint64(at + c3)] += np.int64(total(t3) * scale) * (c3 > c2)


@inlined
def _arc(
    function: Function,
    buckets: np.ndarray,
    between_norms: np.ndarray,
    at: int,
    ring: int,
    root: int,
    head: int,
    child: int,
) -> tuple:
    """The rows of the planes, and the numbers, that an arc's product is made of."""
    low, high = min(head, child), max(head, child)
    norm = between_norms[at + child] if len(function.gaussian) * len(function.between) else 0.0
    return (
        _row(ring, CHILD, root + child),
        3 * ring + geometry_class(buckets, head, child),
        _row(ring, BETWEEN, root + high - 1),
        _row(ring, BETWEEN, root + min(low, high - 1)),
        splat(np.float32(1) / np.float32(max(high - low - 1, 1))),
        splat(-function.gamma * norm),
    )


@inlined
def _accumulate(
    function: Function, planes: np.ndarray, arc: tuple, s: int, head: Any, weight: Any, so_far: Any
) -> Any:
    child, geometry = load(planes, arc[0], s), load(planes, arc[1], s)
    if _is_product(function):
        return fma(head * child, geometry, so_far)
    value = head + child + geometry
    if len(function.between):
        value = fma(load(planes, arc[2], s) - load(planes, arc[3], s), arc[4], value)
    if len(function.gaussian):
        value = exp(maximum(value + arc[5], splat(3 * _LEAST_EXPONENT)))
    else:
        value = power(value, len(function.degree))
    return fma(value, weight, so_far)


@inlined
def power(base: Any, degree: int) -> Any:
    square = base * base
    result = base if degree % 2 else square
    for _ in range((degree - 1) // 2):
        result = result * square
    return result
