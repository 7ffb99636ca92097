"""What the heads and the stage know of an encoder."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from torch import Tensor

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.neural.dropout import Dropout
from aiparse_hpc.neural.layers import InitialWeights, Weights, take_rows

# A corpus in the encoder's own numbers.
Text = TypeVar("Text")


class Batch(NamedTuple):
    """Some sentences of a corpus, their tokens end to end, and their lengths."""

    corpus: Corpus
    sentences: np.ndarray
    tokens: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, sentences: np.ndarray) -> "Batch":
        return cls(corpus, sentences, *spans(corpus.offsets, sentences))


class WordVectors(NamedTuple):
    """The batch's token t has the vector `values[rows[t]]`.

    Some rows are padding. Layers are quickest if they are applied to all rows, and `in_order`
    to the result. `dropout` has a mask for each row.
    """

    values: Tensor
    rows: np.ndarray
    dropout: Dropout

    def in_order(self, by_row: Tensor) -> Tensor:
        return take_rows(by_row, self.rows)


class Encoder(ABC, Generic[Text]):
    # The length of a word's vector, and the columns that it is made from.
    width: int
    requires: tuple[str, ...] = ("form",)
    # In units of `costs`: the most that one pass takes, in training and in prediction.
    training_pass: int
    prediction_pass: int
    # So many batches, and so many dev tokens on each rank, take a few seconds at most.
    batches_per_step: int
    tokens_per_pause: int
    # Whether it pads a batch's sentences, which should then be of about one length.
    pads = False

    @abstractmethod
    def read(self, corpus: Corpus, vectors: TokenVectors | None = None) -> Text: ...

    def costs(self, corpus: Corpus, text: Text) -> np.ndarray:
        """The work that each sentence takes."""
        return corpus.lengths

    def add_weights(self, weights: InitialWeights) -> None:
        """Draw those that are not pretrained."""

    def is_frozen(self, name: str) -> bool:
        """Whether training leaves this array of weights as it is."""
        return False

    def layers_above(self, name: str) -> int:
        """How many pretrained layers lie above the one that has this array."""
        return 0

    def quantise(self, weights: Weights) -> None:
        """From now on only predict, with these weights, and in 8-bit integers if that is faster."""

    @abstractmethod
    def __call__(
        self, weights: Weights, text: Text, batch: Batch, dropout: Dropout
    ) -> WordVectors: ...
