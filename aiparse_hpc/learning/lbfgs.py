"""L-BFGS and OWL-QN (Andrew and Gao 2007) on parameters that are split among the ranks.

They minimise loss(x) + l1 * |x|_1 + l2 * |x|^2 by backtracking along the direction -H g. Here g is
the pseudo-gradient: the gradient or, where L1 has a kink, the subgradient that is nearest to zero.
H estimates the inverse Hessian from recent steps s and the gradient's changes y over them.

The direction is a combination of the basis (s, y, g), so the two-loop recursion runs on their dot
products alone (Chen, Wang and Zhou 2014). It costs two passes over the history and one short
message. Each rank updates its own stripes, and every vector is a (stripes, values) matrix.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, fma, load, maximum, splat, total
from aiparse_hpc.parallel.rows import Shards

# Takes this rank's table of parameters, fills its table of the gradient, returns the global loss.
Objective = Callable[[np.ndarray, np.ndarray], float]

# A step must gain this share of what the gradient predicts (Armijo's condition, as in libLBFGS).
_SUFFICIENT_DECREASE = 1e-4
# The loss need not be convex, and a pair whose s . y is not above zero would point uphill.
_LEAST_CURVATURE = 1e-10


class Minimum(NamedTuple):
    value: float
    evaluations: int


class _Search(NamedTuple):
    """What the kernels work on, besides the point x and the loss's gradients."""

    l1: np.float32
    l2: np.float32
    basis: np.ndarray  # The steps s, then the changes y, then the pseudo-gradient g.
    direction: np.ndarray
    trial: np.ndarray  # The point that the line search is trying.


class Lbfgs:
    """Keeps up to `pairs` pairs of s and y. Nothing carries over between calls of `minimise`."""

    def __init__(self, shards: Shards, width: int, l1: float, l2: float, pairs: int) -> None:
        self._shards, self._pairs = shards, pairs
        self._trial, self._gradient, self._trial_gradient = (shards.zeros(width) for _ in range(3))
        trial = shards.by_stripe(self._trial)
        self._search = _Search(
            l1=np.float32(l1),
            l2=np.float32(l2),
            basis=aligned_zeros((2 * pairs + 1, *trial.shape)),
            direction=aligned_zeros(trial.shape),
            trial=trial,
        )
        self._gram = np.zeros((2 * pairs + 1,) * 2)  # The dot products within the basis.

    def dot(self, a: np.ndarray, b: np.ndarray) -> float:
        """The dot product of two sharded tables, which is the same on any number of ranks."""
        sums = np.zeros((self._shards.stripes, 1))
        _stripe_dots(self._shards.by_stripe(a), self._shards.by_stripe(b), sums)
        return float(self._shards.total(sums)[0])

    def penalty(self, x: np.ndarray) -> float:
        """The L1 and L2 terms at x."""
        self._search.direction.fill(0)
        return self._move(x, 0.0)[0]

    def minimise(
        self,
        objective: Objective,
        x: np.ndarray,
        iterations: int,
        tries: int,
        loss_alone: Callable[[np.ndarray], float] | None = None,
    ) -> Minimum:
        """Improve `x` in place. A line search halves its step, for `tries` evaluations at most.

        The last iteration has no use for a gradient, so it calls `loss_alone` if there is one.
        """
        value = self.penalty(x) + objective(x, self._gradient)
        evaluations, failures = 1, 0
        kept: list[int] = []  # The pairs in use, oldest first.
        reach = 1.0  # The length of a step taken with no history.
        for left in reversed(range(iterations)):
            had_history = bool(kept)
            derivative, length = self._choose_direction(x, kept)
            if not derivative < 0:
                break
            reach *= 2 if had_history and not kept else 1
            step = 1.0 if kept else reach / length
            for _ in range(tries):
                penalty, expected = self._move(x, step)
                if loss_alone and not left:
                    trial_value = penalty + loss_alone(self._trial)
                else:
                    trial_value = penalty + objective(self._trial, self._trial_gradient)
                evaluations += 1
                if trial_value <= value + _SUFFICIENT_DECREASE * expected:
                    value = trial_value
                    if left:
                        self._accept(x, kept)
                    else:
                        x[:] = self._trial
                    break
                step /= 2
            else:
                # Start again from steepest descent, but only once.
                reach = reach if kept else step * length
                kept.clear()
                if (failures := failures + 1) > 1:
                    break
        return Minimum(value=value, evaluations=evaluations)

    def _choose_direction(self, x: np.ndarray, kept: list[int]) -> tuple[float, float]:
        """Return the directional derivative along the new direction, and the direction's length."""
        flat, pairs = self._shards.by_stripe, self._pairs
        rows = np.array([*kept, *(pairs + pair for pair in kept)], np.int64)
        sums = np.zeros((self._shards.stripes, 2, len(rows)))
        _survey(flat(x), flat(self._gradient), self._search, rows, sums)
        if kept:
            self._gram[rows, -1], newest = self._shards.total(sums)
            self._gram[rows, rows[-1]] = self._gram[rows[-1], rows] = newest
            if not self._gram[kept[-1], rows[-1]] > _LEAST_CURVATURE:
                kept.pop()
        coefficients = self._two_loops(kept)
        sums = np.zeros((self._shards.stripes, 2))
        _combine(self._search, coefficients.astype(np.float32), sums)
        derivative, square = self._shards.total(sums)
        return derivative, math.sqrt(square)

    def _two_loops(self, kept: list[int]) -> np.ndarray:
        """The direction -H g, as coefficients of the basis."""
        gram, pairs = self._gram, self._pairs
        direction = np.zeros(len(gram))
        direction[-1] = -1
        alpha = {}
        for s in reversed(kept):
            alpha[s] = (gram[s] * direction).sum() / gram[s, pairs + s]
            direction[pairs + s] -= alpha[s]
        if kept:
            y = pairs + kept[-1]
            direction *= gram[kept[-1], y] / gram[y, y]
        for s in kept:
            direction[s] += alpha[s] - (gram[pairs + s] * direction).sum() / gram[s, pairs + s]
        return direction

    def _move(self, x: np.ndarray, step: float) -> tuple[float, float]:
        """Set the trial point. Return its penalty, and the change that the gradient predicts."""
        search, sums = self._search, np.zeros((self._shards.stripes, 3))
        _step(self._shards.by_stripe(x), search, np.float32(step), sums)
        absolute, square, expected = self._shards.total(sums)
        return float(search.l1 * absolute + search.l2 * square), float(expected)

    def _accept(self, x: np.ndarray, kept: list[int]) -> None:
        """Move to the trial point. Its pair takes a free place, or else that of the oldest."""
        free = [pair for pair in range(self._pairs) if pair not in kept]
        kept.append(free[0] if free else kept.pop(0))
        flat, before, after = self._shards.by_stripe, self._gradient, self._trial_gradient
        _remember(flat(x), flat(before), flat(after), self._search, kept[-1])
        self._gradient, self._trial_gradient = after, before


