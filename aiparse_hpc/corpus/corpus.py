"""A corpus in memory: one flat array per column, cut into sentences by offsets."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.errors import SentenceError

MISSING = "_"
NO_HEAD = -1
_EMPTY_NODE = re.compile(r"[0-9]+\.")
# Tags that only UD 1 and the twelve of Petrov, Das and McDonald (2012) have.
OLDER_TAGS = {"CONJ", "PRT", "."}
UNIVERSAL_TAGS = OLDER_TAGS | {
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN"),
    *("PUNCT", "SCONJ", "SYM", "VERB", "X"),
}
# A bracketed tree, a list of the best trees, and the log probabilities of a language model.
SENTENCE_LAYERS = ("tree", "nbest", "probabilities")
# Models that look no further than a word's neighbours cut a longer sentence into pieces.
LONGEST_UNCUT, PIECE_WORDS = 100_000, 1000


def strings(values: Iterable[str]) -> np.ndarray:
    """Strings as an array. NumPy's own unicode type would pad each to the longest."""
    return np.fromiter(values, dtype=object)


@dataclass(frozen=True)
class Column:
    """`values[ids[t]]` is token t's string. Values stand in order of first appearance."""

    values: list[str]
    ids: np.ndarray

    @classmethod
    def of(cls, tokens: Iterable[str]) -> "Column":
        numbers: defaultdict[str, int] = defaultdict()
        numbers.default_factory = numbers.__len__
        ids = np.fromiter(map(numbers.__getitem__, tokens), np.int32)
        numbers.default_factory = None  # Breaks the reference cycle.
        return cls(list(numbers), ids)

    @classmethod
    def numbers(cls, ids: np.ndarray) -> "Column":
        """Each token's value is its own number, such as that of its class."""
        return cls(list(map(str, range(ids.max(initial=0) + 1))), ids)

    @classmethod
    def blank(cls, tokens: int) -> "Column":
        return cls([MISSING], np.zeros(tokens, np.int32))

    @classmethod
    def join(cls, parts: Sequence["Column"]) -> "Column":
        merged = cls.of(chain.from_iterable(part.values for part in parts))
        starts = offsets_of([len(part.values) for part in parts])
        ids = [merged.ids[start:][part.ids] for start, part in zip(starts, parts, strict=False)]
        return cls(merged.values, np.concatenate(ids))

    @property
    def is_missing(self) -> bool:
        """Whether the file leaves the whole column as `_`."""
        return self.values == [MISSING]

    def first(self, tokens: int) -> "Column":
        ids = self.ids[:tokens]
        return Column(self.values[: ids.max(initial=-1) + 1], ids)

    def mapped(self, change: Callable[[str], str]) -> "Column":
        """With each value changed. Values that become equal merge."""
        merged = Column.of(map(change, self.values))
        return Column(merged.values, merged.ids[self.ids])

    def tokens(self) -> np.ndarray:
        return strings(self.values)[self.ids]

    def lookup(self, index: Mapping[str, int], default: int = -1) -> np.ndarray:
        """Each token's number in another vocabulary."""
        return np.array([index.get(value, default) for value in self.values], np.int32)[self.ids]


def column_of(values: Sequence[str], ids: np.ndarray) -> Column:
    """The column of `values[ids]`, where values may repeat or go unused."""
    first = np.full(len(values), len(ids))
    first[ids[::-1]] = np.arange(len(ids))[::-1]
    used = np.argsort(first)[: np.count_nonzero(first < len(ids))]
    distinct = Column.of(map(values.__getitem__, used.tolist()))
    numbers = np.zeros(len(values), np.int32)
    numbers[used] = distinct.ids
    return Column(distinct.values, numbers[ids])


class OtherLines(NamedTuple):
    """The lines of a file that are not words: comments, multiword tokens and empty nodes, or in
    plain text the empty lines. Place 2t is before token t, and 2t + 1 after it."""

    places: np.ndarray = np.zeros(0, np.int64)
    texts: np.ndarray = np.zeros(0, object)


