"""The `pyp-hmm` model (Blunsom and Cohn 2011): a trigram HMM under hierarchical Pitman-Yor priors.

Each word has one class. A class draws its words from a character trigram model of its own.
"""

import math

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, offsets_of
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.handover import hard_model, word_classes_of
from aiparse_hpc.models.induction.pitman_yor.franchise import (
    CUSTOMERS,
    DISH,
    SIZE,
    TABLES,
    USED,
    Franchise,
)
from aiparse_hpc.models.induction.pitman_yor.hyperparameters import Seating
from aiparse_hpc.models.induction.pitman_yor.type_sampler import (
    Customers,
    Lexicon,
    Process,
    seat_everyone,
    sweep,
)
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.models.induction.settings import PypSettings
from aiparse_hpc.parallel.world import World

# Of a longer word, the character model sees the two ends, this long each.
_WORD_END = 10
# A word's class is its most frequent in recent sweeps; an older sweep counts less by this factor.
_MEMORY = 0.95


class Layout:
    """The customers of one franchise, and where each depth's dishes and restaurants begin."""

    def __init__(
        self, customers: Customers, dishes: list[int], restaurants: list[int], outcomes: int
    ) -> None:
        self._customers, self._outcomes = customers, outcomes
        self._dishes, self._restaurants = offsets_of(dishes), offsets_of(restaurants)

    def empty(self) -> Process:
        count = len(self._customers.keys)
        franchise = Franchise.empty(self._dishes[-1], self._restaurants[-1], count, self._outcomes)
        return Process(self._customers, franchise, np.zeros(count, np.int32))

    def seatings(self, franchise: Franchise) -> list[Seating]:
        tables = franchise.tables[: franchise.pool[USED] + 1]
        depths = np.searchsorted(self._dishes, tables[:, DISH], "right") - 1
        return [
            Seating(counts[:, CUSTOMERS], counts[:, TABLES], tables[depths == depth, SIZE])
            for depth, counts in enumerate(np.split(franchise.restaurants, self._restaurants[1:-1]))
        ]

    def base_draws(self, franchise: Franchise) -> int:
        return int(franchise.restaurants[self._restaurants[-2] :, TABLES].sum())


def _trigrams(stream: np.ndarray, boundary: int) -> np.ndarray:
    """Every symbol but the first with the two before it. Contexts do not cross a boundary."""
    before = np.where(stream[:-1] == boundary, boundary, np.roll(stream, 1)[:-1])
    return np.stack([before, stream[:-1], stream[1:]], axis=1).astype(np.int64)


def context_layout(corpus: Corpus, classes: int) -> Layout:
    boundary, s = len(corpus["form"].values), classes + 1
    keys = _trigrams(np.insert(corpus["form"].ids, corpus.offsets, boundary), boundary)
    pairs = np.unique(keys * len(keys) + np.arange(len(keys))[:, None])
    words, members = np.divmod(pairs, len(keys))
    customers = Customers(offsets_of(np.bincount(words)), members, keys.astype(np.int32))
    return Layout(customers, [s**3, s**2, s], [s**2, s, 1], s)


def spelling_layout(words: list[str], classes: int) -> Layout:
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
    customers = Customers(offsets, np.arange(len(z)), np.stack(columns, axis=1).astype(np.int32))
    return Layout(customers, sizes[0], sizes[1], s)


class PitmanYorHmm(Restarts):
    """Each restart is a chain. With a `start`, words begin in their most frequent class."""

    divisible = False

    def __init__(
        self,
        world: World,
        corpus: Corpus,
        classes: int,
        seed: int,
        settings: PypSettings,
        start: Arrays,
    ) -> None:
        super().__init__(world, corpus, classes, seed, settings)
        given = world.broadcast(word_classes_of(start, corpus, classes) if start else None)
        if not self.numbers:
            return
        words = corpus["form"].values
        self.layouts = (context_layout(corpus, classes), spelling_layout(words, classes))
        for number in self.numbers:
            drawn = self.random("pyp-start", number).integers(classes, size=len(words))
            self.restarts[number] = Chain(self, number, drawn if given is None else given)


def _seeded(random: np.random.Generator) -> np.ndarray:
    return random.integers(1 << 63, size=1, dtype=np.uint64)


class Chain(Restart):
    def __init__(self, owner: PitmanYorHmm, number: int, word_classes: np.ndarray) -> None:
        self._owner, self._number, size = owner, number, owner.classes
        self.context, self.spelling = (layout.empty() for layout in owner.layouts)
        self.lexicon = Lexicon(
            np.append(word_classes, size).astype(np.int32),
            np.bincount(owner.corpus["form"].ids),
            np.zeros(size, np.int64),
            np.zeros(size, np.int64),
            np.array([0.5, 1.0]),
        )
        self._votes = np.zeros((len(word_classes), size), np.float32)
        draws = _seeded(owner.random("pyp-seating", number))
        seat_everyone(self.context, self.spelling, self.lexicon, draws)

    def advance(self, iteration: int) -> tuple[float, int]:
        random = self._owner.random("pyp-hmm", self._number, iteration)
        order = random.permutation(len(self._votes))
        sweep(self.context, self.spelling, self.lexicon, order, _seeded(random))
        self._votes *= _MEMORY
        self._votes[order, self.lexicon.classes[order]] += 1
        levels = self._levels()
        for seating, prior in levels:
            prior[:] = seating.resample(prior[0], prior[1], random)
        return self._loss(levels), 1

    def _levels(self) -> list[tuple[Seating, np.ndarray]]:
        """The restaurants that share hyperparameters, with those."""
        lexicon = self.lexicon
        levels = [(Seating(lexicon.tokens, lexicon.types, lexicon.frequency), lexicon.prior)]
        for layout, process in zip(self._owner.layouts, (self.context, self.spelling), strict=True):
            levels += zip(layout.seatings(process.franchise), process.franchise.priors, strict=True)
        return levels

    def _loss(self, levels: list[tuple[Seating, np.ndarray]]) -> float:
        total = sum(seating.log_probability(*prior) for seating, prior in levels)
        for layout, process in zip(self._owner.layouts, (self.context, self.spelling), strict=True):
            total += layout.base_draws(process.franchise) * math.log(process.franchise.base)
        return -total

    def loss(self) -> float:
        """The negative log probability of the text, the classes and the seating."""
        return self._loss(self._levels())

    def model(self) -> Arrays:
        word_classes = self._votes.argmax(axis=1).astype(np.int32)
        return hard_model(self._owner.corpus, word_classes, self._owner.classes) | {
            "word_prior": self.lexicon.prior.copy(),
            "context_priors": self.context.franchise.priors.copy(),
            "spelling_priors": self.spelling.franchise.priors.copy(),
        }

    def _variables(self) -> Arrays:
        variables = {"votes": self._votes, **self.lexicon._asdict()}
        for name, process in (("context", self.context), ("spelling", self.spelling)):
            arrays = process.franchise._asdict() | {"seats": process.seats}
            variables |= {f"{name}/{key}": arrays[key] for key in arrays if key != "base"}
        return variables

    def state(self) -> Arrays:
        state = self._variables()
        for name in ("context", "spelling"):
            state[f"{name}/tables"] = state[f"{name}/tables"][: state[f"{name}/pool"][USED] + 1]
        return state

    def restore(self, state: Arrays) -> None:
        for name, array in self._variables().items():
            array[: len(state[name])] = state[name]
