"""The vocabulary: lower-cased words, and classes by spelling for the rare and the unknown."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.treebank import NO_BREAK_SPACE, escape
from aiparse_hpc.features import spelling
from aiparse_hpc.features.vocabulary import Vocabulary

_SAME_WORDS = {"[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_SIGNATURES = ["".join(parts) for parts in product(("a", "Aa", "AA", "?"), ("", "0"), ("", "-"))]
# An ending gets a class of its own if so many rare words have it.
_ENDING_WORDS = 12
_FIRST_CHINESE = "\N{CJK RADICAL REPEAT}"


@lru_cache(1 << 16)
def fold(token: str) -> str:
    """Many treebanks write a space within a word as `_`, so the two count as one."""
    return _SAME_WORDS.get(token) or escape(token).lower().replace(NO_BREAK_SPACE, "_")


def signature(token: str) -> str:
    """A summary of the shape: capitals, digits and hyphens. `?` is a token without letters."""
    symbols = spelling.shape(token, spelling.FOR_GRAMMARS)
    case = "a" if "a" in symbols else "?"
    if token[0].isupper():
        case = "AA" if token[:2].isupper() and len(token) > 1 else "Aa"
    return case + "0" * ("0" in symbols) + "-" * ("-" in symbols)


def _classes(token: str) -> tuple[str, str]:
    """With and without the ending: two letters, or one Chinese character."""
    plain = f"<unknown {signature(token)}>"
    return f"{plain} {token[-1 if token[-1] >= _FIRST_CHINESE else -2 :].lower()}", plain


def _entries(token: str) -> Iterator[str]:
    yield fold(token)
    yield from _classes(token)


def vocabulary_of(words: list[str]) -> Vocabulary:
    vocabulary = Vocabulary(words, _entries)
    # An older model's words may hold no-break spaces. An exact spelling wins over those.
    aliases = {word.replace(NO_BREAK_SPACE, "_"): n for n, word in enumerate(words)}
    vocabulary.numbers = aliases | vocabulary.numbers
    return vocabulary


def infer_vocabulary(forms: Column, rare: int) -> Vocabulary:
    """A word seen at most `rare` times trains its class instead."""
    folded = Column.of(map(fold, forms.values))
    counts = np.bincount(folded.ids[forms.ids])
    known = [folded.values[word] for word in np.flatnonzero(counts > rare)]
    unknown = (forms.values[form] for form in np.flatnonzero(counts[folded.ids] <= rare))
    endings = Counter(_classes(form)[0] for form in unknown)
    common = [name for name, count in endings.items() if count >= _ENDING_WORDS]
    plain = (f"<unknown {name}>" for name in _SIGNATURES)
    return vocabulary_of([*sorted(known), *sorted(common), *plain])
