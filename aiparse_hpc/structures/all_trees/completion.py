"""Trees that must have certain arcs. `given` has each word's head or NO_HEAD, and no cycle.

Given arcs count for more than any other rule: they may cross, name several roots, or need arcs
that are ruled out.
"""

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.structures.spanning import best_tree


def complete_tree(
    scores: np.ndarray, given: np.ndarray, projective: bool, several_roots: bool
) -> np.ndarray:
    """The heads of the best tree that has the given arcs."""
    if NO_HEAD not in given:
        return given
    words, heads = np.arange(1, len(scores)), np.empty(len(given), np.int32)
    choices = [
        restricted(matrix, given, several_roots) for matrix in (scores, with_last_resorts(scores))
    ]
    several_roots = several_roots or int(np.count_nonzero(given == 0)) > 1
    for is_projective in [True] * projective + [False]:
        for allowed in choices:
            best_tree(_scaled(allowed), is_projective, several_roots, heads)
            if np.isfinite(allowed[heads, words]).all():
                return heads
    raise ValueError("the given arcs form a cycle")


def restricted(scores: np.ndarray, given: np.ndarray, several_roots: bool) -> np.ndarray:
    """The scores with each given arc at 0, and with its rivals ruled out."""
    words = np.flatnonzero(given != NO_HEAD) + 1
    allowed = np.array(scores, np.float32)
    np.fill_diagonal(allowed, -np.inf)
    allowed[:, 0] = allowed[:, words] = -np.inf
    if not several_roots and 0 in given:
        allowed[0] = -np.inf
    allowed[given[words - 1], words] = 0
    return allowed


def with_last_resorts(scores: np.ndarray) -> np.ndarray:
    """An arc that is ruled out gets a score below all others, and the lower the longer it is."""
    is_scored, places = np.isfinite(scores), np.arange(len(scores), dtype=np.float32)
    is_scored[:, 0] = False
    np.fill_diagonal(is_scored, False)
    lowest, highest = scores[is_scored].min(initial=0), scores[is_scored].max(initial=0)
    lengths = np.abs(places - places[:, None]) / len(scores)
    return np.where(is_scored, scores, lowest - (highest - lowest or 1) * (1 + lengths))


def _scaled(scores: np.ndarray) -> np.ndarray:
    """To within 1, by a power of two, so that no sum comes near `mst`'s stand-in for infinity."""
    return np.ldexp(scores, -np.frexp(np.abs(scores[np.isfinite(scores)]).max(initial=0))[1])
