"""Reading results off a rescored graph: sums, the safest tree, and the most probable trees.

A tree is the list of its items, in the order of their opening brackets.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.models.charniak.search.forest import Forest
from aiparse_hpc.models.charniak.search.rescoring import EDGES, NODES, Graph


@jit
def edge_scores(graph: Graph, forest: Forest, scale: float, bonuses: np.ndarray) -> np.ndarray:
    """The grammar's log probabilities times `scale`, plus the bonus of each child item."""
    scores = np.empty(graph.sizes[EDGES])
    for edge in range(len(scores)):
        rule, scores[edge] = graph.rules[edge], scale * graph.logs[edge]
        if rule >= 0:
            for child in range(forest.offsets[rule], forest.offsets[rule + 1]):
                scores[edge] += bonuses[forest.children[child]]
    return scores


@jit
def inside(graph: Graph, scores: np.ndarray, maximum: bool) -> tuple[float, np.ndarray]:
    """The log sum over all trees, or the maximum; and each edge's log share of its node."""
    totals, shares = np.empty(graph.sizes[NODES]), np.empty(len(scores))
    stop = len(scores)
    while stop:
        node, first, best, total = graph.owners[stop - 1], stop, -np.inf, 0.0
        while first and graph.owners[first - 1] == node:
            first -= 1
            shares[first] = scores[first]
            for tail in range(graph.offsets[first], graph.offsets[first + 1]):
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
def safest_tree(graph: Graph, forest: Forest, shares: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The tree with the highest sum of its items' posteriors less their costs (Goodman 1996)."""
    masses, gains = np.zeros(graph.sizes[NODES]), np.zeros(len(costs))
    masses[0] = 1
    for edge in range(len(shares)):
        mass, rule = masses[graph.owners[edge]] * math.exp(shares[edge]), graph.rules[edge]
        for tail in range(graph.offsets[edge], graph.offsets[edge + 1]):
            masses[graph.tails[tail]] += mass
        if rule >= 0:
            for child in range(forest.offsets[rule], forest.offsets[rule + 1]):
                gains[forest.children[child]] += mass
    choices = np.zeros(len(costs), np.int64)
    for item in range(len(costs)):
        best, choices[item] = 0.0, -1
        for rule in range(forest.rules[item, 0], forest.rules[item, 1]):
            gain = 0.0
            for child in range(forest.offsets[rule], forest.offsets[rule + 1]):
                gain += gains[forest.children[child]]
            if choices[item] < 0 or gain > best:
                best, choices[item] = gain, rule
        gains[item] += best - costs[item]
    tree, stack = np.zeros(len(costs), np.int64), np.zeros(len(costs), np.int64)
    stack[0], pending, size = len(costs) - 1, 1, 0
    while pending:
        tree[size], pending, size = stack[pending - 1], pending - 1, size + 1
        rule = choices[tree[size - 1]]
        if rule >= 0:
            for child in range(forest.offsets[rule + 1] - 1, forest.offsets[rule] - 1, -1):
                stack[pending], pending = forest.children[child], pending + 1
    return tree[:size]


def best_trees(
    graph: Graph, forest: Forest, scores: np.ndarray
) -> Iterator[tuple[float, list[int]]]:
    """All trees with their scores, best first.

    Each is finished greedily from a queue of first departures from the trees before it (Lawler
    1972). The lists of nodes left to do and of edges taken are linked, so departures share them.
    """
    best, shares = inside(graph, scores, True)
    owners = graph.owners[: len(scores)]
    ranked = np.lexsort((-shares, owners))
    firsts = np.searchsorted(owners[ranked], np.arange(graph.sizes[NODES] + 1)).tolist()
    edges, losses, arrival = ranked.tolist(), (-shares[ranked]).tolist(), count()
    offsets, tails = graph.offsets[: len(scores) + 1].tolist(), graph.tails
    queue: list[Any] = [(0.0, next(arrival), 0, (0, None), None)]
    while queue:
        loss, _, rank, to_do, taken = heapq.heappop(queue)
        while to_do:
            node, rest = to_do
            place = firsts[node] + rank
            if place + 1 < firsts[node + 1]:
                other = loss - losses[place] + losses[place + 1]
                heapq.heappush(queue, (other, next(arrival), rank + 1, to_do, taken))
            edge = edges[place]
            for tail in tails[offsets[edge] : offsets[edge + 1]].tolist():
                rest = (tail, rest)
            rank, to_do, taken = 0, rest, (edge, taken)
        yield best - loss, _items(graph, forest, taken)


def _items(graph: Graph, forest: Forest, taken: Any) -> list[int]:
    children = {}
    while taken:
        edge, taken = taken
        if (rule := graph.rules[edge]) >= 0:
            listed = forest.children[forest.offsets[rule] : forest.offsets[rule + 1]]
            children[int(graph.items[graph.owners[edge]])] = listed[::-1].tolist()
    tree, stack = [], [int(graph.items[0])]
    while stack:
        tree.append(stack.pop())
        stack += children.get(tree[-1], [])
    return tree
