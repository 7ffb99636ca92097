"""Interpolating the levels of a distribution, and fitting the weights to held-out events.

With s_0 uniform, s_k = w p_k + (1 - w) s_b, where b is the level that k backs off to and w is the
weight of the context's bucket. The probability is s_0 times the product of all s_k / s_b. Along a
chain that is the last s_k; branches multiply as independent corrections (Charniak 2000, section 3).

EM fits the weights (Jelinek and Mercer 1980). An event enters at the end of a branch, and at each
level it is either chosen there or passed on to the level b:

    chosen_k = reached_k w p_k / s_k
    reached_b = sum over the levels k that back off to b of (reached_k - chosen_k)

The new w is the sum of chosen over the sum of reached, for the events in its bucket.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int32, int64
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.charniak.grammar.counts import default_weights
from aiparse_hpc.models.charniak.grammar.inventory import Inventory
from aiparse_hpc.models.charniak.grammar.variables import DISTRIBUTIONS, MOST_LEVELS, Orders
from aiparse_hpc.parallel.sharding import FIXED_ONE

# As many imagined events hold each weight near where it started.
_PRIOR_EVENTS = 3.0
# The last axis of the E step's sums.
_REACHED, _CHOSEN = range(2)


class ContextTables(NamedTuple):
    """All contexts in one numbering. Context 0 is the empty one, at level 0."""

    orders: Orders
    uniform: np.ndarray  # s_0, by distribution.
    weights: np.ndarray  # w, by distribution, level and bucket.
    # At level k, context p is refined by contexts `refinements[shifts[d, k] + p]` and onwards.
    shifts: np.ndarray
    refinements: np.ndarray
    # By context: the value that it adds to its parent, its bucket, and its first outcome.
    values: np.ndarray
    buckets: np.ndarray
    offsets: np.ndarray
    # Each context's outcomes in rising order, with their p_k.
    outcomes: np.ndarray
    probabilities: np.ndarray


class Trace(NamedTuple):
    """By level, for the event looked up last: its context or -1, then p_k and s_k."""

    contexts: np.ndarray
    frequencies: np.ndarray
    smoothed: np.ndarray


def new_trace() -> Trace:
    size = MOST_LEVELS + 1
    return Trace(contexts=np.zeros(size, int), frequencies=np.zeros(size), smoothed=np.zeros(size))


def initial_weights() -> np.ndarray:
    """By distribution, level and bucket."""
    return np.tile(default_weights(), (len(DISTRIBUTIONS), MOST_LEVELS + 1, 1))


def build_tables(inventory: Inventory, arrays: Arrays) -> ContextTables:
    orders = inventory.orders
    shifts = np.zeros(orders.parents.shape, np.int64)
    refinements, contexts, filled = [], 1, 0
    for number, name in enumerate(DISTRIBUTIONS):
        sizes = np.append(1, arrays[f"{name}/level_sizes"])
        bounds = offsets_of(sizes[1:])
        firsts = np.append(0, contexts + bounds)
        for level in range(1, len(sizes)):
            parent = orders.parents[number, level]
            parents = arrays[f"{name}/parents"][bounds[level - 1] : bounds[level]]
            counts = np.bincount(parents, minlength=sizes[parent])
            refinements.append((firsts[level] + offsets_of(counts)).astype(np.int32))
            shifts[number, level] = filled - firsts[parent]
            filled += len(refinements[-1])
        contexts = firsts[-1]

    def joined(field: str, padding: int) -> np.ndarray:
        parts = [arrays[f"{name}/{field}"] for name in DISTRIBUTIONS]
        return np.concatenate([np.zeros(padding, parts[0].dtype), *parts])

    return ContextTables(
        orders=orders,
        uniform=1 / inventory.outcomes,
        weights=arrays["weights"],
        shifts=shifts,
        refinements=np.concatenate(refinements),
        values=joined("values", 1),
        buckets=joined("buckets", 1),
        offsets=offsets_of(joined("sizes", 1)).astype(np.int32),
        outcomes=joined("outcomes", 0),
        probabilities=joined("probabilities", 0),
    )


@inlined
def _find(values: np.ndarray, start: int, stop: int, wanted: int) -> int:
    """Return the place of `wanted` in the sorted `values[start:stop]`, or -1."""
    count = stop - start
    if not count:
        return -1
    while count > 1:
        half = count >> 1
        start += half * (values[start + half] <= wanted)
        count -= half
    return start if values[start] == wanted else -1


@inner
def probability(tables: ContextTables, distribution: int, event: np.ndarray, trace: Trace) -> float:
    """Return the probability of an event's outcome, and leave each level's part in `trace`."""
    result = trace.smoothed[0] = tables.uniform[distribution]
    for level in range(1, tables.orders.levels[distribution] + 1):
        parent = tables.orders.parents[distribution, level]
        smoothed = lower = trace.smoothed[tables.orders.backoffs[distribution, level]]
        context, frequency = trace.contexts[parent], 0.0
        if context >= 0:
            place = tables.shifts[distribution, level] + context
            first, stop = tables.refinements[place], tables.refinements[place + 1]
            context = _find(tables.values, int64(first), int64(stop), event[level])
        if context >= 0:
            # An outcome that the parent context lacks cannot be in this one.
            if not parent or trace.frequencies[parent]:
                first, stop = tables.offsets[context], tables.offsets[context + 1]
                place = _find(tables.outcomes, int64(first), int64(stop), event[0])
                frequency = tables.probabilities[place] if place >= 0 else 0.0
            weight = tables.weights[distribution, level, tables.buckets[context]]
            smoothed += weight * (frequency - lower)
            result *= smoothed / lower
        trace.contexts[level], trace.frequencies[level] = context, frequency
        trace.smoothed[level] = smoothed
    return result


class DevEvents(NamedTuple):
    """Events of one distribution: by event and level, the bucket or -1, and p_k."""

    buckets: np.ndarray
    frequencies: np.ndarray


@jit
def look_up(tables: ContextTables, number: int, events: np.ndarray, trace: Trace) -> DevEvents:
    """Find the buckets and frequencies of one distribution's events. Tuning leaves them alone."""
    shape = len(events), tables.orders.levels[number] + 1
    found = DevEvents(buckets=np.empty(shape, np.int32), frequencies=np.empty(shape))
    for event in range(len(events)):
        probability(tables, number, events[event], trace)
        for level in range(found.buckets.shape[1]):
            context = trace.contexts[level]
            found.buckets[event, level] = int32(tables.buckets[context]) if context >= 0 else -1
            found.frequencies[event, level] = trace.frequencies[level]
    return found


