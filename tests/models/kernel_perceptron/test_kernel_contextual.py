"""The kernel perceptron over a frozen encoder, and `aiparse embed --encoder`."""

import shutil
import sys

import numpy as np
import pytest
from support import run
from tiny_encoder import WIDTH, write_encoder

import aiparse_hpc
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.models.kernel_perceptron import contextual, projection
from aiparse_hpc.models.kernel_perceptron.embedding import TokenEmbedder
from aiparse_hpc.models.kernel_perceptron.settings import FrozenEncoderSettings
from aiparse_hpc.parallel.world import World

SENTENCES, DIMENSIONS = 250, 10
# The budget's projection then has a core and four clusters.
GROUP = 150


@pytest.fixture(scope="module")
def text(sample):
    return read_source([sample / "train.conllu"]).corpus.first(SENTENCES)


@pytest.fixture(scope="module")
def encoder(text, tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"), " ".join(text["form"].values))


@pytest.fixture(scope="module")
def arrays(encoder):
    return contextual.read_frozen(str(encoder), FrozenEncoderSettings())


@pytest.fixture(scope="module")
def settings(sample):
    data = [f"data.{key}={sample}/{key}.conllu" for key in ("train", "dev")]
    small = [f"data.limit={SENTENCES}", f"vectors.dimensions={DIMENSIONS}", "labels=false"]
    # The budget fills, so that this also tests its projection on several ranks.
    budget = ["budget.type=least-useful", "budget.size=600", "epochs=2"]
    return ["model=kernel-perceptron", "vectors.tags=[]", *data, *small, *budget]


@pytest.fixture(scope="module")
def model(settings, encoder, tmp_path_factory):
    """Its encoder's folder is gone."""
    folder = tmp_path_factory.mktemp("contextual")
    copy = shutil.copytree(encoder, folder / "copy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(projection, "_GROUP", GROUP)
        places = [f"encoder.name={copy}", f"output={folder}/run"]
        aiparse_hpc.train(None, [*settings, *places], quiet=True)
    shutil.rmtree(copy)
    return aiparse_hpc.load(folder / "run/model.h5")


def test_the_vectors_are_the_principal_components_of_the_states(model, arrays, text):
    states = contextual.FrozenEncoder(arrays).states(text).astype(float)
    left, singular, _ = np.linalg.svd(states - states.mean(axis=0), full_matrices=False)
    expected = (left * singular)[:, :DIMENSIONS]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = model["training/vectors"][model["training/rows"]]
    np.testing.assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=1e-3)


def test_the_model_file_alone_parses_as_in_training(model, sample):
    dev = read_source([sample / "dev.conllu"], ["head"]).corpus
    uas = 100 * np.mean(np.concatenate(model.predict(sample / "dev.conllu")) == dev.heads)
    assert model.pipeline.requires == ("form",)
    assert uas == pytest.approx(model.scores["kernel-perceptron"]["uas"], abs=0.1)
    assert uas > 50


def test_a_pass_on_two_ranks_and_one_on_one_give_the_same_model(
    model, settings, encoder, tmp_path, monkeypatch
):
    given = [*settings, f"encoder.name={encoder}", f"output={tmp_path}"]
    script = f"""
import sys, aiparse_hpc
from aiparse_hpc.models.kernel_perceptron import predictor, projection, recipe
assert "torch" not in sys.modules
projection._GROUP = {GROUP}
aiparse_hpc.train(None, sys.argv[1:])
"""
    run(sys.executable, "-c", script, *given, "epochs=1", ranks=2)
    monkeypatch.setattr(projection, "_GROUP", GROUP)
    aiparse_hpc.train(None, given, quiet=True)
    ours, theirs = (aiparse_hpc.load(f / "checkpoint.h5") for f in (tmp_path, model.path.parent))
    np.testing.assert_array_equal(ours["training/vectors"], theirs["training/vectors"])
    for name in ("arcs", "raw", "averaged"):
        np.testing.assert_array_equal(ours.state[name], theirs.state[name])


def test_encoding_resumes_after_any_step(arrays, text, monkeypatch):
    monkeypatch.setattr(contextual, "_CHUNK_TOKENS", 100)
    monkeypatch.setattr(contextual, "_SAMPLE_CHUNKS", 3)
    corpora = {"data.train": text.first(60), "data.dev": text.first(20)}
    stage = contextual.EncodingStage(World(), arrays, corpora, DIMENSIONS)
    while not stage.finished:
        stage.step()
        saved, stage = stage.model(), contextual.EncodingStage(World(), arrays, corpora, DIMENSIONS)
        stage.restore(saved, {})
    for key, vectors in contextual.encoded(saved, corpora).items():
        expected = contextual.FrozenEncoder(arrays | saved).vectors(corpora[key])
        np.testing.assert_array_equal(vectors.values, expected.values)


def test_going_on_keeps_the_encoder_and_its_projection(model, sample, tmp_path):
    places = [f"init={model.path}", f"data.train={sample}/dev.conllu", f"output={tmp_path}"]
    new = aiparse_hpc.train(None, [*places, "data.limit=10", "budget.type=none"], quiet=True)
    np.testing.assert_array_equal(new["encoder/axes"], model["encoder/axes"])
    assert len(new["hypotheses/raw"]) > len(model["hypotheses/raw"])


def test_embedding_gives_a_token_the_same_row_in_any_file(encoder, arrays, text):
    def rows(corpus, dimensions):
        lines = b"".join(TokenEmbedder(World(), str(encoder), dimensions).lines(corpus))
        table = np.array([line.split("\t") for line in lines.decode().splitlines()])
        assert table[:, 0].tolist() == corpus["form"].tokens().tolist()
        return table[:, 1:].astype(float)

    states = contextual.FrozenEncoder(arrays).states(text)
    np.testing.assert_allclose(rows(text, None), states, atol=1e-4)
    few = rows(text.first(3), 4)
    np.testing.assert_allclose(few, rows(text, 4)[: len(few)], atol=1e-4)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"vectors.dimensions={WIDTH + 1}", f"gives {WIDTH} numbers"),
        ("data.vectors=v", "clear one"),
    ],
)
def test_bad_settings_are_refused(settings, encoder, tmp_path, override, message):
    given = [*settings, f"encoder.name={encoder}", f"output={tmp_path}", override]
    with pytest.raises(aiparse_hpc.InputError, match=message):
        aiparse_hpc.train(None, given, quiet=True)
