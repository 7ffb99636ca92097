"""A score as a ratio of two sums over sentences, which is all that resampling needs to know."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class Ratio(NamedTuple):
    """`part` and `whole` have a number for each gold sentence."""

    part: np.ndarray
    whole: np.ndarray
    scale: float = 100

    def value(self) -> float:
        """With nothing to count, it is 0. The official scorer too divides before it scales."""
        whole = self.whole.sum().item()
        return self.scale * (self.part.sum().item() / whole) if whole else 0.0


def values_of(ratios: Mapping[str, Ratio]) -> dict[str, float]:
    return {name: ratio.value() for name, ratio in ratios.items()}


class RunningRatios:
    """The ratios of consecutive stretches. Unless `by_sentence`, only their sums are held."""

    def __init__(self, by_sentence: bool) -> None:
        self._by_sentence = by_sentence
        self._stretches: dict[str, list[np.ndarray]] = {}

    def add(self, ratios: Mapping[str, Ratio]) -> None:
        for name, ratio in ratios.items():
            held = self._stretches.setdefault(name, [])
            held.append(np.array([ratio.part, ratio.whole], np.int32))
            if not self._by_sentence:
                held[:] = [np.hstack(held).sum(axis=1, keepdims=True)]

    def joined(self) -> dict[str, Ratio]:
        return {name: Ratio(*np.hstack(held)) for name, held in self._stretches.items()}
