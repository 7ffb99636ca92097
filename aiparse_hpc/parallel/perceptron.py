"""Averaged online learning of hashed weights, in batches whose sentences the ranks share.

Each rank decodes its part of a batch and lists the table slots to raise and to lower. A slot's
owner applies its updates and sends the result, so all hold the same table, however many they are.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.casts import float32
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.windows import prefetch
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World
from aiparse_hpc.stage import Arrays, Record, Scores, Stage

# Scoring reads weights as int16 multiples of 1 / UNIT: the table is small and its sums are exact.
UNIT = 128
_LARGEST = 32767
# Per slot: the weight, the batch's gradient, the sum of squared gradients, and the sum of each
# change times a power of its step number, from which the average follows.
_WEIGHT, _GRADIENT, _SQUARES, _LAG = range(4)
_BATCHES_PER_STEP = 50
_AHEAD = 48


@dataclass(frozen=True)
class Schedule:
    epochs: int
    seed: int
    batch: int
    bits: int
    # A step shrinks as 1 / sqrt(1 + damping * the slot's sum of squared gradients), as in AdaGrad
    # (Duchi et al. 2011). 0 gives the plain perceptron.
    damping: float = 0.1
    # Step t counts as t ** (averaging - 1) in the average; 0 keeps the last weights instead.
    averaging: int = 3
    prune: float = 0.0


def batch_for(sentences: int) -> int:
    """A small treebank needs small batches, to be updated often enough."""
    return min(max(sentences // 150, 4), 64)


def bits_for(tokens: int, at_200k: int) -> int:
    """A table size. Distinct features grow as about the 3/4 power of the tokens."""
    return min(max(at_200k + round(0.75 * math.log2(tokens / 200_000)), 14), 25)


def pack(table: np.ndarray) -> Arrays:
    present = table != 0
    return {"present": np.packbits(present), "weights": np.compress(present, table)}


def unpack(model: Arrays) -> np.ndarray:
    present = np.unpackbits(model["present"]).view(bool)
    table = aligned_zeros(present.shape, np.int16)
    table[np.flatnonzero(present)] = model["weights"]
    return table


def mean_of(table: np.ndarray, folds: int) -> np.ndarray:
    """One model from those of all folds."""
    if folds == 1:
        return table
    mean = aligned_zeros((len(table) // folds,), np.int16)
    mean[:] = np.rint(table.reshape(folds, -1).sum(0, np.float32) / folds)
    return mean


def shift_for(table: np.ndarray) -> int:
    """`key >> shift` is a 32-bit key's slot. The table's tail past a power of two is overhang."""
    return 33 - len(table).bit_length()


def share_of(world: World, costs: np.ndarray) -> slice:
    if world.size == 1:
        return slice(0, len(costs))
    return slice(*balanced_bounds(costs, world.size)[world.rank : world.rank + 2].tolist())


def my_sentences(world: World, costs: np.ndarray) -> np.ndarray:
    return np.arange(len(costs))[share_of(world, costs)]


def join_shares(world: World, rows: np.ndarray) -> np.ndarray:
    """Every rank's rows, in rank order, on every rank."""
    counts = np.zeros(world.size, np.int64)
    counts[world.rank] = len(rows)
    return world.concatenate(rows, world.sum(counts))


