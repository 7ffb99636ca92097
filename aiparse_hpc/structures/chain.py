"""Forward-backward on a linear chain, scaled as in Rabiner (1989), for every first-order model.

With potentials phi[t, k] for class k at token t, and A[j, k] for class k after class j:

    alpha[t, k] = c[t] * phi[t, k] * sum over j of alpha[t - 1, j] * A[j, k]
    beta[t, j] = c[t + 1] * sum over k of A[j, k] * phi[t + 1, k] * beta[t + 1, k]
    p(y[t] = k) = alpha[t, k] * beta[t, k]
    log Z = -sum over t of log c[t], where the scale c[t] makes alpha[t] sum to 1

The tables have a row for each row of a chunk (see `chunks`), so a step of all its streams is one
small matrix product that stays in registers. They are float32, and the floors below keep them clear
of denormals. With K classes, A has K + 1 rows, the last for the start of a sentence. All rows are
padded to whole cache lines, and transitions into the padding are 0.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns, padded
from aiparse_hpc.compiled.casts import int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store, total
from aiparse_hpc.parallel.rows import SlotTables, prefetch_row
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.structures.chunks import FIRST, INSIDE, PADDING, STREAMS, Chunk

# The least potentials, where the greatest is at most 1.
TRANSITION_FLOOR = 1e-10
POTENTIAL_FLOOR = 1e-16
# What a caller wants of a pass: log Z alone, the posteriors too, or also the expected transitions.
LOG_Z, POSTERIORS, ALL_COUNTS = 0, 1, 2
# A running product saves a logarithm per token. It is cashed in long before float64 overflows.
_LARGEST_PRODUCT = 1e150
# Sums that start above zero never pass through the denormals, which are slow.
_ABOVE_ZERO = 1e-25
# A loop over a chunk's tokens prefetches what it will need so many rows later.
_ROWS_AHEAD = 16


class Transitions(NamedTuple):
    forward: np.ndarray  # A, (K + 1, padded K).
    backward: np.ndarray  # Its transpose without the start, (K, padded K).

    @classmethod
    def of(cls, potentials: np.ndarray) -> "Transitions":
        floored = np.maximum(potentials, TRANSITION_FLOOR)
        return cls(forward=pad_columns(floored), backward=pad_columns(floored[:-1].T))


class Trellis(NamedTuple):
    """The input, the working space and the results of a pass over one chunk after another."""

    potentials: np.ndarray  # The caller fills these, and the backward pass uses them up.
    alpha: np.ndarray
    scales: np.ndarray
    beta: np.ndarray  # One step only.
    posteriors: np.ndarray
    edges: np.ndarray  # One chunk's expected transitions, before the factor A.
    edge_counts: np.ndarray  # Those of all chunks so far, in fixed point and shaped like A.

    @classmethod
    def of(cls, rows: int, classes: int) -> "Trellis":
        width = padded(classes)
        return cls(
            potentials=aligned_zeros((rows, width)),
            alpha=aligned_zeros((rows, width)),
            scales=np.zeros(rows, np.float32),
            beta=aligned_zeros((STREAMS, width)),
            posteriors=aligned_zeros((rows, width)),
            edges=aligned_zeros((width + 1, width)),
            edge_counts=np.zeros((classes + 1, width), np.int64),
        )


def take_totals(loss: int, edge_counts: np.ndarray) -> np.ndarray:
    """Both fixed-point results in one array, to be summed. This clears `edge_counts`."""
    totals = np.append(edge_counts, loss)
    edge_counts.fill(0)
    return totals


def split_totals(totals: np.ndarray, classes: int) -> tuple[float, np.ndarray]:
    """The loss, and the expected transitions with their padding."""
    return float(totals[-1]), totals[:-1].reshape(classes + 1, -1)


@inner
def forward_backward(trellis: Trellis, chunk: Chunk, transitions: Transitions, want: int) -> float:
    """Return the chunk's log Z, and leave in the trellis whatever else the caller wants."""
    log_z = _forward(trellis, chunk.kinds, transitions.forward)
    if want != LOG_Z:
        _backward(trellis, chunk.kinds, transitions.backward)
    if want == ALL_COUNTS:
        _count_edges(trellis, chunk.kinds, transitions.forward)
    return log_z


@inner
def _forward(trellis: Trellis, kinds: np.ndarray, transitions: np.ndarray) -> float:
    """Fill alpha and its scales, and return log Z."""
    alpha, classes, width = trellis.alpha, len(transitions) - 1, transitions.shape[1]
    log_z, product, after_class = 0.0, 1.0, transitions[:classes]
    for step in range(0, len(kinds), STREAMS):
        if step:
            _multiply(alpha[step:], alpha, (step - STREAMS) * width, width, 1, after_class, 0.0)
        for row in range(step, step + STREAMS):
            sums = splat(0)
            for column in range(0, width, WIDTH):
                inside = kinds[row] == INSIDE
                lanes = load(alpha, row, column) if inside else load(transitions, classes, column)
                lanes *= load(trellis.potentials, row, column)
                store(alpha, row, column, lanes)
                sums += lanes
            scale = np.float32(0)
            if kinds[row] != PADDING:
                mass = total(sums)
                scale = np.float32(1) / mass
                product *= mass
            trellis.scales[row] = scale
            for column in range(0, width, WIDTH):
                store(alpha, row, column, load(alpha, row, column) * splat(scale))
        if not 1 / _LARGEST_PRODUCT < product < _LARGEST_PRODUCT:
            log_z, product = log_z + math.log(product), 1.0
    return log_z + math.log(product)


