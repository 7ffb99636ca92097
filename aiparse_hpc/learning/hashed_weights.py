"""A table of hashed weights that every rank reads, and of which each rank maintains a share.

A slot's owner receives its updates, applies them and sends the result, so all hold the same table,
however many they are.
"""

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.casts import float32, int64, uint64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.windows import prefetch
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.parallel.sharding import join_shares
from aiparse_hpc.parallel.world import World

# Scoring reads weights as int16 multiples of 1 / UNIT: the table is small and its sums are exact.
UNIT = 128
_LARGEST = 32767
# Per slot: the weight, the sum of squared gradients, the sum of each change times its age, from
# which the average follows, and the batch's gradient.
_WEIGHT, _SQUARES, _LAG, _GRADIENT = range(4)
_AHEAD, _TALLIES = 48, 8


class SharedWeights:
    def __init__(self, world: World, size: int) -> None:
        self._world, self.table = world, aligned_zeros((size,), np.int16)
        self._share = -(-size // world.size)
        self._own = slice(world.rank * self._share, (world.rank + 1) * self._share)
        self._sums = aligned_zeros((len(self.table[self._own]), 4))

    def update(self, updates: np.ndarray, age: float, damping: float) -> None:
        """One step, from all ranks' updates: 2 * slot to raise, 2 * slot + 1 to lower, as int32."""
        world = self._world
        if world.size > 1:
            counts, ends = np.zeros((2, world.size * _TALLIES), np.int64)
            ordered = np.empty_like(updates)
            _sort_by_owner(updates, 0.5 / self._share, counts, ends, ordered)
            updates = world.deliver(ordered, counts.reshape(world.size, -1).sum(1))[0]
        changes = np.empty((len(updates), 2), np.int32)
        count = _apply(
            self._sums, self._own.start, updates, float32(age), float32(damping), changes
        )
        _put(self.table, join_shares(world, changes[:count]))

    def average(self, lag: float, prune: float) -> np.ndarray:
        """A new table: each weight less `lag` times its aged changes, or 0 if within `prune`."""
        shares = aligned_zeros((self._world.size, self._share), np.int16)
        table = shares.ravel()[: len(self.table)]
        _average(self._sums, float32(lag), float32(prune), table[self._own])
        self._world.fill_in(shares)
        return table

    def state(self) -> Arrays:
        touched, sums = np.empty(len(self._sums), bool), np.empty((len(self._sums), 3), np.float32)
        count = _list_touched(self._sums, touched, sums)
        return {
            "touched": np.packbits(self._world.gather_rows(touched)),
            "sums": self._world.gather_rows(sums[:count]),
        }

    def restore(self, state: Arrays) -> None:
        """Every rank is given the whole `state`."""
        touched = np.unpackbits(state["touched"], count=len(self.table)).view(bool)
        mine, first = touched[self._own], np.count_nonzero(touched[: self._own.start])
        self._sums[mine, :_GRADIENT] = state["sums"][first:][: np.count_nonzero(mine)]
        self.table[:] = self.average(0, 0)


@inner
def _rounded(weight: float) -> int:
    return int(np.rint(min(max(weight * float32(UNIT), float32(-_LARGEST)), float32(_LARGEST))))


@inner
def _tally(update: int, scale: float, k: int) -> int:
    """The owner's tallies take turns, so that no step waits for the last. Dividing is slower."""
    return uint64(int64((update + 0.5) * scale) * _TALLIES + (k & _TALLIES - 1))


@inner
def _sort_by_owner(
    updates: np.ndarray, scale: float, counts: np.ndarray, ends: np.ndarray, ordered: np.ndarray
) -> None:
    """An update times `scale`, rounded down, is the rank that owns it."""
    for k, update in enumerate(updates):
        counts[_tally(update, scale, k)] += 1
    for tally in range(1, len(ends)):
        ends[tally] = ends[tally - 1] + counts[tally - 1]
    for k, update in enumerate(updates):
        tally = _tally(update, scale, k)
        ordered[uint64(ends[tally])] = update
        ends[tally] += 1


@inner
def _apply(
    sums: np.ndarray,
    first: int,
    updates: np.ndarray,
    age: float,
    damping: float,
    changes: np.ndarray,
) -> int:
    """List each slot that changes, once, with its new weight. `sums` starts at slot `first`."""
    last, count = len(updates) - 1, uint64(0)
    for k, update in enumerate(updates):
        prefetch(sums, (updates[min(k + _AHEAD, last)] >> 1) - first)
        sums[uint64((update >> 1) - first), _GRADIENT] += float32(1 - 2 * (update & 1))
    for k, update in enumerate(updates):
        prefetch(sums, (updates[min(k + _AHEAD, last)] >> 1) - first)
        slot = uint64((update >> 1) - first)
        gradient = sums[slot, _GRADIENT]
        sums[slot, _GRADIENT] = 0
        sums[slot, _SQUARES] += gradient * gradient
        change = gradient / np.sqrt(float32(1) + damping * sums[slot, _SQUARES])
        sums[slot, _WEIGHT] += change
        sums[slot, _LAG] += age * change
        changes[count, 0], changes[count, 1] = update >> 1, _rounded(sums[slot, _WEIGHT])
        count += uint64(gradient != 0)
    return count


@inner
def _put(table: np.ndarray, changes: np.ndarray) -> None:
    for k in range(len(changes)):
        prefetch(table, changes[min(k + _AHEAD, len(changes) - 1), 0])
        table[np.uint32(changes[k, 0])] = changes[k, 1]


@inner
def _average(sums: np.ndarray, lag: float, prune: float, table: np.ndarray) -> None:
    for slot in range(len(table)):
        weight = sums[slot, _WEIGHT] - lag * sums[slot, _LAG]
        table[slot] = _rounded(weight) * (abs(weight) > prune)


@inner
def _list_touched(sums: np.ndarray, touched: np.ndarray, listed: np.ndarray) -> int:
    count = uint64(0)
    for slot in range(len(sums)):
        touched[slot] = sums[slot, _SQUARES] != 0
        for column in range(_GRADIENT):
            listed[count, column] = sums[slot, column]
        count += uint64(touched[slot])
    return count
