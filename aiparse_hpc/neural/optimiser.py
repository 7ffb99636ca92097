"""AdamW (Loshchilov and Hutter 2019) or SGD with momentum, divided among the ranks.

All of a network's arrays lie end to end in one matrix, and each rank owns an equal share of its
rows, as in ZeRO (Rajbhandari et al. 2020). In a step, a rank receives every rank's gradients for
its rows, updates its float32 weights, and sends them to all in the network's precision. It also
keeps a running average of its weights, in which step t has a share of 1 / (1 + averaging (t - 1)).

Everything stays on the network's device.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.devices import Placement, as_array
from aiparse_hpc.neural.exchange import Exchange
from aiparse_hpc.neural.settings import OptimiserSettings
from aiparse_hpc.parallel.world import World

Rows = TypeVar("Rows", np.ndarray, Tensor)

_SECOND_BETA, _EPSILON = 0.98, 1e-8
# Checkpoints depend on both numbers. Each array starts on a cache line, even in bfloat16.
_ROW_LENGTH, _ALIGNMENT = 1024, 32
# Under the linear schedule, the rate has risen by this share of the run at the latest.
_LONGEST_WARMUP = 0.08
# On a CPU all of a step's work is done on so many weights at a time, while they are in the cache.
_BLOCK = 1 << 17


class ShardedOptimiser:
    """To update, call `backward` on a loss of the `leaves` for each part of the batch, then `step`.

    Only the root's `initial` is read. `rate_of` gives an array's highest learning rate by its name.
    """

    def __init__(
        self,
        world: World,
        settings: OptimiserSettings,
        initial: Arrays,
        placement: Placement,
        rate_of: Callable[[str], float],
    ) -> None:
        self._world, self._settings, self._placement = world, settings, placement
        self._shapes = world.broadcast({name: array.shape for name, array in initial.items()})
        sizes = [-(-math.prod(shape) // _ALIGNMENT) * _ALIGNMENT for shape in self._shapes.values()]
        self._starts = dict(zip(self._shapes, [0, *np.cumsum(sizes).tolist()], strict=False))
        self._rows = -(-sum(sizes) // _ROW_LENGTH)
        self._counts = np.full(world.size, -(-self._rows // world.size))
        shape, (device, dtype) = (int(self._counts.sum()), _ROW_LENGTH), placement
        self._weights = torch.zeros(shape, dtype=dtype, device=device)
        self._gradients = torch.zeros_like(self._weights)
        self.leaves = {name: w.detach() for name, w in self._named(self._weights).items()}
        # The places of the gradients, by name, and those that hold one of this step.
        self._totals, self._filled = self._named(self._gradients), set[str]()
        for name, leaf in self.leaves.items():
            collect = partial(_collect, name, self._totals[name], self._filled)
            leaf.requires_grad_().register_post_accumulate_grad_hook(collect)
        self._exchange = Exchange(world, self._weights)
        self._share = self._weights.chunk(world.size)[world.rank]
        self._summed = self._gradients.chunk(world.size)[world.rank].float().view(-1)
        moments = ["momentum", "squares"] if settings.type == "adam" else ["momentum"]
        others = [*moments, *["average"] * (settings.averaging > 0)]
        # In float32 the rank's own weights are a view of the network's, which spares a copy.
        self._own = {"weights": self._share.float()}
        self._own |= {name: torch.zeros(self._share.shape, device=device) for name in others}
        self._blocks = self._blocks_by_rate(rate_of)
        rows = np.zeros((self._rows * world.is_root, _ROW_LENGTH), np.float32)
        for name, view in self._named(rows).items():
            view[...] = initial[name]
        self._scatter({name: rows for name in self._own if name not in moments})

    def _blocks_by_rate(self, rate_of: Callable[[str], float]) -> list[tuple[slice, float]]:
        """This rank's weights, in slices that have one rate each."""
        size, rates = self._share.numel(), np.array([rate_of(name) for name in self._starts])
        starts = np.array(list(self._starts.values())) - self._world.rank * size
        borders = starts[1:][rates[1:] != rates[:-1]].clip(0, size).tolist()
        cuts = sorted({*range(0, size, _BLOCK if self._share.is_cpu else size), *borders, size})
        return [
            (slice(start, stop), float(rates[starts.searchsorted(start, "right") - 1]))
            for start, stop in pairwise(cuts)
        ]

    def _named(self, rows: Rows) -> dict[str, Rows]:
        """Views of the network's arrays in a matrix of rows, or none if that is empty."""
        return {
            name: rows.reshape(-1)[self._starts[name] :][: math.prod(shape)].reshape(shape)
            for name, shape in self._shapes.items()
            if len(rows)
        }

    def step(self, number: int, epoch: int, progress: float = 0) -> None:
        """Update the weights by the sum of the ranks' gradients.

        Steps count from 1 and epochs from 0. `progress` is the share of the run before this step.
        """
        norm, limit = self._sum_gradients(), self._settings.clip
        # The moments of unused embeddings decay for ever, and denormal numbers are very slow.
        torch.set_flush_denormal(True)
        for block, rate in self._blocks:
            if 0 < limit < norm:
                self._summed[block].mul_(limit / norm)
            self._update(block, number, self._scheduled(rate, number, epoch, progress))
        torch.set_flush_denormal(False)
        self._exchange.publish(self._weights)

    def _scheduled(self, rate: float, number: int, epoch: int, progress: float) -> float:
        risen = number / (self._settings.warmup + 1)
        if self._settings.schedule == "inverse":
            return rate / (1 + self._settings.decay * epoch) * min(1, risen)
        falling = (1 - progress) / (1 - _LONGEST_WARMUP)
        return rate * min(1, falling, max(risen, progress / _LONGEST_WARMUP))

    def _sum_gradients(self) -> float:
        """Add up the gradient of this rank's rows in float32. Returns the whole gradient's norm."""
        for name in self._totals.keys() - self._filled:
            self._totals[name].zero_()
        self._filled.clear()
        (first, *others), squares = self._exchange.collect(self._gradients), np.zeros(1)
        for block, _ in self._blocks:
            total = self._summed[block].copy_(first[block])
            for other in others:
                total += other[block]
            squares += total.dot(total).item()
        return math.sqrt(self._world.concatenate(squares, np.ones_like(self._counts)).sum())

    def _update(self, block: slice, number: int, rate: float) -> None:
        """PyTorch's optimiser classes would import its compiler, which takes over a second."""
        settings = self._settings
        own = {name: rows.view(-1)[block] for name, rows in self._own.items()}
        tensors: tuple[Any, Any, Any] = [own["weights"]], [self._summed[block]], [own["momentum"]]
        options: dict[str, Any] = {"lr": rate, "weight_decay": settings.l2, "fused": True}
        options["maximize"] = False
        if settings.type == "sgd":
            sgd(*tensors, momentum=settings.momentum, dampening=0, nesterov=False, **options)
        else:
            options |= {"beta1": settings.momentum, "beta2": _SECOND_BETA, "eps": _EPSILON}
            steps_before = [torch.tensor(number - 1.0, device=self._summed.device)]
            adamw(*tensors, [own["squares"]], [], steps_before, amsgrad=False, **options)
        if settings.averaging:
            own["average"].lerp_(own["weights"], 1 / (1 + settings.averaging * (number - 1)))
        self._share.view(-1)[block].copy_(own["weights"])

    def for_prediction(self) -> dict[str, Tensor]:
        """The weights that make the model, on every rank. They last until the next step."""
        if "average" not in self._own:
            return self._named(self._weights)
        rows = self._world.concatenate(as_array(self._own["average"]), self._counts)
        return self._named(torch.from_numpy(rows).to(*self._placement))

    def average(self) -> Arrays:
        """A copy of the weights that make the model, in float32 and on the root alone."""
        own = as_array(self._own.get("average", self._own["weights"]))
        return self._named(self._world.gather_rows(own.copy()))

    def state(self) -> Arrays:
        """The weights, moments and average on the root, which any number of ranks can restore."""
        gather = self._world.gather_rows
        return {name: gather(as_array(own))[: self._rows] for name, own in self._own.items()}

    def restore(self, state: Arrays) -> None:
        """Only the root's `state` is read."""
        self._scatter({name: state.get(name, np.zeros(0)) for name in self._own})

    def _scatter(self, state: Arrays) -> None:
        world, size = self._world, self._counts[0]
        for name, whole in state.items():
            ranks = range(world.size if world.is_root else 0)
            rows = world.scatter([whole[rank * size :][:size] for rank in ranks])
            self._own[name][: len(rows)] = torch.from_numpy(rows)
        self._share.copy_(self._own["weights"])
        self._exchange.publish(self._weights)


def _collect(name: str, total: Tensor, filled: set[str], leaf: Tensor) -> None:
    """Take a gradient as soon as it is found, while it is in the cache, and free its memory."""
    assert leaf.grad is not None
    total.add_(leaf.grad) if name in filled else total.copy_(leaf.grad)
    filled.add(name)
    leaf.grad = None
