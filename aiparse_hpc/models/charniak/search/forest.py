"""The likely rules of a coarse chart, whole and with their heads, as the lexicalised pass needs.

A rule is an item with one sequence of child items. Posterior mass flows down from the root:

    mass(root) = 1
    mass(c) = sum over the rules r that have the child c of mass(item of r) share(r)

where share(r) is the rule's part of its item's inside score. A rule is kept if the mass that
reaches it passes the beam, as in the pruning of Charniak and Johnson (2005). The best way to finish
a rule is always kept, so every item that is reached has a rule. Heads then flow up from the words:

    share(h | item) = sum over the item's rules r of share(r) share(h | head child of r)
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.models.charniak.grammar.contexts import Symbols
from aiparse_hpc.models.charniak.heads.percolation import head_child
from aiparse_hpc.models.charniak.search.chart import END, LABEL, START, Chart, Items

# Shares and masses stay above this, so that a long chain of choices cannot underflow.
_TINY = 1e-60


def records(size: int, **fields: str) -> np.ndarray:
    """An array of zeroed records. A kernel reads and writes their fields as attributes."""
    return np.zeros(size, np.dtype(list(fields.items()), align=True))


class Forest(NamedTuple):
    """Space that is used again for each sentence. `new_forest` lists the records' fields."""

    items: np.ndarray
    rules: np.ndarray
    heads: np.ndarray
    # The child items of all rules, end to end, and their labels.
    children: np.ndarray
    child_labels: np.ndarray
    # The partial rules still to be extended leftwards, and the current one's children, last first.
    stack: np.ndarray
    path: np.ndarray


def new_forest(size: int) -> Forest:
    return Forest(
        # An item has a range of rules and a range of heads.
        items=records(
            size, mass="f8", first_rule="i4", stop_rule="i4", first_head="i4", stop_head="i4"
        ),
        # A rule has a range of children, and `head` is the head child's position among them.
        rules=records(size, share="f8", first="i4", stop="i4", head="i4"),
        # `leaf` is a tag item that may head the item.
        heads=records(size, share="f8", leaf="i4"),
        children=np.zeros(size, np.int32),
        child_labels=np.zeros(size, np.int32),
        # A partial rule starts with `child`, and has `depth` children after that.
        stack=records(size, share="f8", child="i4", depth="i4"),
        path=np.zeros(size, np.int32),
    )


@inner
def grow_forest(symbols: Symbols, items: Items, chart: Chart, beam: float, forest: Forest) -> bool:
    """Fill the forest from a chart, and return whether there was room."""
    root, count = len(items.spans) - 1, 0
    if root + 2 > len(forest.items):
        return False
    for item in range(root + 1):
        forest.items[item].mass = item == root
    for item in range(root, -1, -1):
        own, total = forest.items[item], 0.0
        own.first_rule = count
        if own.mass and items.spans[item, LABEL] >= symbols.tags:
            count = _list_rules(symbols, items.spans, chart, beam / own.mass, forest, item)
            if count < 0:
                return False
        own.stop_rule = count
        for number in range(own.first_rule, count):
            total += forest.rules[number].share
        for number in range(own.first_rule, count):
            rule = forest.rules[number]
            rule.share /= total
            for child in range(rule.first, rule.stop):
                forest.items[forest.children[child]].mass += max(own.mass * rule.share, _TINY)
    return _pass_heads_up(forest, root)


@inner
def _list_rules(
    symbols: Symbols, spans: np.ndarray, chart: Chart, least: float, forest: Forest, item: int
) -> int:
    """Append the item's rules whose share exceeds `least`, and return the new count of rules.

    The search is depth first, from the last child leftwards. It returns -1 if there is no room.
    """
    label, base, stack = spans[item, LABEL], chart.bases[chart.slots[item]], forest.stack
    onward, count = chart.transitions[label - symbols.tags], forest.items[item].first_rule
    position, following, share, depth, pending = spans[item, END], symbols.root, 1.0, 0, 0
    while True:
        if position > spans[item, START]:
            # Weigh every child that can end here, and then keep the best and the likely ones.
            total, best, child, stop = 0.0, 0.0, chart.first_ending[position], pending
            while child < item:
                mass = chart.forward[base + chart.slots[child]] * chart.inside[child]
                mass *= onward[spans[child, LABEL], following]
                stack[stop].child, stack[stop].share = child, mass
                total, best, stop = total + mass, max(best, mass), stop + 1
                child = chart.next_ending[child]
            for option in range(pending, stop):
                mass = stack[option].share
                if mass == best or share * (mass / total) > least:
                    kept, pending = stack[pending], pending + 1
                    kept.child, kept.depth = stack[option].child, depth
                    kept.share = share * (mass / total)
                    # Of several children that tie for the best, only the first is sure to stay.
                    best = -1.0 if mass == best else best
        else:
            rule, count = forest.rules[count], count + 1
            if rule.first + depth + 1 >= len(forest.children):
                return -1
            rule.stop = forest.rules[count].first = rule.first + depth
            for back in range(depth):
                forest.children[rule.stop - 1 - back] = forest.path[back]
                forest.child_labels[rule.stop - 1 - back] = spans[forest.path[back], LABEL]
            labels = forest.child_labels[rule.first : rule.stop]
            rule.head, rule.share = head_child(symbols.preference, label, labels), max(share, _TINY)
        if not pending:
            return count
        pending -= 1
        partial = stack[pending]
        forest.path[partial.depth], depth, share = partial.child, partial.depth + 1, partial.share
        position, following = spans[partial.child, START], spans[partial.child, LABEL]


@inner
def _pass_heads_up(forest: Forest, root: int) -> bool:
    """List each item's possible heads with their shares, and return whether there was room."""
    heads, count = forest.heads, 0
    for item in range(root + 1):
        own = forest.items[item]
        own.first_head = count
        if count + root + 1 >= len(heads):
            return False
        if own.mass and own.first_rule == own.stop_rule:
            heads[count].leaf, heads[count].share = item, 1.0
            count += 1
        for number in range(own.first_rule, own.stop_rule):
            rule = forest.rules[number]
            child = forest.items[forest.children[rule.first + rule.head]]
            for below in range(child.first_head, child.stop_head):
                place = own.first_head
                while place < count and heads[place].leaf != heads[below].leaf:
                    place += 1
                if place == count:
                    heads[place].leaf, heads[place].share = heads[below].leaf, 0.0
                    count += 1
                heads[place].share += max(rule.share * heads[below].share, _TINY)
        own.stop_head = count
    return True
