"""What classes emit, as a table of p(item | class) with one row per item, split among the ranks."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.handover import label_counts, softened
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import POTENTIAL_FLOOR

# Counts below half a fixed-point unit round to zero, so every count gets this much back.
COUNT_FLOOR = 0.5 / FIXED_ONE


class Emissions(ABC):
    """An item is a word or a vector. The true log-likelihood is the table's plus `log_offset`."""

    log_offset = 0.0

    def __init__(self, world: World, items: int, classes: int, tables: int = 1) -> None:
        self.classes, self.shards = classes, Shards(world, items)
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
        words: int,
        classes: int,
        name: str = "emissions",
        smoothing: float = 0.0,
        by_pair: bool = False,
    ) -> None:
        super().__init__(world, words, classes, classes + 1 if by_pair else 1)
        self._name, self._extra = name, COUNT_FLOOR + smoothing
        self._shape = (classes + 1, classes) if by_pair else (classes,)

    def maximise(self) -> None:
        shards = self.shards
        by_stripe = np.einsum("srk->sk", shards.stacked(self.table))
        totals = shards.fixed_total(by_stripe) + self._extra * shards.rows
        rescale(self.table, np.float32(self._extra), (1 / totals).astype(np.float32))

    def randomise(self, draw: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        scores = draw((self.shards.rows, *self._shape))
        whole = normalised(np.exp(scores - scores.max(axis=0)), 0)
        self.table = self.shards.select(self._flat(whole), self.table.shape[1])

    def randomise_stripes(self, random: Callable[[int], np.random.Generator]) -> None:
        """Log-normal weights from `random(stripe)`, so that each rank draws only its own rows."""
        shards, is_word = self.shards, self.shards.own_rows < self.shards.rows
        for rows, stripe in zip(
            shards.stacked(self.table), shards.own_rows[:: shards.depth], strict=True
        ):
            scores = random(stripe).standard_normal((shards.depth, self.classes), np.float32)
            rows[:, : self.classes] = np.exp(scores)
        self.table[~is_word] = 0
        self.maximise()

    def take_over(self, model: Arrays) -> None:
        whole = None
        if "emissions" in model and not model.keys() & {"word_classes", "means"}:
            whole = model["emissions"]
        elif model:
            whole = normalised(softened(label_counts(model)), 0)
        self.restore({} if whole is None else {self._name: whole})

    def _flat(self, whole: np.ndarray) -> np.ndarray:
        """A table that ignores the previous class serves for every pair."""
        if len(self._shape) == 1:
            return whole
        rows = len(whole)
        pairs = np.broadcast_to(whole.reshape(rows, -1, self.classes), (rows, *self._shape))
        return pad_columns(pairs).reshape(rows, -1)

    def arrays(self) -> Arrays:
        own = self.table.reshape(len(self.table), *self._shape[:-1], padded(self.classes))
        return {self._name: self.shards.gather(own[..., : self.classes])}

    def restore(self, arrays: Arrays) -> None:
        whole = self._flat(arrays[self._name]) if arrays else None
        self.table = self.shards.scatter(whole, self.table.shape[1])


def normalised(potentials: np.ndarray, axis: int) -> np.ndarray:
    """Probabilities that sum to 1 along an axis, in float32 and no lower than the floor."""
    totals = potentials.sum(axis, np.float64, keepdims=True).astype(np.float32)
    return np.maximum(potentials / totals, POTENTIAL_FLOOR).astype(np.float32, copy=False)


@inner
def rescale(counts: np.ndarray, extra: np.float32, scales: np.ndarray) -> None:
    """Add `extra` to every count and scale each column, in place and in one pass."""
    for row in range(len(counts)):
        for k in range(len(scales)):
            counts[row, k] = max((counts[row, k] + extra) * scales[k], np.float32(POTENTIAL_FLOOR))
