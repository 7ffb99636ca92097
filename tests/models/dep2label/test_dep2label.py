"""The BiLSTM parser: its arithmetic against PyTorch's own, and its use."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_same_model, metrics, run
from trees import is_tree

import aiparse_hpc
from aiparse_hpc.models.dep2label.encodings.names import ENCODINGS
from aiparse_hpc.models.dep2label.settings import OptimiserSettings
from aiparse_hpc.neural.lstm import Packing, bilstm, library_bilstm
from aiparse_hpc.neural.optimiser import Optimiser
from aiparse_hpc.parallel.world import World
from aiparse_hpc.report import evaluate, inspect, plot

PAPER = Path(__file__).parents[3] / "jobs/dep2label-paper.yaml"
SMALL = ["network.hidden=64", "network.layers=1", "network.output_hidden=0", "optimiser.rate=0.02"]


@pytest.fixture
def arguments(sample, tmp_path):
    data = [f"data.{name}={sample / name}.conllu" for name in ("train", "dev")]
    return ["model=dep2label", *data, *SMALL, "data.limit=400", f"output={tmp_path / 'run'}"]


@pytest.mark.parametrize("units", [5, 16, 80])
@pytest.mark.parametrize(("dtype", "limit"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_the_layer_and_its_gradient_match_pytorchs_lstm(units, dtype, limit):
    torch.manual_seed(units)
    lengths, reference = np.array([3, 9, 1, 9, 4, 2]), torch.nn.LSTM(7, units, bidirectional=True)
    packing, x = Packing.of(lengths), torch.randn(28, 7, requires_grad=True)
    names = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")
    stacked = [torch.stack([getattr(reference, n + d) for d in ("", "_reverse")]) for n in names]
    weights = [stacked[0], stacked[1], stacked[2] + stacked[3]]
    expected = torch.cat([reference(sentence)[0] for sentence in x.split(lengths.tolist())])
    direction, leaves = torch.randn_like(expected), [x, *reference.parameters()]

    def results(outputs):
        return outputs, *torch.autograd.grad((outputs * direction).sum(), leaves, retain_graph=True)

    for layer, kind in ((bilstm, dtype), (library_bilstm, torch.float32)):
        ours = layer(x[packing.items].to(kind), packing, *(w.to(kind) for w in weights))
        for found, truth in zip(
            results(ours[packing.rows].float()), results(expected), strict=True
        ):
            assert (found - truth).abs().max() <= limit * truth.abs().max()


@pytest.mark.parametrize("kind", ["adam", "sgd"])
def test_the_optimiser_matches_pytorchs(kind):
    torch.manual_seed(0)
    weights = torch.randn(50, 30, requires_grad=True)
    settings = OptimiserSettings(type=kind, l2=0.1, clip=30, averaging=1)
    ours = Optimiser(World(), settings, {"w": weights.detach().numpy().copy()}, torch.float32)
    theirs = torch.optim.AdamW([weights], 0.01, (0.9, 0.98), weight_decay=0.1)
    if kind == "sgd":
        theirs = torch.optim.SGD([weights], 0.01, momentum=0.9, weight_decay=0.1)
    steps = []
    for step in range(1, 6):
        weights.grad = torch.randn(50, 30) * step / 3
        ours.named(ours.slopes)["w"].copy_(weights.grad)
        ours.step(step, 0.01)
        torch.nn.utils.clip_grad_norm_([weights], 30)
        theirs.step()
        steps.append(weights.detach().numpy().copy())
    np.testing.assert_allclose(ours.named(ours.weights)["w"], steps[-1], atol=1e-5)
    np.testing.assert_allclose(ours.named(ours.average())["w"], np.mean(steps, 0), atol=1e-5)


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
