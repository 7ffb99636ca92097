"""The best projective tree with one root word (Eisner 1996), in cubic time.

The charts are indexed [width, start], so that one register holds spans of equal width. There are
no back pointers: the few splits on the best path are found again afterwards.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.compiled.simd import WIDTH, load, maximum, splat, store

# The four charts, stacked in one matrix. A span's head is its first or its last word.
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
        for start in range(0, n - width, WIDTH):
            _fill(chart, n, width, start)
    root, best = 0, -np.inf
    for word in range(n):
        total = scores[0, word + 1] + chart[n + word, 0] + chart[n - 1 - word, word]
        if total > best:
            root, best = word, total
    heads[root] = 0
    _trace(chart, root, heads, np.empty((2 * n + 2, 3), np.int64))


@inner
def _fill(chart: np.ndarray, n: int, width: int, start: int) -> None:
    last, arc_first, arc_last = _COMPLETE_LAST * n, _ARC_FIRST * n, _ARC_LAST * n
    facing = headed_first = headed_last = splat(-np.inf)
    for k in range(1, width):
        rest, middle = width - k, start + k
        facing = maximum(facing, load(chart, k, start) + load(chart, last + rest - 1, middle + 1))
        extended = load(chart, arc_first + k, start) + load(chart, rest, middle)
        headed_first = maximum(headed_first, extended)
        extended = load(chart, last + k, start) + load(chart, arc_last + rest, middle)
        headed_last = maximum(headed_last, extended)
    facing = maximum(facing, load(chart, last + width - 1, start + 1))
    rightward = facing + load(chart, arc_first + width, start)
    leftward = facing + load(chart, arc_last + width, start)
    store(chart, arc_first + width, start, rightward)
    store(chart, arc_last + width, start, leftward)
    store(chart, width, start, maximum(headed_first, rightward))
    store(chart, last + width, start, maximum(headed_last, leftward))


@inner
def _trace(chart: np.ndarray, root: int, heads: np.ndarray, stack: np.ndarray) -> None:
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