@dataclass(frozen=True)
class Corpus:
    """Sentence s is tokens `offsets[s]` up to `offsets[s + 1]`. No sentence is empty.

    Columns have their CoNLL-U names in lower case. `heads`, where read, holds each token's head:
    0 for the root, NO_HEAD if it is unknown, else its position in the sentence, counted from 1.
    Spacing is in the column "misc", as in CoNLL-U. `sentences` has a value for each sentence, by
    the name of its layer.
    """

    offsets: np.ndarray
    columns: dict[str, Column]
    heads: np.ndarray | None = None
    other_lines: OtherLines = field(default_factory=OtherLines)
    sentences: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, **columns: Sequence[Sequence[str]]) -> "Corpus":
        """From a list of sentences for each column."""
        offsets = offsets_of([len(sentence) for sentence in next(iter(columns.values()))])
        return cls(offsets, {k: Column.of(chain.from_iterable(v)) for k, v in columns.items()})

    @classmethod
    def join(cls, parts: Sequence["Corpus"]) -> "Corpus":
        if len(parts) == 1:
            return parts[0]
        heads = [part.heads for part in parts if part.heads is not None]
        starts = offsets_of([part.tokens for part in parts])
        places = [p.other_lines.places + 2 * start for p, start in zip(parts, starts, strict=False)]
        return cls(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            {name: Column.join([part[name] for part in parts]) for name in parts[0].columns},
            np.concatenate(heads) if heads else None,
            OtherLines(np.hstack(places), np.hstack([part.other_lines.texts for part in parts])),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, column: str) -> Column:
        return self.columns[column]

    @property
    def tokens(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def filled(self, *names: str) -> str | None:
        """The first of these columns that the file does not leave as `_`."""
        return next((name for name in names if not self[name].is_missing), None)

    def positions(self) -> np.ndarray:
        """Each token's position in its sentence, counted from 0."""
        return np.arange(self.tokens) - np.repeat(self.offsets[:-1], self.lengths)

    def sentence_of(self, token: int) -> int:
        return int(np.searchsorted(self.offsets, token, "right")) - 1

    def first(self, sentences: int) -> "Corpus":
        offsets = self.offsets[: sentences + 1]
        columns = {name: column.first(offsets[-1]) for name, column in self.columns.items()}
        return Corpus(offsets, columns, None if self.heads is None else self.heads[: offsets[-1]])

    def select(self, kept: np.ndarray | Sequence[int]) -> "Corpus":
        """The sentences of a mask or of rising numbers, as if the others had never been read."""
        kept = np.asarray(kept)
        numbers = np.flatnonzero(kept) if kept.dtype == bool else kept.astype(np.int64)
        if len(numbers) == len(self):
            return self
        tokens, lengths = spans(self.offsets, numbers)
        columns = {name: column_of(c.values, c.ids[tokens]) for name, c in self.columns.items()}
        heads = None if self.heads is None else self.heads[tokens]
        lines, layers = self.other_lines, {name: v[numbers] for name, v in self.sentences.items()}
        owners = np.minimum(lines.places // 2, self.tokens - 1)
        own = np.isin(owners, tokens)
        dropped = owners[own] - np.searchsorted(tokens, owners[own])
        lines = OtherLines(lines.places[own] - 2 * dropped, lines.texts[own])
        return Corpus(offsets_of(lengths), columns, heads, lines, layers)

    def too_long(self, limit: int | None) -> list[tuple[int, str]]:
        """Each sentence past the limit, and a message about it."""
        lengths = self.lengths
        return [
            (s, f"a sentence of {lengths[s]:,} words; the limit is {limit:,}")
            for s in np.flatnonzero(lengths > (limit or np.inf)).tolist()
        ]

    def check_length(self, limit: int | None) -> None:
        for sentence, message in self.too_long(limit):
            raise SentenceError(message, sentence)

    def in_pieces(self) -> "Corpus":
        """The same tokens, with each overlong sentence cut up: a whole corpus may be one line."""
        long = np.flatnonzero(self.lengths > LONGEST_UNCUT)
        cuts = [np.arange(self.offsets[s], self.offsets[s + 1], PIECE_WORDS) for s in long]
        return replace(self, offsets=np.union1d(self.offsets, np.hstack(cuts))) if cuts else self

    def with_columns(self, **columns: Column) -> "Corpus":
        return replace(self, columns=self.columns | columns)

    def with_layers(self, other: "Corpus", layers: Collection[str]) -> "Corpus":
        """With these layers of another corpus of the same tokens."""
        return replace(
            self,
            columns=self.columns | {n: c for n, c in other.columns.items() if n in layers},
            heads=other.heads if "head" in layers else self.heads,
            sentences=self.sentences | {n: v for n, v in other.sentences.items() if n in layers},
        )

    def without(self, layers: Collection[str]) -> "Corpus":
        """Empty nodes go with DEPS, and so does the second tree that CoNLL-X has in its place."""
        lines, dropped = self.other_lines, {*layers}
        if "deps" in layers and "deps" in self.columns:
            kept = np.array([not _EMPTY_NODE.match(text) for text in lines.texts], bool)
            lines = OtherLines(lines.places[kept], lines.texts[kept])
            dropped |= {"misc"} if any(map(str.isdigit, self["deps"].values[:1])) else set()
        columns = {name: column for name, column in self.columns.items() if name not in dropped}
        heads = None if "head" in layers else self.heads
        return replace(self, columns=columns, heads=heads, other_lines=lines)

    def by_sentence(self, values: np.ndarray) -> list[list[Any]]:
        flat = values.tolist()
        return [flat[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def fingerprint(self) -> str:
        """Equal for equal contents, however the files were named, split or saved."""
        digest = hashlib.sha256(self.offsets.tobytes())
        for _, column in sorted(self.columns.items()):
            digest.update("\n".join(column.values).encode() + column.ids.tobytes())
        if self.heads is not None:
            digest.update(self.heads.tobytes())
        digest.update("\n".join(self.other_lines.texts).encode())
        return f"{len(self):,} sentences, {self.tokens:,} tokens, hash {digest.hexdigest()[:16]}"
