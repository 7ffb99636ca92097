"""Training text that is too large for every rank to hold, and so is learnt a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.interfaces.stage import Arrays


@dataclass(frozen=True)
class Blocks:
    """Each block is a fair sample of the text, and an epoch goes through them in turn.

    The first block has every relation, and the weights of each block's sentences have the same
    sum. All ranks must load a block together, since the root sends it.
    """

    # Block b is the tokens `offsets[b]` up to `offsets[b + 1]`, when the blocks lie end to end.
    offsets: np.ndarray
    load: Callable[[int], Corpus]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Corpus]:
        return map(self.load, range(len(self)))

    @property
    def tokens(self) -> int:
        return int(self.offsets[-1])

    def rows(self, number: int, by_token: Arrays) -> Arrays:
        """One block's part of arrays that have a row for each token of all blocks."""
        start, stop = self.offsets[number : number + 2]
        return {name: array[start:stop] for name, array in by_token.items()}

    def mapped(self, change: Callable[[int, Corpus], Corpus]) -> "Blocks":
        """`change` is given a block and its number whenever that is loaded."""
        return replace(self, load=lambda number: change(number, self.load(number)))
