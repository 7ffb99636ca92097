"""The runs that the scheduler tests submit, and ways to watch them."""

import json
from pathlib import Path

from cluster_hosts import require
from support import assert_same_model, metrics

import aiparse_hpc

BRIEF = ["hmm.restarts=2", "hmm.iterations=2", "crf.iterations=2", "data.limit=100"]
TEXT = ["data.train=sample/synthetic.eng", "data.gold=null", *BRIEF]
HMM = ["model=hmm", "data.train=sample/synthetic.eng", "classes=8", "hmm.restarts=1"]
QUICK = [*HMM, "hmm.iterations=2"]
# Out of time after every step, so that it takes three jobs.
HURRIED = [*HMM, "hmm.iterations=3", "walltime=0.001"]
ENDLESS = [*HMM, "hmm.iterations=10000000", "hmm.tolerance=0"]
ODD = 'it\'s "odd", `id` #1'
# Debian's, which knows Slurm but not PBS.
OPEN_MPI = {"MPI4PY_LIBMPI": "libmpi.so.40", "AIPARSE_LAUNCHER": "mpirun.openmpi"}
_INTEL_MPI = Path(__file__).parents[2] / "build" / "intel-mpi"


def intel_mpi(cluster):
    """The variables that loading its module would set."""
    require(None if _INTEL_MPI.is_dir() else "`make test-schedulers` installs Intel MPI")
    return {
        "PATH": f"{_INTEL_MPI}/bin:{cluster.user_path}",
        "LD_LIBRARY_PATH": f"{_INTEL_MPI}/lib",
        "MPI4PY_LIBMPI": f"{_INTEL_MPI}/lib/libmpi.so.12",
    }


def submit(cluster, *arguments, command="submit", **options):
    return cluster.attempt("aiparse", command, *arguments, "--scheduler", cluster.name, **options)


def status(cluster, *folders):
    return json.loads(cluster.run("aiparse", "status", "--json", *folders))


def log(folder):
    path = Path(folder, "train.log")
    return path.read_text() if path.exists() else ""


def wait_for_steps(cluster, folder):
    cluster.wait_until(lambda: "hmm 2:" in log(folder))
    return metrics(folder)["job_id"]


def assert_as_on_one_rank(folder, overrides, run_file=None):
    aiparse_hpc.train(run_file, [*overrides, "walltime=null", "output=alone"], quiet=True)
    assert_same_model(folder, "alone")
