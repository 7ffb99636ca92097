"""The `hmm` model: Baum-Welch from several starts."""

from collections.abc import Callable

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.baum_welch import BaumWelch
from aiparse_hpc.models.induction.emissions import COUNT_FLOOR, Categorical, Emissions, normalised
from aiparse_hpc.models.induction.gaussian import Gaussian
from aiparse_hpc.models.induction.handover import transitions_of
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.models.induction.settings import HmmSettings
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import TRANSITION_FLOOR


class Hmm(Restarts):
    """With a `start`, which the root holds, all restarts but the first disturb its transitions."""

    def __init__(
        self,
        world: World,
        corpus: Corpus,
        classes: int,
        seed: int,
        settings: HmmSettings,
        start: Arrays,
        vectors: TokenVectors | None = None,
    ) -> None:
        super().__init__(world, corpus, classes, seed, settings)
        start, words = world.broadcast(start), corpus["form"].ids
        chain = BaumWelch(self.team, corpus, vectors.rows if vectors else words, classes)
        for number in self.numbers:
            emissions: Emissions = (
                Gaussian(self.team, vectors, classes)
                if vectors
                else Categorical(self.team, words, classes)
            )
            # Log-normal entries: starts nearer to uniform sit on a plateau.
            draw = _normal(self.random("hmm", number))
            transitions = np.exp(draw((classes + 1, classes)))
            if start:
                transitions = transitions_of(start, corpus, classes) * transitions ** (number > 0)
                emissions.take_over(start if self.team.is_root else {})
            else:
                emissions.randomise(draw)
            self.restarts[number] = _Em(chain, normalised(transitions, 1), emissions)


def _normal(random: np.random.Generator) -> Callable[[tuple[int, ...]], np.ndarray]:
    return lambda shape: random.standard_normal(shape, np.float32)


class _Em(Restart):
    def __init__(self, chain: BaumWelch, transitions: np.ndarray, emissions: Emissions) -> None:
        self._chain, self._transitions, self._emissions = chain, transitions, emissions

    def advance(self, iteration: int) -> tuple[float, int]:
        """The objective is the loss before the update."""
        emissions = self._emissions
        loss, edges = self._chain.expect(self._transitions, emissions.table, emissions.table)
        loss -= emissions.log_offset
        self._transitions = np.maximum(normalised(edges + COUNT_FLOOR, 1), TRANSITION_FLOOR)
        emissions.maximise()
        return loss, 1

    def loss(self) -> float:
        loss, _ = self._chain.expect(self._transitions, self._emissions.table, None)
        return loss - self._emissions.log_offset

    def model(self) -> Arrays:
        labels = self._chain.decode(self._transitions, self._emissions.table)
        return self.state() | {"labels": labels}

    def state(self) -> Arrays:
        transitions = {"transitions": self._transitions[:-1], "start": self._transitions[-1]}
        return transitions | self._emissions.arrays()

    def restore(self, state: Arrays) -> None:
        transitions = np.vstack([state["transitions"], state["start"]]) if state else None
        self._transitions = self._chain.shards.world.broadcast(transitions)
        self._emissions.restore(state)
