"""The E step and the decoding of a first-order HMM, shared among the ranks of a world."""

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, load, store
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.models.induction.emissions import log_scores
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures import chain
from aiparse_hpc.structures.chain import Scratch, Transitions
from aiparse_hpc.structures.chunks import Chunks, Share
from aiparse_hpc.structures.viterbi import viterbi


class BaumWelch:
    """Token t is item `items[t]`. Tables of emissions are this rank's rows, one per item."""

    def __init__(self, world: World, corpus: Corpus, items: np.ndarray, classes: int) -> None:
        self._world, self._classes, self._width = world, classes, padded(classes)
        self.shards = Shards(world, int(items.max()) + 1)
        self._share = share = Share(corpus, world)
        self._route = Route(self.shards, items[share.tokens, None], self._width)
        self._scratch = Scratch.of(share.most_rows, classes)
        self._tables = aligned_zeros((2, share.most_rows, self._width))

    def expect(
        self, transitions: np.ndarray, emissions: np.ndarray, counts: np.ndarray | None
    ) -> tuple[float, np.ndarray]:
        """The negative log-likelihood and, unless `counts` is None, the expected transitions.

        `counts` receives the expected emissions, and may be `emissions` itself.
        """
        route = self._route
        sums = np.zeros((self._classes + 2, self._width), np.int64)
        sums[-1, 0] = _expect(
            self._share.chunks,
            Transitions.of(transitions),
            route.fetch(emissions),
            route.slots,
            self._scratch,
            self._tables,
            counts is not None,
            sums,
            route.counts,
        )
        if counts is not None:
            route.collect(counts)
        totals = self._world.sum(sums) / FIXED_ONE
        return float(totals[-1, 0]), totals[:-1, : self._classes]

    def decode(self, transitions: np.ndarray, emissions: np.ndarray) -> np.ndarray:
        """The Viterbi class of every token, on the root."""
        scores = log_scores(self._route.fetch(emissions))
        labels = viterbi(self._share.offsets, log_scores(transitions), scores, self._route.slots)
        return self._world.gather_rows(labels)


@inner
def _expect(
    chunks: Chunks,
    transitions: Transitions,
    emissions: np.ndarray,
    words: np.ndarray,
    scratch: Scratch,
    tables: np.ndarray,
    count: bool,
    edge_counts: np.ndarray,
    word_counts: np.ndarray,
) -> np.int64:
    potentials, posteriors = tables[0], tables[1]
    loss = np.int64(0)
    for chunk in range(len(chunks.bounds) - 1):
        start, stop = chunks.bounds[chunk], chunks.bounds[chunk + 1]
        tokens, kinds = chunks.tokens[start:stop], chunks.kinds[start:stop]
        for row, token in enumerate(tokens):
            word = words[max(token, 0), 0]
            for column in range(0, potentials.shape[1], WIDTH):
                store(potentials, row, column, load(emissions, word, column))
        loss -= chain.fixed(chain.forward(potentials, kinds, transitions, scratch))
        if count:
            chain.backward(potentials, kinds, transitions, scratch, posteriors, edge_counts)
            chain.add_posteriors(posteriors, tokens, words, word_counts)
    return loss
