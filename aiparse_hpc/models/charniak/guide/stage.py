"""The guide: a tagger and a span classifier that prune the search and help to choose the tree."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, padded
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.interfaces.stage import Arrays, Record, Stage
from aiparse_hpc.models.charniak.going_on.counts import EarlierCounts
from aiparse_hpc.models.charniak.grammar.training_set import TrainingSet
from aiparse_hpc.models.charniak.guide import spans, tagger
from aiparse_hpc.models.charniak.guide.features import feature_rows, token_atoms
from aiparse_hpc.parallel.world import World

# The first learning rates, which fall linearly to 0.
_TAGGER_RATE, _SPAN_RATE = 0.18, 0.03
# A run can stop or save after each step of so many sentences.
_STEP_SENTENCES = 20_000
# A heavy corpus raises the learning rate at most this many times, lest learning diverge.
_HEAVIEST = 2
# A model file holds the weights as 16-bit integers, with this many to 1.
_WEIGHT_UNITS = 1024


def _compressed(weights: np.ndarray) -> np.ndarray:
    scaled = weights * _WEIGHT_UNITS
    return np.rint(scaled.clip(-32767, 32767, out=scaled), out=scaled).astype(np.int16)


def _expanded(weights: np.ndarray) -> np.ndarray:
    return np.multiply(weights, np.float32(1 / _WEIGHT_UNITS), out=aligned_zeros(weights.shape))


def _enlarged(table: np.ndarray, rows: int) -> np.ndarray:
    """With at least so many rows. A feature's row is its hash modulo their number, so copies of the
    table give every feature the weights that it had."""
    return _expanded(np.tile(table, (max(rows // len(table), 1), 1)))


class GuidedSentence(NamedTuple):
    """A sentence as the guide has read it."""

    words: np.ndarray
    posteriors: np.ndarray  # By token and tag.
    tags: np.ndarray  # The best ones.
    rows: np.ndarray  # The span features at each token, and after the last.

    def between(self, start: int, stop: int) -> "GuidedSentence":
        part, rows = slice(start, stop), self.rows[start : stop + 1]
        return GuidedSentence(
            words=self.words[part],
            posteriors=self.posteriors[part],
            tags=self.tags[part],
            rows=rows,
        )


class Guide:
    def __init__(self, arrays: Arrays) -> None:
        self.tag_priors, self.outputs = arrays["tag_priors"], arrays["label_outputs"]
        self._weights = _expanded(arrays["tagger"])
        self._network = spans.SpanNetwork(
            **{k: _expanded(arrays[k]) for k in spans.SpanNetwork._fields}
        )

    def read(
        self, corpus: Corpus, words: np.ndarray, given: np.ndarray
    ) -> Iterator[GuidedSentence]:
        """`words` and `given` have each token's word and tag. A negative tag is one not given."""
        atoms, offsets, tags = token_atoms(corpus, words), corpus.offsets, len(self.tag_priors)
        rows = feature_rows(atoms, offsets, tagger.TEMPLATES, len(self._weights))
        best = np.empty(corpus.tokens, np.int32)
        posteriors = aligned_zeros((corpus.tokens, self._weights.shape[1]))
        text = tagger.Tagging(rows=rows, offsets=offsets, best=best, posteriors=posteriors)
        tagger.tag(self._weights, tags, text)
        fixed = np.flatnonzero(given >= 0)
        best[fixed], posteriors[fixed] = given[fixed], 0
        posteriors[fixed, given[fixed]] = 1
        atoms[:, -1] = best
        rows = feature_rows(atoms, offsets, spans.TEMPLATES, len(self._network.ends))
        for number, (start, stop) in enumerate(pairwise(offsets.tolist())):
            # Each earlier sentence has one more row than it has tokens.
            rest = GuidedSentence(words=words, posteriors=posteriors, tags=best, rows=rows[number:])
            yield rest.between(start, stop)

    def span_odds(self, scratch: spans.SpanScratch, sentence: GuidedSentence) -> np.ndarray:
        """Log odds by start, end and output."""
        rows, tags = sentence.rows, sentence.tags
        odds = np.empty((len(tags) * len(rows), spans.OUTPUTS), np.float32)
        spans.score_spans(self._network, scratch, rows, tags, odds)
        return odds.reshape(len(tags), len(rows), -1)


