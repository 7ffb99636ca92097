"""Hashes of the pieces of many words at once, and tables that are searched by such hashes.

    hash(text) = the sum over i of  code point i * BASE ** i,  in 64 bits

So the hash of any piece is a difference of running sums, and that of two pieces end to end is
`first + BASE ** len(first) * second` (Karp and Rabin 1987). The empty string has the hash 0.
Stored models depend on every constant here.
"""

from collections.abc import Sequence

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of, spans

_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 1 << 64)
_MIXER = np.uint64(0xBF58476D1CE4E5B9)
# A label is part of a key's ambiguity class if it has more than this share of the key's count.
_LEAST_SHARE = 0.02

Place = np.ndarray | int


def _powers(base: int, count: int) -> np.ndarray:
    factors = np.full(count + 1, base, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)


class Texts:
    """Some strings. `which` picks among them, and by default stands for all."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self._starts = offsets_of(self.lengths)[:-1]
        points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        self._powers, self._inverses = _powers(_BASE, len(points)), _powers(_INVERSE, len(points))
        self._sums = np.zeros(len(points) + 1, np.uint64)
        np.cumsum(points * self._powers[:-1], out=self._sums[1:])
        self.hashes = self.piece(0, self.lengths)

    def piece(
        self, start: Place, stop: Place, which: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """The hashes of `text[start:stop]`, or 0 where that reaches outside the text."""
        fits = (start >= 0) & (start <= stop) & (stop <= self.lengths[which])
        first, last = (self._starts[which] + place * fits for place in (start, stop))
        return (self._sums[last] - self._sums[first]) * self._inverses[first]

    def ending(self, length: Place, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.piece(self.lengths[which] - length, self.lengths[which], which)


def concatenated(first: np.ndarray, length: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The hashes of two strings end to end, given the `length` of the first."""
    return first + _powers(_BASE, int(length.max(initial=0)))[length] * second


def joined(*values: np.ndarray) -> np.ndarray:
    """One well-mixed hash of several arrays of integers."""
    key = np.ones(len(values[0]), np.uint64)
    for value in values:
        key = (key + value.astype(np.uint64)) * _MIXER
        key ^= key >> np.uint64(31)
    return key


def as_atoms(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Columns of integers as a matrix of 32-bit hashes, in which 0 stays 0."""
    matrix = np.stack([column.astype(np.uint64) for column in columns], axis=1)
    return (matrix * _MIXER >> np.uint64(32)).astype(np.uint32)


class Tally:
    """The labels that each key was seen with, commonest first.

    Its arrays have a row for each key, and a last row of zeros for all other keys.
    """

    def __init__(self, keys: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> None:
        keys, labels, counts = (array[counts > 0] for array in (keys, labels, counts))
        self._keys, rows = np.unique(keys, return_inverse=True)
        width, size = int(labels.max(initial=0)) + 1, len(self._keys) + 1
        pairs, pair_of = np.unique(rows * width + labels, return_inverse=True)
        counts = np.bincount(pair_of, counts).astype(np.int64)
        order = np.argsort((pairs // width << 32) - counts, stable=True)
        (rows, self._labels), counts = np.divmod(pairs[order], width), counts[order]
        self._offsets = offsets_of(np.bincount(rows, minlength=size))
        self.total = np.bincount(rows, counts, size).astype(np.int64)
        # The commonest label plus 1, and a hash of the set of all labels that are not rare.
        self.best = np.append(self._labels + 1, 0)[self._offsets[:-1]]
        self.ambiguity = np.zeros(size, np.uint64)
        is_common = counts > _LEAST_SHARE * self.total[rows]
        np.add.at(self.ambiguity, rows, joined(self._labels) * is_common)

    def rows(self, keys: np.ndarray) -> np.ndarray:
        rows = np.searchsorted(self._keys, keys)
        return np.where(np.append(self._keys, np.uint64(0))[rows] == keys, rows, len(self._keys))

    def labels(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `most` labels of each row, end to end, and how many each row has given."""
        places, lengths = spans(self._offsets, rows)
        ranks = places - np.repeat(self._offsets[rows], lengths)
        return self._labels[places[ranks < most]], np.minimum(lengths, most)
