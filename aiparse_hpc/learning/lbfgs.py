"""L-BFGS and OWL-QN (Andrew and Gao 2007) on parameters that are split among the ranks.

Each rank updates its own stripes. The two-loop recursion runs on dot products alone (Chen, Wang and
Zhou 2014), so a direction costs two passes over the history and one short message.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, fma, load, maximum, splat, total
from aiparse_hpc.parallel.rows import Shards

# Takes this rank's table of parameters, fills its table of the gradient, returns the global loss.
Objective = Callable[[np.ndarray, np.ndarray], float]

_SUFFICIENT_DECREASE = 1e-4


@dataclass(frozen=True)
class Minimum:
    value: float
    evaluations: int


class Optimiser:
    """Minimises loss(x) + l1 * |x|_1 + l2 * |x|^2. Nothing carries over between calls."""

    def __init__(self, shards: Shards, width: int, l1: float, l2: float, pairs: int) -> None:
        self._shards, self._pairs = shards, pairs
        self._l1, self._l2 = np.float32(l1), np.float32(l2)
        self._orthant = l1 > 0
        self._trial, self._gradient, self._trial_gradient = (shards.zeros(width) for _ in range(3))
        self._direction = shards.by_stripe(shards.zeros(width))
        # Steps s, then gradient changes y, then the pseudo-gradient.
        self._basis = aligned_zeros((2 * pairs + 1, *self._direction.shape))
        self._gram = np.zeros((len(self._basis),) * 2)

    def dot(self, a: np.ndarray, b: np.ndarray) -> float:
        sums = np.zeros((self._shards.stripes, 1))
        _stripe_dots(self._shards.by_stripe(a), self._shards.by_stripe(b), sums)
        return float(self._shards.total(sums)[0])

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
        self._direction.fill(0)
        value = self._move(x, 0.0)[0] + objective(x, self._gradient)
        evaluations, failures = 1, 0
        kept: list[int] = []  # The pairs in use, oldest first.
        reach = 1.0  # The length of a step taken with no history.
        for left in reversed(range(iterations)):
            had_history = bool(kept)
            slope, length = self._choose_direction(x, kept)
            if not slope < 0:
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
        return Minimum(value, evaluations)

    def _choose_direction(self, x: np.ndarray, kept: list[int]) -> tuple[float, float]:
        """Returns the slope along the direction, and its length."""
        flat, pairs = self._shards.by_stripe, self._pairs
        rows = np.array([*kept, *(pairs + pair for pair in kept)], np.int64)
        sums = np.zeros((self._shards.stripes, 2, len(rows)))
        _survey(flat(x), flat(self._gradient), self._l1, self._l2, self._basis, rows, sums)
        if kept:
            self._gram[rows, -1], newest = self._shards.total(sums)
            self._gram[rows, rows[-1]] = self._gram[rows[-1], rows] = newest
            # The loss need not be convex, and a pair of negative curvature would point uphill.
            if not self._gram[kept[-1], rows[-1]] > 1e-10:
                kept.pop()
        coefficients = self._two_loops(kept)
        sums = np.zeros((self._shards.stripes, 2))
        _combine(self._basis, coefficients.astype(np.float32), self._orthant, self._direction, sums)
        slope, square = self._shards.total(sums)
        return slope, math.sqrt(square)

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
        """Set the trial point. Returns its penalty, and the change that the slope predicts."""
        flat = self._shards.by_stripe
        sums = np.zeros((self._shards.stripes, 3))
        slopes, trial = self._basis[-1], flat(self._trial)
        _step(flat(x), self._direction, np.float32(step), self._orthant, slopes, trial, sums)
        absolute, square, expected = self._shards.total(sums)
        return float(self._l1 * absolute + self._l2 * square), float(expected)

    def _accept(self, x: np.ndarray, kept: list[int]) -> None:
        free = [pair for pair in range(self._pairs) if pair not in kept]
        kept.append(free[0] if free else kept.pop(0))
        s, y = self._basis[kept[-1]], self._basis[self._pairs + kept[-1]]
        arrays = (x, self._trial, self._gradient, self._trial_gradient, s, y)
        _remember(self._l2, *(array.ravel() for array in arrays))
        self._gradient, self._trial_gradient = self._trial_gradient, self._gradient


@inner
def _dot(a: np.ndarray, b: np.ndarray, stripe: int) -> float:
    sums = splat(0)
    for column in range(0, a.shape[1], WIDTH):
        sums = fma(load(a, stripe, column), load(b, stripe, column), sums)
    return total(sums)


@inner
def _stripe_dots(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> None:
    for stripe in range(len(a)):
        sums[stripe, 0] = _dot(a, b, stripe)


@inner
def _survey(
    x: np.ndarray,
    gradient: np.ndarray,
    l1: np.float32,
    l2: np.float32,
    basis: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Set the pseudo-gradient, and dot both it and the last of `rows` with each of `rows`."""
    slopes, zero = basis[-1], np.float32(0)
    for stripe in range(len(x)):
        for i in range(x.shape[1]):
            at = x[stripe, i]
            smooth = gradient[stripe, i] + (l2 + l2) * at
            right, left = smooth + l1, smooth - l1
            at_zero = min(right, zero) + max(left, zero)
            slopes[stripe, i] = right if at > 0 else left if at < 0 else at_zero
        for index, row in enumerate(rows):
            sums[stripe, 0, index] = _dot(basis[row], slopes, stripe)
            sums[stripe, 1, index] = _dot(basis[row], basis[rows[-1]], stripe)


