"""The `latent-crf` model: block coordinate descent on the autoencoder's theta and lambda."""

import numpy as np

from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.features.attributes import Templates
from aiparse_hpc.interfaces.stage import Arrays, Record
from aiparse_hpc.learning.lbfgs import Lbfgs, Minimum
from aiparse_hpc.models.induction.em.emissions import Categorical, Emissions
from aiparse_hpc.models.induction.em.gaussian import Gaussian
from aiparse_hpc.models.induction.handover import transitions_of
from aiparse_hpc.models.induction.inducer import Inducer, InductionTask, has_converged
from aiparse_hpc.models.induction.latent_crf.autoencoder import Autoencoder
from aiparse_hpc.models.induction.settings import CrfSettings
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.viterbi import log_scores

# Fitting the start is a convex problem, so its line searches may go on until they succeed.
_FIT_LINE_SEARCH = 20


class LatentCrf(Inducer):
    """Step 0 makes the starting point: from the task's start, or else at random."""

    first_step = 0

    def __init__(self, world: World, task: InductionTask, settings: CrfSettings) -> None:
        super().__init__(world, task)
        text, classes = task.text, task.classes
        self._settings, self._classes = settings, classes
        self._is_random = world.broadcast(not task.start)
        self._templates = Templates.fitted(settings, text.words, text.word_counts)
        by_pair = settings.reconstruction == "pair"
        self._theta: Emissions = (
            Gaussian(world, task.vectors, classes)
            if task.vectors
            else Categorical(world, len(text.words), classes, "theta", settings.smoothing, by_pair)
        )
        l1, l2 = settings.penalties(text.tokens)
        # An attribute's gradient is below its count, so L1 holds a rarer one at zero for ever.
        too_rare = 0 if self._is_random else l1
        is_sparse = l1 > 0 and settings.batches_of(text.tokens) == 1
        self._crf = crf = Autoencoder(
            task, self._templates, self._theta, too_rare, is_sparse, self.breathe
        )
        self._optimiser = Lbfgs(crf.weight_shards, crf.width, l1, l2, settings.history)
        self._weights = crf.weight_shards.zeros(crf.width)
        self._is_edge = crf.weight_shards.own_rows <= classes
        self._objectives: list[float] = []
        # Whether the iteration in progress has updated theta. A checkpoint holds the weights from
        # before an optimiser's run, which is repeated on resuming.
        self._theta_is_ahead = False

    @property
    def finished(self) -> bool:
        converged = has_converged(self._objectives[1:], self._settings.tolerance)
        return converged or len(self._objectives) > self._settings.iterations

    @property
    def progress(self) -> float:
        return (len(self._objectives) + self._theta_is_ahead / 4) / (self._settings.iterations + 1)

    def improve(self) -> Record:
        result = self._iterate() if self._objectives else self._begin()
        self._objectives.append(result.value)
        return Record(objective=result.value, evaluations=result.evaluations)

    def _iterate(self) -> Minimum:
        crf, limits = self._crf, (self._settings.optimiser_iterations, self._settings.line_search)
        if not self._theta_is_ahead:
            crf.update_theta(self._weights)
            self._theta_is_ahead = True
        weights = crf.weight_shards.zeros(crf.width)
        weights[:] = self._weights
        result = self._optimiser.minimise(crf.loss, weights, *limits, loss_alone=crf.loss)
        self._weights, self._theta_is_ahead = weights, False
        return result

    def _begin(self) -> Minimum:
        if self._is_random:
            self._start_at_random()
        else:
            self._take_over()
        self._crf.note_new_theta()
        fits = not self._is_random and self._settings.handover == "posteriors"
        evaluations = self._fit_posteriors() if fits else 0
        if "transition" not in self._templates.names:
            self._weights[self._is_edge] = 0
        value = self._optimiser.penalty(self._weights) + self._first_loss()
        return Minimum(value=value, evaluations=evaluations + 1)

    def _first_loss(self) -> float:
        return self._crf.loss(self._weights)

    def _start_at_random(self) -> None:
        shards, settings = self._crf.weight_shards, self._settings
        normal = self.task.random("latent-crf").standard_normal
        self._theta.randomise(lambda shape: -abs(normal(shape, np.float32)) * settings.theta_spread)
        weights = normal((shards.rows, self._classes), np.float32) * settings.weight_spread
        self._weights = shards.select(weights, self._crf.width)

    def _take_over(self) -> None:
        """With an HMM's log transitions and all other weights at 0, Z is 1 and C is its p(x)."""
        start, classes = self.task.start, self._classes
        edges = transitions_of(start) if start else None
        rows = self._crf.weight_shards.own_rows[self._is_edge]
        self._weights.fill(0)
        self._weights[self._is_edge, :classes] = log_scores(self.world.broadcast(edges))[rows]
        self._theta.take_over(start)

    def _fit_posteriors(self) -> int:
        """Supervised training on the start's soft tags: minimise log Z - lambda . E_start[f]."""
        crf = self._crf
        target = crf.weight_shards.zeros(crf.width)
        crf.log_c(self._weights, target)

        def cross_entropy(weights: np.ndarray, gradient: np.ndarray) -> float:
            log_z = crf.log_z(weights, gradient)
            gradient -= target
            return log_z - self._optimiser.dot(weights, target)

        self._weights.fill(0)
        iterations = self._settings.fit_iterations
        fit = self._optimiser.minimise(cross_entropy, self._weights, iterations, _FIT_LINE_SEARCH)
        return fit.evaluations

    def _rows_in_use(self) -> np.ndarray:
        """Where this rank's table has transitions, or an attribute with some weight."""
        return self._is_edge | self._weights.any(axis=1)

    def decode(self) -> np.ndarray:
        return self._crf.decode(self._weights)

    def parameters(self) -> Arrays:
        crf, classes, in_use = self._crf, self._classes, self._rows_in_use()
        model = self._theta.arrays()
        rows = self.world.gather_rows(crf.weight_shards.own_rows[in_use])
        weights = self.world.gather_rows(self._weights[in_use, :classes])
        if not self.world.is_root:
            return {}
        order = np.argsort(rows)
        weights = weights[order]
        return model | {
            "transition_weights": weights[:classes],
            "start_weights": weights[classes],
            "features": crf.names(rows[order[classes + 1 :]]),
            "weights": weights[classes + 1 :],
            "closed_words": strings(self._templates.closed_words),
            "listed_suffixes": strings(self._templates.listed_suffixes),
        }

    def state(self) -> Arrays:
        in_use = self._crf.weight_shards.gather(self._rows_in_use())
        return {
            "rows": np.flatnonzero(in_use),
            "objectives": np.array(self._objectives),
            "theta_is_ahead": np.array(int(self._theta_is_ahead)),
        }

    def restore(self, model: Arrays, state: Arrays) -> None:
        shards, weights = self._crf.weight_shards, None
        if model:
            weights = np.zeros((shards.rows, self._classes), np.float32)
            tables = ("transition_weights", "start_weights", "weights")
            weights[state["rows"]] = np.vstack([model[name] for name in tables])
        self._weights = shards.scatter(weights, self._crf.width)
        self._theta.restore(model)
        self._crf.note_new_theta()
        self._objectives = self.world.broadcast(state.get("objectives")).tolist()
        self._theta_is_ahead = bool(self.world.broadcast(state.get("theta_is_ahead", 0)))
