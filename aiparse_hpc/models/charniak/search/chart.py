"""The coarse pass: inside scores under a grammar without words, on the items that the guide allows.

An item is a label over a span. That grammar draws the children of a phrase A from left to right,
each label c with the probability T[A, b, c] given the label b before it. The root's label # stands
for both ends. It allows every sequence, so a parse always exists. With the guide's factor g, the
inside scores I and the forward scores F of unfinished phrases (compare Stolcke 1995) are

    F(A, i; c, i) = T[A, #, c]
    F(A, i; c, j) = sum over the items (b, k, j) of F(A, i; b, k) I(b, k, j) T[A, b, c]
    I(A, i, j) = g(A, i, j) F(A, i; #, j)

F(A, i; c, j) is the score of the child sequences from i to j with which an A can start, if a c
follows. For a tag, I = g. T has the shape (phrases, labels, labels).
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.models.charniak.grammar.counts import UNIT_MASS
from aiparse_hpc.models.charniak.grammar.inventory import Encoded, Inventory

START, END, LABEL = range(3)
# The classifier judges each span alone, so a product of its odds is too sure of itself.
_SPAN_POWER = 0.6
# Each label follows in each phrase at least this often, so that no sequence is impossible.
_LEAST_COUNT = 0.01


class Items(NamedTuple):
    """Sorted by falling start, then end, then label: children come first, and the root last."""

    spans: np.ndarray  # (items, 3): START, END and LABEL.
    scores: np.ndarray  # The guide's log posterior for a tag, or its log odds for a phrase.
    factors: np.ndarray  # g


class Chart(NamedTuple):
    """A slot is a label that starts at a position, and each item has one.

    Slots are numbered as items are, from the end of the sentence: position k has the slots
    `bounds[k + 1]` up to `bounds[k]`. For the slots p of (A, i) and s of (c, j), F(A, i; c, j) is
    `forward[bases[p] + s]`.
    """

    transitions: np.ndarray  # T
    inside: np.ndarray  # I, by item.
    slots: np.ndarray  # By item.
    bounds: np.ndarray
    bases: np.ndarray
    forward: np.ndarray
    # The items that end at each position, in order, as a linked list.
    first_ending: np.ndarray
    next_ending: np.ndarray


def count_transitions(
    inventory: Inventory, trees: Encoded, masses: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """The masses behind T, from trees `start` up to `stop`."""
    labels = inventory.labels
    counts = np.zeros((len(labels.names) - labels.tags, *(len(labels.names),) * 2), np.int64)
    _count(trees, masses, start, stop, counts)
    return counts


@inner
def _count(trees: Encoded, masses: np.ndarray, start: int, stop: int, counts: np.ndarray) -> None:
    """Add each tree's mass to `counts` for every pair of adjacent children, and for both ends."""
    edge, tags = counts.shape[1] - 1, counts.shape[1] - len(counts)
    for tree in range(start, stop):
        for node in range(trees.offsets[tree], trees.offsets[tree + 1]):
            phrase, previous, child = trees.labels[node] - tags, edge, node + 1
            while child < trees.stops[node]:
                counts[phrase, previous, trees.labels[child]] += masses[tree]
                previous, child = trees.labels[child], trees.stops[child]
            if phrase >= 0:
                counts[phrase, previous, edge] += masses[tree]


def smooth_transitions(masses: np.ndarray) -> np.ndarray:
    """T, which backs off to the phrase's children in any position, in Witten and Bell's way."""
    counts = masses / UNIT_MASS
    anywhere = counts.sum(1, keepdims=True) + _LEAST_COUNT
    anywhere /= anywhere.sum(2, keepdims=True)
    spare = 1 + np.count_nonzero(counts, axis=2, keepdims=True) / 2
    return (counts + spare * anywhere) / (counts.sum(2, keepdims=True) + spare)


