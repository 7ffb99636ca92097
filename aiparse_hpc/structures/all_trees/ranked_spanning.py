"""All spanning trees, best first (Camerini, Fratta and Maffioli 1980), in quadratic time each.

The trees not yet listed are divided into parts, by arcs that they must have or must lack. The best
tree of each part has been listed. Its second best follows from the contraction that finds the best:
it enters one word or cycle by another arc, whose head does not lie below that word or cycle.
"""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.structures.mst import FORBIDDEN, Contraction, contract_all, mst

# Scores are scaled to lie within this, so that no sum of them comes near a forbidden arc's.
_LARGEST_SCORE = 2.0**12

# A head, a child, and whether a tree must have that arc or must lack it.
_Rules = tuple[tuple[int, int, bool], ...]


def ranked_spanning(scores: np.ndarray, several_roots: bool) -> Iterator[np.ndarray]:
    """For several roots, an extra word in front stands in for the root, as in `best_tree`."""
    if not several_roots:
        return _ranked(scores)
    extended = np.pad(scores, (1, 0), constant_values=-np.inf)
    extended[:, 1], extended[0, 1] = -np.inf, 0
    return (heads[1:] - 1 for heads in _ranked(extended))


def _ranked(scores: np.ndarray) -> Iterator[np.ndarray]:
    words, serial = np.arange(1, len(scores)), count()
    is_arc = np.isfinite(scores) & ~np.eye(len(scores), dtype=bool)
    exponent = np.frexp(np.abs(scores[:, 1:][is_arc[:, 1:]]).max(initial=0) / _LARGEST_SCORE)[1]
    weights = np.where(is_arc, np.ldexp(scores, -exponent), FORBIDDEN)
    # For each part: its second best tree's score, negated; its rules; its best tree; and a word
    # whose head differs in the two.
    waiting: list[tuple[float, int, _Rules, np.ndarray, int]] = []

    def add_part(rules: _Rules, listed: np.ndarray | None = None) -> np.ndarray:
        heads, word, loss = _two_best(_obeying(weights, rules))
        if listed is not None and (differing := words[heads != listed]).size:
            heads, word, loss = listed, differing[0], 0.0  # Two trees tie for the best.
        if loss < -FORBIDDEN / 2:
            entry = loss - weights[heads, words].sum(), next(serial), rules, heads, word
            heapq.heappush(waiting, entry)
        return heads

    best = add_part(())
    if not is_arc[best, words].all():
        return
    yield best
    while waiting:
        _, _, rules, heads, word = heapq.heappop(waiting)
        yield add_part((*rules, (heads[word - 1], word, False)))
        add_part((*rules, (heads[word - 1], word, True)), heads)


def _obeying(weights: np.ndarray, rules: _Rules) -> np.ndarray:
    allowed = weights.copy()
    for head, child, is_required in rules:
        if is_required:
            allowed[:, child] = FORBIDDEN
        allowed[head, child] = weights[head, child] if is_required else FORBIDDEN
    return allowed


def _two_best(weights: np.ndarray) -> tuple[np.ndarray, int, float]:
    """The best tree, a word that has another head in the second best, and what that one loses."""
    size = len(weights)
    heads = np.empty(size - 1, np.int32)
    mst(weights, heads)
    graph = Contraction(
        weights=weights.T.copy(),
        arcs=np.arange(size * size).reshape(size, size).T.copy(),
        node_in=np.arange(size),
        live=np.arange(size),
        path=np.zeros(size, np.int64),
        depth_of=np.zeros(size, np.int64),
        entering=np.zeros(2 * size, np.int64),
        cycle_of=np.zeros(2 * size, np.int64),
    )
    top = contract_all(graph)
    return heads, *_cheapest_swap(weights, heads, graph.entering[: top + 1], graph.cycle_of)


@jit
def _cheapest_swap(
    weights: np.ndarray, heads: np.ndarray, entering: np.ndarray, cycle_of: np.ndarray
) -> tuple[int, float]:
    """The word whose arc goes, and the loss. The nodes are those of `mst`'s contraction."""
    size, top = len(weights), len(entering) - 1
    # [node, head]: the best weight, after contraction, of an arc into the node that the tree lacks.
    others = np.full((top + 1, size), -np.inf)
    # [node]: the weight, after contraction, of its best arc.
    bests = np.zeros(top + 1, np.float64)
    # [word, other word]: whether the other is the word or lies below it.
    covers = np.zeros((size, size), np.bool_)
    for word in range(1, size):
        for head in range(size):
            if head != heads[word - 1]:
                others[word, head] = weights[head, word]
        above = word
        while above:
            covers[above, word], above = True, heads[above - 1]
    leaving, least = 0, np.inf
    for node in range(1, top + 1):
        head, child = divmod(entering[node], size)
        bests[node], member = weights[head, child], child
        while member != node:
            bests[node], member = bests[node] - bests[member], cycle_of[member]
        for other in range(size):
            loss = bests[node] - others[node, other]
            # Only the last node is entered from the root, since a tree has one root word.
            is_outside = not covers[child, other] and (other > 0 or node == top)
            if heads[child - 1] == head and is_outside and loss < least:
                leaving, least = child, loss
            if node < top:
                others[cycle_of[node], other] = max(others[cycle_of[node], other], -loss)
    return leaving, least
