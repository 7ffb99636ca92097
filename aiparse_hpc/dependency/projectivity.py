"""Choosing a decoder by how many of a treebank's trees have crossing arcs."""

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.corpus.corpus import Corpus

_MOST_CROSSING = 0.1


def choose_decoder(setting: str, train: Corpus) -> str:
    if setting != "auto":
        return setting
    return "mst" if crossing_share(train) > _MOST_CROSSING else "eisner"


def crossing_share(corpus: Corpus) -> float:
    """The arc from the root counts, since Eisner's algorithm lets nothing cross it either."""
    return _count_crossing(corpus.offsets, np.asarray(corpus.heads)) / len(corpus)


@inner
def _count_crossing(offsets: np.ndarray, heads: np.ndarray) -> int:
    count = 0
    for s in range(len(offsets) - 1):
        tree, crossing = heads[offsets[s] : offsets[s + 1]], False
        for child in range(1, len(tree) + 1):
            low, high = min(child, tree[child - 1]), max(child, tree[child - 1])
            for word in range(low + 1, high):
                crossing |= not low <= tree[word - 1] <= high
        count += crossing
    return count