@inner
def _dot(a: np.ndarray, b: np.ndarray, stripe: int) -> float:
    """Return the dot product of one stripe of two vectors."""
    sums = splat(0)
    for column in range(0, a.shape[1], WIDTH):
        sums = fma(load(a, stripe, column), load(b, stripe, column), sums)
    return total(sums)


@inner
def _stripe_dots(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> None:
    """Set each stripe's dot product."""
    for stripe in range(len(a)):
        sums[stripe, 0] = _dot(a, b, stripe)


@inner
def _survey(
    x: np.ndarray, gradient: np.ndarray, search: _Search, rows: np.ndarray, sums: np.ndarray
) -> None:
    """Set the pseudo-gradient, and dot both it and the last of `rows` with each of `rows`."""
    l1, l2, basis, g, zero = search.l1, search.l2, search.basis, search.basis[-1], np.float32(0)
    for stripe in range(len(x)):
        for i in range(x.shape[1]):
            at = x[stripe, i]
            smooth = gradient[stripe, i] + (l2 + l2) * at
            right, left = smooth + l1, smooth - l1
            at_zero = min(right, zero) + max(left, zero)
            g[stripe, i] = right if at > 0 else left if at < 0 else at_zero
        for index, row in enumerate(rows):
            sums[stripe, 0, index] = _dot(basis[row], g, stripe)
            sums[stripe, 1, index] = _dot(basis[row], basis[rows[-1]], stripe)


@inner
def _combine(search: _Search, weights: np.ndarray, sums: np.ndarray) -> None:
    """Set the direction from its weights on the basis, and dot it with g and with itself.

    Under L1, a component that does not point downhill becomes zero.
    """
    basis, direction, g, zero = search.basis, search.direction, search.basis[-1], np.float32(0)
    for stripe in range(len(direction)):
        for i in range(direction.shape[1]):
            direction[stripe, i] = weights[-1] * g[stripe, i]
        for row in range(len(basis) - 1):
            weight = weights[row]
            if weight != 0:
                for i in range(direction.shape[1]):
                    direction[stripe, i] += weight * basis[row, stripe, i]
        if search.l1 > 0:
            for i in range(direction.shape[1]):
                value = direction[stripe, i]
                direction[stripe, i] = value if value * g[stripe, i] < 0 else zero
        sums[stripe, 0] = _dot(direction, g, stripe)
        sums[stripe, 1] = _dot(direction, direction, stripe)


@inner
def _step(x: np.ndarray, search: _Search, step: np.float32, sums: np.ndarray) -> None:
    """Set the trial point, and sum its absolute values, its squares, and its step times g.

    Under L1, a parameter that would change sign stops at zero.
    """
    direction, trial, g = search.direction, search.trial, search.basis[-1]
    orthant, zero = search.l1 > 0, np.float32(0)
    for stripe in range(len(x)):
        for i in range(x.shape[1]):
            moved = x[stripe, i] + step * direction[stripe, i]
            trial[stripe, i] = zero if orthant & (moved * x[stripe, i] < 0) else moved
        absolute = square = expected = splat(0)
        for column in range(0, x.shape[1], WIDTH):
            lanes = load(trial, stripe, column)
            absolute += maximum(lanes, splat(0) - lanes)
            square = fma(lanes, lanes, square)
            expected = fma(lanes - load(x, stripe, column), load(g, stripe, column), expected)
        sums[stripe, 0], sums[stripe, 1] = total(absolute), total(square)
        sums[stripe, 2] = total(expected)


@inner
def _remember(
    x: np.ndarray, before: np.ndarray, after: np.ndarray, search: _Search, pair: int
) -> None:
    """Store s, and y from the gradients before and after the step. Then move x to the trial."""
    basis, l2, changes = search.basis, search.l2, len(search.basis) // 2
    for stripe in range(len(x)):
        s, y, trial = basis[pair, stripe], basis[changes + pair, stripe], search.trial[stripe]
        for i in range(len(s)):
            s[i] = trial[i] - x[stripe, i]
            y[i] = after[stripe, i] - before[stripe, i] + (l2 + l2) * s[i]
            x[stripe, i] = trial[i]
