"""Guessing p(word | class) for an unseen word, from the rare training words that look like it."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.interfaces.stage import Arrays

# From the least telling to the most; each refines the guess of those before.
_CLUES = Templates(("coarse_shape", "suffix", "lower"), (1, 2, 3))
_RARE = 3
# The number that stands for no clue, and that of the clue which all rare words have.
_NO_CLUE, _IS_RARE = range(2)


def index_of(names: np.ndarray) -> dict[str, int]:
    return dict(zip(names.tolist(), range(len(names)), strict=True))


class _Evidence(NamedTuple):
    numbers: dict[str, int]  # Of the clues, by name.
    clues: np.ndarray  # (training words, templates)
    limit: int  # All numbers are below this.


class _Guesser(ABC):
    """`tokens` counts the training tokens of each class."""

    def __init__(self, model: Arrays, tokens: np.ndarray) -> None:
        self._model, self._tokens = model, tokens + 1.0

    @abstractmethod
    def _types(self, clues: np.ndarray) -> np.ndarray:
        """(clues, K): how many training words of each class have each clue."""

    @cached_property
    def _evidence(self) -> _Evidence:
        counts = self._model["word_counts"]
        attributes = Attributes.of_types(_CLUES, self._model["words"].tolist())
        numbers = np.where(attributes.ids < 0, _NO_CLUE, attributes.ids + _IS_RARE + 1)
        clues = np.insert(numbers, 0, _IS_RARE, axis=1)
        # A frequent word speaks only for its own variants in case.
        clues[counts > max(_RARE, counts.min()), :-1] = _NO_CLUE
        names = np.concatenate([["none", "rare"], attributes.names(np.arange(attributes.count))])
        return _Evidence(numbers=index_of(names), clues=clues, limit=len(names))

    def guess(self, words: list[str]) -> np.ndarray:
        """(words, K), up to a factor for each word."""
        clues = Attributes.of_types(_CLUES, words).rows_in(self._evidence.numbers, _NO_CLUE)
        needed = np.union1d(clues, [_NO_CLUE, _IS_RARE])
        types, rows = self._types(needed), np.searchsorted(needed, clues.T)
        types[_NO_CLUE] = 0
        prior = types[_IS_RARE] + 0.01
        prior /= prior.sum()
        guess = np.tile(prior, (len(words), 1))
        for clue in rows[1:]:
            guess = (types[clue] + 2 * guess) / (types[clue].sum(axis=1, keepdims=True) + 2)
        guess *= (types[rows[0]] + prior) / prior
        return guess / guess.max(axis=1, keepdims=True) / self._tokens


class SoftGuesser(_Guesser):
    """A training word counts towards each class by p(class | word), which follows from `table`."""

    def __init__(self, model: Arrays, tokens: np.ndarray, table: np.ndarray) -> None:
        super().__init__(model, tokens)
        self._table = table

    def _types(self, clues: np.ndarray) -> np.ndarray:
        return self._all_types[clues]

    @cached_property
    def _all_types(self) -> np.ndarray:
        clues, limit, classes = self._evidence.clues, self._evidence.limit, len(self._tokens)
        shares = self._table.reshape(len(clues), -1, classes).mean(axis=1) * self._tokens
        shares /= shares.sum(axis=1, keepdims=True)
        weights = (np.repeat(share, clues.shape[1]) for share in shares.T)
        return np.column_stack([np.bincount(clues.ravel(), own, limit) for own in weights])


class HardGuesser(_Guesser):
    """Each word has one class. Clues are as many as words, so only those in use are counted."""

    def _types(self, clues: np.ndarray) -> np.ndarray:
        evidence, classes = self._evidence, len(self._tokens)
        rows = np.full(evidence.limit, len(clues))
        rows[clues] = np.arange(len(clues))
        cells = rows[evidence.clues] * classes + self._model["word_classes"][:, None]
        counts = np.bincount(cells.ravel(), minlength=(len(clues) + 1) * classes)
        return counts.reshape(-1, classes)[:-1].astype(np.float64)
