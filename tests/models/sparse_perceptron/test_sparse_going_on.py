"""The sparse parser with partial trees, a model to start from, weights and word classes."""

from dataclasses import replace

import numpy as np
import pytest
from trees import is_tree

import aiparse_hpc
from aiparse_hpc.corpus.corpus import NO_HEAD, Column
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.recipes.parsing import TREEBANK_COLUMNS
from aiparse_hpc.scoring.attachment import attachment_scores

SMALL = ["model=sparse-perceptron", "order=2", "epochs=3", "labeller.epochs=3"]


def train(folder, treebank, *overrides):
    settings = [*SMALL, f"data.train={treebank}", f"output={folder}", *overrides]
    return aiparse_hpc.train(None, settings, quiet=True)


def write(path, *sentences):
    """A sentence is a string of words, each written as form/tag/head/relation."""
    rows = (
        "".join(
            "{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format(number, *word.split("/"))
            for number, word in enumerate(sentence.split(), 1)
        )
        for sentence in sentences
    )
    path.write_text("\n".join(rows) + "\n")
    return path


@pytest.fixture(scope="module")
def dev(sample):
    return read_source([sample / "dev.conllu"], TREEBANK_COLUMNS).corpus


@pytest.fixture(scope="module")
def whole(sample, tmp_path_factory):
    return train(tmp_path_factory.mktemp("whole"), sample / "train.conllu", "data.limit=150")


def las(model, dev):
    return attachment_scores(dev, model.pipeline(dev))["las"]


def test_half_of_the_arcs_and_relations_teach_nearly_as_much(whole, dev, sample, tmp_path):
    rng = np.random.default_rng(0)
    rows = [line.split("\t") for line in (sample / "train.conllu").read_text().split("\n")]
    for row in (row for row in rows if row[0].isdecimal()):
        row[6:8] = np.where(rng.random(2) < 0.5, "_", row[6:8])
    (tmp_path / "half.conllu").write_text("\n".join(map("\t".join, rows)))
    half = train(tmp_path / "run", tmp_path / "half.conllu", "data.partial=true", "data.limit=300")
    assert "_" not in half["relations"]
    assert las(half, dev) > las(whole, dev) - 4


def test_given_arcs_stay_though_the_filter_would_prune_them(whole, dev):
    is_given = np.random.default_rng(0).random(dev.tokens) < 0.3
    given = np.where(is_given, dev.positions(), NO_HEAD).astype(np.int32)
    completed = whole.predictor(replace(dev, heads=given)).heads
    assert (completed == given)[is_given].all()
    assert all(map(is_tree, dev.by_sentence(completed)))
    assert np.mean((completed == dev.heads)[~is_given]) > 0.6


def test_a_given_subject_leaves_no_room_for_another(tmp_path):
    trees = ["a/N/2/subj v/V/0/root"] * 20 + ["v/V/0/root b/D/1/mod b/D/1/mod"] * 20
    model = train(tmp_path / "run", write(tmp_path / "train.conllu", *trees))
    path = write(tmp_path / "new.conllu", "a/N/3/_ a/N/3/_ v/V/0/_")
    corpus, labeller = read_source([path], TREEBANK_COLUMNS).corpus, model.pipeline.annotators[-1]
    assert sorted(labeller(corpus)["deprel"].tokens()) == ["mod", "root", "subj"]
    for given, other in (("subj _ _", "subj mod root"), ("root subj _", "mod subj root")):
        found = labeller(corpus.with_columns(given_deprel=Column.of(given.split())))
        assert found["deprel"].tokens().tolist() == other.split()


def test_a_model_goes_on_with_new_words_tags_and_relations(whole, dev, tmp_path):
    # There are more new relations than the labeller's table had room for.
    trees = [f"zz{k}/NEW/0/root yy{k}/NEWER/1/new{k}" for k in range(40)]
    new = write(tmp_path / "new.conllu", *trees * 3)
    tuned = train(tmp_path / "run", new, f"init={whole.path}")
    assert las(tuned, read_source([new], TREEBANK_COLUMNS).corpus) > 90
    assert las(tuned, dev) > las(whole, dev) - 15
    with pytest.raises(aiparse_hpc.InputError, match="depend on `order`"):
        train(tmp_path / "other", new, f"init={whole.path}", "order=1")


@pytest.mark.parametrize(("weights", "heads"), [("[9,1]", [2, 0]), ("[1,9]", [0, 1])])
def test_the_heavier_treebank_prevails(weights, heads, tmp_path):
    first = write(tmp_path / "first.conllu", *["a/X/2/left b/Y/0/root"] * 50)
    second = write(tmp_path / "second.conllu", *["a/X/0/root b/Y/1/right"] * 50)
    model = train(tmp_path / "run", f"[{first},{second}]", f"data.weights={weights}")
    assert model.predict([{"form": ["a", "b"], "upos": ["X", "Y"]}])[0]["head"] == heads


@pytest.mark.parametrize("tag", ["X", "_"])
def test_an_unseen_word_is_parsed_by_its_class(tag, tmp_path):
    words = [chr(0x4E00 + k) for k in range(62)]
    (tmp_path / "classes.tsv").write_text("".join(f"{w}\tc{k % 2}\n" for k, w in enumerate(words)))
    shapes = ["{}/{}/0/root o/{}/1/right", "{}/{}/2/left o/{}/0/root"]
    trees = [shapes[k % 2].format(word, tag, tag) for k, word in enumerate(words[:60])]
    treebank = write(tmp_path / "train.conllu", *trees)
    model = train(tmp_path / "run", treebank, f"data.classes={tmp_path / 'classes.tsv'}")
    parsed = model.predict([{"form": [word, "o"], "upos": [tag] * 2} for word in words[60:]])
    assert [tree["head"] for tree in parsed] == [[0, 1], [2, 0]]
