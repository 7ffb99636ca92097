"""The scripts in pbs/ and slurm/. `python -m aiparse_hpc.cluster.shipped` writes them anew."""

from pathlib import Path

from aiparse_hpc.cluster.scheduler import Request, scheduler_named
from aiparse_hpc.cluster.script import render
from aiparse_hpc.files import write_text

_LOGGED = "The log asked for ncpus=64, pmem=50gb and walltime=48:00:00, and ran mpirun -np 32."
_AS_RUN_18 = "The log gives no request; run 18 had ncpus=64, pmem=50gb and walltime=48:00:00."
_LARGE = "Name the text with data.train=PATH. `aiparse submit` would fit the memory to its size."
_OFFLINE = "If the nodes are offline, first run `aiparse doctor parser-encoder.yaml` here."
_TAUGHT = "Name the teacher's run and the raw text with teacher=RUN data.raw=PATH."
# Name, run file, minutes, what it is, and the log's own request.
_JOBS = (
    ("run-tb3-18", "run18", 30, "Run 18 of the experiment log", _LOGGED),
    ("run-tb3-19", "run19", 10, "Run 19 of the experiment log", _LOGGED),
    ("run-medium-20", "run20", 15, "Run 20 of the experiment log", _AS_RUN_18),
    ("kernel-poly", "kernel-poly", 120, "The polynomial-kernel parser", _AS_RUN_18),
)
_USAGE = {"torque": "qsub -v AIPARSE_ARGS", "slurm": "sbatch"}

_SITE = """\
# shellcheck shell=bash disable=SC2034
# Site details for every job in this folder, and for `aiparse submit` and `aiparse sweep`.

# Modules. Load the MPI that the environment was built on.
# module load openmpi

# Environment. By default the active one, else .venv-cluster, else .venv in the project folder.
# source "$HOME/aiparse-env/bin/activate"

# Launcher; `-n RANKS` is appended. By default the mpirun of the environment, else that on PATH.
# export AIPARSE_LAUNCHER="{launcher}"

# Account and queue, unless `aiparse submit` is given others. A plain {program} does not read this
# file, so repeat them on its command line.
# AIPARSE_SUBMIT_OPTIONS=({options})

# Compiled kernels, if the compute nodes cannot write to ~/.cache.
# export NUMBA_CACHE_DIR=/scratch/$USER/cache
"""


def shipped_files() -> dict[Path, str]:
    files = {
        Path("pbs/site.sh"): _SITE.format(
            launcher="mpiexec", program="qsub", options="-A myproject -q batch"
        ),
        Path("slurm/site.sh"): _SITE.format(
            launcher="srun --mpi=pmix",
            program="sbatch",
            options="--account=myproject --partition=batch",
        ),
    }
    # Torque's dialect is the one that OpenPBS documents as well.
    for scheduler in _USAGE:
        for stem, run, minutes, title, logged in _JOBS:
            for name, ranks in ((stem, 32), (f"{stem}-64", 64)):
                request = Request(scheduler, name, 60 * minutes, ranks)
                files |= _script(request, run, f"{title} on {ranks} cores", logged)
        large = Request(scheduler, "pos-large", 2 * 3600, ranks=64, nodes=2, gigabytes_per_node=64)
        files |= _script(
            large, "pos-large", "Tags from a large text on 2 nodes of 32 cores", _LARGE
        )
        tuning = Request(scheduler, "parser-encoder", 3600, ranks=8, gigabytes_per_node=32)
        files |= _script(tuning, "parser-encoder", "Fine-tuning an encoder on 8 cores", _OFFLINE)
        taught = Request(scheduler, "parser-distilled", 2 * 3600, ranks=32, gigabytes_per_node=64)
        files |= _script(taught, "parser-distilled", "Distilling a parser on 32 cores", _TAUGHT)
    return files


def _script(request: Request, run: str, title: str, remark: str) -> dict[Path, str]:
    scheduler = scheduler_named(request.scheduler)
    path = Path(scheduler.folder, request.name + scheduler.suffix)
    notes = [
        "",
        f"{title}. From the project folder:",
        f'  AIPARSE_ARGS="key=value ..." {_USAGE[request.scheduler]} {path}',
        f"Modules, environment, launcher and account are set in {scheduler.folder}/site.sh.",
        remark,
    ]
    return {path: render(request, [f'"$project"/jobs/{run}.yaml'], notes, shipped=True)}


if __name__ == "__main__":
    for path, text in shipped_files().items():
        write_text(path, text)
