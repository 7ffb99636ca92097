import shutil
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import assert_same_model, run
from tiny_encoder import write_encoder

import aiparse_hpc
from aiparse_hpc.models.induction.latent_crf.contextual import _discriminants
from aiparse_hpc.models.induction.latent_crf.merging import merged_classes


def test_the_closed_form_is_linear_discriminant_analysis():
    random = np.random.default_rng(1)
    classes = np.arange(600) % 3
    x = random.normal(size=(600, 4)) @ random.normal(size=(4, 4)) + np.eye(4)[classes]
    rows = np.column_stack([x, np.ones(len(x))])
    ours = _discriminants(rows.T @ rows, np.eye(3)[classes].T @ rows, dimensions=4)
    found = (x @ ours["vector_weights"] + ours["class_biases"]).argmax(1)
    assert np.mean(found == LinearDiscriminantAnalysis().fit(x, classes).predict(x)) > 0.98


def test_each_merge_keeps_the_most_likelihood():
    random = np.random.default_rng(2)
    words = random.integers(12, size=300)
    labels = (words + random.integers(3, size=300)) % 7
    x = random.normal(size=(300, 2)) + random.normal(0, 0.5, (7, 2))[labels]
    is_first = np.arange(300) % 10 == 0

    def previous(classes):
        return np.where(is_first, 7, np.roll(classes, 1))

    def likelihood(groups):
        def total(*columns):
            return sum(n * np.log(n) for n in Counter(zip(*columns, strict=True)).values())

        y = groups[labels]
        spread = sum(x[y == k].var(0).sum() * np.sum(y == k) for k in set(y)) / 2
        return total(previous(y), y) - total(previous(y)) + total(words, y) - total(y) - spread

    bigrams, counts, groups = np.zeros((8, 7), int), np.zeros((12, 7)), np.arange(7)
    np.add.at(bigrams, (previous(labels), labels), 1)
    np.add.at(counts, (words, labels), 1)
    for wanted in range(6, 1, -1):
        options = (np.where(groups == b, a, groups) for a, b in combinations(set(groups), 2))
        groups = max(options, key=likelihood)
        found = merged_classes(bigrams, counts, np.eye(7)[labels].T @ x, wanted)
        assert likelihood(found) == pytest.approx(likelihood(groups))


def test_any_ranks_resume_to_one_model_that_needs_no_encoder_files(sample, tmp_path):
    text = sample / "synthetic.eng"
    write_encoder(tmp_path / "encoder", text.read_text())
    settings = [f"data.train={text}", "data.limit=200", f"encoder.name={tmp_path / 'encoder'}"]
    settings += ["model=latent-crf", "classes=8", "encoder.layers=1", "crf.iterations=5"]
    model = aiparse_hpc.train(None, [*settings, f"output={tmp_path / 'one'}"], quiet=True)
    two = [*settings, f"output={tmp_path / 'two'}"]
    halved = aiparse_hpc.train(None, [*two, "crf.iterations=3"], quiet=True)
    assert len(halved["groups"]) == 16 and {*halved["groups"]} == {*range(8)}
    run("aiparse-train", *two, ranks=2)
    assert_same_model(tmp_path / "two", tmp_path / "one")
    shutil.rmtree(tmp_path / "encoder")
    found = np.hstack(
        aiparse_hpc.load(tmp_path / "one").predict(text.read_text().split("\n")[:200])
    )
    assert np.mean(found == model["labels"]) == pytest.approx(1, abs=0.01)
    assert model["vector_weights"].any()
    assert model["anchors"].shape[1] == 8
