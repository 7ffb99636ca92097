"""Forward-backward on a linear chain, shared by every first-order model.

A chunk's sentences are laid end to end in LANES streams that advance in step: row `t * LANES + i`
is step t of stream i. Each step is then one small matrix product that stays in registers. The
recursion is scaled (Rabiner 1989), in float32, and the floors below keep it clear of denormals.

With K classes, a transition table has K + 1 rows, the last for the start of a sentence. All
tables are padded to whole cache lines, and transitions into the padding are 0.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, add_rounded, element, fma, load, splat, store, total
from aiparse_hpc.parallel.sharding import FIXED_ONE

LANES = 4
INSIDE, FIRST, PADDING = 0, 1, 2
# The least potentials, where the greatest is at most 1.
TRANSITION_FLOOR = 1e-10
POTENTIAL_FLOOR = 1e-16


class Transitions(NamedTuple):
    forward: np.ndarray  # (K + 1, padded K)
    backward: np.ndarray  # (K, padded K), the transpose without the start

    @classmethod
    def of(cls, potentials: np.ndarray) -> "Transitions":
        floored = np.maximum(potentials, TRANSITION_FLOOR)
        return cls(pad_columns(floored), pad_columns(floored[:-1].T))


class Scratch(NamedTuple):
    alpha: np.ndarray
    beta: np.ndarray
    scales: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, rows: int, classes: int) -> "Scratch":
        width = padded(classes)
        alpha, beta, edges = (aligned_zeros((n, width)) for n in (rows, LANES, width + 1))
        return cls(alpha, beta, np.zeros(rows, np.float32), edges)


@inner
def _multiply(
    out: np.ndarray,
    out_row: int,
    a: np.ndarray,
    a_start: int,
    across: int,
    along: int,
    b: np.ndarray,
    b_row: int,
    depth: int,
    seed: float,
) -> None:
    """out[out_row + i] = seed + sum over d of a.flat[a_start + i*across + d*along] * b[b_row + d].

    For i below 4, in twelve registers at a time.
    """
    left = 0
    while left + 3 * WIDTH <= out.shape[1]:
        middle, right = left + WIDTH, left + 2 * WIDTH
        l0 = m0 = r0 = l1 = m1 = r1 = l2 = m2 = r2 = l3 = m3 = r3 = splat(seed)
        for d in range(depth):
            row, at = b_row + d, a_start + d * along
            bl, bm, br = load(b, row, left), load(b, row, middle), load(b, row, right)
            x = element(a, 0, at)
            l0, m0, r0 = fma(x, bl, l0), fma(x, bm, m0), fma(x, br, r0)
            x = element(a, 0, at + across)
            l1, m1, r1 = fma(x, bl, l1), fma(x, bm, m1), fma(x, br, r1)
            x = element(a, 0, at + 2 * across)
            l2, m2, r2 = fma(x, bl, l2), fma(x, bm, m2), fma(x, br, r2)
            x = element(a, 0, at + 3 * across)
            l3, m3, r3 = fma(x, bl, l3), fma(x, bm, m3), fma(x, br, r3)
        for i, (l_, m, r) in enumerate(((l0, m0, r0), (l1, m1, r1), (l2, m2, r2), (l3, m3, r3))):
            store(out, out_row + i, left, l_)
            store(out, out_row + i, middle, m)
            store(out, out_row + i, right, r)
        left += 3 * WIDTH
    for column in range(left, out.shape[1], WIDTH):
        l0 = l1 = l2 = l3 = splat(seed)
        for d in range(depth):
            bl, at = load(b, b_row + d, column), a_start + d * along
            l0 = fma(element(a, 0, at), bl, l0)
            l1 = fma(element(a, 0, at + across), bl, l1)
            l2 = fma(element(a, 0, at + 2 * across), bl, l2)
            l3 = fma(element(a, 0, at + 3 * across), bl, l3)
        for i, l_ in enumerate((l0, l1, l2, l3)):
            store(out, out_row + i, column, l_)


@inner
def forward(
    potentials: np.ndarray, kinds: np.ndarray, transitions: Transitions, scratch: Scratch
) -> float:
    """Fill alpha and its scales, and return the chunk's log partition function."""
    alpha, table = scratch.alpha, transitions.forward
    classes, width = len(table) - 1, table.shape[1]
    log_total, product = 0.0, 1.0
    for step in range(0, len(kinds), LANES):
        if step:
            _multiply(alpha, step, alpha, (step - LANES) * width, width, 1, table, 0, classes, 0.0)
        for row in range(step, step + LANES):
            sums = splat(0)
            for column in range(0, width, WIDTH):
                inside = kinds[row] == INSIDE
                lanes = load(alpha, row, column) if inside else load(table, classes, column)
                lanes *= load(potentials, row, column)
                store(alpha, row, column, lanes)
                sums += lanes
            scale = np.float32(0)
            if kinds[row] != PADDING:
                mass = total(sums)
                scale = np.float32(1) / mass
                product *= mass
            scratch.scales[row] = scale
            for column in range(0, width, WIDTH):
                store(alpha, row, column, load(alpha, row, column) * splat(scale))
        if not 1e-150 < product < 1e150:
            log_total, product = log_total + math.log(product), 1.0
    return log_total + math.log(product)


