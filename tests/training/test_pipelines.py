"""Annotators compose: any dependency parser can follow the tagger."""

from pathlib import Path

import pytest
from support import assert_same_model, run

import aiparse_hpc
from aiparse_hpc.corpus.reading import read_source

CASES = Path(__file__).parents[1] / "contract"


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in ("kernel-perceptron", "dep2label")],
)
def test_a_parser_behind_the_tagger_needs_only_words(name, sample, tmp_path):
    data = [f"data.{split}={sample / split}.conllu" for split in ("train", "dev")]
    settings = [CASES / f"{name}.yaml", *data, "tags=predicted", "tagger.epochs=2"]
    model = aiparse_hpc.train(settings[0], [*settings[1:], f"output={tmp_path / 'one'}"])
    assert model.pipeline.requires == ("form",)
    assert model.pipeline.provides == ("lemma", "upos", "xpos", "feats", "head", "deprel")

    dev = read_source([sample / "dev.conllu"], ["form", "upos", "head"]).corpus
    parsed = model.pipeline(dev.without(["upos", "head"]))
    assert (parsed["upos"].tokens() == dev["upos"].tokens()).mean() > 0.9
    # The score of training is that of words alone: no gold tag of dev reached the parser.
    uas = 100 * (parsed.heads == dev.heads).mean()
    assert uas == pytest.approx(model.scores[name]["uas"], abs=0.2)

    run("aiparse-train", *settings, f"output={tmp_path / 'two'}", ranks=2)
    assert_same_model(tmp_path / "two", tmp_path / "one", exactly=name != "dep2label")
