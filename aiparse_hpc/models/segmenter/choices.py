"""What the segmenter's three classifiers share: hashed features of candidates, and their scores.

Each decision has some candidates, such as the ways to split one token, or just one, such as a
sentence's end. The best is taken if its score is positive, and otherwise none is.
"""

import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.features.notation import parse_template
from aiparse_hpc.learning.perceptron import shift_for
from aiparse_hpc.models.segmenter.symbols import PARAGRAPH

# A template looks no further than so many units to either side.
_REACH = 3
# The odd constant of Fibonacci hashing, on which stored models depend.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Candidates(NamedTuple):
    """Those of one decision stand together, and `places` has that decision's symbol for each.

    `atom(name, offset)` gives an integer for each candidate.
    """

    places: np.ndarray
    atom: Callable[[str, int], np.ndarray]

    def slots(self, templates: Sequence[str], table: np.ndarray) -> Iterator[np.ndarray]:
        """For each template, the candidates' slots in the table."""
        atom = functools.cache(lambda *term: self.atom(*term).astype(np.uint64, copy=False))
        shift = np.uint64(32 + shift_for(table))
        for seed, terms in map(_parsed, templates):
            keys = seed
            for term in terms:
                keys = (keys + atom(*term)) * _SPREAD
            yield (keys >> shift).view(np.int64)

    def scores(self, templates: Sequence[str], table: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(self.places), np.int32)
        for slots in self.slots(templates, table) if len(scores) else ():
            scores += table.take(slots)
        return scores


@functools.cache
def _parsed(template: str) -> tuple[np.ndarray, list[tuple[str, int]]]:
    seed = np.array([zlib.crc32(template.encode())], np.uint64) * _SPREAD
    return seed, [(term.atom, term.offset) for term in parse_template(template)]


def winners(places: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The candidates that are taken. Of equals, the first is."""
    positive = np.flatnonzero(scores > 0)
    ranked = positive[np.lexsort((-scores[positive], places[positive]))]
    return ranked[np.diff(places[ranked], prepend=-1) > 0]


class Neighbours:
    """Gives the atoms of units near the chosen ones, and 0 for those beyond their paragraph."""

    def __init__(self, gaps: np.ndarray, chosen: np.ndarray, atoms: dict[str, np.ndarray]) -> None:
        self._places = np.arange(len(gaps)) + _REACH * np.cumsum(gaps == PARAGRAPH)
        self._chosen, self._atoms = self._places[chosen], atoms
        self._padded: dict[str, np.ndarray] = {}

    def __call__(self, name: str, offset: int) -> np.ndarray:
        """`gaps` has one entry more than there are units, so the padding ends with it."""
        if name not in self._padded:
            self._padded[name] = np.zeros(self._places[-1] + 1, np.uint64)
            self._padded[name][self._places[:-1]] = self._atoms[name]
        return self._padded[name].take(self._chosen + offset)


def combined(*atoms: np.ndarray) -> np.ndarray:
    """One atom of several."""
    keys = np.ones(1, np.uint64)
    for atom in atoms:
        keys = (keys + atom.astype(np.uint64)) * _SPREAD
    return keys ^ keys >> np.uint64(32)


def bucket(counts: np.ndarray) -> np.ndarray:
    """Small numbers as they are, and larger ones by their logarithm."""
    return np.searchsorted([0, 1, 2, 3, 4, 6, 9, 14, 22, 35], counts)


def last_marked(marks: np.ndarray) -> np.ndarray:
    """For each position, the last one up to it that is marked. The first must be."""
    return np.maximum.accumulate(np.arange(len(marks)) * marks)


def next_marked(marks: np.ndarray) -> np.ndarray:
    """For each position, the first one from it on that is marked. The last must be."""
    return len(marks) - 1 - last_marked(marks[::-1])[::-1]
