"""The `latent-crf` model in mini-batches: stepwise EM for theta, and AdaGrad for lambda."""

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.lbfgs import Minimum
from aiparse_hpc.models.induction.em.stepwise import RunningCounts, Stepwise
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.latent_crf.adagrad import AdaGrad
from aiparse_hpc.models.induction.latent_crf.autoencoder import CrfBatch
from aiparse_hpc.models.induction.latent_crf.passes import BOTH, CLAMPED, FREE
from aiparse_hpc.models.induction.latent_crf.stage import LatentCrf
from aiparse_hpc.models.induction.settings import CrfSettings
from aiparse_hpc.parallel.world import World


def latent_crf(world: World, task: InductionTask, settings: CrfSettings) -> LatentCrf:
    kind = MiniBatchCrf if settings.batches_of(task.text.tokens) > 1 else LatentCrf
    return kind(world, task, settings)


class MiniBatchCrf(LatentCrf):
    """An iteration is one pass, in which each batch updates both theta and the weights."""

    def __init__(self, world: World, task: InductionTask, settings: CrfSettings) -> None:
        super().__init__(world, task, settings)
        crf, self._penalties = self._crf, settings.penalties(task.text.tokens)
        counts = RunningCounts(self._theta.shards, task.text, task.classes, settings.smoothing)
        self._steps = Stepwise(crf.batches, counts, settings)
        self._adagrad = AdaGrad(
            crf.weight_shards, crf.width, crf.uses, self._steps.count, settings.rate
        )

    @property
    def progress(self) -> float:
        passes = len(self._objectives) + self._steps.done / self._steps.count
        return passes / (self._settings.iterations + 1)

    def _fit_posteriors(self) -> int:
        crf, start = self._crf, self._weights
        self._weights = crf.weight_shards.zeros(crf.width)
        self._adagrad.squares.fill(0)
        for number in range(self._settings.fit_iterations):
            batch = self._steps.batch(number)
            target = crf.on_batch(batch, start, CLAMPED).expectations
            _, rows, expected = crf.on_batch(batch, self._weights, FREE)
            self._adagrad.update(self._weights, rows, expected - target, self._penalties)
        return -(-self._settings.fit_iterations // self._steps.count)

    def _first_loss(self) -> float:
        """As far as one batch tells."""
        loss = self._crf.on_batch(self._steps.batch(-1), self._weights, BOTH).value
        return loss * self._steps.count

    def _iterate(self) -> Minimum:
        steps = self._steps
        if not steps.done:
            steps.counts.begin(self._theta.table)
        loss = steps.run(len(self._objectives) - 1, self._update)
        self._theta.table[:] = steps.counts.table
        self._theta.maximise()
        self._crf.note_new_theta()
        steps.end()
        return Minimum(value=loss + self._optimiser.penalty(self._weights), evaluations=1)

    def _update(self, batch: CrfBatch, step: float) -> float:
        loss, rows, gradient = self._crf.on_batch(batch, self._weights, BOTH, self._steps.counts)
        self._adagrad.update(self._weights, rows, gradient, self._penalties)
        self._steps.counts.blend(batch.word_route, step)
        return loss

    def state(self) -> Arrays:
        squares = self._crf.weight_shards.gather(self._adagrad.squares[:, : self._classes])
        return super().state() | self._steps.state() | {"squares": squares}

    def restore(self, model: Arrays, state: Arrays) -> None:
        super().restore(model, state)
        self._steps.restore(state)
        self._adagrad.squares = self._crf.weight_shards.scatter(
            state.get("squares"), self._crf.width
        )
