"""Why a run stops early. A rank only takes note; the ranks agree at the next step."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from types import FrameType

from aiparse_hpc.parallel.launcher import launchers

SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
CANCELLED, OUT_OF_TIME, _ORPHANED = "cancel", "walltime", "launcher exit"
# Where ranks differ, the first of these is the run's reason.
REASONS = (CANCELLED, *(number.name for number in SIGNALS), OUT_OF_TIME, _ORPHANED)
_WATCH_SECONDS = 0.2


class Stopper:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.signal = 0
        self._longest_step = self._longest_save = 0.0
        self._launchers, self._watched = launchers(), self.started

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT == self.signal:
            raise KeyboardInterrupt  # A second Ctrl-C does not wait for the step to end.
        self.signal = number

    def listen(self) -> None:
        for number in SIGNALS:
            signal.signal(number, self._note)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        handlers = {number: signal.getsignal(number) for number in SIGNALS}
        self.listen()
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def note_step(self, seconds: float) -> None:
        self._longest_step = max(self._longest_step, seconds)

    def note_save(self, seconds: float) -> None:
        self._longest_save = max(self._longest_save, seconds)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def reason(self, walltime: float | None) -> str:
        """One of REASONS, or nothing if this rank may go on."""
        if self.signal:
            return signal.Signals(self.signal).name
        if self._is_out_of_time(walltime):
            return OUT_OF_TIME
        return _ORPHANED if self._is_orphaned() else ""

    def _is_orphaned(self) -> bool:
        """Intel's mpirun is a shell script, which dies of a signal without passing it on."""
        if not self._launchers or time.monotonic() - self._watched < _WATCH_SECONDS:
            return False
        self._watched = time.monotonic()
        return launchers() != self._launchers

    def _is_out_of_time(self, walltime: float | None) -> bool:
        """Whether one more step and a checkpoint might not fit."""
        if walltime is None:
            return False
        # The margin covers the launcher's start-up and a first checkpoint of unknown cost.
        margin = min(60.0, 1 + 0.03 * walltime)
        return self.elapsed + 2 * (self._longest_step + self._longest_save) + margin >= walltime
