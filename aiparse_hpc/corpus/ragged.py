"""Lists of unequal length in one flat array: list i is items `offsets[i]` to `offsets[i + 1]`."""

from collections.abc import Sequence

import numpy as np


def offsets_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items of the chosen lists, end to end, and the lists' lengths."""
    lengths = offsets[chosen + 1] - offsets[chosen]
    shifts = offsets[chosen] - offsets_of(lengths)[:-1]
    return np.arange(lengths.sum()) + np.repeat(shifts, lengths), lengths
