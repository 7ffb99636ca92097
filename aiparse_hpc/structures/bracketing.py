"""The best set of spans of which no two cross, by CKY (Gaddy, Stern and Klein 2018).

`scores[i, j]` is the gain from a bracket around words i to j, both included:

    best[i, j] = max(scores[i, j], 0) + max over i <= k < j of (best[i, k] + best[k + 1, j])

A span of the best binary tree is kept if its score is positive, so trees need no binarising.
"""

import numpy as np

from aiparse_hpc.compiled.jit import jit


@jit
def best_brackets(scores: np.ndarray) -> np.ndarray:
    """The first and the last word of each span, in the order of the opening brackets."""
    size = len(scores)
    # Each value stands on both sides of the diagonal, so that the inner loop runs along two rows.
    best, splits = np.zeros((size, size), np.float32), np.zeros((size, size), np.int64)
    for i in range(size - 1, -1, -1):
        for j in range(i, size):
            inside, splits[i, j] = np.float32(0), i
            for k in range(i, j):
                if best[i, k] + best[j, k + 1] > inside:
                    inside, splits[i, j] = best[i, k] + best[j, k + 1], k
            best[i, j] = best[j, i] = inside + max(scores[i, j], np.float32(0))
    brackets, count, pending = np.empty((2 * size, 2), np.int32), 0, [(0, size - 1)]
    while pending:
        i, j = pending.pop()
        if scores[i, j] > 0:
            brackets[count, 0], brackets[count, 1] = i, j
            count += 1
        if i < j:
            pending.append((splits[i, j] + 1, j))
            pending.append((i, splits[i, j]))
    return brackets[:count]
