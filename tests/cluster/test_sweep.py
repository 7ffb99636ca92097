import json
import signal
from pathlib import Path

import numpy as np
import pytest
from support import assert_same_model, finish, metrics, run, start, wait_for

import aiparse_hpc
from aiparse_hpc.cluster.grid import alternatives, expand
from aiparse_hpc.errors import InputError
from aiparse_hpc.report.comparison import read_reference


@pytest.fixture
def folder(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = {"train": str(sample / "synthetic.eng"), "gold": str(sample / "synthetic.pos")}
    settings = {"model": "hmm", "data": data, "hmm": {"restarts": 1, "iterations": 4}}
    Path("one.yaml").write_text(json.dumps(settings))
    Path("two.yaml").write_text("extends: one.yaml\nhmm: {iterations: 2}")
    return tmp_path / "runs" / "sweep"


def sweep(*arguments, **options):
    return run("aiparse", "sweep", *arguments, **options)


def test_the_table_has_the_mean_and_spread_of_separate_runs(folder):
    Path("log.csv").write_text("run,many_to_one,hours\none,51.966,870\nunrun,1,1\n")
    grid = ["one.yaml", "two.yaml", "classes=4,7", "--seeds", "2", "--reference", "log.csv"]
    rows = json.loads(sweep(*grid, "--json").stdout)
    assert [(row["run"], row["classes"], row["many_to_one (ref)"]) for row in rows] == [
        *[("one", "4", 51.966), ("one", "7", 51.966), ("two", "4", None), ("two", "7", None)]
    ]
    for seed in (1, 2):
        aiparse_hpc.train("one.yaml", ["classes=7", f"seed={seed}", f"output={seed}"], quiet=True)
        assert_same_model(folder / f"one,classes=7,seed={seed}", str(seed))
    scores = [metrics(seed)["scores"]["many_to_one"] for seed in "12"]
    mean, sd = np.mean(scores), np.std(scores, ddof=1)
    assert rows[1]["many_to_one"] == pytest.approx({"mean": mean, "sd": sd})

    written = {path: path.stat().st_mtime_ns for path in folder.glob("*/*.h5")}
    again = sweep(*grid, "--scores", "many_to_one")
    assert again.stderr.count("already finished") == 8
    assert written == {path: path.stat().st_mtime_ns for path in folder.glob("*/*.h5")}
    assert again.stdout.splitlines()[2].split() == f"one 7 2 {mean:.2f} ± {sd:.2f} 51.97".split()


def test_results_of_other_settings_are_never_shown(folder):
    sweep("one.yaml", "classes=4")
    refused = sweep("one.yaml", "classes=5", "--json", status=2)
    assert "classes was 4" in refused.stderr
    assert json.loads(refused.stdout) == [{"run": "one", "finished": 0, "of": 1}]
    assert "classes was 4" in sweep("one.yaml", "classes=5", "--table", status=2).stderr
    assert sweep("one.yaml", "classes=4", "--seeds", "2", "--dry-run").stdout == (
        f"{folder / 'one,seed=2'}\n"
    )


def test_a_signal_stops_the_running_and_starts_no_more(folder):
    endless = ["hmm.iterations=9999999", "hmm.tolerance=0", "--seeds", "3", "--jobs", "2"]
    process = start("aiparse", "sweep", "one.yaml", *endless)
    assert wait_for(lambda: len(list(folder.glob("*/metrics.json"))) == 2, process)
    process.send_signal(signal.SIGTERM)
    assert finish(process).returncode == 75
    assert [metrics(path)["status"] for path in folder.iterdir()] == ["stopped"] * 2


def test_one_bad_value_is_refused_before_any_run(folder):
    assert "classes=0" in sweep("one.yaml", "classes=4,0", status=2).stderr
    assert "--scheduler" in sweep("one.yaml", "--ranks", "4", status=2).stderr
    assert not folder.exists()


def test_commas_inside_a_value_do_not_separate():
    assert alternatives("1, 2") == ["1", "2"]
    assert alternatives("[a,b],[c],{x: 1, y: 2}") == ["[a,b]", "[c]", "{x: 1, y: 2}"]
    assert alternatives("'a,b',it's,c") == ["'a,b'", "it's", "c"]


def test_each_point_has_a_folder_of_its_own(folder):
    points = expand(["one.yaml"], ["data.train=a/x.eng,b/x.eng,../..", "seed=1,01,2"], None, folder)
    assert len({point.settings.output for point in points}) == len(points) == 6
    assert {point.settings.output.parent for point in points} == {folder}
    with pytest.raises(InputError, match="the limit is 10,000"):
        expand(["one.yaml"], [], 10**12, folder)


@pytest.mark.parametrize(
    "text",
    [
        'run,many_to_one,vi,note\na,51.5,,"as run 3, but longer"\n',
        '\ufeff# From the log.\r\nRun;Many-to-one;VI;\r\n\r\n"a"; 51.5 ;-;\r\n;;;',
        "many_to_one\trun\n51.5\ta.yaml",
    ],
)
def test_a_reference_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "log.csv").write_bytes(text.encode())
    assert read_reference(tmp_path / "log.csv") == {"a": {"many_to_one": 51.5}}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("run;vi\n\na;3,5", "log.csv:3: vi is '3,5'"),
        ("run,vi\na,3,5", "log.csv:2: 3 cells"),
        ("run,vi\na,3\na,4", "log.csv:3: a is listed twice"),
        ("a,3\nb,4", "log.csv:1: the first line names"),
    ],
)
def test_an_ambiguous_reference_is_refused(tmp_path, text, complaint):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_reference(tmp_path / "log.csv")


def test_dev_scores_are_labelled(folder, sample):
    data = [f"data.{part}={sample / part}.conllu" for part in ("train", "dev")]
    (row,) = json.loads(sweep("model=sparse-perceptron", *data, "epochs=1", "--json").stdout)
    assert row["scored on"] == "dev" and row["las"]["mean"] > 50
