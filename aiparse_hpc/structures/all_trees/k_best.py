"""The k best trees."""

from itertools import islice

import numpy as np

from aiparse_hpc.structures.all_trees.ranked_projective import ranked_projective
from aiparse_hpc.structures.all_trees.ranked_spanning import ranked_spanning


def k_best_trees(scores: np.ndarray, projective: bool, several_roots: bool, k: int) -> np.ndarray:
    """`[rank, word]`: heads, with the best tree first. There are fewer if the arcs allow fewer."""
    ranked = ranked_projective if projective else ranked_spanning
    trees = islice(ranked(np.ascontiguousarray(scores, np.float64), several_roots), k)
    return np.array(list(trees), np.int32).reshape(-1, len(scores) - 1)
