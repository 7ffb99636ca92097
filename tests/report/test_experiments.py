"""Test sets, folds and learning curves in tables and plots."""

import csv
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner
from support import metrics

import aiparse_hpc
from aiparse_hpc.cli import inspect as inspect_command
from aiparse_hpc.cli import sweep
from aiparse_hpc.report import compare, inspect, plot
from aiparse_hpc.report.comparison import figures_of, pooled

pytestmark = pytest.mark.xdist_group("experiments")


def printed(module, *arguments):
    return CliRunner().invoke(module.command, [*map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def swept(sample, tmp_path_factory):
    """The arguments of a finished sweep, and its folder. The two documents differ in size."""
    folder = tmp_path_factory.mktemp("experiments")
    sentences = (sample / "train.conllu").read_text().split("\n\n")[:40]
    parts = ("\n\n".join(part) for part in (sentences[:10], sentences[10:]))
    (folder / "train.conllu").write_text("".join(f"# newdoc\n{part}\n\n" for part in parts))
    data = [f"data.train={folder / 'train.conllu'}", f"data.dev={sample / 'dev.conllu'}"]
    arguments = [
        "model=tagger",
        *data,
        "tagger.epochs=2",
        "data.limit=3,1000",
        "--folds=2",
        "--jobs=1",
    ]
    arguments += ["-o", folder / "sweep"]
    printed(sweep, *arguments)
    return arguments, folder / "sweep"


def test_folds_are_pooled_by_counts(swept):
    arguments, folder = swept
    rows = json.loads(printed(sweep, *arguments, "--table", "--json"))
    assert [(row["train sentences"], row["finished"]) for row in rows] == [(3, 1), (20, 1)]
    documents = (folder.parent / "train.conllu").read_text().split("# newdoc\n")[1:]
    right = []
    for fold, document in zip((2, 1), documents, strict=True):
        (folder.parent / "held.conllu").write_text(document)
        model = aiparse_hpc.load(folder / f"run,data.limit=3,fold={fold}of2,seed=1")
        tags = [tag for one in model.predict(folder.parent / "held.conllu") for tag in one["upos"]]
        gold = [line.split("\t")[3] for line in document.split("\n") if line[:1].isdigit()]
        right += [ours == theirs for ours, theirs in zip(tags, gold, strict=True)]
    assert rows[0]["test upos"]["mean"] == pytest.approx(100 * np.mean(right))
    assert list(rows[0]).index("test upos") == list(rows[0]).index("dev upos") + 1
    again = compare(sorted(folder.iterdir())).records()
    assert [row["test upos"] for row in again] == [row["test upos"] for row in rows[::-1]]


def test_some_of_the_folds_do_not_pass_for_all(swept):
    runs = sorted(swept[1].glob("*fold=1of2*"))
    scores = [row["test upos"]["mean"] for row in compare(runs).records()]
    assert scores == [metrics(run)["test"]["upos"] for run in runs]
    assert pooled([{"uas": 1}, None]) is None


def test_bracket_scores_are_pooled_by_brackets():
    def fold(matched, gold, predicted):
        scores = {"recall": matched / gold, "precision": matched / predicted}
        scores |= {"f1": 2 * matched / (gold + predicted)}
        counts = {"gold_brackets": gold, "predicted_brackets": predicted}
        return figures_of({}, scores | counts, {"data.test": {"tokens": 5}}, [])

    found, whole = pooled([fold(1, 2, 9), fold(30, 40, 35)]), fold(31, 42, 44)
    for name in ("test recall", "test precision", "test f1"):
        assert found[name] == pytest.approx(whole[name])


def test_inspect_shows_test_beside_dev_and_keeps_them_apart(swept):
    run = swept[1] / "run,data.limit=3,fold=1of2,seed=1"
    dev, test = metrics(run)["scores"], metrics(run)["test"]
    for source in (run, run / "model.h5"):
        found = inspect(source).as_dict()
        assert (found["scores"], found["test"]) == (dev, test)
        assert found["sizes"] == metrics(run)["sizes"]
    row = {"score": "upos", "tagger": dev["upos"], "test": test["upos"]}
    assert row in inspect(run).scores().records()
    (row,) = csv.DictReader(io.StringIO(printed(inspect_command, run, "--scores=upos", "--as=csv")))
    assert (float(row["dev upos"]), float(row["test upos"])) == (dev["upos"], test["upos"])


def test_a_learning_curve_has_the_true_sizes(swept):
    runs = sorted(swept[1].iterdir())
    assert (swept[1] / "learning.png").read_bytes().startswith(b"\x89PNG")
    (axes,) = plot(runs, "learning", scores=["upos"]).axes
    rows = compare(runs).records()[::-1]
    for curve, column in zip(axes.containers, ("dev upos", "test upos"), strict=True):
        points = [[row["train sentences"], row[column]["mean"]] for row in rows]
        assert curve.lines[0].get_xydata().tolist() == points
