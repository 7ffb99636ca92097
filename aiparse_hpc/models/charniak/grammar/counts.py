"""From events to a tree of contexts: counting, pruning and normalising."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays

# A tree of average weight has this much mass. Masses are integers, so their sums are exact.
UNIT_MASS = 1024
_RATIO_BOUNDS = np.array([1.01, 1.2, 1.5, 2, 2.8, 4, 6, 10, 20, 50, 200])
_DIVERSITY_BOUNDS = np.array([2, 4, 10, 40])


class Counts(NamedTuple):
    """Distinct events, how often each occurred, and its mass, which the corpus weights scale."""

    events: np.ndarray
    counts: np.ndarray
    masses: np.ndarray


class Level(NamedTuple):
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


def merge(parts: Sequence[Counts]) -> Counts:
    """Add up equal events. The result does not depend on how they were divided among the parts."""
    events, counts, masses = map(np.concatenate, zip(*parts, strict=True))
    keys = np.zeros(len(events), np.int64)
    for column in np.roll(events.T, -1, 0):
        if int(keys.max(initial=0)) * (int(column.max(initial=0)) + 1) >> 61:
            keys = number_keys(keys)[1]
        keys = _paired(keys, column)
    examples, numbers = number_keys(keys)
    return Counts(events[examples], np.bincount(numbers, counts), np.bincount(numbers, masses))


def count_levels(merged: Counts, parents: np.ndarray) -> list[Level]:
    """Every outcome under every level's context. `parents[k]` is the parent of level k + 1."""
    columns = np.ascontiguousarray(merged.events.T)
    nothing = np.zeros(len(merged.events), np.int64)
    context_of, pair_of, levels = [nothing], [nothing], []
    for values, parent in zip(columns[1:], parents, strict=True):
        seen, contexts = number_keys(_paired(context_of[parent], values))
        examples, pairs = number_keys(_paired(contexts, columns[0]))
        context_of.append(contexts)
        pair_of.append(pairs)
        sums = np.bincount(pairs, merged.counts), np.bincount(pairs, merged.masses)
        outcomes = contexts[examples], columns[0][examples], *sums, pair_of[parent][examples]
        levels.append(Level(context_of[parent][seen], values[seen], *outcomes))
    return levels


def damp(plain: list[Level], parents: np.ndarray, damping: float) -> list[Level]:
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


def _frequencies(level: Level) -> np.ndarray:
    return level.masses / np.bincount(level.contexts, level.masses)[level.contexts]


def prune(levels: list[Level], parents: np.ndarray, share: float) -> list[Level]:
    """Keep a share of the contexts: those with the most count times divergence from their parent.

    A context stays whenever one that refines it does, and the first level stays whole.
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
    numbers = [np.cumsum(mask) - 1 for mask in kept]
    pruned = []
    for number, (level, parent) in enumerate(zip(levels, parents, strict=True), 1):
        contexts, pairs = kept[number], kept[number][level.contexts]
        pruned.append(
            Level(
                numbers[parent][level.parents[contexts]],
                level.values[contexts],
                numbers[number][level.contexts[pairs]],
                level.outcomes[pairs],
                level.counts[pairs],
                level.masses[pairs],
                above=level.above[:0],
            )
        )
    return pruned


def normalise(levels: list[Level]) -> Arrays:
    """One distribution as the model file holds it, with its levels end to end.

    A context's bucket follows from its count and its number of outcomes, never from the outcome.
    """
    sizes = np.concatenate([np.bincount(level.contexts) for level in levels])
    totals = np.concatenate([np.bincount(level.contexts, level.counts) for level in levels])
    ratio = np.searchsorted(_RATIO_BOUNDS, totals / sizes, "right")
    diversity = np.searchsorted(_DIVERSITY_BOUNDS, sizes, "right")
    return {
        "level_sizes": np.array([len(level.values) for level in levels], np.int32),
        "parents": np.concatenate([level.parents for level in levels]).astype(np.int32),
        "values": np.concatenate([level.values for level in levels]),
        "buckets": (diversity * (len(_RATIO_BOUNDS) + 1) + ratio).astype(np.uint8),
        "sizes": sizes.astype(np.int32),
        "outcomes": np.concatenate([level.outcomes for level in levels]),
        "probabilities": np.concatenate(list(map(_frequencies, levels))).astype(np.float32),
    }


def default_weights() -> np.ndarray:
    """Each bucket's weight before tuning: Witten-Bell smoothing at the bucket's typical ratio."""
    ratios = np.sqrt(np.append(1, _RATIO_BOUNDS) * np.append(_RATIO_BOUNDS, 1000))
    return np.tile(ratios / (ratios + 3), len(_DIVERSITY_BOUNDS) + 1)
