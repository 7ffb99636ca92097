"""One bidirectional LSTM layer over sequences of unequal length, without padding.

PyTorch does the products that do not depend on the step before. On a CPU, `recurrence` does the
rest; its docstring has the equations and the symbols.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.neural import recurrence
from aiparse_hpc.neural.batches import padded_rows
from aiparse_hpc.neural.devices import as_array


@dataclass(frozen=True)
class Packing:
    """The order of a packed sequence: every first item, then every second, longest sequence first.

    Step t has rows `starts[t]` up to `starts[t + 1]`. Item i of the sequences, laid end to end, is
    in row `rows[i]`, and row r holds item `items[r]`. A few rows of padding follow the last step.
    """

    starts: np.ndarray
    rows: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Packing":
        offsets = offsets_of(lengths)
        running_at_each_step = np.cumsum(np.bincount(lengths)[:0:-1])[::-1]
        starts = offsets_of(running_at_each_step)
        places = np.argsort(np.argsort(-lengths, stable=True))
        steps = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
        rows = starts[steps] + np.repeat(places, lengths)
        items = padded_rows(np.zeros(len(rows), np.int64))
        items[rows] = np.arange(len(rows))
        return cls(starts=starts, rows=rows, items=items)


def packed_bilstm(
    x: Tensor, packing: Packing, weights: Tensor, recurrent: Tensor, bias: Tensor
) -> Tensor:
    """The parameters are those of `torch.nn.LSTM`, with the two directions stacked."""
    if x.device.type != "cpu":
        return library_bilstm(x, packing, weights, recurrent, bias)
    units = recurrent.shape[2]
    z = functional.linear(x, weights.flatten(0, 1), bias.flatten())
    if not (extra := padded(units) - units):
        return _Recurrence.apply(z, recurrent, packing.starts)
    # A unit whose weights are all zero stays silent.
    z = functional.pad(z.unflatten(1, (8, units)), (0, extra)).flatten(1)
    recurrent = functional.pad(recurrent.unflatten(1, (4, units)), (0, extra, 0, extra))
    outputs = _Recurrence.apply(z, recurrent.flatten(1, 2), packing.starts)
    return outputs.unflatten(1, (2, -1))[:, :, :units].flatten(1)


def library_bilstm(
    x: Tensor, packing: Packing, weights: Tensor, recurrent: Tensor, bias: Tensor
) -> Tensor:
    """The same through PyTorch's own LSTM, which is the quicker on a GPU."""
    rows, sizes = len(packing.rows), torch.from_numpy(np.diff(packing.starts))
    start = x.new_zeros(2, int(sizes[0]), recurrent.shape[2])
    # PyTorch has two biases where one would do.
    parameters = [
        part for d in range(2) for part in (weights[d], recurrent[d], bias[d], 0 * bias[d])
    ]
    learns = torch.is_grad_enabled()
    outputs = torch.lstm(x[:rows], sizes, [start, start], parameters, True, 1, 0.0, learns, True)[0]
    return functional.pad(outputs, (0, 0, 0, len(x) - rows))


class _Recurrence(torch.autograd.Function):
    """Both directions of `recurrence`, from z to the outputs, as one node of PyTorch's graph."""

    @staticmethod
    def forward(context: Any, z: Tensor, recurrent: Tensor, starts: np.ndarray) -> Tensor:
        units, saved_rows = recurrent.shape[2], len(z) * any(context.needs_input_grad)
        outputs = z.new_empty(len(z), 2 * units)
        saved = z.new_empty(2, saved_rows, recurrence.SAVED_BLOCKS * units)
        previous = z.new_empty(2, saved_rows, units)
        outputs[starts[-1] :] = previous[:, starts[-1] :] = 0
        for direction, weights in enumerate(as_array(recurrent)):
            arrays = map(as_array, (z, outputs, saved[direction], previous[direction]))
            recurrence.forward(recurrence.new_sweep(starts, direction, weights.T), *arrays)
        context.save_for_backward(recurrent, saved, previous)
        context.starts = starts
        return outputs

    @staticmethod
    def backward(context: Any, d_outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        (recurrent, saved, previous), starts = context.saved_tensors, context.starts
        d_z = d_outputs.new_empty(len(d_outputs), 2 * recurrent.shape[1])
        d_z[starts[-1] :] = 0
        d_recurrent = torch.empty_like(recurrent)
        for direction, weights in enumerate(as_array(recurrent)):
            arrays = map(as_array, (d_outputs.contiguous(), saved[direction], d_z))
            recurrence.backward(recurrence.new_sweep(starts, direction, weights), *arrays)
            torch.mm(d_z.chunk(2, 1)[direction].T, previous[direction], out=d_recurrent[direction])
        return d_z, d_recurrent, None
