"""The loss of an HMM whose tables are softmaxes (Berg-Kirkpatrick et al. 2010).

    p(w | k) is proportional to exp(u_k . g(w)), normalised over the vocabulary
    gradient of -log p(x) for u_k = sum over w of (p(w | k) * e[k] - e[k, w]) * g(w)

Here g(w) holds the attributes of word w, u_k their weights for class k, and e the expected counts.
Those are recomputed at every evaluation for the direct gradient, and held fixed through an M step
for EM. The ranks of a team share the E step, and each keeps all the weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns, padded
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, exp, load, maximum, splat, store
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.em.baum_welch import BaumWelch, StepwiseBaumWelch
from aiparse_hpc.models.induction.feature_hmm.scaling import scaled
from aiparse_hpc.models.induction.handover import label_counts, transition_arrays
from aiparse_hpc.models.induction.settings import FeatureHmmSettings
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import POTENTIAL_FLOOR

# The score of a row that stands for no word, which is low enough to leave every sum alone.
_FILLER_SCORE = -1e4
# The words are scaled in so many parts, whose intermediate results stay in the cache.
_SCALED_PARTS = 256


class _WordTables(NamedTuple):
    """Each has a row per word, in the order of the ranks' stripes."""

    attributes: np.ndarray  # The word's rows of the weights.
    is_word: np.ndarray  # False for the rows that only fill up a stripe.
    emissions: np.ndarray
    log_emissions: np.ndarray


