"""A perceptron's choice among classes, for the tagger and the labeller.

A feature's weights lie side by side in the hashed table, one for each class, so that

    score[token, k] = sum over the token's features f of table[slots[token, f] + k]

`slots` is (tokens, templates), with -1 where a token lacks the feature. The table must reach
`padded(classes)` past the last slot.
"""

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, padded
from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inner

# So many sentences are scored at a time, which bounds the memory.
PIECE = 256


def class_scores(table: np.ndarray, slots: np.ndarray, classes: int) -> np.ndarray:
    """Scores by token and class. Rows are padded, and what the padding holds means nothing."""
    scores = aligned_zeros((len(slots), padded(classes)))
    _sum_weights(table, slots, np.empty(scores.shape[1], np.int32), scores)
    return scores


def class_updates(slots: np.ndarray, gold: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The updates that raise the gold class and lower the one found, wherever the two differ."""
    wrong = found != gold
    slots = slots[wrong]
    raised, lowered = ((slots + path[wrong, None])[slots >= 0] for path in (gold, found))
    return np.concatenate([2 * raised, 2 * lowered + 1], dtype=np.int32)


@inner
def _sum_weights(
    table: np.ndarray, slots: np.ndarray, sums: np.ndarray, scores: np.ndarray
) -> None:
    """Add up each token's weights in `sums`, as integers, and copy the result to `scores`."""
    for token in range(len(slots)):
        for k in range(len(sums)):
            sums[k] = 0
        for slot in slots[token]:
            if slot >= 0:
                # An unsigned index needs no test for wrapping round, so this loop is vectorised.
                for k in range(uint64(len(sums))):
                    sums[k] += table[uint64(slot) + k]
        for k in range(len(sums)):
            scores[token, k] = sums[k]
