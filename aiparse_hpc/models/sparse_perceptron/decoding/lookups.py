"""A queue of weights to look up, each for a part whose score waits for it.

The table is larger than a core's cache. Each weight is fetched from memory as it joins the queue,
and read much later, so that nothing waits for it.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import float32, int32, uint64
from aiparse_hpc.compiled.hashing import LANES
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import prefetch
from aiparse_hpc.features.templates import Features

_ROOM = 1024
SLOTS, PARTS, FETCHED = range(3)


class Lookups(NamedTuple):
    """A feature's two weights, which share a cache line, are a column of `slots`.

    Part p ends at column `ends[p]`, and its weights are to be added to score number `targets[p]`.
    `used` counts the SLOTS and PARTS that wait, and the slots FETCHED.
    """

    slots: np.ndarray
    ends: np.ndarray
    targets: np.ndarray
    used: np.ndarray
    running: np.ndarray


def lookups_for(features: Features) -> Lookups:
    size = _ROOM + len(features.pairs) + LANES
    ends, targets = np.zeros((2, size), np.uint32)
    return Lookups(
        np.zeros((2, size), np.uint32),
        ends,
        targets,
        np.zeros(3, np.uint64),
        np.zeros(size, np.int32),
    )


@inlined
def close_part(
    table: np.ndarray, both: bool, lookups: Lookups, count: int, scores: np.ndarray, target: int
) -> None:
    """Queue the `count` features, at least one, whose slots were just written."""
    end, part = lookups.used[SLOTS] + uint64(count), lookups.used[PARTS]
    lookups.ends[part], lookups.targets[part] = end, target
    lookups.used[SLOTS], lookups.used[PARTS] = end, part + uint64(1)
    while lookups.used[FETCHED] + uint64(LANES) <= end:
        fetched = lookups.used[FETCHED]
        for k in range(LANES):
            prefetch(table, lookups.slots[0, fetched + uint64(k)])
        lookups.used[FETCHED] = fetched + uint64(LANES)
    if end >= _ROOM:
        settle(table, both, lookups, scores)


@inner
def settle(table: np.ndarray, both: bool, lookups: Lookups, scores: np.ndarray) -> None:
    """Add all that waits to `scores`. Unless `both`, a feature has only its first weight."""
    slots, running, total = lookups.slots, lookups.running, int32(0)
    for k in range(lookups.used[SLOTS]):
        total += table[slots[0, k]]
        if both:
            total += table[slots[1, k]]
        running[k + uint64(1)] = total
    before, flat = int32(0), scores.flat
    for part in range(lookups.used[PARTS]):
        total = running[lookups.ends[part]]
        flat[lookups.targets[part]] += float32(int32(total - before))
        before = total
    lookups.used[SLOTS] = lookups.used[PARTS] = lookups.used[FETCHED] = 0
