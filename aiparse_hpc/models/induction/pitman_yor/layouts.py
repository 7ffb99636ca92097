"""How the trigrams of classes and of characters are numbered as dishes and restaurants."""

import math

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.models.induction.pitman_yor.franchise import (
    CUSTOMERS,
    DISH,
    SIZE,
    TABLES,
    USED,
    Franchise,
)
from aiparse_hpc.models.induction.pitman_yor.hyperparameters import Seating
from aiparse_hpc.models.induction.pitman_yor.type_sampler import Customers, Process

# Of a longer word, the character model sees the two ends, this long each.
_WORD_END = 10


class FranchiseLayout:
    """The customers of one franchise, and where each depth's dishes and restaurants begin."""

    def __init__(
        self, customers: Customers, dishes: list[int], restaurants: list[int], outcomes: int
    ) -> None:
        self._customers, self._outcomes = customers, outcomes
        self._dishes, self._restaurants = offsets_of(dishes), offsets_of(restaurants)

    def empty(self) -> Process:
        count = len(self._customers.keys)
        franchise = Franchise.empty(self._dishes[-1], self._restaurants[-1], count, self._outcomes)
        return Process(
            customers=self._customers, franchise=franchise, seats=np.zeros(count, np.int32)
        )

    def seatings(self, franchise: Franchise) -> list[Seating]:
        tables = franchise.tables[: franchise.pool[USED] + 1]
        depths = np.searchsorted(self._dishes, tables[:, DISH], "right") - 1
        return [
            Seating(counts[:, CUSTOMERS], counts[:, TABLES], tables[depths == depth, SIZE])
            for depth, counts in enumerate(np.split(franchise.restaurants, self._restaurants[1:-1]))
        ]

    def log_base(self, franchise: Franchise) -> float:
        """The log probability of the dishes that the last depth's tables drew from the base."""
        draws = int(franchise.restaurants[self._restaurants[-2] :, TABLES].sum())
        return draws * math.log(franchise.base)


def _trigrams(stream: np.ndarray, boundary: int) -> np.ndarray:
    """Every symbol but the first with the two before it. Contexts do not cross a boundary."""
    before = np.where(stream[:-1] == boundary, boundary, np.roll(stream, 1)[:-1])
    return np.stack([before, stream[:-1], stream[1:]], axis=1).astype(np.int64)


def context_layout(corpus: Corpus, classes: int) -> FranchiseLayout:
    """Each trigram of words is a customer. Every possible class trigram has a dish."""
    boundary, s = len(corpus["form"].values), classes + 1
    keys = _trigrams(np.insert(corpus["form"].ids, corpus.offsets, boundary), boundary)
    pairs = np.unique(keys * len(keys) + np.arange(len(keys))[:, None])
    words, members = np.divmod(pairs, len(keys))
    offsets = offsets_of(np.bincount(words))
    customers = Customers(offsets=offsets, members=members, keys=keys.astype(np.int32))
    return FranchiseLayout(customers, dishes=[s**3, s**2, s], restaurants=[s**2, s, 1], outcomes=s)


def spelling_layout(words: list[str], classes: int) -> FranchiseLayout:
    """Each character of a word type is a customer. Every class has the trigrams that occur."""
    ends = [w if len(w) <= 2 * _WORD_END else w[:_WORD_END] + w[-_WORD_END:] for w in words]
    text = np.frombuffer("\0".join(["", *ends, ""]).encode("utf-32-le"), np.uint32)
    alphabet, stream = np.unique(text, return_inverse=True)
    x, y, z = _trigrams(stream, 0).T
    s = len(alphabet)
    columns, sizes = [], []
    for group in ([(x * s + y) * s + z, y * s + z, z], [x * s + y, y, 0 * y]):
        numbered = [np.unique(key, return_inverse=True)[1] for key in group]
        counts = [int(ids.max()) + 1 for ids in numbered]
        columns += [ids + first for ids, first in zip(numbered, offsets_of(counts), strict=False)]
        sizes.append([count * classes for count in counts])
    offsets = offsets_of([len(end) + 1 for end in ends])
    keys = np.stack(columns, axis=1).astype(np.int32)
    customers = Customers(offsets=offsets, members=np.arange(len(z)), keys=keys)
    return FranchiseLayout(customers, dishes=sizes[0], restaurants=sizes[1], outcomes=s)
