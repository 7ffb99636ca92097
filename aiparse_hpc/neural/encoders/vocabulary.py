"""The numbers by which the BiLSTM knows words, characters and tags. 0 is the unknown one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.corpus.vectors.word_vectors import UNKNOWN, TokenVectors
from aiparse_hpc.features.vocabulary import Vocabulary
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.settings import NetworkSettings

_PREFIX = "vocabulary/"
# Of a longer word, the network reads so many characters at each end.
_WORD_END = 10


@dataclass(frozen=True)
class Lists:
    """Token t has the list `ids[t]`, and list i is `numbers[offsets[i] : offsets[i + 1]]`."""

    ids: np.ndarray
    offsets: np.ndarray
    numbers: np.ndarray

    def of_tokens(self, tokens: np.ndarray) -> "Lists":
        used, ids = np.unique(self.ids[tokens], return_inverse=True)
        items, lengths = spans(self.offsets, used)
        return Lists(ids, offsets_of(lengths), self.numbers[items])


@dataclass(frozen=True)
class NumberedCorpus:
    """A corpus as the network reads it. `lists` is by column, or "characters"."""

    lists: dict[str, Lists]
    vectors: TokenVectors | None


class Vocabularies:
    """A vocabulary for each column that the network reads, and one for "characters"."""

    def __init__(self, arrays: Arrays, settings: NetworkSettings) -> None:
        self._settings = settings
        self.by_name = {
            name.removeprefix(_PREFIX): Vocabulary(keys.tolist(), lambda key: (key, UNKNOWN))
            for name, keys in sorted(arrays.items())
            if name.startswith(_PREFIX)
        }

    def read(self, corpus: Corpus, vectors: TokenVectors | None) -> NumberedCorpus:
        lists = {}
        for name, vocabulary in self.by_name.items():
            column = _column(corpus, name)
            keys = [_keys(name, value, self._settings) for value in column.values]
            found = vocabulary.encode(chain.from_iterable(keys)).astype(np.int64)
            lists[name] = Lists(column.ids, offsets_of(list(map(len, keys))), found)
        return NumberedCorpus(lists, vectors)


def fit_vocabularies(
    train: Corpus, columns: Iterable[str], settings: NetworkSettings, old: Arrays
) -> Arrays:
    """An `old` model keeps its columns and its numbers, and new entries follow those."""
    arrays = {}
    names = Vocabularies(old, settings).by_name or [
        *columns,
        *["characters"] * (settings.char_hidden > 0),
    ]
    for name in names:
        column, counts = _column(train, name), Counter[str]()
        for value, count in zip(column.values, np.bincount(column.ids).tolist(), strict=True):
            for key in _keys(name, value, settings):
                counts[key] += count
        # Rare words and characters are what teaches the unknown one its embedding.
        least = settings.min_count if name in ("form", "lemma", "characters") else 1
        common = (key for key, count in counts.most_common() if count >= least)
        known = old.get(_PREFIX + name, [UNKNOWN])
        arrays[_PREFIX + name] = strings(dict.fromkeys([*known, *common]))
    return arrays


def _column(corpus: Corpus, name: str) -> Column:
    return corpus["form" if name == "characters" else name]


def _keys(name: str, value: str, settings: NetworkSettings) -> Sequence[str]:
    if name == "characters":
        return value if len(value) <= 2 * _WORD_END else value[:_WORD_END] + value[-_WORD_END:]
    if name == "feats":
        return value.split("|")
    return [value.lower() if settings.lowercase and name in ("form", "lemma") else value]
