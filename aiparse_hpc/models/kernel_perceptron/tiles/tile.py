"""A tile: as many hypothesis vectors as fit the cache, and the space for scoring against them.

A hypothesis vector is never written out. Its head, child and between terms are lists of training
tokens, and neighbouring hypotheses list mostly the same ones: the tile's members.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import LINE, aligned_zeros, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store
from aiparse_hpc.models.kernel_perceptron.arcs.layout import BETWEEN, Function, Layout
from aiparse_hpc.models.kernel_perceptron.arcs.norms import side_norm, span_norm
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens, dimensions_of
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import geometry_class
from aiparse_hpc.models.kernel_perceptron.tiles.batch import CHUNK

TILE = 256
MEMBERS_AT_ONCE = 6
# Rows of `Tile.facts`. FIRST, LAST and NORM have one for each side; GEOMETRY for each column.
WEIGHT, ROOT, FIRST, LAST, NORM, GEOMETRY = 0, 1, 2, 4, 6, 9


class Tile(NamedTuple):
    # The rows of the training tokens that are members, and each row's place among them. Place 0
    # stands for the zero vector.
    members: np.ndarray
    places: np.ndarray
    # The products of each member with a chunk of the strip, after `halo` of the chunk before.
    gram: np.ndarray
    halo: int
    # Side j of hypothesis s sums `factors[0, t] * gram[0, terms[t]]`, for t from `starts[j, s]` up
    # to `starts[j + 1, s]`.
    terms: np.ndarray
    factors: np.ndarray
    starts: np.ndarray
    # [fact, hypothesis]
    facts: np.ndarray
    # [row, hypothesis]: a ring of `ring` slots for each side, then the geometry classes.
    planes: np.ndarray
    ring: int
    staged: np.ndarray
    scratch: np.ndarray


def ring_for(longest: int) -> int:
    """A power of two that holds a sentence with its root, and the chunk that completes it."""
    return 1 << int(longest + CHUNK - 1).bit_length()


def make_tile(layout: Layout, training: Tokens, longest: int) -> Tile:
    """Space for scoring sentences of up to `longest` words."""
    spans = np.diff(training.offsets).max() if layout.between >= 0 else 0
    terms = TILE * int(layout.windows.sum() + spans)
    members = min(terms, len(training.vectors)) + MEMBERS_AT_ONCE + 1
    halo = padded(2 * layout.reach)
    ring = ring_for(longest)
    # An odd number of cache lines spreads the rows over the cache's sets.
    planes = aligned_zeros((3 * ring + 2 * layout.buckets[longest] + 2, TILE + LINE))
    return Tile(
        np.zeros(members, np.int32),
        np.zeros(len(training.vectors), np.int32),
        aligned_zeros((1, members * (halo + CHUNK))),
        halo,
        np.zeros(terms, np.int64),
        np.zeros((1, terms), np.float32),
        np.zeros((4, TILE), np.int64),
        aligned_zeros((GEOMETRY + len(layout.geometry_columns), TILE + LINE)),
        planes,
        ring,
        aligned_zeros((WIDTH, CHUNK)),
        np.zeros(dimensions_of(training) + 1),
    )


@inner
def list_terms(layout: Layout, training: Tokens, arcs: np.ndarray, lanes: int, tile: Tile) -> int:
    """Fill `terms`, `starts` and `members`. Returns the number of members."""
    members, places, terms, starts = tile.members, tile.places, tile.terms, tile.starts
    stride, origin = tile.halo + CHUNK, tile.halo - layout.reach
    count, size = 1, 0
    for s in range(len(arcs)):
        start = training.offsets[arcs[s, 0]]
        n = training.offsets[arcs[s, 0] + 1] - start
        low, high = min(arcs[s, 1], arcs[s, 2]), max(arcs[s, 1], arcs[s, 2])
        for side in range(3 if layout.between >= 0 else 2):
            starts[side, s] = size
            for k in range(high - low - 1 if side == BETWEEN else layout.windows[side]):
                shift = 0 if side == BETWEEN else layout.shifts[side, k]
                word = low + 1 + k if side == BETWEEN else arcs[s, 1 + side]
                place = 0
                if word > 0 and 1 <= word + shift <= n:
                    # Free of branches, since whether a row is new cannot be predicted.
                    row = training.rows[start + word + shift - 1]
                    new = places[row] == 0
                    place = places[row] + new * count
                    places[row], members[count] = place, row
                    count += new
                terms[size] = place * stride + origin + shift
                factor = (
                    layout.shares[high - low] if side == BETWEEN else layout.scales[side, k] ** 2
                )
                tile.factors[0, size] = factor
                size += 1
            starts[side + 1, s] = size
    for s in range(len(arcs), lanes):
        for side in range(len(starts)):
            starts[side, s] = 0
    for place in range(1, count):
        places[members[place]] = 0
    return count


@inner
def list_facts(
    layout: Layout, training: Tokens, arcs: np.ndarray, weights: np.ndarray, lanes: int, tile: Tile
) -> None:
    facts = tile.facts
    for s in range(len(arcs)):
        sentence, head, child = arcs[s, 0], arcs[s, 1], arcs[s, 2]
        n = training.offsets[sentence + 1] - training.offsets[sentence]
        facts[WEIGHT, s] = weights[s]
        facts[ROOT, s] = (head == 0) & (layout.root >= 0)
        for side in range(2):
            facts[FIRST + side, s] = (arcs[s, 1 + side] == 1) & (layout.first[side] >= 0)
            facts[LAST + side, s] = (arcs[s, 1 + side] == n) & (layout.last[side] >= 0)
        kind = geometry_class(layout.buckets, head, child)
        for k in range(len(layout.geometry_columns)):
            facts[GEOMETRY + k, s] = layout.geometry[kind, k]
    for s in range(len(arcs), lanes):
        for fact in range(len(facts)):
            facts[fact, s] = 0


@inner
def list_norms(layout: Layout, training: Tokens, arcs: np.ndarray, tile: Tile) -> None:
    for s in range(len(arcs)):
        sentence, head, child = arcs[s, 0], arcs[s, 1], arcs[s, 2]
        for side in range(2):
            norm = side_norm(layout, training, sentence, side, arcs[s, 1 + side])
            tile.facts[NORM + side, s] = norm
        if layout.between >= 0:
            low, high = min(head, child), max(head, child)
            norm = span_norm(training, sentence, low, high, tile.scratch)
            tile.facts[NORM + BETWEEN, s] = norm * layout.shares[high - low] ** 2


@inner
def fill_geometry(function: Function, layout: Layout, classes: int, lanes: int, tile: Tile) -> None:
    """Each class against each hypothesis: the product plus the bias, or the Gaussian's exponent."""
    for kind in range(classes):
        for s in range(0, lanes, WIDTH):
            gaussian = len(function.gaussian)
            total = load(tile.facts, NORM + BETWEEN, s) if gaussian else splat(function.bias)
            for k in range(len(layout.geometry_columns)):
                ours, theirs = element(layout.geometry, kind, k), load(tile.facts, GEOMETRY + k, s)
                if gaussian:
                    ours = theirs = ours - theirs
                total = fma(ours, theirs, total)
            if gaussian:
                total = total * splat(-function.rate)
            store(tile.planes, 3 * tile.ring + kind, s, total)
