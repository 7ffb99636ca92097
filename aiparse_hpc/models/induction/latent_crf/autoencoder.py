"""The CRF autoencoder's loss and its statistics (Ammar, Dyer and Smith 2014), over all ranks.

    Z(x) = sum over y of exp(lambda . f(x, y))
    C(x) = sum over y of exp(lambda . f(x, y)) * product over i of theta[x_i | y_i]
    loss = sum over sentences of log Z - log C

The weights lambda are one sharded table: K + 1 rows of transitions, then a row per attribute.
"""

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns, padded
from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.models.induction.emissions import Emissions, log_scores
from aiparse_hpc.models.induction.latent_crf.passes import Rows, expect
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import Scratch, Transitions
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
        self._edge_slots = self._route.slots[: len(edges)]
        slots = self._route.slots[len(edges) :].reshape(used.shape)
        self._features = Rows(slots, self._route.table, self._route.counts)
        self._own_edges = np.flatnonzero(self.weight_shards.own_rows < len(edges))

        items = theta.items[share.tokens, None]
        self._word_route = route = Route(theta.shards, items, theta.table.shape[1])
        self._words = Rows(route.slots, route.table, route.counts)

        self._mask = pad_columns(np.zeros((1, classes)), -1e30)
        self._scratch = Scratch.of(share.most_rows, classes)
        self._tables = aligned_zeros((4, share.most_rows, self.width))

    def names(self, rows: np.ndarray) -> np.ndarray:
        """The attribute at each of some ascending rows of the weights."""
        return self._attributes.names(self._kept[rows - self._classes - 1])

    def fetch_theta(self) -> None:
        """Call whenever theta has changed."""
        self._word_route.fetch(self._theta.table)

    def loss(self, weights: np.ndarray, gradient: np.ndarray) -> float:
        value, free, clamped = self._expect(weights, free=True, clamp=True)
        self._collect(gradient, free - clamped)
        return value - self._theta.log_offset

    def loss_alone(self, weights: np.ndarray) -> float:
        """Spares the ranks the exchange of their counts."""
        value = self._expect(weights, free=True, clamp=True)[0]
        self._route.counts.fill(0)
        return value - self._theta.log_offset

    def log_z(self, weights: np.ndarray, expectations: np.ndarray) -> float:
        """Also gives the features' expectations under p(y | x)."""
        value, free, _ = self._expect(weights, free=True, clamp=False)
        self._collect(expectations, free)
        return value

    def log_c(self, weights: np.ndarray, expectations: np.ndarray) -> float:
        """Also gives the features' expectations under the posterior, theta included."""
        value, _, clamped = self._expect(weights, free=False, clamp=True)
        self._collect(expectations, clamped)
        return value + self._theta.log_offset

    def update_theta(self, weights: np.ndarray) -> None:
        """One EM update."""
        self._expect(weights, free=False, clamp=True, count_words=True)
        self._word_route.collect(self._theta.table)
        self._theta.maximise()
        self.fetch_theta()

    def decode(self, weights: np.ndarray) -> np.ndarray:
        """The Viterbi class of every token, theta included, on the root."""
        transitions = self._fetch(weights)
        words, features = self._words, self._features
        labels = viterbi(
            self._share.offsets,
            transitions,
            log_scores(words.table),
            words.slots,
            features.table,
            features.slots,
        )
        return self._world.gather_rows(labels)

    def _fetch(self, weights: np.ndarray) -> np.ndarray:
        """Bring in the rows that this rank uses, and return the transition weights."""
        return self._bring(weights)[self._edge_slots, : self._classes]

    def _expect(
        self, weights: np.ndarray, free: bool, clamp: bool, count_words: bool = False
    ) -> tuple[float, np.ndarray, np.ndarray]:
        transitions = self._fetch(weights).astype(np.float64)
        greatest = transitions.max()
        sums = np.zeros((2, self._classes + 2, self.width), np.int64)
        sums[0, -1, 0] = expect(
            self._share.chunks,
            Transitions.of(np.exp(transitions - greatest)),
            self._mask,
            self._features,
            self._words,
            free,
            clamp,
            count_words,
            self._scratch,
            self._tables,
            sums,
        )
        totals = self._world.sum(sums) / FIXED_ONE
        shift = 0 if free and clamp else greatest * self._tokens
        return float(totals[0, -1, 0] + shift), totals[0, :-1], totals[1, :-1]

    def _collect(self, table: np.ndarray, edges: np.ndarray) -> None:
        self._route.collect(table)
        if self._learns_transitions:
            table[self._own_edges] = edges[self.weight_shards.own_rows[self._own_edges]]
