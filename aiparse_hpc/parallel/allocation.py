"""What the environment says about the scheduler's job that this process belongs to."""

import contextlib
import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aiparse_hpc.errors import InputError


def job_id() -> str | None:
    # A task of a Slurm array may share the array's number, which alone would name all its tasks.
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID")


def job_identity() -> dict[str, str | None]:
    """The job's id, and a mark that changes each time that the scheduler starts the job again."""
    attempt = None
    if "SLURM_JOB_ID" in os.environ:
        attempt = os.environ.get("SLURM_RESTART_COUNT", "0")
    elif cookie := os.environ.get("PBS_JOBCOOKIE"):
        attempt = hashlib.sha256(cookie.encode()).hexdigest()[:8]  # The cookie is a secret.
    return {"job_id": job_id(), "job_attempt": attempt}


def is_restart_of(recorded: Mapping[str, Any]) -> bool:
    """Whether an earlier start of this same job recorded that identity."""
    job, attempt = job_identity().values()
    same_job = job is not None and recorded.get("job_id") == job
    return same_job and attempt not in ("0", recorded.get("job_attempt"))


def granted_slots() -> list[int]:
    """How many ranks each of the job's nodes is meant for. Outside a job there are no nodes."""
    # Slurm writes three nodes of 32 tasks and one of 4 as `32(x3),4`.
    if groups := re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_TASKS_PER_NODE", "")):
        return [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]
    with contextlib.suppress(KeyError, OSError):
        return list(Counter(Path(os.environ["PBS_NODEFILE"]).read_text().split()).values())
    return []


def check_placement(hosts: Mapping[str, int]) -> None:
    """Refuse ranks that crowd some of the job's nodes, or stray beyond them.

    Only numbers are compared, because a scheduler's names for nodes need not be their host names.
    """
    if not (slots := granted_slots()):
        return
    most = max(slots) * math.ceil(sum(hosts.values()) / sum(slots))
    if len(hosts) > len(slots) or max(hosts.values()) > most:
        placed = ", ".join(f"{ranks} on {host}" for host, ranks in hosts.items())
        advice = (
            "Start them with srun, or with an mpirun that was built for Slurm"
            if "SLURM_JOB_ID" in os.environ
            else "Give mpirun -machinefile $PBS_NODEFILE and, for Open MPI, also --map-by node"
        )
        raise InputError(
            f"the ranks are not on the nodes granted: the job has {len(slots)}, for "
            f"{' + '.join(map(str, slots))} ranks, but the launcher put {placed}. {advice}"
        )
