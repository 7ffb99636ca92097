"""Letting one process at a time do something."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path

_seconds_waited = 0.0


@contextlib.contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Wait for the lock on a file, and hold it. Where there are no locks, go ahead at once."""
    global _seconds_waited
    with contextlib.ExitStack() as stack:
        began = time.perf_counter()
        with contextlib.suppress(OSError):
            fcntl.flock(stack.enter_context(path.open("a")), fcntl.LOCK_EX)
        _seconds_waited += time.perf_counter() - began
        yield


def seconds_waited() -> float:
    """How long this process has waited for locks so far."""
    return _seconds_waited
