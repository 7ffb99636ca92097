"""Test sets, folds, samples, weights and partial trees, as every supervised recipe reads them."""

import json
from collections import Counter

import numpy as np
import pytest

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.corpus.held_out import HELD_OUT
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.learning.epochs import epoch_length, epoch_order
from aiparse_hpc.parallel.world import World
from aiparse_hpc.report import evaluate
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.training import checkpoint
from aiparse_hpc.training.runfile import load_settings
from aiparse_hpc.training.table import recipe_for

PARSER = {"model": "sparse-perceptron", "epochs": 1, "labeller.epochs": 1}


def sentence(word, head="0"):
    return f"1\t{word}\t_\tX\t_\t_\t2\tdep\t_\t_\n2\tb\t_\tX\t_\t_\t{head}\troot\t_\t_\n\n"


def treebank(path, documents):
    """Each sentence's first word tells its document and its place."""
    path.write_text(
        "".join(
            "# newdoc\n" * (len(documents) > 1) + "".join(sentence(f"{d}.{s}") for s in range(size))
            for d, size in enumerate(documents)
        )
    )
    return path


def read(train, **data):
    settings = {"data.train": train} | {f"data.{key}": value for key, value in data.items()}
    return recipe_for(load_settings(None, PARSER | settings)).read_on_ranks(World())


def firsts(corpus):
    return corpus["form"].tokens()[corpus.offsets[:-1]].tolist()


@pytest.mark.parametrize("documents", [[23], [5, 1, 9, 2, 2, 4]])
def test_folds_divide_the_corpus_and_keep_documents_whole(tmp_path, documents):
    train = treebank(tmp_path / "a.conllu", documents)
    folds = [read(train, fold=[k, 3]) for k in (1, 2, 3)]
    tested = [firsts(fold["data.test"]) for fold in folds]
    assert sorted(w for words in tested for w in words) == sorted(firsts(read(train)["data.train"]))
    for fold, words in zip(folds, tested, strict=True):
        trained = firsts(fold["data.train"])
        assert len(trained) + len(words) == 23 and 7 <= len(words) <= 9
        assert len(documents) == 1 or {w[0] for w in words}.isdisjoint(w[0] for w in trained)


def test_too_few_documents_for_the_folds(tmp_path):
    with pytest.raises(InputError, match="2 documents cannot fill 3 folds"):
        read(treebank(tmp_path / "a.conllu", [5, 5]), fold=[1, 3])


def test_a_larger_sample_holds_a_smaller_one(tmp_path):
    train = treebank(tmp_path / "a.conllu", [60])
    small, large = (firsts(read(train, limit=n, sample=True)["data.train"]) for n in (10, 30))
    assert (len(small), len(large)) == (10, 30) and {*small} < {*large}
    assert small != firsts(read(train, limit=10)["data.train"])


def test_weights_set_how_often_each_treebank_is_visited(tmp_path):
    files = [treebank(tmp_path / f"{size}.conllu", [size]) for size in (10, 30)]
    weights = read(files, weights=[3, 1])["data.train"].sentences["weight"]
    orders = [epoch_order(weights, 1, epoch) for epoch in range(50)]
    assert {len(order) for order in orders} == {epoch_length(weights)} == {40}
    visits = Counter(np.concatenate(orders).tolist())
    assert sum(visits[s] for s in range(10)) == 50 * 20
    assert len(visits) == 40


def test_open_heads_need_the_setting(tmp_path):
    (path := tmp_path / "a.conllu").write_text(sentence("a") + sentence("c", head="_"))
    assert read(path, partial=True)["data.train"].heads.tolist() == [2, 0, 2, NO_HEAD]
    with pytest.raises(InputError, match=r"a\.conllu:5: HEAD must be"):
        read(path)
    path.write_text(sentence("a", head="1"))
    with pytest.raises(InputError, match="cycle"):
        read(path, partial=True)


def test_a_test_set_must_be_unseen(tmp_path):
    train, copy = (treebank(tmp_path / name, [9]) for name in ("a.conllu", "b.conllu"))
    with pytest.raises(InputError, match=r"data\.test lie in sentences that data\.train has"):
        read(train, test=copy)


