"""The CRF autoencoder's loss and its statistics (Ammar, Dyer and Smith 2014), over all ranks.

    Z(x) = sum over y of exp(lambda . f(x, y))
    C(x) = sum over y of exp(lambda . f(x, y)) * product over i of theta[x_i | y_i]
    loss = sum over sentences of log Z - log C
    gradient = E[f] under p(y | x) - E[f] under the posterior, which includes theta

The weights lambda are one sharded table: K + 1 rows of transitions, then a row per attribute.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.models.induction.em.batches import Batches
from aiparse_hpc.models.induction.em.emissions import Emissions
from aiparse_hpc.models.induction.em.stepwise import RunningCounts
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.latent_crf.passes import (
    BOTH,
    CLAMPED,
    EVERYTHING,
    FREE,
    CrfTables,
    expect,
)
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.structures import chain
from aiparse_hpc.structures.chain import ALL_COUNTS, LOG_Z, POSTERIORS, Transitions
from aiparse_hpc.structures.chunks import Batch, Chunks
from aiparse_hpc.structures.viterbi import log_scores, viterbi


class CrfBatch(NamedTuple):
    chunks: Chunks
    weight_route: Route
    word_route: Route
    edge_slots: np.ndarray  # Where the weight route puts the rows of the transitions.
    tables: CrfTables

    def expect(self, edge_weights: np.ndarray, passes: int, want: int) -> np.ndarray:
        """This rank's `chain.take_totals`, under the tables that the routes have fetched.

        The transitions' potentials are divided by the greatest of them.
        """
        scores, tables = edge_weights.astype(np.float64), self.tables
        transitions = Transitions.of(np.exp(scores - scores.max()))
        own = expect(self.chunks, tables, transitions, passes, want)
        edges = tables.free.edge_counts
        edges += -tables.clamped.edge_counts if passes == BOTH else tables.clamped.edge_counts
        tables.clamped.edge_counts.fill(0)
        return chain.take_totals(own, edges)


class BatchResult(NamedTuple):
    value: float
    rows: np.ndarray  # Those of this rank's weights that any rank has used.
    expectations: np.ndarray


class Autoencoder:
    """Attributes that occur `too_rare` times or fewer get no weights. Under L1 most are zero."""

    def __init__(
        self,
        task: InductionTask,
        templates: Templates,
        theta: Emissions,
        too_rare: float = 0,
        is_sparse: bool = False,
        breathe: Callable[[], None] = lambda: None,
    ) -> None:
        self._theta, self._text, self._items = theta, task.text, task.items(task.text)
        world, classes, corpus = theta.shards.world, theta.classes, task.text.corpus
        self._classes, self.width = classes, padded(classes)
        self._learns_transitions = "transition" in templates.names

        self._attributes = Attributes(templates, corpus["form"], corpus.offsets, world)
        occurrences = np.zeros(self._attributes.count + 1, np.int64)
        for _, stretch in task.text.stretches():
            ids = self._attributes.of_sentences(stretch["form"].ids, stretch.offsets)
            np.add.at(occurrences, ids.ravel(), 1)
        occurrences = world.sum(occurrences[:-1])
        self._kept = np.flatnonzero(occurrences > too_rare)
        self._rows = np.full(len(occurrences) + 1, -1, np.int32)
        self._rows[self._kept] = classes + 1 + np.arange(len(self._kept))
        # How many tokens use each row of the weights.
        self.uses = np.append(np.full(classes + 1, task.text.tokens), occurrences[self._kept])
        self.weight_shards = Shards(world, classes + 1 + len(self._kept))
        self._own_edges = np.flatnonzero(self.weight_shards.own_rows <= classes)

        self.batches = Batches(world, task.text, classes, self._prepare, breathe)
        self._is_sparse = is_sparse and self.batches.is_one_round
        # The route that has fetched the present theta, if any has.
        self._has_theta: Route | None = None

    def _prepare(self, batch: Batch) -> CrfBatch:
        self._has_theta = None
        words = self._text.corpus["form"].ids.take(batch.tokens)
        ids = self._attributes.of_sentences(words, batch.offsets)
        edges = np.arange(self._classes + 1, dtype=np.int32)
        route = Route(self.weight_shards, np.append(edges, self._rows[ids]), self.width)
        edge_slots, slots = np.split(route.local.slots, [len(edges)])
        features = route.local._replace(slots=slots.reshape(ids.shape))
        items = self._items.take(batch.tokens)[:, None]
        word_route = Route(self._theta.shards, items, self._theta.table.shape[1])
        return CrfBatch(
            chunks=batch.chunks,
            weight_route=route,
            word_route=word_route,
            edge_slots=edge_slots,
            tables=CrfTables.of(features, word_route.local, batch.most_rows, self._classes),
        )

    def names(self, rows: np.ndarray) -> np.ndarray:
        """The attribute at each of some ascending rows of the weights."""
        return self._attributes.names(self._kept[rows - self._classes - 1])

    def note_new_theta(self) -> None:
        """Call whenever theta has changed."""
        self._has_theta = None

    def loss(self, weights: np.ndarray, gradient: np.ndarray | None = None) -> float:
        """If no gradient is asked for, there are no backward passes and no counts to exchange."""
        return self._expect(weights, BOTH, gradient) - self._theta.log_offset

    def log_z(self, weights: np.ndarray, expectations: np.ndarray) -> float:
        """Also gives the features' expectations under p(y | x)."""
        return self._expect(weights, FREE, expectations)

    def log_c(self, weights: np.ndarray, expectations: np.ndarray) -> float:
        """Also gives the features' expectations under the posterior, theta included."""
        return self._expect(weights, CLAMPED, expectations) + self._theta.log_offset

    def on_batch(
        self, batch: CrfBatch, weights: np.ndarray, passes: int, theta: RunningCounts | None = None
    ) -> BatchResult:
        """Some passes over one mini-batch. Given `theta`, the word route gains the posteriors."""
        if theta:
            theta.fetch(batch.word_route)
            self._has_theta = batch.word_route
        want, world = EVERYTHING if theta else ALL_COUNTS, self.weight_shards.world
        own = batch.expect(self._fetch(batch, weights), passes, want)
        value, edges = chain.split_totals(world.sum(own) / FIXED_ONE, self._classes)
        rows, expectations = batch.weight_route.collect_used()
        if self._learns_transitions:
            places = np.searchsorted(rows, self._own_edges)
            expectations[places] = edges[self.weight_shards.own_rows[self._own_edges]]
        return BatchResult(value=value, rows=rows, expectations=expectations)

    def update_theta(self, weights: np.ndarray) -> None:
        """One EM update."""

        def work(batch: CrfBatch) -> tuple[np.ndarray, Route]:
            return batch.expect(self._fetch(batch, weights), CLAMPED, POSTERIORS), batch.word_route

        self.batches.add_up(work, self._theta.table)
        self._theta.maximise()
        self.note_new_theta()

    def decode(self, weights: np.ndarray) -> np.ndarray:
        """The Viterbi class of every token of the share, theta included."""

        def work(batch: Batch, prepared: CrfBatch) -> np.ndarray:
            edges = self._fetch(prepared, weights)
            words, features = prepared.tables.words, prepared.tables.features
            theta = log_scores(words.table)
            return viterbi(batch.offsets, edges, theta, words.slots, features.table, features.slots)

        return self.batches.label(work)

    def _fetch(self, batch: CrfBatch, weights: np.ndarray) -> np.ndarray:
        """Bring in the rows that this rank uses, and return the transition weights."""
        if self._has_theta is not batch.word_route:
            batch.word_route.fetch(self._theta.table)
            self._has_theta = batch.word_route
        route = batch.weight_route
        table = route.fetch_sparse(weights) if self._is_sparse else route.fetch(weights)
        return table[batch.edge_slots, : self._classes]

    def _expect(self, weights: np.ndarray, passes: int, table: np.ndarray | None) -> float:
        """The value of some passes. Their expectations go to `table`, if there is one."""
        want, greatest = LOG_Z if table is None else ALL_COUNTS, 0.0

        def work(batch: CrfBatch) -> tuple[np.ndarray, Route]:
            nonlocal greatest
            edge_weights = self._fetch(batch, weights)
            greatest = float(edge_weights.max())
            return batch.expect(edge_weights, passes, want), batch.weight_route

        value, edges = chain.split_totals(self.batches.add_up(work, table), self._classes)
        if table is not None and self._learns_transitions:
            table[self._own_edges] = edges[self.weight_shards.own_rows[self._own_edges]]
        # Every token has one transition, so their divisor cancels between the two passes.
        return value + (0 if passes == BOTH else greatest * self._text.tokens)
