"""The maximum spanning tree with one root word, exactly and in quadratic time.

This is Tarjan's (1977) form of Chu-Liu-Edmonds for dense graphs. A path grows from a node to its
best head, and on to that head's best head. When it meets itself, the cycle becomes one node, with

    weight(u -> cycle) = max over members v of  weight(u -> v) - weight(v's best head -> v)
    weight(cycle -> u) = max over members v of  weight(v -> u)

Arcs from the root are held back until all words are contracted into one node, so that exactly one
of them is chosen. The cycles are then opened again, the last first.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit

# Stands in for minus infinity, which cannot be subtracted from itself.
FORBIDDEN = -1e9


class Contraction(NamedTuple):
    """The nodes are the root, the words, and then the cycles in order of contraction.

    Each word starts in a slot of its own, and a cycle takes over the slot of one of its members.
    An arc is written as head * (n + 1) + child, in words.
    """

    weights: np.ndarray  # [child's slot, head's slot]
    arcs: np.ndarray  # [child's slot, head's slot]: the arc that has that weight
    node_in: np.ndarray  # [slot]
    live: np.ndarray  # the slots still in use, the root's first
    path: np.ndarray  # [depth]: the slots on the path, from depth 1
    depth_of: np.ndarray  # [slot]: its depth on the path, or 0
    entering: np.ndarray  # [node]: its best arc
    cycle_of: np.ndarray  # [node]: the cycle that it became part of


@jit
def mst(scores: np.ndarray, heads: np.ndarray) -> None:
    """Fill `heads` (n integers; 0 is the root, words count from 1) with the best tree.

    `scores[head, child]` has n + 1 rows and columns or more.
    """
    size = len(heads) + 1
    graph = Contraction(
        weights=np.empty((size, size), np.float64),
        arcs=np.empty((size, size), np.int64),
        node_in=np.zeros(size, np.int64),
        live=np.zeros(size, np.int64),
        path=np.zeros(size, np.int64),
        depth_of=np.zeros(size, np.int64),
        entering=np.zeros(2 * size, np.int64),
        cycle_of=np.zeros(2 * size, np.int64),
    )
    weights, arcs, entering = graph.weights, graph.arcs, graph.entering
    for head in range(size):
        graph.node_in[head] = graph.live[head] = head
        for child in range(1, size):
            score = scores[head, child]
            weights[child, head] = score if score > FORBIDDEN else FORBIDDEN
            arcs[child, head] = head * size + child
    for node in range(contract_all(graph), 0, -1):
        if entering[node] >= 0:
            head, member = divmod(entering[node], size)
            heads[member - 1] = head
            # This arc replaces the one that each cycle on the way had chosen.
            while member != node:
                entering[member] = -1
                member = graph.cycle_of[member]


@inner
def contract_all(graph: Contraction) -> int:
    """Follow best heads, contracting each cycle met. Returns the last node."""
    weights, node_in, live, path = graph.weights, graph.node_in, graph.live, graph.path
    top = remaining = len(weights) - 1
    path[1] = graph.depth_of[1] = depth = 1
    while remaining > 1:
        slot = path[depth]
        head, best = 0, -np.inf
        for k in range(1, remaining + 1):
            if live[k] != slot and (head == 0 or weights[slot, live[k]] > best):
                head, best = live[k], weights[slot, live[k]]
        graph.entering[node_in[slot]] = graph.arcs[slot, head]
        for k in range(remaining + 1):
            weights[slot, live[k]] -= best
        if not graph.depth_of[head]:
            depth += 1
            path[depth], graph.depth_of[head] = head, depth
            continue
        top += 1
        while depth > graph.depth_of[head]:
            graph.cycle_of[node_in[path[depth]]] = top
            _merge(graph, remaining, path[depth], head)
            depth, remaining = depth - 1, remaining - 1
        graph.cycle_of[node_in[head]] = top
        node_in[head] = top
    graph.entering[top] = graph.arcs[path[1], 0]
    return top


@inner
def _merge(graph: Contraction, remaining: int, slot: int, into: int) -> None:
    """Keep the better of each two parallel arcs, and drop `slot` from the live ones."""
    weights, arcs, live, found = graph.weights, graph.arcs, graph.live, 0
    for k in range(remaining + 1):
        other = live[k]
        if other == slot:
            found = k
        if weights[slot, other] > weights[into, other]:
            weights[into, other], arcs[into, other] = weights[slot, other], arcs[slot, other]
        if other and weights[other, slot] > weights[other, into]:
            weights[other, into], arcs[other, into] = weights[other, slot], arcs[other, slot]
    live[found] = live[remaining]
