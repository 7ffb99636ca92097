"""Bracketed trees in memory: each node's label and depth, in the order of the opening brackets."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, column_of, strings
from aiparse_hpc.corpus.ragged import offsets_of

EMPTY_ELEMENT = "-NONE-"
TOP_LABELS = ("", "ROOT", "TOP", "S1", "VROOT")
NO_BREAK_SPACE = "\u00a0"
_ESCAPES = str.maketrans(
    {"(": "-LRB-", ")": "-RRB-"} | dict.fromkeys(" \t\n\r\f\v", NO_BREAK_SPACE)
)
_ANNOTATION = re.compile(r"(?<=.)[-=#|^].*")


def escape(token: str) -> str:
    """Neither a round bracket nor a space can stand for itself in a tree that EVALB reads."""
    return token if token.isalnum() else token.translate(_ESCAPES)


@dataclass(frozen=True)
class Treebank:
    """A node at depth 0 starts a tree. A leaf is a tag, and has the next word of `forms`."""

    labels: Column
    depths: np.ndarray
    forms: Column

    @classmethod
    def join(cls, parts: Sequence["Treebank"]) -> "Treebank":
        if len(parts) == 1:
            return parts[0]
        return cls(
            Column.join([part.labels for part in parts]),
            np.concatenate([part.depths for part in parts]),
            Column.join([part.forms for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def offsets(self) -> np.ndarray:
        """Tree t is nodes `offsets[t]` up to `offsets[t + 1]`."""
        return np.append(np.flatnonzero(self.depths == 0), len(self.depths))

    @cached_property
    def closings(self) -> np.ndarray:
        """How many brackets close between each node's opening and the next one's."""
        return self.depths + 1 - np.append(self.depths, 0)[1:]

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.closings > 0

    @cached_property
    def words_before(self) -> np.ndarray:
        """For each node, and for the end, counted from the start of the treebank."""
        return offsets_of(self.is_leaf)

    @cached_property
    def _by_depth(self) -> np.ndarray:
        # Stable sorting of 16-bit numbers takes linear time.
        return np.argsort(self.depths.astype(np.int16), kind="stable")

    @cached_property
    def stops(self) -> np.ndarray:
        """The first node after each node's descendants."""
        closer = np.repeat(np.arange(len(self.depths)), self.closings)
        depths = self.depths[closer] - (np.arange(len(closer)) - offsets_of(self.closings)[closer])
        stops = np.empty(len(closer), np.int64)
        # At one depth, brackets close in the order that they opened.
        stops[self._by_depth] = closer[np.argsort(depths.astype(np.int16), kind="stable")] + 1
        return stops

    @cached_property
    def parents(self) -> np.ndarray:
        """Each node's parent, or -1."""
        order = self._by_depth
        # In this order siblings are adjacent, and the first follows its parent in the text.
        is_first = np.append(False, ~self.is_leaf)[order]
        first_sibling = np.maximum.accumulate(np.where(is_first, np.arange(len(order)), 0))
        parents = np.empty(len(order), np.int64)
        parents[order] = order[first_sibling] - 1
        return parents

    @cached_property
    def corpus(self) -> Corpus:
        tags = column_of(self.labels.values, self.labels.ids[self.is_leaf])
        return Corpus(self.words_before[self.offsets], {"form": self.forms, "xpos": tags})

    def has_label(self, names: Sequence[str]) -> np.ndarray:
        return np.array([value in names for value in self.labels.values], bool)[self.labels.ids]

    def _chosen_above(self, chosen: np.ndarray) -> np.ndarray:
        """How many chosen nodes there are among each node and its ancestors."""
        nodes, size = np.flatnonzero(chosen), len(chosen) + 1
        steps = np.bincount(nodes, minlength=size) - np.bincount(self.stops[nodes], minlength=size)
        return np.cumsum(steps)[:-1]

    def within(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen nodes and their descendants."""
        return self._chosen_above(chosen) > 0

    def covers_only(self, chosen: np.ndarray) -> np.ndarray:
        """The nodes whose leaves are all chosen."""
        others = offsets_of(self.is_leaf & ~chosen)
        return others[self.stops] == others[:-1]

    def without(self, dropped: np.ndarray) -> "Treebank":
        """The children of a dropped node take its place."""
        if not dropped.any():
            return self
        return Treebank(
            column_of(self.labels.values, self.labels.ids[~dropped]),
            (self.depths - self._chosen_above(dropped))[~dropped].astype(np.int32),
            column_of(self.forms.values, self.forms.ids[~dropped[self.is_leaf]]),
        )

    def select(self, start: int, stop: int) -> "Treebank":
        """Trees `start` up to `stop`."""
        first, last = self.offsets[[min(start, len(self)), min(stop, len(self))]]
        words = slice(self.words_before[first], self.words_before[last])
        return Treebank(
            column_of(self.labels.values, self.labels.ids[first:last]),
            self.depths[first:last],
            column_of(self.forms.values, self.forms.ids[words]),
        )

    def is_empty(self) -> np.ndarray:
        """The nodes that cover nothing but empty elements."""
        if EMPTY_ELEMENT not in self.labels.values:
            return np.zeros(len(self.depths), bool)
        return self.covers_only(self.has_label([EMPTY_ELEMENT]))

    def without_annotations(self) -> "Treebank":
        """Cut function tags and indices off the phrase labels."""
        names = self.labels.values
        bare = [_ANNOTATION.sub("", name) for name in names]
        labels = column_of(bare + names, self.labels.ids + len(names) * self.is_leaf)
        return Treebank(labels, self.depths, self.forms)

    def lines(self) -> list[str]:
        """Each tree on one line."""
        texts = strings(f"({name}" for name in self.labels.values)[self.labels.ids]
        words = strings(map(escape, self.forms.values))[self.forms.ids]
        endings = zip(words, self.closings[self.is_leaf].tolist(), strict=True)
        texts[self.is_leaf] += strings(f" {form}{')' * count}" for form, count in endings)
        return [" ".join(texts[start:stop]) for start, stop in pairwise(self.offsets.tolist())]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.depths.tobytes())
        for column in (self.labels, self.forms):
            written = "\n".join(column.values).replace(" ", NO_BREAK_SPACE)
            digest.update(written.encode() + column.ids.tobytes())
        tokens = len(self.forms.ids)
        return f"{len(self):,} sentences, {tokens:,} tokens, hash {digest.hexdigest()[:16]}"
