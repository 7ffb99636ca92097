"""Arc scores against tiles of hypothesis vectors z, for a kernel over a transform phi.

phi lists the monomials of order 2 or 3. With u = x * z, entry by entry, and its power sums
p_k = sum(u ** k), Newton's identities give their product without listing them:

    phi(x) . phi(z) = (p1 ** 2 + p2) / 2   or   (p1 ** 3 + 3 p1 p2 + 2 p3) / 6

The terms of x share no column, so each power sum is a sum over the head, child, geometry and
between terms. Only the last is taken per arc.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, fma, load, maximum, splat, total
from aiparse_hpc.models.kernel_perceptron.arcs import vectors
from aiparse_hpc.models.kernel_perceptron.arcs.layout import BETWEEN, CHILD, ArcKernel
from aiparse_hpc.models.kernel_perceptron.arcs.norms import monomial_norm
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import GEOMETRY, Arc, fill_arc
from aiparse_hpc.models.kernel_perceptron.tiles.batch import TILE, SentenceBatch, TileJob
from aiparse_hpc.models.kernel_perceptron.tiles.registers import power, two_to

# The rows of `PowerTile.facts`.
_WEIGHT, _NORM = range(2)
# 2 ** _FLOOR, times a small weight, is still no denormal number.
_FLOOR = -100.0
# The sums are loaded and stored once for so many columns.
_COLUMNS_AT_ONCE = 4


class PowerTile(NamedTuple):
    hypotheses: np.ndarray  # [column, hypothesis]
    facts: np.ndarray  # [fact, hypothesis]
    # [3 * term + k - 1, hypothesis] holds p_k, for the terms as `arcs.vectors` numbers them. The
    # first of the between terms stands for that of the arc in hand.
    sums: np.ndarray
    x: np.ndarray  # [column], scratch space


def make_power_tile(kernel: ArcKernel, longest: int) -> PowerTile:
    """Space for scoring sentences of up to `longest` words."""
    width = -(-kernel.layout.width // _COLUMNS_AT_ONCE) * _COLUMNS_AT_ONCE
    return PowerTile(
        hypotheses=aligned_zeros((width, TILE)),
        facts=aligned_zeros((2, TILE)),
        sums=aligned_zeros((3 * vectors.term_count(kernel.layout.geometry.buckets, longest), TILE)),
        x=np.zeros(width, np.float32),
    )


@inner
def add_power_sums(
    kernel: ArcKernel, job: TileJob, batch: SentenceBatch, tile: PowerTile, sums: np.ndarray
) -> None:
    """Add the job's scores to the batch's flat integer `sums`."""
    layout = kernel.layout
    for first in range(job.first_tile * TILE, len(job.arcs), job.tile_step * TILE):
        lanes = _fill_tile(kernel, job.arcs[first : first + TILE], job.weights[first:], tile)
        for i in range(job.start, job.stop):
            sentence, size = batch.sentences[i], batch.lengths[i] + 1
            for term in range(vectors.term_count(layout.geometry.buckets, size - 1)):
                tile.x[:] = 0
                if term // size != BETWEEN:
                    vectors.add_term(layout, batch.tokens, sentence, term, tile.x)
                _fill_power_sums(term, lanes, tile)
            for head in range(size):
                for child in range(1, size):
                    arc = Arc(sentence=sentence, head=head, child=child)
                    score = _score(kernel, batch.tokens, arc, lanes, tile)
                    at = batch.arcs[i] + head * size + child
                    sums[at] += np.int64(score * batch.scales[at])


@inner
def _fill_tile(kernel: ArcKernel, arcs: np.ndarray, weights: np.ndarray, tile: PowerTile) -> int:
    """Write out the hypotheses, and return `lanes`. Spare ones repeat the last, with no weight."""
    lanes = -(-len(arcs) // WIDTH) * WIDTH
    for s in range(lanes):
        arc = vectors.arc_at(arcs, min(s, len(arcs) - 1))
        fill_arc(kernel.layout, kernel.training, arc, tile.x)
        for column, value in enumerate(tile.x):
            tile.hypotheses[column, s] = value
        tile.facts[_WEIGHT, s] = weights[s] if s < len(arcs) else 0
        tile.facts[_NORM, s] = monomial_norm(kernel.function.order, tile.x)
    return lanes


@inner
def _fill_power_sums(term: int, lanes: int, tile: PowerTile) -> None:
    """Store the power sums of `tile.x` against each hypothesis, as those of `term`."""
    p1, p2, p3 = tile.sums[3 * term], tile.sums[3 * term + 1], tile.sums[3 * term + 2]
    p1[:lanes] = p2[:lanes] = p3[:lanes] = 0
    for at in range(0, len(tile.x), _COLUMNS_AT_ONCE):
        x = tile.x[at], tile.x[at + 1], tile.x[at + 2], tile.x[at + 3]
        if x[0] or x[1] or x[2] or x[3]:
            for s in range(lanes):
                first, second, third = p1[s], p2[s], p3[s]
                for k in range(_COLUMNS_AT_ONCE):
                    u = x[k] * tile.hypotheses[at + k, s]
                    first, second, third = first + u, second + u * u, third + u * u * u
                p1[s], p2[s], p3[s] = first, second, third


@inner
def _score(kernel: ArcKernel, tokens: TokenTable, arc: Arc, lanes: int, tile: PowerTile) -> float:
    """Score one arc against the tile, given the power sums of its sentence's terms."""
    function, layout = kernel.function, kernel.layout
    size = vectors.length_of(tokens, arc.sentence) + 1
    if function.between:
        tile.x[:] = 0
        vectors.add_between(layout, tokens, arc, tile.x)
        _fill_power_sums(BETWEEN * size, lanes, tile)
    norm = score = splat(0.0)
    if function.gaussian:
        fill_arc(layout, tokens, arc, tile.x)
        norm = splat(monomial_norm(function.order, tile.x))
    kind = vectors.geometry_class(layout.geometry.buckets, arc.head, arc.child)
    for s in range(0, lanes, WIDTH):
        p1 = p2 = p3 = splat(0.0)
        for term in (BETWEEN * size, arc.head, CHILD * size + arc.child, GEOMETRY * size + kind):
            p1 += load(tile.sums, 3 * term, s)
            p2 += load(tile.sums, 3 * term + 1, s)
            p3 += load(tile.sums, 3 * term + 2, s)
        if function.order == 2:
            product = (p1 * p1 + p2) * splat(0.5)
        else:
            product = (p1 * (p1 * p1 + splat(3.0) * p2) + p3 + p3) * splat(1 / 6)
        if function.gaussian:
            distance = norm + load(tile.facts, _NORM, s) - product - product
            value = two_to(maximum(distance, splat(0.0)) * splat(-function.rate), _FLOOR)
        else:
            value = power(product + splat(function.bias), len(function.degree))
        score = fma(value, load(tile.facts, _WEIGHT, s), score)
    return total(score)
