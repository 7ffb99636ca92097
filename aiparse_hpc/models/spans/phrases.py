"""Trees as lists of labelled spans, and back. A unary chain is one label, such as `S VP`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.treebank import Treebank


class Phrases(NamedTuple):
    """Tree t has the phrases `offsets[t]` up to `offsets[t + 1]`. Words count from 0 in a tree."""

    offsets: np.ndarray
    # By phrase: its first and its last word.
    spans: np.ndarray
    chains: Column


def phrases_of(trees: Treebank) -> Phrases:
    """For trees under an unnamed root, which is left out."""
    nodes = np.flatnonzero(~trees.is_leaf & (trees.depths > 0))
    spans = np.stack([trees.words_before[nodes], trees.words_before[trees.stops[nodes]] - 1], 1)
    is_top = np.diff(spans, axis=0, prepend=-1).any(1)
    chains = np.split(trees.labels.tokens()[nodes], np.flatnonzero(is_top))[1:]
    offsets = np.searchsorted(nodes[is_top], trees.offsets)
    origins = np.repeat(trees.corpus.offsets[:-1], np.diff(offsets))
    return Phrases(offsets, spans[is_top] - origins[:, None], Column.of(map(" ".join, chains)))


def bracketed(leaves: list[str], spans: np.ndarray, chains: Sequence[str], top: str | None) -> str:
    """`leaves` has each word in its tag's brackets, and `spans` are in the order of opening."""
    for (first, last), chain in zip(spans[::-1].tolist(), chains[::-1], strict=True):
        leaves[first] = f"({chain.replace(' ', ' (')} {leaves[first]}"
        leaves[last] += ")" * (1 + chain.count(" "))
    return " ".join(leaves) if top is None else f"({top} {' '.join(leaves)})"
