"""Sums over all projective trees (Eisner 1996; Paskin 2001), in logarithms.

A span runs from its head h to its end e, on either side. A complete span holds that whole side of
its head. An arc span holds the arc from h to e, and all that lies below it. With m' the word after
m on the way to e:

    arc(h, e)      = sum over m of  weight(h, e) * complete(h, m) * complete(e, m')
    complete(h, e) = sum over m of  arc(h, m) * complete(m, e)

The root is word 0, so complete(0, n) sums over all trees. Arcs that are ruled out cost no time:
with a few heads for each word, the work is quadratic.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner, jit

COMPLETE, ARC = 0, 1
# A term so far below another, in logarithms, is lost in rounding when they are added.
NEGLIGIBLE = -37.0


class Chart(NamedTuple):
    scores: np.ndarray  # [head, child]
    spans: np.ndarray  # [kind, head, end]: the inside score
    outermost: np.ndarray  # [head, end]: the farthest possible child up to `end`, or else `head`
    # What `list_ways` found last: each way's split m, and its score.
    splits: np.ndarray
    totals: np.ndarray
    several_roots: bool


@jit
def inside(scores: np.ndarray, several_roots: bool, best_only: bool | np.bool_) -> Chart:
    """Fill the chart with sums or, if `best_only`, with maxima."""
    size = len(scores)
    chart = Chart(
        scores=scores,
        spans=np.zeros((2, size, size), np.float64),
        outermost=np.zeros((size, size), np.int32),
        splits=np.zeros(size, np.int64),
        totals=np.zeros(size, np.float64),
        several_roots=several_roots,
    )
    for head in range(size):
        chart.outermost[head, head] = head
    for width in range(1, size):
        for start in range(size - width):
            _fill(chart, start, start + width, best_only)
            if start:
                _fill(chart, start + width, start, best_only)
    return chart


@inlined
def _fill(chart: Chart, head: int, end: int, best_only: bool | np.bool_) -> None:
    """Compute both spans between a head and an end."""
    arc = -np.inf
    if chart.scores[head, end] > -np.inf:
        arc = _combined(chart.totals, list_ways(chart, ARC, head, end), best_only)
    chart.spans[ARC, head, end] = arc
    nearer = chart.outermost[head, end - 1 if head < end else end + 1]
    chart.outermost[head, end] = end if arc > -np.inf else nearer
    count = list_ways(chart, COMPLETE, head, end)
    chart.spans[COMPLETE, head, end] = _combined(chart.totals, count, best_only)


@inlined
def list_ways(chart: Chart, kind: int, head: int, end: int) -> int:
    """List the possible ways to build a span in `splits` and `totals`, and return their number."""
    spans, step, count = chart.spans, 1 if head < end else -1, 0
    if kind == ARC:
        # A sole root word has no sibling, so the root's own part of its arc span is empty.
        for m in range(head, end if head or chart.several_roots else 1, step):
            total = spans[COMPLETE, head, m] + spans[COMPLETE, end, m + step]
            chart.splits[count], chart.totals[count] = m, total + chart.scores[head, end]
            count += total > -np.inf
    else:
        m = chart.outermost[head, end]
        while m != head:
            total = spans[ARC, head, m] + spans[COMPLETE, m, end]
            chart.splits[count], chart.totals[count] = m, total
            count += total > -np.inf
            m = chart.outermost[head, m - step]
    return count


@inlined
def halves(kind: int, head: int, end: int, m: int) -> tuple[int, int, int]:
    """A span that splits at m has a near half from `head` to m, and a far half that is complete.

    Returns the kind of the near half, and the head and the end of the far one.
    """
    if kind == ARC:
        return COMPLETE, end, m + 1 if head < end else m - 1
    return ARC, m, end


@inlined
def _combined(totals: np.ndarray, count: int, best_only: bool | np.bool_) -> float:
    """The largest of the first `count` totals, or the logarithm of the sum of their exps."""
    best = -np.inf
    for way in range(count):
        best = max(best, totals[way])
    if best_only or count < 2:
        return best
    mass = 0.0
    for way in range(count):
        if totals[way] - best > NEGLIGIBLE:
            mass += math.exp(totals[way] - best)
    return best + math.log(mass)


@jit
def projective_marginals(scores: np.ndarray, several_roots: bool) -> np.ndarray:
    """The outside pass: each span hands its probability down to its halves, the widest first."""
    size = len(scores)
    chart = inside(scores, several_roots, np.bool_(False))
    probabilities = np.zeros((2, size, size), np.float64)
    probabilities[COMPLETE, 0, size - 1] = 1
    for width in range(size - 1, 0, -1):
        for kind in range(2):
            for start in range(size - width):
                if probabilities[kind, start, start + width]:
                    _hand_down(chart, probabilities, kind, start, start + width)
                if probabilities[kind, start + width, start]:
                    _hand_down(chart, probabilities, kind, start + width, start)
    return probabilities[ARC]


@inner
def _hand_down(chart: Chart, probabilities: np.ndarray, kind: int, head: int, end: int) -> None:
    for way in range(list_ways(chart, kind, head, end)):
        lag, m = chart.totals[way] - chart.spans[kind, head, end], chart.splits[way]
        if lag > NEGLIGIBLE:
            share = probabilities[kind, head, end] * math.exp(lag)
            near_kind, far_head, far_end = halves(kind, head, end, m)
            probabilities[near_kind, head, m] += share
            probabilities[COMPLETE, far_head, far_end] += share