class GuideStage(Stage):
    """Stochastic gradient descent, the tagger's epochs first. It is serial, so the root does it."""

    def __init__(self, world: World, train: TrainingSet, epochs: int, seed: int) -> None:
        self._world, self._train, self._epochs, self._seed = world, train, epochs, seed
        self._epoch_steps = -(-len(train.corpus) // _STEP_SENTENCES)
        self._done, self._loss, self._pace = 0, 0.0, 1.0
        if world.is_root:
            self._prepare()

    def _prepare(self) -> None:
        labels, corpus = self._train.inventory.labels, self._train.corpus
        names = labels.names[: len(self._train.inventory.splits)]
        self._gold = corpus["xpos"].lookup({name: tag for tag, name in enumerate(names)})
        self._tags = self._gold.copy()
        self._priors = np.bincount(self._gold, minlength=len(names)) / corpus.tokens
        self._outputs = np.full(len(labels.names), -1, np.int32)
        counts = np.bincount(self._train.trees.labels)[labels.tags : -1]
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        self._outputs[labels.tags : -1] = np.minimum(ranks, spans.OUTPUTS - 1)
        # The hashed tables grow with the corpus, from 2**10 rows. The tagger's stays under 128 MB.
        bits = min(corpus.tokens.bit_length(), 20)
        width = padded(len(names))
        rows = 1 << max(min(bits - 2, 25 - width.bit_length()), 10)
        self._weights = aligned_zeros((rows, width))
        random = np.random.default_rng(self._seed)
        self._network = spans.new_network(1 << max(bits - 4, 10), len(names), random)
        self._atoms = token_atoms(corpus, self._train.trees.words)

    def go_on_from(self, guide: Arrays, grammar: EarlierCounts) -> None:
        """Take an earlier model's weights. New tags and outputs keep those of a fresh start."""
        if not self._world.is_root:
            return
        tokens, tags = self._train.corpus.tokens, len(guide["tag_priors"])
        share = tokens / (tokens + grammar.tokens)
        # At full rates, a few trees would erase what the earlier model knows.
        self._pace = share**0.5
        self._priors *= share
        self._priors[:tags] += (1 - share) * guide["tag_priors"]
        weights = _enlarged(guide["tagger"], len(self._weights))
        self._weights = aligned_zeros((len(weights), self._weights.shape[1]))
        self._weights[:, :tags] = weights[:, :tags]
        ends, used = (
            _enlarged(guide["ends"], len(self._network.ends)),
            guide["label_outputs"].max() + 1,
        )
        self._network = self._network._replace(ends=ends, pairs=_expanded(guide["pairs"]))
        self._network.contents[:tags] = _expanded(guide["contents"])
        self._network.output[:, :used] = _expanded(guide["output"])[:, :used]
        new = np.setdiff1d(np.flatnonzero(self._outputs >= 0), grammar.labels)
        ranks = np.argsort(np.argsort(self._outputs[new], kind="stable"))
        self._outputs[new] = np.minimum(used + ranks, spans.OUTPUTS - 1)
        self._outputs[grammar.labels] = guide["label_outputs"]

    @property
    def finished(self) -> bool:
        return self.progress >= 1

    @property
    def progress(self) -> float:
        return self._done / (2 * self._epochs * self._epoch_steps)

    def step(self) -> Record | None:
        epoch, part = divmod(self._done, self._epoch_steps)
        self._loss = self._world.on_root(lambda: self._learn(epoch, part)) + self._loss * bool(part)
        self._done += 1
        if part + 1 < self._epoch_steps:
            return None
        return Record(self._loss / self._train.corpus.tokens, 1)

    def _learn(self, epoch: int, part: int) -> float:
        corpus, masses = self._train.corpus, self._train.masses
        order = np.random.default_rng([self._seed, epoch]).permutation(len(corpus))
        left = 1 - (epoch % self._epochs + np.arange(len(order)) / len(order)) / self._epochs
        rates = (
            self._pace
            * left
            * np.minimum(masses[order] / np.average(masses, weights=corpus.lengths), _HEAVIEST)
        )
        chosen = slice(part * _STEP_SENTENCES, (part + 1) * _STEP_SENTENCES)
        order, rates = order[chosen], rates[chosen]
        if epoch < self._epochs:
            return self._learn_tags(order, rates * _TAGGER_RATE, keep=epoch == 0)
        examples, scratch = self._span_examples, spans.new_scratch()
        return spans.learn_spans(self._network, scratch, examples, order, rates * _SPAN_RATE)

    def _learn_tags(self, order: np.ndarray, rates: np.ndarray, keep: bool) -> float:
        """The span classifier learns from the first guesses, which err as on new text."""
        guesses = self._tags if keep else np.empty_like(self._tags)
        rows, offsets = self._tagger_rows, self._train.corpus.offsets
        one_row = aligned_zeros((1, self._weights.shape[1]))
        text = tagger.Tagging(rows=rows, offsets=offsets, best=guesses, posteriors=one_row)
        return tagger.learn(self._weights, len(self._priors), text, self._gold, order, rates)

    @cached_property
    def _tagger_rows(self) -> np.ndarray:
        offsets = self._train.corpus.offsets
        return feature_rows(self._atoms, offsets, tagger.TEMPLATES, len(self._weights))

    @cached_property
    def _span_examples(self) -> spans.SpanExamples:
        self._atoms[:, -1] = self._tags
        trees, offsets = self._train.trees, self._train.corpus.offsets
        phrases = np.flatnonzero(self._outputs[trees.labels] >= 0)
        return spans.SpanExamples(
            offsets=offsets,
            rows=feature_rows(self._atoms, offsets, spans.TEMPLATES, len(self._network.ends)),
            tags=self._tags,
            span_offsets=np.searchsorted(phrases, trees.offsets),
            starts=trees.words_before[phrases],
            ends=trees.words_before[trees.stops[phrases]],
            outputs=self._outputs[trees.labels[phrases]],
        )

    def _learnt(self) -> Arrays:
        return {"tagger": self._weights, **self._network._asdict()}

    def model(self) -> Arrays:
        if not self._world.is_root:
            return {}
        arrays = {name: _compressed(array) for name, array in self._learnt().items()}
        return arrays | {"tag_priors": self._priors, "label_outputs": self._outputs}

    def state(self) -> Arrays:
        if not self._world.is_root:
            return {}
        counters = {"steps": np.array(self._done), "loss": np.array(self._loss)}
        return {**counters, "tags": self._tags, **self._learnt()}

    def restore(self, model: Arrays, state: Arrays) -> None:
        counters = (int(state["steps"]), float(state["loss"])) if state else None
        self._done, self._loss = self._world.broadcast(counters)
        if state:
            for name, array in {"tags": self._tags, **self._learnt()}.items():
                array[:] = state[name]
