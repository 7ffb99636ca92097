"""One direction of an LSTM (Hochreiter and Schmidhuber 1997), and its gradient, on the CPU.

With the output h and the cell c of the step before, both zero at first, a step computes

    i, f, g, o = z + U h                   (four blocks of `units` values, in PyTorch's order)
    i, f, o = sigmoid(i, f, o)             (the input, forget and output gates)
    g = tanh(g)                            (the candidate)
    c' = f c + i g
    h' = o tanh(c')

The caller computes z = W x + b for all steps in one product. Rows are in the order of a packed
sequence: step t has rows `starts[t]` up to `starts[t + 1]`, one for each sequence that is still
running, longest first. Both directions lie side by side in z, [row, 2 * 4 * units], and in the
outputs, [row, 2 * units]. Arrays are float32, or bfloat16 as uint16. `units` is a multiple of 16.
"""

from typing import Any, NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, exp, load, maximum, splat, store
from aiparse_hpc.neural.panels import BLOCK_ROWS, as_panels, load_four, multiply, store_four

# A row of `saved` has a block of `units` values for each of i, f, g and o, then c, then tanh(c').
_OLD_CELL, _SQUASHED_CELL, SAVED_BLOCKS = 4, 5, 6
# This bound on a sigmoid's argument keeps its result, and products of that, clear of denormals.
_LEAST_LOGIT = -20.0


class Sweep(NamedTuple):
    """One pass along all sequences. The last four arrays have a row for each sequence."""

    starts: np.ndarray
    direction: int  # 1 if the LSTM reads from right to left, else 0.
    panels: np.ndarray  # U transposed on the way forward, and U on the way back.
    carried: np.ndarray  # h on the way forward, and the gradient of z on the way back.
    carried_lanes: np.ndarray  # The same memory as float32.
    products: np.ndarray  # The product of `carried` and `panels`.
    cells: np.ndarray  # c on the way forward, and its gradient on the way back.


def new_sweep(starts: np.ndarray, direction: int, matrix: np.ndarray) -> Sweep:
    """A sweep that multiplies by `matrix` at each step."""
    rows, units = starts[1] + BLOCK_ROWS, min(matrix.shape)
    carried = aligned_zeros((rows, len(matrix)), matrix.dtype)
    return Sweep(
        starts=starts,
        direction=direction,
        panels=as_panels(matrix),
        carried=carried,
        carried_lanes=carried.view(np.float32),
        products=aligned_zeros((rows, 4 * units)),
        cells=aligned_zeros((rows, units)),
    )


@inlined
def _sigmoid(x: Any) -> Any:
    """Return 1 / (1 + exp(-x)) in each lane."""
    return splat(1.0) / (splat(1.0) + exp(splat(0.0) - maximum(x, splat(_LEAST_LOGIT))))


@inlined
def _tanh(x: Any) -> Any:
    """Return tanh(x) in each lane."""
    return splat(2.0) * _sigmoid(x + x) - splat(1.0)


@inner
def forward(
    sweep: Sweep, z: np.ndarray, outputs: np.ndarray, saved: np.ndarray, previous: np.ndarray
) -> None:
    """Fill in this direction's half of `outputs`.

    Unless they are empty, it also fills in `saved`, and `previous` with the h that each row read.
    """
    starts, hidden, products, cells = sweep.starts, sweep.carried, sweep.products, sweep.cells
    units, steps = cells.shape[1], len(starts) - 1
    half = units * sweep.direction
    for step in range(steps):
        t = steps - 1 - step if sweep.direction else step
        running = starts[t + 1] - starts[t]
        if step:
            multiply(hidden, sweep.carried_lanes, sweep.panels, running, products)
        for sequence in range(running):
            row = starts[t] + sequence
            for unit in range(0, units, WIDTH):
                z_i, z_f, z_g, z_o = load_four(z, row, 4 * half + unit, units)
                uh_i, uh_f, uh_g, uh_o = load_four(products, sequence, unit, units)
                input_gate, forget_gate = _sigmoid(z_i + uh_i), _sigmoid(z_f + uh_f)
                candidate, output_gate = _tanh(z_g + uh_g), _sigmoid(z_o + uh_o)
                old_cell = load(cells, sequence, unit)
                cell = forget_gate * old_cell + input_gate * candidate
                squashed = _tanh(cell)
                if len(saved):
                    gates = input_gate, forget_gate, candidate, output_gate
                    store_four(saved, row, unit, units, gates)
                    store(saved, row, _OLD_CELL * units + unit, old_cell)
                    store(saved, row, _SQUASHED_CELL * units + unit, squashed)
                    store(previous, row, unit, load(hidden, sequence, unit))
                store(cells, sequence, unit, cell)
                store(hidden, sequence, unit, output_gate * squashed)
                store(outputs, row, half + unit, output_gate * squashed)


@inner
def backward(sweep: Sweep, d_outputs: np.ndarray, saved: np.ndarray, d_z: np.ndarray) -> None:
    """Fill in this direction's half of `d_z`. A name d_x is the gradient of the loss by x.

    The derivative of a sigmoid with value s is s (1 - s), and that of tanh is 1 - s s.
    """
    starts, products, d_cells = sweep.starts, sweep.products, sweep.cells
    units, steps, one = d_cells.shape[1], len(starts) - 1, splat(1.0)
    half = units * sweep.direction
    for step in range(steps):
        t = step if sweep.direction else steps - 1 - step
        running = starts[t + 1] - starts[t]
        if step:
            multiply(sweep.carried, sweep.carried_lanes, sweep.panels, running, products)
        for sequence in range(running):
            row = starts[t] + sequence
            for unit in range(0, units, WIDTH):
                input_gate, forget_gate, candidate, output_gate = load_four(saved, row, unit, units)
                old_cell = load(saved, row, _OLD_CELL * units + unit)
                squashed = load(saved, row, _SQUASHED_CELL * units + unit)
                d_output = load(d_outputs, row, half + unit) + load(products, sequence, unit)
                d_cell = load(d_cells, sequence, unit)
                d_cell += d_output * output_gate * (one - squashed * squashed)
                store(d_cells, sequence, unit, d_cell * forget_gate)
                d_gates = (
                    d_cell * candidate * input_gate * (one - input_gate),
                    d_cell * old_cell * forget_gate * (one - forget_gate),
                    d_cell * input_gate * (one - candidate * candidate),
                    d_output * squashed * output_gate * (one - output_gate),
                )
                store_four(sweep.carried, sequence, unit, units, d_gates)
                store_four(d_z, row, 4 * half + unit, units, d_gates)
