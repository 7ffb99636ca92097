"""Reading results off a rescored graph: sums, the safest tree, and the most probable trees.

With a log score s(e) for each edge, a node's inside score and an edge's log share of it are

    I(v) = log sum over v's edges e of exp(s(e) + sum over e's tails t of I(t))
    share(e) = s(e) + sum over e's tails t of I(t) - I(v)

A maximum in place of the log sum gives the best tree's score, and then -share(e) is what a tree
loses by taking e. A tree is the array of its items, in the order of their opening brackets.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.models.charniak.search.forest import Forest
from aiparse_hpc.models.charniak.search.rescoring import EDGES, NODES, Hypergraph

# A linked list: its first number and the rest, or None if it is empty.
_Linked = tuple[int, "_Linked"] | None


@jit
def edge_scores(graph: Hypergraph, forest: Forest, scale: float, bonuses: np.ndarray) -> np.ndarray:
    """Return each edge's log probability times `scale`, plus the bonus of each child item."""
    scores = np.empty(graph.sizes[EDGES])
    for number in range(len(scores)):
        edge = graph.edges[number]
        scores[number] = scale * edge.log
        if edge.rule >= 0:
            for child in range(forest.rules[edge.rule].first, forest.rules[edge.rule].stop):
                scores[number] += bonuses[forest.children[child]]
    return scores


@jit
def inside(graph: Hypergraph, scores: np.ndarray, maximum: bool) -> tuple[float, np.ndarray]:
    """Return the log sum over all trees, or the maximum, and each edge's log share of its node."""
    totals, shares = np.empty(graph.sizes[NODES]), np.empty(len(scores))
    stop = len(scores)
    while stop:
        node, first, best, total = graph.edges[stop - 1].node, stop, -np.inf, 0.0
        while first and graph.edges[first - 1].node == node:
            first -= 1
            shares[first] = scores[first]
            for tail in range(graph.edges[first].first, graph.edges[first].stop):
                shares[first] += totals[graph.tails[tail]]
            best = max(best, shares[first])
        if not maximum and stop - first > 1:
            for edge in range(first, stop):
                total += math.exp(shares[edge] - best)
            best += math.log(total)
        for edge in range(first, stop):
            shares[edge] -= best
        totals[node], stop = best, first
    return totals[0], shares


@jit
def safest_tree(
    graph: Hypergraph, forest: Forest, shares: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """Return the tree with the highest sum of item posteriors less item costs (Goodman 1996)."""
    masses, gains = np.zeros(graph.sizes[NODES]), np.zeros(len(costs))
    masses[0] = 1
    for number in range(len(shares)):
        edge = graph.edges[number]
        mass = masses[edge.node] * math.exp(shares[number])
        for tail in range(edge.first, edge.stop):
            masses[graph.tails[tail]] += mass
        if edge.rule >= 0:
            for child in range(forest.rules[edge.rule].first, forest.rules[edge.rule].stop):
                gains[forest.children[child]] += mass
    # An item's gain is now its posterior. It becomes the gain of the best subtree at that item.
    choices = np.empty(len(costs), np.int64)
    for item in range(len(costs)):
        best, choices[item] = 0.0, -1
        for rule in range(forest.items[item].first_rule, forest.items[item].stop_rule):
            gain = 0.0
            for child in range(forest.rules[rule].first, forest.rules[rule].stop):
                gain += gains[forest.children[child]]
            if choices[item] < 0 or gain > best:
                best, choices[item] = gain, rule
        gains[item] += best - costs[item]
    return _tree_of(forest, choices)


@jit
def _tree_of(forest: Forest, choices: np.ndarray) -> np.ndarray:
    """Return the tree in which each item has the rule `choices[item]`. A tag's choice is -1."""
    tree, stack = np.empty(len(choices), np.int64), np.empty(len(choices), np.int64)
    stack[0], pending, size = len(choices) - 1, 1, 0
    while pending:
        tree[size], pending, size = stack[pending - 1], pending - 1, size + 1
        rule = choices[tree[size - 1]]
        if rule >= 0:
            for child in range(forest.rules[rule].stop - 1, forest.rules[rule].first - 1, -1):
                stack[pending], pending = forest.children[child], pending + 1
    return tree[:size]


def best_trees(
    graph: Hypergraph, forest: Forest, scores: np.ndarray
) -> Iterator[tuple[float, np.ndarray]]:
    """All trees with their scores, best first.

    Each is finished greedily from a queue of first departures from the trees before it (Lawler
    1972). The lists of nodes left to do and of edges taken are linked, so departures share them.
    """
    best, shares = inside(graph, scores, True)
    # A node's edges are ranked from the best, and start at the place `firsts[node]`.
    ranked = np.lexsort((-shares, graph.edges["node"][: len(scores)]))
    edges, losses = graph.edges.take(ranked), (-shares[ranked]).tolist()
    firsts = np.searchsorted(edges["node"], np.arange(graph.sizes[NODES] + 1)).tolist()
    items, rules = graph.nodes["item"][edges["node"]], edges["rule"]
    first_tails, stop_tails = edges["first"], edges["stop"]
    choices, arrival = np.full(graph.nodes["item"][0] + 1, -1), count()
    queue: list[tuple[float, int, int, _Linked, _Linked]] = [(0, next(arrival), 0, (0, None), None)]
    while queue:
        loss, _, rank, to_do, taken = heapq.heappop(queue)
        while to_do:
            node, rest = to_do
            place = firsts[node] + rank
            if place + 1 < firsts[node + 1]:
                other = loss - losses[place] + losses[place + 1]
                heapq.heappush(queue, (other, next(arrival), rank + 1, to_do, taken))
            for tail in graph.tails[first_tails[place] : stop_tails[place]].tolist():
                rest = (tail, rest)
            rank, to_do, taken = 0, rest, (place, taken)
        while taken:
            place, taken = taken
            if rules[place] >= 0:
                choices[items[place]] = rules[place]
        yield best - loss, _tree_of(forest, choices)
