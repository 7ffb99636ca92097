"""The averaged structured perceptron (Collins 2002), in batches whose sentences the ranks share.

    gradient = the sum over a batch's sentences of  features(gold) - features(the best found)

A model supplies the decoding and the features, and `hashed_weights` turns gradients into weights.

Each rank decodes its part of a batch and lists the table slots to raise and to lower. The order
of these updates does not matter, so neither does the way in which the batch is divided.
"""

import functools
import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.interfaces.blocks import Blocks
from aiparse_hpc.interfaces.stage import Arrays, Record, Scores, Stage
from aiparse_hpc.learning.epochs import epoch_length, epoch_order, weights_of
from aiparse_hpc.learning.hashed_weights import SharedWeights
from aiparse_hpc.learning.stored_tables import mean_of, pack, unpack
from aiparse_hpc.parallel.sharding import Pace
from aiparse_hpc.parallel.world import World

# The loop can stop or save only between steps, so a step is a small part of an epoch.
_BATCHES_PER_STEP = 50


@dataclass(frozen=True)
class Schedule:
    """How a perceptron trains. `batch` is in sentences, and the table has 2 ** bits slots."""

    epochs: int
    seed: int
    batch: int
    bits: int
    # A step shrinks as 1 / sqrt(1 + damping * the slot's sum of squared gradients), as in AdaGrad
    # (Duchi et al. 2011). 0 gives the plain perceptron.
    damping: float = 0.1
    # Step t counts as t ** (averaging - 1) in the average; 0 keeps the last weights instead.
    averaging: int = 3
    # Averaged weights no larger than this are dropped.
    prune: float = 0.0
    # How often an epoch visits each sentence; see `epochs.weights_of`. By default once.
    weights: np.ndarray | None = None
    # All of the training text, if the stage was made from its first block alone.
    blocks: Blocks | None = None


