"""Templates of one term, applied to every token of a text, for the taggers.

A template gives a token attributes, such as `suffix-1=ed`, and an attribute has a weight for each
class. Properties of spelling are worked out once for each word type.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.corpus.corpus import Column, strings
from aiparse_hpc.corpus.ragged import offsets_of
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
    def fitted(cls, settings: FeatureSettings, words: list[str], counts: np.ndarray) -> "Templates":
        """Draws the word lists from the training text, where the settings ask for that."""
        kinds = {parse_term(name).atom for name in settings.features}
        closed = (
            _closed_words(settings.closed_words, words, counts) if "closed_word" in kinds else []
        )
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


def _closed_words(choice: int | str | list[str], words: list[str], counts: np.ndarray) -> list[str]:
    if isinstance(choice, int):
        return [words[w] for w in np.argsort(-counts, stable=True)[:choice]]
    return ENGLISH_CLOSED_WORDS.split() if isinstance(choice, str) else choice


def _suffixes(choice: int | str | list[str], words: list[str]) -> list[str]:
    if isinstance(choice, int):
        ends = Counter(word[-n:] for word in words for n in (1, 2, 3, 4) if len(word) > n)
        return [end for end, _ in ends.most_common(choice)]
    return ENGLISH_SUFFIXES if isinstance(choice, str) else choice


class _Rule(NamedTuple):
    """How one column of attributes follows from a token's place and its neighbours."""

    values: list[str]
    # The value for each word type, or -1, and how far from the token that word stands.
    by_word: np.ndarray | int = -1
    offset: int = 0
    # How many words must come before that word, and the value if there is no such word.
    least_before: int = 0
    outside: int = -1
    # So many tokens at the start, or at the end, have their distance from there as their value.
    from_start: int = 0
    from_end: int = 0


_RULES_OF_PLACE = {
    "bias": _Rule(["yes"], by_word=0),
    "position": _Rule(["0", "1"], from_start=2),
    "last": _Rule(["1"], from_end=1),
    "last_two": _Rule(["1", "2"], from_end=2),
}


class _Rules(NamedTuple):
    """The fields of all columns' rules, and the id of each column's first value."""

    by_word: np.ndarray
    offset: np.ndarray
    least_before: np.ndarray
    outside: np.ndarray
    from_start: np.ndarray
    from_end: np.ndarray
    starts: np.ndarray


class Attributes:
    """The attributes of some sentences: `ids[t]` lists token t's, with -1 for none.

    All ranks hold the same vocabulary, so they number the attributes alike.
    """

    def __init__(
        self, templates: Templates, words: Column, offsets: np.ndarray, world: World | None = None
    ) -> None:
        self._words, self._offsets = words, offsets
        described = _describe(templates, words.values, world or World())
        named = [
            (n, rule) for n in templates.names for rule in self._rules_of(n, templates, described)
        ]
        self._labels = [(name, rule.values) for name, rule in named]
        self._starts = offsets_of([len(values) for _, values in self._labels])
        self.count = int(self._starts[-1])
        by_word = np.empty((len(words.values), len(named)), np.int32)
        for column, (_, rule) in enumerate(named):
            by_word[:, column] = rule.by_word
        numbers = {
            field: np.array([getattr(rule, field) for _, rule in named], np.int64)
            for field in ("offset", "least_before", "outside", "from_start", "from_end")
        }
        self._rules = _Rules(by_word=by_word, starts=self._starts, **numbers)

    @classmethod
    def of_types(
        cls, templates: Templates, vocabulary: list[str], world: World | None = None
    ) -> "Attributes":
        """Each word as a sentence of its own."""
        numbers = np.arange(len(vocabulary) + 1)
        return cls(templates, Column(vocabulary, numbers[:-1]), numbers, world)

    @cached_property
    def ids(self) -> np.ndarray:
        return self.of_sentences(self._words.ids, self._offsets)

    def of_sentences(self, words: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Like `ids`, for any sentences in the same vocabulary, such as a batch of a long text."""
        ids = np.empty((len(words), len(self._labels)), np.int32)
        _apply(self._rules, np.ascontiguousarray(words, np.int32), offsets, ids)
        return ids

    def _rules_of(
        self, name: str, templates: Templates, described: dict[str, Column]
    ) -> list[_Rule]:
        """One for each column of a template."""
        _, offset, kind = parse_term(name)
        if kind in _RULES_OF_PLACE:
            return [_RULES_OF_PLACE[kind]]
        if kind == "word":
            # No token is empty, so the empty string can stand for "outside the sentence".
            words = self._words.values
            return [_Rule([*words, ""], np.arange(len(words)), offset, outside=len(words))]
        rules = []
        for key in templates.properties(kind):
            column = described[key]
            absent = column.values.index("") if "" in column.values else -1
            by_word = np.where(column.ids == absent, -1, column.ids)
            rules.append(_Rule(column.values, by_word, offset, int(kind == "capital_inside")))
        return rules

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


@inner
def _apply(rules: _Rules, words: np.ndarray, offsets: np.ndarray, ids: np.ndarray) -> None:
    """Set each token's attribute in each column."""
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        for column in range(ids.shape[1]):
            offset, least = rules.offset[column], start + rules.least_before[column]
            from_start, from_end = rules.from_start[column], rules.from_end[column]
            first, outside = rules.starts[column], rules.outside[column]
            for token in range(start, stop):
                value = outside
                if token - start < from_start:
                    value = token - start
                elif stop - 1 - token < from_end:
                    value = stop - 1 - token
                elif least <= token + offset < stop:
                    value = rules.by_word[np.uintp(words[np.uintp(token + offset)]), column]
                ids[np.uintp(token), column] = first + value if value >= 0 else -1


def _describe(templates: Templates, vocabulary: list[str], world: World) -> dict[str, Column]:
    """Each property of each word type. The ranks share out the vocabulary."""
    functions: dict[str, Callable[[str], str]] = {}
    for name in templates.names:
        functions |= templates.properties(parse_term(name).atom)
    start, stop = even_bounds(len(vocabulary), world.size)[world.rank :][:2]
    words = list(map(spelling.typical, vocabulary[start:stop]))
    mine = {key: Column.of(map(f, words)) for key, f in functions.items()}
    parts = world.gather_everywhere(mine)
    return {key: Column.join([part[key] for part in parts]) for key in functions}
