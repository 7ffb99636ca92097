"""The world that this process belongs to."""

import functools
import sys

from aiparse_hpc.parallel.launcher import may_have_peers
from aiparse_hpc.parallel.world import World


@functools.cache
def current_world() -> World:
    """The ranks that were launched together with this process."""
    if not may_have_peers() and "mpi4py.MPI" not in sys.modules:
        return World()
    from aiparse_hpc.parallel.mpi import connect

    return connect()
