"""Dropout (Srivastava et al. 2014) that is the same however the ranks divide a batch.

Each token of the whole batch draws a place in one fixed row of noise, and its mask is the stretch
that starts there. That is also far quicker than drawing a number for every unit. A model gives
each of its rates a name, and a name without noise drops nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.neural.devices import Placement, on_device_of

# The number of different masks.
_PLACES = 1 << 16
# An odd number, so that no two parts of a token meet at one place.
_PART_SHIFT = 4099


def draw_noise(
    rates: Mapping[str, float], longest: int, random: np.random.Generator, placement: Placement
) -> dict[str, Tensor]:
    """For each rate, a row with zeros at that rate and a mean of 1, for masks up to `longest`."""
    uniform = torch.from_numpy(random.random(_PLACES + longest, np.float32))
    return {
        name: ((uniform >= rate) / (1 - rate)).to(*placement)
        for name, rate in rates.items()
        if rate
    }


@dataclass(frozen=True)
class Dropout:
    """Masks for one pass over `tokens`, which are places in a batch of `batch_tokens`.

    Every pass over a part of one batch must start from the same state of `random`.
    """

    noise: dict[str, Tensor]
    random: np.random.Generator
    batch_tokens: int
    tokens: np.ndarray
    # Rows that share a token have different masks if they differ in this.
    parts: np.ndarray | int = 0

    def in_order(self, order: np.ndarray, parts: np.ndarray | int = 0) -> "Dropout":
        """The same masks, for a pass whose row r holds token `order[r]` of this one."""
        return replace(self, tokens=self.tokens[order], parts=parts) if self.noise else self

    def of_rows(self, rows: np.ndarray) -> "Dropout":
        """The masks of these rows alone."""
        parts = self.parts if isinstance(self.parts, int) else self.parts[rows]
        return self.in_order(rows, parts)

    def _masks(self, name: str, width: int) -> Tensor:
        noise, places = self.noise[name], self.random.integers(_PLACES, size=self.batch_tokens)
        stretches = noise[: _PLACES + width].unfold(0, width, 1)
        own = (places[self.tokens] + self.parts * _PART_SHIFT) % _PLACES
        return stretches[on_device_of(noise, own)]

    def units(self, name: str, x: Tensor) -> Tensor:
        """Drop units of `x`, which has a row for each token."""
        return x * self._masks(name, x.shape[1]) if name in self.noise else x

    def symbols(self, name: str, numbers: np.ndarray) -> np.ndarray:
        """Turn some tokens' numbers into 0, which stands for the unknown symbol."""
        if name not in self.noise:
            return numbers
        return numbers * (self._masks(name, 1)[:, 0] > 0).cpu().numpy()

    def weights(self, name: str, weights: Tensor) -> Tensor:
        """Drop the same weights for the whole batch (Merity, Keskar and Socher 2018)."""
        if name not in self.noise:
            return weights
        place = self.random.integers(_PLACES)
        return weights * self.noise[name][place:][: weights.numel()].view_as(weights)


NO_DROPOUT = Dropout({}, np.random.default_rng(0), batch_tokens=0, tokens=np.zeros(0, int))
