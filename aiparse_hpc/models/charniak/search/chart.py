"""The coarse pass: inside scores under a grammar without words, on the items that the guide allows.

An item is a label over a span. That grammar draws a phrase's children from left to right, each
given the phrase's label and the child before. It allows every sequence, so a parse always exists.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.models.charniak.grammar.counts import UNIT_MASS
from aiparse_hpc.models.charniak.grammar.inventory import Encoded, Inventory

START, END, LABEL = range(3)
_SPAN_POWER = 0.6


class Items(NamedTuple):
    """Sorted by falling start, then end, then label: children come first, and the root last."""

    spans: np.ndarray
    # The guide's log posterior for a tag, or log odds for a phrase.
    scores: np.ndarray
    factors: np.ndarray


class Chart(NamedTuple):
    """A slot is a label that starts at a position; each item has one.

    `forward[bases[p] + s]` is the mass of the child sequences that begin the phrase of slot p, and
    go on with the label of slot s at its position.
    """

    inside: np.ndarray
    slots: np.ndarray
    bases: np.ndarray
    forward: np.ndarray
    # The items that end at each position, in order, as a linked list.
    first_ending: np.ndarray
    next_ending: np.ndarray


def count_transitions(
    inventory: Inventory, trees: Encoded, masses: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """By phrase, child and next child. The root's label stands for both ends."""
    labels = inventory.labels
    counts = np.zeros((len(labels.names) - labels.tags, *(len(labels.names),) * 2), np.int64)
    _count(trees, masses, start, stop, counts)
    return counts


@inner
def _count(trees: Encoded, masses: np.ndarray, start: int, stop: int, counts: np.ndarray) -> None:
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
    counts = masses / UNIT_MASS
    anywhere = counts.sum(1, keepdims=True) + 0.01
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
    """`tag_labels[token, tag]` is the label of a tag there, and `outputs[label]` indexes `odds`."""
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
    return Items(spans[: count + 1], scores[: count + 1], factors[: count + 1])


@jit
def inside_pass(items: Items, transitions: np.ndarray) -> Chart:
    spans, edge = items.spans, transitions.shape[1] - 1
    n, tags = spans[-1, END], edge + 1 - len(transitions)
    size = len(spans)
    # Slots are numbered as items are, from the end: position k has bounds[k + 1] up to bounds[k].
    slots, labels, reach = (
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    bounds, latest = np.zeros(n + 1, np.int64), np.zeros(edge + 1, np.int64)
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
    chart = Chart(np.empty(size), slots, bases, np.zeros(filled), first_ending, next_ending)
    _fill(items, transitions, chart, bounds, labels, reach)
    return chart


@inner
def _fill(
    items: Items,
    transitions: np.ndarray,
    chart: Chart,
    bounds: np.ndarray,
    labels: np.ndarray,
    reach: np.ndarray,
) -> None:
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
