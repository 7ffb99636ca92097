"""A pattern and a kernel function, as the plain arrays that compiled code reads.

The vector of the arc from head h to child c is a sum of four terms, which share no column:

    x(h, c) = head(h) + child(c) + geometry(class of h - c) + between(h, c)

The head and the child are the arc's two sides. A side's term holds the word vectors of its window,
and its flags. The geometry holds the parts that depend on length and direction alone.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.models.kernel_perceptron.arcs import pattern as parts
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable
from aiparse_hpc.structures.limits import LONGEST_PARSED

HEAD, CHILD, BETWEEN = range(3)
# The original divides the distance by this for `nl`.
_NL_UNIT = 250


class Geometry(NamedTuple):
    """Arcs of equal geometry share a class: `2 * buckets[abs(head - child)] + (head > child)`."""

    buckets: np.ndarray  # [distance]
    values: np.ndarray  # [class, entry]
    columns: np.ndarray  # [entry]


class ArcLayout(NamedTuple):
    """Where each part stands in the arc vector. A column of -1 marks an absent part."""

    width: int
    # [side, position]: a word vector's shift, first column and scale. A side has `windows[side]`.
    windows: np.ndarray
    shifts: np.ndarray
    columns: np.ndarray
    scales: np.ndarray
    # The largest shift, in either direction.
    reach: int
    between: int
    # [distance]: the scale of each word between the ends of an arc.
    shares: np.ndarray
    # [side]: the columns of the flags for being the first and the last word.
    first: np.ndarray
    last: np.ndarray
    root: int
    geometry: Geometry


class KernelFunction(NamedTuple):
    """K(x, z) = (phi(x).phi(z) + bias) ** degree, or 2 ** (-rate |phi(x) - phi(z)| ** 2).

    phi lists the monomials of one `order`. The first three fields are a count and two flags,
    written as tuples of that length. A tuple's length is part of its type, so Numba compiles each
    case without the branches of the others.
    """

    degree: tuple[int, ...]
    gaussian: tuple[int, ...]
    between: tuple[int, ...]
    order: int
    bias: float
    rate: float


class ArcKernel(NamedTuple):
    """A kernel function between any arc and the arcs of the `training` corpus."""

    function: KernelFunction
    layout: ArcLayout
    training: TokenTable


def lay_out(
    pattern: str, dimensions: int, constant: bool, context: float, length: float
) -> ArcLayout:
    """`dimensions` is a token's width, tags included. A `constant` 1 comes last.

    `context` multiplies the vectors of neighbouring words, and `length` the entries of `tl`.
    """
    starts, width = {}, 0
    windows = np.zeros(2, np.int64)
    shifts, columns = np.zeros((2, 2, pattern.count("_") + 1), np.int64)
    for part in [*pattern.split("_"), *["constant"] * constant]:
        starts[part] = width
        if window := parts.window_of(part):
            side, shift = window
            shifts[side, windows[side]], columns[side, windows[side]] = shift, width
            windows[side] += 1
        width += 1 if part == "constant" else parts.FIXED_WIDTHS.get(part, dimensions)

    def flag_columns(part: str) -> np.ndarray:
        """The original's manual puts the child's flag before the head's."""
        return np.array([starts[part] + 1, starts[part]] if part in starts else [-1, -1])

    return ArcLayout(
        width=width,
        windows=windows,
        shifts=shifts,
        columns=columns,
        scales=np.where(shifts == 0, 1, context).astype(np.float32),
        reach=int(np.abs(shifts).max()),
        between=starts.get("between", -1),
        shares=np.append([0, 0], 1 / np.arange(1, LONGEST_PARSED)).astype(np.float32),
        first=flag_columns("lbf"),
        last=flag_columns("rbf"),
        root=starts.get("root", -1),
        geometry=_geometry(starts, length),
    )


def _geometry(starts: dict[str, int], scale: float) -> Geometry:
    buckets = np.arange(LONGEST_PARSED + 1)
    if not starts.keys() & {"rl", "l", "nl"}:
        buckets = np.searchsorted(parts.LENGTH_THRESHOLDS, buckets) * ("tl" in starts)
    distance = np.repeat(np.unique(buckets, return_index=True)[1], 2)[:, None]
    leftward = np.arange(len(distance))[:, None] % 2
    entries = {
        "tl": scale * (distance > np.array(parts.LENGTH_THRESHOLDS)),
        "rl": np.maximum(distance - 1, 0),
        "l": distance,
        "nl": distance / _NL_UNIT,
        "dir": np.hstack([1 - leftward, leftward]),
        "constant": np.ones_like(distance),
    }
    used = [part for part in entries if part in starts]
    values = np.hstack([distance[:, :0], *(entries[part] for part in used)])
    columns = [starts[part] + column for part in used for column in range(entries[part].shape[1])]
    values = np.ascontiguousarray(values, np.float32)
    return Geometry(buckets=buckets, values=values, columns=np.array(columns, np.int64))
