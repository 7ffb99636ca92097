"""From arc scores to heads, and to the perceptron's corrections (Collins 2002).

In training, each gold arc first loses the margin. Then, for each word whose best head is wrong, the
predicted arc's weight falls by 1 and the gold arc's rises by 1. A word whose gold head is unknown
is parsed with the rest, but corrects nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import Arc
from aiparse_hpc.structures.spanning import best_tree

# So many tokens are parsed at once: enough to repay listing a tile, few enough to stay in cache.
_BATCH_TOKENS = 1024


class TreeShape(NamedTuple):
    """The trees that the parser may write."""

    projective: bool
    several_roots: bool


class LearningRule(NamedTuple):
    """How a sentence is learnt from."""

    # The gold head of each training token, which is negative where it is unknown.
    gold: np.ndarray
    shape: TreeShape
    margin: float
    # Random hypothesis vectors go when there are more than so many.
    random_budget: int


def batches(
    order: np.ndarray, lengths: np.ndarray, tokens: int = _BATCH_TOKENS
) -> list[np.ndarray]:
    """The sentences in this `order`, in runs of about so many tokens."""
    run = (np.cumsum(lengths[order]) - lengths[order]) // tokens
    return np.split(order, np.flatnonzero(np.diff(run)) + 1)


def parse(matrices: Iterable[np.ndarray], shape: TreeShape) -> np.ndarray:
    """The heads of all words, given each sentence's [head, child] scores."""
    trees = []
    for scores in matrices:
        trees.append(np.empty(len(scores) - 1, np.int32))
        best_tree(scores, shape.projective, shape.several_roots, trees[-1])
    return np.concatenate(trees)


@jit
def corrections(
    scores: np.ndarray, rule: LearningRule, offsets: np.ndarray, sentence: int
) -> list[tuple[Arc, float]]:
    """Parse a training sentence, and list two changes of an arc's weight for each wrong head.

    The margin is taken from the [head, child] `scores` in place.
    """
    gold = rule.gold[offsets[sentence] : offsets[sentence + 1]]
    for word, head in enumerate(gold):
        if head >= 0:
            scores[head, word + 1] -= rule.margin
    heads, changes = np.empty_like(gold), []
    best_tree(scores, rule.shape.projective, rule.shape.several_roots, heads)
    for word in range(len(gold)):
        if gold[word] >= 0 and heads[word] != gold[word]:
            for head, change in ((heads[word], -1.0), (gold[word], 1.0)):
                changes.append((Arc(sentence=sentence, head=int64(head), child=word + 1), change))
    return changes