class Softmaxes:
    """The loss without its penalty. The weights are K + 1 rows of transitions, then attributes."""

    def __init__(
        self,
        team: World,
        text: TextShare,
        classes: int,
        settings: FeatureHmmSettings,
        breathe: Callable[[], None] = lambda: None,
    ) -> None:
        words, width = text.words, padded(classes)
        self.team, self.classes = team, classes
        shards = Shards(team, len(words))
        self.em = BaumWelch(shards, text, text.corpus["form"].ids, classes, breathe)
        self._own = slice(*shards.bounds[team.rank :][:2])
        self.words = Shards(World(), len(words))

        templates = Templates.fitted(settings, words, text.word_counts)
        self._attributes = attributes = Attributes.of_types(templates, words, team)
        self._word_column = attributes.first_column("word") if "word" in templates.names else None
        self._kept = np.flatnonzero(attributes.occurrences())
        self.rows = classes + 1 + len(self._kept)
        # The row after the last stays zero, for the templates that do not apply to a word.
        self.shards = Shards(World(), self.rows + 1)
        ids = attributes.renumbered(self._kept, np.arange(classes + 1, self.rows), self.rows)
        is_word = self.words.own_rows < self.words.rows
        self._by_word = _WordTables(
            attributes=ids[np.where(is_word, self.words.own_rows, 0)],
            is_word=is_word,
            emissions=self.words.zeros(width),
            log_emissions=self.words.zeros(width),
        )
        self.counts = self.words.zeros(width)
        self.edges = np.zeros((classes + 1, classes))

    def _set_tables(self, weights: np.ndarray, tables: _WordTables | None = None) -> np.ndarray:
        """Set the emissions, and return the log transitions."""
        _softmax(weights, tables or self._by_word, aligned_zeros((1, weights.shape[1])))
        scores = weights[: self.classes + 1, : self.classes].astype(np.float64)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def loss(self, weights: np.ndarray) -> float:
        """The loss alone, which takes no backward pass."""
        transitions = np.exp(self._set_tables(weights))
        return self.em.expect(transitions, self._by_word.emissions[self._own], None)[0]

    def expect(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The E step. Returns the loss and the log transitions."""
        log_transitions = self._set_tables(weights)
        emissions, counts = self._by_word.emissions[self._own], self.counts[self._own]
        loss, self.edges = self.em.expect(np.exp(log_transitions), emissions, counts)
        self.counts = self.team.concatenate(counts, np.diff(self.em.shards.bounds))
        return loss, log_transitions

    def expect_stepwise(
        self, weights: np.ndarray, steps: StepwiseBaumWelch, iteration: int
    ) -> float:
        """An E step in mini-batches. Returns its loss.

        A word's emissions follow its own counts from its first batch on, and the features take
        over again in the M step. Those words that gain from features are rare, so they lose little.
        """
        transitions = np.exp(self._set_tables(weights))
        emissions, counts = self._by_word.emissions[self._own], self.counts[self._own]
        loss, self.edges = steps.expect(iteration, transitions, emissions, counts)
        self.counts = self.team.concatenate(counts, np.diff(self.em.shards.bounds))
        # The two kinds of running counts drift apart, but the gradient needs one size for a class.
        sizes = self.counts[:, : self.classes].sum(axis=0, dtype=np.float64)
        self.edges = self.edges * (sizes / np.maximum(self.edges.sum(axis=0), POTENTIAL_FLOOR))
        return loss

    def scale(self, weights: np.ndarray, strength: float) -> None:
        """Fit the weights of the transitions, and those of whole words, to the counts at hand."""
        classes, words = self.classes, self._by_word
        expected = self.edges.sum(axis=1, keepdims=True) * np.exp(self._set_tables(weights))
        edges = weights[: classes + 1, :classes]
        edges[:] = scaled(edges, self.edges, expected, strength)
        if self._word_column is None:
            return
        sizes = self.edges.sum(axis=0)
        for places in np.array_split(np.flatnonzero(words.is_word), _SCALED_PARTS):
            rows = words.attributes[places, self._word_column]
            counts = self.counts[places, :classes]
            expected = words.emissions[places, :classes] * sizes
            weights[rows, :classes] = scaled(weights[rows, :classes], counts, expected, strength)

    def marginal(self, weights: np.ndarray, gradient: np.ndarray) -> float:
        """The loss -log p(x), with the classes summed out."""
        loss, log_transitions = self.expect(weights)
        self._differentiate(log_transitions, gradient)
        return loss

    def complete(self, weights: np.ndarray, gradient: np.ndarray) -> float:
        """The loss of the words and classes together, under the counts at hand."""
        log_transitions = self._set_tables(weights)
        log_emissions = self._differentiate(log_transitions, gradient)
        return -log_emissions - float((self.edges * log_transitions).sum())

    def _differentiate(self, log_transitions: np.ndarray, gradient: np.ndarray) -> float:
        """Returns the sum of the counts times their log emissions."""
        gradient.fill(0)
        expected = self.edges.sum(axis=1, keepdims=True) * np.exp(log_transitions)
        gradient[: self.classes + 1, : self.classes] = expected - self.edges
        totals = pad_columns(self.edges.sum(axis=0)[None])
        value = _add_gradients(self._by_word, self.counts, totals, gradient)
        gradient[self.rows] = 0
        return value

    def use_tally(self, tally: Arrays) -> None:
        """Take the counts from another model's labels, instead of from an E step."""
        self.counts[:] = self.words.select(label_counts(tally), self.counts.shape[1])
        self.edges = tally["tally/transitions"].astype(np.float64)

    def decode(self, weights: np.ndarray) -> np.ndarray:
        transitions = np.exp(self._set_tables(weights)).astype(np.float32)
        return self.em.decode(transitions, self._by_word.emissions[self._own])

    def model(self, weights: np.ndarray) -> Arrays:
        """This has tables of its own, because a pass may have paused with the others in use."""
        classes, width = self.classes, weights.shape[1]
        own = self._by_word._replace(
            emissions=self.words.zeros(width), log_emissions=self.words.zeros(width)
        )
        transitions = np.exp(self._set_tables(weights, own)).astype(np.float32)
        return transition_arrays(transitions) | {
            "emissions": self.words.gather(own.emissions[:, :classes]),
            "features": self._attributes.names(self._kept),
            "weights": weights[classes + 1 : self.rows, :classes].copy(),
        }


@inner
def _softmax(weights: np.ndarray, words: _WordTables, scratch: np.ndarray) -> None:
    """Set p(word | class) and its logarithm, for one register of classes at a time."""
    ids, scores = words.attributes, words.log_emissions
    for column in range(0, weights.shape[1], WIDTH):
        top = splat(-np.inf)
        for word in range(len(ids)):
            lanes = splat(0 if words.is_word[word] else _FILLER_SCORE)
            for index in range(ids.shape[1]):
                lanes += load(weights, ids[word, index], column)
            store(scores, word, column, lanes)
            top = maximum(top, lanes)
        # This is Kahan's sum, since the loss moves by a class's token count times its error.
        sums = lost = splat(0)
        for word in range(len(ids)):
            term = exp(load(scores, word, column) - top) - lost
            larger = sums + term
            sums, lost = larger, (larger - sums) - term
        store(scratch, 0, column, sums)
        for lane in range(column, column + WIDTH):
            scratch[0, lane] = np.log(scratch[0, lane])
        log_sums = load(scratch, 0, column)
        for word in range(len(ids)):
            lanes = load(scores, word, column) - top - log_sums
            store(scores, word, column, lanes)
            store(words.emissions, word, column, maximum(exp(lanes), splat(POTENTIAL_FLOOR)))


@inner
def _add_gradients(
    words: _WordTables, counts: np.ndarray, totals: np.ndarray, gradient: np.ndarray
) -> float:
    """Add p(w | k) * e[k] - e[k, w] to each of w's attributes. Return the sum of e * log p."""
    value = 0.0
    for word in range(len(counts)):
        if words.is_word[word]:
            for index in range(words.attributes.shape[1]):
                row = np.uintp(words.attributes[word, index])
                for k in range(gradient.shape[1]):
                    gradient[row, k] += words.emissions[word, k] * totals[0, k] - counts[word, k]
            for k in range(gradient.shape[1]):
                value += counts[word, k] * words.log_emissions[word, k]
    return value
