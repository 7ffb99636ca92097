"""One live job per run folder, on file systems with or without locks.

The holder rewrites a counter in its lease file every second. A newcomer watches that counter, so
the hosts' clocks need not agree. Where locks work, a newcomer on the same host has its answer at
once. Taking over means creating the next numbered file, which only one contender can do.

With each beat the holder also looks for a request to stop, which thus needs no signal and no help
from a launcher.
"""

import contextlib
import fcntl
import json
import math
import os
import secrets
import socket
import threading
import time
from pathlib import Path
from typing import Any

from aiparse_hpc.errors import AiparseError, InputError

BEAT_SECONDS = 1.0
SILENCE_SECONDS = 20.0
# The ranks of a killed launcher can outlive it for a moment.
_DYING_SECONDS = 2.0
_PREFIX = ".lease."
_STOP = f"{_PREFIX}stop"


class Lease:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        while True:
            older = _leases(folder)
            if older:
                _wait_until_dead(older[-1])
            self._path = folder / f"{_PREFIX}{_number(older[-1]) + 1 if older else 1}"
            with contextlib.suppress(FileExistsError):
                self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
                break
        self._holder = {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "token": secrets.token_hex(8),
            "locked": _try_lock(self._descriptor) is True,
            "beat": 0,
        }
        (folder / _STOP).unlink(missing_ok=True)  # It was meant for an earlier holder.
        self.stop_request = ""
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._keep_beating, daemon=True)
        self._heart.start()
        try:
            self._beat()
        except OSError:
            self.release()
            raise
        for path in older:
            path.unlink(missing_ok=True)

    def _beat(self) -> None:
        # In place and at a fixed length, so that it goes on working on a full disk.
        self._holder["beat"] = time.monotonic_ns()
        os.pwrite(self._descriptor, json.dumps(self._holder).ljust(512).encode(), 0)

    def _keep_beating(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with contextlib.suppress(OSError):
                self._beat()
                os.fsync(self._descriptor)  # NFS would otherwise keep the write to itself.
            with contextlib.suppress(OSError):
                self.stop_request = (self._folder / _STOP).read_text()

    @property
    def held(self) -> bool:
        ours = _read(self._path).get("token") == self._holder["token"]
        return ours and _leases(self._folder)[-1:] == [self._path]

    def check(self) -> None:
        """Call before writing: a job that was suspended for long may have been taken for dead."""
        if not self.held:
            raise AiparseError(f"{self._folder} was removed or taken over by another job")

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        if _read(self._path).get("token") in (self._holder["token"], None):
            self._path.unlink(missing_ok=True)
            (self._folder / _STOP).unlink(missing_ok=True)
        os.close(self._descriptor)


def silence(folder: Path, *others: Path) -> float:
    """Seconds by this host's clock since the last beat, or since one of the `others` changed."""
    times = [-math.inf]
    for path in [*others, *_leases(folder)]:
        with contextlib.suppress(OSError):
            times.append(path.stat().st_mtime)
    return time.time() - max(times)


def is_in_use(folder: Path) -> bool:
    """A quick guess, which takes and changes nothing."""
    for path in _leases(folder)[-1:]:
        if (alive := _is_alive(path, _read(path))) is not None:
            return alive
    return silence(folder) < SILENCE_SECONDS


def request_stop(folder: Path, reason: str) -> bool:
    """Ask the folder's holder to stop with a checkpoint. Returns whether there is one."""
    if in_use := is_in_use(folder):
        with contextlib.suppress(FileExistsError), (folder / _STOP).open("x") as stream:
            stream.write(reason)
    return in_use


def _leases(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{_PREFIX}[0-9]*"), key=_number)


def _number(path: Path) -> int:
    digits = path.name.removeprefix(_PREFIX)
    return int(digits) if digits.isdecimal() else 0


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def _try_lock(descriptor: int) -> bool | None:
    """None where the file system has no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True


def _is_alive(path: Path, holder: dict[str, Any]) -> bool | None:
    """By the holder's lock, or None. Some file systems keep their locks to each host."""
    if not holder.get("locked") or holder["host"] != socket.gethostname():
        return None
    try:
        with path.open("r+b") as file:
            free = _try_lock(file.fileno())
    except OSError:
        return None
    return None if free is None else not free


def _wait_until_dead(path: Path) -> None:
    start, first = time.monotonic(), _read(path)
    while path.exists():
        holder, waited = _read(path), time.monotonic() - start
        first = first or holder
        alive = _is_alive(path, holder)
        if (alive and waited > _DYING_SECONDS) or (alive is None and holder and holder != first):
            raise InputError(
                f"{path.parent} is in use by a live job (process {holder['pid']} on "
                f"{holder['host']}); stop that job, or set another `output`"
            )
        if alive is False or waited > SILENCE_SECONDS:
            return
        time.sleep(0.1)
