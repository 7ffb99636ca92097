"""Arc-factored parsing (McDonald et al. 2005), and the pruning of arcs for the next model.

A tree's score is the sum of `scores[head, child]` over its arcs. The root is position 0.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.features.keys import describe
from aiparse_hpc.models.sparse_perceptron.decoding.parts import (
    PartScorer,
    TreeConstraints,
    arc_score,
)
from aiparse_hpc.models.sparse_perceptron.graph import ArcGraph
from aiparse_hpc.structures.spanning import best_tree


@jit
def parse_arcs(
    scorer: PartScorer,
    graph: ArcGraph,
    sentences: np.ndarray,
    constraints: TreeConstraints,
    gap: int,
    kept: np.ndarray,
) -> None:
    """Fill `kept` with a row of heads for each word of the sentences, padded with -1.

    The first is its head in the best tree. The others are its best heads within `gap` of that one.
    """
    offsets, done = graph.text.offsets, 0
    for s in sentences:
        n = offsets[s + 1] - offsets[s]
        scores, heads = np.empty((n + 1, n + 1), np.float32), np.empty(n, np.int32)
        score_arcs(scorer, graph, s, scores)
        if constraints.is_tree:
            best_tree(scores, constraints.projective, constraints.several_roots, heads)
        else:
            for child in range(1, n + 1):
                heads[child - 1] = _best_head(scores, child)
        _keep(scores, heads, gap, kept[done : done + n])
        done += n


@inner
def score_arcs(scorer: PartScorer, graph: ArcGraph, s: int, scores: np.ndarray) -> None:
    """Fill `scores[head, child]` for sentence s. Arcs that were pruned get minus infinity."""
    n = describe(scorer.features, graph.text, graph.guide, s, scorer.space)
    start, listed = graph.text.offsets[s], graph.candidates.shape[1]
    gold = graph.gold[start : start + n]
    for head in range(n + 1):
        for child in range(n + 1):
            scores[head, child] = -np.inf
    for child in range(1, n + 1):
        for k in range(listed or n + 1):
            head = graph.candidates[start + child - 1, k] if listed else k
            if head >= 0 and head != child:
                scores[head, child] = arc_score(scorer, n, head, child, gold)


@inner
def _best_head(scores: np.ndarray, child: int) -> int:
    """Return the child's best head, and the first of several that tie."""
    best, top = 0, scores[0, child]
    for head in range(1, len(scores)):
        if scores[head, child] > top:
            best, top = head, scores[head, child]
    return best


@inner
def _keep(scores: np.ndarray, tree: np.ndarray, gap: int, kept: np.ndarray) -> None:
    """Fill one sentence's rows of `parse_arcs`. The scores of the heads taken are struck out."""
    for child in range(1, len(scores)):
        head = kept[child - 1, 0] = tree[child - 1]
        floor = scores[head, child] - gap
        for k in range(1, kept.shape[1]):
            if head >= 0:
                scores[head, child] = -np.inf
                head = _best_head(scores, child)
                if scores[head, child] < floor:
                    head = -1
            kept[child - 1, k] = head
