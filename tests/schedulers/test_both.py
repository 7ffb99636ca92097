"""What holds on PBS and on Slurm alike."""

import json
import shlex
from pathlib import Path

import pytest
from cluster_hosts import logs
from scenarios import (
    ENDLESS,
    HURRIED,
    ODD,
    QUICK,
    assert_as_on_one_rank,
    log,
    status,
    submit,
)
from support import metrics

import aiparse_hpc

TWO_NODES = ["--ranks", "2", "--nodes", "2"]


def held(cluster):
    """Few jobs are queued ahead, because each one starts if another run awaits the last."""
    return ["--continuations", "3", "--option", cluster.hold]


def test_a_chain_of_jobs_on_both_nodes_gives_the_model_of_one_rank(cluster):
    submit(cluster, *HURRIED, f"output={ODD}", *TWO_NODES, "--overwrite")
    cluster.drain()
    assert log(ODD).count("stopped by walltime") == 2, logs()
    assert metrics(ODD)["hosts"] == {"head": 1, "far": 1}
    assert metrics(ODD)["job_id"] in cluster.jobs()
    assert_as_on_one_rank(ODD, HURRIED)


def test_the_script_for_a_large_text_runs_on_both_nodes(cluster):
    overrides = ["data.train=sample/synthetic.eng", "data.limit=100", "classes=8"]
    overrides += ["clusters.iterations=3", "feature_hmm.batch_tokens=600"]
    # It is granted 32 cores on each node, and uses one.
    variables = {"AIPARSE_RANKS": "2", "AIPARSE_LAUNCHER": "mpirun -ppn 1"}
    variables["AIPARSE_ARGS"] = shlex.join(overrides)
    if cluster.name == "pbs":
        cluster.run("qsub", "-v", ",".join(variables), "pbs/pos-large.job", env=variables)
    else:
        cluster.run("sbatch", "slurm/pos-large.sbatch", env=variables)
    cluster.drain()
    assert "finished in" in log("runs/pos-large"), logs()
    assert metrics("runs/pos-large")["hosts"] == {"head": 1, "far": 1}
    assert_as_on_one_rank("runs/pos-large", overrides, "pos-large.yaml")


def test_a_requeue_does_not_overwrite_again_and_cancel_checkpoints(cluster):
    cluster.run("aiparse-train", *QUICK, "classes=3", "output=run")
    submit(cluster, *ENDLESS, "output=run", "--overwrite")
    cluster.wait_until(lambda: "hmm 3:" in log("run"))
    job = metrics("run")["job_id"]
    assert "already running" in submit(cluster, *ENDLESS, "output=run", status=2).stderr
    cluster.requeue(job)
    cluster.wait_until(lambda: "resuming hmm" in log("run"))
    assert [(row["status"], row["job"]) for row in status(cluster, "run")] == [("running", job)]

    cluster.run("aiparse", "cancel", "run")
    assert not cluster.queued()
    assert [(row["status"], row["reason"]) for row in status(cluster, "run")] == [
        ("stopped", "cancel")
    ]
    assert len(aiparse_hpc.load("run").history) == metrics("run")["stages"]["hmm"]["steps"]


def test_a_failure_ends_the_run_and_those_after_it(cluster):
    cluster.run("aiparse-train", *QUICK, "output=first")
    submit(cluster, *QUICK, "output=first", "classes=9", *held(cluster))
    submit(cluster, *QUICK, "output=second", "--after", "first")
    cluster.run(*cluster.release, status(cluster, "first")[0]["job"])
    cluster.drain()
    assert logs().count("classes was 8") == 1
    assert "first has not finished" in logs()
    assert [row["status"] for row in status(cluster, "first", "second")] == ["failed"] * 2
    assert not Path("second/metrics.json").exists()


def test_after_and_wait_hold_across_continuations(cluster):
    cluster.close("head")  # Under PBS, jobs on the other node can neither submit nor delete.
    submit(cluster, *HURRIED, "output=first", *held(cluster))
    job = status(cluster, "first")[0]["job"]
    second = [*HURRIED, "data.gold=first/train.labels", "output=second", "--after", "first"]
    waiting = cluster.start("aiparse", "submit", *second, "--scheduler", cluster.name, "--wait")
    assert waiting.stdout.readline().startswith("submitted")
    cluster.run(*cluster.release, job)
    cluster.wait_until(lambda: waiting.poll() is not None)
    assert (waiting.communicate()[1], waiting.returncode) == ("", 0), logs()
    assert metrics("second")["scores"]["many_to_one"] == 100
    assert metrics("second")["hosts"] == {"far": 1}
    assert not cluster.queued()


def test_a_sweep_queues_each_run_once_and_continues_its_tasks(cluster):
    cluster.close("head")
    sweep = [*QUICK, "walltime=0.001", "--json", "--continuations", "3"]
    cluster.run("aiparse", "sweep", *QUICK)
    submit(cluster, *sweep, "--seeds", "3", "--option", cluster.hold, command="sweep")
    jobs = cluster.jobs().keys()
    again = submit(cluster, *sweep, "--seeds", "3", command="sweep")
    assert "2 of the runs are queued" in again.stderr
    assert cluster.jobs().keys() == jobs
    rows = status(cluster, "runs/sweep")
    assert [row["status"] for row in rows] == ["finished", "queued", "queued"]
    cluster.run(*cluster.release, cluster.queued()[0].partition("_")[0])
    (row,) = json.loads(submit(cluster, *sweep, "--seeds", "3", "--wait", command="sweep").stdout)
    assert row["finished"] == 3, logs()
    assert not cluster.queued()


def test_cancelling_a_sweep_reaches_the_continuations_of_its_tasks(cluster):
    submit(cluster, *ENDLESS, "walltime=0.001", "--seeds", "2", command="sweep")
    cluster.wait_until(lambda: "resuming" in log("runs/sweep/run,seed=2"))
    cluster.run("aiparse", "cancel", "runs/sweep")
    cancelled = {folder: log(folder) for folder in Path("runs/sweep").glob("run,*")}
    cluster.drain()  # A job that has just handed its run on may still be leaving.
    assert {folder: log(folder) for folder in cancelled} == cancelled
    assert [row["status"] for row in status(cluster)] == ["stopped"] * 2


@pytest.mark.parametrize("command", ["aiparse-train", "aiparse doctor --no-compile"])
def test_ranks_that_crowd_one_node_are_refused(cluster, command):
    launcher = "mpirun -launcher fork -hosts localhost"
    line = f"{launcher} -n 2 {command} {shlex.join(QUICK)}" if "train" in command else command
    Path("job").write_text(
        f'#!/bin/bash\ncd "${{PBS_O_WORKDIR:-.}}"; PATH=$PBS_O_PATH:$PATH\n'
        f"AIPARSE_LAUNCHER='{launcher}' {line}"
    )
    cluster.run(*cluster.submit_to_both_nodes, "job")
    cluster.drain()
    assert "not on the nodes granted" in " ".join(logs().split())
    assert not Path("runs").exists()
