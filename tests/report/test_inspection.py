import itertools
import json
import os
import re
import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from support import kill, metrics, run, start, wait_for

import aiparse_hpc
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.interfaces.report import View
from aiparse_hpc.models.kernel_perceptron.report import entry_names
from aiparse_hpc.report import compare, inspect, plot
from aiparse_hpc.report.plots import draw, kinds_for
from aiparse_hpc.report.runs import open_run

TESTS = Path(__file__).parents[1]
PNG = b"\x89PNG"
pytestmark = pytest.mark.xdist_group("inspection")


def train(folder, run_file=None, **settings):
    overrides = {key.replace("__", "."): value for key, value in settings.items()}
    return aiparse_hpc.train(run_file, overrides | {"output": folder}, quiet=True)


@pytest.fixture(scope="module")
def crf(starter, tmp_path_factory):
    brief = {"classes": 12, "hmm__restarts": 3, "hmm__iterations": 20, "crf__iterations": 3}
    return train(tmp_path_factory.mktemp("crf"), starter / "jobs/demo.yaml", **brief)


def train_parser(sample, folder, model="kernel-perceptron", **settings):
    data = {"data__train": sample / "train.conllu", "data__dev": sample / "dev.conllu"}
    return train(folder, model=model, **data, data__limit=60, epochs=2, **settings)


@pytest.fixture(scope="module")
def kernel(sample, tmp_path_factory):
    return train_parser(sample, tmp_path_factory.mktemp("kernel"))


def sentences(path):
    """The rows of each sentence of a CoNLL file."""
    blocks = path.read_text().strip().split("\n\n")
    return [[row.split("\t") for row in b.splitlines() if row[0] != "#"] for b in blocks]


@pytest.mark.parametrize("case", sorted(p.stem for p in TESTS.glob("contract/*.yaml")))
def test_every_model_can_be_inspected_and_plotted_early_and_late(case, cases, tmp_path):
    run_file = cases / f"{case}.yaml"
    with pytest.raises(aiparse_hpc.Stopped):
        train(tmp_path / "run", run_file, walltime=0.001)
    assert "stopped at" in str(inspect(tmp_path / "run"))
    model = train(tmp_path / "run", run_file)
    found = json.loads(json.dumps(inspect(model.path).as_dict(), allow_nan=False))
    assert found["scores"] == metrics(model.path)["scores"]
    assert found["learnt"] and all(found["learnt"].values())
    assert "<table>" in model._repr_html_()
    runs = [open_run(model)]
    for kind in kinds_for(runs, View()):
        try:
            assert draw(runs, kind, View()).axes
        except aiparse_hpc.InputError as error:
            assert re.match("this run has no (restarts|gold tags)", str(error))


def test_inspect_shows_settings_scores_and_what_was_learnt(crf):
    text = run("aiparse", "inspect", crf.path).stdout
    assert "latent-crf, finished" in text
    assert re.search(r"hmm.restarts +3\n", text) and "pyp." not in text
    assert f"{metrics(crf.path)['scores']['v_measure']:.2f}" in text
    found = json.loads(run("aiparse", "inspect", crf.path / "model.h5", "--json", "--top=2").stdout)
    sizes = Counter(map(int, (crf.path / "train.labels").read_text().split()))
    classes = found["learnt"]["Top words per class"]
    assert {row["class"]: row["tokens"] for row in classes} == sizes
    for row in classes:
        assert row["words"][0] == crf["words"][crf["theta"][:, row["class"]].argmax()]
    heaviest = found["learnt"]["Heaviest features"][0]
    weight = crf["weights"][list(crf["features"]).index(heaviest["feature"]), heaviest["class"]]
    assert heaviest["weight"] == weight and abs(weight) == np.abs(crf["weights"]).max()


