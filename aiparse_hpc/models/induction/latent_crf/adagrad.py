"""AdaGrad with proximal steps (Duchi, Hazan and Singer 2011), on the rows that a batch uses.

    G = G + g^2,   r = rate / sqrt(G)
    x = sign(x - r g) * max(|x - r g| - r u l1, 0) / (1 + 2 r u l2)

The penalty is lazy: a row that is used in m batches of a pass bears the share u = 1 / m of it in
each of those, and none in the others.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.parallel.rows import Shards

# G starts from this, so that a first gradient that is only noise makes no full step.
_LEAST_SQUARES = 1e-2


class AdaGrad:
    """`uses` says how often each row is used in a pass of so many `batches`."""

    def __init__(
        self, shards: Shards, width: int, uses: np.ndarray, batches: int, rate: float
    ) -> None:
        self._rate, self.squares = np.float32(rate), shards.zeros(width)
        expected_batches = -batches * np.expm1(-uses / batches)
        self._shares = shards.select(1 / np.maximum(expected_batches, 1)[:, None], 1).ravel()

    def update(
        self, x: np.ndarray, rows: np.ndarray, gradient: np.ndarray, penalties: tuple[float, float]
    ) -> None:
        """Improve these rows of `x` in place. `penalties` are l1 and l2."""
        factors = self._shares[rows, None] * np.array(penalties, np.float32)
        _update(x, self.squares, rows, gradient, factors, self._rate)


@inner
def _update(
    x: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    penalties: np.ndarray,
    rate: np.float32,
) -> None:
    """Take one step in each of the rows, which have penalties of their own."""
    zero, one = np.float32(0), np.float32(1)
    for index in range(len(rows)):
        row, l1, l2 = np.uintp(rows[index]), penalties[index, 0], penalties[index, 1]
        for k in range(x.shape[1]):
            g = gradient[index, k]
            squares[row, k] += g * g
            r = rate / np.sqrt(squares[row, k] + np.float32(_LEAST_SQUARES))
            moved = x[row, k] - r * g
            shrunk = max(moved - r * l1, zero) + min(moved + r * l1, zero)
            x[row, k] = shrunk / (one + r * (l2 + l2))
