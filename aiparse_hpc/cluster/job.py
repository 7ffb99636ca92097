"""Inside a job: train within the time limit, then hand the rest of the run to another job."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from aiparse_hpc.cluster import tracking, variables
from aiparse_hpc.cluster.scheduler import Request, Scheduler, scheduler_named
from aiparse_hpc.cluster.tracking import JobRecord
from aiparse_hpc.errors import AiparseError, InputError, Stopped
from aiparse_hpc.interfaces.settings import RunSettings, parse_duration
from aiparse_hpc.parallel.allocation import granted_slots, job_id
from aiparse_hpc.parallel.launcher import physical_cores
from aiparse_hpc.training.folder import read_metrics
from aiparse_hpc.training.lease import is_in_use, request_stop
from aiparse_hpc.training.runfile import load_settings
from aiparse_hpc.training.stopping import OUT_OF_TIME, SIGNALS

# scancel and qdel send TERM, and a cancelled job must stay cancelled.
_REASONS_TO_GO_ON = (OUT_OF_TIME, signal.SIGUSR1.name)
_POLL_SECONDS = 0.1


def run_job(request: Request, script: Path, run_file: str | None, overrides: Sequence[str]) -> int:
    """Returns the job's exit status."""
    words, overwrite = variables.with_arguments(overrides)
    training = _Training(request, [*filter(None, [run_file]), *words], overwrite)
    settings = load_settings(run_file, words)
    # Slurm's own qsub runs PBS scripts too. A script that someone runs by hand is no batch job,
    # even in an interactive allocation.
    if script.name == "slurm_script" and "SLURM_JOB_ID" in os.environ:
        return _BatchJob(scheduler_named("slurm"), script, settings, training).run()
    if "PBS_JOBID" in os.environ and os.getenv("PBS_ENVIRONMENT") != "PBS_INTERACTIVE":
        name = "torque" if "PBS_VERSION" in os.environ else "pbs"  # Only Torque sets it.
        return _BatchJob(scheduler_named(name), script, settings, training).run()
    # The model is the same on fewer ranks, and more ranks than cores only take longer.
    training.run(settings.output, ranks_if_not_granted=min(request.ranks, physical_cores()))
    return training.conclude()


def _say(message: str) -> None:
    print(f"job: {message}", flush=True)


