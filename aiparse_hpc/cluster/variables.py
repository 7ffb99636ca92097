"""The variables that steer a job, and how they reach it."""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.allocation import granted_slots
from aiparse_hpc.parallel.launcher import THREAD_VARIABLES

ARGS, RANKS, LAUNCHER = "AIPARSE_ARGS", "AIPARSE_RANKS", "AIPARSE_LAUNCHER"
TASK = "AIPARSE_TASK"
# Set in a PBS job that was queued ahead, in case the run should need it.
CONTINUED = "AIPARSE_CONTINUED"
OVERWRITE = "--overwrite"
# These say which run a job trains, which its script has settled, or describe the submitter's job.
_OF_ONE_JOB = re.compile(rf"{ARGS}|{TASK}|{CONTINUED}|(SLURM_(RESTART|ARRAY|STEP|PTY)|PMIX?)_\w+")
# PBS, and ssh between nodes, start from a bare environment. Passing on the whole of it would put
# secrets where others can read them, so only what configures this program and its libraries goes.
_CARRIED = re.compile(
    r"(AIPARSE|NUMBA|OMP|OPENBLAS|MKL|HDF5|MPI4PY|OMPI_MCA|I_MPI|MPIR_CVAR|FI|UCX)_\w+"
    r"|LD_LIBRARY_PATH|PYTHONPATH|XDG_CACHE_HOME|HF_(HOME|HUB_CACHE|HUB_OFFLINE)"
)


def bin_folder() -> Path:
    """Where this environment's commands are."""
    started = Path(sys.argv[0]).absolute().parent
    return started if (started / "aiparse").is_file() else Path(sys.executable).parent


def words(name: str) -> list[str]:
    """Split as a shell would, quotes included, but with nothing expanded."""
    try:
        return shlex.split(os.environ.get(name, ""))
    except ValueError as error:
        raise InputError(f"{name}={os.environ[name]}: {str(error).lower()}") from None


def with_arguments(given: Sequence[str]) -> tuple[list[str], bool]:
    """`given` and AIPARSE_ARGS without --overwrite, and whether that was among them."""
    joined = [*given, *words(ARGS)]
    return [word for word in joined if word != OVERWRITE], OVERWRITE in joined


def inheritable() -> dict[str, str]:
    """The environment, less what holds for this process alone."""
    is_default = all(os.environ.get(name) == "1" for name in THREAD_VARIABLES)
    dropped = [*filter(_OF_ONE_JOB.fullmatch, os.environ), *THREAD_VARIABLES * is_default]
    return {name: value for name, value in os.environ.items() if name not in dropped}


def carried(*others: str) -> dict[str, str]:
    """The variables that a job takes from its submitter, and a rank from its job."""
    names = [*filter(_CARRIED.fullmatch, inheritable()), *others]
    return {name: os.environ[name] for name in sorted(names) if name in os.environ}


def exports(values: Mapping[str, str]) -> str:
    """Lines for a script. `qsub -v` would do, but every qsub mangles commas and quotes."""
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in values.items())


def launcher() -> list[str]:
    """The words before `-n RANKS`. An MPI wheel shadows the site's library, so its mpirun leads."""
    wheel = Path(sys.executable).with_name("mpirun")
    shadows = wheel.exists() and not os.environ.get("MPI4PY_LIBMPI")
    return words(LAUNCHER) or [str(wheel) if shadows else "mpirun"]


def launch(
    launcher: Sequence[str], ranks: int, command: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The words and the environment that start `command` on the job's nodes."""
    # Only an Open MPI without PBS support needs the node file. Other launchers find it themselves.
    settings = {}
    if nodes := os.environ.get("PBS_NODEFILE"):
        settings["default_hostfile"] = nodes
        if len(granted_slots()) > 1:
            settings["set_default_slots"] = "1"  # It would fill a node that is listed only once.
            passed = carried(*THREAD_VARIABLES).items()  # It reaches the other nodes through ssh.
            command = ["env", *(f"{name}={value}" for name, value in passed), *command]
    prefixes = ("OMPI_MCA_orte", "PRTE_MCA_prte")  # Versions 4 and 5.
    defaults = {f"{prefix}_{key}": settings[key] for prefix in prefixes for key in settings}
    return [*launcher, "-n", str(ranks), *command], defaults | dict(os.environ)