@pytest.mark.parametrize("every", [0, 1000])
def test_a_running_job_is_read_with_or_without_a_checkpoint(starter, tmp_path, every):
    endless = ["hmm.iterations=9999999", "hmm.restarts=1", f"checkpoint.every={every}"]
    command = "aiparse-train", starter / "jobs/demo.yaml", *endless, f"output={tmp_path}"
    with open(os.devnull, "w") as nowhere:
        process = start(*command, stdout=nowhere)
    try:
        assert wait_for((tmp_path / ("metrics.json" if every else "checkpoint.h5")).exists, process)
        for _ in range(20):
            found = inspect(tmp_path)
            assert "running" in found.headline and "killed" not in found.headline
            assert bool(found.learnt) == (every == 0)
        assert process.poll() is None
    finally:
        kill(process)
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert "likely killed" in inspect(tmp_path).headline


def test_hypothesis_vectors_are_shown_as_their_training_arcs(kernel, sample):
    treebank, (table,) = sentences(sample / "train.conllu"), inspect(kernel, top=50).learnt
    assert abs(table.rows[0][0]) == np.abs(kernel["hypotheses/averaged"]).max()
    for arc in table.records():
        rows = treebank[arc["sentence"] - 1]
        words = ["(root)", *(row[1] for row in rows)]
        assert arc["head"] in words and f"{{{arc['child']}}}" in arc["context"]
        assert arc["gold"] == (arc["weight"] > 0)
        if arc["gold"]:
            assert (arc["head"], arc["child"]) in {(words[int(row[6])], row[1]) for row in rows}


def test_a_primal_model_s_named_features_add_up_to_its_scores(sample, tmp_path):
    small = {"pattern": "p0v_c0v_dir", "vectors__dimensions": 2, "vectors__tags": ["upos"]}
    primal = train_parser(
        sample, tmp_path / "a", transform="quadratic", kernel__type="linear", **small
    )
    dual = train_parser(sample, tmp_path / "b", transform="quadratic", **small)
    sentence, head, child = 4, 3, 2
    (vector,) = dual.predictor.hypothesis_vectors(np.array([[sentence, head, child]]))
    entries = dict(zip(entry_names(dual), vector, strict=False))
    total = sum(
        weight * np.prod([entries[factor] for factor in name.split(" × ") if factor != "1"])
        for name, weight in inspect(primal, top=10**6).learnt[0].rows
    )
    corpus = read_source([sample / "train.conllu"], primal.pipeline.requires).corpus
    assert total == pytest.approx(primal.predictor.arc_scores(corpus, sentence)[head, child], 1e-3)


def test_the_heat_map_marks_the_gold_tree(kernel, sample):
    rows = sentences(sample / "dev.conllu")[2]
    axes = plot(kernel, "arcs", sentence=3).axes[0]
    marks = {line.get_label(): line.get_ydata().tolist() for line in axes.lines}
    assert marks["gold head"] == [int(row[6]) for row in rows]
    assert marks["predicted head"] == kernel.predict(sample / "dev.conllu")[2]["head"]
    assert axes.images[0].get_array().shape == (len(rows) + 1, len(rows))
    with pytest.raises(aiparse_hpc.InputError, match="no sentence 101"):
        plot(kernel, "arcs", sentence=101)


def test_a_tree_is_drawn_as_parsed_or_as_a_file_has_it(kernel, sample):
    rows = sentences(sample / "dev.conllu")[2]
    parsed = kernel.predict(sample / "dev.conllu")[2]["deprel"]
    for source, relations in ((kernel, parsed), (sample / "dev.conllu", [row[7] for row in rows])):
        texts = [text.get_text() for text in plot(source, "tree", sentence=3).axes[0].texts]
        assert texts[: len(rows)] == [row[1] for row in rows]
        assert sorted(texts[2 * len(rows) :]) == sorted(relations)


