"""The `feature-hmm` model (Berg-Kirkpatrick et al. 2010): an HMM whose tables are softmaxes.

    p(w | k) is proportional to exp(u_k . g(w)), normalised over the vocabulary
    gradient of -log p(x) for u_k = sum over w of (p(w | k) * e[k] - e[k, w]) * g(w)

e holds expected counts: recomputed at every evaluation for the direct gradient, and held fixed
through an M step for EM. The ranks of a team share the E step, and each keeps all the weights.
"""

from functools import partial

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, exp, fma, load, maximum, splat, store, total
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.lbfgs import Optimiser
from aiparse_hpc.models.induction.baum_welch import BaumWelch
from aiparse_hpc.models.induction.handover import label_counts, transition_counts
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.models.induction.settings import FeatureHmmSettings
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import POTENTIAL_FLOOR

_LINE_SEARCH = 20
_HISTORY = 5
_FIT_ITERATIONS = 40
_START_SPREAD = 0.1


class FeatureHmm(Restarts):
    """With a `start`, which the root holds, each restart first fits its labels."""

    def __init__(
        self,
        world: World,
        corpus: Corpus,
        classes: int,
        seed: int,
        settings: FeatureHmmSettings,
        start: Arrays,
    ) -> None:
        super().__init__(world, corpus, classes, seed, settings)
        labels = world.broadcast(start.get("labels"))
        softmaxes = Softmaxes(self.team, corpus, classes, settings)
        for number in self.numbers:
            random = self.random("feature-hmm", number)
            self.restarts[number] = _Descent(softmaxes, settings, random, labels)


