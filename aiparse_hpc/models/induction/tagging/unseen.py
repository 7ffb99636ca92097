"""Guessing p(word | class) for an unseen word, from the rare training words that look like it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.features.spelling import coarse_shape, suffix
from aiparse_hpc.interfaces.stage import Arrays

# From the least telling to the most; each refines the guess of those before.
_CLUES: tuple[Callable[[str], str], ...]
_CLUES = (coarse_shape, *(partial(suffix, length) for length in (1, 2, 3)), str.lower)
_RARE = 3
# The number that stands for no clue, and that of the clue which all rare words have.
_NO_CLUE, _IS_RARE = range(2)


def index_of(names: np.ndarray) -> dict[str, int]:
    return dict(zip(names.tolist(), range(len(names)), strict=True))


class _Evidence(NamedTuple):
    numbers: list[dict[str, int]]  # For each kind of clue, by its value.
    clues: np.ndarray  # (training words, 1 + kinds)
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
        words, counts = self._model["words"], self._model["word_counts"]
        is_rare, numbers, limit = counts <= max(_RARE, counts.min()), [], _IS_RARE + 1
        clues = np.full((len(words), 1 + len(_CLUES)), _NO_CLUE)
        clues[is_rare, 0] = _IS_RARE
        for place, clue in enumerate(_CLUES, 1):
            # A frequent word speaks only for its own variants in case.
            speakers = is_rare | (clue is str.lower)
            found = Column.of(map(clue, words[speakers].tolist()))
            clues[speakers, place] = limit + found.ids
            numbers.append(dict(zip(found.values, count(limit))) | {"": _NO_CLUE})
            limit += len(found.values)
        return _Evidence(numbers=numbers, clues=clues, limit=limit)

    def guess(self, words: list[str]) -> np.ndarray:
        """(words, K), up to a factor for each word."""
        kinds = zip(_CLUES, self._evidence.numbers, strict=True)
        clues = [[numbers.get(clue(word), _NO_CLUE) for word in words] for clue, numbers in kinds]
        needed = np.union1d(clues, [_NO_CLUE, _IS_RARE])
        types, rows = self._types(needed), np.searchsorted(needed, clues)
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
