"""A pattern and a kernel function, as the plain arrays that compiled code reads."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.models.kernel_perceptron.arcs.pattern import (
    FIXED_WIDTHS,
    LENGTH_THRESHOLDS,
    window_of,
)
from aiparse_hpc.models.kernel_perceptron.settings import ScaleSettings
from aiparse_hpc.structures.limits import LONGEST_PARSED

HEAD, CHILD, BETWEEN = range(3)


class Layout(NamedTuple):
    """Where each part stands in the arc vector. A column of -1 marks an absent part.

    The parts that depend on length and direction alone are the arc's geometry. Arcs whose geometry
    is equal share a class: `2 * buckets[abs(head - child)] + (head > child)`.
    """

    width: int
    # [side, position]: a word vector's shift, first column and scale. A side has `windows[side]`.
    windows: np.ndarray
    shifts: np.ndarray
    columns: np.ndarray
    scales: np.ndarray
    reach: int
    between: int
    # [distance]: the scale of each word between the ends of an arc.
    shares: np.ndarray
    # [side]: the flags for being the first and the last word.
    first: np.ndarray
    last: np.ndarray
    root: int
    buckets: np.ndarray
    geometry: np.ndarray
    geometry_columns: np.ndarray


class Function(NamedTuple):
    """K(x, z) = (phi(x).phi(z) + bias) ** degree, or 2 ** (-rate |phi(x) - phi(z)| ** 2).

    phi lists the monomials of one `order`. The first three fields are counts, written as tuples of
    that length. A length is part of a type, so each case is compiled without the others' branches.
    """

    degree: tuple[int, ...]
    gaussian: tuple[int, ...]
    between: tuple[int, ...]
    order: int
    bias: float
    rate: float


def lay_out(pattern: str, dimensions: int, constant: bool, scales: ScaleSettings) -> Layout:
    """`dimensions` is a token's width, tags included. A `constant` 1 comes last."""
    starts, width = {}, 0
    for part in [*pattern.split("_"), *["constant"] * constant]:
        starts[part] = width
        width += 1 if part == "constant" else FIXED_WIDTHS.get(part, dimensions)
    windows = np.zeros(2, np.int64)
    shifts, columns = np.zeros((2, 2, len(starts)), np.int64)
    for part, start in starts.items():
        if window := window_of(part):
            side = "pc".index(window[0])
            shifts[side, windows[side]], columns[side, windows[side]] = window[1], start
            windows[side] += 1
    # The manual puts the child's flag before the head's.
    first, last = (
        np.array([starts[part] + 1, starts[part]] if part in starts else [-1, -1])
        for part in ("lbf", "rbf")
    )
    reach = int(np.abs(shifts).max())
    between, root = starts.get("between", -1), starts.get("root", -1)
    factors = np.where(shifts == 0, 1, scales.context).astype(np.float32)
    shares = np.append([0, 0], 1 / np.arange(1, LONGEST_PARSED)).astype(np.float32)
    geometry = _geometry(starts, scales.length)
    sides = (windows, shifts, columns, factors, reach)
    return Layout(width, *sides, between, shares, first, last, root, *geometry)


def _geometry(starts: dict[str, int], scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    distances = np.arange(LONGEST_PARSED + 1)
    if starts.keys() & {"rl", "l", "nl"}:
        buckets = distances
    else:
        buckets = np.searchsorted(LENGTH_THRESHOLDS, distances) * ("tl" in starts)
    distance = np.repeat(np.unique(buckets, return_index=True)[1], 2)[:, None]
    leftward = np.arange(len(distance))[:, None] % 2
    parts = {
        "tl": scale * (distance > np.array(LENGTH_THRESHOLDS)),
        "rl": np.maximum(distance - 1, 0),
        "l": distance,
        "nl": distance / 250,
        "dir": np.hstack([1 - leftward, leftward]),
        "constant": np.ones_like(distance),
    }
    used = [part for part in parts if part in starts]
    geometry = np.hstack([distance[:, :0], *(parts[part] for part in used)]).astype(np.float32)
    columns = [starts[part] + column for part in used for column in range(parts[part].shape[1])]
    return buckets, np.ascontiguousarray(geometry), np.array(columns, np.int64)
