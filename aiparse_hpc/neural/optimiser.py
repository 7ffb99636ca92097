"""Adam or SGD, with each rank keeping the float32 weights and the moments of one slice."""

import math
from typing import Any

import numpy as np
import torch

from aiparse_hpc.compiled.aligned import LINE, aligned_zeros
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH, load, root, splat, store, total
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.settings import OptimiserSettings
from aiparse_hpc.neural.lstm import as_array
from aiparse_hpc.parallel.world import World

_SECOND_BETA, _EPSILON = 0.98, 1e-8
# Weights lie in rows of so many. The ranks own whole rows.
_ROW = 64 * LINE


class Optimiser:
    """`weights` and `slopes` are flat tensors on the CPU, of the type in which the network runs."""

    def __init__(
        self, world: World, settings: OptimiserSettings, initial: Arrays, dtype: torch.dtype
    ) -> None:
        self._world, self._settings = world, settings
        self._shapes = {name: array.shape for name, array in initial.items()}
        # Each array starts on a cache line.
        ends = np.cumsum([-(-array.size // (2 * LINE)) * 2 * LINE for array in initial.values()])
        self._starts = dict(zip(initial, [0, *ends.tolist()], strict=False))
        self._rows = -(-int(ends[-1]) // _ROW)
        self._counts = np.full(world.size, -(-self._rows // world.size))
        self.weights, self.slopes, self._arrivals = (
            torch.zeros(int(self._counts.sum()), _ROW, dtype=dtype) for _ in range(3)
        )
        moments = ["momentum", "squares"] if settings.type == "adam" else ["momentum"]
        names = ["weights", *moments, *["average"] * (settings.averaging > 0)]
        self._own = {name: aligned_zeros((self._counts[0], _ROW)) for name in names}
        flat = np.zeros((self._rows, _ROW), np.float32)
        for name, view in self.named(flat).items():
            view[...] = initial[name]
        self.restore({name: flat * (name not in moments) for name in names})

    def named(self, rows: Any) -> dict[str, Any]:
        """Views of the network's arrays, in flat rows of NumPy or PyTorch."""
        return {
            name: rows.reshape(-1)[start:][: math.prod(shape)].reshape(shape)
            for (name, shape), start in zip(
                self._shapes.items(), self._starts.values(), strict=True
            )
        }

    def step(self, number: int, rate: float) -> None:
        """Add up the ranks' `slopes` and update `weights`. Steps count from 1."""
        world, settings, own = self._world, self._settings, self._own
        arrivals = world.exchange(
            as_array(self.slopes), self._counts, as_array(self._arrivals), self._counts
        )
        norm = 0.0
        if settings.clip:
            squares = np.array([_add_squares(arrivals, world.size)])
            norm = math.sqrt(world.concatenate(squares, np.ones(world.size, int)).sum())
        scale = min(1.0, settings.clip / norm) if norm > 0 else 1.0
        mine = as_array(self.weights.chunk(world.size)[world.rank])
        none = own["weights"][:0]
        state = own["weights"], own["momentum"], own.get("squares", none), own.get("average", none)
        corrections = 1 - settings.momentum**number, 1 - _SECOND_BETA**number
        share = 1 / (1 + settings.averaging * (number - 1))
        rates = rate, scale, settings.momentum, settings.l2, share
        _update(arrivals, state, rates, corrections, mine)
        world.fill_in(as_array(self.weights))

    def average(self) -> np.ndarray:
        """The weights that make the model, on every rank."""
        own = self._own.get("average", self._own["weights"])
        return self._world.concatenate(own, self._counts)[: self._rows].copy()

    def state(self) -> Arrays:
        return {name: self._world.gather_rows(own)[: self._rows] for name, own in self._own.items()}

    def restore(self, state: Arrays) -> None:
        """From the root's arrays."""
        world, size = self._world, self._counts[0]
        for name, own in self._own.items():
            ranks = range(world.size if world.is_root else 0)
            rows = world.scatter([state[name][rank * size :][:size] for rank in ranks])
            own[: len(rows)] = rows
        _convert(self._own["weights"], as_array(self.weights.chunk(world.size)[world.rank]))
        world.fill_in(as_array(self.weights))


@inner
def _convert(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        for column in range(0, _ROW, WIDTH):
            store(target, row, column, load(source, row, column))


@inlined
def _slope(arrivals: np.ndarray, rows: int, row: int, column: int) -> Any:
    slope = load(arrivals, row, column)
    for other in range(row + rows, len(arrivals), rows):
        slope += load(arrivals, other, column)
    return slope


@inner
def _add_squares(arrivals: np.ndarray, ranks: int) -> float:
    rows, result = len(arrivals) // ranks, 0.0
    for row in range(rows):
        squares = splat(0.0)
        for column in range(0, _ROW, WIDTH):
            slope = _slope(arrivals, rows, row, column)
            squares += slope * slope
        result += total(squares)
    return result


@inner
def _update(
    arrivals: np.ndarray, state: Any, rates: Any, corrections: Any, converted: np.ndarray
) -> None:
    """One pass over memory does it all. Without `squares` this is SGD."""
    weights, momentum, squares, average = state
    rate, scale, beta, l2, share = rates
    # Moments of unused embeddings decay for ever. Adding and removing this flushes them to zero.
    tiny = splat(1e-20)
    for row in range(len(weights)):
        for column in range(0, _ROW, WIDTH):
            slope = splat(scale) * _slope(arrivals, len(weights), row, column)
            weight, moving = load(weights, row, column), splat(beta) * load(momentum, row, column)
            if len(squares):
                moving += splat(1 - beta) * slope
                square = splat(_SECOND_BETA) * load(squares, row, column)
                square = square + splat(1 - _SECOND_BETA) * slope * slope + tiny - tiny
                store(squares, row, column, square)
                spread = root(square * splat(1 / corrections[1])) + splat(_EPSILON)
                change = moving * splat(1 / corrections[0]) / spread + splat(l2) * weight
            else:
                change = moving = moving + slope + splat(l2) * weight
            store(momentum, row, column, moving + tiny - tiny)
            weight = weight - splat(rate) * change + tiny - tiny
            store(weights, row, column, weight)
            store(converted, row, column, weight)
            if len(average):
                mean = load(average, row, column)
                store(average, row, column, mean + splat(share) * (weight - mean))