def test_the_confusion_counts_classes_against_tags(crf, sample):
    files = (crf.path / "train.labels", sample / "synthetic.pos")
    pairs = Counter(zip(*(path.read_text().split() for path in files), strict=True))
    for source in (None, sample / "train.conllu"):
        axes = plot(crf, "confusion", source).axes[0]
        classes = [label.get_text().partition(":")[0] for label in axes.get_yticklabels()]
        cells = itertools.product(classes, [label.get_text() for label in axes.get_xticklabels()])
        assert axes.images[0].get_array().ravel().tolist() == [pairs[cell] for cell in cells]


def test_plot_writes_every_kind_or_the_one_named(crf, tmp_path):
    run("aiparse", "plot", crf.path, "-o", tmp_path / "all")
    pictures = {path.stem: path.read_bytes()[:4] for path in (tmp_path / "all").iterdir()}
    assert pictures == dict.fromkeys(["curves", "restarts", "confusion", "transitions"], PNG)
    run("aiparse", "plot", crf.path, "-k", "restarts", "-o", tmp_path / "one.pdf")
    assert (tmp_path / "one.pdf").read_bytes().startswith(b"%PDF")
    assert "choose from curves" in run("aiparse", "plot", crf.path, "-k", "arcs", status=2).stderr
    run("aiparse", "plot", crf.path, "-o", crf.path / "model.h5", status=2)
    assert "neither a model" in run("aiparse", "inspect", tmp_path, status=2).stderr


def test_plot_replaces_only_its_own_pictures(crf):
    picture = crf.path / "plots" / "curves.png"
    for _ in range(2):
        run("aiparse", "plot", crf.path, "-k", "curves")
    picture.write_bytes(PNG + b" the user's own")
    assert "move it away" in run("aiparse", "plot", crf.path, "-k", "curves", status=2).stderr
    assert picture.read_bytes().endswith(b"own")
    picture.unlink()


def test_runs_that_differ_only_in_seed_are_pooled(crf, kernel, tmp_path):
    other = aiparse_hpc.train(crf.settings, {"seed": 2, "output": tmp_path}, quiet=True)
    runs = [crf.path, kernel.path, other.path]
    pooled, parser = compare(runs).records()
    scores = [metrics(path)["scores"]["vi"] for path in runs[::2]]
    assert pooled["vi"] == pytest.approx({"mean": np.mean(scores), "sd": np.std(scores, ddof=1)})
    assert parser["vi"] is None and parser["finished"] == 1
    assert len(plot(runs, "curves").legends[0].get_texts()) == 2
    assert plot(runs, "scores")._repr_png_().startswith(PNG)


def test_different_parsers_share_one_axis_for_a_score(kernel, sample, tmp_path):
    sparse = train_parser(sample, tmp_path, "sparse-perceptron")
    (axes,) = plot([kernel, sparse], "curves", scores=["uas"]).axes
    for line, model in zip(axes.lines, (kernel, sparse), strict=True):
        assert line.get_ydata().tolist() == [row["uas"] for row in model.history if "uas" in row]


def test_a_corpus_s_words_stay_text(tmp_path):
    words = ["<script>alert(1)</script>", "$\\nosuch{$", "\x1b[2J", "&amp;"]
    (tmp_path / "text").write_text(" ".join(words) + "\n")
    model = train(tmp_path / "<b>", model="hmm", data__train=tmp_path / "text", classes=1)
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(model._repr_html_())
    assert "script" not in tags and all(word in "".join(texts) for word in [*words, "<b>"])
    assert "\x1b" not in str(inspect(model))
    assert plot(model, "transitions", top=2)._repr_png_().startswith(PNG)


def test_the_documented_example_needs_h5py_alone(crf, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs/hdf5.md").read_text(), re.S)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/demo").symlink_to(crf.path)
    without_us = "import sys; sys.modules['aiparse_hpc'] = None\n"
    printed = run(sys.executable, "-c", without_us + code, cwd=tmp_path).stdout
    assert f"{crf.history[-1]['objective']:.1f}" in printed
    assert f"\n0 {crf['words'][crf['theta'][:, 0].argmax()]} " in printed
