"""A binary tree over the classes, as in Brown et al. (1992), and each class's path from its root.

The classes whose merging loses the least likelihood merge first. A round merges several pairs.
"""

import numpy as np

from aiparse_hpc.models.induction.clusters.exchange import count
from aiparse_hpc.models.induction.clusters.graph import MOST_COUNT, Pairs, word_graph
from aiparse_hpc.models.induction.clusters.proposals import Counts, Weights, all_gains
from aiparse_hpc.models.induction.clusters.regrouping import merge_cheapest
from aiparse_hpc.parallel.world import World

# A round merges one pair for every so many subtrees, and at least one.
_SUBTREES_PER_MERGE = 16


def bit_strings(bigrams: np.ndarray) -> list[str]:
    """Each class's path, where `bigrams[j, k]` counts class k after class j."""
    paths, subtrees = [""] * len(bigrams), np.arange(len(bigrams))
    while (size := len(bigrams)) > 1:
        merged = merge_cheapest(_merging_costs(bigrams), max(1, size // _SUBTREES_PER_MERGE))[:-1]
        is_first = np.isin(np.arange(size), np.unique(merged, return_index=True)[1])
        bits = np.where(np.bincount(merged)[merged] == 1, "", np.where(is_first, "0", "1"))
        paths = [bit + path for bit, path in zip(bits[subtrees].tolist(), paths, strict=True)]
        finer, bigrams, subtrees = bigrams, np.zeros((merged.max() + 1,) * 2), merged[subtrees]
        np.add.at(bigrams, (merged[:, None], merged), finer)
    return [path or "0" for path in paths]


def _merging_costs(bigrams: np.ndarray) -> np.ndarray:
    """To merge two classes is to treat one as a word, and to move that word into the other."""
    size, rounded = len(bigrams), np.minimum(np.rint(bigrams), MOST_COUNT)
    columns = (*rounded.nonzero(), rounded[rounded > 0])
    pairs = Pairs(*(column.astype(np.int32) for column in columns))
    graph = word_graph(World(), pairs, np.zeros((size, 0), np.int32))
    counts = Counts.of(count(graph, np.arange(size + 1, dtype=np.int32)))
    gains = all_gains(graph, counts, Weights.of(graph, spelling=0))
    return np.where(np.tri(size, k=-1, dtype=bool), -gains - gains.T, np.inf)
