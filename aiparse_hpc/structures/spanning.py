"""The best tree under arc scores: projective or not, and with one root word or any number."""

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.structures.eisner import eisner
from aiparse_hpc.structures.mst import mst


@jit
def best_tree(scores: np.ndarray, projective: bool, several_roots: bool, heads: np.ndarray) -> None:
    """Fill `heads` (n integers; 0 is the root, words count from 1) from `scores[head, child]`.

    Both algorithms allow one root word. For several, that word is an extra one in front of the
    sentence, which stands in for the root and may have any number of dependents.
    """
    n, found = len(heads), heads
    if several_roots:
        extended = np.full((n + 2, n + 2), -np.inf, np.float32)
        extended[0, 1] = 0
        for head in range(n + 1):
            for child in range(1, n + 1):
                extended[head + 1, child + 1] = scores[head, child]
        scores, found = extended, np.empty(n + 1, np.int32)
    if projective:
        eisner(scores, found)
    else:
        mst(scores, found)
    if several_roots:
        for word in range(n):
            heads[word] = max(found[word + 1] - 1, 0)