def expectations(tables: ContextTables, held_out: list[DevEvents]) -> tuple[np.ndarray, int]:
    """The E step, in fixed point: how often each weight's level was reached, and how often chosen.

    Also the log-likelihood, to which every path from level 0 to the end of a branch contributes.
    """
    sums = np.zeros((*tables.weights.shape, 2), np.int64)
    likelihood = 0
    for number, found in enumerate(held_out):
        backoffs = tables.orders.backoffs[number, : found.buckets.shape[1]]
        paths = (np.bincount(backoffs[1:], minlength=len(backoffs)) == 0).astype(float)
        likelihood += _expect(tables, number, found, paths / paths.sum(), sums[number])
    return sums, likelihood


@jit
def _expect(
    tables: ContextTables, distribution: int, found: DevEvents, paths: np.ndarray, sums: np.ndarray
) -> int:
    """Add to the sums of one distribution, and return its events' log-likelihood.

    `paths[k]` is the share of each event that enters at level k.
    """
    weights, backoffs = tables.weights[distribution], tables.orders.backoffs[distribution]
    smoothed, reached = np.empty(len(paths)), np.empty(len(paths))
    smoothed[0], likelihood = tables.uniform[distribution], 0
    for event in range(len(found.buckets)):
        buckets, frequencies = found.buckets[event], found.frequencies[event]
        for level in range(1, len(paths)):
            weight = weights[level, buckets[level]] if buckets[level] >= 0 else 0.0
            smoothed[level] = weight * frequencies[level] + (1 - weight) * smoothed[backoffs[level]]
            reached[level] = paths[level]
            if paths[level]:
                likelihood += int(FIXED_ONE * paths[level] * math.log(smoothed[level]))
        for level in range(len(paths) - 1, 0, -1):
            bucket, chosen = buckets[level], 0.0
            if bucket >= 0:
                chosen = reached[level] * weights[level, bucket] * frequencies[level]
                chosen /= smoothed[level]
                sums[level, bucket, _REACHED] += int(FIXED_ONE * reached[level])
                sums[level, bucket, _CHOSEN] += int(FIXED_ONE * chosen)
            reached[backoffs[level]] += reached[level] - chosen
    return likelihood


def maximise(sums: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The M step: the new weights."""
    reached, chosen = sums[..., _REACHED] / FIXED_ONE, sums[..., _CHOSEN] / FIXED_ONE
    return (chosen + _PRIOR_EVENTS * start) / (reached + _PRIOR_EVENTS)
