"""One EM iteration of a first-order HMM, shared among the ranks of a world."""

from dataclasses import dataclass

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, load, store
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World
from aiparse_hpc.tagging import chain
from aiparse_hpc.tagging.chain import TRANSITION_FLOOR, Scratch, Transitions
from aiparse_hpc.tagging.chunks import Chunks, Share
from aiparse_hpc.tagging.emissions import COUNT_FLOOR, normalise_counts, normalised


@dataclass
class Parameters:
    transitions: np.ndarray  # (K + 1, K): p(class | previous class), the start last.
    emissions: np.ndarray  # This rank's rows of p(word | class), padded.


class BaumWelch:
    def __init__(self, world: World, corpus: Corpus, classes: int) -> None:
        self._world, self._classes = world, classes
        self.width = padded(classes)
        self.shards = Shards(world, len(corpus["form"].values))
        self._share = share = Share(corpus, world)
        self._route = Route(self.shards, corpus["form"].ids[share.tokens, None], self.width)
        self._scratch = Scratch.of(share.most_rows, classes)
        self._tables = aligned_zeros((2, share.most_rows, self.width))

    def random_start(self, random: np.random.Generator) -> Parameters:
        """Log-normal entries: starts nearer to uniform sit on a plateau."""
        transitions, emissions = (
            np.exp(random.standard_normal((rows, self._classes), np.float32))
            for rows in (self._classes + 1, self.shards.rows)
        )
        own = self.shards.select(normalised(emissions, 0), self.width)
        return Parameters(normalised(transitions, 1), own)

    def expect(self, parameters: Parameters, count: bool = True) -> tuple[int, np.ndarray]:
        """The negative log-likelihood and the transition counts, in fixed point.

        Emission counts are left in the route.
        """
        route = self._route
        sums = np.zeros((self._classes + 2, self.width), np.int64)
        sums[-1, 0] = _expect(
            self._share.chunks,
            Transitions.of(parameters.transitions),
            route.fetch(parameters.emissions),
            route.slots,
            self._scratch,
            self._tables,
            count,
            sums,
            route.counts,
        )
        sums = self._world.sum(sums)
        return int(sums[-1, 0]), sums[:-1, : self._classes]

    def improve(self, parameters: Parameters) -> int:
        """One EM update in place. Returns the loss before it, in fixed point."""
        loss, edges = self.expect(parameters)
        transitions = normalised(edges / FIXED_ONE + COUNT_FLOOR, 1)
        parameters.transitions = np.maximum(transitions, TRANSITION_FLOOR)
        self._route.collect(parameters.emissions)
        normalise_counts(self.shards, parameters.emissions)
        return loss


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
