"""Jobs on a real Slurm, through sbatch and through its qsub."""

import json
import os
import shlex
import shutil

import pytest
import slurm_cluster
from support import assert_same_model, metrics, run

import aiparse_hpc

pytestmark = pytest.mark.xdist_group("slurm")

BRIEF = ["hmm.restarts=2", "hmm.iterations=2", "crf.iterations=2", "data.limit=100"]
TEXT = ["data.train=sample/synthetic.eng", "data.gold=null", *BRIEF]
TREES = [
    "data.train=sample/train.conllu",
    "data.dev=sample/dev.conllu",
    "data.limit=30",
    "epochs=1",
]
HMM = ["model=hmm", "data.train=sample/synthetic.eng", "classes=8", "hmm.restarts=1"]
# Out of time after every step.
HURRIED = [*HMM, "hmm.iterations=3", "walltime=0.001"]
ODD = 'it\'s "odd", $HOME `id` #1'


@pytest.fixture(scope="module")
def slurm():
    if reason := slurm_cluster.obstacle():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with slurm_cluster.started() as cluster:
        yield cluster


@pytest.fixture
def project(starter, tmp_path, monkeypatch):
    folder = shutil.copytree(starter, tmp_path / "my $project")
    monkeypatch.chdir(folder)
    return folder


def logs(project):
    return "".join(path.read_text() for path in sorted(project.glob("*.[oe][0-9]*")))


def uninterrupted(*overrides):
    return aiparse_hpc.train(None, [*overrides, "walltime=null", "output=whole"], quiet=True).path


def test_the_logged_32_ranks_finish_from_a_cold_cache(slurm, project):
    variables = {"AIPARSE_ARGS": shlex.join(TEXT), "NUMBA_CACHE_DIR": str(project / "cache")}
    job = slurm.submit("qsub", "pbs/run-tb3-18.job", env=variables)
    assert slurm.drain()[job] == ("COMPLETED", 0), logs(project)
    assert metrics("runs/run18")["ranks"] == 32
    assert list(project.glob("cache/**/*.nbc"))
    aiparse_hpc.train("jobs/run18.yaml", [*TEXT, "output=alone"], quiet=True)
    assert_same_model("runs/run18", "alone")


@pytest.mark.parametrize(
    ("command", "pattern"), [("sbatch", "slurm/*.sbatch"), ("qsub", "pbs/*.job")]
)
def test_every_shipped_script_gets_its_cores_and_finishes(slurm, project, command, pattern):
    jobs = {}
    for script in sorted(project.glob(pattern)):
        overrides = [*(TREES if "kernel" in script.name else TEXT), f"output=runs/{script.stem}"]
        ranks = "2" if script.stem in ("run-tb3-18", "kernel-poly") else "1"
        variables = {"AIPARSE_ARGS": shlex.join(overrides), "AIPARSE_RANKS": ranks}
        jobs[script.stem] = slurm.submit(command, script.relative_to(project), env=variables)
    states = slurm.drain()
    assert len(jobs) == 8
    for name, job in jobs.items():
        assert states[job] == ("COMPLETED", 0), logs(project)
        assert metrics(f"runs/{name}")["status"] == "finished"
        cores = slurm.run("squeue", "-h", "--states=all", "-j", job, "-o", "%C")
        assert int(cores) == (64 if name.endswith("-64") else 32)


@pytest.mark.parametrize("scheduler", ["slurm", "pbs"])
def test_a_job_out_of_time_goes_on_until_the_model_is_whole(slurm, project, scheduler):
    earlier = slurm.jobs()
    options = ["--scheduler", scheduler, "--ranks", "2", "--overwrite"]
    slurm.run("aiparse", "submit", *HURRIED, f"output={ODD}", *options)
    states = [state for job, state in slurm.drain().items() if job not in earlier]
    assert sum(1 + restarts for _, restarts in states) == 3, logs(project)
    assert metrics(ODD)["ranks"] == 2
    assert_same_model(ODD, uninterrupted(*HURRIED))


