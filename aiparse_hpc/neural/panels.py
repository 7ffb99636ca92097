"""The product of a few rows with a matrix that stays the same over many steps.

A library would rearrange the matrix anew for each product. Here it is rearranged once, into panels
of four registers' width, and four rows at a time pass through each panel (Goto and van de Geijn
2008). In bfloat16, two neighbours along the summed axis share a 32-bit lane.
"""

from typing import Any

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, dot, element, load, splat, store

# The sums of one block take 16 registers.
BLOCK_ROWS, PANEL_COLUMNS = 4, 4 * WIDTH


def as_panels(matrix: np.ndarray) -> np.ndarray:
    """The panels of a matrix or a transposed view, one below the other and padded with zeros."""
    depth, width = len(matrix) * matrix.itemsize // 4, matrix.shape[1]
    panels = aligned_zeros((-(-width // PANEL_COLUMNS) * depth, PANEL_COLUMNS), np.uint32)
    if matrix.flags.f_contiguous:
        _copy_lanes(matrix.T.view(np.uint32).T, panels)
    elif matrix.itemsize == 4:
        _copy_lanes(matrix.view(np.uint32), panels)
    else:
        _copy_pairs(matrix, panels)
    return panels.view(np.float32)


@inner
def _copy_lanes(lanes: np.ndarray, panels: np.ndarray) -> None:
    """Copy a matrix of 32-bit lanes into panels. NumPy takes twice as long."""
    for row in range(len(panels)):
        panel, k = divmod(row, len(lanes))
        source, target = lanes[k, panel * PANEL_COLUMNS :], panels[row]
        for column in range(min(PANEL_COLUMNS, len(source))):
            target[column] = source[column]


@inner
def _copy_pairs(matrix: np.ndarray, panels: np.ndarray) -> None:
    """Copy a matrix of bfloat16 into panels, joining each two of its rows into one of lanes."""
    for row in range(len(panels)):
        panel, k = divmod(row, len(matrix) // 2)
        first, target = panel * PANEL_COLUMNS, panels[row]
        low, high = matrix[2 * k, first:], matrix[2 * k + 1, first:]
        for column in range(min(PANEL_COLUMNS, len(low))):
            target[column] = low[column] | high[column] << 16


@inner
def multiply(
    left: np.ndarray, lanes: np.ndarray, panels: np.ndarray, rows: int, out: np.ndarray
) -> None:
    """`out[:rows] = left[:rows] @ matrix`, where `lanes` is `left.view(float32)`.

    It works on whole blocks and panels, so `left` and `out` need room for them.
    """
    depth, zero = lanes.shape[1], splat(0.0)
    for panel in range(len(panels) // depth):
        for row in range(0, rows, BLOCK_ROWS):
            a = b = c = d = (zero, zero, zero, zero)
            for k in range(depth):
                weights = load_four(panels, panel * depth + k, 0, WIDTH)
                a = add_products(left, element(lanes, row, k), weights, a)
                b = add_products(left, element(lanes, row + 1, k), weights, b)
                c = add_products(left, element(lanes, row + 2, k), weights, c)
                d = add_products(left, element(lanes, row + 3, k), weights, d)
            store_four(out, row, panel * PANEL_COLUMNS, WIDTH, a)
            store_four(out, row + 1, panel * PANEL_COLUMNS, WIDTH, b)
            store_four(out, row + 2, panel * PANEL_COLUMNS, WIDTH, c)
            store_four(out, row + 3, panel * PANEL_COLUMNS, WIDTH, d)


@inlined
def add_products(like: np.ndarray, value: Any, weights: Any, sums: Any) -> Any:
    """Add `value * weights` to `sums`, for four registers, in the precision of the array `like`."""
    return (
        dot(like, value, weights[0], sums[0]),
        dot(like, value, weights[1], sums[1]),
        dot(like, value, weights[2], sums[2]),
        dot(like, value, weights[3], sums[3]),
    )


@inlined
def load_four(array: np.ndarray, row: int, column: int, stride: int) -> Any:
    """Load four registers from one row, `stride` columns apart."""
    a, b = load(array, row, column), load(array, row, column + stride)
    return a, b, load(array, row, column + 2 * stride), load(array, row, column + 3 * stride)


@inlined
def store_four(array: np.ndarray, row: int, column: int, stride: int, four: Any) -> None:
    """Store four registers in one row, `stride` columns apart."""
    store(array, row, column, four[0])
    store(array, row, column + stride, four[1])
    store(array, row, column + 2 * stride, four[2])
    store(array, row, column + 3 * stride, four[3])
