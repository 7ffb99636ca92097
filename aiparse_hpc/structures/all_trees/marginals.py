"""The probability of each arc, where that of a tree is proportional to exp(its arcs' scores)."""

import numpy as np

from aiparse_hpc.structures.all_trees.inside_outside import projective_marginals
from aiparse_hpc.structures.all_trees.matrix_tree import spanning_marginals


def arc_marginals(scores: np.ndarray, projective: bool, several_roots: bool) -> np.ndarray:
    """`[head, child]`. Each word's column sums to 1, or all are 0 if the arcs allow no tree."""
    marginals = projective_marginals if projective else spanning_marginals
    return marginals(np.ascontiguousarray(scores, np.float64), several_roots)
