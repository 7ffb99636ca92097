"""EM for a first-order HMM (Baum and Welch; see Rabiner 1989), shared among the ranks of a world.

    p(x) = sum over y of the product over t of A[y[t - 1], y[t]] * B[x[t], y[t]]
    E step: a[j, k] and b[w, k] are the expected counts of transitions and emissions, given x
    M step: A[j, k] = a[j, k] / sum of a[j, :], and B[w, k] = b[w, k] / sum of b[:, k]

A is (K + 1, K) with the start last, and every rank holds it. B has a row per item, such as a word,
and each rank owns some rows. Gaussian classes have another M step for B (see `gaussian`).
"""

import numpy as np

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.models.induction.emissions import COUNT_FLOOR, Emissions, log_scores, normalised
from aiparse_hpc.parallel.rows import Route, Shards, SlotTables
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures import chain
from aiparse_hpc.structures.chain import ALL_COUNTS, LOG_Z, TRANSITION_FLOOR, Transitions, Trellis
from aiparse_hpc.structures.chunks import Chunks, Share, chunk_at
from aiparse_hpc.structures.viterbi import viterbi


class BaumWelch:
    """Token t is item `items[t]`. Tables of emissions are this rank's rows, one per item."""

    def __init__(self, world: World, corpus: Corpus, items: np.ndarray, classes: int) -> None:
        self.world, self._classes = world, classes
        self.shards = Shards(world, int(items.max()) + 1)
        self._share = share = Share(corpus, world)
        self._route = Route(self.shards, items[share.tokens, None], padded(classes))
        self._trellis = Trellis.of(share.most_rows, classes)

    def step(self, transitions: np.ndarray, emissions: Emissions) -> tuple[float, np.ndarray]:
        """One EM step. Update the emissions; return the loss before, and the new transitions."""
        loss, edges = self.expect(transitions, emissions.table, counts=emissions.table)
        loss -= emissions.log_offset
        emissions.maximise()
        return loss, np.maximum(normalised(edges + COUNT_FLOOR, axis=1), TRANSITION_FLOOR)

    def expect(
        self, transitions: np.ndarray, emissions: np.ndarray, counts: np.ndarray | None
    ) -> tuple[float, np.ndarray]:
        """The E step. Return -log p(x) and, unless `counts` is None, the expected transitions.

        `counts` receives the expected emissions, and may be `emissions` itself.
        """
        route, trellis, want = self._route, self._trellis, LOG_Z if counts is None else ALL_COUNTS
        route.fetch(emissions)
        own = _expect(self._share.chunks, trellis, Transitions.of(transitions), route.local, want)
        if counts is not None:
            route.collect(counts)
        loss, edges = chain.sum_over_ranks(self.world, own, trellis.edge_counts)
        return loss, edges[:, : self._classes]

    def decode(self, transitions: np.ndarray, emissions: np.ndarray) -> np.ndarray:
        """The Viterbi class of every token, on the root."""
        scores, slots = log_scores(self._route.fetch(emissions)), self._route.local.slots
        labels = viterbi(self._share.offsets, log_scores(transitions), scores, slots)
        return self.world.gather_rows(labels)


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
        slot = np.uintp(items.slots[max(token, 0), 0])
        for k in range(potentials.shape[1]):
            potentials[row, k] = items.table[slot, k]
