"""Arc scores against a tile, for a kernel over a QUADRATIC or CUBIC transform.

With u = x * z and its power sums p_k = sum(u ** k), the monomials need not be listed (Newton):

    phi(x) . phi(z) = (p1 ** 2 + p2) / 2   or   (p1 ** 3 + 3 p1 p2 + 2 p3) / 6

Each power sum is a head, a child, a geometry and a between term. Only the last is taken per arc.
"""

from typing import Any, NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, fma, largest, load, maximum, splat, store, total
from aiparse_hpc.models.kernel_perceptron.arcs.layout import Function, Layout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import (
    add_between,
    add_geometry,
    add_side,
    fill_arc,
    geometry_class,
)
from aiparse_hpc.models.kernel_perceptron.tiles.batch import Strip
from aiparse_hpc.models.kernel_perceptron.tiles.registers import power, two_to
from aiparse_hpc.models.kernel_perceptron.tiles.tile import TILE

# Rows of `PowerTile.facts`.
_WEIGHT, _NORM = range(2)


class PowerTile(NamedTuple):
    # [column, hypothesis] and [fact, hypothesis]
    vectors: np.ndarray
    facts: np.ndarray
    # [3 * term + power - 1, hypothesis]. The terms: between, the heads, the children, the classes.
    planes: np.ndarray
    x: np.ndarray
    nonzero: np.ndarray


def make_power_tile(layout: Layout, longest: int) -> PowerTile:
    terms = 1 + 2 * (longest + 1) + 2 * layout.buckets[longest] + 2
    return PowerTile(
        aligned_zeros((layout.width, TILE)),
        aligned_zeros((2, TILE)),
        aligned_zeros((3 * terms, TILE)),
        np.zeros(layout.width, np.float32),
        np.zeros(layout.width, np.int64),
    )


@inner
def add_powers(
    function: Function,
    layout: Layout,
    training: Tokens,
    arcs: np.ndarray,
    weights: np.ndarray,
    share: tuple,
    strip: Strip,
    span: tuple[int, int],
    tile: PowerTile,
    sums: np.ndarray,
) -> None:
    """As `factored.add_factored`."""
    tokens = strip.tokens
    for start in range(share[0] * TILE, len(arcs), share[1] * TILE):
        some = arcs[start : start + TILE]
        lanes = _fill_tile(function.order, layout, training, some, weights[start:], tile)
        for i in range(span[0], span[1]):
            sentence, size = strip.sentences[i], strip.lengths[i] + 1
            _fill_planes(layout, tokens, sentence, size, lanes, tile)
            for head in range(size):
                for child in range(1, size):
                    score = _score(function, layout, tokens, sentence, head, child, lanes, tile)
                    sums[strip.arcs[i] + head * size + child] += np.int64(score * strip.scales[i])


@inner
def _fill_tile(
    order: int,
    layout: Layout,
    training: Tokens,
    arcs: np.ndarray,
    weights: np.ndarray,
    tile: PowerTile,
) -> int:
    """Returns the number of lanes. Spare ones repeat the last arc, with no weight."""
    lanes = -(-len(arcs) // WIDTH) * WIDTH
    for s in range(lanes):
        arc = arcs[min(s, len(arcs) - 1)]
        fill_arc(layout, training, arc[0], arc[1], arc[2], tile.x)
        for column in range(layout.width):
            tile.vectors[column, s] = tile.x[column]
        tile.facts[_WEIGHT, s] = weights[s] if s < len(arcs) else 0
        tile.facts[_NORM, s] = _norm(order, tile.x)
    return lanes


@inner
def _fill_planes(
    layout: Layout, tokens: Tokens, sentence: int, size: int, lanes: int, tile: PowerTile
) -> None:
    for term in range(1 + 2 * size + 2 * layout.buckets[size - 1] + 2):
        tile.x[:] = 0
        if term > 2 * size:
            add_geometry(layout, term - 2 * size - 1, tile.x)
        elif term > 0:
            add_side(layout, tokens, sentence, (term - 1) // size, (term - 1) % size, tile.x)
        _power_sums(term, lanes, tile)


@inner
def _power_sums(term: int, lanes: int, tile: PowerTile) -> None:
    """Of `tile.x` against each hypothesis."""
    count = 0
    for column in range(len(tile.x)):
        tile.nonzero[count] = column
        count += tile.x[column] != 0
    for s in range(0, lanes, WIDTH):
        p1 = p2 = p3 = splat(0.0)
        for column in tile.nonzero[:count]:
            u = splat(tile.x[column]) * load(tile.vectors, column, s)
            p1, p2, p3 = p1 + u, fma(u, u, p2), fma(u * u, u, p3)
        store(tile.planes, 3 * term, s, p1)
        store(tile.planes, 3 * term + 1, s, p2)
        store(tile.planes, 3 * term + 2, s, p3)


@inner
def _score(
    function: Function,
    layout: Layout,
    tokens: Tokens,
    sentence: int,
    head: int,
    child: int,
    lanes: int,
    tile: PowerTile,
) -> float:
    size = tokens.offsets[sentence + 1] - tokens.offsets[sentence] + 1
    if layout.between >= 0:
        tile.x[:] = 0
        add_between(layout, tokens, sentence, head, child, tile.x)
        _power_sums(0, lanes, tile)
    norm = score = splat(0.0)
    if len(function.gaussian):
        fill_arc(layout, tokens, sentence, head, child, tile.x)
        norm = splat(_norm(function.order, tile.x))
    kind = geometry_class(layout.buckets, head, child)
    for s in range(0, lanes, WIDTH):
        p1 = p2 = p3 = splat(0.0)
        for term in (0, 1 + head, 1 + size + child, 1 + 2 * size + kind):
            p1 += load(tile.planes, 3 * term, s)
            p2 += load(tile.planes, 3 * term + 1, s)
            p3 += load(tile.planes, 3 * term + 2, s)
        product = _monomial_product(function.order, p1, p2, p3)
        if len(function.gaussian):
            distance = norm + load(tile.facts, _NORM, s) - product - product
            exponent = maximum(distance, splat(0.0)) * splat(-function.rate)
            value = two_to(exponent, -100.0)
        else:
            value = power(product + splat(function.bias), len(function.degree))
        score = fma(value, load(tile.facts, _WEIGHT, s), score)
    return total(score)


@inlined
def _monomial_product(order: int, p1: Any, p2: Any, p3: Any) -> Any:
    if order == 2:
        return (p1 * p1 + p2) * splat(0.5)
    return (p1 * (p1 * p1 + splat(3.0) * p2) + p3 + p3) * splat(1 / 6)


@inner
def _norm(order: int, x: np.ndarray) -> float:
    """phi(x) . phi(x)"""
    p1 = p2 = p3 = 0.0
    for value in x:
        u = np.float64(value) ** 2
        p1, p2, p3 = p1 + u, p2 + u * u, p3 + u * u * u
    return largest(_monomial_product(order, splat(p1), splat(p2), splat(p3)))
