"""Layers as functions of named weights. The layer NAME owns the weights NAME/*."""

import math
from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.dropout import NO_DROPOUT, Dropout
from aiparse_hpc.neural.lstm import Packing, packed_bilstm

Weights: TypeAlias = Mapping[str, Tensor]
# Where the rows of an old model's array stand in a new one. A row at -1 is dropped.
Rows: TypeAlias = Literal["first"] | np.ndarray
# The class of a token from which nothing is to be learnt.
UNKNOWN_CLASS = -1


class InitialWeights:
    """Draws the weights of one layer after another into `arrays`.

    A bound of sqrt(3 / inputs) keeps the variance of a layer's outputs at that of its inputs.
    Where an `old` model has an array of the same name, its values are taken instead.
    """

    def __init__(self, random: np.random.Generator, old: Arrays) -> None:
        self.arrays: Arrays = {}
        self._random, self._old = random, old

    def add_uniform(self, name: str, bound: float, *shape: int, rows: Rows | None = None) -> None:
        """The array may have gained rows if `rows` says where the old ones now stand."""
        self.arrays[name] = array = self._random.uniform(-bound, bound, shape).astype(np.float32)
        if (old := self._old.get(name)) is None:
            return
        if old.shape[rows is not None :] != shape[rows is not None :]:
            raise InputError(
                f"init: the stored {name} has the shape {old.shape}, but this run needs {shape}. "
                "Leave `network` and `data.vectors` as that run had them"
            )
        places = np.arange(len(old)) if rows is None or isinstance(rows, str) else rows
        array[places[places >= 0]] = old[places >= 0]

    def add_embeddings(self, name: str, bound: float, symbols: int, size: int) -> None:
        """A symbol that the old model lacks starts as its unknown one, which is the first."""
        self.add_uniform(name, bound, symbols, size, rows="first")
        if name in self._old:
            self.arrays[name][len(self._old[name]) :] = self._old[name][0]

    def add_linear(
        self, name: str, inputs: int, outputs: int, rows: Rows | None = None, spread: float = 1
    ) -> None:
        self.add_uniform(
            f"{name}/weights", spread * math.sqrt(3 / inputs), outputs, inputs, rows=rows
        )
        self.add_uniform(f"{name}/bias", 0, outputs, rows=rows)

    def add_bilstm(self, name: str, inputs: int, outputs: int, spread: float = 1) -> None:
        """Each direction has half of the outputs, and four gates for each."""
        units = outputs // 2
        self.add_uniform(f"{name}/input", spread * math.sqrt(3 / inputs), 2, 4 * units, inputs)
        self.add_uniform(f"{name}/recurrent", math.sqrt(1 / units), 2, 4 * units, units)
        self.add_uniform(f"{name}/bias", 0, 2, 4 * units)


def take_rows(matrix: Tensor, rows: np.ndarray) -> Tensor:
    return matrix.index_select(0, on_device_of(matrix, rows))


def linear(weights: Weights, name: str, x: Tensor) -> Tensor:
    return functional.linear(x, weights[f"{name}/weights"], weights[f"{name}/bias"])


def softmax_loss(scores: Tensor, classes: np.ndarray) -> Tensor:
    """The sum over the rows of `scores` whose class is known."""
    gold = on_device_of(scores, classes).long()
    return functional.cross_entropy(
        scores.float(), gold, ignore_index=UNKNOWN_CLASS, reduction="sum"
    )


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