@inner
def _backward(trellis: Trellis, kinds: np.ndarray, transposed: np.ndarray) -> None:
    """Set the posteriors, and replace each phi[t] by c[t] * phi[t] * beta[t].

    That product is 0 where a sentence starts, so no transition is counted across two sentences.
    """
    ahead, rows, width = trellis.potentials, len(kinds), transposed.shape[1]
    for step in range(rows - STREAMS, -1, -STREAMS):
        for row in range(step, step + STREAMS):
            last = row + STREAMS >= rows or kinds[row + STREAMS] != INSIDE
            scale = splat(trellis.scales[row] if kinds[row] == INSIDE else np.float32(0))
            for column in range(0, width, WIDTH):
                beta = splat(1) if last else load(trellis.beta, row - step, column)
                store(trellis.posteriors, row, column, load(trellis.alpha, row, column) * beta)
                store(ahead, row, column, load(ahead, row, column) * scale * beta)
        _multiply(trellis.beta, ahead, step * width, width, 1, transposed, 0.0)


@inner
def _count_edges(trellis: Trellis, kinds: np.ndarray, transitions: np.ndarray) -> None:
    """Add A[j, k] times the sum over t of alpha[t - 1, j] * c[t] * phi[t, k] * beta[t, k]."""
    edges, classes, width = trellis.edges, len(transitions) - 1, transitions.shape[1]
    ahead, starts = trellis.potentials[STREAMS : len(kinds)], edges[width]
    for j in range(0, classes, STREAMS):
        _multiply(edges[j:], trellis.alpha, j, 1, width, ahead, _ABOVE_ZERO)
    for step in range(len(kinds) - STREAMS, -1, -STREAMS):
        for row in range(step, step + STREAMS):
            if kinds[row] == FIRST:
                for k in range(width):
                    starts[k] += trellis.posteriors[row, k]
    for j in range(classes):
        for k in range(width):
            trellis.edge_counts[j, k] += fixed(edges[j, k] * transitions[j, k])
    for k in range(width):
        trellis.edge_counts[classes, k] += fixed(starts[k])
        starts[k] = 0


@inner
def fixed(value: float) -> int:
    """Round a number to fixed point, in which sums do not depend on their order."""
    return int64(np.rint(value * FIXED_ONE))


@inlined
def token_ahead(tokens: np.ndarray, row: int) -> int:
    """Return the token some rows on or, if there is none, any other."""
    return uint64(max(tokens[uint64(min(row + _ROWS_AHEAD, len(tokens) - 1))], 0))


@inner
def add_posteriors(posteriors: np.ndarray, chunk: Chunk, target: SlotTables) -> None:
    """Add each token's row, in fixed point, to the counts of all its slots."""
    slots, counts, one = target.slots, target.counts, np.float32(FIXED_ONE)
    for row, token in enumerate(chunk.tokens):
        later = token_ahead(chunk.tokens, row)
        for index in range(slots.shape[1] if token >= 0 else 0):
            prefetch_row(counts, slots[later, index])
            slot = np.uintp(slots[token, index])
            for k in range(posteriors.shape[1]):
                counts[slot, k] += np.int32(np.rint(posteriors[row, k] * one))


@inner
def _multiply(
    out: np.ndarray, a: np.ndarray, start: int, across: int, along: int, b: np.ndarray, seed: float
) -> None:
    """Set `out[i]` to `seed` plus the sum over d of `a.flat[start + i*across + d*along] * b[d]`.

    This is a matrix product with STREAMS rows, whose left factor may be a transpose. It fills three
    registers (left, middle and right) for each row at a time, and then the remaining columns.
    """
    left = 0
    while left + 3 * WIDTH <= out.shape[1]:
        middle, right = left + WIDTH, left + 2 * WIDTH
        l0 = m0 = r0 = l1 = m1 = r1 = l2 = m2 = r2 = l3 = m3 = r3 = splat(seed)
        for d in range(len(b)):
            at = start + d * along
            bl, bm, br = load(b, d, left), load(b, d, middle), load(b, d, right)
            x = element(a, 0, at)
            l0, m0, r0 = fma(x, bl, l0), fma(x, bm, m0), fma(x, br, r0)
            x = element(a, 0, at + across)
            l1, m1, r1 = fma(x, bl, l1), fma(x, bm, m1), fma(x, br, r1)
            x = element(a, 0, at + 2 * across)
            l2, m2, r2 = fma(x, bl, l2), fma(x, bm, m2), fma(x, br, r2)
            x = element(a, 0, at + 3 * across)
            l3, m3, r3 = fma(x, bl, l3), fma(x, bm, m3), fma(x, br, r3)
        for i, (l_, m, r) in enumerate(((l0, m0, r0), (l1, m1, r1), (l2, m2, r2), (l3, m3, r3))):
            store(out, i, left, l_)
            store(out, i, middle, m)
            store(out, i, right, r)
        left += 3 * WIDTH
    for column in range(left, out.shape[1], WIDTH):
        l0 = l1 = l2 = l3 = splat(seed)
        for d in range(len(b)):
            bl, at = load(b, d, column), start + d * along
            l0 = fma(element(a, 0, at), bl, l0)
            l1 = fma(element(a, 0, at + across), bl, l1)
            l2 = fma(element(a, 0, at + 2 * across), bl, l2)
            l3 = fma(element(a, 0, at + 3 * across), bl, l3)
        for i, l_ in enumerate((l0, l1, l2, l3)):
            store(out, i, column, l_)