class Softmaxes:
    """The loss, without its penalty. The weights are K + 1 rows of transitions, then a row per
    attribute. Tables over words are in the order of the ranks' stripes.
    """

    def __init__(
        self, team: World, corpus: Corpus, classes: int, settings: FeatureHmmSettings
    ) -> None:
        words, width = corpus["form"], padded(classes)
        self.team, self.corpus, self.classes = team, corpus, classes
        self._chain = BaumWelch(team, corpus, words.ids, classes)
        self._own = slice(*self._chain.shards.bounds[team.rank :][:2])
        self.words = Shards(World(), len(words.values))

        self._attributes = attributes = Attributes.of_types(
            Templates.fitted(settings, words), words.values
        )
        self._kept = np.flatnonzero(attributes.occurrences())
        self.rows = classes + 1 + len(self._kept)
        # The row after the last stays zero, for the templates that do not apply to a word.
        self.shards = Shards(World(), self.rows + 1)
        ids = attributes.renumbered(self._kept, np.arange(classes + 1, self.rows), self.rows)
        self._real = self.words.own_rows < self.words.rows
        self._ids = ids[np.where(self._real, self.words.own_rows, 0)]

        self.optimiser = Optimiser(self.shards, width, 0, settings.strength, _HISTORY)
        self._emissions, self._scores, self.counts = (self.words.zeros(width) for _ in range(3))
        self.edges = np.zeros((classes + 1, classes))

    def _tables(self, weights: np.ndarray) -> np.ndarray:
        """Set the emissions, and return the log transitions."""
        scratch = aligned_zeros((2, weights.shape[1]))
        _softmax(weights, self._ids, self._real, self._scores, self._emissions, scratch)
        scores = weights[: self.classes + 1, : self.classes].astype(np.float64)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def expect(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The E step. Returns the loss and the log transitions."""
        log_transitions = self._tables(weights)
        emissions, counts = self._emissions[self._own], self.counts[self._own]
        loss, self.edges = self._chain.expect(np.exp(log_transitions), emissions, counts)
        self.counts = self.team.concatenate(counts, np.diff(self._chain.shards.bounds))
        return loss, log_transitions

    def marginal(self, weights: np.ndarray, gradient: np.ndarray) -> float:
        loss, log_transitions = self.expect(weights)
        self._differentiate(log_transitions, gradient)
        return loss

    def complete(self, weights: np.ndarray, gradient: np.ndarray) -> float:
        """The loss of the counts at hand."""
        log_transitions = self._tables(weights)
        log_emissions = self._differentiate(log_transitions, gradient)
        return -log_emissions - float((self.edges * log_transitions).sum())

    def _differentiate(self, log_transitions: np.ndarray, gradient: np.ndarray) -> float:
        """Returns the sum of the counts times their log emissions."""
        gradient.fill(0)
        expected = self.edges.sum(axis=1, keepdims=True) * np.exp(log_transitions)
        gradient[: self.classes + 1, : self.classes] = expected - self.edges
        totals = pad_columns(self.edges.sum(axis=0)[None])
        tables = (self._emissions, self._scores, self.counts)
        value = _add_gradients(self._ids, self._real, *tables, totals, gradient)
        gradient[self.rows] = 0
        return value

    def use_labels(self, labels: np.ndarray) -> None:
        counts = label_counts(self.corpus["form"].ids, labels, self.classes)
        self.counts[:] = self.words.select(counts, self.counts.shape[1])
        self.edges = transition_counts(self.corpus, labels, self.classes).astype(np.float64)

    def model(self, weights: np.ndarray) -> Arrays:
        classes = self.classes
        transitions = np.exp(self._tables(weights)).astype(np.float32)
        return {
            "transitions": transitions[:-1],
            "start": transitions[-1],
            "emissions": self.words.gather(self._emissions[:, :classes]),
            "features": self._attributes.names(self._kept),
            "weights": weights[classes + 1 : self.rows, :classes].copy(),
            "labels": self._chain.decode(transitions, self._emissions[self._own]),
        }


class _Descent(Restart):
    def __init__(
        self,
        softmaxes: Softmaxes,
        settings: FeatureHmmSettings,
        random: np.random.Generator,
        labels: np.ndarray | None,
    ) -> None:
        self._softmaxes, self._settings, self._labels = softmaxes, settings, labels
        self._weights = softmaxes.shards.zeros(padded(softmaxes.classes))
        self._used = self._weights[: softmaxes.rows, : softmaxes.classes]
        self._used[:] = random.standard_normal(self._used.shape, np.float32) * _START_SPREAD

    def advance(self, iteration: int) -> tuple[float, int]:
        model = self._softmaxes
        minimise = partial(model.optimiser.minimise, x=self._weights, tries=_LINE_SEARCH)
        steps = self._settings.optimiser_iterations
        if iteration == 0 and self._labels is not None:
            model.use_labels(self._labels)
            minimise(model.complete, iterations=_FIT_ITERATIONS)
        if self._settings.method == "gradient":
            result = minimise(model.marginal, iterations=steps)
            return result.value, result.evaluations
        loss = self.loss()
        minimise(model.complete, iterations=steps)
        return loss, 1

    def loss(self) -> float:
        model, weights = self._softmaxes, self._weights
        return model.expect(weights)[0] + self._settings.strength * model.optimiser.dot(
            weights, weights
        )

    def model(self) -> Arrays:
        return self._softmaxes.model(self._weights)

    def state(self) -> Arrays:
        return {"weights": self._used}

    def restore(self, state: Arrays) -> None:
        self._used[:] = self._softmaxes.team.broadcast(state.get("weights"))


@inner
def _softmax(
    weights: np.ndarray,
    ids: np.ndarray,
    real: np.ndarray,
    scores: np.ndarray,
    emissions: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Sets p(word | class) and its logarithm."""
    for column in range(0, weights.shape[1], WIDTH):
        top = splat(-np.inf)
        for word in range(len(ids)):
            lanes = splat(0 if real[word] else -1e4)
            for index in range(ids.shape[1]):
                lanes += load(weights, ids[word, index], column)
            store(scores, word, column, lanes)
            top = maximum(top, lanes)
        # Compensated: the loss moves by a class's token count times the error of this sum.
        sums = lost = splat(0)
        for word in range(len(ids)):
            term = exp(load(scores, word, column) - top) - lost
            larger = sums + term
            sums, lost = larger, (larger - sums) - term
        store(scratch, 0, column, sums)
        for lane in range(column, column + WIDTH):
            scratch[1, lane] = np.log(scratch[0, lane])
        log_sums = load(scratch, 1, column)
        for word in range(len(ids)):
            lanes = load(scores, word, column) - top - log_sums
            store(scores, word, column, lanes)
            store(emissions, word, column, maximum(exp(lanes), splat(POTENTIAL_FLOOR)))


@inner
def _add_gradients(
    ids: np.ndarray,
    real: np.ndarray,
    emissions: np.ndarray,
    scores: np.ndarray,
    counts: np.ndarray,
    class_counts: np.ndarray,
    gradient: np.ndarray,
) -> float:
    value = 0.0
    for word in range(len(ids)):
        if real[word]:
            sums = splat(0)
            for column in range(0, gradient.shape[1], WIDTH):
                seen = load(counts, word, column)
                sums = fma(seen, load(scores, word, column), sums)
                lanes = load(emissions, word, column) * load(class_counts, 0, column) - seen
                for index in range(ids.shape[1]):
                    row = ids[word, index]
                    store(gradient, row, column, load(gradient, row, column) + lanes)
            value += total(sums)
    return value
