"""Slurm. A job continues by requeueing itself, so a run keeps one id throughout."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from aiparse_hpc.cluster.scheduler import (
    Recorder,
    Request,
    Scheduler,
    ask,
    clock,
    hand_in,
    job_name,
)
from aiparse_hpc.errors import AiparseError
from aiparse_hpc.parallel.allocation import job_id


class Slurm(Scheduler):
    name, folder, suffix = "slurm", "slurm", ".sbatch"
    program, directive = "sbatch", "#SBATCH"

    def options(self, request: Request, tasks: int) -> list[str]:
        values = {
            "job-name": job_name(request.name),
            "nodes": request.nodes,
            "ntasks": request.ranks,
            "cpus-per-task": 1,
            "mem": f"{request.memory}G",
            "gres": request.gpus_per_node and f"gpu:{request.gpus_per_node}",
            "time": clock(request.seconds),
            "account": request.account,
            "partition": request.queue,
            "array": f"1-{tasks}" if tasks > 1 else None,
            "output": "%x.o%A.%a" if tasks > 1 else "%x.o%j",
            "open-mode": "append",
        }
        options = [f"--{name}={value}" for name, value in values.items() if value]
        return [*options, "--requeue", *request.options]

    def queue(
        self,
        script: str,
        options: Sequence[str],
        after: Sequence[str],
        continuations: int | None,
        record: Recorder,
    ) -> list[str]:
        waiting = [f"--dependency=afterany:{':'.join(after)}"] if after else []
        jobs = [hand_in(self, script, [*options, *waiting, "--parsable"]).partition(";")[0]]
        record(jobs)
        return jobs

    def go_on(self, script: Path, after: Sequence[str], record: Recorder) -> None:
        """A running job cannot take a dependency, but Slurm holds a requeued one for a while."""
        job = str(job_id())
        record([job])
        # Requeueing signals this job's processes, so scontrol itself may die of that.
        if (answer := ask("scontrol", "requeue", job)).returncode > 0:
            raise AiparseError(f"Slurm refused to requeue this job: {answer.stderr.strip()}")

    def task(self, array: str, number: int) -> str:
        return f"{array}_{number}"

    def states(self, jobs: Iterable[str]) -> dict[str, str]:
        answer = ask("squeue", "--me", "--all", "--array", "--noheader", "--format=%i %t")
        if answer.returncode:
            raise AiparseError(f"squeue failed: {answer.stderr.strip()}")
        found = dict(line.split() for line in answer.stdout.splitlines())
        return {job: "queued" if found[job] == "PD" else "running" for job in jobs if job in found}

    def cancel(self, jobs: Sequence[str]) -> str:
        return ask("scancel", *jobs).stderr.strip()

    def time_limit(self) -> str:
        return self._report().get("TimeLimit", "")

    def is_preempted(self) -> bool:
        """During a grace time the job has been sent TERM, as by scancel, but is still running."""
        report = self._report()
        return report.get("JobState") == "RUNNING" and report.get("PreemptTime", "None") != "None"

    def _report(self) -> dict[str, str]:
        return dict(
            re.findall(r"(\w+)=(\S*)", ask("scontrol", "show", "job", str(job_id())).stdout)
        )
