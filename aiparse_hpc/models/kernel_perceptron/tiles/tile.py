"""A tile of hypothesis vectors, and the space for scoring against it without a transform.

A hypothesis vector is never written out. Its head, child and between terms are weighted lists of
training tokens, and neighbouring hypotheses list mostly the same ones: the tile's members. In all
of this package, s numbers the hypotheses of a tile, and `lanes` is their count rounded up to whole
registers. The spare lanes have no weight.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import LINE, aligned_zeros, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH
from aiparse_hpc.models.kernel_perceptron.arcs.layout import BETWEEN, ArcKernel, ArcLayout
from aiparse_hpc.models.kernel_perceptron.arcs.norms import extend_sum, side_norm
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable, dimensions_of
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_at, geometry_class, length_of
from aiparse_hpc.models.kernel_perceptron.tiles.batch import CHUNK, TILE

# Six members take twelve registers for their sums, which leaves AVX2 enough for the operands.
MEMBERS_AT_ONCE = 6
# The rows of `Tile.facts`. FIRST and LAST have one for each side, NORM one for `between` too, and
# GEOMETRY_ENTRY one for each entry of the geometry.
WEIGHT, ROOT, FIRST, LAST, NORM, GEOMETRY_ENTRY = 0, 1, 2, 4, 6, 9


class Tile(NamedTuple):
    # The rows of the training tokens that are members, and each row's place among them. Place 0
    # stands for the zero vector.
    members: np.ndarray
    places: np.ndarray
    # The products of each member with a chunk of the batch, after `halo` of the chunk before.
    gram: np.ndarray
    halo: int
    # Side j of hypothesis s sums `factors[0, k] * gram[0, addends[k]]`, for k from `starts[j, s]`
    # up to `starts[j + 1, s]`.
    addends: np.ndarray
    factors: np.ndarray
    starts: np.ndarray
    # [fact, hypothesis]
    facts: np.ndarray
    # [row, hypothesis]: the products of the batch's terms with the hypotheses. There is a ring of
    # `ring` rows for the head terms, one for the child terms and one for `between`. The geometry
    # classes follow.
    terms: np.ndarray
    ring: int
    # Scratch space for window sums before they are transposed, and for a sum of token vectors.
    staged: np.ndarray
    total: np.ndarray


def ring_for(longest: int) -> int:
    """A power of two that holds a sentence with its root, and the chunk that completes it."""
    return 1 << int(longest + CHUNK - 1).bit_length()


def make_tile(kernel: ArcKernel, longest: int) -> Tile:
    """Space for scoring sentences of up to `longest` words."""
    layout, training = kernel.layout, kernel.training
    spans = np.diff(training.offsets).max() if layout.between >= 0 else 0
    addends = TILE * int(layout.windows.sum() + spans)
    members = min(addends, len(training.vectors)) + MEMBERS_AT_ONCE + 1
    halo, ring = padded(2 * layout.reach), ring_for(longest)
    # An odd number of cache lines spreads the rows over the cache's sets.
    width = TILE + LINE
    return Tile(
        members=np.zeros(members, np.int32),
        places=np.zeros(len(training.vectors), np.int32),
        gram=aligned_zeros((1, members * (halo + CHUNK))),
        halo=halo,
        addends=np.zeros(addends, np.int64),
        factors=np.zeros((1, addends), np.float32),
        starts=np.zeros((BETWEEN + 2, TILE), np.int64),
        facts=aligned_zeros((GEOMETRY_ENTRY + len(layout.geometry.columns), width)),
        terms=aligned_zeros((3 * ring + 2 * (layout.geometry.buckets[longest] + 1), width)),
        ring=ring,
        staged=aligned_zeros((WIDTH, CHUNK)),
        total=np.zeros(dimensions_of(training) + 1),
    )


@inner
def list_members(layout: ArcLayout, training: TokenTable, arcs: np.ndarray, tile: Tile) -> int:
    """Fill `members`, `addends`, `factors` and `starts`, and return the number of members."""
    members, places, starts = tile.members, tile.places, tile.starts
    stride, origin = tile.halo + CHUNK, tile.halo - layout.reach
    count, size = 1, 0
    for s in range(len(arcs)):
        arc = arc_at(arcs, s)
        start, n = training.offsets[arc.sentence], length_of(training, arc.sentence)
        low, distance = min(arc.head, arc.child), abs(arc.head - arc.child)
        for side in range(3 if layout.between >= 0 else 2):
            starts[side, s] = size
            for k in range(distance - 1 if side == BETWEEN else layout.windows[side]):
                if side == BETWEEN:
                    word, shift, factor = low + 1 + k, 0, layout.shares[distance]
                else:
                    word, shift = arcs[s, 1 + side], layout.shifts[side, k]
                    factor = layout.scales[side, k] ** 2
                place = 0
                if word > 0 and 1 <= word + shift <= n:
                    # This is free of branches, since whether a row is new cannot be predicted.
                    row = training.rows[start + word + shift - 1]
                    new = places[row] == 0
                    place = places[row] + new * count
                    places[row], members[count] = place, row
                    count += new
                tile.addends[size], tile.factors[0, size] = place * stride + origin + shift, factor
                size += 1
            starts[side + 1, s] = size
    starts[:, len(arcs) : len(arcs) + WIDTH] = 0
    for place in range(1, count):
        places[members[place]] = 0
    return count


@inner
def list_facts(kernel: ArcKernel, arcs: np.ndarray, weights: np.ndarray, tile: Tile) -> None:
    """Fill `facts`. Only the Gaussian kernel needs the squared lengths."""
    layout, training, facts = kernel.layout, kernel.training, tile.facts
    for s in range(len(arcs)):
        arc = arc_at(arcs, s)
        facts[WEIGHT, s] = weights[s]
        facts[ROOT, s] = (arc.head == 0) & (layout.root >= 0)
        for side, word in enumerate((arc.head, arc.child)):
            is_last = word == length_of(training, arc.sentence)
            facts[FIRST + side, s] = (word == 1) & (layout.first[side] >= 0)
            facts[LAST + side, s] = is_last & (layout.last[side] >= 0)
            if kernel.function.gaussian:
                facts[NORM + side, s] = side_norm(layout, training, arc.sentence, side, word)
        kind = geometry_class(layout.geometry.buckets, arc.head, arc.child)
        for k in range(len(layout.geometry.columns)):
            facts[GEOMETRY_ENTRY + k, s] = layout.geometry.values[kind, k]
        if kernel.function.gaussian and kernel.function.between:
            low, high = min(arc.head, arc.child), max(arc.head, arc.child)
            tile.total[:] = norm = 0.0
            for word in range(low + 1, high):
                norm += extend_sum(training, training.offsets[arc.sentence] + word - 1, tile.total)
            facts[NORM + BETWEEN, s] = norm * layout.shares[high - low] ** 2
    facts[:, len(arcs) : len(arcs) + WIDTH] = 0
