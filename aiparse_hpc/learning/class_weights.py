"""A perceptron's choice among classes, for the tagger and the labeller.

A feature's weights lie side by side in the hashed table, one for each class, so that

    score[token, k] = sum over the token's features f of table[slots[token, f] + k]

`slots` is (tokens, templates), with -1 where a token lacks the feature. The table must reach
`padded(classes)` past the last slot.
"""

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros, padded
from aiparse_hpc.compiled.casts import float32, uint64
from aiparse_hpc.compiled.jit import inner

# So many sentences are scored at a time, which bounds the memory.
PIECE = 256


def class_scores(table: np.ndarray, slots: np.ndarray, classes: int) -> np.ndarray:
    """Scores by token and class. Rows are padded, and what the padding holds means nothing."""
    scores = aligned_zeros((len(slots), padded(classes)))
    _add_weights(table, slots, scores)
    return scores


def class_updates(slots: np.ndarray, gold: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The updates that raise the gold class and lower the one found, wherever the two differ."""
    wrong = found != gold
    slots = slots[wrong]
    raised, lowered = ((slots + path[wrong, None])[slots >= 0] for path in (gold, found))
    return np.concatenate([2 * raised, 2 * lowered + 1], dtype=np.int32)


@inner
def _add_weights(table: np.ndarray, slots: np.ndarray, scores: np.ndarray) -> None:
    """Add each token's weights to its scores. Float32 holds a sum of 512 int16 weights exactly."""
    for token in range(len(slots)):
        for slot in slots[token]:
            if slot >= 0:
                # An unsigned index needs no test for wrapping round, so this loop is vectorised.
                for k in range(uint64(scores.shape[1])):
                    scores[token, k] += float32(table[uint64(slot) + k])
