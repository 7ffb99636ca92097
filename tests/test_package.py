"""The package as it is installed and laid out."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from support import metrics, run

from aiparse_hpc.corpus.reading import read_source

ROOT = Path(__file__).parents[1]
# A package may import from those after it, and from no other.
ORDER = [
    *("cli", "cluster", "report", "training", "models", "neural", "learning"),
    *(
        "recipes",
        "interfaces",
        "structures",
        "features",
        "scoring",
        "corpus",
        "parallel",
        "compiled",
        "sample",
    ),
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_one_way():
    package = ROOT / "aiparse_hpc"
    modules = {path.relative_to(package).parts: path for path in package.glob("*/**/*.py")}
    assert {parts[0] for parts in modules} == set(ORDER)
    importers = {"h5py": set(), "mpi4py": set(), "torch": set()}
    for parts, path in modules.items():
        for top, *rest in imports(path):
            importers.get(top, set()).add(parts)
            if top == "aiparse_hpc" and rest[0] in ORDER:
                assert ORDER.index(rest[0]) >= ORDER.index(parts[0]), (parts, rest)
                assert (parts[0], rest[0]) != ("models", "models") or parts[1] == rest[1], parts
    users = {parts[parts[0] == "models"] for parts in importers.pop("torch")}
    assert users == {"neural", "dep2label", "biaffine", "spans"}
    assert importers == {
        "h5py": {("training", "checkpoint.py")},
        "mpi4py": {("parallel", "mpi.py")},
    }


def test_no_modules_import_each_other_in_a_circle():
    def name(path):
        return path.relative_to(ROOT).with_suffix("").parts

    modules = {name(path): path for path in ROOT.glob("aiparse_hpc/**/[!_]*.py")}
    graph = {
        module: {tuple(found[:n]) for found in imports(path) for n in range(6)} & modules.keys()
        for module, path in modules.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(modules)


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
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {"", *(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings)}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            assert anchor in anchors(page.parent / (name or page.name)), (page.name, name, anchor)
