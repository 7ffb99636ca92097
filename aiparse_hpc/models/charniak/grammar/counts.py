"""From events to a tree of contexts: counting, pruning and normalising.

An event is a row: its outcome y, and then the value of each level's variable. A context c at one
level is a context of the parent level together with one value. With the mass m of the events,

    p(y | c) = m(y, c) / m(c)
    gain(c) = sum over y of count(y, c) log(p(y | c) / p(y | parent of c))

Pruning keeps the contexts with the most gain, as the trainer of Charniak's (2000) parser does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays

# A tree of average weight has this much mass. Masses are integers, so their sums are exact.
UNIT_MASS = 1024
# Contexts share a weight if they are alike in events per outcome and in their number of outcomes.
_RATIO_BOUNDS = np.array([1.01, 1.2, 1.5, 2, 2.8, 4, 6, 10, 20, 50, 200])
_DIVERSITY_BOUNDS = np.array([2, 4, 10, 40])
# Before tuning, a context has half of the weight when it has so many events per outcome.
_EVEN_RATIO = 3


class EventCounts(NamedTuple):
    """Distinct events, how often each occurred, and its mass, which the corpus weights scale."""

    events: np.ndarray
    counts: np.ndarray
    masses: np.ndarray


class ContextLevel(NamedTuple):
    """Contexts, sorted by parent and value; then their outcomes, sorted by context and outcome."""

    parents: np.ndarray
    values: np.ndarray
    contexts: np.ndarray
    outcomes: np.ndarray
    counts: np.ndarray
    masses: np.ndarray
    # For each outcome, its place in the parent level.
    above: np.ndarray


def number_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index of each distinct key, in the keys' order, and each key's number in that order."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits < 64:
        # Sorting values is several times faster than sorting indices.
        packed = np.sort(keys << bits | np.arange(len(keys)))
        order, ordered = packed & ((1 << bits) - 1), packed >> bits
    else:
        order = np.argsort(keys)
        ordered = keys[order]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = np.cumsum(is_new) - 1
    return order[is_new], numbers


def _paired(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    return major * (int(minor.max(initial=0)) + 1) + minor


def merge(parts: Sequence[EventCounts]) -> EventCounts:
    """Add up equal events. The result does not depend on how they were divided among the parts."""
    events, counts, masses = map(np.concatenate, zip(*parts, strict=True))
    keys = np.zeros(len(events), np.int64)
    for column in np.roll(events.T, -1, 0):
        # The keys are renumbered before another column could overflow them.
        if int(keys.max(initial=0)) * (int(column.max(initial=0)) + 1) >> 61:
            keys = number_keys(keys)[1]
        keys = _paired(keys, column)
    examples, numbers = number_keys(keys)
    counts, masses = np.bincount(numbers, counts), np.bincount(numbers, masses)
    return EventCounts(events=events[examples], counts=counts, masses=masses)


def count_events(events: np.ndarray, masses: np.ndarray | int) -> EventCounts:
    """From a row for each occurrence, with a mass for each or one for all."""
    ones = np.ones(len(events))
    return merge([EventCounts(events=events, counts=ones, masses=ones * masses)])


def count_levels(merged: EventCounts, parents: np.ndarray) -> list[ContextLevel]:
    """Every outcome under every level's context. `parents[k]` is the parent of level k + 1."""
    columns = np.ascontiguousarray(merged.events.T)
    nothing = np.zeros(len(merged.events), np.int64)
    context_of, pair_of, levels = [nothing], [nothing], []
    for values, parent in zip(columns[1:], parents, strict=True):
        seen, contexts = number_keys(_paired(context_of[parent], values))
        examples, pairs = number_keys(_paired(contexts, columns[0]))
        context_of.append(contexts)
        pair_of.append(pairs)
        level = ContextLevel(
            parents=context_of[parent][seen],
            values=values[seen],
            contexts=contexts[examples],
            outcomes=columns[0][examples],
            counts=np.bincount(pairs, merged.counts),
            masses=np.bincount(pairs, merged.masses),
            above=pair_of[parent][examples],
        )
        levels.append(level)
    return levels


def damp(plain: list[ContextLevel], parents: np.ndarray, damping: float) -> list[ContextLevel]:
    """A level matters most where the next one has not seen the context.

    So, as with Kneser and Ney, its counts are the sums of the next level's, each raised to a power.
    """
    levels = list(plain)
    last_child = {int(parent) - 1: child for child, parent in enumerate(parents) if parent}
    for parent, child in last_child.items():
        level, finer = plain[parent], plain[child]
        counts = np.bincount(finer.above, finer.counts**damping)
        levels[parent] = level._replace(counts=counts, masses=level.masses / level.counts * counts)
    return levels


def _frequencies(level: ContextLevel) -> np.ndarray:
    return level.masses / np.bincount(level.contexts, level.masses)[level.contexts]


def prune(levels: list[ContextLevel], parents: np.ndarray, share: float) -> Arrays:
    """One distribution as the model file holds it: a share of the contexts, level after level.

    A context stays whenever one that refines it does, and the first level stays whole. Its bucket
    follows from its count and its number of outcomes, never from the outcome.
    """
    frequencies = list(map(_frequencies, levels))
    gains = [
        np.bincount(
            level.contexts, level.counts * np.log(own / frequencies[parent - 1][level.above])
        )
        if parent
        else np.full(len(level.values), np.inf)
        for level, own, parent in zip(levels, frequencies, parents, strict=True)
    ]
    for level, gain, parent in reversed(list(zip(levels, gains, parents, strict=True))):
        if parent:
            np.maximum.at(gains[parent - 1], level.parents, gain)
    least = np.quantile(np.concatenate(gains), 1 - share, method="lower")
    kept = [np.ones(1, bool), *(gain >= least for gain in gains)]
    parts = []
    for level, own, parent, stays in zip(levels, frequencies, parents, kept[1:], strict=True):
        sizes, pairs = np.bincount(level.contexts)[stays], stays[level.contexts]
        totals = np.bincount(level.contexts, level.counts)[stays]
        ratio = np.searchsorted(_RATIO_BOUNDS, totals / sizes, "right")
        diversity = np.searchsorted(_DIVERSITY_BOUNDS, sizes, "right")
        part = {
            "level_sizes": np.array([len(sizes)], np.int32),
            "parents": (np.cumsum(kept[parent]) - 1)[level.parents[stays]].astype(np.int32),
            "values": level.values[stays],
            "buckets": (diversity * (len(_RATIO_BOUNDS) + 1) + ratio).astype(np.uint8),
            "sizes": sizes.astype(np.int32),
            "totals": totals.astype(np.float32),
            "outcomes": level.outcomes[pairs],
            "probabilities": own[pairs].astype(np.float32),
        }
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def typical_ratios() -> np.ndarray:
    """Each bucket's events per outcome."""
    ratios = np.sqrt(np.append(1, _RATIO_BOUNDS) * np.append(_RATIO_BOUNDS, 1000))
    return np.tile(ratios, len(_DIVERSITY_BOUNDS) + 1)


def default_weights() -> np.ndarray:
    """Each bucket's weight before tuning: Witten-Bell smoothing at the bucket's typical ratio."""
    return typical_ratios() / (typical_ratios() + _EVEN_RATIO)
