"""The kernel perceptron with `init`, `data.weights` and `data.partial`."""

import re

import numpy as np
import pytest

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.models.kernel_perceptron.blocks import Blocks

SMALL = ["model=kernel-perceptron", "labels=false", "vectors.dimensions=4", "epochs=2"]
PRIMAL = ["kernel.type=linear", "pattern=p0v_dir_c0v", "vectors.tags=upos"]
MODELS = {
    "dual": [],
    "linear": PRIMAL,
    "quadratic": [*PRIMAL, "transform=quadratic"],
    "cubic": [*PRIMAL, "transform=cubic"],
}
# One word has nothing to correct, so learning from it changes no weight.
NEW_TAG = "1\tZork\t_\tAAA\tAAA\tAaa=Yes\t0\troot\t_\t_\n\n"


@pytest.fixture(scope="module")
def trees(sample):
    return [tree + "\n\n" for tree in (sample / "train.conllu").read_text().strip().split("\n\n")]


@pytest.fixture
def train(tmp_path):
    def train(name, text, *overrides):
        (tmp_path / f"{name}.conllu").write_text("".join(text))
        places = [f"data.train={tmp_path / name}.conllu", f"output={tmp_path / name}"]
        return aiparse_hpc.train(None, [*places, *overrides], quiet=True)

    return train


@pytest.fixture(scope="module")
def dev(sample):
    columns = ["form", "upos", "xpos", "feats", "head"]
    return read_source([sample / "dev.conllu"], columns).corpus.first(60)


def uas(model, corpus):
    return 100 * np.mean(model.predictor(corpus).heads == corpus.heads)


@pytest.mark.parametrize("kind", MODELS)
def test_new_tags_leave_the_old_scores_as_they_were(train, trees, dev, kind):
    old = train("old", trees[:30], *SMALL, *MODELS[kind])
    new = train("new", [NEW_TAG * 2], f"init={old.path}", "check_input=false")
    assert {*new["tags/names"]} >= {*old["tags/names"], "upos:AAA"}
    assert [*new["lexicon/words"]] == [*old["lexicon/words"], "Zork"]
    before, after = (model.predictor.arc_scores(dev, 3) for model in (old, new))
    np.testing.assert_allclose(after, before, atol=1e-4 * np.abs(before).max())


@pytest.mark.parametrize("budget", ["none", "random", "least-useful"])
def test_going_on_learns_from_the_new_sentences(train, trees, dev, budget):
    old = train("old", trees[:8], *SMALL)
    size = len(old["hypotheses/raw"]) - 10
    limits = [f"budget.type={budget}", f"budget.size={size}"]
    new = train("new", trees[8:80], f"init={old.path}", *limits)
    assert len(new["training/offsets"]) == 81
    assert new["hypotheses/sentence"].max() >= 8
    assert budget == "none" or len(new["hypotheses/raw"]) == size
    assert budget == "random" or uas(new, dev) > uas(old, dev) + 3


def test_what_the_old_weights_depend_on_cannot_change(train, trees, tmp_path):
    start = f"init={train('old', trees[:8], *SMALL).path}"
    with pytest.raises(aiparse_hpc.InputError, match="settings under `kernel`"):
        train("degree", trees[8:16], start, "kernel.degree=3")
    (tmp_path / "other.txt").write_text("the 9 9 9 9\n. 9 9 9 9\n")
    with pytest.raises(aiparse_hpc.InputError, match="those given differ"):
        train("vectors", trees[8:16], start, f"data.vectors={tmp_path / 'other.txt'}")


def test_a_word_without_a_head_is_no_child_of_a_hypothesis_vector(train, trees, dev):
    hidden = [re.sub(r"(?m)^([247]\t(?:[^\t]+\t){5})\d+\t[^\t]+", r"\1_\t_", t) for t in trees[:80]]
    model = train("partial", hidden, *SMALL, "data.partial=true")
    assert not {*model["hypotheses/child"]} & {2, 4, 7}
    assert uas(model, dev) > 75


@pytest.mark.parametrize("shuffle", [False, True])
def test_passes_visit_sentences_by_their_weights(shuffle):
    weights = np.tile([0.25, 0.25, 1, 2.5], 100)
    words = Corpus.of(form=[["a"] * 9] * 400)
    blocks = Blocks(Corpus(words.offsets, {}, sentences={"weight": weights}), shuffle, seed=1)
    visits = np.zeros((40, 400))
    for epoch, counts in enumerate(visits):
        for block, sentences in enumerate(blocks.sentences):
            np.add.at(counts, sentences[blocks.visited(epoch, block)], 1)
    assert np.all(np.abs(visits - weights) < 1)
    np.testing.assert_allclose(visits.mean(axis=0), weights, atol=0.2)


@pytest.mark.parametrize("kind", ["dual", "quadratic"])
def test_the_heavier_treebank_wins_a_disagreement(train, trees, dev, tmp_path, kind):
    def chained(match):
        return f"{match[1]}\t{match[2]}{int(match[1]) - 1}"

    other = tmp_path / "chains.conllu"
    other.write_text(re.sub(r"(?m)^(\d+)\t((?:[^\t]+\t){5})\d+", chained, "".join(trees[40:80])))
    scores = []
    for name, weights in (("ours", "[20,1]"), ("theirs", "[1,20]")):
        both = [f"data.train=[{tmp_path / name}.conllu,{other}]", f"data.weights={weights}"]
        scores.append(uas(train(name, trees[:40], *SMALL, *MODELS[kind], *both), dev))
    assert scores[0] > scores[1] + 25
