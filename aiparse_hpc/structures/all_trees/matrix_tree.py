"""Sums over all spanning trees, by the matrix-tree theorem (Koo et al. 2007), in logarithms.

The sum Z is the determinant of the graph's Laplacian. Inverting that matrix loses all precision
when the best heads form a cycle. Gaussian elimination can do without any subtraction instead
(Grassmann, Taksar and Heyman 1985). To take the word k out of the graph, with weights w:

    pivot(k) = sum over the remaining h of  w(h, k)
    w(h, c) += w(h, k) * w(k, c) / pivot(k)        for all remaining h and c other than h

Z is the product of the pivots. One root word is the limit of vanishing weights for the root's arcs,
which then count in the last pivot alone. The marginals are the derivatives of log Z, and come from
going back through these steps.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.structures.all_trees.inside_outside import NEGLIGIBLE


class _Elimination(NamedTuple):
    weights: np.ndarray  # [head, child], as they were when the first of the two was taken out
    remains: np.ndarray  # [word]
    pivots: np.ndarray  # [word]
    # How many of the remaining words a word may have as its head, and as its child.
    head_counts: np.ndarray
    child_counts: np.ndarray
    # What `_list_neighbours` found last.
    heads: np.ndarray
    children: np.ndarray


@jit
def spanning_marginals(scores: np.ndarray, several_roots: bool) -> np.ndarray:
    size = len(scores)
    graph = _Elimination(
        weights=np.zeros((size, size), np.float64),
        remains=np.ones(size, np.int64),
        pivots=np.zeros(size, np.float64),
        head_counts=np.zeros(size, np.int64),
        child_counts=np.zeros(size, np.int64),
        heads=np.zeros(size, np.int64),
        children=np.zeros(size, np.int64),
    )
    for head in range(size):
        for child in range(size):
            graph.weights[head, child] = -np.inf
            if child and child != head:
                _add(graph, head, child, scores[head, child])
    marginals, order = np.zeros((size, size), np.float64), np.zeros(size, np.int64)
    for turn in range(1, size):
        counts_root = several_roots or turn == size - 1
        word = order[turn] = _cheapest(graph, counts_root)
        if not word:
            return marginals
        _take_out(graph, word, counts_root)
    for turn in range(size - 1, 0, -1):
        _put_back(graph, order[turn], several_roots or turn == size - 1, marginals)
    # Of an arc of the reduced graphs, only a share is the arc itself and not a path.
    for head in range(size):
        for child in range(1, size):
            if marginals[head, child]:
                marginals[head, child] *= math.exp(scores[head, child] - graph.weights[head, child])
    return marginals


@inlined
def _add(graph: _Elimination, head: int, child: int, weight: float) -> None:
    before = graph.weights[head, child]
    if weight > -np.inf and before == -np.inf and head:
        graph.head_counts[child] += 1
        graph.child_counts[head] += 1
    graph.weights[head, child] = _log_sum(before, weight)


@inlined
def _log_sum(one: float, other: float) -> float:
    high, lag = max(one, other), -abs(one - other)
    return high + math.log1p(math.exp(lag)) if lag > NEGLIGIBLE else high


@inner
def _cheapest(graph: _Elimination, counts_root: bool) -> int:
    """The word with a pivot whose removal adds to the fewest arcs (Markowitz 1957), or else 0."""
    best, least = 0, np.inf
    for word in range(1, len(graph.remains)):
        has_pivot = graph.head_counts[word] or (counts_root and graph.weights[0, word] > -np.inf)
        cost = graph.head_counts[word] * graph.child_counts[word]
        if graph.remains[word] and has_pivot and cost < least:
            best, least = word, cost
    return best


@inner
def _list_neighbours(graph: _Elimination, word: int) -> tuple[int, int]:
    """List the word's remaining `heads`, the root among them, and `children`, and count both."""
    heads = children = 0
    for other in range(len(graph.remains)):
        if graph.remains[other]:
            graph.heads[heads] = graph.children[children] = other
            heads += graph.weights[other, word] > -np.inf
            children += graph.weights[word, other] > -np.inf
    return heads, children


@inner
def _take_out(graph: _Elimination, word: int, counts_root: bool) -> None:
    weights, pivot = graph.weights, -np.inf
    graph.remains[word] = 0
    heads, children = _list_neighbours(graph, word)
    for head in graph.heads[:heads]:
        graph.child_counts[head] -= 1
        if head or counts_root:
            pivot = _log_sum(pivot, weights[head, word])
    graph.pivots[word] = pivot
    for child in graph.children[:children]:
        graph.head_counts[child] -= 1
    for head in graph.heads[:heads]:
        for child in graph.children[:children]:
            if child != head:
                _add(graph, head, child, weights[head, word] - pivot + weights[word, child])


@inner
def _put_back(graph: _Elimination, word: int, counts_root: bool, marginals: np.ndarray) -> None:
    """From the marginals of the graph without the word, find those of the word's own arcs."""
    weights, pivot = graph.weights, graph.pivots[word]
    heads, children = _list_neighbours(graph, word)
    graph.remains[word] = 1
    # The pivot is a factor of Z once, and a divisor for each path through the word.
    power = 1.0
    for head in graph.heads[:heads]:
        for child in graph.children[:children]:
            lag = weights[head, word] - pivot + weights[word, child] - weights[head, child]
            if child != head and lag > NEGLIGIBLE:
                through = marginals[head, child] * math.exp(lag)
                marginals[head, word] += through
                marginals[word, child] += through
                power -= through
    for head in graph.heads[:heads]:
        if head or counts_root:
            own = marginals[head, word] + power * math.exp(weights[head, word] - pivot)
            marginals[head, word] = max(own, 0.0)
