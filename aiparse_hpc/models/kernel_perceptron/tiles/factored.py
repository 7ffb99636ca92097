"""Arc scores against a tile, without a transform: score = sum_s weight[s] K(arc, s).

    arc . s = head[h, s] + child[c, s] + geometry[class, s] + (Q[high - 1, s] - Q[low, s]) / words

Q is the prefix sum of the between plane. The Gaussian kernel's exponent splits in the same way, so
without `between` it is a product of three planes, and no exponential is taken per arc.
"""

from typing import Any

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.shuffles import totals
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store
from aiparse_hpc.models.kernel_perceptron.arcs.layout import BETWEEN, CHILD, HEAD, Function, Layout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens
from aiparse_hpc.models.kernel_perceptron.tiles.batch import CHUNK, Strip
from aiparse_hpc.models.kernel_perceptron.tiles.registers import power, two_to
from aiparse_hpc.models.kernel_perceptron.tiles.tile import (
    FIRST,
    LAST,
    NORM,
    ROOT,
    TILE,
    WEIGHT,
    Tile,
    fill_geometry,
    list_facts,
    list_norms,
    list_terms,
)
from aiparse_hpc.models.kernel_perceptron.tiles.window_sums import multiply_members, sum_windows

# Three factors of 2 ** _FLOOR, times a small weight, are still no denormal number.
_FLOOR = -36.0


