"""Iterative scaling under an L2 penalty (Chen and Rosenfeld 2000), for weights that no two share.

A weight u belongs to one outcome, with the count c where the model expects E. Its step d minimises

    E * exp(d) - c * d + strength * (u + d) ** 2

Up to a constant, these terms add up to a bound on the loss, so the loss cannot rise. Unlike a
gradient step, this suits counts of one and of a million alike.
"""

import numpy as np

_NEWTON_STEPS = 8
# The expected count of an outcome in an empty class.
_LEAST_EXPECTED = 1e-20


def scaled(
    weights: np.ndarray, counts: np.ndarray, expected: np.ndarray, strength: float
) -> np.ndarray:
    """The weights u + d."""
    expected = np.maximum(expected, _LEAST_EXPECTED, dtype=np.float64)
    step = np.log((counts + 1) / expected)
    for _ in range(_NEWTON_STEPS):
        now = expected * np.exp(step)
        step -= (now - counts + 2 * strength * (weights + step)) / (now + 2 * strength)
    return weights + step
