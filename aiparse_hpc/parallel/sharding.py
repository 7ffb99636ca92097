"""Dividing work among ranks, and adding the results exactly."""

import contextlib
import time
from collections.abc import Iterator

import numpy as np

from aiparse_hpc.parallel.world import World

# One unit of a fixed-point sum is 2**-22. An int64 then holds totals up to 2e12: for ten billion
# tokens, 220 a token, where the floors of an HMM keep a token's loss below 60.
FIXED_ONE = float(1 << 22)
# Comparing the ranks' speeds takes a message, so it is done once in this many batches.
_REVIEW_BATCHES = 8
# The time of a job that the ranks of a team share, against that of a perfect division.
_SHARING_COST = 1.2


def even_bounds(items: int, parts: int) -> np.ndarray:
    """Part p takes items `bounds[p]` up to `bounds[p + 1]`."""
    return np.arange(parts + 1) * items // parts


def balanced_bounds(costs: np.ndarray, parts: int) -> np.ndarray:
    """Like `even_bounds`, but the parts have nearly equal cost. Some may be empty."""
    return _cut(costs, np.arange(1, parts), parts)


def _cut(costs: np.ndarray, cuts: np.ndarray, whole: float) -> np.ndarray:
    """The bounds of parts that end where the cost so far is `cuts / whole` of the total."""
    ends = np.cumsum(costs, dtype=np.float64)
    targets = cuts * (ends[-1] if len(ends) else 0) / whole
    return np.concatenate([[0], np.searchsorted(ends - costs / 2, targets), [len(costs)]])


def my_sentences(world: World, costs: np.ndarray) -> np.ndarray:
    """The numbers of this rank's sentences, when all ranks take nearly equal costs."""
    return np.arange(*balanced_bounds(costs, world.size)[world.rank : world.rank + 2])


def join_shares(world: World, rows: np.ndarray) -> np.ndarray:
    """Every rank's rows, in rank order, on every rank."""
    counts = np.zeros(world.size, np.int64)
    counts[world.rank] = len(rows)
    return world.concatenate(rows, world.sum(counts))


class Pace:
    """Divides batch after batch by the ranks' recent speeds, for work that any division suits.

    Cores differ, if only by what else uses their cache, and a batch waits for the slowest.
    """

    def __init__(self, world: World) -> None:
        self._world, self._batches = world, 0
        # Each rank's cost and nanoseconds: since the last review, and fading before that.
        self._new, self._past = np.zeros((2, world.size), np.int64), np.zeros((2, world.size))
        self._ends = np.arange(1.0, world.size + 1)

    @contextlib.contextmanager
    def share(self, costs: np.ndarray) -> Iterator[slice]:
        """This rank's items, which it works on within the block. Every rank must enter it."""
        rank = self._world.rank
        if self._world.size == 1:
            yield slice(None)
            return
        mine = slice(*_cut(costs, self._ends[:-1], self._ends[-1])[rank : rank + 2].tolist())
        start = time.thread_time_ns()
        yield mine
        self._new[:, rank] += int(costs[mine].sum()), time.thread_time_ns() - start
        self._batches += 1
        if self._batches % _REVIEW_BATCHES == 0:
            self._review()

    def _review(self) -> None:
        self._past = self._past / 2 + self._world.sum(self._new)
        self._new[:] = 0
        # The mean is mixed in, so that a rank that has had little work gets an ordinary share.
        cost, nanoseconds = self._past + self._past.mean(1, keepdims=True) / 8 + 1
        self._ends = np.cumsum(cost / nanoseconds)


def count_teams(jobs: int, ranks: int) -> int:
    """How many teams finish equal jobs soonest, when the ranks of a team share each job."""

    def duration(teams: int) -> float:
        members = ranks // teams
        return -(-jobs // teams) / members * (1.0 if teams == ranks else _SHARING_COST)

    return min(range(min(jobs, ranks), 0, -1), key=duration)
