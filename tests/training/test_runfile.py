from pathlib import Path

import pytest

from aiparse_hpc import InputError, train
from aiparse_hpc.training.runfile import load_settings

MINIMAL = "model: hmm\ndata:\n  train: a.eng\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    (tmp_path / "jobs").mkdir()
    monkeypatch.chdir(tmp_path)

    def load(text, *overrides):
        Path("jobs/my run.yaml").write_text(text)
        return load_settings("jobs/my run.yaml", overrides)

    return load


def test_paths_follow_their_source(load, tmp_path):
    settings = load(MINIMAL, "data.gold=b #1.pos")
    assert settings.data.train == [tmp_path / "jobs/a.eng"]
    assert settings.data.gold == [tmp_path / "b #1.pos"]
    assert settings.output == tmp_path / "runs/my run"
    assert load_settings(None, ["model=HMM", "data.train=[x, y]"]).output == tmp_path / "runs/hmm"


def test_values_are_read_as_people_type_them(load):
    text = "\ufeffmodel: Latent-CRF\r\nwalltime: 48:00:00\r\ndata: {train: 08, sections: 08}\r\n"
    settings = load(text + "crf.penalty: None\r\nhmm: {tolerance: 1e-3}\t\r\nseed: 010")
    assert (settings.model, settings.walltime, settings.seed) == ("latent-crf", 172800, 10)
    assert (settings.data.sections, settings.data.train[0].name) == ([8], "08")
    assert (settings.crf.penalty, settings.hmm.tolerance) == ("none", 0.001)
    assert load(MINIMAL, "data.sections=02-04,7").data.sections == [2, 3, 4, 7]
    durations = ("90m", "1-00:00:01", "02:30", "12")
    assert [load(MINIMAL, f"walltime={d}").walltime for d in durations] == [5400, 86401, 150, 12]


def test_null_clears_and_a_child_overrides_its_parent(load, tmp_path):
    Path("parent.yaml").write_text(MINIMAL + "  gold: a.pos\nhmm: {restarts: 3, iterations: 7}\n")
    child = "extends: ../parent.yaml\nhmm: {restarts: 5}"
    settings = load(child, "data.gold=null")
    assert (settings.hmm.restarts, settings.hmm.iterations, settings.data.gold) == (5, 7, None)
    assert settings.data.train == [tmp_path / "a.eng"]
    assert load(child, "hmm=null", "hmm.restarts=2").hmm.iterations == 100


def test_another_model_can_be_tried_on_a_run_file(starter):
    assert load_settings(starter / "jobs/run18.yaml", ["model=hmm"]).chain == ["hmm"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hmm:\n  restart: 3", r"yaml:5: unknown key hmm.restart; did you mean hmm.restarts\?"),
        ("clases: 3", "did you mean classes"),
        ("limit: 3", "did you mean data.limit"),
        ("epochs: 3", "epochs is a setting of .*perceptron"),
        ("seed: 1\nseed: 2", "yaml:5: seed is set twice"),
        ("data:\n  limit: 2", "yaml:4: data is set twice"),
        ("classes: many", "yaml:4: classes=many: input should be a valid integer"),
        ("classes: 0\nseed: -1", "2 problems"),
        ("hmm: 3", "hmm is a section"),
        ("walltime: soon", "give a duration"),
        ("crf: {features: [wrod-1]}", "did you mean word"),
        ("start: [clusters, clusters]", "once in a run"),
        ("hmm: {restarts: 3", "yaml:4: not valid YAML"),
        ("extends: my run.yaml", "extends itself"),
        ("x: &a {y: *a}", "nested too deeply"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(MINIMAL + text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a run file holds"),
        ("modle: hmm", "is modle a misspelling"),
        ("model: latent_crf", "did you mean latent-crf"),
        ("model: hmm", "data.train is not set"),
    ],
)
def test_incomplete_run_files(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize("name", ["run18", "run19", "run20"])
def test_a_missing_treebank_never_falls_back_to_the_sample(starter, tmp_path, name):
    with pytest.raises(InputError, match=r"data.train: .* does not exist.* data.train=PATH"):
        train(starter / f"jobs/{name}.yaml", {"output": tmp_path / "run"}, quiet=True)
    assert not (tmp_path / "run").exists()
    settings = load_settings(starter / f"jobs/{name}.yaml")
    assert (settings.hmm.restarts, settings.hmm.iterations, settings.classes) == (32, 100, 45)
    assert settings.crf.penalties(1000) == (1, 0)
