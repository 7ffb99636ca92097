"""The ranks of a run, and the few verbs by which they combine their work."""

import contextlib
import socket
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import TypeVar

import numpy as np

from aiparse_hpc.errors import AiparseError, explaining_system_errors
from aiparse_hpc.parallel.meter import Meter

T = TypeVar("T")


class World:
    """A world of one process, which needs no MPI library. `MpiWorld` extends it to many.

    Every rank must call the same verbs in the same order. A result may be the argument itself.
    """

    rank = 0
    size = 1

    def __init__(self) -> None:
        self.meter = Meter()

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def sum(self, integers: np.ndarray) -> np.ndarray:
        """The sum over ranks. Floats are refused, since their sum depends on its order."""
        if integers.dtype.kind != "i":
            raise TypeError(f"only integers add exactly, not {integers.dtype}")
        return integers

    def minimum(self, values: np.ndarray) -> np.ndarray:
        """The least over ranks, element by element."""
        return values

    def concatenate(self, rows: np.ndarray, counts: Sequence[int] | np.ndarray) -> np.ndarray:
        """Every rank's rows, in rank order, on every rank. Rank r has `counts[r]` of them."""
        return rows

    def fill_in(self, rows: np.ndarray) -> None:
        """Each rank holds its equal share of the rows, in place. Afterwards it holds them all."""

    def exchange(
        self, rows: np.ndarray, counts: np.ndarray, into: np.ndarray, expected: np.ndarray
    ) -> np.ndarray:
        """Send the next `counts[r]` rows to each rank r, and return `expected[r]` rows from each.

        `into` is the space for the result.
        """
        return rows

    def deliver(self, values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`exchange`, where no rank knows what to expect. Also returns the counts that arrive."""
        return values, counts

    def broadcast(self, value: T | None) -> T:
        """The root's value, on every rank."""
        return value  # type: ignore[return-value]

    def gather(self, value: T) -> list[T]:
        """Every rank's value on the root; an empty list elsewhere."""
        return [value]

    def scatter(self, values: Sequence[T]) -> T:
        """Rank r receives the root's `values[r]`."""
        return values[0]

    def send_each(self, by_rank: dict[int, T]) -> dict[int, T]:
        """Send each value to its rank. Returns what arrives here, by sender and in rank order."""
        return by_rank

    def split(self, teams: int, adjacent: bool = False) -> "World":
        """The world of this rank's team. Rank r is in team r % teams, or with `adjacent` ranks."""
        return self

    @contextlib.contextmanager
    def ending_together(self) -> Iterator[None]:
        """If an exception leaves this block on some ranks only, end all of them."""
        yield

    def gather_rows(self, rows: np.ndarray) -> np.ndarray:
        """Every rank's rows, in rank order, on the root; no rows elsewhere."""
        return rows

    def gather_everywhere(self, value: T) -> list[T]:
        return self.broadcast(self.gather(value))

    def in_turn(self, values: Iterable[T]) -> Iterator[T]:
        """Every rank's values on the root, in rank order and one at a time; none elsewhere.

        Every rank must run through the result.
        """
        if self.is_root:
            yield from values
        for rank in range(1, self.size):
            mine = iter(values if rank == self.rank else ())
            while True:
                sent = list(islice(mine, 1))
                if not self.sum(np.array([len(sent)]))[0]:
                    break
                yield from self.send_each({0: sent[0]} if sent else {}).values()

    def hosts(self) -> dict[str, int]:
        """How many ranks run on each host."""
        return dict(Counter(self.gather_everywhere(socket.gethostname())))

    def by_node(self) -> tuple["World", "World"]:
        """The ranks of this one's node, and those that have its place on every node.

        Unless several nodes have equal runs of adjacent ranks, each rank counts as a node.
        """
        hosts = self.gather_everywhere(socket.gethostname())
        runs = [len(list(run)) for _, run in groupby(hosts)]
        if len(runs) == 1 or len(set(runs)) > 1:
            return World(), self
        return self.split(len(runs), adjacent=True), self.split(runs[0])

    def on_root(self, task: Callable[[], T], activity: str = "serial") -> T:
        """Run `task` on the root. Every rank gets its result, or raises its AiparseError."""
        outcome: tuple[T | None, AiparseError | None] = (None, None)
        if self.is_root:
            try:
                with self.meter.during(activity), explaining_system_errors():
                    outcome = (task(), None)
            except AiparseError as error:
                outcome = (None, error)
        result, failure = self.broadcast(outcome)
        if failure:
            failure.on_all_ranks = True
            raise failure
        return result  # type: ignore[return-value]

    def on_each(self, task: Callable[[], T]) -> T:
        """Run `task` on every rank. If it raises an AiparseError on any, all raise the first."""
        result, failure = None, None
        try:
            with explaining_system_errors():
                result = task()
        except AiparseError as error:
            failure = error
        if self.sum(np.array([int(failure is not None)]))[0]:
            first = next(filter(None, self.gather_everywhere(failure)))
            first.on_all_ranks = True
            raise first
        return result  # type: ignore[return-value]
