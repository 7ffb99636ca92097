"""Dropout that is the same however the ranks divide a batch.

Each token of the whole batch draws a place in one fixed row of noise, and its mask is the stretch
that starts there. That is also far quicker than drawing a number for every unit.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.models.dep2label.settings import DropoutSettings

_PLACES = 1 << 16


def draw_noise(rates: DropoutSettings, longest: int, seed: int, like: Tensor) -> dict[str, Tensor]:
    """For each rate, a row that holds zeros at that rate and has a mean of 1."""
    uniform = torch.from_numpy(np.random.default_rng([seed, 1]).random(_PLACES + longest, "f"))
    return {
        name: ((uniform >= rate) / (1 - rate)).to(like)
        for name, rate in rates.model_dump().items()
        if rate
    }


@dataclass(frozen=True)
class Dropout:
    """For one pass over `tokens`, which are places in a batch of `size` tokens."""

    noise: dict[str, Tensor]
    random: np.random.Generator
    size: int
    tokens: np.ndarray | None

    @classmethod
    def none(cls) -> "Dropout":
        return cls({}, _UNUSED, 0, None)

    def in_order(self, order: np.ndarray) -> "Dropout":
        return self if self.tokens is None else replace(self, tokens=self.tokens[order])

    def _masks(self, name: str, width: int) -> Tensor:
        places = torch.from_numpy(self.random.integers(_PLACES, size=self.size)[self.tokens])
        noise = self.noise[name]
        return noise[: _PLACES + width].unfold(0, width, 1)[places.to(noise.device)]

    def units(self, name: str, x: Tensor) -> Tensor:
        return x * self._masks(name, x.shape[1]) if name in self.noise else x

    def words(self, numbers: np.ndarray) -> np.ndarray:
        if "words" not in self.noise:
            return numbers
        return numbers * (self._masks("words", 1)[:, 0] > 0).cpu().numpy()

    def weights(self, recurrent: Tensor) -> Tensor:
        if "recurrent" not in self.noise:
            return recurrent
        place = self.random.integers(_PLACES)
        return recurrent * self.noise["recurrent"][place:][: recurrent.numel()].view_as(recurrent)


_UNUSED = np.random.default_rng(0)
