"""World over MPI. The only module that imports mpi4py."""

import contextlib
import math
import os
import pickle
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from aiparse_hpc.errors import AiparseError, InputError, explaining_system_errors
from aiparse_hpc.parallel.launcher import cores, launched_copies
from aiparse_hpc.parallel.meter import Meter
from aiparse_hpc.parallel.world import World

T = TypeVar("T")

# Counts are 32-bit in MPI 3, so a long message goes in slices.
_SLICE_BYTES = 1 << 30
_SHORT_BYTES = 1 << 16
# How long a rank that has a core of its own waits for others before it sleeps.
_SPIN_SECONDS = 0.02
_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.0003, 0.005
_DATA, _FAILURE = range(2)
_ABORT_SECONDS = 30


def connect() -> World:
    import mpi4py

    mpi4py.rc.thread_level = "funneled"  # Spares MPI its locks: one thread communicates.
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"started by an MPI launcher, but no MPI library loads ({str(error).splitlines()[0]}). "
            "Load your site's MPI module or, on a laptop, install the `mpich` extra"
        ) from None
    if MPI.COMM_WORLD.size > 1:
        return _join(MPI)
    if announced := launched_copies():
        raise InputError(
            f"{announced[1]} copies were launched ({announced[0]}={announced[1]}), but each "
            f"believes it is rank 0 of 1: the launcher does not match {MPI.get_vendor()[0]}, the "
            "MPI library in use. Use that library's own mpirun, or srun with --mpi=pmi2 (MPICH) "
            "or --mpi=pmix (Open MPI)"
        )
    return World()


def _join(mpi: Any) -> World:
    """Blocking calls are avoided here too: each costs a second where ranks outnumber cores."""
    comm, request = mpi.COMM_WORLD.Idup()
    _wait(mpi, [request], patience=0)
    host, meter = socket.gethostname(), Meter()
    everyone = MpiWorld(mpi, comm, True, meter).gather_everywhere((host, cores()))
    neighbours = [own for name, own in everyone if name == host]
    return MpiWorld(mpi, comm, len(neighbours) > len(set().union(*neighbours)), meter)


def _wait(mpi: Any, requests: list[Any], patience: float) -> None:
    """Poll, yielding the core for the first `patience` seconds and sleeping after that."""
    start = time.perf_counter()
    while not mpi.Request.Testall(requests):
        waited = time.perf_counter() - start
        if waited < patience:
            os.sched_yield()
        else:
            time.sleep(min(max(waited / 64, _SHORTEST_SLEEP), _LONGEST_SLEEP))


