"""What the environment says about how this process was started. Needs no MPI library."""

import contextlib
import functools
import os
import sys
from pathlib import Path
from typing import Any

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
# SLURM_NTASKS is absent on purpose: a serial command inside an allocation has it too.
_SIZE_VARIABLES = (
    "PMI_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
_MPI_RANK_VARIABLES = (
    "PMI_RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
)
_LAUNCHERS = ("mpirun", "mpiexec", "prterun", "orterun")


def _first_number(variables: tuple[str, ...]) -> tuple[str, int] | None:
    values = ((name, os.environ.get(name, "")) for name in variables)
    return next(((name, int(value)) for name, value in values if value.isdecimal()), None)


def launched_copies() -> tuple[str, int] | None:
    """The variable, and its value, by which a launcher announces more than one copy."""
    found = _first_number(_SIZE_VARIABLES)
    return found if found and found[1] > 1 else None


def may_have_peers() -> bool:
    if _first_number(_SIZE_VARIABLES):
        return launched_copies() is not None
    return _first_number(_MPI_RANK_VARIABLES) is not None


def is_first_copy() -> bool:
    """Whether this copy is the one to speak, even before MPI starts or where it cannot."""
    found = _first_number((*_MPI_RANK_VARIABLES, "SLURM_PROCID"))
    return not may_have_peers() or found is None or found[1] == 0


def cores() -> set[int]:
    """Those that this process may use."""
    return os.sched_getaffinity(0) if sys.platform == "linux" else set(range(os.cpu_count() or 1))


def user_chose_threads() -> bool:
    return any(os.environ.get(name) for name in THREAD_VARIABLES[:-1])


def default_to_one_thread() -> None:
    """Call before NumPy is imported. Ranks already fill the cores; more threads only fight."""
    if not user_chose_threads():
        for name in THREAD_VARIABLES:
            os.environ[name] = os.environ.get(name) or "1"


def reaches_terminal(descriptor: int) -> bool:
    """A rank writes to its launcher, so what counts is where the launcher's own output goes."""
    process = Path("/proc", str(os.getppid()))
    with contextlib.suppress(OSError):
        for _ in range(2):  # MPICH puts one proxy between the launcher and the rank.
            if (process / "comm").read_text().startswith(_LAUNCHERS):
                target = os.readlink(process / "fd" / str(descriptor))
                return target.startswith(("/dev/pts/", "/dev/tty"))
            process = Path("/proc", (process / "stat").read_text().rpartition(")")[2].split()[1])
    return os.isatty(descriptor)


def limited_threads() -> contextlib.AbstractContextManager[object]:
    """`default_to_one_thread` for one call, in a program that has already loaded NumPy."""
    if user_chose_threads():
        return contextlib.nullcontext()
    return _thread_pools().limit(limits=1)


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
