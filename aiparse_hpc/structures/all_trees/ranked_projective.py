"""All projective trees, best first, by Lawler's (1972) partition of their derivations.

A derivation splits its spans from the top down, in 2n steps, and chooses a way at each. Every
derivation but the best copies an earlier one up to some step, takes the next worse way there, and
the best ways from then on. The chart of maxima tells exactly what that loses.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.structures.all_trees.inside_outside import (
    ARC,
    COMPLETE,
    Chart,
    halves,
    inside,
    list_ways,
)


class _Derivation(NamedTuple):
    heads: np.ndarray
    # For each step: the way taken, the next worse one, and what that would lose, or infinity.
    ways: np.ndarray
    next_ways: np.ndarray
    losses: np.ndarray


def ranked_projective(scores: np.ndarray, several_roots: bool) -> Iterator[np.ndarray]:
    chart, serial = inside(scores, several_roots, True), count()
    if chart.spans[COMPLETE, 0, -1] == -np.inf:
        return
    loss, step, found = 0.0, 0, _derive(chart, np.zeros(0, np.int64))
    waiting: list[tuple[float, int, _Derivation, int]] = []
    while True:
        yield found.heads
        for later, more in enumerate(found.losses[step:].tolist(), step):
            if more < np.inf:
                heapq.heappush(waiting, (loss + more, next(serial), found, later))
        if not waiting:
            return
        loss, _, earlier, step = heapq.heappop(waiting)
        found = _derive(chart, np.append(earlier.ways[:step], earlier.next_ways[step]))


@jit
def _derive(chart: Chart, first_ways: np.ndarray) -> _Derivation:
    """The best derivation that starts with these ways."""
    n = len(chart.scores) - 1
    found = _Derivation(
        heads=np.zeros(n, np.int32),
        ways=np.zeros(2 * n, np.int64),
        next_ways=np.zeros(2 * n, np.int64),
        losses=np.zeros(2 * n, np.float64),
    )
    # A row is a span that waits to be split: its kind, its head and its end.
    stack, size, step = np.zeros((2 * n + 1, 3), np.int64), 1, 0
    stack[0, 2] = n
    while size:
        size -= 1
        kind, head, end = stack[size, 0], stack[size, 1], stack[size, 2]
        if head == end:
            continue
        if kind == ARC:
            found.heads[end - 1] = head
        totals = chart.totals[: list_ways(chart, kind, head, end)]
        way = first_ways[step] if step < len(first_ways) else _next_way(totals, np.int64(-1))
        worse = _next_way(totals, way)
        found.ways[step], found.next_ways[step] = way, worse
        found.losses[step] = totals[way] - totals[worse] if worse >= 0 else np.inf
        m = chart.splits[way]
        near_kind, far_head, far_end = halves(kind, head, end, m)
        stack[size, 0], stack[size, 1], stack[size, 2] = near_kind, head, m
        stack[size + 1, 0], stack[size + 1, 1], stack[size + 1, 2] = COMPLETE, far_head, far_end
        size, step = size + 2, step + 1
    return found


@inner
def _next_way(totals: np.ndarray, way: int | np.int64) -> int:
    """The way that ranks next after this one, where ties go by number. -1 is at both ends."""
    best, ceiling = -1, totals[way] if way >= 0 else np.inf
    for other in range(len(totals)):
        follows = totals[other] < ceiling or (totals[other] == ceiling and other > way)
        if follows and (best < 0 or totals[other] > totals[best]):
            best = other
    return best
