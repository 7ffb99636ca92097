"""Lists of unequal length in one flat array: list i is items `offsets[i]` to `offsets[i + 1]`."""

import numpy as np

from aiparse_hpc.corpus.corpus import offsets_of


def spans(offsets: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items of the chosen lists, end to end, and the lists' lengths."""
    lengths = offsets[chosen + 1] - offsets[chosen]
    shifts = offsets[chosen] - offsets_of(lengths)[:-1]
    return np.arange(lengths.sum()) + np.repeat(shifts, lengths), lengths