def batch_for(sentences: int) -> int:
    """A batch size of 4 to 64 that gives a small treebank about 150 updates an epoch."""
    return min(max(sentences // 150, 4), 64)


def bits_for(tokens: int, at_200k: int) -> int:
    """A table size, given that for 200,000 tokens. Features grow as their 3/4 power, roughly."""
    return min(max(at_200k + round(0.75 * math.log2(tokens / 200_000)), 14), 25)


def shift_for(table: np.ndarray) -> int:
    """`key >> shift` is a 32-bit key's slot. The table's tail past a power of two is overhang."""
    return 33 - len(table).bit_length()


@functools.cache
def _dealt(sentences: int, ranks: int) -> np.ndarray:
    """An order for sentences of rising cost, in which the ranks' shares meet among cheap ones.

    Ranks wait for each other after every batch, and a cut beside a costly sentence is seldom even.
    """
    turns = np.arange(sentences)[::-1]
    owners = np.where(turns // ranks % 2, turns % ranks, ranks - 1 - turns % ranks)
    piles = [np.flatnonzero(owners == rank) for rank in range(ranks)]
    return np.concatenate([half for pile in piles for half in (pile[::2], pile[1::2][::-1])])


class PerceptronStage(Stage):
    """The objective is the share of an epoch's tokens that were decoded wrongly.

    With several `folds` the table holds a model for each, which never sees that fold's sentences
    (those whose number it is, modulo `folds`). Later stages can then train on honest predictions.
    """

    # The dev score by which the best epoch is chosen.
    criterion: str
    # Whether a finished stage may be given more epochs, as only the last of a run may.
    may_go_on = True

    def __init__(
        self,
        world: World,
        schedule: Schedule,
        costs: np.ndarray,
        tokens: int,
        overhang: int = 0,
        folds: int = 1,
    ) -> None:
        self.world, self.schedule, self._costs, self._tokens = world, schedule, costs, tokens
        self.folds = folds
        fold_size = (1 << max(schedule.bits, overhang.bit_length())) + overhang
        self._weights = SharedWeights(world, folds, fold_size)
        self.table, self._team = self._weights.table, self._weights.team
        self.best = aligned_zeros(self.table.shape, np.int16)
        self._pace = Pace(self._team)
        self._visits = np.ones(len(costs)) if schedule.weights is None else schedule.weights
        self._batches = self._block_batches = -(-epoch_length(self._visits) // schedule.batch)
        self._block = 0
        if schedule.blocks:
            self._batches *= len(schedule.blocks)
            self._tokens = schedule.blocks.tokens
        self._steps = self._errors = 0
        self._best_scores: Scores = {}

    def start_from(self, model: Arrays | np.ndarray, strength: float = 1.0) -> None:
        """Go on from a stored model, or from a table as long as one fold's.

        A stored weight takes steps as small as if its squared gradients had summed to `strength`.
        """
        table = model if isinstance(model, np.ndarray) else unpack(model)
        self._weights.start_from(np.tile(table, self.folds), strength)
        self.best[:] = self.table

    def read(self, train: Corpus) -> np.ndarray:
        """Take a block's sentences in place of the present ones, and return their costs.

        Only a stage whose schedule has `blocks` is asked to.
        """
        raise NotImplementedError

    def hold(self, block: int) -> None:
        if self.schedule.blocks and block != self._block:
            train = self.schedule.blocks.load(block)
            self._block, self._costs, self._visits = block, self.read(train), weights_of(train)

    @abstractmethod
    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        """The updates (int32: 2 * slot to raise, 2 * slot + 1 to lower) and the wrong tokens."""

    @abstractmethod
    def evaluate(self, table: np.ndarray) -> Scores:
        """Dev scores, the same on every rank; none without dev data."""

    @property
    def epochs_done(self) -> int:
        return self._steps // self._batches

    @property
    def finished(self) -> bool:
        return self.epochs_done >= self.schedule.epochs

    @property
    def progress(self) -> float:
        return min(self._steps / (self.schedule.epochs * self._batches), 1.0)

    def step(self) -> Record | None:
        turn, done = divmod(self._steps, self._block_batches)
        self.hold(self._steps % self._batches // self._block_batches)
        order = epoch_order(self._visits, self.schedule.seed, turn)
        size, errors = self.schedule.batch, 0
        for number in range(done, min(done + _BATCHES_PER_STEP, self._block_batches)):
            batch = order[number * size : (number + 1) * size]
            if self._team.size > 1:
                batch = batch[np.argsort(self._costs[batch])[_dealt(len(batch), self._team.size)]]
            with self._pace.share(self._costs[batch]) as mine:
                updates, wrong = self._mistakes_by_fold(batch[mine])
            age = self._steps**self.schedule.averaging
            self._weights.update(updates, age, self.schedule.damping)
            errors += wrong
            self._steps += 1
        self._errors += int(self.world.sum(np.array([errors]))[0])
        return None if self._steps % self._batches else self._end_epoch()

    def _mistakes_by_fold(self, mine: np.ndarray) -> tuple[np.ndarray, int]:
        """Each fold's model decodes the other folds' sentences, and updates its own slots."""
        if self.folds == 1:
            return self.mistakes(self.table, mine, self._steps)
        tables, updates, wrong = self.table.reshape(self.folds, -1), [], 0
        for fold in self._weights.team_models:
            own, errors = self.mistakes(tables[fold], mine[mine % self.folds != fold], self._steps)
            updates.append(own + 2 * fold * tables.shape[1])
            wrong += errors
        return np.concatenate(updates), wrong

    def _end_epoch(self) -> Record:
        per_age = 1 / self._steps**self.schedule.averaging if self.schedule.averaging else 0.0
        table = self._weights.average(per_age, self.schedule.prune)
        scores = self.evaluate(mean_of(table, self.folds))
        if not scores or scores[self.criterion] >= self._best_scores.get(self.criterion, 0):
            self.best, self._best_scores = table, scores
        errors, self._errors = self._errors, 0
        return Record(errors / self._tokens / max(self.folds - 1, 1), self._batches, scores)

    def scores(self) -> Scores:
        return self._best_scores

    def model(self) -> Arrays:
        return pack(self.best) if self.world.is_root else {}

    def state(self) -> Arrays:
        best = {f"best/{name}": np.array([score]) for name, score in self._best_scores.items()}
        sums = self._weights.state() if self.may_go_on or not self.finished else {}
        return sums | {"counters": np.array([self._steps, self._errors])} | best

    def restore(self, model: Arrays, state: Arrays) -> None:
        model, state = self.world.broadcast((model, state))
        self.best = unpack(model)
        if "sums" in state:
            self._weights.restore(state)
        self._steps, self._errors = state["counters"].tolist()
        self.hold((self._steps - 1) % self._batches // self._block_batches)
        self._best_scores = {
            name.removeprefix("best/"): float(score[0])
            for name, score in state.items()
            if name.startswith("best/")
        }
