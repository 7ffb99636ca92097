"""A table of int16 weights as a model stores it: a bit for each slot, and the weights that are set.

A pipeline's tables have tens of millions of slots, so NumPy's masks would take a tenth of a second
from the start of every prediction.
"""

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.casts import float32, uint64
from aiparse_hpc.compiled.jit import inner


def pack(table: np.ndarray) -> dict[str, np.ndarray]:
    present = table != 0
    return {"present": np.packbits(present), "weights": np.compress(present, table)}


def unpack(model: dict[str, np.ndarray]) -> np.ndarray:
    table = aligned_zeros((8 * len(model["present"]),), np.int16)
    _spread(model["present"], model["weights"].astype(np.int16, copy=False), table)
    return table


def bits_of(model: dict[str, np.ndarray]) -> int:
    """The table has 2 ** bits slots, apart from its overhang."""
    return (8 * len(model["present"])).bit_length() - 1


def mean_of(table: np.ndarray, folds: int) -> np.ndarray:
    """One model from those of all folds, which lie end to end."""
    if folds == 1:
        return table
    mean = aligned_zeros((len(table) // folds,), np.int16)
    _mean(table.reshape(folds, -1), mean)
    return mean


@inner
def _spread(present: np.ndarray, weights: np.ndarray, table: np.ndarray) -> None:
    """Put the weights in the slots whose bits are set. Bits are random, so none is branched on."""
    used = uint64(0)
    for byte in range(uint64(len(present))):
        is_near_end = used + uint64(8) > uint64(len(weights))
        for bit in range(8):
            is_set = present[byte] >> (7 - bit) & 1
            if not is_near_end or used < uint64(len(weights)):
                table[uint64(8) * byte + uint64(bit)] = weights[used] * is_set
            used += uint64(is_set)


@inner
def _mean(tables: np.ndarray, mean: np.ndarray) -> None:
    """Fill `mean` with the rounded mean of the rows."""
    for slot in range(len(mean)):
        total = 0
        for fold in range(len(tables)):
            total += tables[fold, slot]
        mean[slot] = np.rint(float32(total) / float32(len(tables)))
