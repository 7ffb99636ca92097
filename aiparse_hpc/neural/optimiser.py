"""AdamW (Loshchilov and Hutter 2019) or SGD with momentum, divided among the ranks.

All of a network's arrays lie end to end in one matrix, and each rank owns an equal share of its
rows, as in ZeRO (Rajbhandari et al. 2020). In a step, a rank receives every rank's gradients for
its rows, updates its float32 weights, and sends them to all in the network's precision. It also
keeps a running average of its weights, in which step t has a share of 1 / (1 + averaging (t - 1)).
"""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.devices import as_array
from aiparse_hpc.neural.settings import OptimiserSettings
from aiparse_hpc.parallel.world import World

Rows = TypeVar("Rows", np.ndarray, Tensor)

_SECOND_BETA, _EPSILON = 0.98, 1e-8
# Checkpoints depend on both numbers. Each array starts on a cache line, even in bfloat16.
_ROW_LENGTH, _ALIGNMENT = 1024, 32


class ShardedOptimiser:
    """Each update is `leaves`, then `add_gradients` for each part of the batch, then `step`."""

    def __init__(
        self, world: World, settings: OptimiserSettings, initial: Arrays, dtype: torch.dtype
    ) -> None:
        self._world, self._settings = world, settings
        self._shapes = {name: array.shape for name, array in initial.items()}
        ends = np.cumsum([-(-array.size // _ALIGNMENT) * _ALIGNMENT for array in initial.values()])
        self._starts = dict(zip(initial, [0, *ends.tolist()], strict=False))
        self._rows = -(-int(ends[-1]) // _ROW_LENGTH)
        self._counts = np.full(world.size, -(-self._rows // world.size))
        self._weights, self._gradients, self._received = (
            torch.zeros(int(self._counts.sum()), _ROW_LENGTH, dtype=dtype) for _ in range(3)
        )
        self._has_gradients = False
        self._share = self._weights.chunk(world.size)[world.rank]
        moments = ["momentum", "squares"] if settings.type == "adam" else ["momentum"]
        others = [*moments, *["average"] * (settings.averaging > 0)]
        # In float32 the rank's own weights are a view of the network's, which spares a copy.
        self._own = {"weights": self._share.float()}
        self._own |= {name: torch.zeros(self._share.shape) for name in others}
        rows = np.zeros((self._rows, _ROW_LENGTH), np.float32)
        for name, view in self._named(rows).items():
            view[...] = initial[name]
        self.restore({name: rows * (name not in moments) for name in self._own})

    def _named(self, rows: Rows) -> dict[str, Rows]:
        """Views of the network's arrays in a matrix of rows."""
        return {
            name: rows.reshape(-1)[self._starts[name] :][: math.prod(shape)].reshape(shape)
            for name, shape in self._shapes.items()
        }

    def leaves(self, device: torch.device) -> dict[str, Tensor]:
        """The current weights, ready for a loss to be differentiated by them."""
        named = self._named(self._weights.to(device))
        return {name: tensor.detach().requires_grad_() for name, tensor in named.items()}

    def add_gradients(self, gradients: Sequence[Tensor]) -> None:
        """Add to this rank's gradients for the next step. They are in the order of `leaves`."""
        for total, new in zip(self._named(self._gradients).values(), gradients, strict=True):
            total.add_(new.cpu()) if self._has_gradients else total.copy_(new)
        self._has_gradients = True

    def step(self, number: int, epoch: int) -> None:
        """Update the weights by the sum of the ranks' gradients. Steps count from 1."""
        settings, own = self._settings, self._own
        rate = settings.rate / (1 + settings.decay * epoch) * min(1, number / (settings.warmup + 1))
        gradient = self._summed_gradient()
        if settings.clip:
            squares = np.array([gradient.view(-1).dot(gradient.view(-1)).item()])
            norm = math.sqrt(self._world.concatenate(squares, np.ones_like(self._counts)).sum())
            if norm > settings.clip:
                gradient *= settings.clip / norm
        # The moments of unused embeddings decay for ever, and denormal numbers are very slow.
        torch.set_flush_denormal(True)
        self._update(gradient, number, rate)
        if settings.averaging:
            own["average"].lerp_(own["weights"], 1 / (1 + settings.averaging * (number - 1)))
        torch.set_flush_denormal(False)
        self._publish()

    def _summed_gradient(self) -> Tensor:
        """The gradient of this rank's rows, in float32."""
        if not self._has_gradients:
            self._gradients.zero_()
        self._has_gradients, counts = False, self._counts
        sent, space = as_array(self._gradients), as_array(self._received)
        received = torch.from_numpy(self._world.exchange(sent, counts, space, counts))
        first, *others = received.view(self._weights.dtype).chunk(self._world.size)
        total = first.float()
        for other in others:
            total += other
        return total

    def _update(self, gradient: Tensor, number: int, rate: float) -> None:
        """PyTorch's optimiser classes would import its compiler, which takes over a second."""
        settings, own = self._settings, self._own
        tensors: tuple[Any, Any, Any] = [own["weights"]], [gradient], [own["momentum"]]
        options: dict[str, Any] = {"lr": rate, "weight_decay": settings.l2, "fused": True}
        options["maximize"] = False
        if settings.type == "sgd":
            sgd(*tensors, momentum=settings.momentum, dampening=0, nesterov=False, **options)
        else:
            options |= {"beta1": settings.momentum, "beta2": _SECOND_BETA, "eps": _EPSILON}
            steps_before = [torch.tensor(number - 1.0)]
            adamw(*tensors, [own["squares"]], [], steps_before, amsgrad=False, **options)

    def _publish(self) -> None:
        """Give every rank this rank's weights."""
        self._share.copy_(self._own["weights"])
        self._world.fill_in(as_array(self._weights))

    def average(self) -> Arrays:
        """The weights that make the model, on every rank."""
        own = self._own.get("average", self._own["weights"]).numpy()
        return self._named(self._world.concatenate(own, self._counts).copy())

    def state(self) -> Arrays:
        """The weights, moments and average on the root, which any number of ranks can restore."""
        gather = self._world.gather_rows
        return {name: gather(own.numpy())[: self._rows] for name, own in self._own.items()}

    def restore(self, state: Arrays) -> None:
        """Only the root's `state` is read."""
        world, size = self._world, self._counts[0]
        for name, own in self._own.items():
            ranks = range(world.size if world.is_root else 0)
            rows = world.scatter([state[name][rank * size :][:size] for rank in ranks])
            own.numpy()[: len(rows)] = rows
        self._publish()
