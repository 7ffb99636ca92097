"""The lexicalised pass: unfold a forest into a graph whose edges have the full model's scores.

A node is an item together with all of its outside that the model can see, which is how Charniak
and Johnson (2005) split their states. An open node has yet to draw its head, and a headed node has
yet to draw its rule. In the distributions of `grammar.events`, their inside probabilities are

    I(open) = sum over heads of p(u) p(h) I(headed)
    I(headed) = sum over rules of p(m) prod p(l) prod p(r) prod I(child)

Each term is an edge, and the nodes in it are its tails. A rule's head child is headed and its other
phrases are open. A tag is no node: the probability of its word is part of the edge. This module
builds the edges, and `decoding` sums over them. The coarse posterior mass flows down this graph as
it does down the forest, and the same beam keeps it small.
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
from aiparse_hpc.models.charniak.grammar.smoothing import (
    ContextTables,
    Trace,
    new_trace,
    probability,
)
from aiparse_hpc.models.charniak.guide.features import mix, slot_of
from aiparse_hpc.models.charniak.search.chart import LABEL, START
from aiparse_hpc.models.charniak.search.forest import Forest, records

NODES, EDGES, TAILS = range(3)
# The head of an open node, and the rule of its edges.
_OPEN = -1
# The cache of events takes 1 MB.
_CACHED_EVENTS = 1 << 16
# The hash table is cleared for each sentence, and most sentences fill little of a graph.
_NODES_PER_SLOT = 16


class EventScorer(NamedTuple):
    """Most events recur, so their log probabilities are cached under a 64-bit hash."""

    tables: ContextTables
    trace: Trace
    event: np.ndarray
    cache: np.ndarray


def new_scorer(tables: ContextTables) -> EventScorer:
    event = np.zeros(at.MOST_LEVELS + 1, np.int32)
    cache = records(_CACHED_EVENTS, key="i8", log="f8")
    return EventScorer(tables=tables, trace=new_trace(), event=event, cache=cache)


class Hypergraph(NamedTuple):
    """Space that is used again for each sentence. `new_graph` lists the records' fields.

    Node 0 is the root. A node's edges are adjacent, and precede those of its tails.
    """

    sizes: np.ndarray  # How many NODES, EDGES and TAILS are in use.
    nodes: np.ndarray
    rows: np.ndarray  # Each node's context, in the columns of `grammar.variables`.
    edges: np.ndarray
    tails: np.ndarray
    # These start linked lists, which end in -1: of each item's open and of its headed nodes, and of
    # the nodes whose keys have the same slot.
    first_of_item: np.ndarray
    first_of_slot: np.ndarray


def new_graph(size: int) -> Hypergraph:
    return Hypergraph(
        sizes=np.zeros(3, np.int64),
        # `head` is a place among the forest's heads, and `key` a hash of item, head and context.
        nodes=records(
            size, key="i8", mass="f8", item="i4", head="i4", next_of_item="i4", next_of_slot="i4"
        ),
        rows=np.zeros((size, at.COLUMNS), np.int32),
        # An edge has a log probability, the node that it leaves, and a range of tails.
        edges=records(size, log="f8", node="i4", rule="i4", first="i4", stop="i4"),
        tails=np.zeros(size, np.int32),
        first_of_item=np.zeros((size, 2), np.int32),
        first_of_slot=np.zeros(size // _NODES_PER_SLOT, np.int32),
    )


class Rescoring(NamedTuple):
    """The model, and the items and words of the sentence that it is to score."""

    symbols: Symbols
    scorer: EventScorer
    relevant: np.ndarray  # See `variables.relevant_columns`.
    spans: np.ndarray
    words: np.ndarray
    beam: float


@inner
def unfold(task: Rescoring, forest: Forest, graph: Hypergraph) -> bool:
    """Fill the graph from the root downwards, and return whether there was room."""
    root = len(task.spans) - 1
    if root >= len(graph.nodes):
        return False
    for item in range(root + 1):
        graph.first_of_item[item, 0] = graph.first_of_item[item, 1] = -1
    for slot in range(len(graph.first_of_slot)):
        graph.first_of_slot[slot] = -1
    graph.sizes[NODES] = graph.sizes[EDGES] = graph.sizes[TAILS] = 0
    root_context(task.symbols, graph.rows[0])
    _add_tail(task, graph, root, int64(_OPEN), 1.0)
    graph.sizes[TAILS] = 0  # The root is no edge's tail.
    for item in range(root, -1, -1):
        # A node has at most a tail for each child of each rule, or one for each head.
        own = forest.items[item]
        most = forest.rules[own.stop_rule].first - forest.rules[own.first_rule].first + root + 2
        for is_headed in range(2):
            node = int64(graph.first_of_item[item, is_headed])
            while node >= 0:
                if max(graph.sizes[TAILS], graph.sizes[EDGES]) + most >= len(graph.tails):
                    return False
                if is_headed:
                    _choose_rules(task, forest, graph, node)
                else:
                    _choose_heads(task, forest, graph, node)
                node = int64(graph.nodes[node].next_of_item)
    return True


@inlined
def _add_tail(task: Rescoring, graph: Hypergraph, item: int, head: int, mass: float) -> None:
    """Append as a tail the node whose context is in the first unused row. Make it if it is new."""
    new, is_headed = graph.sizes[NODES], int64(head != _OPEN)
    key = mix(mix(item, item), head)
    for column in range(at.OUTSIDE_COLUMNS):
        if task.relevant[is_headed, column]:
            key = mix(key, int64(graph.rows[new, column]))
    slot = slot_of(key, len(graph.first_of_slot))
    node = int64(graph.first_of_slot[slot])
    while node >= 0 and graph.nodes[node].key != key:
        node = int64(graph.nodes[node].next_of_slot)
    if node < 0:
        node, made, graph.sizes[NODES] = new, graph.nodes[new], new + 1
        made.item, made.head, made.key, made.mass = item, head, key, 0.0
        made.next_of_slot, graph.first_of_slot[slot] = graph.first_of_slot[slot], node
        made.next_of_item = graph.first_of_item[item, is_headed]
        graph.first_of_item[item, is_headed] = node
    graph.nodes[node].mass += mass
    graph.tails[graph.sizes[TAILS]] = node
    graph.sizes[TAILS] += 1


@inlined
def _add_edge(graph: Hypergraph, node: int, rule: int, log: float) -> None:
    """Append an edge, whose tails are those that were added since the last edge."""
    edge = graph.edges[graph.sizes[EDGES]]
    edge.node, edge.rule, edge.log = node, rule, log
    graph.sizes[EDGES] += 1
    edge.stop = graph.edges[graph.sizes[EDGES]].first = graph.sizes[TAILS]


@inlined
def _log_chance(scorer: EventScorer, distribution: int, row: np.ndarray, outcome: int) -> float:
    """Return log p(outcome | row) under one of the five distributions."""
    orders = scorer.tables.orders
    key = mix(mix(distribution, distribution), outcome)
    for level in range(1, orders.levels[distribution] + 1):
        key = mix(key, int64(row[orders.variables[distribution, level]]))
    cached = scorer.cache[slot_of(key, len(scorer.cache))]
    if cached.key != key:
        describe_event(orders, distribution, row, int32(outcome), scorer.event)
        chance = probability(scorer.tables, distribution, scorer.event, scorer.trace)
        cached.key, cached.log = key, math.log(chance)
    return cached.log


@inner
def _choose_heads(task: Rescoring, forest: Forest, graph: Hypergraph, node: int) -> None:
    """Give an open node an edge for its best head, and for each other that passes the beam."""
    item, mass, heads = int64(graph.nodes[node].item), graph.nodes[node].mass, forest.heads
    first, stop = int64(forest.items[item].first_head), int64(forest.items[item].stop_head)
    best, least, total = first, task.beam / mass, 0.0
    for head in range(first, stop):
        best = head if heads[head].share > heads[best].share else best
    for head in range(first, stop):
        total += heads[head].share * (head == best or heads[head].share > least)
    for head in range(first, stop):
        if head == best or heads[head].share > least:
            row, leaf = graph.rows[graph.sizes[NODES]], heads[head].leaf
            for column in range(at.COLUMNS):
                row[column] = graph.rows[node, column]
            row[at.TAG], row[at.WORD] = task.spans[leaf, LABEL], task.words[task.spans[leaf, START]]
            log = _log_chance(task.scorer, int64(at.DRAW_TAG), row, int64(row[at.TAG]))
            log += _log_chance(task.scorer, int64(at.DRAW_WORD), row, int64(row[at.WORD]))
            _add_tail(task, graph, item, head, mass * heads[head].share / total)
            _add_edge(graph, node, int64(_OPEN), log)


@inlined
def _head_below(forest: Forest, number: int, head: int) -> tuple[int, float]:
    """Return the head's place among those of a rule's head child, and the rule's share given it."""
    rule, heads = forest.rules[number], forest.heads
    child = forest.items[forest.children[rule.first + rule.head]]
    for place in range(child.first_head, child.stop_head):
        if heads[place].leaf == heads[head].leaf:
            return place, rule.share * heads[place].share / heads[head].share
    return -1, 0.0


