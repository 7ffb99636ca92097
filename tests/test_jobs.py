"""Job scripts without a scheduler, and under a stand-in for PBS that passes on only `-v`."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import BIN, assert_same_model, finish, metrics, run, start, wait_for

import aiparse_hpc
from aiparse_hpc.cluster import allocation, job
from aiparse_hpc.cluster.script import Request
from aiparse_hpc.cluster.shipped import shipped_files

ROOT = Path(__file__).parents[1]
HMM = ["model=hmm", "data.train=sample/synthetic.eng", "classes=6", "hmm.restarts=1", "output=run"]
BRIEF = "data.train=sample/synthetic.eng data.gold=null model=hmm hmm.restarts=1 hmm.iterations=2"
ODD = "a b'c\"d $(touch${IFS}x) `touch y`,\n#PBS -t 1-9 é"
BARE = {"PATH": "/usr/bin:/bin", "AIPARSE_RANKS": "1"}


@pytest.fixture
def project(starter, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(starter, tmp_path / "my project"))
    return Path.cwd()


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """A qsub that lists its arguments, in a file per call."""
    folder = tmp_path / "queue"
    folder.mkdir()
    (folder / "qsub").write_text(
        '#!/bin/bash\ncd "$(dirname "$0")"; n=$(ls | wc -l); printf "%s\\n" "$@" > $n; echo $n.pbs'
    )
    (folder / "qsub").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder


def dry_run(*arguments, scheduler="slurm"):
    return run("aiparse", "submit", *arguments, "--scheduler", scheduler, "--dry-run").stdout


def test_the_shipped_scripts_come_from_the_template():
    found = [*ROOT.glob("pbs/*"), *ROOT.glob("slurm/*")]
    on_disk = {path.relative_to(ROOT): path.read_text() for path in found}
    assert on_disk == shipped_files(), "run: python -m aiparse_hpc.cluster.shipped"


def test_shellcheck_accepts_the_scripts():
    if not shutil.which("shellcheck"):
        pytest.skip("shellcheck is not installed")
    run("shellcheck", "--exclude=SC1091", *shipped_files(), cwd=ROOT)


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        ("slurm", "--nodes=2 --ntasks=64 --mem=20G --time=01:30:00 --account=lab"),
        ("pbs", "select=2:ncpus=32:mpiprocs=32:mem=20gb walltime=01:30:00 lab"),
        ("torque", "nodes=2:ppn=32 mem=40gb walltime=01:30:00 lab"),
    ],
)
def test_each_scheduler_gets_its_own_directives(project, scheduler, expected):
    options = shlex.split("--ranks 64 --nodes 2 --time 90m --memory 20GB --account lab")
    script = dry_run("jobs/run18.yaml", *options, scheduler=scheduler)
    assert set(expected.split()) <= set(script.partition("\n\n")[0].split())
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["jobs/run18.yaml"], "tb3-pos-wsj.eng does not exist"),
        (["jobs/demo.yaml", "classes=many"], "classes=many"),
        (["jobs/demo.yaml", "--ranks", "5", "--nodes", "2"], "do not divide"),
        (["jobs/demo.yaml", "--time", "60"], "such as 02:00:00"),
        (["jobs/demo.yaml", "--account", "a\n#SBATCH -x"], "cannot hold"),
    ],
)
def test_a_bad_request_is_refused_before_it_queues(project, arguments, complaint):
    assert complaint in run("aiparse", "submit", *arguments, "--scheduler", "pbs", status=2).stderr
    assert not Path("runs").exists()


def test_names_and_paths_stay_text(project):
    text = shutil.copy("sample/synthetic.eng", f"{ODD}.eng")
    overrides = [*HMM, "hmm.iterations=2", f"data.train={text}", f"output={ODD}"]
    Path("odd.job").write_text(dry_run(*overrides, "--name", ODD, scheduler="torque"))
    run("bash", "odd.job", env=BARE)
    assert metrics(ODD)["status"] == "finished"
    assert not Path("x").exists() and not Path("y").exists()


@pytest.mark.parametrize(
    ("script", "environment"),
    [("pbs/run-tb3-18.job", ".venv-cluster"), ("slurm/run-tb3-18.sbatch", ".venv")],
)
def test_plain_bash_finds_the_environment_from_any_folder(project, script, environment):
    variables = BARE | {"AIPARSE_ARGS": BRIEF.replace("sample/", "")}
    lost = run("bash", project / script, cwd="sample", env=variables, status=2)
    assert "aiparse is not found" in lost.stderr
    (project / environment).symlink_to(BIN.parent)
    run("bash", project / script, cwd="sample", env=variables)
    assert metrics("sample/runs/run18")["status"] == "finished"


def test_plain_bash_uses_the_cores_it_has_and_the_site_file(project):
    Path("launch").write_text('#!/bin/sh\necho "$@" > launched; exit 3')
    Path("launch").chmod(0o755)
    with open("pbs/site.sh", "a") as site:
        site.write("export AIPARSE_LAUNCHER='./launch --bind' AIPARSE_RANKS=5\n")
    run("bash", "pbs/run-tb3-18.job", status=3)
    assert Path("launched").read_text().startswith("--bind -n 5 ")
    assert allocation.ranks(10_000, in_batch=False) == len(os.sched_getaffinity(0))


def test_pbs_resubmits_with_all_that_the_job_needs(project, queue):
    """Unlike Slurm's qsub, PBS starts a job in the home folder with a bare environment."""
    with open("pbs/site.sh", "a") as site:
        site.write("AIPARSE_SUBMIT_OPTIONS=(-m n)\n")
    overrides = [*BRIEF.split(), "hmm.iterations=3", f"output={ODD}"]
    script = "pbs/run-tb3-19.job"
    passed = {"AIPARSE_ARGS": shlex.join([*overrides, "walltime=0.001", "--overwrite"])}
    passed |= {"AIPARSE_BIN": str(BIN), "AIPARSE_RANKS": "1"}
    pbs = {"PBS_JOBID": "1.pbs", "PBS_O_WORKDIR": str(project), "PBS_WALLTIME": "3600"}
    pbs |= {"PBS_ACCOUNT": "lab", "PATH": f"{queue}:/usr/bin:/bin"}
    for number in (1, 2):
        run("bash", project / script, cwd="/", env=pbs | passed, status=75)
        *options, script = (queue / str(number)).read_text().splitlines()
        flags = dict(zip(options[::2], options[1::2], strict=True))
        passed = dict(pair.split("=") for pair in flags.pop("-v").split(","))
        assert flags == {"-m": "n", "-l": "walltime=01:00:00", "-A": "lab"}
    run("bash", project / script, cwd="/", env=pbs | passed)
    assert not (queue / "3").exists()
    aiparse_hpc.train("jobs/run19.yaml", [*overrides, "output=whole"], quiet=True)
    assert_same_model(ODD, "whole")


