"""From flat arc scores to heads."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import kernel
from aiparse_hpc.dependency.eisner import eisner
from aiparse_hpc.dependency.mst import mst


class Rule(NamedTuple):
    """How a sentence is learnt from."""

    gold: np.ndarray
    projective: bool
    margin: float
    budget: int
    at_random: bool


@kernel
def decode(
    scores: np.ndarray, projective: bool, gold: np.ndarray, margin: float, heads: np.ndarray
) -> None:
    """The best tree for a sentence's flat [head, child] scores, once each gold arc loses `margin`.

    `gold` may be empty. The scores are changed.
    """
    size = len(heads) + 1
    for word in range(len(gold)):
        scores[gold[word] * size + word + 1] -= margin
    if projective:
        eisner(scores.reshape(size, size), heads)
    else:
        mst(scores.reshape(size, size), heads)
