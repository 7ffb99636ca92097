"""Classes that emit word vectors (Lin, Ammar, Dyer and Levin 2015).

    p(x | k) = product over dimensions d of Normal(x[d]; means[k, d], variances[k, d])

The M step takes each class's mean and variance over the items, weighted by their expected counts.
The items are the distinct vectors: one per word type, or one per token.
"""

import math
from collections.abc import Callable

import numpy as np

from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.em.emissions import Emissions
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import POTENTIAL_FLOOR

# Relative to each dimension's variance over all tokens. Without it, a class that holds one
# frequent word would shrink to a point of infinite density.
_LEAST_VARIANCE = 0.3
# A random start puts each mean this far along the way from the centre to some item's vector.
_START_PULL = 0.2


def _moments(vectors: np.ndarray) -> np.ndarray:
    """1, x and x squared: the statistics in which a log density is linear."""
    return np.concatenate([np.ones_like(vectors[..., :1]), vectors, vectors * vectors], axis=-1)


def _coefficients(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    constant = -0.5 * (np.log(2 * math.pi * variances) + means * means / variances).sum(axis=1)
    return np.vstack([constant, (means / variances).T, -0.5 / variances.T])


def relative_densities(vectors: np.ndarray, model: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's density in each class over its greatest, and the log of that greatest."""
    centre = model["means"].mean(axis=0)  # Keeps the squares small.
    scores = _moments(vectors - centre) @ _coefficients(model["means"] - centre, model["variances"])
    greatest = scores.max(axis=-1)
    return np.exp(np.maximum(scores - greatest[..., None], math.log(POTENTIAL_FLOOR))), greatest


class Gaussian(Emissions):
    """Products go stripe by stripe, so that they round alike on any number of ranks."""

    def __init__(self, world: World, vectors: TokenVectors, classes: int) -> None:
        super().__init__(world, int(vectors.rows.max()) + 1, classes)
        self._items = vectors.rows
        self._values = values = vectors.values[: self.shards.rows]
        counts = np.bincount(vectors.rows)
        self._centre = np.einsum("i,ij->j", counts / counts.sum(), values)
        variance = np.einsum("i,ij->j", counts / counts.sum(), np.square(values - self._centre))
        self._spread = np.sqrt(np.where(variance > 1e-20, variance, 1))
        self._own_counts = self.shards.stacked(self.shards.select(counts[:, None], 1))
        self._own_vectors = self.shards.stacked(self.shards.select(values, values.shape[1]))
        self._parameters: Arrays = {}

    def maximise(self) -> None:
        counts = self.shards.stacked(self.table)[..., : self.classes].astype(np.float64)
        moments = _moments((self._own_vectors - self._centre) / self._spread)
        totals = self.shards.fixed_total(counts.swapaxes(1, 2) @ moments)
        # One pseudo-token at the centre keeps an empty class defined.
        first, second = np.split(totals[:, 1:] / (totals[:, :1] + 1), 2, axis=1)
        self._set(first, np.maximum(second - first * first, _LEAST_VARIANCE))

    def _set(self, means: np.ndarray, variances: np.ndarray) -> None:
        """From parameters in units of each dimension's spread."""
        means, variances = self._centre + self._spread * means, self._spread**2 * variances
        self._use({"means": means, "variances": variances})

    def _use(self, parameters: Arrays) -> None:
        self._parameters = parameters
        densities, greatest = relative_densities(self._own_vectors, parameters)
        self.shards.stacked(self.table)[..., : self.classes] = densities
        by_stripe = (greatest * self._own_counts[..., 0]).sum(axis=1)
        self.log_offset = float(self.shards.total(by_stripe))

    def randomise(self, draw: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        chosen = np.resize(np.argsort(draw((self.shards.rows,)), stable=True), self.classes)
        means = _START_PULL * (self._values[chosen] - self._centre) / self._spread
        self._set(means, np.ones_like(means))

    def take_over(self, model: Arrays) -> None:
        if self.shards.world.broadcast("means" in model):
            self.restore(model)
            return
        counts = None
        if model:
            counts = np.zeros((self.shards.rows, self.classes), np.float32)
            np.add.at(counts, (self._items, model["labels"]), 1)
        self.table = self.shards.scatter(counts, self.table.shape[1])
        self.maximise()

    def arrays(self) -> Arrays:
        return dict(self._parameters)

    def restore(self, arrays: Arrays) -> None:
        parameters = {name: arrays[name] for name in ("means", "variances") if arrays}
        self._use(self.shards.world.broadcast(parameters))
