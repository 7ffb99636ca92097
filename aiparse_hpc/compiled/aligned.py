"""Arrays laid out for vector loads."""

import math

import numpy as np
from numpy.typing import DTypeLike

# Float32 values in a cache line. Rows are padded to this on every CPU, so unlike ranks agree.
LINE = 16
_LINE_BYTES = 4 * LINE


def padded(width: int) -> int:
    """A number of float32 columns, rounded up to whole cache lines."""
    return -(-width // LINE) * LINE


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line; a load across two lines costs twice as much."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def pad_columns(matrix: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """An aligned float32 copy whose last axis is a whole number of cache lines."""
    width = matrix.shape[-1]
    result = aligned_zeros((*matrix.shape[:-1], padded(width)))
    result[..., :width] = matrix
    result[..., width:] = fill
    return result
