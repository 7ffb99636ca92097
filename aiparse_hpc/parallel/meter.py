"""Where a rank's time goes."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator

from aiparse_hpc.locks import seconds_waited


class Meter:
    """Seconds of wall and CPU time by activity, with the bytes and messages sent."""

    ACTIVITIES = ("compute", "serial", "checkpoint", "communication", "waiting")

    def __init__(self) -> None:
        self._totals: defaultdict[str, float] = defaultdict(int)
        self._activity = "compute"
        self._wall, self._cpu = time.perf_counter(), time.thread_time()
        self._locked_out = seconds_waited()

    def _switch(self, activity: str) -> None:
        wall, cpu = time.perf_counter(), time.thread_time()
        # Any activity may call a kernel, and then sleep until another rank has compiled it.
        asleep, self._locked_out = seconds_waited() - self._locked_out, seconds_waited()
        self._totals["waiting_seconds"] += asleep
        self._totals[f"{self._activity}_seconds"] += wall - self._wall - asleep
        self._totals[f"{self._activity}_cpu_seconds"] += cpu - self._cpu
        self._activity, self._wall, self._cpu = activity, wall, cpu

    @contextlib.contextmanager
    def during(self, activity: str) -> Iterator[None]:
        outer = self._activity
        self._switch(activity)
        try:
            yield
        finally:
            self._switch(outer)

    def sent(self, size: int, messages: int) -> None:
        self._totals["bytes_sent"] += size
        self._totals["messages"] += messages

    def take(self) -> dict[str, float]:
        """The totals since the last call."""
        self._switch(self._activity)
        times = [
            f"{name}_{clock}" for name in self.ACTIVITIES for clock in ("seconds", "cpu_seconds")
        ]
        taken = {key: round(self._totals[key], 4) for key in [*times, "bytes_sent", "messages"]}
        self._totals.clear()
        return taken
