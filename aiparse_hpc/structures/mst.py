"""The maximum spanning tree with one root word, exactly and in quadratic time.

This is Tarjan's (1977) form of Chu-Liu-Edmonds for dense graphs. Arcs from the root are held back
until all words are contracted into one node, so that exactly one of them is chosen.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit

# Stands in for minus infinity, which cannot be subtracted from itself.
_FORBIDDEN = -1e9


@jit
def mst(scores: np.ndarray, heads: np.ndarray) -> None:
    """Fill `heads` (n integers; 0 is the root, words count from 1) with the best tree.

    `scores[head, child]` has n + 1 rows and columns or more.
    """
    n = len(heads)
    size = n + 1
    # By slot, [child, head]. A contracted cycle takes over the slot of one of its members.
    weights = np.empty((size, size), np.float64)
    arcs = np.empty((size, size), np.int64)
    for head in range(size):
        for child in range(1, size):
            score = scores[head, child]
            weights[child, head] = score if score > _FORBIDDEN else _FORBIDDEN
            arcs[child, head] = head * size + child
    # By node: the words, then the cycles in order of contraction.
    entering, parent = np.zeros(2 * size, np.int64), np.zeros(2 * size, np.int64)
    top = _contract_all(weights, arcs, entering, parent, np.zeros((4, size), np.int64))
    for node in range(top, 0, -1):
        if entering[node] >= 0:
            head, member = divmod(entering[node], size)
            heads[member - 1] = head
            # This arc replaces the one that each cycle on the way had chosen.
            while member != node:
                entering[member] = -1
                member = parent[member]


@inner
def _contract_all(
    weights: np.ndarray, arcs: np.ndarray, entering: np.ndarray, parent: np.ndarray, by: np.ndarray
) -> int:
    """Follow best heads, contracting each cycle met. Returns the last node."""
    node_in, path, place, live = by[0], by[1], by[2], by[3]
    top = remaining = len(weights) - 1
    for slot in range(top + 1):
        node_in[slot] = live[slot] = slot
    path[1] = place[1] = depth = 1
    while remaining > 1:
        slot = path[depth]
        head, best = 0, -np.inf
        for k in range(1, remaining + 1):
            if live[k] != slot and (head == 0 or weights[slot, live[k]] > best):
                head, best = live[k], weights[slot, live[k]]
        entering[node_in[slot]] = arcs[slot, head]
        for k in range(remaining + 1):
            weights[slot, live[k]] -= best
        if not place[head]:
            depth += 1
            path[depth], place[head] = head, depth
            continue
        top += 1
        while depth > place[head]:
            parent[node_in[path[depth]]] = top
            _merge(weights, arcs, live, remaining, path[depth], head)
            depth, remaining = depth - 1, remaining - 1
        parent[node_in[head]] = top
        node_in[head] = top
    entering[top] = arcs[path[1], 0]
    return top


@inner
def _merge(
    weights: np.ndarray, arcs: np.ndarray, live: np.ndarray, remaining: int, slot: int, into: int
) -> None:
    """Keep the better of each two parallel arcs, and drop `slot` from the live ones."""
    found = 0
    for k in range(remaining + 1):
        other = live[k]
        if other == slot:
            found = k
        if weights[slot, other] > weights[into, other]:
            weights[into, other], arcs[into, other] = weights[slot, other], arcs[slot, other]
        if other and weights[other, slot] > weights[other, into]:
            weights[other, into], arcs[other, into] = weights[other, slot], arcs[other, slot]
    live[found] = live[remaining]
