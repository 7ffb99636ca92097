"""The lexicalised pass: unfold a forest into a graph whose edges have the full model's scores.

A node is an item together with all of its outside that the model can see. An open node has yet to
draw its head, and its edges lead to headed nodes. A headed node's edges are rules. The coarse
posterior mass flows down this graph too, and the same beam keeps it small.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int32, int64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.models.charniak.grammar import variables as at
from aiparse_hpc.models.charniak.grammar.contexts import (
    Symbols,
    child_context,
    describe_event,
    root_context,
    sibling_context,
)
from aiparse_hpc.models.charniak.grammar.smoothing import Tables, Trace, new_trace, probability
from aiparse_hpc.models.charniak.guide.features import mix, slot_of
from aiparse_hpc.models.charniak.search.chart import LABEL, START
from aiparse_hpc.models.charniak.search.forest import Forest

NODES, EDGES, TAILS = range(3)
_OPEN = -1


class Scorer(NamedTuple):
    """Most events recur, so their log probabilities are kept under a 64-bit hash."""

    tables: Tables
    trace: Trace
    event: np.ndarray
    keys: np.ndarray
    logs: np.ndarray


def new_scorer(tables: Tables) -> Scorer:
    # Two views of one array, so that a key and its value share a cache line.
    cache = np.zeros((1 << 16, 2), np.int64)
    event = np.zeros(at.MOST_LEVELS + 1, np.int32)
    return Scorer(tables, new_trace(), event, cache, cache.view(np.float64))


class Graph(NamedTuple):
    """Space that is used again for each sentence. A node's edges precede those of its tails."""

    # How many nodes, edges and tails there are. Node 0 is the root.
    sizes: np.ndarray
    # By node. Its head is a place in the forest's `head_items`, or _OPEN.
    items: np.ndarray
    heads: np.ndarray
    masses: np.ndarray
    rows: np.ndarray
    keys: np.ndarray
    # Linked lists: the open and the headed nodes of each item, and the nodes of each hash slot.
    first_of_item: np.ndarray
    next_of_item: np.ndarray
    first_of_slot: np.ndarray
    next_of_slot: np.ndarray
    # By edge. An open node's edges have rule -1. Tags are not among the tails.
    owners: np.ndarray
    rules: np.ndarray
    logs: np.ndarray
    offsets: np.ndarray
    tails: np.ndarray