@inner
def _choose_rules(task: Rescoring, forest: Forest, graph: Hypergraph, node: int) -> None:
    """Give a headed node an edge for its best rule, and for each other that passes the beam."""
    own, head = graph.nodes[node], int64(graph.nodes[node].head)
    first, stop = int64(forest.items[own.item].first_rule), int64(forest.items[own.item].stop_rule)
    least, best, most, total = task.beam / own.mass, -1, 0.0, 0.0
    for rule in range(first, stop):
        _, share = _head_below(forest, rule, head)
        total += share * (share > least)
        if share > most:
            best, most = rule, share
    for rule in range(first, stop):
        below, share = _head_below(forest, rule, head)
        if rule == best or share > least:
            _add_rule(task, forest, graph, node, rule, below, own.mass * share / max(total, most))


@inlined
def _add_rule(
    task: Rescoring,
    forest: Forest,
    graph: Hypergraph,
    node: int,
    number: int,
    below: int,
    mass: float,
) -> None:
    """Append the edge of one rule. Its head child takes the head at the place `below`."""
    symbols, scorer, rule, row = task.symbols, task.scorer, forest.rules[number], graph.rows[node]
    labels, head = forest.child_labels[rule.first : rule.stop], int64(rule.head)
    log = _log_chance(scorer, int64(at.DRAW_HEAD), row, int64(labels[head]))
    for child in range(-1, len(labels) + 1):
        if child != head:
            outcome = sibling_context(symbols, labels, head, child, row)
            side = at.DRAW_LEFT if child < head else at.DRAW_RIGHT
            log += _log_chance(scorer, side, row, outcome)
    for child in range(len(labels)):
        if child != head or labels[child] >= symbols.tags:
            context = graph.rows[graph.sizes[NODES]]
            child_context(symbols, row, labels, child, context)
            item = int64(forest.children[rule.first + child])
            if labels[child] >= symbols.tags:
                _add_tail(task, graph, item, below if child == head else _OPEN, mass)
            else:
                context[at.TAG], word = labels[child], task.words[task.spans[item, START]]
                log += _log_chance(scorer, int64(at.DRAW_WORD), context, int64(word))
    _add_edge(graph, node, number, log)
