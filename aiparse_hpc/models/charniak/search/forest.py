"""The likely rules of a coarse chart, whole and with their heads, as the lexicalised pass needs.

Posterior mass flows down from the root. A rule is kept if the mass that reaches it passes the
beam. The best way to finish a rule is always kept, so every item that is reached has a rule.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.models.charniak.grammar.contexts import Symbols
from aiparse_hpc.models.charniak.heads.percolation import head_child
from aiparse_hpc.models.charniak.search.chart import END, LABEL, START, Chart, Items

# Shares and masses stay above this, so that a long chain of choices cannot underflow.
_TINY = 1e-60


class Forest(NamedTuple):
    """Space that is used again for each sentence. `rules` and `heads` hold ranges, by item."""

    masses: np.ndarray
    rules: np.ndarray
    heads: np.ndarray
    # By rule: its share of its item's mass, its head child's position, and its children's range.
    shares: np.ndarray
    head_children: np.ndarray
    offsets: np.ndarray
    children: np.ndarray
    child_labels: np.ndarray
    # The tag items that may head an item, and their shares of its mass.
    head_items: np.ndarray
    head_shares: np.ndarray
    # Partial rules still to be extended leftwards: last item and depth, and share. Then the path.
    stack: np.ndarray
    stack_shares: np.ndarray
    path: np.ndarray


def new_forest(size: int) -> Forest:
    def integers(*shape: int) -> np.ndarray:
        return np.zeros((size, *shape), np.int32)

    return Forest(
        *(np.zeros(size), integers(2), integers(2)),
        *(np.zeros(size), integers(), integers(), integers(), integers()),
        *(integers(), np.zeros(size), integers(2), np.zeros(size), integers()),
    )


@inner
def grow_forest(
    symbols: Symbols,
    items: Items,
    chart: Chart,
    transitions: np.ndarray,
    beam: float,
    forest: Forest,
) -> bool:
    """Returns whether there was room."""
    root, rules = len(items.spans) - 1, 0
    if root + 2 > len(forest.masses):
        return False
    for item in range(root + 1):
        forest.masses[item] = item == root
    for item in range(root, -1, -1):
        first = forest.rules[item, 0] = rules
        if forest.masses[item] and items.spans[item, LABEL] >= symbols.tags:
            rules = _list_rules(symbols, items, chart, transitions, beam, forest, item, rules)
            if rules < 0:
                return False
        forest.rules[item, 1], total = rules, 0.0
        for rule in range(first, rules):
            total += forest.shares[rule]
        for rule in range(first, rules):
            forest.shares[rule] /= total
            for child in range(forest.offsets[rule], forest.offsets[rule + 1]):
                mass = max(forest.masses[item] * forest.shares[rule], _TINY)
                forest.masses[forest.children[child]] += mass
    return _pass_heads_up(forest, root)


@inner
def _list_rules(
    symbols: Symbols,
    items: Items,
    chart: Chart,
    transitions: np.ndarray,
    beam: float,
    forest: Forest,
    item: int,
    rules: int,
) -> int:
    """Depth first, from the last child leftwards. Returns the new number of rules, or -1."""
    spans, label, base = items.spans, items.spans[item, LABEL], chart.bases[chart.slots[item]]
    onward, least = transitions[label - symbols.tags], beam / forest.masses[item]
    position, following, share, depth, pending = spans[item, END], symbols.root, 1.0, 0, 0
    while True:
        if position > spans[item, START]:
            total, best, last, first = 0.0, 0.0, chart.first_ending[position], pending
            while last < item:
                mass = chart.forward[base + chart.slots[last]] * chart.inside[last]
                mass *= onward[spans[last, LABEL], following]
                forest.stack[pending, 0], forest.stack_shares[pending] = last, mass
                total, best, pending = total + mass, max(best, mass), pending + 1
                last = chart.next_ending[last]
            stop, pending = pending, first
            for option in range(first, stop):
                mass = forest.stack_shares[option]
                if mass == best or share * (mass / total) > least:
                    forest.stack[pending, 0], forest.stack[pending, 1] = (
                        forest.stack[option, 0],
                        depth,
                    )
                    forest.stack_shares[pending] = share * (mass / total)
                    pending += 1
                    best = -1.0 if mass == best else best
        else:
            offset = forest.offsets[rules]
            if offset + depth + 1 >= len(forest.children):
                return -1
            for child in range(depth):
                forest.children[offset + child] = forest.path[depth - 1 - child]
                forest.child_labels[offset + child] = spans[forest.path[depth - 1 - child], LABEL]
            labels = forest.child_labels[offset : offset + depth]
            forest.head_children[rules] = head_child(symbols.preference, label, labels)
            forest.shares[rules], forest.offsets[rules + 1] = max(share, _TINY), offset + depth
            rules += 1
        if not pending:
            return rules
        pending -= 1
        last, depth = forest.stack[pending, 0], forest.stack[pending, 1] + 1
        forest.path[depth - 1], share = last, forest.stack_shares[pending]
        position, following = spans[last, START], spans[last, LABEL]


@inner
def _pass_heads_up(forest: Forest, root: int) -> bool:
    filled = 0
    for item in range(root + 1):
        first = forest.heads[item, 0] = filled
        if filled + root + 1 >= len(forest.head_items):
            return False
        if forest.masses[item] and forest.rules[item, 0] == forest.rules[item, 1]:
            forest.head_items[filled], forest.head_shares[filled] = item, 1.0
            filled += 1
        for rule in range(forest.rules[item, 0], forest.rules[item, 1]):
            child = forest.children[forest.offsets[rule] + forest.head_children[rule]]
            for head in range(forest.heads[child, 0], forest.heads[child, 1]):
                place = first
                while place < filled and forest.head_items[place] != forest.head_items[head]:
                    place += 1
                if place == filled:
                    forest.head_items[place], forest.head_shares[place] = forest.head_items[head], 0
                    filled += 1
                share = forest.shares[rule] * forest.head_shares[head]
                forest.head_shares[place] += max(share, _TINY)
        forest.heads[item, 1] = filled
    return True
