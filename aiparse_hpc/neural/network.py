"""A network is an encoder, and a head for each task on top of it.

To add a task, write a `Head` and a function that makes its `Lesson` from a treebank, and hand both
to `NeuralRecipe.neural_stage`. `tags` is a small example.
"""

import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.neural.batches import passes
from aiparse_hpc.neural.devices import choose_placement, placed_weights
from aiparse_hpc.neural.dropout import NO_DROPOUT
from aiparse_hpc.neural.encoders.encoder import Batch, Encoder, WordVectors
from aiparse_hpc.neural.layers import InitialWeights, Weights
from aiparse_hpc.neural.settings import NeuralSettings

# From a batch to arrays with a row for each token or, if they hold objects, for each sentence.
Question = Callable[[Weights, WordVectors, Batch], Arrays]
_Encoded = Iterable[tuple[Batch, WordVectors]]
# The latest corpus's vectors are remembered if they are at most so many numbers.
_MOST_REMEMBERED = 1 << 24


class Lesson(NamedTuple):
    """What follows from a treebank before any weight is learnt."""

    # The arrays that a head is made from, and that the model stores.
    description: Arrays
    # What its loss needs to know of the training sentences. The root holds these.
    targets: Arrays

    def __or__(self, other: "Lesson") -> "Lesson":
        return Lesson(self.description | other.description, self.targets | other.targets)


class Head(ABC):
    """One task. The names of its weights, targets and answers must differ from other heads'."""

    # The layers of a corpus that it fills in, and the names of its dev scores.
    provides: tuple[str, ...]
    score_names: tuple[str, ...]

    @abstractmethod
    def add_weights(self, weights: InitialWeights, width: int) -> None:
        """`width` is the length of a word's vector."""

    @abstractmethod
    def loss(self, weights: Weights, words: WordVectors, batch: Batch, targets: Arrays) -> Tensor:
        """The sum over the batch, in float32. Dropout must be drawn alike for any batch."""

    @abstractmethod
    def predict(self, weights: Weights, words: WordVectors, batch: Batch) -> Arrays:
        """A `Question`."""

    @abstractmethod
    def annotate(self, corpus: Corpus, answers: Arrays) -> Corpus:
        """The corpus with the layers provided, given the answers of `predict` for all of it."""

    @abstractmethod
    def tally(self, gold: Corpus, predicted: Corpus) -> Counter[str]:
        """Counts that add up over the parts of dev: by default, of the words that each
        score finds right."""

    def scores(self, tally: Counter[str]) -> Scores:
        """The network adds the count of "words" to the heads' own."""
        return {name: 100 * tally[name] / tally["words"] for name in self.score_names}


class Network:
    """`model` has the encoder's description and, unless it is still in training, the weights.

    The heads annotate in turn, so each sees the layers of those before it.
    """

    def __init__(self, settings: NeuralSettings, model: Arrays, heads: Sequence[Head]) -> None:
        self.heads, self.placement = heads, choose_placement(settings.device, settings.precision)
        self.encoder: Encoder[Any]
        if settings.encoder.name:
            from aiparse_hpc.neural.encoders.pretrained import Pretrained

            own = settings.encoder
            self.encoder = Pretrained(model, self.placement, own.frozen, own.pooling)
        else:
            from aiparse_hpc.neural.encoders.bilstm import BiLstm

            self.encoder = BiLstm(settings.network, model)
        self.provides = tuple(layer for head in heads for layer in head.provides)
        self._weights = placed_weights(model, self.placement)
        if self._weights and settings.precision == "auto":
            self.encoder.quantise(self._weights)
        self._latest: tuple[list[Any], _Encoded] = [None], []

    def __call__(self, corpus: Corpus) -> Corpus:
        """The corpus with all heads' layers. If it has `heads` already, those stay."""
        return self._annotate(self._weights, corpus, self._remembered(corpus))

    def ask(self, corpus: Corpus, *questions: Question) -> Arrays:
        return _answers(self._weights, corpus, self._remembered(corpus), questions)

    def tally(self, weights: Weights, gold: Corpus, text: Any) -> Counter[str]:
        """How well these weights do on a part of dev, which the encoder has read as `text`."""
        corpus = replace(gold, heads=None)
        predicted = self._annotate(weights, corpus, self._encode(weights, corpus, text))
        return sum((head.tally(gold, predicted) for head in self.heads), Counter(words=gold.tokens))

    def _annotate(self, weights: Weights, corpus: Corpus, encoded: _Encoded) -> Corpus:
        answers = _answers(weights, corpus, encoded, [head.predict for head in self.heads])
        for head in self.heads:
            corpus = head.annotate(corpus, answers)
        return corpus

    def _encode(
        self, weights: Weights, corpus: Corpus, text: Any
    ) -> Iterator[tuple[Batch, WordVectors]]:
        for sentences in passes(self.encoder.costs(corpus, text), self.encoder.prediction_pass):
            batch = Batch.of(corpus, sentences)
            with torch.inference_mode():
                words = self.encoder(weights, text, batch, NO_DROPOUT)
            yield batch, words

    def _remembered(self, corpus: Corpus) -> _Encoded:
        """Confidence and n-best lists ask about one corpus several times."""
        read = [corpus.offsets, *(corpus.columns.get(name) for name in self.encoder.requires)]
        if not all(map(operator.is_, read, self._latest[0])):
            encoded = self._encode(self._weights, corpus, self.encoder.read(corpus))
            if corpus.tokens * self.encoder.width > _MOST_REMEMBERED:
                return encoded
            self._latest = read, list(encoded)
        return self._latest[1]


def _answers(
    weights: Weights, corpus: Corpus, encoded: _Encoded, questions: Sequence[Question]
) -> Arrays:
    """The answers for all batches, in the order of the corpus."""
    whole: Arrays = {}
    for batch, words in encoded:
        with torch.inference_mode():
            parts = [ask(weights, words, batch._replace(corpus=corpus)) for ask in questions]
        for name, array in (item for part in parts for item in part.items()):
            by_sentence = array.dtype == object
            if name not in whole:
                rows = len(corpus) if by_sentence else corpus.tokens
                whole[name] = np.empty((rows, *array.shape[1:]), array.dtype)
            whole[name][batch.sentences if by_sentence else batch.tokens] = array
    return whole
