"""Layers as functions of named weights. The layer NAME owns the weights NAME/*."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.dropout import NO_DROPOUT, Dropout
from aiparse_hpc.neural.lstm import Packing, packed_bilstm

Weights: TypeAlias = Mapping[str, Tensor]


class InitialWeights:
    """Draws the weights of one layer after another into `arrays`.

    A bound of sqrt(3 / inputs) keeps the variance of a layer's outputs at that of its inputs.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._random = random

    def add_uniform(self, name: str, bound: float, *shape: int) -> None:
        self.arrays[name] = self._random.uniform(-bound, bound, shape).astype(np.float32)

    def add_linear(self, name: str, inputs: int, outputs: int) -> None:
        self.add_uniform(f"{name}/weights", math.sqrt(3 / inputs), outputs, inputs)
        self.add_uniform(f"{name}/bias", 0, outputs)

    def add_bilstm(self, name: str, inputs: int, outputs: int) -> None:
        """Each direction has half of the outputs, and four gates for each."""
        units = outputs // 2
        self.add_uniform(f"{name}/input", math.sqrt(3 / inputs), 2, 4 * units, inputs)
        self.add_uniform(f"{name}/recurrent", math.sqrt(1 / units), 2, 4 * units, units)
        self.add_uniform(f"{name}/bias", 0, 2, 4 * units)


def take_rows(matrix: Tensor, rows: np.ndarray) -> Tensor:
    return matrix.index_select(0, on_device_of(matrix, rows))


def linear(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}/weights"], weights[f"{name}/bias"])


def bilstm(
    weights: Weights, name: str, x: Tensor, packing: Packing, dropout: Dropout = NO_DROPOUT
) -> Tensor:
    """The rows of `x` and of the result are in the packing's order."""
    recurrent = dropout.weights("recurrent", weights[f"{name}/recurrent"])
    return packed_bilstm(x, packing, weights[f"{name}/input"], recurrent, weights[f"{name}/bias"])


def final_states(outputs: Tensor, packing: Packing, offsets: np.ndarray) -> Tensor:
    """For each sequence, the state in which each direction of a BiLSTM ends."""
    forwards, backwards = outputs.chunk(2, 1)
    last, first = packing.rows[offsets[1:] - 1], packing.rows[offsets[:-1]]
    return torch.cat([take_rows(forwards, last), take_rows(backwards, first)], 1)
