"""Templates of one term, applied to every token of a text, for the taggers.

A template gives a token attributes, such as `suffix-1=ed`, and an attribute has a weight for each
class. Properties of spelling are worked out once for each word type.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from aiparse_hpc.corpus.corpus import Column, offsets_of, strings
from aiparse_hpc.features import spelling
from aiparse_hpc.features.notation import parse_term
from aiparse_hpc.features.settings import FeatureSettings
from aiparse_hpc.parallel.sharding import even_bounds
from aiparse_hpc.parallel.world import World

# The lists of the 2013 experiments.
ENGLISH_SUFFIXES = ["s", "ed", "ly", "ies", "ing", "ion", "ity", "ogy", "tion"]
ENGLISH_CLOSED_WORDS = (
    "! , . ; ? a am an and are as at be but by can could few for from had has have he herself "
    "himself how i in is it many much must myself not on one or shall she should some that the "
    "themselves they this to was we were what when which why will would you yourself"
)


@dataclass(frozen=True)
class Templates:
    """Templates by name, with the lengths and the word lists that some of them need."""

    names: Sequence[str]
    affix_lengths: Sequence[int] = (2, 3)
    closed_words: Sequence[str] = ()
    listed_suffixes: Sequence[str] = ()

    @classmethod
    def fitted(cls, settings: FeatureSettings, words: Column) -> "Templates":
        """Draws the word lists from the training text, where the settings ask for that."""
        kinds = {parse_term(name).atom for name in settings.features}
        closed = _closed_words(settings.closed_words, words) if "closed_word" in kinds else []
        listed = _suffixes(settings.listed_suffixes, words) if "listed_suffix" in kinds else []
        return cls(settings.features, settings.affix_lengths, closed, listed)

    def properties(self, kind: str) -> dict[str, Callable[[str], str]]:
        """The functions of a word behind one kind of template, by a key of their own."""
        if kind in ("prefix", "suffix"):
            return {f"{kind}{n}": partial(getattr(spelling, kind), n) for n in self.affix_lengths}
        if kind == "listed_suffix":
            return {f"-{end}": partial(spelling.ending, end) for end in self.listed_suffixes}
        if kind == "closed_word":
            capitalised = (word[:1].upper() + word[1:] for word in self.closed_words)
            return {kind: partial(spelling.member, frozenset([*self.closed_words, *capitalised]))}
        return {kind: _PLAIN_PROPERTIES[kind]} if kind in _PLAIN_PROPERTIES else {}


_PLAIN_PROPERTIES: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "shape": spelling.shape,
    "coarse_shape": spelling.coarse_shape,
    "digit": spelling.digit,
    "hyphen": spelling.hyphen,
    "capital": spelling.capital,
    "capital_inside": spelling.capital,
}


def _closed_words(choice: int | str | list[str], words: Column) -> list[str]:
    if isinstance(choice, int):
        return [words.values[w] for w in np.argsort(-np.bincount(words.ids), stable=True)[:choice]]
    return ENGLISH_CLOSED_WORDS.split() if isinstance(choice, str) else choice


def _suffixes(choice: int | str | list[str], words: Column) -> list[str]:
    if isinstance(choice, int):
        ends = Counter(word[-n:] for word in words.values for n in (1, 2, 3, 4) if len(word) > n)
        return [end for end, _ in ends.most_common(choice)]
    return ENGLISH_SUFFIXES if isinstance(choice, str) else choice


class Attributes:
    """The attributes of some sentences: `ids[t]` lists token t's, with -1 for none.

    All ranks hold the same vocabulary, so they number the attributes alike.
    """

    def __init__(
        self, templates: Templates, words: Column, offsets: np.ndarray, world: World | None = None
    ) -> None:
        self._words = words
        lengths = np.diff(offsets)
        self._before = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
        self._after = np.repeat(lengths, lengths) - self._before - 1
        described = _describe(templates, words.values, world or World())
        columns = [
            (name, values, codes)
            for name in templates.names
            for values, codes in self._apply(name, templates, described)
        ]
        self._labels = [(name, values) for name, values, _ in columns]
        self._starts = offsets_of([len(values) for _, values in self._labels])
        self.count = int(self._starts[-1])
        self.ids = np.empty((len(words.ids), len(columns)), np.int32)
        for index, (_, _, codes) in enumerate(columns):
            self.ids[:, index] = np.where(codes < 0, -1, codes + self._starts[index])

    @classmethod
    def of_types(cls, templates: Templates, vocabulary: list[str]) -> "Attributes":
        """Each word as a sentence of its own."""
        numbers = np.arange(len(vocabulary) + 1)
        return cls(templates, Column(vocabulary, numbers[:-1]), numbers)

    def _apply(
        self, name: str, templates: Templates, described: dict[str, Column]
    ) -> list[tuple[list[str], np.ndarray]]:
        """For each column of a template: its values, and each token's value or -1."""
        _, offset, kind = parse_term(name)
        before, after = self._before, self._after
        if kind == "bias":
            return [(["yes"], np.zeros_like(before))]
        if kind in ("position", "last", "last_two"):
            distance = before if kind == "position" else after
            values = {"position": ["0", "1"], "last": ["1"], "last_two": ["1", "2"]}[kind]
            return [(values, np.where(distance < len(values), distance, -1))]
        neighbours = np.roll(self._words.ids, -offset)
        present = (before >= -offset + (kind == "capital_inside")) & (after >= offset)
        if kind == "word":
            # No token is empty, so the empty string can stand for "outside the sentence".
            values = self._words.values
            return [([*values, ""], np.where(present, neighbours, len(values)))]
        columns = []
        for key in templates.properties(kind):
            column = described[key]
            absent = column.values.index("") if "" in column.values else -1
            codes = column.ids[neighbours]
            columns.append((column.values, np.where(present & (codes != absent), codes, -1)))
        return columns

    def names(self, ids: np.ndarray) -> np.ndarray:
        """Readable names, such as `word-1=the`, for ids in ascending order."""
        cuts = np.searchsorted(ids, self._starts)
        names: list[str] = []
        for index, (name, values) in enumerate(self._labels):
            codes = (ids[cuts[index] : cuts[index + 1]] - self._starts[index]).tolist()
            names += map(f"{name}=".__add__, map(values.__getitem__, codes))
        return strings(names)

    def first_column(self, template: str) -> int:
        """Where a template's columns start in `ids`. An affix has one for each length."""
        return [name for name, _ in self._labels].index(template)

    def occurrences(self) -> np.ndarray:
        return np.bincount(self.ids.ravel() + 1, minlength=self.count + 1)[1:]

    def renumbered(self, ids: np.ndarray, rows: np.ndarray, missing: int = -1) -> np.ndarray:
        """`self.ids` with attribute `ids[i]` replaced by `rows[i]`, and all others by `missing`."""
        table = np.full(self.count + 1, missing, np.int32)
        table[ids] = rows
        return table[self.ids]

    def rows_in(self, index: dict[str, int], missing: int) -> np.ndarray:
        """`self.ids` as the rows that a trained model's index gives to the attributes' names."""
        present = np.flatnonzero(self.occurrences())
        rows = np.array([index.get(name, missing) for name in self.names(present)], np.int32)
        return self.renumbered(present, rows, missing)


def _describe(templates: Templates, vocabulary: list[str], world: World) -> dict[str, Column]:
    """Each property of each word type. The ranks share out the vocabulary."""
    functions: dict[str, Callable[[str], str]] = {}
    for name in templates.names:
        functions |= templates.properties(parse_term(name).atom)
    start, stop = even_bounds(len(vocabulary), world.size)[world.rank :][:2]
    mine = {key: Column.of(map(f, vocabulary[start:stop])) for key, f in functions.items()}
    parts = world.gather_everywhere(mine)
    return {key: Column.join([part[key] for part in parts]) for key in functions}
