"""Only files that the product wrote are ever removed or replaced."""

import json

import h5py
import pytest
from support import run

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.training import loop
from aiparse_hpc.training.runfile import load_settings


@pytest.fixture
def train(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = {"model": "hmm", "data.train": sample / "synthetic.eng", "data.limit": 30}
    run |= {"hmm.restarts": 1, "hmm.iterations": 2, "output": "run"}
    return lambda *more, **options: aiparse_hpc.train(run, more, quiet=True, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    "name", ["model.h5", "metrics.json", "history.csv", "train.log", "train.labels", "classes.tsv"]
)
def test_a_strangers_file_stops_the_run(train, tmp_path, name, overwrite, after_a_run):
    folder = tmp_path / "run"
    train() if after_a_run else folder.mkdir()
    if name == "model.h5":
        h5py.File(folder / name, "w").close()
    else:
        (folder / name).write_text('{"status": "finished"}' if "json" in name else "1 2 3\n")
    before = contents(folder)
    with pytest.raises(InputError, match=f"would replace its {name}"):
        train(*["model=clusters"] * (name == "classes.tsv"), overwrite=overwrite)
    assert contents(folder) == before


def test_a_strangers_file_stays_beside_a_run_that_writes_none(train, tmp_path):
    table = tmp_path / "run/classes.tsv"
    train("model=clusters")
    train(overwrite=True)
    assert not table.exists()
    table.write_text("mine\t1\n")
    train("hmm.iterations=3")
    train(overwrite=True)
    assert table.read_text() == "mine\t1\n"


def test_overwriting_removes_only_the_runs_own_snapshots(train, tmp_path):
    train("checkpoint.snapshots=true")
    snapshots = tmp_path / "run/snapshots"
    (snapshots / "hmm-001.h5").rename(snapshots / "net-best.h5")
    (snapshots / "net-100.h5").write_text("mine")
    train(overwrite=True)
    assert sorted(path.name for path in snapshots.iterdir()) == ["net-100.h5", "net-best.h5"]


def test_a_run_that_kept_no_checksums_is_still_ours(train, tmp_path):
    train()
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    del metrics["format"], metrics["checksums"]
    (tmp_path / "run/metrics.json").write_text(json.dumps(metrics))
    for path in tmp_path.glob("run/*.h5"):
        path.unlink()
    assert train("classes=3", overwrite=True).settings["classes"] == 3


def test_a_finished_stage_survives_a_lack_of_memory_in_the_next(train, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr(loop, "_UNSAVED_STAGE_SECONDS", 0)
    monkeypatch.setattr("aiparse_hpc.models.induction.latent_crf.stage.LatentCrf.__init__", exhaust)
    with pytest.raises((MemoryError, aiparse_hpc.AiparseError)):
        train("model=latent-crf")
    assert len(aiparse_hpc.load("run").history.stage("hmm")) == 2


def test_predict_does_not_replace_its_standard_input(train, tmp_path):
    train()
    (tmp_path / "text").write_text("The farmer waits .\n")
    for command in ("- -o text < text", "text >> text"):
        assert "is an input" in run("sh", "-c", f"aiparse predict run {command}", status=2).stderr
    assert (tmp_path / "text").read_text() == "The farmer waits .\n"


def test_variables_in_paths_are_expanded_or_refused(tmp_path, monkeypatch):
    file = tmp_path / "run.yaml"
    file.write_text("model:\xa0hmm\ndata:\n\xa0 train: [~/a, '${DISK}/$$b']\noutput: $DISK/run\n")
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("DISK", "/disk")
    settings = load_settings(file)
    paths = [*settings.data.train, settings.output]
    assert list(map(str, paths)) == ["/home/me/a", "/disk/$b", "/disk/run"]
    assert str(load_settings(file, ["output=$DISK/a $DISK"]).output) == "/disk/a $DISK"
    monkeypatch.setenv("DISK", "")
    with pytest.raises(InputError, match=r"run.yaml:3: data.train: the variable \$DISK"):
        load_settings(file)
