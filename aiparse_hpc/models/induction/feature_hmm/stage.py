"""The `feature-hmm` model: L-BFGS on the loss of `softmaxes`, directly or inside EM."""

import numpy as np

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.lbfgs import Lbfgs
from aiparse_hpc.models.induction.em.baum_welch import StepwiseBaumWelch
from aiparse_hpc.models.induction.feature_hmm.softmaxes import Softmaxes
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.restarts import ViterbiRestart, ViterbiRestarts
from aiparse_hpc.models.induction.settings import FeatureHmmSettings
from aiparse_hpc.parallel.world import World

# The optimiser's limit on evaluations per line search, and the pairs that it keeps.
_LINE_SEARCH, _HISTORY = 20, 5
# The optimiser's iterations for fitting another model's labels.
_FIT_ITERATIONS = 40
# With more words than this, the stage pauses between the evaluations of an M step.
_MOST_UNBROKEN_WORDS = 20_000
# The standard deviation of the first weights, which must differ to tell the classes apart.
_START_SPREAD = 0.1


class FeatureHmm(ViterbiRestarts):
    """After another model, each restart first fits that model's labels."""

    def __init__(self, world: World, task: InductionTask, settings: FeatureHmmSettings) -> None:
        super().__init__(world, task, settings)
        self.settings = settings
        self.tally = world.broadcast(
            {k: v for k, v in task.start.items() if k.startswith("tally/")}
        )
        self.softmaxes = Softmaxes(self.team, self.text, task.classes, settings, self.breathe)
        width = padded(task.classes)
        self.optimiser = Lbfgs(self.softmaxes.shards, width, 0, settings.strength, _HISTORY)
        for number in self.numbers:
            kind = _StepwiseEm if settings.batches_of(self.text.tokens) > 1 else _Descent
            self.restarts[number] = kind(self, task.random("feature-hmm", number))


class _Descent(ViterbiRestart):
    def __init__(self, owner: FeatureHmm, random: np.random.Generator) -> None:
        self._owner = owner
        self._softmaxes = softmaxes = owner.softmaxes
        self._weights = softmaxes.shards.zeros(padded(softmaxes.classes))
        self._used = self._weights[: softmaxes.rows, : softmaxes.classes]
        self._used[:] = random.standard_normal(self._used.shape, np.float32) * _START_SPREAD

    def advance(self, iteration: int) -> tuple[float, int]:
        # A checkpoint in the middle of the iteration holds the weights from before it.
        weights = self._softmaxes.shards.zeros(self._weights.shape[1])
        weights[:] = self._weights
        result = self._improve(weights, iteration)
        self._weights[:] = weights
        return result

    def _improve(self, weights: np.ndarray, iteration: int) -> tuple[float, int]:
        owner, model = self._owner, self._softmaxes
        steps = owner.settings.optimiser_iterations
        if iteration == 0:
            self._fit_start(weights)
        if owner.settings.method == "gradient":
            result = owner.optimiser.minimise(model.marginal, weights, steps, _LINE_SEARCH)
            return result.value, result.evaluations
        loss = model.expect(weights)[0] + self._penalty(weights)
        self._maximise(weights, steps)
        return loss, 1

    def _fit_start(self, weights: np.ndarray) -> None:
        if tally := self._owner.tally:
            self._softmaxes.use_tally(tally)
            self._maximise(weights, _FIT_ITERATIONS)

    def _maximise(self, weights: np.ndarray, iterations: int) -> None:
        """The M step, which is long if the vocabulary is large."""

        def complete(weights: np.ndarray, gradient: np.ndarray) -> float:
            if self._softmaxes.words.rows > _MOST_UNBROKEN_WORDS:
                self._owner.breathe()
            return self._softmaxes.complete(weights, gradient)

        self._owner.optimiser.minimise(complete, weights, iterations, _LINE_SEARCH)

    def loss(self) -> float:
        return self._softmaxes.loss(self._weights) + self._penalty(self._weights)

    def _penalty(self, weights: np.ndarray) -> float:
        return self._owner.settings.strength * self._owner.optimiser.dot(weights, weights)

    def model(self) -> Arrays:
        return self._softmaxes.model(self._weights) if self._softmaxes.team.is_root else {}

    def decode(self) -> np.ndarray:
        return self._softmaxes.decode(self._weights)

    def state(self) -> Arrays:
        return {"weights": self._used}

    def restore(self, state: Arrays) -> None:
        self._used[:] = self._softmaxes.team.broadcast(state.get("weights"))


class _StepwiseEm(_Descent):
    """An iteration is an E step in mini-batches, and an M step."""

    def __init__(self, owner: FeatureHmm, random: np.random.Generator) -> None:
        super().__init__(owner, random)
        self._steps = StepwiseBaumWelch(owner.softmaxes.em, owner.text, owner.settings)
        self._has_fitted = False

    def _improve(self, weights: np.ndarray, iteration: int) -> tuple[float, int]:
        owner = self._owner
        if iteration == 0 and not self._has_fitted:
            self._fit_start(weights)
            self._weights[:], self._has_fitted = weights, True
        penalty = self._penalty(weights)
        loss = self._softmaxes.expect_stepwise(weights, self._steps, iteration)
        self._maximise(weights, owner.settings.optimiser_iterations)
        self._steps.end()
        return loss + penalty, 1

    def _maximise(self, weights: np.ndarray, iterations: int) -> None:
        """The counts of a large text differ so much in size that L-BFGS alone hardly fits them."""
        super()._maximise(weights, iterations)
        self._softmaxes.scale(weights, self._owner.settings.strength)

    @property
    def share_done(self) -> float:
        return self._steps.done / (self._steps.count + 1)

    def state(self) -> Arrays:
        return (
            super().state() | self._steps.state() | {"has_fitted": np.array(self._has_fitted + 0)}
        )

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._steps.restore(state)
        self._has_fitted = bool(self._softmaxes.team.broadcast(state.get("has_fitted")))
