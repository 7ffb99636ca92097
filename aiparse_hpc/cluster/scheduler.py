"""What a job asks for, and what the rest of the package needs of a scheduler."""

import math
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from aiparse_hpc.cluster import variables
from aiparse_hpc.errors import AiparseError, InputError

_SCHEDULERS = {"slurm": "slurm:Slurm", "pbs": "pbs:OpenPbs", "torque": "pbs:Torque"}
_ANSWER_SECONDS = 60
# The state of a job that is still listed, but will not run again and can no longer be awaited.
EXITING = "exiting"
# Notes the ids of a job and of those that are to continue it.
Recorder = Callable[[list[str]], None]


@dataclass(frozen=True)
class Request:
    """What a job asks of `scheduler`: slurm, pbs (OpenPBS and PBS Pro) or torque."""

    scheduler: str
    name: str
    seconds: float
    ranks: int = 1
    nodes: int = 1
    gigabytes_per_node: int | None = None
    gpus_per_node: int | None = None
    account: str | None = None
    queue: str | None = None
    # Any further options, each as it would stand in a directive.
    options: Sequence[str] = ()
    # How many jobs to queue ahead, where a job cannot requeue itself.
    continuations: int | None = None
    # The folders of the runs that must have finished first.
    after: Sequence[Path] = ()

    @property
    def memory(self) -> int:
        """Gigabytes per node. The root also holds the checkpoint."""
        return self.gigabytes_per_node or 4 + math.ceil(self.ranks / self.nodes / 4)


class Scheduler(ABC):
    name: str
    # Where its shipped scripts and site.sh are, and how a script's name ends.
    folder: str
    suffix: str
    # The command that submits, and how a line of options for it begins in a script.
    program: str
    directive: str

    @abstractmethod
    def options(self, request: Request, tasks: int) -> list[str]:
        """The directives of a job, or of an array of several `tasks`."""

    @abstractmethod
    def queue(
        self,
        script: str,
        options: Sequence[str],
        after: Sequence[str],
        continuations: int | None,
        record: Recorder,
    ) -> list[str]:
        """Queue a job that starts once the jobs `after` have ended, and those that continue it.

        Returns their ids, which `record` has been given first.
        """

    @abstractmethod
    def go_on(self, script: Path, after: Sequence[str], record: Recorder) -> None:
        """From inside a job, queue the same request again, as `queue` does."""

    @abstractmethod
    def task(self, array: str, number: int) -> str:
        """The id of one task of an array."""

    @abstractmethod
    def states(self, jobs: Iterable[str]) -> dict[str, str]:
        """`queued`, `running` or `EXITING`, for each of the jobs that has not ended."""

    @abstractmethod
    def cancel(self, jobs: Sequence[str]) -> str:
        """Returns the scheduler's complaints, which may only be that a job has already ended."""

    @abstractmethod
    def time_limit(self) -> str:
        """From inside a job, the limit that was granted, as the scheduler writes it."""

    def is_preempted(self) -> bool:
        """From inside a job, whether it is being ended for another's sake."""
        return False


def scheduler_named(name: str) -> Scheduler:
    module, class_name = _SCHEDULERS[name].split(":")
    return getattr(import_module(f"aiparse_hpc.cluster.{module}"), class_name)()


def ask(*command: str) -> subprocess.CompletedProcess[str]:
    """Run one of a scheduler's commands, whatever its exit status."""
    try:
        return subprocess.run(
            command, capture_output=True, errors="replace", timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


# The site's options are a shell array, so a shell has to read them. Later options win.
_WITH_SITE_OPTIONS = """
project=.
[[ $PWD == */$1 && -f site.sh ]] && project=..
[[ -f $project/$1/site.sh ]] && source "$project/$1/site.sh" >&2 </dev/null
exec "$2" "${AIPARSE_SUBMIT_OPTIONS[@]}" "${@:3}"
"""


def hand_in(scheduler: Scheduler, script: str, options: Sequence[str]) -> str:
    """Submit one script, and return the last line that the scheduler prints."""
    program = scheduler.program
    if not shutil.which(program):
        raise InputError(f"{program} is not on PATH; --dry-run prints the script instead")
    result = subprocess.run(
        ["bash", "-c", _WITH_SITE_OPTIONS, "bash", scheduler.folder, program, *options],
        input=script,
        env=variables.inheritable(),
        capture_output=True,
        errors="surrogateescape",
    )
    if result.returncode or not result.stdout.strip():
        raise AiparseError(f"{program} refused the job: {(result.stdout + result.stderr).strip()}")
    return result.stdout.strip().splitlines()[-1]


def job_name(text: str) -> str:
    """Directives have no quoting. Torque takes 15 characters, of which the first is a letter."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", text)
    return (name if name[:1].isalpha() else f"run{name}")[:15]


def clock(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"
