"""Training and using the BiLSTM parser."""

import json
from pathlib import Path

import pytest
import torch
from support import assert_same_model, metrics, run
from trees import is_tree

import aiparse_hpc
from aiparse_hpc.models.dep2label.encodings.names import ENCODINGS
from aiparse_hpc.report import evaluate, inspect, plot

PAPER = Path(__file__).parents[3] / "jobs/dep2label-paper.yaml"
SMALL = ["network.hidden=64", "network.layers=1", "network.output_hidden=0", "optimiser.rate=0.02"]


@pytest.fixture
def arguments(sample, tmp_path):
    data = [f"data.{name}={sample / name}.conllu" for name in ("train", "dev")]
    return ["model=dep2label", *data, *SMALL, "data.limit=400", f"output={tmp_path / 'run'}"]


@pytest.mark.parametrize("encoding", ENCODINGS[:6])
def test_each_encoding_learns_and_parses(arguments, sample, tmp_path, encoding):
    model = aiparse_hpc.train(None, [*arguments, f"encoding={encoding}", "epochs=8"], quiet=True)
    best = max(model.history, key=lambda row: row["las"])
    assert best["las"] == model.scores["dep2label"]["las"] > (50 if encoding == "absolute" else 75)
    assert model["epoch"] == best["step"]
    model.predict_file(sample / "dev.conllu", tmp_path / "parsed.conllu")
    scores = evaluate(sample / "dev.conllu", tmp_path / "parsed.conllu")
    assert scores["las"] == pytest.approx(best["las"], abs=0.1)
    for decoder in ("repair", "eisner"):
        other = aiparse_hpc.load(model.path, [f"decoder={decoder}"])
        assert all(is_tree(tree["head"]) for tree in other.predict(sample / "dev.conllu"))
    assert encoding in str(inspect(model))
    assert plot(model, "arcs").axes[0].get_title().startswith("sentence 1")


def test_resuming_on_the_same_ranks_is_exact(arguments, tmp_path):
    command = ["aiparse-train", *arguments, "epochs=2"]
    run(*command, f"output={tmp_path / 'whole'}", ranks=2)
    run(*command, "walltime=0.001", ranks=2, status=75)
    assert "optimiser/squares" in aiparse_hpc.load(tmp_path / "run").state
    run(*command, ranks=2)
    assert_same_model(tmp_path / "run", tmp_path / "whole")


def test_the_papers_run_file_runs(arguments):
    model = aiparse_hpc.train(PAPER, [*arguments[1:3], arguments[-1], "data.limit=60", "epochs=2"])
    assert model["weights/layer2/recurrent"].shape == (2, 1600, 400)
    assert model["weights/layer1/input"].shape == (2, 1600, 100 + 50 + 25)
    assert model.history[1]["objective"] < model.history[0]["objective"]


def test_vectors_serve_new_words_and_plain_text_needs_no_tags(arguments, sample, tmp_path):
    run("aiparse", "embed", sample / "synthetic.eng", "-d", 8, "-o", tmp_path / "vectors")
    more = [f"data.vectors={tmp_path / 'vectors'}", "columns=form", "epochs=1"]
    model = aiparse_hpc.train(None, [*arguments, *more])
    (tmp_path / "vectors").unlink()
    assert model["weights/layer1/input"].shape[2] == 96 + 64 + 8
    parsed = run("aiparse", "predict", model.path, "-", stdin="The zorks wait .\n").stdout
    assert is_tree([int(line.split("\t")[6]) for line in parsed.splitlines() if line])


def test_untagged_text_and_a_missing_gpu_are_refused(arguments, tmp_path):
    model = aiparse_hpc.train(None, [*arguments, "epochs=1"])
    with pytest.raises(aiparse_hpc.InputError, match="needs feats, upos, xpos"):
        model.predict(["The farmer waits ."])
    errors = run(
        "aiparse-train", *arguments, "device=cuda:99", "--overwrite", ranks=2, status=2
    ).stderr
    assert errors.count("no such GPU") == 1
    assert metrics(tmp_path / "run")["status"] == "finished"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_gpu_agrees_with_the_cpu(arguments, tmp_path):
    losses = []
    for device in ("cpu", "cuda"):
        more = [f"device={device}", "precision=float32", "epochs=1", "--overwrite"]
        run("aiparse-train", *arguments, *more)
        losses.append(metrics(tmp_path / "run")["stages"]["dep2label"]["objective"])
    assert losses[1] == pytest.approx(losses[0], rel=0.01)


def test_real_english_is_learnt_in_one_pass(real_data, tmp_path):
    data = [f"data.{name}={real_data}/ud/en_ewt/{name}.conllu.gz" for name in ("train", "dev")]
    run("aiparse-train", "model=dep2label", *data, *SMALL, "epochs=1", f"output={tmp_path}")
    assert json.loads((tmp_path / "metrics.json").read_text())["scores"]["uas"] > 72
