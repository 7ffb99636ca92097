"""Writing a job script and handing it to the scheduler."""

import hashlib
import math
import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aiparse_hpc.cluster import tracking, variables
from aiparse_hpc.cluster.scheduler import Request, job_name, scheduler_named
from aiparse_hpc.cluster.script import render
from aiparse_hpc.cluster.warming import download_encoder
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.errors import InputError
from aiparse_hpc.files import make_folder, replacing
from aiparse_hpc.interfaces.settings import INPUT_KEYS, RunSettings
from aiparse_hpc.locks import exclusive
from aiparse_hpc.parallel.memory import GIGABYTE
from aiparse_hpc.training.runfile import flatten
from aiparse_hpc.training.table import recipe_for

SCRIPTS = Path("runs", ".jobs")
_DEFAULT_SECONDS, _LEAST_SECONDS = 4 * 3600, 300
# The estimate leaves out small things, and can only guess the size of the vocabulary.
_SPARE_MEMORY = 1.5


def check_inputs(settings: RunSettings) -> None:
    """A missing file should be found, and an encoder fetched, before the wait in the queue."""
    given = flatten(settings.model_dump())
    if given.get("data.dev_sections") and not given["data.dev"]:
        given["data.dev"] = given["data.train"]
    sections = dict.fromkeys(["data.train", "data.gold"], "data.sections") | {
        "data.dev": "data.dev_sections"
    }
    for key, paths in given.items():
        if key in INPUT_KEYS and paths:
            try:
                find_files(
                    paths if isinstance(paths, list) else [paths], given.get(sections.get(key, ""))
                )
            except InputError as error:
                raise InputError(f"{key}: {error}. Name your own data with {key}=PATH") from None
    download_encoder(settings)


def _gigabytes(settings: RunSettings, request: Request) -> int:
    """What the model expects to need on the root's node, with room to spare."""
    try:
        need = recipe_for(settings).memory_needed(request.ranks)
    except InputError:  # An earlier job may have yet to write the text.
        return 0
    return math.ceil(_SPARE_MEMORY * need.on_first_node(request.ranks // request.nodes) / GIGABYTE)


def one_at_a_time() -> AbstractContextManager[None]:
    """Hold this from asking which runs are queued until the others are."""
    make_folder(SCRIPTS)
    return exclusive(SCRIPTS / ".lock")


def _qsub_is_slurms() -> bool:
    """Slurm comes with imitations of qsub and qstat, which know no chains of jobs."""
    folder = Path(shutil.which("qsub") or "/qsub").parent
    return (folder / "sbatch").exists() and not (folder / "qselect").exists()


@dataclass(frozen=True)
class Submission:
    """A job for one run, or an array for several. A run is its arguments and its settings."""

    runs: Sequence[tuple[Sequence[str], RunSettings]]
    overwrite: bool
    scheduler: str
    name: str
    # The fields of a `Request` that the user gave.
    given: dict[str, Any]

    def _default_request(self) -> Request:
        needed = (settings.walltime or _DEFAULT_SECONDS for _, settings in self.runs)
        return Request(self.scheduler, self.name, max(_LEAST_SECONDS, *needed))

    def _request(self) -> Request:
        request = replace(self._default_request(), **self.given)
        if request.ranks % request.nodes:
            raise InputError(
                f"{request.ranks} ranks do not divide evenly among {request.nodes} nodes"
            )
        if request.gigabytes_per_node:
            return request
        estimate = max(_gigabytes(settings, request) for _, settings in self.runs)
        return (
            replace(request, gigabytes_per_node=estimate) if estimate > request.memory else request
        )

    def script(self) -> str:
        lines = [[*words, *[variables.OVERWRITE] * self.overwrite] for words, _ in self.runs]
        return render(self._request(), list(map(shlex.join, lines)))

    def submit(self) -> str:
        """Returns a sentence that names the script and its job."""
        if self.scheduler != "slurm" and _qsub_is_slurms():
            return replace(self, scheduler="slurm").submit()
        scheduler, request, script = scheduler_named(self.scheduler), self._request(), self.script()
        folders = [settings.output for _, settings in self.runs]
        after = tracking.jobs_to_await(request.after)
        tracking.clear(folders)

        def record(jobs: list[str]) -> None:
            for task, folder in enumerate(folders, 1):
                own = [scheduler.task(job, task) for job in jobs] if len(folders) > 1 else jobs
                tracking.JobRecord(scheduler.name, own).write(folder)

        path = self._keep(script, scheduler.suffix)
        # site.sh beats the script's directives, so what the user gave goes after it once more.
        defaults = scheduler.options(self._default_request(), len(folders))
        typed = [line for line in scheduler.options(request, len(folders)) if line not in defaults]
        first, *ahead = scheduler.queue(
            script, shlex.split(" ".join(typed)), after, request.continuations, record
        )
        held = f", with {len(ahead)} held to continue it" if ahead else ""
        return f"submitted {path} as job {first}{held}"

    def _keep(self, script: str, suffix: str) -> Path:
        text = os.fsencode(script)
        path = (
            SCRIPTS
            / f"{job_name(self._request().name)}-{hashlib.sha256(text).hexdigest()[:8]}{suffix}"
        )
        with replacing(path) as stream:
            stream.write(text)
        return path
