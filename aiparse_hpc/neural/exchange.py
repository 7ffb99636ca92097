"""How gradients reach the rank that owns their rows, and its new weights reach all ranks.

A node's ranks first add up their gradients, and each then deals only with its like on the other
nodes. Weights come back the same way. So the network carries each number once for a node, and not
once for each of its ranks. What passes between ranks goes through the host.
"""

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.neural.devices import as_array
from aiparse_hpc.parallel.world import World


class Exchange:
    """For matrices like this one, of whose rows each rank owns an equal share."""

    def __init__(self, world: World, like: Tensor) -> None:
        self._world, (self._node, self._across) = world, world.by_node()
        self._messages = torch.empty(like.numel() * (world.size > 1), dtype=like.dtype)

    def collect(self, gradients: Tensor) -> Tensor:
        """Terms whose sum is the gradient of this rank's share. They last until the next call."""
        if self._node.size > 1:
            by_node = gradients.chunk(self._across.size)
            gradients = torch.stack([self._swap(self._node, part).sum(0) for part in by_node])
        return self._swap(self._across, gradients)

    def _swap(self, world: World, values: Tensor) -> Tensor:
        """Send each rank its part of the values. Returns a row from each."""
        parts = values.view(world.size, -1)
        if world.size == 1:
            return parts
        received, counts = self._messages[: parts.numel()].view_as(parts), np.ones(world.size, int)
        world.exchange(as_array(parts), counts, as_array(received), counts)
        return received.to(parts.device)

    def publish(self, weights: Tensor) -> None:
        """Fill in the other ranks' shares. A tensor's copy onto itself costs nothing."""
        world, node, weights = self._world, self._node, weights.view(-1)
        if world.size == 1:
            return
        on_host = weights if weights.is_cpu else self._messages
        on_host.chunk(world.size)[world.rank].copy_(weights.chunk(world.size)[world.rank])
        by_node = on_host.view(self._across.size, node.size, -1)
        carried = by_node[:, node.rank].contiguous()
        self._across.fill_in(as_array(carried))
        by_node[:, node.rank] = carried
        for part in by_node:
            node.fill_in(as_array(part))
        weights.copy_(on_host)
