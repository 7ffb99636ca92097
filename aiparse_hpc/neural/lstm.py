"""One bidirectional LSTM layer over sequences of unequal length, without padding."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.compiled.aligned import padded
from aiparse_hpc.corpus.corpus import offsets_of
from aiparse_hpc.neural import recurrence
from aiparse_hpc.neural.products import linear, product

# PyTorch compiles a matrix product for each shape that it meets, so row counts are rounded up.
_ROW_MULTIPLE = 16


@dataclass(frozen=True)
class Packing:
    """Item i of the sequences, laid end to end, is in row `rows[i]`; row r holds `items[r]`."""

    starts: np.ndarray
    rows: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Packing":
        offsets = offsets_of(lengths)
        starts = offsets_of(np.cumsum(np.bincount(lengths)[:0:-1])[::-1])
        places = np.argsort(np.argsort(-lengths, stable=True))
        steps = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
        rows = starts[steps] + np.repeat(places, lengths)
        items = np.zeros(-(-len(rows) // _ROW_MULTIPLE) * _ROW_MULTIPLE, np.int64)
        items[rows] = np.arange(len(rows))
        return cls(starts, rows, items)


def as_array(tensor: Tensor) -> np.ndarray:
    """The same memory. NumPy has no bfloat16, so that becomes uint16."""
    tensor = tensor.detach()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def bilstm(x: Tensor, packing: Packing, weights: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """The parameters are those of `torch.nn.LSTM`, with the two directions stacked."""
    if x.device.type != "cpu":
        return library_bilstm(x, packing, weights, recurrent, bias)
    units = recurrent.shape[2]
    inputs = linear(x, weights.flatten(0, 1), bias.flatten())
    if not (extra := padded(units) - units):
        return _Recurrence.apply(inputs, recurrent, packing.starts)
    # A unit whose weights are all zero stays silent.
    inputs = functional.pad(inputs.unflatten(1, (8, units)), (0, extra)).flatten(1)
    recurrent = functional.pad(recurrent.unflatten(1, (4, units)), (0, extra, 0, extra))
    outputs = _Recurrence.apply(inputs, recurrent.flatten(1, 2), packing.starts)
    return outputs.unflatten(1, (2, -1))[:, :, :units].flatten(1)


def library_bilstm(
    x: Tensor, packing: Packing, weights: Tensor, recurrent: Tensor, bias: Tensor
) -> Tensor:
    """The same through PyTorch's own LSTM, which is quick on a GPU and slow on a CPU."""
    rows, sizes = len(packing.rows), torch.from_numpy(np.diff(packing.starts))
    start = x.new_zeros(2, int(sizes[0]), recurrent.shape[2])
    parameters = [
        part for d in range(2) for part in (weights[d], recurrent[d], bias[d], 0 * bias[d])
    ]
    learns = torch.is_grad_enabled()
    outputs = torch.lstm(x[:rows], sizes, [start, start], parameters, True, 1, 0.0, learns, True)[0]
    return functional.pad(outputs, (0, 0, 0, len(x) - rows))


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, recurrent: Tensor, starts: np.ndarray) -> Tensor:
        units, rows = recurrent.shape[2], len(inputs) * any(context.needs_input_grad)
        outputs = inputs.new_empty(len(inputs), 2 * units)
        kept = inputs.new_empty(2, rows, recurrence.KEPT * units)
        before = inputs.new_empty(2, rows, units)
        outputs[starts[-1] :] = before[:, starts[-1] :] = 0
        for direction, weights in enumerate(as_array(recurrent)):
            recurrence.forward(
                as_array(inputs),
                recurrence.pack(weights, transposed=True),
                starts,
                direction,
                recurrence.scratch(starts[1], units, units, weights.dtype),
                as_array(outputs),
                as_array(kept[direction]),
                as_array(before[direction]),
            )
        context.save_for_backward(recurrent, kept, before)
        context.starts = starts
        return outputs

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor, None]:
        (recurrent, kept, before), starts = context.saved_tensors, context.starts
        units, by_weight = recurrent.shape[2], torch.empty_like(recurrent)
        by_input = slopes.new_empty(len(slopes), 8 * units)
        by_input[starts[-1] :] = 0
        for direction, weights in enumerate(as_array(recurrent)):
            recurrence.backward(
                as_array(slopes.contiguous()),
                recurrence.pack(weights, transposed=False),
                starts,
                direction,
                recurrence.scratch(starts[1], units, 4 * units, weights.dtype),
                as_array(kept[direction]),
                as_array(by_input),
            )
            own = by_input.chunk(2, 1)[direction]
            by_weight[direction] = product(own.T, before[direction])
        return by_input, by_weight, None
