"""The one template of all job scripts. What happens inside a job is in `job`."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

ARRAY_DIRECTIVE = re.compile(r"^#PBS -[Jt] .*\n", re.MULTILINE)

_TEMPLATE = """\
#!/bin/bash
{header}

{enter}project=.
[[ $PWD == */{folder} && -f site.sh ]] && project=..
{search}[[ -f $project/{folder}/site.sh ]] && source "$project/{folder}/site.sh"
{environment}
{choice}exec aiparse submit --inside "$0" --scheduler {scheduler} --ranks {ranks} --time {time} \\
  -- {arguments}
"""
_FIND_PROJECT = """\
script=$0  # A scheduler runs a copy; only Slurm remembers the original.
[[ $0 == */slurm_script ]] && script=$(squeue -h -j "$SLURM_JOB_ID" -o %o)
[[ -f $(dirname "$script")/site.sh ]] && project=$(dirname "$script")/..
"""
_FIND_ENVIRONMENT = """\
for bin in "${AIPARSE_BIN:-}" "$project"/.venv-cluster/bin "$project"/.venv/bin; do
  [[ -x $bin/aiparse && -z $(command -v aiparse) ]] && PATH=$bin:$PATH
done
[[ -n $(command -v aiparse) ]] || {
  echo "aiparse is not found: submit from the project folder, and see FOLDER/site.sh" >&2
  exit 2
}"""
_CHOICE = """\
export AIPARSE_TASK=${{AIPARSE_TASK:-${{PBS_ARRAY_INDEX:-${{PBS_ARRAYID:-$SLURM_ARRAY_TASK_ID}}}}}}
case $AIPARSE_TASK in
{cases}
  *) echo "submit this as a job array, or set AIPARSE_TASK to 1 up to {count}" >&2; exit 2 ;;
esac
"""


@dataclass(frozen=True)
class Request:
    """What a job asks of `scheduler`: slurm, pbs (OpenPBS and PBS Pro) or torque."""

    scheduler: str
    name: str
    ranks: int
    seconds: float
    nodes: int = 1
    gigabytes_per_node: int | None = None
    account: str | None = None
    queue: str | None = None

    @property
    def memory(self) -> int:
        """Gigabytes per node. The root also holds the whole corpus and the checkpoint."""
        return self.gigabytes_per_node or 4 + math.ceil(self.ranks / self.nodes / 4)


def site_folder(scheduler: str) -> str:
    return "slurm" if scheduler == "slurm" else "pbs"


def script_suffix(scheduler: str) -> str:
    return ".sbatch" if scheduler == "slurm" else ".job"


def job_name(text: str) -> str:
    """Directives have no quoting. Torque takes 15 characters, of which the first is a letter."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", text)
    return (name if name[:1].isalpha() else f"run{name}")[:15]


def clock(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def render(
    request: Request, runs: Sequence[str], notes: Sequence[str] = (), bin_folder: str | None = None
) -> str:
    """A script for one run, or a job array for several. A run is its arguments, shell-quoted.

    Without a `bin_folder`, the script looks for its project and an environment by itself.
    """
    slurm, folder = request.scheduler == "slurm", site_folder(request.scheduler)
    directives = (_slurm_directives if slurm else _pbs_directives)(request, len(runs))
    cases = "\n".join(f"  {task}) set -- {run} ;;" for task, run in enumerate(runs, 1))
    return _TEMPLATE.format(
        header="\n".join([*directives, *(f"# {note}".rstrip() for note in notes)]),
        enter="" if slurm else 'cd "${PBS_O_WORKDIR:-.}" || exit 2\n',
        folder=folder,
        search="" if bin_folder else _FIND_PROJECT,
        environment=f"PATH={shlex.quote(bin_folder)}:$PATH"
        if bin_folder
        else _FIND_ENVIRONMENT.replace("FOLDER", folder),
        choice=_CHOICE.format(cases=cases, count=len(runs)) if len(runs) > 1 else "",
        scheduler=request.scheduler,
        ranks=request.ranks,
        time=clock(request.seconds),
        arguments='"$@"' if len(runs) > 1 else runs[0],
    )


def _slurm_directives(request: Request, tasks: int) -> list[str]:
    options = {
        "job-name": job_name(request.name),
        "nodes": request.nodes,
        "ntasks": request.ranks,
        "cpus-per-task": 1,
        "mem": f"{request.memory}G",
        "time": clock(request.seconds),
        "account": request.account,
        "partition": request.queue,
        "array": f"1-{tasks}" if tasks > 1 else None,
        "output": "%x.o%A.%a" if tasks > 1 else "%x.o%j",
        "open-mode": "append",
    }
    lines = [f"--{name}={value}" for name, value in options.items() if value]
    return [f"#SBATCH {line}" for line in [*lines, "--requeue"]]


def _pbs_directives(request: Request, tasks: int) -> list[str]:
    nodes, cores = request.nodes, request.ranks // request.nodes
    if request.scheduler == "pbs":
        resources = [f"select={nodes}:ncpus={cores}:mpiprocs={cores}:mem={request.memory}gb"]
    else:
        resources = [f"nodes={nodes}:ppn={cores}", f"mem={nodes * request.memory}gb"]
    options = [
        ("-S", "/bin/bash"),
        ("-N", job_name(request.name)),
        *(("-l", resource) for resource in [*resources, f"walltime={clock(request.seconds)}"]),
        ("-A", request.account),
        ("-q", request.queue),
        ("-J" if request.scheduler == "pbs" else "-t", f"1-{tasks}" if tasks > 1 else None),
        ("-j", "oe"),
    ]
    return [f"#PBS {flag} {value}" for flag, value in options if value]