def test_a_shipped_script_keeps_its_overrides_when_it_resubmits(slurm, project):
    overrides = [*TEXT, "hmm.iterations=1", "crf.iterations=1", "crf.affix_lengths=[1, 2]"]
    given = shlex.join([*overrides, f"output={ODD}", "walltime=0.001", "--overwrite"])
    slurm.run("qsub", "pbs/run-tb3-19.job", env={"AIPARSE_ARGS": given, "AIPARSE_RANKS": "1"})
    slurm.drain()
    assert logs(project).count("resubmitted as") == 2, logs(project)
    aiparse_hpc.train("jobs/run19.yaml", [*overrides, "output=whole"], quiet=True)
    assert_same_model(ODD, "whole")


def test_the_limit_comes_from_the_scheduler_and_srun_can_launch(slurm, project):
    variables = {"AIPARSE_ARGS": shlex.join(TEXT), "AIPARSE_LAUNCHER": "srun --mpi=pmi2"}
    elsewhere = project.parent
    (elsewhere / "sample").symlink_to(project / "sample")
    script = project / "slurm/run-tb3-19.sbatch"
    slurm.run("sbatch", "-t", "2", "-n", "2", script, env=variables, cwd=elsewhere)
    slurm.drain()
    assert metrics(elsewhere / "runs/run19")["ranks"] == 2, logs(elsewhere)
    assert 30 < aiparse_hpc.load(elsewhere / "runs/run19").settings["walltime"] < 120


def start_endless(slurm, project):
    endless = [*HMM, "hmm.iterations=10000000", "hmm.tolerance=0", "output=run"]
    said = slurm.run("aiparse", "submit", *endless, "--scheduler", "slurm", "--ranks", "2")
    slurm.wait_until(lambda: "hmm 2:" in logs(project))
    return said.partition(" as job ")[2].partition(";")[0]


def test_a_cancelled_job_checkpoints_and_stays_cancelled(slurm, project):
    job = start_endless(slurm, project)
    slurm.run("scancel", job)
    assert slurm.drain()[job] == ("CANCELLED", 0)
    assert metrics("run")["status"] == "stopped", logs(project)


def test_a_job_that_slurm_requeues_gives_the_uninterrupted_model(slurm, project):
    settings = [*HMM, "hmm.iterations=1500", "hmm.tolerance=0"]
    slurm.run("aiparse", "submit", *settings, "output=run", "--scheduler", "slurm", "--overwrite")
    job = max(slurm.jobs(), key=lambda name: int(name.partition("_")[0]))
    slurm.wait_until(lambda: "hmm 2:" in logs(project))
    slurm.run("scontrol", "requeue", job)
    assert slurm.drain()[job] == ("COMPLETED", 1), logs(project)
    assert "resuming hmm" in logs(project)
    assert_same_model("run", uninterrupted(*settings))


def test_a_failing_job_is_not_requeued_on_an_old_result(slurm, project):
    run("aiparse-train", *HURRIED, "output=run", status=75)
    earlier = slurm.jobs()
    slurm.run("aiparse", "submit", *HURRIED, "output=run", "classes=9", "--scheduler", "slurm")
    assert [state for job, state in slurm.drain().items() if job not in earlier] == [("FAILED", 0)]
    assert "classes was 8" in logs(project)


@pytest.mark.parametrize("scheduler", ["slurm", "torque"])
def test_a_sweep_runs_what_is_left_as_an_array(slurm, project, scheduler):
    sweep = ["aiparse", "sweep", *HMM, "hmm.iterations=2", "--json"]
    run(*sweep)
    slurm.run(*sweep, "walltime=0.001", "--seeds", "3", "--scheduler", scheduler)
    slurm.drain()
    assert "seed=1" not in logs(project)
    jobs = slurm.jobs()
    (row,) = json.loads(slurm.run(*sweep, "--seeds", "3", "--scheduler", scheduler))
    assert row["finished"] == 3, logs(project)
    assert slurm.jobs() == jobs