def new_graph(size: int) -> Graph:
    def integers(*shape: int) -> np.ndarray:
        return np.zeros((size, *shape), np.int32)

    return Graph(
        np.zeros(3, np.int64),
        *(integers(), integers(), np.zeros(size), integers(at.COLUMNS), np.zeros(size, np.int64)),
        *(integers(2), integers(), np.zeros(size // 16, np.int32), integers()),
        *(integers(), integers(), np.zeros(size), integers(), integers()),
    )


class Task(NamedTuple):
    symbols: Symbols
    # The columns that tell open nodes apart, and headed nodes, each ended by -1.
    relevant: np.ndarray
    spans: np.ndarray
    words: np.ndarray
    beam: float


@inner
def unfold(task: Task, forest: Forest, scorer: Scorer, graph: Graph) -> bool:
    """Returns whether there was room."""
    root = len(task.spans) - 1
    for item in range(root + 1):
        graph.first_of_item[item, 0] = graph.first_of_item[item, 1] = -1
    for slot in range(len(graph.first_of_slot)):
        graph.first_of_slot[slot] = -1
    graph.sizes[NODES] = graph.sizes[EDGES] = graph.sizes[TAILS] = 0
    root_context(task.symbols, graph.rows[0])
    _reach(task, graph, root, int64(_OPEN), 1.0)
    graph.sizes[TAILS] = 0
    for item in range(root, -1, -1):
        # No node has more tails than this.
        first, stop = forest.rules[item, 0], forest.rules[item, 1]
        most = forest.offsets[stop] - forest.offsets[first] + root + 2
        for kind in range(2):
            node = int64(graph.first_of_item[item, kind])
            while node >= 0:
                if max(graph.sizes[TAILS], graph.sizes[EDGES]) + most >= len(graph.tails):
                    return False
                if kind:
                    _expand(task, forest, scorer, graph, node)
                else:
                    _choose_heads(task, forest, scorer, graph, node)
                node = int64(graph.next_of_item[node])
    return True


@inlined
def _reach(task: Task, graph: Graph, item: int, head: int, mass: float) -> None:
    """Append a tail: the node whose context is in the first unused row, made if it is new."""
    new, kind = graph.sizes[NODES], int64(head != _OPEN)
    key = mix(mix(item, item), head)
    for column in task.relevant[kind]:
        if column < 0:
            break
        key = mix(key, int64(graph.rows[new, column]))
    slot = slot_of(key, len(graph.first_of_slot))
    node = int64(graph.first_of_slot[slot])
    while node >= 0 and graph.keys[node] != key:
        node = int64(graph.next_of_slot[node])
    if node < 0:
        node, graph.sizes[NODES] = new, new + 1
        graph.items[node], graph.heads[node], graph.keys[node] = item, head, key
        graph.masses[node] = 0
        graph.next_of_slot[node], graph.first_of_slot[slot] = graph.first_of_slot[slot], node
        graph.next_of_item[node] = graph.first_of_item[item, kind]
        graph.first_of_item[item, kind] = node
    graph.masses[node] += mass
    graph.tails[graph.sizes[TAILS]] = node
    graph.sizes[TAILS] += 1


@inlined
def _close_edge(graph: Graph, node: int, rule: int, log: float) -> None:
    edge = graph.sizes[EDGES]
    graph.owners[edge], graph.rules[edge], graph.logs[edge] = node, rule, log
    graph.offsets[edge + 1], graph.sizes[EDGES] = graph.sizes[TAILS], edge + 1


@inlined
def _log(scorer: Scorer, distribution: int, row: np.ndarray, outcome: int) -> float:
    orders = scorer.tables.orders
    key = mix(mix(distribution, distribution), outcome)
    for level in range(1, orders.levels[distribution] + 1):
        key = mix(key, int64(row[orders.variables[distribution, level]]))
    slot = slot_of(key, len(scorer.keys))
    if scorer.keys[slot, 0] != key:
        describe_event(orders, distribution, row, int32(outcome), scorer.event)
        chance = probability(scorer.tables, distribution, scorer.event, scorer.trace)
        scorer.keys[slot, 0], scorer.logs[slot, 1] = key, math.log(chance)
    return scorer.logs[slot, 1]


@inner
def _choose_heads(task: Task, forest: Forest, scorer: Scorer, graph: Graph, node: int) -> None:
    item = int64(graph.items[node])
    first, stop = forest.heads[item, 0], forest.heads[item, 1]
    best, least, total = int64(first), task.beam / graph.masses[node], 0.0
    for head in range(first, stop):
        best = head if forest.head_shares[head] > forest.head_shares[best] else best
    for head in range(first, stop):
        total += forest.head_shares[head] * (head == best or forest.head_shares[head] > least)
    for head in range(first, stop):
        if head == best or forest.head_shares[head] > least:
            row, leaf = graph.rows[graph.sizes[NODES]], forest.head_items[head]
            for column in range(at.COLUMNS):
                row[column] = graph.rows[node, column]
            row[at.TAG], row[at.WORD] = task.spans[leaf, LABEL], task.words[task.spans[leaf, START]]
            log = _log(scorer, int64(at.DRAW_TAG), row, int64(row[at.TAG]))
            log += _log(scorer, int64(at.DRAW_WORD), row, int64(row[at.WORD]))
            mass = graph.masses[node] * forest.head_shares[head] / total
            _reach(task, graph, item, int64(head), mass)
            _close_edge(graph, node, int64(-1), log)


@inlined
def _head_below(forest: Forest, rule: int, head: int) -> tuple[int, float]:
    """The head's place among those of the rule's head child, and the rule's share given it."""
    child = forest.children[forest.offsets[rule] + forest.head_children[rule]]
    for place in range(forest.heads[child, 0], forest.heads[child, 1]):
        if forest.head_items[place] == forest.head_items[head]:
            return place, forest.shares[rule] * forest.head_shares[place] / forest.head_shares[head]
    return -1, 0.0


@inner
def _expand(task: Task, forest: Forest, scorer: Scorer, graph: Graph, node: int) -> None:
    item, head = graph.items[node], int64(graph.heads[node])
    first, stop = int64(forest.rules[item, 0]), int64(forest.rules[item, 1])
    least, best, most, total = task.beam / graph.masses[node], -1, 0.0, 0.0
    for rule in range(first, stop):
        share = _head_below(forest, rule, head)[1]
        total += share * (share > least)
        if share > most:
            best, most = rule, share
    for rule in range(first, stop):
        below, share = _head_below(forest, rule, head)
        if rule == best or share > least:
            mass = graph.masses[node] * share / max(total, most)
            log = _apply(task, forest, scorer, graph, node, rule, below, mass)
            _close_edge(graph, node, rule, log)


@inlined
def _apply(
    task: Task,
    forest: Forest,
    scorer: Scorer,
    graph: Graph,
    node: int,
    rule: int,
    head_below: int,
    mass: float,
) -> float:
    """Reach a rule's phrases, and return the log probability of its labels and its bare words."""
    first, stop, head = (
        forest.offsets[rule],
        forest.offsets[rule + 1],
        int64(forest.head_children[rule]),
    )
    symbols, row, labels = task.symbols, graph.rows[node], forest.child_labels[first:stop]
    log = _log(scorer, int64(at.DRAW_HEAD), row, int64(labels[head]))
    for child in range(-1, len(labels) + 1):
        if child != head:
            outcome = sibling_context(symbols, labels, head, child, row)
            log += _log(scorer, at.DRAW_LEFT if child < head else at.DRAW_RIGHT, row, outcome)
    for child in range(len(labels)):
        if child != head or labels[child] >= symbols.tags:
            below = graph.rows[graph.sizes[NODES]]
            child_context(symbols, row, labels, child, below)
            item = int64(forest.children[first + child])
            if labels[child] >= symbols.tags:
                _reach(task, graph, item, head_below if child == head else _OPEN, mass)
            else:
                below[at.TAG], word = labels[child], task.words[task.spans[item, START]]
                log += _log(scorer, int64(at.DRAW_WORD), below, int64(word))
    return log
