"""A tagger for each fold of the training text, so that a parser can learn from honest tags."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.perceptron import PerceptronStage
from aiparse_hpc.learning.stored_tables import pack
from aiparse_hpc.parallel.sharding import join_shares, my_sentences


class FoldedStage(PerceptronStage):
    """Its costs are the sentences' lengths. The model is the mean of the folds' tables."""

    @abstractmethod
    def predictions(self, table: np.ndarray, sentences: np.ndarray) -> np.ndarray:
        """A row of numbers, none of them negative, for each token of these training sentences."""

    def jackknifed(self) -> Arrays:
        """Each training token's row by the tagger that never saw it."""
        if self.finished:
            return self._final_rows
        # With blocks that takes a pass over all of them, and only a later stage has a use for it.
        return {} if self.schedule.blocks else {"jackknifed": self._held_out_rows()}

    @cached_property
    def _final_rows(self) -> Arrays:
        found = []
        for block in range(len(self.schedule.blocks) if self.schedule.blocks else 1):
            self.hold(block)
            rows = self._held_out_rows()
            found += [rows] * self.world.is_root
        return {"jackknifed": np.concatenate(found)} if found else {}

    def _held_out_rows(self) -> np.ndarray:
        mine, tables = my_sentences(self.world, self._costs), self.best.reshape(self.folds, -1)
        by_fold = [self.predictions(t, mine[mine % self.folds == k]) for k, t in enumerate(tables)]
        found = np.concatenate(by_fold)
        found[np.argsort(np.repeat(mine % self.folds, self._costs[mine]), stable=True)] = (
            found.copy()
        )
        found = join_shares(self.world, found)
        return found.astype(np.min_scalar_type(found.max()))

    def state(self) -> Arrays:
        return super().state() | {f"folds/{name}": array for name, array in pack(self.best).items()}

    def restore(self, model: Arrays, state: Arrays) -> None:
        super().restore(
            {name: state[f"folds/{name}"] for name in ("present", "weights") if state}, state
        )
