"""Word vectors in memory: one for each word (type based) or for each token."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import Column

UNKNOWN = "<unk>"
# The help of ai-parse names the first, and its code uses the second.
UNKNOWN_KEYS = (UNKNOWN, "*UNKNOWN*")
COMPUTED_DIMENSIONS = 64
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"}
# Treebanks and vector files each spell brackets either way.
OTHER_SPELLING = _BRACKETS | {bracket: name for name, bracket in _BRACKETS.items()}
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

    def row_of(self, word: str) -> int:
        """The word's row, or that of its first stand-in, or -1."""
        index = self.index
        if word in index:
            return index[word]
        return next((index[key] for key in stand_ins(word) if key in index), -1)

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
            "\n".join(["", *(_BRACKETS.get(word, word) for word in words), ""])
            for words in (self.words, forms.tokens())
        )
        if (found := ours.find(theirs)) < 0:
            return None
        first = ours.count("\n", 0, found)
        return TokenVectors(np.arange(tokens, dtype=np.int32), self.values[first : first + tokens])

    def is_token_based(self, forms: Column) -> bool:
        """A list of types repeats a few words by accident; running text repeats many."""
        repeats = len(self.words) - len(self.index)
        return repeats > len(self.words) // 4 or (repeats > 0 and bool(self.by_token(forms)))

    def coverage(self, forms: Column) -> float:
        """The share of tokens that have a row, as they are or in lower case."""
        known = [word in self.index or word.lower() in self.index for word in forms.values]
        return float(np.array(known)[forms.ids].mean())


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
