"""Inside a job: train within the time limit, then queue the rest of the run."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aiparse_hpc.cluster import allocation, variables
from aiparse_hpc.cluster.script import ARRAY_DIRECTIVE, Request, clock
from aiparse_hpc.cluster.submitting import submit
from aiparse_hpc.errors import AiparseError, InputError, Stopped
from aiparse_hpc.training.folder import read_metrics
from aiparse_hpc.training.runfile import load_settings
from aiparse_hpc.training.stopping import SIGNALS

# scancel and qdel send TERM, and a cancelled job must stay cancelled.
_REASONS_TO_GO_ON = ("walltime", "SIGUSR1")


def run_job(request: Request, script: Path, run_file: str | None, overrides: Sequence[str]) -> int:
    """Returns the job's exit status."""
    began = time.monotonic()
    in_batch = allocation.is_batch_job(script)
    arguments, overwrite = variables.with_arguments(overrides)
    continued = os.environ.get(variables.CONTINUED) or os.environ.get("SLURM_RESTART_COUNT")
    afresh = overwrite and not continued
    settings = load_settings(run_file, arguments)
    limit = allocation.time_limit(request.seconds) if in_batch else request.seconds
    if in_batch:
        # The reserve covers this script's start, the launcher's, and the resubmission.
        left = max(1.0, limit - min(120, 0.25 * limit) - (time.monotonic() - began))
        arguments.append(f"walltime={min(left, settings.walltime or left):g}")
    arguments = [*[variables.OVERWRITE] * afresh, *filter(None, [run_file]), *arguments]

    before = read_metrics(settings.output)
    status, cancelled = _train(allocation.ranks(request.ranks, in_batch), arguments)
    after = read_metrics(settings.output)
    # An unchanged metrics.json is an earlier job's, and says nothing about this one.
    if after == before or after.get("status") != "stopped" or status == InputError.exit_status:
        if status == 0 and after.get("status") == "finished":
            return 0
        _say("the run did not finish, and the job is not resubmitted")
        return status or 1
    if cancelled or not in_batch or after.get("reason") not in _REASONS_TO_GO_ON:
        _say("stopped with a checkpoint; start the same script again to continue")
        return Stopped.exit_status
    if not afresh and not _has_advanced(before, after):
        raise AiparseError("the run made no progress, so the job is not resubmitted")
    if request.scheduler == "slurm":
        _requeue()
    else:
        _resubmit(request.scheduler, script, limit)
    return Stopped.exit_status


def _say(message: str) -> None:
    print(f"job: {message}", flush=True)


def _train(ranks: int, arguments: list[str]) -> tuple[int, bool]:
    """The launcher's exit status, and whether someone has cancelled the job."""
    launcher = [*variables.launcher(), "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, str(variables.bin_folder() / "aiparse-train"), *arguments]
    _say(shlex.join(command))
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise InputError(
            f"cannot start {command[0]}: {error.strerror}. Load the MPI module or set "
            f"{variables.LAUNCHER} in site.sh; `aiparse doctor` checks them"
        ) from None
    received = set()

    def forward(number: int, _: object) -> None:
        received.add(number)
        process.send_signal(signal.SIGUSR1)  # The one signal that every launcher passes on.

    for number in SIGNALS:
        signal.signal(number, forward)
    status = process.wait()
    return status if status >= 0 else 128 - status, bool(received - {signal.SIGUSR1})


def _has_advanced(before: dict[str, Any], after: dict[str, Any]) -> bool:
    # Only a stopped run's count is its checkpoint's. A killed run had counted further.
    start = before.get("work_done", 0) if before.get("status") == "stopped" else 0
    return bool(after.get("work_done", 0) > start)


def _requeue() -> None:
    _say("stopped with a checkpoint; requeueing")
    if subprocess.run(["scontrol", "requeue", allocation.slurm_job()]).returncode > 0:
        raise AiparseError("Slurm refused to requeue this job; submit it again to continue")


def _resubmit(scheduler: str, script: Path, limit: float) -> None:
    """One task of an array goes on as a job of its own."""
    names = (variables.ARGS, variables.RANKS, variables.LAUNCHER, variables.TASK)
    passed = {name: variables.read(name) for name in names}
    passed |= {variables.BIN: str(variables.bin_folder()), variables.CONTINUED: "1"}
    options = ["-l", f"walltime={clock(limit)}", *variables.qsub_options(passed)]
    for flag, name in (("-A", "PBS_ACCOUNT"), ("-q", "PBS_O_QUEUE")):
        options += [flag, os.environ[name]] if os.environ.get(name) else []
    try:
        text = ARRAY_DIRECTIVE.sub("", os.fsdecode(script.read_bytes()), count=1)
        job, _ = submit(scheduler, "continued", text, options)
    except (AiparseError, OSError) as error:
        raise AiparseError(f"{error}\nThe checkpoint is safe; submit the job again") from None
    _say(f"stopped with a checkpoint; resubmitted as {job}")
