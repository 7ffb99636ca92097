"""The vocabulary: lower-cased words, and classes by spelling for the rare and the unknown."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.treebank import NO_BREAK_SPACE, escape

_SAME_WORDS = {"[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_SHAPES = ["".join(parts) for parts in product(("a", "Aa", "AA", "?"), ("", "0"), ("", "-"))]
# An ending gets a class of its own if so many rare words have it.
_ENDING_WORDS = 12


@lru_cache(1 << 16)
def fold(token: str) -> str:
    """Many treebanks write a space within a word as `_`, so the two count as one."""
    return _SAME_WORDS.get(token) or escape(token).lower().replace(NO_BREAK_SPACE, "_")


def shape(token: str) -> str:
    """Capitals, digits and hyphens. `?` stands for a token without letters."""
    if token[0].isupper():
        case = "AA" if token[:2].isupper() and len(token) > 1 else "Aa"
    else:
        case = "a" if token[0].isalpha() or any(map(str.isalpha, token)) else "?"
    if token.isalpha():
        return case
    return case + "0" * any(map(str.isdigit, token)) + "-" * ("-" in token)


def _classes(token: str) -> tuple[str, str]:
    """With and without the ending: two letters, or one Chinese character."""
    plain = f"<unknown {shape(token)}>"
    return f"{plain} {token[-1 if token[-1] >= '⺀' else -2 :].lower()}", plain


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]

    @classmethod
    def infer(cls, forms: Column, rare: int) -> "Vocabulary":
        """A word seen at most `rare` times trains its class instead."""
        folded = Column.of(map(fold, forms.values))
        counts = np.bincount(folded.ids[forms.ids])
        known = [folded.values[word] for word in np.flatnonzero(counts > rare)]
        unknown = (forms.values[form] for form in np.flatnonzero(counts[folded.ids] <= rare))
        endings = Counter(_classes(form)[0] for form in unknown)
        common = [name for name, count in endings.items() if count >= _ENDING_WORDS]
        return cls([*sorted(known), *sorted(common), *(f"<unknown {name}>" for name in _SHAPES)])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        # An older model's words may hold no-break spaces. An exact spelling wins over those.
        numbered = [(word, number) for number, word in enumerate(self.words)]
        return {word.replace(NO_BREAK_SPACE, "_"): n for word, n in numbered} | dict(numbered)

    def number(self, token: str) -> int:
        numbers = self._numbers
        if (number := numbers.get(fold(token))) is not None:
            return number
        with_ending, plain = _classes(token)
        return numbers.get(with_ending, numbers[plain])

    def encode(self, tokens: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.number, tokens), np.int32)
