"""EM for a first-order HMM (Baum and Welch; see Rabiner 1989), shared among the ranks of a world.

    p(x) = sum over y of the product over t of A[y[t - 1], y[t]] * B[x[t], y[t]]
    E step: a[j, k] and b[w, k] are the expected counts of transitions and emissions, given x
    M step: A[j, k] = a[j, k] / sum of a[j, :], and B[w, k] = b[w, k] / sum of b[:, k]

A is (K + 1, K) with the start last, and every rank holds it. B has a row per item, such as a word,
and each rank owns some rows. Gaussian classes have another M step for B (see `gaussian`).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.compiled.simd import WIDTH, load, store
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.models.induction.em.batches import Batches, Sums
from aiparse_hpc.models.induction.em.emissions import COUNT_FLOOR, Emissions, normalised
from aiparse_hpc.models.induction.em.stepwise import RunningCounts, Stepwise
from aiparse_hpc.models.induction.settings import BatchSettings
from aiparse_hpc.parallel.rows import Route, Shards, SlotTables, prefetch_row
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.structures import chain
from aiparse_hpc.structures.chain import ALL_COUNTS, LOG_Z, TRANSITION_FLOOR, Transitions, Trellis
from aiparse_hpc.structures.chunks import Batch, Chunks, chunk_at
from aiparse_hpc.structures.viterbi import log_scores, viterbi


class HmmBatch(NamedTuple):
    chunks: Chunks
    route: Route  # For the emissions of its items.
    trellis: Trellis

    def expect(self, transitions: np.ndarray, want: int = ALL_COUNTS) -> np.ndarray:
        """This rank's `chain.take_totals`, under the emissions that the route has fetched."""
        edges = Transitions.of(transitions)
        loss = _expect(self.chunks, self.trellis, edges, self.route.local, want)
        return chain.take_totals(loss, self.trellis.edge_counts)


class BaumWelch:
    """Token t of the share is item `items[t]`. Tables of emissions are this rank's `shards`."""

    def __init__(
        self,
        shards: Shards,
        text: TextShare,
        items: np.ndarray,
        classes: int,
        breathe: Callable[[], None] = lambda: None,
    ) -> None:
        self.world, self.shards, self.classes = shards.world, shards, classes
        prepare = partial(_prepare, shards, items, classes)
        self.batches = Batches(self.world, text, classes, prepare, breathe)

    def step(
        self, transitions: np.ndarray, emissions: Emissions, sums: Sums
    ) -> tuple[float, np.ndarray]:
        """One EM step. Update the emissions; return the loss before, and the new transitions."""
        loss, edges = self.expect(transitions, emissions.table, emissions.table, sums)
        loss -= emissions.log_offset
        emissions.maximise()
        return loss, transitions_from(edges)

    def expect(
        self,
        transitions: np.ndarray,
        emissions: np.ndarray,
        counts: np.ndarray | None,
        sums: Sums | None = None,
    ) -> tuple[float, np.ndarray]:
        """The E step. Return -log p(x) and, unless `counts` is None, the expected transitions.

        `counts` receives the expected emissions, and may be `emissions` itself.
        """

        def work(batch: HmmBatch) -> tuple[np.ndarray, Route]:
            batch.route.fetch(emissions)
            return batch.expect(transitions, LOG_Z if counts is None else ALL_COUNTS), batch.route

        loss, edges = chain.split_totals(self.batches.add_up(work, counts, sums), self.classes)
        return loss, edges[:, : self.classes]

    def decode(self, transitions: np.ndarray, emissions: np.ndarray) -> np.ndarray:
        """The Viterbi class of every token of the share."""

        def work(batch: Batch, prepared: HmmBatch) -> np.ndarray:
            scores, slots = log_scores(prepared.route.fetch(emissions)), prepared.route.local.slots
            return viterbi(batch.offsets, log_scores(transitions), scores, slots)

        return self.batches.label(work)


class StepwiseBaumWelch(Stepwise[HmmBatch]):
    """An E step in mini-batches, each of which is under the counts that those before have left."""

    def __init__(self, em: BaumWelch, text: TextShare, settings: BatchSettings) -> None:
        super().__init__(em.batches, RunningCounts(em.shards, text, em.classes), settings)
        self._em, self._sentences = em, text.sentences

    def expect(
        self, iteration: int, transitions: np.ndarray, emissions: np.ndarray, counts: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Like `BaumWelch.expect`, but it gives the running counts at the end of the pass."""
        if not self.done:
            self.counts.begin(emissions)
            self.edges = transitions * np.append(self.counts.sizes, self._sentences)[:, None]
        loss = self.run(iteration, self._update)
        counts[:] = self.counts.table
        return loss, self.edges

    def _update(self, batch: HmmBatch, step: float) -> float:
        self.counts.fetch(batch.route)
        totals = self._em.world.sum(batch.expect(transitions_from(self.edges))) / FIXED_ONE
        loss, edges = chain.split_totals(totals, self._em.classes)
        self.counts.blend(batch.route, step)
        if tokens := edges.sum():  # Sentences longer than a chunk can leave a batch empty.
            scaled = edges[:, : self._em.classes] * (self._em.batches.tokens / tokens)
            self.edges = (1 - step) * self.edges + step * scaled
        return loss


def transitions_from(counts: np.ndarray) -> np.ndarray:
    """The M step for A."""
    return np.maximum(normalised(counts + COUNT_FLOOR, axis=1), TRANSITION_FLOOR)


def _prepare(shards: Shards, items: np.ndarray, classes: int, batch: Batch) -> HmmBatch:
    route = Route(shards, items.take(batch.tokens)[:, None], padded(classes))
    return HmmBatch(batch.chunks, route, Trellis.of(batch.most_rows, classes))


@jit
def _expect(
    chunks: Chunks, trellis: Trellis, transitions: Transitions, items: SlotTables, want: int
) -> int:
    """Return this rank's loss in fixed point, and add up its expected counts if they are wanted."""
    loss = 0
    for index in range(len(chunks.bounds) - 1):
        chunk = chunk_at(chunks, index)
        _look_up(chunk.tokens, items, trellis.potentials)
        loss -= chain.fixed(chain.forward_backward(trellis, chunk, transitions, want))
        if want != LOG_Z:
            chain.add_posteriors(trellis.posteriors, chunk, items)
    return loss


@inner
def _look_up(tokens: np.ndarray, items: SlotTables, potentials: np.ndarray) -> None:
    """Set each row's potentials to the emissions of its token's item. Padding may have any."""
    for row, token in enumerate(tokens):
        prefetch_row(items.table, items.slots[chain.token_ahead(tokens, row), 0])
        slot = items.slots[np.uintp(max(token, 0)), 0]
        for column in range(0, potentials.shape[1], WIDTH):
            store(potentials, row, column, load(items.table, slot, column))