def test_a_test_set_is_scored_and_steers_nothing(sample, tmp_path):
    run = PARSER | {"data.train": sample / "train.conllu", "data.limit": 60, "output": tmp_path}
    before = aiparse_hpc.train(None, run, quiet=True)
    model = aiparse_hpc.train(None, run | {"data.test": sample / "dev.conllu"}, quiet=True)
    assert all(np.array_equal(model[name], array) for name, array in before.arrays.items())
    assert len(model.history) == len(before.history)
    model.predict_file(sample / "dev.conllu", tmp_path / "parsed")
    columns = ["form", "upos", "xpos", "head", "deprel"]
    pair = (read_source([p], columns).corpus for p in (sample / "dev.conllu", tmp_path / "parsed"))
    expected = attachment_scores(*pair)
    assert model.scores["test"] == {name: expected[name] for name in ("uas", "las")}
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["test"] == model.scores["test"] != metrics["scores"]
    assert metrics["sizes"]["data.train"]["sentences"] == 60


def test_init_gives_its_settings_and_stays_as_it_was(sample, tmp_path):
    first = PARSER | {"data.train": sample / "train.conllu", "data.limit": 20, "dropout": 0.5}
    aiparse_hpc.train(None, first | {"output": tmp_path / "first"}, quiet=True)
    run = {"init": tmp_path / "first", "data.train": sample / "dev.conllu", "epochs": 2}
    settings = load_settings(None, run)
    assert (settings.model, settings.dropout, settings.epochs) == (PARSER["model"], 0.5, 2)
    assert settings.data.limit is None
    with pytest.raises(InputError, match="must stay as it is"):
        load_settings(None, run | {"output": tmp_path / "first"})
    with pytest.raises(InputError, match="init is a sparse-perceptron model"):
        load_settings(None, run | {"model": "tagger"})


@pytest.mark.parametrize("is_recorded", [True, False])
def test_what_init_was_trained_on_is_neither_scored_nor_held_out(tmp_path, is_recorded):
    """Without its record, as after an earlier release, a model's files are read again."""
    path, other = treebank(tmp_path / "all.conllu", [300]), tmp_path / "other.conllu"
    other.write_text(sentence("x") + sentence("y"))
    first = PARSER | {"data.train": path, "data.fold": [1, 2], "output": tmp_path / "first"}
    init = aiparse_hpc.train(None, first, quiet=True).path / "model.h5"
    if is_recorded:
        path = path.rename(tmp_path / "moved.conllu")
        second = {"init": init, "data.train": other, "output": tmp_path / "second"}
        init = aiparse_hpc.train(None, second, quiet=True).path
    else:
        saved = checkpoint.read(init)
        del saved.trained[PARSER["model"]]["trained_on"]
        checkpoint.write(init, saved)

    def read_on(train, **data):
        return recipe_for(load_settings({"init": init, "data": {"train": train, **data}})).read()

    refusals = {"fold": (path, [2, 2]), "test": (other, path), "dev": (other, path)}
    for key, (train, value) in refusals.items():
        with pytest.raises(InputError, match=rf"data\.{key} lie in .* the training data of init"):
            read_on(train, **{key: value})
        read_on(train, overlap=True, **{key: value})
    read_on(path, fold=[1, 2])
    held_out = read_on(path)[HELD_OUT]["form"].tokens()[::2]
    assert len(held_out) == 150 // 20
    assert {*held_out} < {*read_source([path]).corpus["form"].tokens()[:300]}


def test_a_fold_of_bracketed_trees_scores_as_eval_does(sample, tmp_path):
    trees = (sample / "train.mrg").read_text().splitlines(keepends=True)[:60]
    (tmp_path / "all.mrg").write_text("".join(trees))
    (tmp_path / "last.mrg").write_text("".join(trees[40:]))
    data = {"train": tmp_path / "all.mrg", "fold": [3, 3]}
    run = {"model": "charniak", "data": data, "guide.epochs": 1, "output": tmp_path / "run"}
    model = aiparse_hpc.train(run, quiet=True)
    model.predict_file(tmp_path / "last.mrg", tmp_path / "parsed.mrg")
    expected = evaluate(tmp_path / "last.mrg", tmp_path / "parsed.mrg")
    assert 0 < model.scores["test"]["f1"] == pytest.approx(expected["f1"])
