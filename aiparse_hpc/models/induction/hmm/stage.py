"""The `hmm` model: Baum-Welch from several starts."""

from functools import partial

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.em.batches import Sums
from aiparse_hpc.models.induction.em.baum_welch import (
    BaumWelch,
    StepwiseBaumWelch,
    transitions_from,
)
from aiparse_hpc.models.induction.em.emissions import Categorical, Emissions, normalised
from aiparse_hpc.models.induction.em.gaussian import Gaussian
from aiparse_hpc.models.induction.handover import transition_arrays, transitions_of
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.restarts import MOST_TEAM_TOKENS, ViterbiRestart, ViterbiRestarts
from aiparse_hpc.models.induction.settings import HmmSettings
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.world import World

# A restart's parameters. Those of the best restart are in the model, so the state leaves them out.
_TABLES = ("transitions", "start", "emissions", "means", "variances")


class Hmm(ViterbiRestarts):
    """After another model, all restarts but the first disturb the transitions that it gives."""

    def __init__(self, world: World, task: InductionTask, settings: HmmSettings) -> None:
        super().__init__(world, task, settings)
        team, text, classes, vectors = self.team, self.text, task.classes, task.vectors
        start = self.start_for_team()
        given = world.broadcast(transitions_of(task.start) if task.start else None)
        shards = Shards(team, int(vectors.rows.max()) + 1 if vectors else len(text.words))
        em = BaumWelch(shards, text, task.items(text), classes, self.breathe)
        for number in self.numbers:
            emissions = (
                Gaussian(team, vectors, classes)
                if vectors
                else Categorical(team, shards.rows, classes)
            )
            # The entries are log-normal, because starts nearer to uniform sit on a plateau.
            draw = partial(task.random("hmm", number).standard_normal, dtype=np.float32)
            transitions = np.exp(draw((classes + 1, classes)))
            if given is not None:
                transitions = given * transitions ** (number > 0)
                emissions.take_over(start)
            elif isinstance(emissions, Categorical) and text.tokens > MOST_TEAM_TOKENS:
                emissions.randomise_stripes(partial(task.random, "hmm stripes", number))
            else:
                emissions.randomise(draw)
            start_tables = (em, normalised(transitions, 1), emissions)
            self.restarts[number] = (
                _StepwiseRestart(*start_tables, StepwiseBaumWelch(em, text, settings))
                if settings.batches_of(text.tokens) > 1
                else _EmRestart(*start_tables)
            )

    def state(self) -> Arrays:
        others = {n: restart for n, restart in self.restarts.items() if n != self.best}
        tables = {f"{n}/{name}": a for n, own in others.items() for name, a in own.model().items()}
        return super().state() | self._gather(tables)

    def restore(self, model: Arrays, state: Arrays) -> None:
        best = np.argmin(model["restart_losses"]) if model else None
        in_model = {f"{best}/{name}": model[name] for name in _TABLES if name in model}
        super().restore(model, in_model | state)


class _EmRestart(ViterbiRestart):
    """Its `state` lacks the tables of its `model`, which the stage adds."""

    def __init__(self, em: BaumWelch, transitions: np.ndarray, emissions: Emissions) -> None:
        self._em, self._transitions, self._emissions = em, transitions, emissions
        self._sums = Sums()

    def advance(self, iteration: int) -> tuple[float, int]:
        loss, self._transitions = self._em.step(self._transitions, self._emissions, self._sums)
        return loss, 1

    def loss(self) -> float:
        loss, _ = self._em.expect(self._transitions, self._emissions.table, None)
        return loss - self._emissions.log_offset

    def model(self) -> Arrays:
        return transition_arrays(self._transitions) | self._emissions.arrays()

    def decode(self) -> np.ndarray:
        return self._em.decode(self._transitions, self._emissions.table)

    @property
    def share_done(self) -> float:
        return self._sums.batches / self._em.batches.count

    def state(self) -> Arrays:
        return self._sums.arrays(self._em.shards, self._em.classes)

    def restore(self, state: Arrays) -> None:
        transitions = np.vstack([state["transitions"], state["start"]]) if state else None
        self._transitions = self._em.world.broadcast(transitions)
        self._emissions.restore(state)
        self._sums = Sums.restored(state, self._em.shards, self._em.classes)


class _StepwiseRestart(_EmRestart):
    def __init__(
        self, em: BaumWelch, transitions: np.ndarray, emissions: Emissions, steps: StepwiseBaumWelch
    ) -> None:
        super().__init__(em, transitions, emissions)
        self._steps = steps

    def advance(self, iteration: int) -> tuple[float, int]:
        table = self._emissions.table
        loss, edges = self._steps.expect(iteration, self._transitions, table, counts=table)
        self._transitions = transitions_from(edges)
        self._emissions.maximise()
        self._steps.end()
        return loss, 1

    @property
    def share_done(self) -> float:
        return self._steps.done / self._steps.count

    def state(self) -> Arrays:
        return self._steps.state()

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._steps.restore(state)