class PerceptronStage(Stage):
    """The objective is the share of an epoch's tokens that were decoded wrongly.

    With several `folds` the table holds a model for each, which never sees that fold's sentences
    (those whose number it is, modulo `folds`). Later stages can then train on honest predictions.
    """

    # The dev score by which the best epoch is chosen.
    criterion: str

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
        size = folds * ((1 << max(schedule.bits, overhang.bit_length())) + overhang)
        self.table = aligned_zeros((size,), np.int16)
        self.best = aligned_zeros((size,), np.int16)
        self._share = -(-size // world.size)
        self._own = slice(world.rank * self._share, (world.rank + 1) * self._share)
        self._sums = aligned_zeros((len(self.table[self._own]), 4))
        self._batches = -(-len(costs) // schedule.batch)
        self._steps = self._errors = 0
        self._best_scores: Scores = {}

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
        epoch, done = divmod(self._steps, self._batches)
        order = np.random.default_rng([self.schedule.seed, epoch]).permutation(len(self._costs))
        size, errors = self.schedule.batch, 0
        for number in range(done, min(done + _BATCHES_PER_STEP, self._batches)):
            batch = order[number * size : (number + 1) * size]
            updates, wrong = self._mistakes_by_fold(batch)
            self._update(join_shares(self.world, updates))
            errors += wrong
            self._steps += 1
        self._errors += int(self.world.sum(np.array([errors]))[0])
        return None if self._steps % self._batches else self._end_epoch()

    def _update(self, updates: np.ndarray) -> None:
        world, schedule, table = self.world, self.schedule, self.table
        rates = float32(self._steps**schedule.averaging), float32(schedule.damping)
        if world.size == 1:
            _apply(table, self._sums, updates, *rates)
            return
        ends, ordered = np.zeros(world.size + 1, np.int64), np.empty_like(updates)
        _sort_by_owner(updates, 2 * self._share, ends, ordered)
        mine = ordered[ends[world.rank] : ends[world.rank + 1]] - np.int32(2 * self._own.start)
        _apply(table[self._own], self._sums, mine, *rates)
        _put(table, ordered, world.concatenate(table[self._own].take(mine >> 1), np.diff(ends)))

    def _weights(self, lag: float, prune: float) -> np.ndarray:
        """A table from all ranks' sums."""
        shares = aligned_zeros((self.world.size, self._share), np.int16)
        table = shares.ravel()[: len(self.table)]
        _average(self._sums, float32(lag), float32(prune), table[self._own])
        self.world.fill_in(shares)
        return table

    def _mistakes_by_fold(self, batch: np.ndarray) -> tuple[np.ndarray, int]:
        mine = batch[share_of(self.world, self._costs[batch])]
        if self.folds == 1:
            return self.mistakes(self.table, mine, self._steps)
        found = [
            self.mistakes(table, mine[mine % self.folds != fold], self._steps)
            for fold, table in enumerate(self.table.reshape(self.folds, -1))
        ]
        stride = 2 * len(self.table) // self.folds
        updates = [updates + fold * stride for fold, (updates, _) in enumerate(found)]
        return np.concatenate(updates), sum(wrong for _, wrong in found)

    def _end_epoch(self) -> Record:
        lag = 1 / self._steps**self.schedule.averaging if self.schedule.averaging else 0.0
        table = self._weights(lag, self.schedule.prune)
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
        touched = self._sums[:, _SQUARES] != 0
        return {
            "touched": np.packbits(self.world.gather_rows(touched)),
            "sums": self.world.gather_rows(np.compress(touched, self._sums, 0)),
            "counters": np.array([self._steps, self._errors]),
        } | {f"best/{name}": np.array([score]) for name, score in self._best_scores.items()}

    def restore(self, model: Arrays, state: Arrays) -> None:
        model, state = self.world.broadcast((model, state))
        self.best = unpack(model)
        touched = np.unpackbits(state["touched"]).view(bool)
        mine, first = touched[self._own], np.count_nonzero(touched[: self._own.start])
        self._sums[mine] = state["sums"][first:][: np.count_nonzero(mine)]
        self.table[:] = self._weights(0, 0)
        self._steps, self._errors = state["counters"].tolist()
        self._best_scores = {
            name.removeprefix("best/"): float(score[0])
            for name, score in state.items()
            if name.startswith("best/")
        }


@inner
def _rounded(weight: float) -> int:
    return int(np.rint(min(max(weight * float32(UNIT), float32(-_LARGEST)), float32(_LARGEST))))


@inner
def _sort_by_owner(updates: np.ndarray, span: int, ends: np.ndarray, ordered: np.ndarray) -> None:
    """Rank r's updates, from `span * r` on, become `ordered[ends[r] : ends[r + 1]]`."""
    for update in updates:
        ends[1:][np.uint32(update) // np.uint32(span)] += 1
    before = 0
    for rank in range(1, len(ends)):
        ends[rank], before = before, before + ends[rank]
    for update in updates:
        owner = np.uint32(update) // np.uint32(span)
        ordered[np.uintp(ends[1:][owner])] = update
        ends[1:][owner] += 1


@inner
def _put(table: np.ndarray, updates: np.ndarray, values: np.ndarray) -> None:
    for k, update in enumerate(updates):
        table[np.uint32(update >> 1)] = values[k]


@inner
def _apply(
    table: np.ndarray, sums: np.ndarray, updates: np.ndarray, age: float, damping: float
) -> None:
    last = len(updates) - 1
    for k, update in enumerate(updates):
        prefetch(sums, updates[min(k + _AHEAD, last)] >> 1)
        sums[np.uint32(update >> 1), _GRADIENT] += float32(1 - 2 * (update & 1))
    for k, update in enumerate(updates):
        ahead, slot = updates[min(k + _AHEAD, last)] >> 1, np.uint32(update >> 1)
        prefetch(sums, ahead)
        prefetch(table, ahead)
        change = sums[slot, _GRADIENT]
        sums[slot, _GRADIENT] = 0
        sums[slot, _SQUARES] += change * change
        change /= np.sqrt(float32(1) + damping * sums[slot, _SQUARES])
        sums[slot, _WEIGHT] += change
        sums[slot, _LAG] += age * change
        table[slot] = _rounded(sums[slot, _WEIGHT])


@inner
def _average(sums: np.ndarray, lag: float, prune: float, table: np.ndarray) -> None:
    for slot in range(len(table)):
        weight = sums[slot, _WEIGHT] - lag * sums[slot, _LAG]
        table[slot] = _rounded(weight) if abs(weight) > prune else 0
