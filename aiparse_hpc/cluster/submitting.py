"""Writing a job script and handing it to the scheduler."""

import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aiparse_hpc.cluster import variables
from aiparse_hpc.cluster.script import Request, job_name, render, script_suffix, site_folder
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.errors import AiparseError, InputError
from aiparse_hpc.files import make_folder, replacing
from aiparse_hpc.interfaces.settings import INPUT_KEYS, RunSettings
from aiparse_hpc.training.runfile import flatten

SCRIPTS = Path("runs", ".jobs")
_DEFAULT_SECONDS, _LEAST_SECONDS = 4 * 3600, 300
# These say which run a job trains, which the script or `qsub -v` has settled.
_NOT_INHERITED = (variables.ARGS, variables.TASK, variables.CONTINUED, "SLURM_RESTART_COUNT")
# The site's options are a shell array, so a shell has to read them.
_WITH_SITE_OPTIONS = """
project=.
[[ $PWD == */$1 && -f site.sh ]] && project=..
[[ -f $project/$1/site.sh ]] && source "$project/$1/site.sh" >&2
exec "$2" "${AIPARSE_SUBMIT_OPTIONS[@]}" "${@:3}"
"""


def check_inputs(settings: RunSettings) -> None:
    """A missing file should be found before the wait in the queue."""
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


def script_for(
    runs: Sequence[tuple[Sequence[str], RunSettings]],
    overwrite: bool,
    seconds: float | None,
    **fields: Any,
) -> str:
    """A job for each run's arguments and settings. `fields` are the rest of a `Request`."""
    needed = max(_LEAST_SECONDS, *(run.walltime or _DEFAULT_SECONDS for _, run in runs))
    request = Request(seconds=seconds or needed, **fields)
    if request.ranks % request.nodes:
        raise InputError(f"{request.ranks} ranks do not divide evenly among {request.nodes} nodes")
    lines = [shlex.join([*words, *[variables.OVERWRITE] * overwrite]) for words, _ in runs]
    return render(request, lines, bin_folder=str(variables.bin_folder()))


def submit(scheduler: str, name: str, script: str, options: Sequence[str] = ()) -> tuple[str, Path]:
    """Returns the job's id, and where its script is kept."""
    program = "sbatch" if scheduler == "slurm" else "qsub"
    if not shutil.which(program):
        raise InputError(f"{program} is not on PATH; --dry-run prints the script instead")
    # A plain relative name: Slurm's qsub hands its arguments to a shell, unquoted.
    text = os.fsencode(script)
    digest = hashlib.sha256(text).hexdigest()[:8]
    path = SCRIPTS / f"{job_name(name)}-{digest}{script_suffix(scheduler)}"
    make_folder(SCRIPTS)
    with replacing(path) as stream:
        stream.write(text)
    options = ["--parsable", *options] if scheduler == "slurm" else options
    result = subprocess.run(
        [
            "bash",
            "-c",
            _WITH_SITE_OPTIONS,
            "bash",
            site_folder(scheduler),
            program,
            *options,
            str(path),
        ],
        env={name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise AiparseError(f"{program} refused {path}:\n{(result.stdout + result.stderr).strip()}")
    return result.stdout.strip().partition(";")[0], path
