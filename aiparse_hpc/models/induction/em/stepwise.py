"""Stepwise EM (Liang and Klein 2009), which updates the model after each mini-batch.

    S[w, k] = (1 - e) * S[w, k] + e * s[w, k] * c[w] / n[w]
    e = max((t + 2) ** -decay, n[w] / c[w])
    p(w | k) = S[w, k] / sum of S[:, k]

Batch t has word w n[w] times, with the expected counts s[w], and the text has it c[w] times.
The paper decays all of S with every batch. Here a row decays only in the batches that have its
word, and always adds up to c[w]. So a batch touches only its own rows, and no word is forgotten.
"""

from collections.abc import Callable
from typing import Generic

import numpy as np

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.em.batches import Batches, P
from aiparse_hpc.models.induction.em.emissions import COUNT_FLOOR, rescale
from aiparse_hpc.models.induction.settings import BatchSettings
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.structures.chain import fixed

# The rounds of EM that find the sizes of the classes, to turn probabilities back into counts.
_SIZE_ROUNDS = 5
# This rounds to zero in fixed point, and keeps a decaying count clear of the denormals.
_LEAST_COUNT = 1e-20


class RunningCounts:
    """S, in the rows of `shards`. Its column sums are kept in fixed point, on every rank."""

    def __init__(self, shards: Shards, text: TextShare, classes: int, smoothing: float = 0) -> None:
        self.shards, self._classes, self._extra = shards, classes, COUNT_FLOOR + smoothing
        self._word_counts = shards.select(text.word_counts[:, None], 1).ravel()
        self.table = np.zeros((0, 0), np.float32)  # It takes memory only during a pass.
        self._totals = np.zeros(padded(classes), np.int64)

    @property
    def sizes(self) -> np.ndarray:
        """The expected tokens in each class."""
        return self._totals[: self._classes] / FIXED_ONE

    def begin(self, emissions: np.ndarray) -> None:
        """Divide each word's count among the classes as p(word | class) suggests."""
        self.table = self.shards.zeros(len(self._totals))
        sizes = (np.arange(len(self._totals)) < self._classes).astype(np.float32)
        for _ in range(_SIZE_ROUNDS):
            _divide(self._word_counts, emissions, sizes, self.table)
            self._add_up()
            sizes[: self._classes] = self.sizes + 1

    def _add_up(self) -> None:
        own = np.zeros_like(self._totals)
        _add_columns(self.table, own)
        self._totals = self.shards.world.sum(own)

    def fetch(self, route: Route) -> None:
        """Set the route's table to p(word | class)."""
        totals = self._totals / FIXED_ONE + self._extra * self.shards.rows
        rescale(route.fetch(self.table), np.float32(self._extra), (1 / totals).astype(np.float32))

    def blend(self, route: Route, step: float) -> None:
        """Move the rows of a batch towards the counts that the route holds."""
        rows, counts = route.collect_used()
        change = np.zeros_like(self._totals)
        _blend(self.table, rows, counts, self._word_counts, step, change)
        self._totals += self.shards.world.sum(change)

    def array(self) -> np.ndarray:
        return self.shards.gather(self.table[:, : self._classes])

    def restore(self, array: np.ndarray | None) -> None:
        self.table = self.shards.scatter(array, padded(self._classes))
        self._add_up()


class Stepwise(Generic[P]):
    """A pass in mini-batches, which a checkpoint can interrupt between any two."""

    def __init__(self, batches: Batches[P], counts: RunningCounts, settings: BatchSettings) -> None:
        self._batches, self.counts, self._decay = batches, counts, settings.step_decay
        self.count = settings.batches_of(batches.tokens)
        # The batches that are done in this pass, and their losses.
        self.done, self._loss = 0, 0.0
        # The running counts of the transitions, for a model that has any.
        self.edges = np.zeros(0)

    def batch(self, number: int) -> P:
        number %= self.count
        return self._batches.take(range(number, number + 1), self.count)[1]

    def run(self, iteration: int, update: Callable[[P, float], float]) -> float:
        """Finish a pass. `update(batch, step)` returns a batch's loss, and this their sum."""
        while self.done < self.count:
            step = (iteration * self.count + self.done + 2) ** -self._decay
            loss = update(self.batch(self.done), step)
            self.done, self._loss = self.done + 1, self._loss + loss
        return self._loss

    def end(self) -> None:
        """Call after the M step. Until then a checkpoint holds the counts of the pass."""
        self.done, self._loss = 0, 0.0
        self.counts.table = self.counts.table[:0].copy()

    def state(self) -> Arrays:
        """There is none between two passes, since each begins from the model's own tables."""
        if not self.done:
            return {}
        place = np.array([self.done, self._loss])
        return {"pass/place": place, "pass/edges": self.edges, "pass/running": self.counts.array()}

    def restore(self, state: Arrays) -> None:
        world = self.counts.shards.world
        done, self._loss = map(float, world.broadcast(state.get("pass/place", (0, 0))))
        self.done = int(done)
        if self.done:
            self.edges = world.broadcast(state.get("pass/edges"))
            self.counts.restore(state.get("pass/running"))


@inner
def _divide(counts: np.ndarray, emissions: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Set each row to its word's count times p(class | word)."""
    for row in range(len(out)):
        mass = np.float32(0)
        for k in range(len(sizes)):
            mass += emissions[row, k] * sizes[k]
        scale = counts[row] / mass if mass > 0 else np.float32(0)
        for k in range(len(sizes)):
            out[row, k] = emissions[row, k] * sizes[k] * scale


@inner
def _add_columns(table: np.ndarray, totals: np.ndarray) -> None:
    """Add up each column in fixed point."""
    for row in range(len(table)):
        for k in range(len(totals)):
            totals[k] += fixed(table[row, k])


@inner
def _blend(
    table: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    word_counts: np.ndarray,
    step: float,
    change: np.ndarray,
) -> None:
    """Update these rows of S, and add up how each column changes."""
    for index in range(len(rows)):
        row, seen = np.uintp(rows[index]), np.float32(0)
        for k in range(len(change)):
            seen += counts[index, k]
        share = seen / word_counts[row]
        own_step = np.float32(min(max(step, share), 1))
        kept, scale = np.float32(1) - own_step, own_step / share
        for k in range(len(change)):
            before = table[row, k]
            table[row, k] = max(kept * before + scale * counts[index, k], np.float32(_LEAST_COUNT))
            change[k] += fixed(table[row, k]) - fixed(before)