@inner
def add_factored(
    function: Function,
    layout: Layout,
    training: Tokens,
    arcs: np.ndarray,
    weights: np.ndarray,
    share: tuple,
    strip: Strip,
    span: tuple[int, int],
    tile: Tile,
    sums: np.ndarray,
) -> None:
    """Add scores to `sums` for a `span` of the strip's sentences.

    They are those of tile `share[0]`, and of every `share[1]`-th tile after it.
    """
    longest = 0
    for i in range(span[0], span[1]):
        longest = max(longest, strip.lengths[i])
    classes = 2 * layout.buckets[longest] + 2
    for start in range(share[0] * TILE, len(arcs), share[1] * TILE):
        some = arcs[start : start + TILE]
        lanes = -(-len(some) // WIDTH) * WIDTH
        members = list_terms(layout, training, some, lanes, tile)
        list_facts(layout, training, some, weights[start:], lanes, tile)
        if len(function.gaussian):
            list_norms(layout, training, some, tile)
        fill_geometry(function, layout, classes, lanes, tile)
        if _is_product(function):
            _weigh_geometry(classes, lanes, tile)
        # A window reaches ahead, so the rings lag the strip: slot j is row j + reach.
        chunk = (strip.roots[span[0]] + 1 - layout.reach) // CHUNK
        for i in range(span[0], span[1]):
            root = strip.roots[i] + layout.reach
            while chunk * CHUNK <= root + strip.lengths[i]:
                multiply_members(training, strip.chunks, chunk * strip.height, members, tile)
                sum_windows(2 + len(function.between), chunk * CHUNK % tile.ring, lanes, tile)
                chunk += 1
            _finish_planes(function, strip, i, root, lanes, tile)
            _add_arcs(function, layout, strip, i, root, lanes, tile, sums)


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
            factor = two_to(load(tile.planes, row, s), _FLOOR)
            store(tile.planes, row, s, factor * load(tile.facts, WEIGHT, s))


@inner
def _finish_planes(
    function: Function, strip: Strip, i: int, root: int, lanes: int, tile: Tile
) -> None:
    """Add the flags, take the prefix sums and, for the Gaussian, turn products into exponents."""
    planes, facts, ring, n = tile.planes, tile.facts, tile.ring, strip.lengths[i]
    twice, minus = splat(2 * function.rate), splat(-function.rate)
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
            norm = element(strip.side_norms, side, strip.roots[i] + word) * minus
            for s in range(0, lanes, WIDTH):
                norms = fma(load(facts, NORM + side, s), minus, norm)
                value = fma(load(planes, row, s), twice, norms)
                if _is_product(function):
                    value = two_to(value, _FLOOR)
                store(planes, row, s, value)


@inner
def _add_arcs(
    function: Function,
    layout: Layout,
    strip: Strip,
    i: int,
    root: int,
    lanes: int,
    tile: Tile,
    sums: np.ndarray,
) -> None:
    """Two words at a time, with each word before them. A pair's two arcs share their `between`."""
    ring, size, norms = tile.ring, strip.lengths[i] + 1, strip.between_norms
    at, scale = strip.arcs[i], strip.scales[i]
    for last in range(size - 1, 0, -2):
        for low in range(last):
            # The second pair is a spare where `low` is the word before `last`.
            high, out, back = max(last - 1, low + 1), at + low * size, at + low
            rows = _rows(ring, root + low, root + low)
            one = _pair(function, layout, norms, out, ring, root, low, last)
            two = _pair(function, layout, norms, out, ring, root, low, high)
            if one[1] == two[1] and _is_product(function):
                # Spelling out the common class lets the compiler share its loads and products.
                two = two[0], one[1], two[2], two[3]
                scores = _score_pairs(function, tile.planes, tile.facts, lanes, rows, one, two)
            else:
                scores = _score_pairs(function, tile.planes, tile.facts, lanes, rows, one, two)
            sums[np.uint64(out + last)] += np.int64(scores[0] * scale)
            sums[np.uint64(back + last * size)] += np.int64(scores[1] * scale) * (low > 0)
            if high < last:
                sums[np.uint64(out + high)] += np.int64(scores[2] * scale)
                sums[np.uint64(back + high * size)] += np.int64(scores[3] * scale) * (low > 0)


@inlined
def _score_pairs(
    function: Function,
    planes: np.ndarray,
    facts: np.ndarray,
    lanes: int,
    rows: tuple[int, int, int],
    one: tuple,
    two: tuple,
) -> tuple:
    first = second = splat(0.0), splat(0.0)
    for s in range(0, lanes, WIDTH):
        low, weight = _terms(planes, rows, s), load(facts, WEIGHT, s)
        first = _accumulate(function, planes, one, s, low, weight, first)
        second = _accumulate(function, planes, two, s, low, weight, second)
    return totals(first[0], first[1], second[0], second[1])


@inlined
def _rows(ring: int, slot: int, prefix: int) -> tuple[int, int, int]:
    return _row(ring, HEAD, slot), _row(ring, CHILD, slot), _row(ring, BETWEEN, prefix)


@inlined
def _terms(planes: np.ndarray, rows: tuple[int, int, int], s: int) -> tuple:
    return load(planes, rows[HEAD], s), load(planes, rows[CHILD], s), load(planes, rows[BETWEEN], s)


@inlined
def _pair(
    function: Function,
    layout: Layout,
    between_norms: np.ndarray,
    at: int,
    ring: int,
    root: int,
    low: int,
    high: int,
) -> tuple:
    """The later word's rows, the rightward class's row, and the scale and norm of `between`."""
    norm = between_norms[at + high] if len(function.gaussian) * len(function.between) else 0.0
    distance = np.uint64(high - low)
    return (
        _rows(ring, root + high, root + high - 1),
        3 * ring + 2 * layout.buckets[distance],
        splat(layout.shares[distance]),
        splat(-function.rate * norm),
    )


@inlined
def _accumulate(
    function: Function,
    planes: np.ndarray,
    pair: tuple,
    s: int,
    low: tuple,
    weight: Any,
    sums: tuple,
) -> tuple:
    """Add a register of hypotheses to the sums of the rightward and of the leftward arc."""
    rows, geometry, share, norm = pair
    high = _terms(planes, rows, s)
    right, left = load(planes, geometry, s), load(planes, geometry + 1, s)
    if _is_product(function):
        right, left = low[HEAD] * right, low[CHILD] * left
        return fma(right, high[CHILD], sums[0]), fma(left, high[HEAD], sums[1])
    right, left = low[HEAD] + high[CHILD] + right, high[HEAD] + low[CHILD] + left
    if len(function.between):
        inside = high[BETWEEN] - low[BETWEEN]
        right, left = fma(inside, share, right), fma(inside, share, left)
    if len(function.gaussian):
        right, left = two_to(right + norm, _FLOOR * 3), two_to(left + norm, _FLOOR * 3)
    else:
        right, left = power(right, len(function.degree)), power(left, len(function.degree))
    return fma(right, weight, sums[0]), fma(left, weight, sums[1])
