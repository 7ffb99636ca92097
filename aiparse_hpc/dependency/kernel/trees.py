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
def decode(scores: np.ndarray, projective: bool, heads: np.ndarray) -> None:
    """`scores` is one sentence's flat [head, child] matrix."""
    matrix = scores.reshape(len(heads) + 1, len(heads) + 1)
    if projective:
        eisner(matrix, heads)
    else:
        mst(matrix, heads)


@kernel
def decode_with_margin(
    scores: np.ndarray, projective: bool, gold: np.ndarray, margin: float, heads: np.ndarray
) -> None:
    """The best tree once each gold arc has lost `margin`, in `scores` too."""
    for word in range(len(gold)):
        scores[gold[word] * (len(gold) + 1) + word + 1] -= margin
    decode(scores, projective, heads)
