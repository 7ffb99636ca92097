"""The recurrence of an LSTM in one direction, and its gradient, on the CPU.

Rows are in the order of a packed sequence: step t has rows `starts[t]` up to `starts[t + 1]`, one
for each sequence that is still running, longest first. Gates are in PyTorch's order. Arrays are
float32, or bfloat16 as uint16, and the number of units is a multiple of 16.
"""

from typing import Any

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, dot, element, exp, load, maximum, splat, store

_PANEL, _ROWS = 4 * WIDTH, 4
# What the forward pass keeps of each unit: its four gates, the cell before, and tanh of the cell.
KEPT = 6


def pack(weights: np.ndarray, transposed: bool) -> np.ndarray:
    """Weights, or their transpose, in panels of columns that `_multiply` reads in order.

    With bfloat16, two neighbours along the summed axis share a lane.
    """
    depth, width = weights.shape[::-1] if transposed else weights.shape
    depth = depth * weights.itemsize // 4
    packed = aligned_zeros((-(-width // _PANEL) * depth, _PANEL), np.uint32)
    if transposed:
        _pack_rows(weights.view(np.uint32), packed)
    elif weights.itemsize == 2:
        _pack_pairs(weights, packed)
    else:
        _pack_columns(weights.view(np.uint32), packed)
    return packed.view(np.float32)


@inner
def _pack_rows(weights: np.ndarray, packed: np.ndarray) -> None:
    depth = weights.shape[1]
    for panel in range(len(weights) // _PANEL):
        rows = weights[panel * _PANEL : (panel + 1) * _PANEL]
        for k in range(depth):
            target = packed[panel * depth + k]
            for column in range(_PANEL):
                target[column] = rows[column, k]


@inner
def _pack_columns(weights: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(packed)):
        panel, k = divmod(row, len(weights))
        source, target = weights[k, panel * _PANEL :], packed[row]
        for column in range(min(_PANEL, len(source))):
            target[column] = source[column]


@inner
def _pack_pairs(weights: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(packed)):
        panel, k = divmod(row, len(weights) // 2)
        low, high = weights[2 * k, panel * _PANEL :], weights[2 * k + 1, panel * _PANEL :]
        target = packed[row]
        for column in range(min(_PANEL, len(low))):
            target[column] = low[column] | high[column] << 16


def scratch(sequences: int, units: int, width: int, dtype: Any) -> tuple[np.ndarray, ...]:
    """For each sequence: the product's input, the same as 32-bit lanes, its result, the cell."""
    rows = sequences + _ROWS
    carried = aligned_zeros((rows, width), dtype)
    products = aligned_zeros((rows, 4 * units))
    return carried, carried.view(np.float32), products, aligned_zeros((rows, units))


@inner
def _multiply(
    like: np.ndarray, lanes: np.ndarray, packed: np.ndarray, rows: int, out: np.ndarray
) -> None:
    depth, zero = lanes.shape[1], splat(0.0)
    for panel in range(len(packed) // depth):
        for row in range(0, rows, _ROWS):
            a = b = c = d = (zero, zero, zero, zero)
            for k in range(depth):
                at = panel * depth + k
                weights = (
                    load(packed, at, 0),
                    load(packed, at, WIDTH),
                    load(packed, at, 2 * WIDTH),
                    load(packed, at, 3 * WIDTH),
                )
                a = _add_row(like, element(lanes, row, k), weights, a)
                b = _add_row(like, element(lanes, row + 1, k), weights, b)
                c = _add_row(like, element(lanes, row + 2, k), weights, c)
                d = _add_row(like, element(lanes, row + 3, k), weights, d)
            _store_row(out, row, panel * _PANEL, WIDTH, a)
            _store_row(out, row + 1, panel * _PANEL, WIDTH, b)
            _store_row(out, row + 2, panel * _PANEL, WIDTH, c)
            _store_row(out, row + 3, panel * _PANEL, WIDTH, d)


@inlined
def _add_row(like: np.ndarray, value: Any, weights: Any, sums: Any) -> Any:
    return (
        dot(like, value, weights[0], sums[0]),
        dot(like, value, weights[1], sums[1]),
        dot(like, value, weights[2], sums[2]),
        dot(like, value, weights[3], sums[3]),
    )


@inlined
def _store_row(array: np.ndarray, row: int, column: int, stride: int, four: Any) -> None:
    store(array, row, column, four[0])
    store(array, row, column + stride, four[1])
    store(array, row, column + 2 * stride, four[2])
    store(array, row, column + 3 * stride, four[3])


@inlined
def _sigmoid(x: Any) -> Any:
    # The bound keeps the result, and products of it, clear of denormals.
    return splat(1.0) / (splat(1.0) + exp(splat(0.0) - maximum(x, splat(-20.0))))


@inlined
def _tanh(x: Any) -> Any:
    return splat(2.0) * _sigmoid(x + x) - splat(1.0)


@inner
def forward(
    inputs: np.ndarray,
    packed: np.ndarray,
    starts: np.ndarray,
    direction: int,
    space: Any,
    outputs: np.ndarray,
    kept: np.ndarray,
    before: np.ndarray,
) -> None:
    """`inputs` and `outputs` hold both directions side by side.

    Unless they are empty, `kept` and `before`, each row's previous output, are filled too.
    """
    hidden, lanes, products, cells = space
    units, steps = cells.shape[1], len(starts) - 1
    for step in range(steps):
        t = steps - 1 - step if direction else step
        running = starts[t + 1] - starts[t]
        if step:
            _multiply(hidden, lanes, packed, running, products)
        for s in range(running):
            row, first = starts[t] + s, 4 * units * direction
            for u in range(0, units, WIDTH):
                f, g, o = u + units, u + 2 * units, u + 3 * units
                enter = _sigmoid(load(inputs, row, first + u) + load(products, s, u))
                stay = _sigmoid(load(inputs, row, first + f) + load(products, s, f))
                fresh = _tanh(load(inputs, row, first + g) + load(products, s, g))
                leave = _sigmoid(load(inputs, row, first + o) + load(products, s, o))
                old = load(cells, s, u)
                cell = stay * old + enter * fresh
                squashed = _tanh(cell)
                if len(kept):
                    _store_row(kept, row, u, units, (enter, stay, fresh, leave))
                    store(kept, row, o + units, old)
                    store(kept, row, o + 2 * units, squashed)
                    store(before, row, u, load(hidden, s, u))
                store(cells, s, u, cell)
                store(hidden, s, u, leave * squashed)
                store(outputs, row, units * direction + u, leave * squashed)


@inner
def backward(
    slopes: np.ndarray,
    packed: np.ndarray,
    starts: np.ndarray,
    direction: int,
    space: Any,
    kept: np.ndarray,
    result: np.ndarray,
) -> None:
    """From the gradient of the outputs to that of the inputs."""
    gates, lanes, products, cells = space
    units, steps, one = cells.shape[1], len(starts) - 1, splat(1.0)
    for step in range(steps):
        t = step if direction else steps - 1 - step
        running = starts[t + 1] - starts[t]
        if step:
            _multiply(gates, lanes, packed, running, products)
        for s in range(running):
            row = starts[t] + s
            for u in range(0, units, WIDTH):
                enter, stay = load(kept, row, u), load(kept, row, u + units)
                fresh, leave = load(kept, row, u + 2 * units), load(kept, row, u + 3 * units)
                old, squashed = load(kept, row, u + 4 * units), load(kept, row, u + 5 * units)
                output = load(slopes, row, units * direction + u) + load(products, s, u)
                cell = load(cells, s, u) + output * leave * (one - squashed * squashed)
                store(cells, s, u, cell * stay)
                four = (
                    cell * fresh * enter * (one - enter),
                    cell * old * stay * (one - stay),
                    cell * enter * (one - fresh * fresh),
                    output * squashed * leave * (one - leave),
                )
                _store_row(gates, s, u, units, four)
                _store_row(result, row, 4 * units * direction + u, units, four)
