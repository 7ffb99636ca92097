"""The draws by which the model generates a tree (Charniak 2000, section 2).

    p(tree) = product over nodes of p(u) p(h) p(m) prod p(l) prod p(r)

The root, and each node that is not a head child, draws its head tag u and its head word h. A tag is
its own u. Each phrase draws the label m of its head child, and then the labels l to the left and r
to the right of it, outwards until STOP. An event is one draw with the context that it was given.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int32, int64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.models.charniak.grammar import variables as at
from aiparse_hpc.models.charniak.grammar.contexts import (
    Symbols,
    child_context,
    describe_event,
    root_context,
    sibling_context,
    symbols_of,
)
from aiparse_hpc.models.charniak.grammar.inventory import Encoded, Inventory
from aiparse_hpc.models.charniak.heads.percolation import head_child, head_leaves, list_children


class _Walk(NamedTuple):
    """The events found so far, and space for the walk through one tree."""

    orders: at.Orders
    events: np.ndarray
    cursors: np.ndarray  # Where each distribution's next event goes.
    rows: np.ndarray  # The context of each node of the tree.
    children: np.ndarray
    child_labels: np.ndarray


def tree_events(inventory: Inventory, trees: Encoded, start: int, stop: int) -> list[np.ndarray]:
    """For each distribution, the events of trees `start` up to `stop`, a row each."""
    first, last = trees.offsets[[start, stop]]
    labels, stops = trees.labels[first:last], trees.stops[first:last] - first
    leaves = head_leaves(inventory.preference, labels, stops)
    tags, words = labels[leaves], trees.words[trees.words_before[first + leaves]]
    # No distribution has more events than there are nodes.
    starts = np.arange(len(at.DISTRIBUTIONS)) * len(labels)
    size = np.diff(trees.offsets[start : stop + 1]).max(initial=0)
    walk = _Walk(
        orders=inventory.orders,
        events=np.empty((len(starts) * len(labels), inventory.orders.levels.max() + 1), np.int32),
        cursors=starts.copy(),
        rows=np.empty((size, at.COLUMNS), np.int32),
        children=np.empty(size, np.int64),
        child_labels=np.empty(size, np.int32),
    )
    _generate(symbols_of(inventory), labels, stops, tags, words, walk)
    return [walk.events[begin:end] for begin, end in zip(starts, walk.cursors, strict=True)]


@inner
def _generate(
    symbols: Symbols,
    labels: np.ndarray,
    stops: np.ndarray,
    tags: np.ndarray,
    words: np.ndarray,
    walk: _Walk,
) -> None:
    """Emit the events of every node. `tags` and `words` are those of each node's head."""
    top, rows, nodes = 0, walk.rows, walk.children
    for node in range(len(labels)):
        if labels[node] == symbols.root:
            top = node
            root_context(symbols, rows[0])
            _draw_head(symbols, rows[0], tags[node], words[node], walk)
        count = list_children(labels, stops, node, nodes, walk.child_labels)
        if not count:
            continue
        row, children = rows[node - top], walk.child_labels[:count]
        head = head_child(symbols.preference, labels[node], children)
        _emit(walk, int64(at.DRAW_HEAD), row, children[head])
        for child in range(-1, count + 1):
            if child != head:
                outcome = int32(sibling_context(symbols, children, head, child, row))
                _emit(walk, at.DRAW_LEFT if child < head else at.DRAW_RIGHT, row, outcome)
        for child in range(count):
            below = rows[nodes[child] - top]
            child_context(symbols, row, children, child, below)
            if child != head:
                _draw_head(symbols, below, tags[nodes[child]], words[nodes[child]], walk)


@inner
def _draw_head(symbols: Symbols, row: np.ndarray, tag: int, word: int, walk: _Walk) -> None:
    """Emit the draws of a node's head tag and head word, and put both in its context."""
    if row[at.LABEL] >= symbols.tags:
        _emit(walk, int64(at.DRAW_TAG), row, tag)
    row[at.TAG], row[at.WORD] = tag, word
    _emit(walk, int64(at.DRAW_WORD), row, word)


@inner
def _emit(walk: _Walk, distribution: int, row: np.ndarray, outcome: int) -> None:
    """Append an event to those of its distribution."""
    event = walk.events[walk.cursors[distribution]]
    describe_event(walk.orders, distribution, row, outcome, event)
    walk.cursors[distribution] += 1
