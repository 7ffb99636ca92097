"""A linear layer in 8-bit integers, which a CPU with AVX-512 VNNI multiplies twice as fast.

Each row of the weights and each row of the input has a scale of its own, so a word's result does
not depend on the other words of the pass. A few units of a transformer are far larger than the
rest, and would leave those few levels. So the inputs are centred, and the square root of each
one's spread moves into its weights (Xiao et al. 2023).
"""

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import (
    HAS_BYTE_PRODUCTS,
    WIDTH,
    fma,
    largest,
    load,
    maximum,
    splat,
    store,
)
from aiparse_hpc.neural.devices import as_array

_LEVELS = 127
_TINY = 1e-20
# In a narrower layer, rounding the input costs what the product saves.
_NARROWEST = 256


def gains_from_bytes(widths: list[int]) -> bool:
    return HAS_BYTE_PRODUCTS and all(width >= _NARROWEST and width % WIDTH == 0 for width in widths)


class QuantisedLinear:
    """`typical` has rows like those to come. Both widths must be whole numbers of registers."""

    def __init__(self, weights: Tensor, bias: Tensor, typical: Tensor) -> None:
        variances, means = torch.var_mean(typical.float(), 0)
        # A unit that was silent in those rows need not stay so.
        spreads = (variances + variances.mean() + _TINY) ** 0.25
        self._inputs = torch.stack([1 / spreads, -means / spreads]).numpy()
        self._weights, scales = _rounded(weights, torch.stack([spreads, 0 * spreads]).numpy())
        self._outputs = torch.stack([scales, bias + weights.float() @ means]).numpy()

    def __call__(self, x: Tensor) -> Tensor:
        integers, scales = _rounded(x, self._inputs)
        sums = torch._int_mm(integers, self._weights.T)
        result = x.new_empty(sums.shape)
        _scale_back(sums.numpy(), scales.numpy(), self._outputs, as_array(result))
        return result


def _rounded(x: Tensor, columns: np.ndarray) -> tuple[Tensor, Tensor]:
    """`x * columns[0] + columns[1]`, as integers and a scale for each row."""
    integers, scales = torch.empty(x.shape, dtype=torch.int8), torch.empty(len(x))
    _round(as_array(x), columns, integers.numpy(), scales.numpy())
    return integers, scales


@inner
def _round(x: np.ndarray, columns: np.ndarray, integers: np.ndarray, scales: np.ndarray) -> None:
    for row in range(len(x)):
        highest = splat(_TINY)
        for at in range(0, x.shape[1], WIDTH):
            lanes = fma(load(x, row, at), load(columns, 0, at), load(columns, 1, at))
            highest = maximum(highest, maximum(lanes, splat(0.0) - lanes))
        scales[row] = largest(highest) / _LEVELS
        factor = splat(1 / scales[row])
        for at in range(0, x.shape[1], WIDTH):
            lanes = fma(load(x, row, at), load(columns, 0, at), load(columns, 1, at))
            store(integers, row, at, lanes * factor)


@inner
def _scale_back(sums: np.ndarray, scales: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """`out = sums * scales[:, None] * columns[0] + columns[1]`."""
    for row in range(len(sums)):
        scale = splat(scales[row])
        for at in range(0, sums.shape[1], WIDTH):
            lanes = load(sums, row, at) * scale
            store(out, row, at, fma(lanes, load(columns, 0, at), load(columns, 1, at)))
