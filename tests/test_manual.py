"""The commands that the README and the tutorial print, run as printed on the sample."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import slurm_cluster
from mirror import archive, serving
from support import BIN, metrics, run

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme(starter, tmp_path):
    make, rest = blocks("README.md", "sh")
    # CI runs these two itself, so here `make demo` is spared its install.
    assert re.findall(r"^make \w+", make, re.MULTILINE) == ["make demo", "make test"]
    assert "\nmake demo\nmake test\n" in (ROOT / ".ci/run").read_text()
    shutil.copytree(starter, tmp_path, dirs_exist_ok=True)
    (tmp_path / ".venv").symlink_to(BIN.parent)
    run("aiparse-train", "jobs/demo.yaml", "hmm.restarts=1", cwd=tmp_path)
    assert re.search(r"\nlas +(9\d|100)\.", run("bash", "-ec", rest, cwd=tmp_path).stdout)


@pytest.mark.xdist_group("slurm")
def test_the_tutorial(sample, tmp_path):
    *local, cluster = blocks("docs/tutorial.md", "sh")
    files = {
        f"en_ewt-ud-{n}.conllu": (sample / f"{n}.conllu").read_bytes() for n in ("train", "dev")
    }
    with serving({"English-EWT": archive(files)}) as address:
        variables = {"AIPARSE_UD_SOURCE": address, "no_proxy": "*"}
        output = run("bash", "-ec", "".join(local), cwd=tmp_path, env=variables).stdout
    work = tmp_path / "work"
    assert re.search(r"\n3\twaits\t.*\t0\troot\t", output)
    assert (work / "confusion.png").exists()
    (program,) = blocks("docs/tutorial.md", "python")
    assert "many_to_one" in run(sys.executable, "-c", program, cwd=work).stdout

    if reason := slurm_cluster.obstacle():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    (train,) = re.findall("^TRAIN=.*\n", local[0], re.MULTILINE)
    # The scheduler tests start 32 ranks, which takes a minute on two cores.
    brief = {"AIPARSE_RANKS": "2", "AIPARSE_ARGS": "hmm.restarts=2 crf.iterations=2"}
    with slurm_cluster.started() as slurm:
        slurm.run("bash", "-ec", 'cd "$0"\n' + train + cluster, work, env=brief)
        assert list(slurm.drain().values()) == [("COMPLETED", 0)]
    assert metrics(work / "runs/run18")["ranks"] == 2
