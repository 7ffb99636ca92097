"""The package as it is installed and laid out."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import metrics, run

from aiparse_hpc.corpus.reading import read_source

ROOT = Path(__file__).parents[1]
# A package may import its own and later levels' packages, but not its neighbours.
LEVELS = [
    {"cli"},
    {"cluster", "conversion", "report"},
    {"training"},
    {"tagging", "dependency", "constituency"},
    {"parallel"},
    {"corpus"},
    {"compiled"},
]
# Jupyter asks the model itself for its display.
EXCEPTIONS = {("training/model.py", "report")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")


def test_imports_run_one_way():
    level = {name: number for number, names in enumerate(LEVELS) for name in names}
    owners = {"h5py": set(), "mpi4py": set(), "torch": set()}
    for path in (ROOT / "aiparse_hpc").glob("*/**/*.py"):
        name = path.relative_to(ROOT / "aiparse_hpc").as_posix()
        home = name.split("/")[0]
        for top, *rest in imports(path):
            owners.get(top, set()).add(name)
            if (
                top == "aiparse_hpc"
                and rest
                and {home, rest[0]} <= level.keys()
                and rest[0] != home
            ):
                assert level[rest[0]] > level[home] or (name, rest[0]) in EXCEPTIONS, (name, rest)
    assert {Path(name).parent.name for name in owners.pop("torch")} == {"bilstm"}
    assert owners == {"h5py": {"training/checkpoint.py"}, "mpi4py": {"parallel/mpi.py"}}


@pytest.mark.parametrize("script", ["aiparse", "aiparse-train", "ai-parse"])
def test_help_loads_nothing_heavy(script):
    result = run(script, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Usage:" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "numba", "pydantic"))


@pytest.mark.parametrize(("given", "expected"), [({}, "1"), ({"OMP_NUM_THREADS": "2"}, "None")])
def test_one_blas_thread_unless_the_user_chose(given, expected):
    program = (
        "import os; from aiparse_hpc.parallel.launcher import default_to_one_thread as default;"
        "default(); print(os.environ.get('OPENBLAS_NUM_THREADS'))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=given, text=True).strip()
        == expected
    )


def test_the_samples_files_tell_one_story(sample):
    trees = read_source([sample / "train.conllu"], ["form", "xpos", "head"]).corpus
    assert trees["form"].tokens().tolist() == (sample / "synthetic.eng").read_text().split()
    assert trees["xpos"].tokens().tolist() == (sample / "synthetic.pos").read_text().split()
    assert (
        (trees.heads == 0).sum()
        == len(trees)
        == len((sample / "train.mrg").read_text().splitlines())
    )
    assert "synthetic" in (sample / "README.txt").read_text()


def test_an_installed_wheel_writes_run_files_that_run(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__", "data")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=unwanted)
    build = ("--no-deps", "--no-build-isolation", "--no-index")
    run(sys.executable, "-m", "pip", "install", *build, "--target", tmp_path / "site", source)
    shutil.rmtree(source)
    installed = {"cwd": tmp_path, "env": {"PYTHONPATH": str(tmp_path / "site")}}
    where = run(
        sys.executable, "-c", "import aiparse_hpc; print(aiparse_hpc.__file__)", **installed
    )
    assert where.stdout.startswith(str(tmp_path))

    run(sys.executable, "-m", "aiparse_hpc", "init", "work", **installed)
    for folder in ("jobs", "pbs", "slurm", "examples"):
        shipped = {path.name for path in (ROOT / folder).glob("[!.]*.*")}
        assert {path.name for path in (tmp_path / "work" / folder).iterdir()} == shipped
    (tmp_path / "work/jobs/run19.yaml").write_text("mine")
    run(sys.executable, "-m", "aiparse_hpc", "init", "work", **installed)
    assert (tmp_path / "work/jobs/run19.yaml").read_text() == "mine"
    run("aiparse-train", "work/jobs/demo.yaml", "hmm.restarts=1", cwd=tmp_path)
    assert metrics(tmp_path / "runs/demo")["status"] == "finished"


def test_the_settings_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/make_settings.py"))["page"]()
    assert (ROOT / "docs/settings.md").read_text() == page, "run `make settings`"


def test_links_between_pages_resolve():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
