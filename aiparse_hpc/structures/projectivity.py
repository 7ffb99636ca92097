"""Crossing arcs: how common they are, which decoder they call for, and how to be rid of them."""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus

# Up to this share of trees with crossing arcs, `decoder: auto` keeps to projective trees.
_MOST_CROSSING = 0.1


def choose_decoder(setting: str, train: Corpus) -> str:
    """The decoder that the setting names or, for `auto`, that suits the treebank."""
    if setting != "auto":
        return setting
    # Partly annotated trees show only some of their crossings.
    known = np.mean(train.heads != NO_HEAD)
    return "mst" if crossing_share(train) > _MOST_CROSSING * known else "eisner"


def crossing_share(corpus: Corpus) -> float:
    """The share of trees with crossing arcs. The root's arc counts, as in Eisner's algorithm."""
    return _count_crossing(corpus.offsets, np.asarray(corpus.heads)) / len(corpus)


def crosses(arcs: np.ndarray) -> np.ndarray:
    """Whether each two of these pairs of positions cross."""
    low, high = arcs.min(1), arcs.max(1)
    overlaps = (low[:, None] < low) & (low < high[:, None]) & (high[:, None] < high)
    return overlaps | overlaps.T


@inner
def _count_crossing(offsets: np.ndarray, heads: np.ndarray) -> int:
    """Count the sentences that have crossing arcs."""
    count = 0
    for s in range(len(offsets) - 1):
        count += _has_crossing(heads[offsets[s] : offsets[s + 1]])
    return count


@inner
def _has_crossing(tree: np.ndarray) -> bool:
    """Whether some word lies under a known arc while its known head lies outside it."""
    crossing = False
    for child in range(1, len(tree) + 1):
        if tree[child - 1] == NO_HEAD:
            continue
        low, high = min(child, tree[child - 1]), max(child, tree[child - 1])
        for word in range(low + 1, high):
            crossing |= tree[word - 1] != NO_HEAD and not low <= tree[word - 1] <= high
    return crossing


@jit
def lifted(offsets: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Make the trees projective, by moving words up to their grandparents (Nivre, Nilsson 2005)."""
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
    """Whether the arc to `child` passes over a word that does not descend from the arc's head."""
    head = tree[child - 1]
    for word in range(min(head, child) + 1, max(head, child)):
        ancestor = word
        while ancestor and ancestor != head:
            ancestor = tree[ancestor - 1]
        if ancestor != head:
            return True
    return False
