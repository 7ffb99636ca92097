"""The CRF autoencoder's loss and its statistics (Ammar, Dyer and Smith 2014), over all ranks.

    Z(x) = sum over y of exp(lambda . f(x, y))
    C(x) = sum over y of exp(lambda . f(x, y)) * product over i of theta[x_i | y_i]
    loss = sum over sentences of log Z - log C
    gradient = E[f] under p(y | x) - E[f] under the posterior, which includes theta

The weights lambda are one sharded table: K + 1 rows of transitions, then a row per attribute.
"""

import numpy as np

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.models.induction.emissions import Emissions, log_scores
from aiparse_hpc.models.induction.latent_crf.passes import BOTH, CLAMPED, FREE, CrfTables, expect
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import ALL_COUNTS, LOG_Z, POSTERIORS, Transitions, sum_over_ranks
from aiparse_hpc.structures.chunks import Share
from aiparse_hpc.structures.viterbi import viterbi


class Autoencoder:
    """Attributes that occur `too_rare` times or fewer get no weights. Under L1 most are zero."""

    def __init__(
        self,
        world: World,
        corpus: Corpus,
        templates: Templates,
        theta: Emissions,
        too_rare: float = 0,
        is_sparse: bool = False,
    ) -> None:
        self._theta, classes = theta, theta.classes
        self._world, self._classes, self._tokens = world, classes, corpus.tokens
        self._learns_transitions = "transition" in templates.names
        self.width = padded(classes)
        self._share = share = Share(corpus, world)
        words = Column(corpus["form"].values, corpus["form"].ids[share.tokens])

        self._attributes = Attributes(templates, words, share.offsets, world)
        occurrences = world.sum(self._attributes.occurrences().astype(np.int32))
        self._kept = np.flatnonzero(occurrences > too_rare)
        edges = np.arange(classes + 1, dtype=np.int32)
        used = self._attributes.renumbered(self._kept, len(edges) + np.arange(len(self._kept)))
        self.weight_shards = Shards(world, len(edges) + len(self._kept))
        self._route = Route(self.weight_shards, np.append(edges, used), self.width)
        self._bring = self._route.fetch_sparse if is_sparse else self._route.fetch
        self._own_edges = np.flatnonzero(self.weight_shards.own_rows < len(edges))
        self._edge_slots, slots = np.split(self._route.local.slots, [len(edges)])
        features = self._route.local._replace(slots=slots.reshape(used.shape))

        items = theta.items[share.tokens, None]
        self._word_route = Route(theta.shards, items, theta.table.shape[1])
        self._tables = CrfTables.of(features, self._word_route.local, share.most_rows, classes)

    def names(self, rows: np.ndarray) -> np.ndarray:
        """The attribute at each of some ascending rows of the weights."""
        return self._attributes.names(self._kept[rows - self._classes - 1])

    def fetch_theta(self) -> None:
        """Call whenever theta has changed."""
        self._word_route.fetch(self._theta.table)

    def loss(self, weights: np.ndarray, gradient: np.ndarray | None = None) -> float:
        """If no gradient is asked for, there are no backward passes and no counts to exchange."""
        return self._expect(weights, BOTH, gradient) - self._theta.log_offset

    def log_z(self, weights: np.ndarray, expectations: np.ndarray) -> float:
        """Also gives the features' expectations under p(y | x)."""
        return self._expect(weights, FREE, expectations)

    def log_c(self, weights: np.ndarray, expectations: np.ndarray) -> float:
        """Also gives the features' expectations under the posterior, theta included."""
        return self._expect(weights, CLAMPED, expectations) + self._theta.log_offset

    def update_theta(self, weights: np.ndarray) -> None:
        """One EM update."""
        self._run(weights, CLAMPED, POSTERIORS)
        self._word_route.collect(self._theta.table)
        self._theta.maximise()
        self.fetch_theta()

    def decode(self, weights: np.ndarray) -> np.ndarray:
        """The Viterbi class of every token, theta included, on the root."""
        transitions = self._fetch(weights)
        words, features = self._tables.words, self._tables.features
        offsets, theta = self._share.offsets, log_scores(words.table)
        labels = viterbi(offsets, transitions, theta, words.slots, features.table, features.slots)
        return self._world.gather_rows(labels)

    def _fetch(self, weights: np.ndarray) -> np.ndarray:
        """Bring in the rows that this rank uses, and return the transition weights."""
        return self._bring(weights)[self._edge_slots, : self._classes]

    def _expect(self, weights: np.ndarray, passes: int, table: np.ndarray | None) -> float:
        """The value of some passes. Their expectations go to `table`, if there is one."""
        value, edges = self._run(weights, passes, LOG_Z if table is None else ALL_COUNTS)
        if table is not None:
            self._route.collect(table)
            if self._learns_transitions:
                table[self._own_edges] = edges[self.weight_shards.own_rows[self._own_edges]]
        return value

    def _run(self, weights: np.ndarray, passes: int, want: int) -> tuple[float, np.ndarray]:
        """Run `passes.expect` on all ranks. Return its value and its expected transitions."""
        scores = self._fetch(weights).astype(np.float64)
        greatest, tables = scores.max(), self._tables
        transitions = Transitions.of(np.exp(scores - greatest))
        own = expect(self._share.chunks, tables, transitions, passes, want)
        edges = tables.free.edge_counts
        edges += -tables.clamped.edge_counts if passes == BOTH else tables.clamped.edge_counts
        tables.clamped.edge_counts.fill(0)
        value, edges = sum_over_ranks(self._world, own, edges)
        # Every token has one transition, so their divisor cancels between the two passes.
        return float(value + (0 if passes == BOTH else greatest * self._tokens)), edges
