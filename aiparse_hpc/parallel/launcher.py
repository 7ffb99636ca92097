"""What the environment says about how this process was started. Needs no MPI library."""

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Iterator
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
# What a launcher starts on each node, to start the ranks there.
_PROXIES = ("hydra_pmi_proxy", "orted", "prted", "mpispawn")
_CPU_FOLDER = Path("/sys/devices/system/cpu")


def _ancestors() -> Iterator[tuple[Path, str]]:
    """The folder under /proc and the name, less any suffix, of the parent, its parent and so on."""
    process = Path("/proc", str(os.getppid()))
    with contextlib.suppress(OSError):
        while True:
            head, _, tail = (process / "stat").read_text(errors="replace").rpartition(")")
            yield process, head.partition("(")[2].partition(".")[0]
            process = Path("/proc", tail.split()[1])


def _is_terminal(process: Path, descriptor: int) -> bool:
    with contextlib.suppress(OSError):
        return os.readlink(process / "fd" / str(descriptor)).startswith(("/dev/pts/", "/dev/tty"))
    return False


def launchers() -> list[Path]:
    """The launchers' processes above this one, nearest first. One that ends drops out."""
    return [process for process, name in _ancestors() if name in _LAUNCHERS]


def _is_typed_in_srun_shell() -> bool:
    """After `srun -n 4 --pty bash`, a serial command inherits variables that describe the shell."""
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    above = list(_ancestors())
    in_step = list(itertools.takewhile(lambda ancestor: ancestor[1] != "slurmstepd", above))
    if not in_step or any(name in _LAUNCHERS + _PROXIES for _, name in in_step):
        return False
    # The tasks of a further srun inherit SLURM_PTY_PORT too, but not the terminal.
    return in_step == above or _is_terminal(in_step[-1][0], 0)


def _first_number(variables: tuple[str, ...]) -> tuple[str, int] | None:
    if _is_typed_in_srun_shell():
        return None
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


def physical_cores() -> int:
    """How many of `cores` are left when the hardware threads of one core count once."""
    try:
        lists = [_CPU_FOLDER / f"cpu{cpu}/topology/thread_siblings_list" for cpu in cores()]
        return len({path.read_text() for path in lists})
    except OSError:
        return len(cores())


def _chosen_threads(name: str) -> str:
    value = os.environ.get(name, "")
    # OpenPBS sets both of these in every job, by default to all the cores of the node.
    is_from_pbs = name == "OMP_NUM_THREADS" and "PBS_JOBID" in os.environ
    return "" if is_from_pbs and value == os.environ.get("NCPUS") else value


def user_chose_threads() -> bool:
    return any(map(_chosen_threads, THREAD_VARIABLES[:-1]))


def default_to_one_thread() -> None:
    """Call before NumPy is imported. Ranks already fill the cores; more threads only fight."""
    if not user_chose_threads():
        for name in THREAD_VARIABLES:
            os.environ[name] = _chosen_threads(name) or "1"


def reaches_terminal(descriptor: int) -> bool:
    """A rank writes to its launcher, so what counts is where the launcher's own output goes."""
    above = launchers()
    return _is_terminal(above[0], descriptor) if above else os.isatty(descriptor)


def limited_threads() -> contextlib.AbstractContextManager[object]:
    """`default_to_one_thread` for one call, in a program that has already loaded NumPy."""
    if user_chose_threads():
        return contextlib.nullcontext()
    return _thread_pools().limit(limits=1)


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