@inner
def backward(
    potentials: np.ndarray,
    kinds: np.ndarray,
    transitions: Transitions,
    scratch: Scratch,
    posteriors: np.ndarray,
    edge_counts: np.ndarray,
) -> None:
    """After `forward`: set the posteriors, and add expected transitions to `edge_counts`.

    The potentials are used up.
    """
    alpha, beta, edges = scratch.alpha, scratch.beta, scratch.edges
    classes, width = transitions.backward.shape
    rows = len(kinds)
    for column in range(0, width, WIDTH):
        store(edges, width, column, splat(0))
    for step in range(rows - LANES, -1, -LANES):
        for row in range(step, step + LANES):
            last = row + LANES >= rows or kinds[row + LANES] != INSIDE
            scale = splat(scratch.scales[row] if kinds[row] == INSIDE else np.float32(0))
            for column in range(0, width, WIDTH):
                lanes = splat(1) if last else load(beta, row - step, column)
                posterior = load(alpha, row, column) * lanes
                store(posteriors, row, column, posterior)
                store(potentials, row, column, load(potentials, row, column) * scale * lanes)
                if kinds[row] == FIRST:
                    store(edges, width, column, load(edges, width, column) + posterior)
        _multiply(
            beta, 0, potentials, step * width, width, 1, transitions.backward, 0, classes, 0.0
        )
    # Sums that start above zero never pass through the denormals.
    for previous in range(0, classes, LANES):
        _multiply(
            edges, previous, alpha, previous, 1, width, potentials, LANES, rows - LANES, 1e-25
        )
    for previous in range(classes):
        for k in range(width):
            expected = edges[previous, k] * transitions.forward[previous, k]
            edge_counts[previous, k] += fixed(expected)
    for k in range(width):
        edge_counts[classes, k] += fixed(edges[width, k])


@inner
def fixed(value: float) -> np.int64:
    return np.int64(np.rint(value * FIXED_ONE))


@inner
def add_posteriors(
    posteriors: np.ndarray, tokens: np.ndarray, slots: np.ndarray, counts: np.ndarray
) -> None:
    """Add each token's row, in fixed point, to the counts of all its slots."""
    for row, token in enumerate(tokens):
        if token >= 0:
            for column in range(0, posteriors.shape[1], WIDTH):
                lanes = load(posteriors, row, column) * splat(FIXED_ONE)
                for index in range(slots.shape[1]):
                    add_rounded(counts, slots[np.uintp(token), index], column, lanes)
