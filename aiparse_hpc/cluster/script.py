"""The one template of all job scripts. What happens inside a job is in `job`."""

import shlex
from collections.abc import Sequence

from aiparse_hpc.cluster import variables
from aiparse_hpc.cluster.scheduler import Request, clock, scheduler_named
from aiparse_hpc.training.runfile import VARIABLES_IN_PATHS

_TEMPLATE = """\
#!/bin/bash
{header}

{enter}{exports}project=.
[[ $PWD == */{folder} && -f site.sh ]] && project=..
{search}[[ -f $project/{folder}/site.sh ]] && source "$project/{folder}/site.sh"
{environment}
{choice}exec {program} submit --inside "$0" --scheduler {scheduler} --ranks {ranks} --time {time} \\
  {after}-- {arguments}
"""
_ENTER_PBS = """\
cd "${PBS_O_WORKDIR:-.}" || exit 2
PATH=${PBS_O_PATH:+$PBS_O_PATH:}$PATH  # PBS resets it, and keeps the submitter's here.
"""
_FIND_PROJECT = """\
script=$0  # A scheduler runs a copy; only Slurm remembers the original.
[[ $0 == */slurm_script ]] && script=$(squeue -h -j "$SLURM_JOB_ID" -o %o)
[[ -f $(dirname "$script")/site.sh ]] && project=$(dirname "$script")/..
"""
_FIND_ENVIRONMENT = """\
for bin in "$project"/.venv-cluster/bin "$project"/.venv/bin; do
  [[ -x $bin/aiparse && -z $(command -v aiparse) ]] && PATH=$bin:$PATH
done
[[ -n $(command -v aiparse) ]] || {
  echo "aiparse is not found: activate its environment and submit again, or see FOLDER/site.sh" >&2
  exit 2
}"""
_CHOICE = """\
export AIPARSE_TASK=${{AIPARSE_TASK:-${{PBS_ARRAY_INDEX:-${{PBS_ARRAYID:-$SLURM_ARRAY_TASK_ID}}}}}}
case $AIPARSE_TASK in
{cases}
  *) echo "submit this as a job array, or set AIPARSE_TASK to 1 up to {count}" >&2; exit 2 ;;
esac
"""


def render(
    request: Request, runs: Sequence[str], notes: Sequence[str] = (), shipped: bool = False
) -> str:
    """A script for one run, or a job array for several. A run is its arguments, shell-quoted.

    A `shipped` script looks for its project and an environment. Any other uses the present ones.
    """
    scheduler = scheduler_named(request.scheduler)
    directives = [f"{scheduler.directive} {line}" for line in scheduler.options(request, len(runs))]
    bin_folder = shlex.quote(str(variables.bin_folder()))
    cases = "\n".join(f"  {task}) set -- {run} ;;" for task, run in enumerate(runs, 1))
    return _TEMPLATE.format(
        header="\n".join([*directives, *(f"# {note}".rstrip() for note in notes)]),
        enter=_ENTER_PBS if scheduler.folder == "pbs" else "",
        exports="" if shipped else variables.exports(variables.carried(*VARIABLES_IN_PATHS)),
        folder=scheduler.folder,
        search=_FIND_PROJECT if shipped else "",
        environment=_FIND_ENVIRONMENT.replace("FOLDER", scheduler.folder)
        if shipped
        else f"PATH=$PATH:{bin_folder}",
        program="aiparse" if shipped else f"{bin_folder}/aiparse",
        choice=_CHOICE.format(cases=cases, count=len(runs)) if len(runs) > 1 else "",
        scheduler=request.scheduler,
        ranks=request.ranks,
        time=clock(request.seconds),
        after="".join(f"--after {shlex.quote(str(folder))} " for folder in request.after),
        arguments='"$@"' if len(runs) > 1 else runs[0],
    )
