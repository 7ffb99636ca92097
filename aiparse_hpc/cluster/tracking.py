"""The jobs of a run, as a file in its folder records them: following them, and cancelling them."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from aiparse_hpc.cluster.scheduler import EXITING, scheduler_named
from aiparse_hpc.errors import AiparseError, InputError, Stopped
from aiparse_hpc.files import make_folder, write_text
from aiparse_hpc.training.folder import METRICS, read_metrics
from aiparse_hpc.training.lease import is_in_use, request_stop
from aiparse_hpc.training.stopping import CANCELLED

_RECORD = ".jobs.json"
# Present if some job waits for the last one of the record, which must then not be deleted.
_AWAITED = ".jobs.awaited"
_CANCEL_SECONDS = 60
# A qdel that meets a job which has just ended keeps it in OpenPBS's queue for half a minute.
_RETRY_SECONDS = 40
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 30


@dataclass(frozen=True)
class JobRecord:
    scheduler: str
    # The job whose turn it is to train, and then those that are queued ahead to continue it.
    jobs: list[str]
    # Whether an earlier job of this submission has trained, so that --overwrite is spent.
    has_trained: bool = False
    # A job that fails on bad input leaves metrics.json as it was, perhaps saying `finished`.
    has_failed: bool = False

    def write(self, folder: Path) -> None:
        make_folder(folder)
        write_text(folder / _RECORD, json.dumps(asdict(self)) + "\n")


@dataclass(frozen=True)
class Status:
    folder: Path
    # queued, running, finished, stopped, failed, killed, or "not started".
    state: str
    # The job that trains the run now or next.
    job: str | None = None
    # Why it stopped or failed.
    reason: str | None = None
    is_exiting: bool = False

    @property
    def is_live(self) -> bool:
        return self.state in ("queued", "running")


def read_record(folder: Path) -> JobRecord | None:
    try:
        return JobRecord(**json.loads((folder / _RECORD).read_bytes()))
    except (OSError, TypeError, ValueError):
        return None


def _records(folders: Sequence[Path]) -> list[JobRecord | None]:
    """A finished run may have been copied to a machine that lacks its scheduler."""

    def reachable(folder: Path) -> JobRecord | None:
        record = read_record(folder)
        is_away = record and not shutil.which(scheduler_named(record.scheduler).program)
        return None if is_away and read_metrics(folder).get("status") == "finished" else record

    return list(map(reachable, folders))


def is_awaited(folder: Path) -> bool:
    return (folder / _AWAITED).exists()


def clear(folders: Sequence[Path]) -> None:
    """Make way for a new submission. A job that was deleted by hand leaves its continuations."""
    withdraw(folders)
    for folder in folders:
        (folder / _AWAITED).unlink(missing_ok=True)


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """The run folders that are named, or that lie under a named folder such as a sweep's."""

    def under(path: Path) -> list[Path]:
        if "status" in read_metrics(path) or read_record(path) or is_in_use(path):
            return [path]
        inside = (child for child in sorted(path.glob("*/")) if not child.is_symlink())
        return [run for child in inside for run in under(child)]

    runs = []
    for path in paths:
        if not (found := under(path)):
            raise InputError(f"{path} holds no run; name a run's folder, or a sweep's")
        runs += found
    return list(dict.fromkeys(runs))


def _live_jobs(records: Iterable[JobRecord | None], part: slice) -> dict[str, dict[str, str]]:
    """The state of each job that has not ended, by scheduler."""
    jobs: dict[str, list[str]] = defaultdict(list)
    for record in filter(None, records):
        jobs[record.scheduler] += record.jobs[part]
    asked = ((name, scheduler_named(name).states(ids)) for name, ids in jobs.items() if ids)
    return {name: live for name, live in asked if live}


def statuses(folders: Sequence[Path]) -> list[Status]:
    records, live = None, {}
    # A job may hand over to the next while the scheduler is being asked about it.
    while records != (latest := _records(folders)):
        records, live = latest, _live_jobs(latest, slice(1))
    found = []
    for folder, record in zip(folders, latest, strict=True):
        if record and (state := live.get(record.scheduler, {}).get(record.jobs[0])):
            shown = "running" if state == EXITING else state
            found.append(Status(folder, shown, record.jobs[0], is_exiting=state == EXITING))
        elif is_in_use(folder):
            found.append(Status(folder, "running"))
        else:
            found.append(_last_status(folder, record))
    return found


