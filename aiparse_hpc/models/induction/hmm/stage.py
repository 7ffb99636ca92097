"""The `hmm` model: Baum-Welch from several starts."""

from functools import partial

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.baum_welch import BaumWelch
from aiparse_hpc.models.induction.emissions import Categorical, Emissions, normalised
from aiparse_hpc.models.induction.gaussian import Gaussian
from aiparse_hpc.models.induction.handover import transition_arrays, transitions_of
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.models.induction.settings import HmmSettings
from aiparse_hpc.parallel.world import World


class Hmm(Restarts):
    """After another model, all restarts but the first disturb the transitions that it gives."""

    def __init__(self, world: World, task: InductionTask, settings: HmmSettings) -> None:
        super().__init__(world, task, settings)
        team, corpus, classes, vectors = self.team, task.corpus, task.classes, task.vectors
        start, items = world.broadcast(task.start), vectors.rows if vectors else task.words
        em = BaumWelch(team, corpus, items, classes)
        for number in self.numbers:
            emissions = (
                Gaussian(team, vectors, classes) if vectors else Categorical(team, items, classes)
            )
            # The entries are log-normal, because starts nearer to uniform sit on a plateau.
            draw = partial(task.random("hmm", number).standard_normal, dtype=np.float32)
            transitions = np.exp(draw((classes + 1, classes)))
            if start:
                transitions = transitions_of(start, corpus, classes) * transitions ** (number > 0)
                emissions.take_over(start if team.is_root else {})
            else:
                emissions.randomise(draw)
            self.restarts[number] = _EmRestart(em, normalised(transitions, 1), emissions)


class _EmRestart(Restart):
    def __init__(self, em: BaumWelch, transitions: np.ndarray, emissions: Emissions) -> None:
        self._em, self._transitions, self._emissions = em, transitions, emissions

    def advance(self, iteration: int) -> tuple[float, int]:
        loss, self._transitions = self._em.step(self._transitions, self._emissions)
        return loss, 1

    def loss(self) -> float:
        loss, _ = self._em.expect(self._transitions, self._emissions.table, None)
        return loss - self._emissions.log_offset

    def model(self) -> Arrays:
        labels = self._em.decode(self._transitions, self._emissions.table)
        return self.state() | {"labels": labels}

    def state(self) -> Arrays:
        return transition_arrays(self._transitions) | self._emissions.arrays()

    def restore(self, state: Arrays) -> None:
        transitions = np.vstack([state["transitions"], state["start"]]) if state else None
        self._transitions = self._em.world.broadcast(transitions)
        self._emissions.restore(state)
