"""Crossing arcs: how common they are, which decoder they call for, and how to be rid of them."""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import Corpus

_MOST_CROSSING = 0.1


def choose_decoder(setting: str, train: Corpus) -> str:
    if setting != "auto":
        return setting
    return "mst" if crossing_share(train) > _MOST_CROSSING else "eisner"


def crossing_share(corpus: Corpus) -> float:
    """The arc from the root counts, since Eisner's algorithm lets nothing cross it either."""
    return _count_crossing(corpus.offsets, np.asarray(corpus.heads)) / len(corpus)


def crosses(arcs: np.ndarray) -> np.ndarray:
    """Whether each two of these pairs of positions cross."""
    low, high = arcs.min(1), arcs.max(1)
    overlaps = (low[:, None] < low) & (low < high[:, None]) & (high[:, None] < high)
    return overlaps | overlaps.T


@inner
def _count_crossing(offsets: np.ndarray, heads: np.ndarray) -> int:
    count = 0
    for s in range(len(offsets) - 1):
        count += _has_crossing(heads[offsets[s] : offsets[s + 1]])
    return count


@inner
def _has_crossing(tree: np.ndarray) -> bool:
    crossing = False
    for child in range(1, len(tree) + 1):
        low, high = min(child, tree[child - 1]), max(child, tree[child - 1])
        for word in range(low + 1, high):
            crossing |= not low <= tree[word - 1] <= high
    return crossing


@jit
def lifted(offsets: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Projective trees: a word whose arc spans a stranger moves up to its grandparent."""
    heads = heads.copy()
    for s in range(len(offsets) - 1):
        tree = heads[offsets[s] : offsets[s + 1]]
        moved = _has_crossing(tree)
        while moved:
            moved = False
            for child in range(1, len(tree) + 1):
                if _spans_stranger(tree, child):
                    tree[child - 1], moved = tree[tree[child - 1] - 1], True
    return heads


@inner
def _spans_stranger(tree: np.ndarray, child: int) -> bool:
    head = tree[child - 1]
    for word in range(min(head, child) + 1, max(head, child)):
        ancestor = word
        while ancestor and ancestor != head:
            ancestor = tree[ancestor - 1]
        if ancestor != head:
            return True
    return False
