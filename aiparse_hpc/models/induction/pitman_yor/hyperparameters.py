"""The probability of a Pitman-Yor seating, and sampling its discount a and concentration b.

For n customers at t tables, where (x; m, d) is x * (x + d) * ... with m factors (Teh 2006):

    p(seating) = (b; t, a) / (b; n, 1) * product over tables of (1 - a; size - 1, 1)
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import gammaln


class Seating:
    """Restaurants that share a discount a and a concentration b."""

    def __init__(self, customers: np.ndarray, tables: np.ndarray, sizes: np.ndarray) -> None:
        """Each restaurant's customers and tables, and each table's size."""
        self._customers, self._tables, self._sizes = (
            np.unique(counts[counts > 0], return_counts=True)
            for counts in (customers, tables, sizes)
        )

    def log_probability(self, a: float, b: float) -> float:
        (n, with_n), (t, with_t), (size, with_size) = self._customers, self._tables, self._sizes
        return float(
            (with_t * (t * math.log(a) + gammaln(b / a + t) - gammaln(b / a))).sum()
            - (with_n * (gammaln(b + n) - gammaln(b))).sum()
            + (with_size * (gammaln(size - a) - gammaln(1 - a))).sum()
        )

    def resample(self, a: float, b: float, random: np.random.Generator) -> tuple[float, float]:
        """Under a uniform prior on a, and a Gamma prior of shape 10 and scale 0.1 on b."""
        a = _slice_sample(lambda x: self.log_probability(x, b), a, 1e-6, 1 - 1e-6, random)

        def posterior(log_b: float) -> float:
            return self.log_probability(a, math.exp(log_b)) + 10 * (log_b - math.exp(log_b))

        return a, math.exp(_slice_sample(posterior, math.log(b), -10, 10, random))


def _slice_sample(
    log_density: Callable[[float], float],
    x: float,
    low: float,
    high: float,
    random: np.random.Generator,
) -> float:
    """Neal (2003), shrinking the whole range towards x."""
    level = log_density(x) - random.exponential()
    while log_density(candidate := random.uniform(low, high)) < level:
        low, high = (candidate, high) if candidate < x else (low, candidate)
    return candidate