class MpiWorld(World):
    """Every call is non-blocking and polled, because a blocked MPI rank spins on its core."""

    def __init__(self, mpi: Any, comm: Any, crowded: bool, meter: Meter) -> None:
        self._mpi, self._comm, self._crowded = mpi, comm, crowded
        self.meter = meter
        self.rank, self.size = comm.rank, comm.size
        self._rounds = math.ceil(math.log2(self.size))

    def _await_others(self, requests: list[Any]) -> None:
        with self.meter.during("waiting"):
            _wait(self._mpi, requests, 0 if self._crowded else _SPIN_SECONDS)

    def _meet(self) -> None:
        self._await_others([self._comm.Ibarrier()])
        self.meter.sent(0, self._rounds)

    def _transfer(self, start: Callable[[], list[Any]], size: int, messages: int) -> None:
        """For ranks that have met. Nobody sleeps, since each poll moves only a few kilobytes."""
        with self.meter.during("communication"):
            _wait(self._mpi, start(), math.inf)
        self.meter.sent(size, messages)

    def _combine(self, start: Callable[[], Any], result: np.ndarray, sent: int) -> np.ndarray:
        """A short collective costs no more than meeting would, and counts as waiting."""
        if result.nbytes > _SHORT_BYTES:
            self._meet()
            self._transfer(lambda: [start()], sent, self._rounds)
        else:
            self._await_others([start()])
            self.meter.sent(sent, self._rounds)
        return result

    def sum(self, integers: np.ndarray) -> np.ndarray:
        return self._reduce(super().sum(integers), self._mpi.SUM)

    def minimum(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(values, self._mpi.MIN)

    def _reduce(self, values: np.ndarray, operation: Any) -> np.ndarray:
        mine = np.ascontiguousarray(values)
        total = np.empty_like(mine)
        # Metered as recursive doubling, MPI's method for short arrays.
        sent = mine.nbytes * self._rounds
        return self._combine(lambda: self._comm.Iallreduce(mine, total, operation), total, sent)

    def concatenate(self, rows: np.ndarray, counts: Sequence[int] | np.ndarray) -> np.ndarray:
        mine = np.ascontiguousarray(rows)
        whole = np.empty((int(np.sum(counts)), *rows.shape[1:]), rows.dtype)
        sizes = np.asarray(counts) * math.prod(rows.shape[1:])
        sent = whole.nbytes - mine.nbytes
        return self._combine(lambda: self._comm.Iallgatherv(mine, [whole, sizes]), whole, sent)

    def fill_in(self, rows: np.ndarray) -> None:
        sent = rows.nbytes - rows.nbytes // self.size
        self._combine(lambda: self._comm.Iallgather(self._mpi.IN_PLACE, rows), rows, sent)

    def exchange(
        self, rows: np.ndarray, counts: np.ndarray, into: np.ndarray, expected: np.ndarray
    ) -> np.ndarray:
        self._meet()
        return self._swap(rows, counts, into, expected)

    def deliver(self, values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = np.empty_like(counts)
        self._await_others([self._comm.Ialltoall(counts, expected)])
        self.meter.sent(counts.nbytes, self._rounds)
        into = np.empty(expected.sum(), values.dtype)
        return self._swap(values, counts, into, expected), expected

    def _swap(
        self, rows: np.ndarray, counts: np.ndarray, into: np.ndarray, expected: np.ndarray
    ) -> np.ndarray:
        width = math.prod(rows.shape[1:])
        outgoing, incoming = [rows, counts * width], [into, expected * width]
        own = int(counts[self.rank])
        self._transfer(
            lambda: [self._comm.Ialltoallv(outgoing, incoming)],
            (len(rows) - own) * width * rows.itemsize,
            int(np.count_nonzero(counts)) - (own > 0),
        )
        return into

    def broadcast(self, value: T | None) -> T:
        payload = _pack(value) if self.is_root else None
        size = np.array([0 if payload is None else len(payload)])
        self._await_others([self._comm.Ibcast(size)])
        buffer = np.empty(size[0], np.uint8) if payload is None else payload
        # Each receiver is charged for one copy, as in a broadcast tree.
        for part in _slices(buffer):
            self._combine(partial(self._comm.Ibcast, part), part, 0 if self.is_root else len(part))
        return value if self.is_root else pickle.loads(buffer.data)  # type: ignore[return-value]

    def gather(self, value: T) -> list[T]:
        return list(self.send_each({0: value}).values())

    def gather_rows(self, rows: np.ndarray) -> np.ndarray:
        mine, counts = np.ascontiguousarray(rows), np.zeros(self.size, np.int64)
        counts[self.rank] = len(mine)
        counts = self.sum(counts)
        whole = np.empty((counts.sum() if self.is_root else 0, *rows.shape[1:]), rows.dtype)
        shares = np.split(whole, np.cumsum(counts)[:-1])
        if self.is_root:
            shares[0][...] = mine
            self._post({rank: _bytes(shares[rank]) for rank in range(1, self.size)}, {})
        else:
            self._post({}, {0: _bytes(mine)})
        return whole

    def scatter(self, values: Sequence[T]) -> T:
        return self.send_each(dict(enumerate(values)) if self.is_root else {})[0]

    def send_each(self, by_rank: dict[int, T]) -> dict[int, T]:
        outgoing = {rank: _pack(value) for rank, value in by_rank.items() if rank != self.rank}
        sizes = np.array([len(outgoing.get(rank, ())) for rank in range(self.size)])
        expected = np.empty_like(sizes)
        self._await_others([self._comm.Ialltoall(sizes, expected)])
        incoming = {rank: np.empty(size, np.uint8) for rank, size in enumerate(expected) if size}
        self.meter.sent(0, self._rounds)
        self._post(incoming, outgoing)
        arrived = {rank: pickle.loads(buffer.data) for rank, buffer in incoming.items()}
        if self.rank in by_rank:
            arrived[self.rank] = by_rank[self.rank]
        return dict(sorted(arrived.items()))

    def _post(self, incoming: dict[int, np.ndarray], outgoing: dict[int, np.ndarray]) -> None:
        """Receive and send bytes, by rank, among ranks that have met."""

        def start() -> list[Any]:
            return [
                post(part, rank, _DATA)
                for post, buffers in ((self._comm.Irecv, incoming), (self._comm.Isend, outgoing))
                for rank, buffer in buffers.items()
                for part in _slices(buffer)
            ]

        self._transfer(start, sum(map(len, outgoing.values())), len(outgoing))

    def split(self, teams: int, adjacent: bool = False) -> World:
        if teams == 1:
            return self
        if teams >= self.size:
            return World()
        team = self.rank * teams // self.size if adjacent else self.rank % teams
        self._meet()
        with self.meter.during("communication"):
            comm = self._comm.Split(team, self.rank)
        return MpiWorld(self._mpi, comm, self._crowded, self.meter) if comm.size > 1 else World()

    def _wait_for_turn_to_fail(self) -> None:
        """If many ranks fail alike, the lowest speaks. It says so, as an abort can take seconds."""
        turn = time.monotonic() + 0.5 * math.log2(1 + self.rank)
        while not self._comm.Iprobe(tag=_FAILURE) and time.monotonic() < turn:
            time.sleep(_LONGEST_SLEEP)
        if self._comm.Iprobe(tag=_FAILURE):
            time.sleep(_ABORT_SECONDS)
        others = (rank for rank in range(self.size) if rank != self.rank)
        self._mpi.Request.Testall([self._comm.Isend(b"", rank, _FAILURE) for rank in others])

    @contextlib.contextmanager
    def ending_together(self) -> Iterator[None]:
        try:
            with explaining_system_errors():
                yield
        except BaseException as error:
            if isinstance(error, AiparseError) and error.on_all_ranks:
                raise
            self._wait_for_turn_to_fail()
            explained = isinstance(error, AiparseError)
            message = f"{error}\n" if explained else traceback.format_exc()
            print(f"error on rank {self.rank}: {message}", end="", file=sys.stderr, flush=True)
            time.sleep(0.1)  # The launcher drops what it has not yet forwarded.
            self._comm.Abort(getattr(error, "exit_status", 1))


def _pack(value: Any) -> np.ndarray:
    return np.frombuffer(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _slices(buffer: np.ndarray) -> list[np.ndarray]:
    return [buffer[start : start + _SLICE_BYTES] for start in range(0, len(buffer), _SLICE_BYTES)]
