import shutil

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import assert_same_model, run
from tiny_encoder import write_encoder

import aiparse_hpc
from aiparse_hpc.models.induction.latent_crf.contextual import _discriminants


def test_the_closed_form_is_linear_discriminant_analysis():
    random = np.random.default_rng(1)
    classes = np.arange(600) % 3
    x = random.normal(size=(600, 4)) @ random.normal(size=(4, 4)) + np.eye(4)[classes]
    rows = np.column_stack([x, np.ones(len(x))])
    ours = _discriminants(rows.T @ rows, np.eye(3)[classes].T @ rows, dimensions=4)
    found = (x @ ours["vector_weights"] + ours["class_biases"]).argmax(1)
    assert np.mean(found == LinearDiscriminantAnalysis().fit(x, classes).predict(x)) > 0.98


def test_any_ranks_resume_to_one_model_that_needs_no_encoder_files(sample, tmp_path):
    text = sample / "synthetic.eng"
    write_encoder(tmp_path / "encoder", text.read_text())
    settings = [f"data.train={text}", "data.limit=200", f"encoder.name={tmp_path / 'encoder'}"]
    settings += ["model=latent-crf", "classes=8", "encoder.layers=1", "crf.iterations=3"]
    model = aiparse_hpc.train(None, [*settings, f"output={tmp_path / 'one'}"], quiet=True)
    two = [*settings, f"output={tmp_path / 'two'}"]
    aiparse_hpc.train(None, [*two, "crf.iterations=1"], quiet=True)
    run("aiparse-train", *two, ranks=2)
    assert_same_model(tmp_path / "two", tmp_path / "one")
    shutil.rmtree(tmp_path / "encoder")
    found = np.hstack(
        aiparse_hpc.load(tmp_path / "one").predict(text.read_text().split("\n")[:200])
    )
    assert np.mean(found == model["labels"]) == pytest.approx(1, abs=0.01)
    assert model["vector_weights"].any()
