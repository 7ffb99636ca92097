"""Word vectors in memory: one for each word (type based) or for each token."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from aiparse_hpc.corpus.corpus import Column

T = TypeVar("T")

UNKNOWN = "<unk>"
# The help of ai-parse names the first, and its code uses the second.
UNKNOWN_KEYS = (UNKNOWN, "*UNKNOWN*")
COMPUTED_DIMENSIONS = 64
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"}
# Treebanks and vector files each spell brackets either way.
OTHER_SPELLING = _BRACKETS | {bracket: name for name, bracket in _BRACKETS.items()}
# A short file may be so many lists of types in a row.
_MOST_LISTS = 4
_REPEATS = re.compile(r"(.)\1+")


@dataclass(frozen=True)
class TokenVectors:
    """Token t's vector is `values[rows[t]]`. Tokens may share a row."""

    rows: np.ndarray
    values: np.ndarray

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.rows.tobytes() + self.values.tobytes()).hexdigest()
        return f"{self.values.shape[1]} dimensions, hash {digest[:16]}"


@dataclass(frozen=True)
class Vectors:
    """`values[i]`, in float32, belongs to `words[i]`. Where a word recurs, its last row counts."""

    words: list[str]
    values: np.ndarray

    @cached_property
    def index(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def _any_spelling(self) -> dict[str, int]:
        return with_canonical_keys(self.index)

    def _own_row(self, word: str) -> int:
        index = self._any_spelling
        return index[word] if word in index else index.get(canonical(word), -1)

    def row_of(self, word: str) -> int:
        """The word's row, or that of its first stand-in, or -1."""
        if (row := self._own_row(word)) >= 0:
            return row
        return next((row for row in map(self._own_row, stand_ins(word)) if row >= 0), -1)

    def by_type(self, forms: Column) -> TokenVectors:
        """Look every word up. One without a row or a stand-in gets zeros."""
        found = np.array([self.row_of(word) for word in forms.values], int)
        used, rows = np.unique(found, return_inverse=True)
        values = self.values[used]
        values[used < 0] = 0
        return TokenVectors(rows.astype(np.int32)[forms.ids], values)

    def by_token(self, forms: Column) -> TokenVectors | None:
        """The first run of rows that spells out the corpus, token by token, if there is one."""
        tokens = len(forms.ids)
        if len(self.words) < tokens:
            return None
        ours, theirs = (
            "\n".join(["", *(_BRACKETS.get(word) or canonical(word) for word in words), ""])
            for words in (self.words, forms.tokens())
        )
        if (found := ours.find(theirs)) < 0:
            return None
        first = ours.count("\n", 0, found)
        return TokenVectors(np.arange(tokens, dtype=np.int32), self.values[first : first + tokens])

    def is_token_based(self, forms: Column) -> bool:
        """Running text repeats many words, and its commonest one often.

        Lists of types that were joined repeat many too, but each only once for each list.
        """
        if not (repeats := len(self.words) - len(self.index)):
            return False
        often = max(_MOST_LISTS, len(self.words) // 200)
        is_text = repeats > len(self.words) // 4 and max(Counter(self.words).values()) > often
        return is_text or bool(self.by_token(forms))

    def coverage(self, forms: Column) -> float:
        """The share of tokens that have a row, as they are or in lower case."""
        known = [
            max(self._own_row(word), self._own_row(word.lower())) >= 0 for word in forms.values
        ]
        return float(np.array(known)[forms.ids].mean())


def canonical(word: str) -> str:
    """One spelling for all that are canonically equivalent, and for both kinds of space."""
    return unicodedata.normalize("NFC", word).replace("\u00a0", " ")


def with_canonical_keys(index: Mapping[str, T]) -> dict[str, T]:
    """Adds each word's canonical spelling, where that has no entry of its own."""
    return {canonical(word): entry for word, entry in index.items() if not word.isascii()} | {
        **index
    }


def by_form(forms: Column, vectors: TokenVectors) -> Vectors | None:
    """The vector of each word, if it is the same at all of the word's tokens."""
    rows = np.zeros(len(forms.values), int)
    rows[forms.ids] = vectors.rows
    same = np.array_equal(rows[forms.ids], vectors.rows)
    return Vectors(forms.values, vectors.values[rows]) if same else None


def stand_ins(word: str) -> Iterator[str]:
    """The keys whose vector may serve for a word that has none, best first."""
    yield OTHER_SPELLING.get(word, word.lower())
    yield from word_classes(word)
    yield from UNKNOWN_KEYS


def word_classes(word: str) -> list[str]:
    """`Zorking` gives `<unk:Xx:ing>`, `<unk:Xx:ng>`, `<unk:Xx:g>` and `<unk:Xx>`."""
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else "-" for c in word
    )
    shape = _REPEATS.sub(r"\1", "".join(kinds))[:4]
    endings = [f":{word[-size:].lower()}" for size in (3, 2, 1) if size < len(word)]
    return [f"<unk:{shape}{ending}>" for ending in [*endings, ""]]


def unit_length(values: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1. Zero rows stay."""
    lengths = np.sqrt(np.square(values, dtype=np.float64).sum(axis=1, keepdims=True))
    return (values / np.where(lengths > 0, lengths, 1)).astype(np.float32)