def _last_status(folder: Path, record: JobRecord | None) -> Status:
    metrics = read_metrics(folder)
    state = metrics.get("status", "not started")
    if record and record.has_failed and state != "failed":
        failed_at = (folder / _RECORD).stat().st_mtime
        if not metrics or (folder / METRICS).stat().st_mtime <= failed_at:
            return Status(folder, "failed", reason=f"see the output of job {record.jobs[0]}")
    return Status(folder, "killed" if state == "running" else state, reason=metrics.get("reason"))


def have_jobs(folders: Sequence[Path]) -> bool:
    return bool(_live_jobs(_records(folders), slice(None)))


def _has_finished_in(job: str, folder: Path) -> bool:
    metrics = read_metrics(folder)
    return metrics.get("status") == "finished" and metrics.get("job_id") == job


def jobs_to_await(runs: Sequence[Path]) -> list[str]:
    """The last job of each run that is under way. Any other run must have finished."""
    jobs = []
    for status in statuses(runs):
        if status.job and (record := read_record(status.folder)):
            (status.folder / _AWAITED).touch()
            # A job that finished its run before that mark may take the rest of its chain with it.
            if not (status.is_exiting or _has_finished_in(status.job, status.folder)):
                jobs.append(record.jobs[-1])
                continue
            status = _last_status(status.folder, record)
        if status.state == "running":
            raise InputError(f"--after: {status.folder} is training, but not as a job")
        if status.state != "finished":
            raise InputError(f"--after: {status.folder} has not finished ({status.state})")
    return jobs


def withdraw(folders: Sequence[Path], part: slice = slice(None)) -> None:
    """Delete the runs' jobs, or that `part` of each run's, and see them leave the queue."""
    began, said = time.monotonic(), ""
    next_try: dict[str, float] = defaultdict(float)
    while live := _live_jobs(_records(folders), part):
        now = time.monotonic()
        if now > began + _CANCEL_SECONDS:
            if all(state == EXITING for jobs in live.values() for state in jobs.values()):
                return
            raise AiparseError(f"some jobs have not ended yet. {said}".strip())
        for name, jobs in live.items():
            if due := [job for job in jobs if jobs[job] == "queued" or next_try[job] <= now]:
                said = scheduler_named(name).cancel(due) or said
                next_try |= dict.fromkeys(due, time.monotonic() + _RETRY_SECONDS)
        time.sleep(_SHORTEST_PAUSE)


def cancel(folders: Sequence[Path]) -> None:
    """Let the runs that are training write a checkpoint, and end all their jobs."""
    training = [folder for folder in folders if is_in_use(folder)]
    withdraw([folder for folder in folders if folder not in training])
    withdraw(training, slice(1, None))
    # A scheduler would leave the ranks only seconds, and some launchers none.
    deadline = time.monotonic() + _CANCEL_SECONDS
    while [f for f in training if request_stop(f, CANCELLED)] and time.monotonic() < deadline:
        time.sleep(_SHORTEST_PAUSE)
    withdraw(training)


def wait(folders: Sequence[Path]) -> None:
    """Return when the runs have finished, or raise if their jobs end otherwise."""
    pause = _SHORTEST_PAUSE
    while True:
        time.sleep(pause := min(1.05 * pause, _LONGEST_PAUSE))
        try:
            found = statuses(folders)
        except AiparseError:
            continue  # A scheduler that is restarting keeps its jobs.
        if not any(status.is_live for status in found):
            break
    withdraw([folder for folder in folders if not is_awaited(folder)], slice(1, None))
    if unfinished := [status for status in found if status.state != "finished"]:
        lines = (f"{s.folder} has not finished ({s.reason or s.state})" for s in unfinished)
        only_stopped = all(status.state == "stopped" for status in unfinished)
        raise (Stopped if only_stopped else AiparseError)("\n".join(lines))
