"""What classes emit, as a table of p(item | class) with one row per item, split among the ranks."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, load, maximum, splat, store
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.handover import label_counts, softened
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import POTENTIAL_FLOOR

# Counts below half a fixed-point unit round to zero, so every count gets this much back.
COUNT_FLOOR = 0.5 / FIXED_ONE


class Emissions(ABC):
    """Token t is item `items[t]`. The true log-likelihood is the table's plus `log_offset`."""

    log_offset = 0.0

    def __init__(self, world: World, items: np.ndarray, classes: int, tables: int = 1) -> None:
        self.items, self.classes = items, classes
        self.shards = Shards(world, int(items.max()) + 1)
        self.table = self.shards.zeros(tables * padded(classes))

    @abstractmethod
    def maximise(self) -> None:
        """The M step: `table` holds expected counts before, and probabilities after."""

    @abstractmethod
    def randomise(self, draw: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        """Start from the random log weights that `draw(shape)` gives, the same on every rank."""

    @abstractmethod
    def take_over(self, model: Arrays) -> None:
        """Start from another inducer's result, which the root holds."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """The parameters, on the root."""

    @abstractmethod
    def restore(self, arrays: Arrays) -> None:
        """Take back the root's `arrays()`."""


class Categorical(Emissions):
    """A distribution over words for each class or, `by_pair`, for each class and the one before."""

    def __init__(
        self,
        world: World,
        words: np.ndarray,
        classes: int,
        name: str = "emissions",
        smoothing: float = 0.0,
        by_pair: bool = False,
    ) -> None:
        super().__init__(world, words, classes, classes + 1 if by_pair else 1)
        self._name, self._extra = name, COUNT_FLOOR + smoothing
        self._shape = (classes + 1, classes) if by_pair else (classes,)

    def maximise(self) -> None:
        sums = aligned_zeros((self.shards.stripes, self.table.shape[1]))
        _sum_stripes(self.table, sums)
        totals = self.shards.fixed_total(sums) + self._extra * self.shards.rows
        _rescale(self.table, self._extra, (1 / totals).astype(np.float32)[None])

    def randomise(self, draw: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        scores = draw((self.shards.rows, *self._shape))
        whole = normalised(np.exp(scores - scores.max(axis=0)), 0)
        self.table = self.shards.select(self._flat(whole), self.table.shape[1])

    def take_over(self, model: Arrays) -> None:
        whole = None
        if "emissions" in model and not model.keys() & {"word_classes", "means"}:
            whole = model["emissions"]
        elif model:
            whole = normalised(softened(label_counts(self.items, model["labels"], self.classes)), 0)
        self.restore({} if whole is None else {self._name: whole})

    def _flat(self, whole: np.ndarray) -> np.ndarray:
        """A table that ignores the previous class serves for every pair."""
        if len(self._shape) == 1:
            return whole
        pairs = whole.reshape(len(whole), -1, self.classes)
        return pad_columns(np.broadcast_to(pairs, (len(whole), *self._shape))).reshape(
            len(whole), -1
        )

    def arrays(self) -> Arrays:
        own = self.table.reshape(len(self.table), *self._shape[:-1], padded(self.classes))
        return {self._name: self.shards.gather(own[..., : self.classes])}

    def restore(self, arrays: Arrays) -> None:
        whole = self._flat(arrays[self._name]) if arrays else None
        self.table = self.shards.scatter(whole, self.table.shape[1])


def normalised(potentials: np.ndarray, axis: int) -> np.ndarray:
    totals = potentials.sum(axis, np.float64, keepdims=True).astype(np.float32)
    return np.maximum(potentials / totals, POTENTIAL_FLOOR).astype(np.float32, copy=False)


def log_scores(probabilities: np.ndarray) -> np.ndarray:
    # Below any product of two floors, so that no transition can buy a class that is ruled out.
    return np.log(np.maximum(probabilities, np.float32(1e-37)))


@inner
def _sum_stripes(table: np.ndarray, sums: np.ndarray) -> None:
    for stripe in range(len(sums)):
        depth = len(table) // len(sums)
        for column in range(0, table.shape[1], WIDTH):
            lanes = splat(0)
            for row in range(stripe * depth, (stripe + 1) * depth):
                lanes += load(table, row, column)
            store(sums, stripe, column, lanes)


@inner
def _rescale(table: np.ndarray, extra: float, scales: np.ndarray) -> None:
    for row in range(len(table)):
        for column in range(0, table.shape[1], WIDTH):
            lanes = (load(table, row, column) + splat(extra)) * load(scales, 0, column)
            store(table, row, column, maximum(lanes, splat(POTENTIAL_FLOOR)))