def stopped(work, reason="walltime"):
    return {"status": "stopped", "reason": reason, "work_done": work, "seconds": work}


@pytest.mark.parametrize(
    ("before", "after", "status", "goes_on"),
    [
        (None, stopped(1), 75, True),
        (stopped(4), stopped(5, "SIGUSR1"), 1, True),  # The launcher mangles the status.
        (
            {"status": "running", "work_done": 9},
            stopped(5),
            75,
            True,
        ),  # Killed past its checkpoint.
        (stopped(4), stopped(4) | {"seconds": 0}, 75, False),
        (stopped(4), stopped(4), 9, False),
        (stopped(4), stopped(5, "SIGTERM"), 75, False),
        (stopped(4), {"status": "failed", "work_done": 5}, 1, False),
        (stopped(4), {"status": "running", "work_done": 5}, 0, False),
        ({"status": "finished"}, {"status": "finished"}, 2, False),
    ],
)
def test_only_progress_is_resubmitted(project, queue, monkeypatch, before, after, status, goes_on):
    def train(ranks, arguments):
        Path("run/metrics.json").write_text(json.dumps(after))
        return status, False

    Path("run").mkdir()
    Path("run/metrics.json").write_text(json.dumps(before))
    monkeypatch.setattr(job, "_train", train)
    monkeypatch.setenv("PBS_JOBID", "1.pbs")
    monkeypatch.setenv("PBS_WALLTIME", "600")
    try:
        assert job.run_job(Request("pbs", "", 1, 600), Path("pbs/run-tb3-18.job"), None, HMM) != 0
    except aiparse_hpc.AiparseError as error:
        assert "no progress" in str(error)
    assert (queue / "1").exists() == goes_on


@pytest.mark.parametrize(("number", "goes_on"), [(signal.SIGUSR1, True), (signal.SIGTERM, False)])
def test_a_signal_to_the_script_checkpoints(project, queue, number, goes_on):
    Path("job").write_text(
        dry_run(*HMM, "hmm.iterations=9999999", "hmm.tolerance=0", scheduler="pbs")
    )
    pbs = {"PBS_JOBID": "1.pbs", "PBS_WALLTIME": "900", "PATH": os.environ["PATH"]}
    process = start("bash", "job", env=pbs, stdout=subprocess.DEVNULL)
    assert wait_for(Path("run/metrics.json").exists, process)
    process.send_signal(number)
    assert finish(process).returncode == 75
    assert metrics("run")["status"] == "stopped"
    assert (queue / "1").exists() == goes_on


def test_openpbs_is_asked_for_its_limit_and_its_nodes(queue, monkeypatch):
    (queue / "qstat").write_text("#!/bin/sh\necho '    Resource_List.walltime = 36:00:10'")
    (queue / "qstat").chmod(0o755)
    (queue / "nodes").write_text("a\na\nb\n")
    monkeypatch.setenv("PBS_JOBID", "1.pbs")
    monkeypatch.setenv("PBS_NODEFILE", str(queue / "nodes"))
    assert allocation.time_limit(60) == 36 * 3600 + 10
    assert allocation.ranks(32, in_batch=True) == 3
