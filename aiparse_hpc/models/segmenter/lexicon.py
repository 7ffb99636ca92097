"""What the training text says about each of its tokens and words, looked up by hash."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.models.segmenter.choices import combined

# The columns of an entry's counts: as a token; as a word of a multiword token; first and last in
# its sentence; and with a capital, though not first.
TOKEN, PART, FIRST, LAST, CAPITAL = range(5)
COUNTS = 5
# The filter of an Index has so many bits of a key more than it takes to count the keys.
_SPARE_BITS = 4
# A token that stays whole so often, and is never split, is not tried.
_OFTEN = 5


class Index:
    """Finds keys in a list. Most absent ones fail a filter, which is quicker than the search."""

    def __init__(self, keys: np.ndarray) -> None:
        self._order = np.argsort(keys, stable=True)
        self._keys, firsts = np.unique(keys[self._order], return_index=True)
        self._offsets = np.append(firsts, len(keys))
        bits = len(keys).bit_length() + _SPARE_BITS
        self._mask, self._filter = np.uint64((1 << bits) - 1), np.zeros(1 << bits, bool)
        self._filter[self._keys & self._mask] = True

    def _search(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        likely = np.flatnonzero(self._filter.take((keys & self._mask).view(np.int64)))
        places = np.searchsorted(self._keys, keys[likely])
        is_found = self._keys.take(places, mode="clip") == keys[likely]
        return likely[is_found], places[is_found]

    def first(self, keys: np.ndarray) -> np.ndarray:
        """Where each key first stands in the list, or -1."""
        numbers, (found, places) = np.full(len(keys), -1), self._search(keys)
        numbers[found] = self._order[self._offsets[places]]
        return numbers

    def matches(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of a position in `keys` and one in the list that hold the same key."""
        found, places = self._search(keys)
        items, counts = spans(self._offsets, places)
        return np.repeat(found, counts), self._order[items]


class Entries(NamedTuple):
    """A row for each form in each of its analyses: a tag, and the rules that split it, or 0."""

    keys: np.ndarray
    tags: np.ndarray
    fronts: np.ndarray
    backs: np.ndarray
    counts: np.ndarray


class Lexicon:
    """Arrays by the number of a form, whose last row, -1, is that of every unknown form.

    The tag and the rules are those of the form's commonest analysis. `is_verb` is by tag.
    """

    def __init__(self, entries: Entries, is_verb: np.ndarray) -> None:
        # A form's use as a token counts for more than its use within one.
        weights = entries.counts[:, TOKEN] + entries.counts[:, PART] / 1000
        seen = np.flatnonzero(weights)
        order = seen[np.lexsort((-weights[seen], entries.keys[seen]))]
        keys, firsts = np.unique(entries.keys[order], return_index=True)
        self._index, best = Index(keys), order[firsts]

        def by_form(values: np.ndarray) -> np.ndarray:
            return np.append(np.diff(offsets_of(values[order])[np.append(firsts, len(order))]), 0)

        tokens, parts, first, last, capital = map(by_form, entries.counts.T)
        is_split = (entries.fronts > 0) | (entries.backs > 0)
        self.keys = np.append(keys, np.uint64(0))
        self.tags = np.append(entries.tags[best] + 1, 0)
        self.is_verb = np.append(is_verb[entries.tags[best]], False)
        self.fronts, self.backs = (np.append(r[best], -1) for r in (entries.fronts, entries.backs))
        self.frequency = np.searchsorted([0, 1, 3, 10, 50], tokens + parts)
        splits = by_form(entries.counts[:, TOKEN] * is_split)
        self.split, self.is_whole = _share(splits, tokens), (tokens >= _OFTEN) & (splits == 0)
        self.first, self.last = _share(first, tokens), _share(last, tokens)
        self.capital = _share(capital, tokens - first)
        self.is_final = (2 * last > tokens) & (last > 2)

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        return self._index.first(keys)


def _share(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """A coarse share, and whether it rests on more than a few cases."""
    grades = np.searchsorted([0, 0.03, 0.1, 0.3, 0.6, 0.9], counts / np.maximum(totals, 1))
    return combined(grades, np.searchsorted([0, 4], totals))
