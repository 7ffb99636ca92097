"""Each pytest process starts its own PBS and its own Slurm, so a test has a cluster to itself."""

import shutil
import tempfile
from pathlib import Path

import pbs_cluster
import pytest
import slurm_cluster
from cluster_hosts import require


@pytest.fixture(scope="session")
def running_pbs():
    require(pbs_cluster.obstacle())
    with pbs_cluster.started() as cluster:
        yield cluster


@pytest.fixture
def pbs(running_pbs, starter, monkeypatch):
    project = Path(tempfile.mkdtemp(dir=running_pbs.home), "my project")
    monkeypatch.chdir(shutil.copytree(starter, project))
    running_pbs.give(project.parent)
    yield running_pbs
    running_pbs.reset()


@pytest.fixture
def slurm(starter, tmp_path, monkeypatch):
    require(slurm_cluster.obstacle())
    monkeypatch.chdir(shutil.copytree(starter, tmp_path / "my $project"))
    with slurm_cluster.started() as cluster:
        yield cluster


@pytest.fixture(params=["pbs", "slurm"])
def cluster(request):
    return request.getfixturevalue(request.param)
