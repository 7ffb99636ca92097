"""What a scheduler has granted to this job, which `qsub -l` or `sbatch -t` may have changed."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from aiparse_hpc.cluster import variables
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.settings import parse_duration
from aiparse_hpc.parallel.launcher import cores


def is_batch_job(script: Path) -> bool:
    """False for a script that someone runs by hand, even in an interactive allocation."""
    under_slurm = script.name == "slurm_script" and "SLURM_JOB_ID" in os.environ
    under_pbs = "PBS_JOBID" in os.environ and os.getenv("PBS_ENVIRONMENT") != "PBS_INTERACTIVE"
    return under_slurm or under_pbs


def ranks(requested: int, in_batch: bool) -> int:
    if chosen := variables.read(variables.RANKS):
        if not chosen.isdecimal() or not int(chosen):
            raise InputError(f"{variables.RANKS}={chosen}: give a number of 1 or more")
        return int(chosen)
    if tasks := os.environ.get("SLURM_NTASKS"):
        return int(tasks)
    with contextlib.suppress(KeyError, OSError):
        return len(Path(os.environ["PBS_NODEFILE"]).read_text().split()) or requested
    # The model is the same on fewer ranks, and more ranks than cores only take longer.
    return requested if in_batch else min(requested, len(cores()))


def slurm_job() -> str:
    """One task of an array shares the array's number, which alone would name all its tasks."""
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]


def time_limit(requested: float) -> float:
    """Seconds from the start of the job to its end."""
    if "SLURM_JOB_ID" in os.environ:
        limit = _ask("squeue", "--noheader", "--format=%l", f"--jobs={slurm_job()}")
    elif not (limit := os.environ.get("PBS_WALLTIME", "")):  # Only Torque sets it.
        report = _ask("qstat", "-f", os.environ["PBS_JOBID"])
        limit = "".join(re.findall(r"Resource_List\.walltime = (\S+)", report))
    try:
        return parse_duration(limit) or requested
    except ValueError:
        return requested


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
