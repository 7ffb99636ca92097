"""Passes over a text in batches, so that no work and no table is as long as the text.

Of n batches, batch b has the chunks whose number is b modulo n. So batches depend on the text
alone, each is a sample of all of it, and each is spread evenly over the ranks' shares.
A whole pass adds its counts in fixed point, which makes it the same however it is divided.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.handover import label_type
from aiparse_hpc.parallel.exact_rows import ExactRows
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chunks import Batch, ChunkedShare

# A batch of this rank with its routes and tables, in whatever form a model needs.
P = TypeVar("P")

# In a whole pass, a rank takes so many tokens at a time, which is work for about a second or less.
# A token's work grows with the square of the table's width, so wider ones take fewer.
ROUND_TOKENS, _ROUND_WIDTH = 1 << 21, 48


@dataclass
class Sums:
    """What the first `batches` of a whole pass have added up, in fixed point."""

    batches: int = 0
    # The transitions and the loss of all ranks, and this rank's rows of the counts.
    totals: np.ndarray | None = None
    counts: ExactRows | None = None

    def arrays(self, shards: Shards, classes: int) -> Arrays:
        """On the root. There are none between two passes."""
        if self.totals is None or self.counts is None:
            return {}
        # Only the counts of frequent words need more than 32 bits, so their rows are saved apart.
        world, (large, counts) = shards.world, self.counts.large()
        rows = world.gather_rows(shards.own_rows[large])
        order = np.argsort(rows)
        return {
            "pass/batches": np.array(self.batches),
            "pass/totals": self.totals,
            "pass/counts": shards.gather(self.counts.narrow[:, :classes]),
            "pass/large_rows": rows[order],
            "pass/large_counts": world.gather_rows(counts[:, :classes])[order],
        }

    @classmethod
    def restored(cls, arrays: Arrays, shards: Shards, classes: int) -> "Sums":
        world = shards.world
        if not (batches := int(world.broadcast(arrays.get("pass/batches", 0)))):
            return cls()
        counts = ExactRows.of(shards.scatter(arrays.get("pass/counts"), padded(classes), np.int32))
        rows, large = (world.broadcast(arrays.get(f"pass/large_{n}")) for n in ("rows", "counts"))
        if rows is not None:
            own = np.flatnonzero(np.isin(shards.own_rows, rows))
            counts.set_large(own, large[np.searchsorted(rows, shards.own_rows[own])])
        return cls(batches, world.broadcast(arrays.get("pass/totals")), counts)


class Batches(Generic[P]):
    """`prepare` sets up a batch on all ranks. `breathe` is called between batches, now and then."""

    def __init__(
        self,
        world: World,
        text: TextShare,
        classes: int,
        prepare: Callable[[Batch], P],
        breathe: Callable[[], None],
    ) -> None:
        self._world, self._text, self._classes = world, text, classes
        self._share, self._prepare, self._breathe = ChunkedShare(text), prepare, breathe
        most_tokens = int(ROUND_TOKENS * min(1.0, _ROUND_WIDTH / padded(classes)) ** 2)
        # The batches of a whole pass. A round takes as many of them as there are ranks.
        self.count = -(-text.tokens // most_tokens)
        self.tokens, self.is_one_round = text.tokens, self.count <= world.size
        self._rounds_per_pass = text.tokens / world.size / most_tokens
        self._rounds_since_breath = 0.0
        self._kept: dict[tuple[range, int], tuple[Batch, P]] = {}

    def take(self, numbers: range, of: int) -> tuple[Batch, P]:
        """Some of `of` batches, as one. The last is kept, so a small text is prepared only once."""
        if (numbers, of) not in self._kept:
            self._kept.clear()  # First, since a checkpoint needs the memory.
        if self._rounds_since_breath >= 1 / 2:
            self._rounds_since_breath = 0.0
            self._breathe()
        self._rounds_since_breath += self._rounds_per_pass * len(numbers) / of
        if (numbers, of) not in self._kept:
            batch = self._share.batch(numbers, of)
            self._kept[numbers, of] = batch, self._prepare(batch)
        return self._kept[numbers, of]

    def _rounds(self, first: int = 0) -> Iterator[range]:
        size = self._world.size
        return (range(b, min(b + size, self.count)) for b in range(first, self.count, size))

    def add_up(
        self,
        work: Callable[[P], tuple[np.ndarray, Route]],
        counts: np.ndarray | None,
        sums: Sums | None = None,
    ) -> np.ndarray:
        """A whole pass, or what `sums` lacks of one. Returns the total of what `work` returns.

        That is an array in fixed point, and a route whose counts are collected in `counts`, unless
        it is None. `counts` is written only at the end, so `work` may read the same table.
        """
        sums = sums or Sums()
        for numbers in self._rounds(sums.batches):
            own, route = work(self.take(numbers, self.count)[1])
            totals = self._world.sum(own) + (0 if sums.totals is None else sums.totals)
            if counts is not None and len(numbers) == self.count:
                route.collect(counts)
            elif counts is not None:
                if sums.counts is None:
                    sums.counts = ExactRows.of(np.zeros(counts.shape, np.int32))
                route.add_to(sums.counts)
            sums.batches, sums.totals = numbers.stop, totals
            del route
        if counts is not None and sums.counts is not None:
            large, large_counts = sums.counts.large()
            counts[:] = sums.counts.narrow
            counts[large] = large_counts
            counts *= np.float32(1 / FIXED_ONE)
        sums.batches, sums.totals, sums.counts = 0, None, None
        return totals / FIXED_ONE

    def label(self, decode: Callable[[Batch, P], np.ndarray]) -> np.ndarray:
        """The classes that `decode` finds, for all tokens of this rank's share."""
        labels = np.empty(self._text.corpus.tokens, label_type(self._classes))
        for numbers in self._rounds():
            batch, prepared = self.take(numbers, self.count)
            labels[batch.tokens] = decode(batch, prepared)
            del batch, prepared
        self._kept.clear()
        return labels
