"""From flat arc scores to heads."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.structures.spanning import best_tree


class Shape(NamedTuple):
    """The trees that the parser may write."""

    projective: bool
    several_roots: bool


class Rule(NamedTuple):
    """How a sentence is learnt from."""

    gold: np.ndarray
    shape: Shape
    margin: float
    budget: int
    at_random: bool


@jit
def decode(
    scores: np.ndarray, shape: Shape, gold: np.ndarray, margin: float, heads: np.ndarray
) -> None:
    """The best tree for a sentence's flat [head, child] scores, once each gold arc loses `margin`.

    `gold` may be empty. The scores are changed.
    """
    size = len(heads) + 1
    for word in range(len(gold)):
        scores[gold[word] * size + word + 1] -= margin
    best_tree(scores.reshape(size, size), shape.projective, shape.several_roots, heads)
