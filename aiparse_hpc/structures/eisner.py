"""The best projective tree with one root word (Eisner 1996), in cubic time.

A span covers the words s to t, and its head is its first or its last word. A complete span holds
one whole side of its head. An arc span holds the arc between s and t, and all that lies below it.

    facing(s, t)         = max over m of  complete_first(s, m) + complete_last(m + 1, t)
    arc_first(s, t)      = facing(s, t) + score[s, t]
    arc_last(s, t)       = facing(s, t) + score[t, s]
    complete_first(s, t) = max over m of  arc_first(s, m) + complete_first(m, t)
    complete_last(s, t)  = max over m of  complete_last(s, m) + arc_last(m, t)

The charts are indexed [width, start], so that one register holds spans of equal width. There are
no back pointers: the few splits on the best path are found again afterwards.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.compiled.simd import WIDTH, load, maximum, splat, store

# The four charts are stacked in one matrix: a span is at [chart * n + width, start].
_COMPLETE_FIRST, _COMPLETE_LAST, _ARC_FIRST, _ARC_LAST = range(4)


@jit
def eisner(scores: np.ndarray, heads: np.ndarray) -> None:
    """Fill `heads` (n integers; 0 is the root, words count from 1) with the best tree.

    `scores[head, child]` is float32, with n + 1 rows and columns or more.
    """
    n = len(heads)
    chart = np.zeros((4 * n, n + WIDTH), np.float32)
    for width in range(1, n):
        for start in range(n - width):
            chart[_ARC_FIRST * n + width, start] = scores[start + 1, start + width + 1]
            chart[_ARC_LAST * n + width, start] = scores[start + width + 1, start + 1]
        fill_width(chart, n, width)
    root, best = 0, -np.inf
    for word in range(n):
        total = scores[0, word + 1] + chart[_COMPLETE_LAST * n + word, 0]
        total += chart[_COMPLETE_FIRST * n + n - 1 - word, word]
        if total > best:
            root, best = word, total
    heads[root] = 0
    _trace(chart, root, heads, np.empty((2 * n + 2, 3), np.int64))


@inner
def fill_width(chart: np.ndarray, n: int, width: int) -> None:
    """Compute all spans of one width, WIDTH at a time. An arc span starts as its arc's score."""
    first, last = _COMPLETE_FIRST * n, _COMPLETE_LAST * n
    arc_first, arc_last = _ARC_FIRST * n, _ARC_LAST * n
    for s in range(0, n - width, WIDTH):
        facing = headed_first = headed_last = splat(-np.inf)
        for k in range(1, width):
            rest, m = width - k, s + k
            joined = load(chart, first + k, s) + load(chart, last + rest - 1, m + 1)
            facing = maximum(facing, joined)
            joined = load(chart, arc_first + k, s) + load(chart, first + rest, m)
            headed_first = maximum(headed_first, joined)
            joined = load(chart, last + k, s) + load(chart, arc_last + rest, m)
            headed_last = maximum(headed_last, joined)
        facing = maximum(facing, load(chart, last + width - 1, s + 1))
        rightward = facing + load(chart, arc_first + width, s)
        leftward = facing + load(chart, arc_last + width, s)
        store(chart, arc_first + width, s, rightward)
        store(chart, arc_last + width, s, leftward)
        store(chart, first + width, s, maximum(headed_first, rightward))
        store(chart, last + width, s, maximum(headed_last, leftward))


@inner
def _trace(chart: np.ndarray, root: int, heads: np.ndarray, stack: np.ndarray) -> None:
    """Split the root word's two sides down to single words, and note the arcs in `heads`.

    A row of `stack` is a span that waits to be split: its chart, its first word and its last.
    """
    n = len(heads)
    stack[0, 0], stack[0, 1], stack[0, 2] = _COMPLETE_LAST, 0, root
    stack[1, 0], stack[1, 1], stack[1, 2] = _COMPLETE_FIRST, root, n - 1
    size = 2
    while size:
        size -= 1
        kind, start, end = stack[size, 0], stack[size, 1], stack[size, 2]
        if start == end:
            continue
        # The span is `left` over start..split and `right` over split + gap..end.
        left, right, low, high, gap = _COMPLETE_FIRST, _COMPLETE_LAST, start, end, 1
        if kind == _COMPLETE_FIRST:
            left, right, low, high, gap = _ARC_FIRST, _COMPLETE_FIRST, start + 1, end + 1, 0
        elif kind == _COMPLETE_LAST:
            left, right, gap = _COMPLETE_LAST, _ARC_LAST, 0
        elif kind == _ARC_FIRST:
            heads[end] = start + 1
        else:
            heads[start] = end + 1
        split, best = low, np.float32(-np.inf)
        for k in range(low, high):
            total = chart[left * n + k - start, start] + chart[right * n + end - k - gap, k + gap]
            if total > best:
                split, best = k, total
        stack[size, 0], stack[size, 1], stack[size, 2] = left, start, split
        stack[size + 1, 0], stack[size + 1, 1], stack[size + 1, 2] = right, split + gap, end
        size += 2
