"""The AIPARSE_* variables that steer a job, and how they pass through `qsub -v`."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from aiparse_hpc.errors import InputError

ARGS, RANKS, LAUNCHER = "AIPARSE_ARGS", "AIPARSE_RANKS", "AIPARSE_LAUNCHER"
TASK, BIN = "AIPARSE_TASK", "AIPARSE_BIN"
# Set in a PBS job that continues another. Slurm keeps its own count of requeues.
CONTINUED = "AIPARSE_CONTINUED"
OVERWRITE = "--overwrite"
_ENCODED = "url:"


def bin_folder() -> Path:
    """Where this environment's commands are."""
    started = Path(sys.argv[0]).absolute().parent
    return started if (started / "aiparse").is_file() else Path(sys.executable).parent


def read(name: str) -> str:
    value = os.environ.get(name, "")
    if value.startswith(_ENCODED):
        return unquote(value.removeprefix(_ENCODED), errors="surrogateescape")
    return value


def words(name: str) -> list[str]:
    """Split as a shell would, quotes included, but with nothing expanded."""
    try:
        return shlex.split(read(name))
    except ValueError as error:
        raise InputError(f"{name}={read(name)}: {str(error).lower()}") from None


def with_arguments(given: Sequence[str]) -> tuple[list[str], bool]:
    """`given` and AIPARSE_ARGS without --overwrite, and whether that was among them."""
    joined = [*given, *words(ARGS)]
    return [word for word in joined if word != OVERWRITE], OVERWRITE in joined


def qsub_options(values: Mapping[str, str]) -> list[str]:
    """Every qsub treats commas, quotes and spaces in its own way, so none is shown any."""

    def encoded(value: str) -> str:
        text = quote(value, errors="surrogateescape").replace("~", "%7E")
        return text if text == value else _ENCODED + text

    pairs = [f"{name}={encoded(value)}" for name, value in values.items() if value]
    return ["-v", ",".join(pairs)] if pairs else []


def launcher() -> list[str]:
    """The words before `-n RANKS`. An MPI wheel shadows the site's library, so its mpirun leads."""
    wheel = Path(sys.executable).with_name("mpirun")
    shadows = wheel.exists() and not os.environ.get("MPI4PY_LIBMPI")
    return words(LAUNCHER) or [str(wheel) if shadows else "mpirun"]
