"""A table of hashed weights that every rank reads, and of which each rank maintains a share.

For a slot whose gradient in step t is g (the times it is raised, less the times it is lowered):

    squares += g ** 2
    change   = g / sqrt(1 + damping * squares)      (AdaGrad; Duchi et al. 2011)
    weight  += change
    aged    += age(t) * change

The average of the weights over T steps is then weight - aged / age(T), with no pass over the table
before that (Daumé 2006). With age(t) = t all steps count alike; a higher power favours the last.

A slot's owner receives its updates, applies them and sends the result, so all hold the same table,
however many they are. A table may hold several models, which teams of ranks then learn apart.
"""

import math

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.casts import float32, uint64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.windows import prefetch
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.parallel.sharding import even_bounds, join_shares
from aiparse_hpc.parallel.world import World

# Scoring reads weights as int16 multiples of 1 / UNIT: the table is small and its sums are exact.
UNIT = 128
_LARGEST = np.iinfo(np.int16).max
# The columns of the owner's float32 sums, which have a row for each slot.
_WEIGHT, _SQUARES, _AGED, _GRADIENT = range(4)
# A row is prefetched so many updates before its use, since the sums far exceed the cache.
_AHEAD = 48


class SharedWeights:
    """Of the `models` that lie end to end in `table`, a rank keeps only its team's up to date.

    Teams exchange nothing between two averages, and each has less of the table in its caches.
    """

    def __init__(self, world: World, models: int, model_size: int) -> None:
        self._world, self.table = world, aligned_zeros((models * model_size,), np.int16)
        teams = math.gcd(models, world.size)
        self.team = world.split(teams, adjacent=True)
        first = world.rank // self.team.size * (models // teams)
        self.team_models = range(first, first + models // teams)
        # Where the slots of each of the team's ranks begin.
        bounds = first * model_size + even_bounds(len(self.table) // teams, self.team.size)
        self._own = slice(*bounds[self.team.rank : self.team.rank + 2].tolist())
        self._first_updates = (2 * bounds).astype(np.int32)
        self._sums = aligned_zeros((len(self.table[self._own]), 4))

    def update(self, updates: np.ndarray, age: float, damping: float) -> None:
        """One step, from the team's updates: 2 * slot to raise, 2 * slot + 1 to lower, as int32."""
        team = self.team
        if team.size > 1:
            ordered = np.sort(updates)
            counts = np.diff(np.searchsorted(ordered, self._first_updates))
            updates = team.deliver(ordered, counts)[0]
        changes = np.empty((len(updates), 2), np.int32)
        count = _apply(
            self._sums, self._own.start, updates, float32(age), float32(damping), changes
        )
        _put(self.table, join_shares(team, changes[:count]))

    def average(self, per_age: float, prune: float) -> np.ndarray:
        """A new table: each weight less `per_age` times `aged`, or 0 if that is within `prune`."""
        share = aligned_zeros((len(self._sums),), np.int16)
        _average(self._sums, float32(per_age), float32(prune), share)
        return join_shares(self._world, share)

    def start_from(self, table: np.ndarray, squares: float) -> None:
        """Begin with these weights. Those that are not 0 move as if they had seen `squares`."""
        self.table[:] = table
        self._sums[:, _WEIGHT] = table[self._own] / UNIT
        # A slot without squares counts as untouched, and a checkpoint would leave it out.
        self._sums[:, _SQUARES] = (table[self._own] != 0) * max(squares, 1)

    def state(self) -> Arrays:
        touched = self._sums[:, _SQUARES] != 0
        sums = self._sums[touched, :_GRADIENT]
        return {
            "touched": np.packbits(self._world.gather_rows(touched)),
            "sums": self._world.gather_rows(sums),
        }

    def restore(self, state: Arrays) -> None:
        """Every rank is given the whole `state`."""
        touched = np.unpackbits(state["touched"], count=len(self.table)).view(bool)
        mine, first = touched[self._own], np.count_nonzero(touched[: self._own.start])
        self._sums[:] = 0
        self._sums[mine, :_GRADIENT] = state["sums"][first:][: np.count_nonzero(mine)]
        self.table[:] = self.average(0, 0)


@inner
def _rounded(weight: float) -> int:
    """Return a weight in units of 1 / UNIT, clipped to the range of int16."""
    return int(np.rint(min(max(weight * float32(UNIT), float32(-_LARGEST)), float32(_LARGEST))))


@inner
def _apply(
    sums: np.ndarray,
    first: int,
    updates: np.ndarray,
    age: float,
    damping: float,
    changes: np.ndarray,
) -> int:
    """Take one step, and list each slot that changes, once, with its new weight. Count them.

    `sums` starts at slot `first`. A slot's first update applies its whole gradient and clears it.
    """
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
        sums[slot, _AGED] += age * change
        changes[count, 0], changes[count, 1] = update >> 1, _rounded(sums[slot, _WEIGHT])
        count += uint64(gradient != 0)
    return count


@inner
def _put(table: np.ndarray, changes: np.ndarray) -> None:
    """Store the new weights. A row of `changes` is a slot and its weight."""
    for k in range(len(changes)):
        table[np.uint32(changes[k, 0])] = changes[k, 1]


@inner
def _average(sums: np.ndarray, per_age: float, prune: float, table: np.ndarray) -> None:
    """Fill `table` with the averaged weights of the slots in `sums`."""
    for slot in range(len(table)):
        weight = sums[slot, _WEIGHT] - per_age * sums[slot, _AGED]
        table[slot] = _rounded(weight) * (abs(weight) > prune)
