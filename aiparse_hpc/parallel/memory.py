"""Whether a run fits in the memory that its ranks have."""

import contextlib
import math
import os
import resource
import socket
from pathlib import Path
from typing import NamedTuple

from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.world import World

GIGABYTE = 1 << 30
# Where each version of Linux's control groups keeps a limit, by the name of its controller.
_GROUP_LIMITS = {
    "": "/sys/fs/cgroup{}/memory.max",
    "memory": "/sys/fs/cgroup/memory{}/memory.limit_in_bytes",
}


class MemoryNeed(NamedTuple):
    """A run's estimated peak in bytes: on each rank, and on the root besides."""

    each: float = 0
    root: float = 0
    # What to change if that is too much.
    advice: str = ""

    def on_first_node(self, ranks: int) -> float:
        return self.root + ranks * self.each


def node_memory() -> float:
    """What this host has, or what its container or the scheduler grants if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            for level in (Path(group), *Path(group).parents):
                with contextlib.suppress(KeyError, OSError, ValueError):
                    limits.append(int(Path(_GROUP_LIMITS[controller].format(level)).read_text()))
    return min(limits)


def process_memory() -> float:
    """What `ulimit` allows this process."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min(math.inf if limit == resource.RLIM_INFINITY else limit for limit in limits)


def require_memory(world: World, need: MemoryNeed, hosts: dict[str, int]) -> None:
    """Refuse, on every rank, a run that does not fit on some host."""

    def check() -> None:
        host, extra = socket.gethostname(), need.root * world.is_root
        for needed, limit, where in (
            (extra + need.each * hosts[host], node_memory(), f"on {host}, which grants"),
            (extra + need.each, process_memory(), "in one process, for which ulimit allows"),
        ):
            if needed > limit:
                raise InputError(
                    f"this run needs about {needed / GIGABYTE:.1f} GB of memory {where} "
                    f"{limit / GIGABYTE:.1f} GB. {need.advice}"
                )

    world.on_each(check)
