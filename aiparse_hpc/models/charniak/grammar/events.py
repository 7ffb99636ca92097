"""The draws by which the model generates a tree (Charniak 2000, section 2)."""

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


class _Output(NamedTuple):
    orders: at.Orders
    events: np.ndarray
    # Where each distribution's next event goes.
    cursors: np.ndarray


def tree_events(inventory: Inventory, trees: Encoded, start: int, stop: int) -> list[np.ndarray]:
    """For each distribution, the events of trees `start` up to `stop`, a row each."""
    first, last = trees.offsets[[start, stop]]
    labels, stops = trees.labels[first:last], trees.stops[first:last] - first
    words = trees.words[trees.words_before[first:last]]
    leaves = head_leaves(inventory.preference, labels, stops)
    # No distribution has more events than there are nodes.
    starts = np.arange(len(at.DISTRIBUTIONS)) * len(labels)
    events = np.empty((len(starts) * len(labels), inventory.orders.levels.max() + 1), np.int32)
    output = _Output(inventory.orders, events, starts.copy())
    size = int(np.diff(trees.offsets[start : stop + 1]).max(initial=0))
    rows, scratch = np.empty((size, at.COLUMNS), np.int32), np.empty(size, np.int32)
    children = np.empty(size, np.int64)
    _generate(symbols_of(inventory), labels, stops, words, leaves, rows, children, scratch, output)
    return [events[begin:end] for begin, end in zip(starts, output.cursors, strict=True)]


@inner
def _generate(
    symbols: Symbols,
    labels: np.ndarray,
    stops: np.ndarray,
    words: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    scratch: np.ndarray,
    output: _Output,
) -> None:
    top = 0
    for node in range(len(labels)):
        if labels[node] == symbols.root:
            top = node
            root_context(symbols, rows[0])
            _draw_head(symbols, rows[0], labels[leaves[node]], words[leaves[node]], output)
        count, row = list_children(stops, node, nodes), rows[node - top]
        if not count:
            continue
        children = scratch[:count]
        for child in range(count):
            children[child] = labels[nodes[child]]
        head = head_child(symbols.preference, labels[node], children)
        _emit(output, int64(at.DRAW_HEAD), row, children[head])
        for child in range(-1, count + 1):
            if child != head:
                outcome = int32(sibling_context(symbols, children, head, child, row))
                _emit(output, at.DRAW_LEFT if child < head else at.DRAW_RIGHT, row, outcome)
        for child in range(count):
            below, leaf = rows[nodes[child] - top], leaves[nodes[child]]
            child_context(symbols, row, children, child, below)
            if child != head:
                _draw_head(symbols, below, labels[leaf], words[leaf], output)


@inner
def _draw_head(symbols: Symbols, row: np.ndarray, tag: int, word: int, output: _Output) -> None:
    if row[at.LABEL] >= symbols.tags:
        _emit(output, int64(at.DRAW_TAG), row, tag)
    row[at.TAG], row[at.WORD] = tag, word
    _emit(output, int64(at.DRAW_WORD), row, word)


@inner
def _emit(output: _Output, distribution: int, row: np.ndarray, outcome: int) -> None:
    event = output.events[output.cursors[distribution]]
    describe_event(output.orders, distribution, row, outcome, event)
    output.cursors[distribution] += 1
