"""Job scripts without a scheduler. The tests in schedulers/ submit them to real ones."""

import contextlib
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import BIN, finish, metrics, run, start, wait_for

from aiparse_hpc import InputError
from aiparse_hpc.cluster.shipped import shipped_files
from aiparse_hpc.parallel import launcher
from aiparse_hpc.parallel.allocation import check_placement
from aiparse_hpc.training.runfile import load_settings

ROOT = Path(__file__).parents[2]
HMM = ["model=hmm", "data.train=sample/synthetic.eng", "classes=6", "hmm.restarts=1", "output=run"]
BRIEF = "data.train=sample/synthetic.eng data.gold=null model=hmm hmm.restarts=1 hmm.iterations=2"
ODD = "a b'c\"d $(touch${IFS}x) `touch y`,\n#PBS -t 1-9 é"
BARE = {"PATH": "/usr/bin:/bin", "AIPARSE_RANKS": "1"}


@pytest.fixture
def project(starter, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(starter, tmp_path / "my project"))
    return Path.cwd()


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
        ("slurm", "--nodes=2 --ntasks=64 --mem=20G --time=01:30:00 --account=lab --gres=gpu:2"),
        (
            "pbs",
            "select=2:ncpus=32:mpiprocs=32:mem=20gb:ngpus=2 place=scatter walltime=01:30:00 lab",
        ),
        ("torque", "nodes=2:ppn=32:gpus=2 mem=40gb walltime=01:30:00 lab"),
    ],
)
def test_each_scheduler_gets_its_own_directives(project, scheduler, expected):
    options = shlex.split("--ranks 64 --nodes 2 --time 90m --memory 20GB --account lab --gpus 2")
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
        (["jobs/demo.yaml", "--option", "-h\nreboot"], "as in a directive"),
        (["jobs/demo.yaml", "--after", "runs/none"], "holds no run"),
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


def test_plain_bash_uses_the_site_file(project):
    Path("launch").write_text('#!/bin/sh\necho "$@" > launched; exit 3')
    Path("launch").chmod(0o755)
    with open("pbs/site.sh", "a") as site:
        site.write("export AIPARSE_LAUNCHER='./launch --bind' AIPARSE_RANKS=5\n")
    run("bash", "pbs/run-tb3-18.job", status=3)
    assert Path("launched").read_text().startswith("--bind -n 5 ")


def test_hardware_threads_of_one_core_count_once(tmp_path, monkeypatch):
    for cpu, siblings in enumerate(["0,2", "1,3", "0,2", "1,3"]):
        (tmp_path / f"cpu{cpu}/topology").mkdir(parents=True)
        (tmp_path / f"cpu{cpu}/topology/thread_siblings_list").write_text(siblings)
    monkeypatch.setattr(launcher, "_CPU_FOLDER", tmp_path)
    monkeypatch.setattr(launcher, "cores", lambda: {0, 1, 2, 3})
    assert launcher.physical_cores() == 2


@pytest.mark.parametrize(
    ("granted", "ranks", "fits"),
    [
        ("32(x2)", [32, 32], True),
        ("32(x2)", [4], True),
        ("1(x2)", [8, 8], True),
        ("4,1", [4, 1], True),
        ("32(x2)", [64], False),
        ("32(x2)", [63, 1], False),
        ("32", [16, 16], False),
    ],
)
def test_ranks_must_fit_the_nodes_granted(monkeypatch, granted, ranks, fits):
    monkeypatch.setenv("SLURM_TASKS_PER_NODE", granted)
    with contextlib.nullcontext() if fits else pytest.raises(InputError, match="nodes granted"):
        check_placement({f"node{number}": count for number, count in enumerate(ranks)})


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, None])
def test_a_signal_to_the_script_or_cancel_leaves_a_checkpoint(project, number):
    Path("job").write_text(dry_run(*HMM, "hmm.iterations=9999999", "hmm.tolerance=0"))
    process = start("bash", "job", stdout=subprocess.DEVNULL)
    assert wait_for(Path("run/metrics.json").exists, process)
    if number:
        process.send_signal(number)
    else:
        assert run("aiparse", "cancel", "run").stdout == "cancelled run\n"
    assert finish(process).returncode == 75
    assert metrics("run")["reason"] == (number.name if number else "cancel")
    assert not list(Path("run").glob(".*"))


def test_a_bare_name_is_the_file_here_or_in_jobs_or_else_the_shipped_one(project, caplog):
    caplog.set_level("INFO")
    shutil.rmtree("jobs")
    shipped = load_settings("run19.yaml")
    assert shipped.data.train == [project / "data/tb3-pos-wsj.eng"] and shipped.data.limit == 1000
    assert "the shipped run19.yaml" in caplog.text
    Path("jobs").mkdir()
    for path, classes in (("jobs/run19.yaml", 3), ("run19.yaml", 4)):
        Path(path).write_text(f"{{model: hmm, data.train: text, classes: {classes}}}")
        assert load_settings("run19.yaml").classes == classes
    assert f"run file: {project}/jobs/run19.yaml" in caplog.text
    with pytest.raises(InputError, match="absent"):
        load_settings("absent.yaml")
