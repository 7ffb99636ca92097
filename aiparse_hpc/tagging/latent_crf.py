"""The `latent-crf` model: block coordinate descent on the autoencoder's theta and lambda."""

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.parallel.optimiser import Minimum, Optimiser
from aiparse_hpc.parallel.world import World
from aiparse_hpc.stage import Arrays, Record
from aiparse_hpc.tagging.autoencoder import Autoencoder
from aiparse_hpc.tagging.emissions import log_scores, normalised, unseen_word_mass
from aiparse_hpc.tagging.features import Templates
from aiparse_hpc.tagging.inducer import Inducer, has_converged
from aiparse_hpc.tagging.settings import CrfSettings

_STREAM = 2  # Keeps these random numbers apart from other models' with the same seed.
_FIT_LINE_SEARCH = 20


class LatentCrf(Inducer):
    """Step 0 makes the starting point, from `hmm` (the root's model arrays) or at random."""

    first_step = 0

    def __init__(
        self,
        world: World,
        corpus: Corpus,
        classes: int,
        settings: CrfSettings,
        seed: int,
        hmm: Arrays,
    ) -> None:
        self._world, self._corpus, self._classes = world, corpus, classes
        self._settings, self._seed, self._hmm = settings, seed, hmm
        self._by_pair = settings.reconstruction == "pair"
        self._templates = Templates.fitted(settings, corpus["form"])
        l1, l2 = (settings.strength * (settings.penalty == name) for name in ("l1", "l2"))
        # An attribute's gradient is below its count, so L1 holds a rarer one at zero for ever.
        too_rare = 0 if settings.start == "random" else l1
        self._crf = crf = Autoencoder(
            world, corpus, classes, self._templates, self._by_pair, too_rare
        )
        self._optimiser = Optimiser(crf.weight_shards, crf.width, l1, l2, settings.history)
        self._weights = crf.weight_shards.zeros(crf.width)
        self._theta = crf.theta_shards.zeros(crf.theta_width)
        self._objectives: list[float] = []

    @property
    def finished(self) -> bool:
        converged = has_converged(self._objectives[1:], self._settings.tolerance)
        return converged or len(self._objectives) > self._settings.iterations

    @property
    def progress(self) -> float:
        return len(self._objectives) / (self._settings.iterations + 1)

    def step(self) -> Record:
        result = self._iterate() if self._objectives else self._start()
        self._objectives.append(result.value)
        return Record(result.value, result.evaluations)

    def _iterate(self) -> Minimum:
        settings = self._settings
        self._crf.update_theta(self._weights, self._theta, settings.smoothing)
        return self._optimiser.minimise(
            self._crf.loss, self._weights, settings.optimiser_iterations, settings.line_search
        )

    def _start(self) -> Minimum:
        evaluations = 0
        if self._settings.start == "random":
            self._start_at_random()
        else:
            self._take_over()
            if self._settings.start == "posteriors":
                evaluations = self._fit_posteriors()
        if "transition" not in self._templates.names:
            self._weights[self._crf.weight_shards.own_rows <= self._classes] = 0
        start = self._optimiser.minimise(self._crf.loss, self._weights, 0, 0)
        return Minimum(start.value, start.evaluations + evaluations)

    def _start_at_random(self) -> None:
        crf, settings, classes = self._crf, self._settings, self._classes
        random = np.random.default_rng([self._seed, _STREAM])
        shape = (crf.theta_shards.rows, *[classes + 1] * self._by_pair, classes)
        exponents = -np.abs(random.standard_normal(shape, np.float32)) * settings.theta_spread
        theta = normalised(np.exp(exponents - exponents.max(axis=0)), 0)
        self._use_theta(theta)
        weights = random.standard_normal((crf.weight_shards.rows, classes), np.float32)
        self._weights = crf.weight_shards.select(weights * settings.weight_spread, crf.width)

    def _take_over(self) -> None:
        """With the HMM's log transitions and all other weights at 0, Z is 1 and C is its p(x)."""
        hmm = self._hmm
        edges = self._world.broadcast(
            np.vstack([hmm["transitions"], hmm["start"]]) if hmm else None
        )
        own_rows = self._crf.weight_shards.own_rows
        mine = own_rows < len(edges)
        self._weights[mine, : self._classes] = log_scores(edges)[own_rows[mine]]
        self._use_theta(hmm.get("emissions"))

    def _use_theta(self, whole: np.ndarray | None) -> None:
        """Share out the root's table. One that ignores the previous class serves for every pair."""
        crf = self._crf
        if whole is not None and self._by_pair:
            shape = (len(whole), self._classes + 1, self._classes)
            whole = np.broadcast_to(whole.reshape(len(whole), -1, self._classes), shape)
            whole = pad_columns(whole).reshape(len(whole), -1)
        self._theta = crf.theta_shards.scatter(whole, crf.theta_width)
        crf.use_theta(self._theta)

    def _fit_posteriors(self) -> int:
        """Supervised training on the HMM's soft tags: minimise log Z - lambda . E_hmm[f]."""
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
        return (self._crf.weight_shards.own_rows <= self._classes) | self._weights.any(axis=1)

    def model(self) -> Arrays:
        crf, classes, words = self._crf, self._classes, self._corpus["form"]
        own = self._theta.reshape(len(self._theta), *[classes + 1] * self._by_pair, crf.width)
        theta = crf.theta_shards.gather(own[..., :classes])
        in_use = self._rows_in_use()
        rows = self._world.gather_rows(crf.weight_shards.own_rows[in_use])
        weights = self._world.gather_rows(self._weights[in_use, :classes])
        if not self._world.is_root:
            return {}
        order = np.argsort(rows)
        weights = weights[order]
        return {
            "words": strings(words.values),
            "word_counts": np.bincount(words.ids),
            "theta": theta,
            "unseen": unseen_word_mass(theta, words.ids),
            "transition_weights": weights[:classes],
            "start_weights": weights[classes],
            "features": crf.names(rows[order[classes + 1 :]]),
            "weights": weights[classes + 1 :],
            "closed_words": strings(self._templates.closed_words),
            "listed_suffixes": strings(self._templates.listed_suffixes),
        }

    def state(self) -> Arrays:
        in_use = self._crf.weight_shards.gather(self._rows_in_use())
        return {"rows": np.flatnonzero(in_use), "objectives": np.array(self._objectives)}

    def restore(self, model: Arrays, state: Arrays) -> None:
        shards, weights = self._crf.weight_shards, None
        if model:
            weights = np.zeros((shards.rows, self._classes), np.float32)
            tables = ("transition_weights", "start_weights", "weights")
            weights[state["rows"]] = np.vstack([model[name] for name in tables])
        self._weights = shards.scatter(weights, self._crf.width)
        self._use_theta(model.get("theta"))
        self._objectives = self._world.broadcast(state.get("objectives")).tolist()

    def labels(self) -> np.ndarray:
        labels = self._crf.decode(self._weights)
        return self._world.gather_rows(labels)