def _deafen() -> None:
    """PBS signals every process of a job, and a launcher that hears it kills its ranks."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])


def _ranks(if_not_granted: int) -> int:
    if chosen := os.environ.get(variables.RANKS):
        if not chosen.isdecimal() or not int(chosen):
            raise InputError(f"{variables.RANKS}={chosen}: give a number of 1 or more")
        return int(chosen)
    return int(os.environ.get("SLURM_NTASKS") or sum(granted_slots()) or if_not_granted)


@dataclass
class _Training:
    """One start of `aiparse-train`, and how it ended. Launchers mangle the exit status."""

    request: Request
    arguments: list[str]
    overwrite: bool
    began: float = field(default_factory=time.monotonic)
    status: int = 0
    signals: list[signal.Signals] = field(default_factory=list)
    # The contents of metrics.json.
    before: dict[str, Any] = field(default_factory=dict)
    after: dict[str, Any] = field(default_factory=dict)

    def run(self, folder: Path, ranks_if_not_granted: int) -> None:
        program = str(variables.bin_folder() / "aiparse-train")
        command = [program, *[variables.OVERWRITE] * self.overwrite, *self.arguments]
        environment = None
        if (ranks := _ranks(ranks_if_not_granted)) > 1:
            command, environment = variables.launch(variables.launcher(), ranks, command)
        for number in SIGNALS:
            signal.signal(number, lambda number, _: self.signals.append(signal.Signals(number)))
        self.before = read_metrics(folder)
        _say(shlex.join(command))
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                env=environment,
                preexec_fn=_deafen if ranks > 1 else None,
            )
        except OSError as error:
            raise InputError(
                f"cannot start {command[0]}: {error.strerror}. Load the MPI module or set "
                f"{variables.LAUNCHER} in site.sh; `aiparse doctor` checks them"
            ) from None
        # A scheduler's signal may kill the launcher while its ranks are still saving.
        while (
            self.signals and request_stop(folder, self.signals[0].name)
        ) or process.poll() is None:
            time.sleep(_POLL_SECONDS)
        self.status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        self.after = read_metrics(folder)

    @property
    def is_terminated(self) -> bool:
        return any(number != signal.SIGUSR1 for number in self.signals)

    @property
    def stop_reason(self) -> str | None:
        # An unchanged metrics.json is an earlier job's, and says nothing about this one.
        is_new = self.after != self.before and self.status != InputError.exit_status
        return self.after["reason"] if is_new and self.after.get("status") == "stopped" else None

    @property
    def has_finished(self) -> bool:
        is_ours = self.status == 0 or self.after != self.before
        return is_ours and self.after.get("status") == "finished"

    @property
    def has_advanced(self) -> bool:
        # Only a stopped run's count is its checkpoint's. A killed run had counted further.
        resumed = self.before.get("status") == "stopped" and not self.overwrite
        return bool(self.after.get("work_done", 0) > resumed * self.before.get("work_done", 0))

    def conclude(self) -> int:
        """The exit status of a job that no other follows."""
        if self.has_finished:
            return 0
        if self.stop_reason:
            _say("stopped with a checkpoint; start the same script again to continue")
            return Stopped.exit_status
        _say("the run did not finish, and the job is not resubmitted")
        return self.status or 1


class _BatchJob:
    def __init__(
        self, scheduler: Scheduler, script: Path, settings: RunSettings, training: _Training
    ) -> None:
        self._scheduler, self._script, self._training = scheduler, script, training
        self._folder, self._walltime = settings.output, settings.walltime
        # A job that was submitted by hand is on no record yet.
        self._record = JobRecord(scheduler.name, [str(job_id())])

    def run(self) -> int:
        recorded = tracking.read_record(self._folder)
        if recorded and recorded.jobs[0] == job_id():
            self._record = recorded
        elif variables.CONTINUED in os.environ:
            _say("the run needs no continuation")
            return self._end_chain()
        elif not is_in_use(self._folder):
            self._record.write(self._folder)
        try:
            return self._take_turn()
        except AiparseError as error:
            self._end_run(has_failed=not isinstance(error, Stopped))
            raise

    def _take_turn(self) -> int:
        training = self._training
        if self._record.has_trained:
            training.overwrite = False
        elif awaited := tracking.jobs_to_await(training.request.after):
            return self._go_on("an earlier run is still under way", awaited)
        training.arguments.append(f"walltime={self._seconds_to_train():g}")
        training.run(self._folder, training.request.ranks)
        if training.after != training.before:
            self._record = replace(self._record, has_trained=True)
        if not training.has_finished and self._scheduler.is_preempted():
            return self._go_on("preempted")
        if training.is_terminated:
            # PBS ends a job in this way also to run it again, so its continuations must stay.
            return self._conclude()
        if training.stop_reason not in _REASONS_TO_GO_ON:
            self._end_run(has_failed=not (training.has_finished or training.stop_reason))
            return self._conclude()
        if not training.has_advanced:
            raise AiparseError("the run made no progress, so the job is not resubmitted")
        return self._go_on("stopped with a checkpoint")

    def _seconds_to_train(self) -> float:
        limit = self._training.request.seconds
        with contextlib.suppress(ValueError):
            limit = parse_duration(self._scheduler.time_limit()) or limit
        # The reserve covers this script's start, the launcher's, and the resubmission.
        used = time.monotonic() - self._training.began
        left = max(1.0, limit - min(120, 0.25 * limit) - used)
        return min(left, self._walltime or left)

    def _go_on(self, why: str, after: Sequence[str] = ()) -> int:
        def record(jobs: list[str]) -> None:
            replace(self._record, jobs=jobs).write(self._folder)
            _say(f"{why}; resubmitted as {jobs[0]}")

        if (ahead := self._record.jobs[1:]) and not after:
            record(ahead)
            return Stopped.exit_status
        try:
            self._scheduler.go_on(self._script, after, record)
        except (AiparseError, OSError) as error:
            raise Stopped(
                f"{why}, but {error}\nNothing is lost. `aiparse submit` continues the run, also "
                "where compute nodes may not submit jobs"
            ) from None
        self._withdraw_continuations()
        return Stopped.exit_status

    def _end_run(self, has_failed: bool) -> None:
        recorded = tracking.read_record(self._folder)
        if recorded and recorded.jobs == self._record.jobs:  # Else the folder is another job's.
            replace(self._record, has_failed=has_failed).write(self._folder)
        self._withdraw_continuations()

    def _withdraw_continuations(self) -> None:
        """If this node may not delete jobs, the next one starts only to end the chain."""
        if self._record.jobs[1:] and not tracking.is_awaited(self._folder):
            with contextlib.suppress(AiparseError):
                self._scheduler.cancel(self._record.jobs[1:])

    def _conclude(self) -> int:
        status = self._training.conclude()
        return self._end_chain() if status == 0 and self._record.jobs[1:] else status

    def _end_chain(self) -> int:
        """Status 0 makes PBS delete the jobs queued ahead, but also any that awaits them."""
        return Stopped.exit_status if tracking.is_awaited(self._folder) else 0