@inner
def _combine(
    basis: np.ndarray, weights: np.ndarray, orthant: bool, direction: np.ndarray, sums: np.ndarray
) -> None:
    slopes, zero = basis[-1], np.float32(0)
    for stripe in range(len(direction)):
        for i in range(direction.shape[1]):
            direction[stripe, i] = weights[-1] * slopes[stripe, i]
        for row in range(len(basis) - 1):
            weight = weights[row]
            if weight != 0:
                for i in range(direction.shape[1]):
                    direction[stripe, i] += weight * basis[row, stripe, i]
        if orthant:
            for i in range(direction.shape[1]):
                value = direction[stripe, i]
                direction[stripe, i] = value if value * slopes[stripe, i] < 0 else zero
        sums[stripe, 0] = _dot(direction, slopes, stripe)
        sums[stripe, 1] = _dot(direction, direction, stripe)


@inner
def _step(
    x: np.ndarray,
    direction: np.ndarray,
    step: np.float32,
    orthant: bool,
    slopes: np.ndarray,
    trial: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Under L1, a parameter that would change sign stops at zero."""
    zero = np.float32(0)
    for stripe in range(len(x)):
        for i in range(x.shape[1]):
            moved = x[stripe, i] + step * direction[stripe, i]
            trial[stripe, i] = zero if orthant & (moved * x[stripe, i] < 0) else moved
        absolute = square = expected = splat(0)
        for column in range(0, x.shape[1], WIDTH):
            lanes = load(trial, stripe, column)
            absolute += maximum(lanes, splat(0) - lanes)
            square = fma(lanes, lanes, square)
            expected = fma(lanes - load(x, stripe, column), load(slopes, stripe, column), expected)
        sums[stripe, 0], sums[stripe, 1] = total(absolute), total(square)
        sums[stripe, 2] = total(expected)


@inner
def _remember(
    l2: np.float32,
    x: np.ndarray,
    trial: np.ndarray,
    gradient: np.ndarray,
    trial_gradient: np.ndarray,
    s: np.ndarray,
    y: np.ndarray,
) -> None:
    for i in range(len(x)):
        s[i] = trial[i] - x[i]
        y[i] = trial_gradient[i] - gradient[i] + (l2 + l2) * s[i]
        x[i] = trial[i]