@jit
def allowed_items(
    posteriors: np.ndarray,
    priors: np.ndarray,
    tag_labels: np.ndarray,
    odds: np.ndarray,
    outputs: np.ndarray,
    least_tag: float,
    least_odds: float,
) -> Items:
    """List the items whose tag posterior or span odds reach the limits.

    Every phrase may span the whole sentence.
    `posteriors` and `tag_labels` are by token and tag, and `odds` by start, end and output.
    `outputs` gives each phrase label's output, and is -1 for the tags and the root.
    """
    n, root = len(posteriors), len(outputs) - 1
    first_phrase = root
    while first_phrase and outputs[first_phrase - 1] >= 0:
        first_phrase -= 1
    size = n * len(priors) + n * (n + 1) // 2 * (root - first_phrase) + 1
    spans, scores, factors = np.empty((size, 3), np.int32), np.empty(size), np.empty(size)
    count = 0
    for start in range(n - 1, -1, -1):
        for tag in range(len(priors)):
            posterior = posteriors[start, tag]
            if posterior >= least_tag:
                spans[count, START], spans[count, END] = start, start + 1
                spans[count, LABEL] = tag_labels[start, tag]
                scores[count], factors[count] = math.log(posterior), posterior / priors[tag]
                count += 1
        for end in range(start + 1, n + 1):
            for label in range(first_phrase, root):
                score = odds[start, end, outputs[label]]
                if score >= least_odds or end - start == n:
                    spans[count, START], spans[count, END], spans[count, LABEL] = start, end, label
                    scores[count], factors[count] = score, math.exp(_SPAN_POWER * score)
                    count += 1
    spans[count, START], spans[count, END], spans[count, LABEL] = 0, n, root
    scores[count], factors[count] = 0, 1
    return Items(spans=spans[: count + 1], scores=scores[: count + 1], factors=factors[: count + 1])


@jit
def inside_pass(items: Items, transitions: np.ndarray) -> Chart:
    """Lay out a chart for the items, and fill it."""
    spans, size, edge = items.spans, len(items.spans), transitions.shape[1] - 1
    n, tags = spans[-1, END], edge + 1 - len(transitions)
    slots, bounds = np.empty(size, np.int64), np.zeros(n + 1, np.int64)
    # By slot: its label, and where its longest item ends.
    labels, reach = np.empty(size, np.int64), np.empty(size, np.int64)
    # By label: one more than its latest slot.
    latest = np.zeros(edge + 1, np.int64)
    count = 0
    for item in range(size):
        start, label = spans[item, START], spans[item, LABEL]
        if latest[label] <= bounds[start + 1]:
            labels[count] = label
            count += 1
            latest[label] = bounds[start] = count
        slots[item] = latest[label] - 1
        reach[slots[item]] = spans[item, END]
    bases, filled = np.empty(count, np.int64), 0
    for start in range(n):
        for slot in range(bounds[start + 1], bounds[start]):
            if labels[slot] >= tags:
                bases[slot] = filled - bounds[reach[slot]]
                filled += bounds[start] - bounds[reach[slot]]
    first_ending, next_ending = np.empty(n + 1, np.int64), np.empty(size, np.int64)
    for end in range(n + 1):
        first_ending[end] = size
    for item in range(size - 1, -1, -1):
        next_ending[item], first_ending[spans[item, END]] = first_ending[spans[item, END]], item
    chart = Chart(
        transitions=transitions,
        inside=np.empty(size),
        slots=slots,
        bounds=bounds,
        bases=bases,
        forward=np.zeros(filled),
        first_ending=first_ending,
        next_ending=next_ending,
    )
    _fill(items, chart, labels, reach)
    return chart


@inner
def _fill(items: Items, chart: Chart, labels: np.ndarray, reach: np.ndarray) -> None:
    """Compute I and F, from the last start to the first, and from short spans to long ones."""
    transitions, bounds = chart.transitions, chart.bounds
    spans, edge, forward = items.spans, transitions.shape[1] - 1, chart.forward
    n, tags, item = len(bounds) - 1, edge + 1 - len(transitions), 0
    for start in range(n - 1, -1, -1):
        for slot in range(bounds[start + 1], bounds[start]):
            if labels[slot] >= tags:
                for first in range(bounds[start + 1], bounds[start]):
                    opening = transitions[labels[slot] - tags, edge, labels[first]]
                    forward[chart.bases[slot] + first] = opening
        end = start
        while item < len(spans) and spans[item, START] == start:
            end += 1
            while item < len(spans) and spans[item, START] == start and spans[item, END] == end:
                phrase, total = spans[item, LABEL] - tags, 1.0
                if phrase >= 0:
                    total, base, last = 0.0, chart.bases[chart.slots[item]], chart.first_ending[end]
                    while last < item:
                        mass = forward[base + chart.slots[last]] * chart.inside[last]
                        total += mass * transitions[phrase, spans[last, LABEL], edge]
                        last = chart.next_ending[last]
                chart.inside[item] = total * items.factors[item]
                item += 1
            for slot in range(bounds[start + 1], bounds[start]):
                if labels[slot] >= tags and reach[slot] > end:
                    base, last = chart.bases[slot], chart.first_ending[end]
                    while last < item:
                        mass = forward[base + chart.slots[last]] * chart.inside[last]
                        onward = transitions[labels[slot] - tags, spans[last, LABEL]]
                        for following in range(bounds[end + 1], bounds[end]):
                            forward[base + following] += mass * onward[labels[following]]
                        last = chart.next_ending[last]
