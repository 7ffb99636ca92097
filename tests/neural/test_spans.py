from itertools import combinations

import numpy as np
import pytest

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.formats.brackets import parse_brackets
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.rooting import rooted
from aiparse_hpc.models.spans.head import span_lesson
from aiparse_hpc.models.spans.phrases import Phrases, bracketed, phrases_of
from aiparse_hpc.report import evaluate
from aiparse_hpc.structures.bracketing import best_brackets


def cross(one, other):
    return one[0] < other[0] <= one[1] < other[1]


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_best_brackets_against_enumeration(size):
    spans = [(i, j) for i in range(size) for j in range(i, size)]
    sets = [
        chosen
        for count in range(len(spans) + 1)
        for chosen in combinations(spans, count)
        if not any(cross(*pair) for pair in combinations(chosen, 2))
    ]
    for seed in range(10):
        scores = np.random.default_rng(seed).normal(0.3, 1, (size, size)).astype(np.float32)
        best = max(sets, key=lambda chosen: sum(scores[span] for span in chosen))
        expected = sorted(best, key=lambda span: (span[0], -span[1]))
        assert list(map(tuple, best_brackets(scores).tolist())) == expected


def test_trees_survive_as_spans():
    lines = [
        "(TOP (S (VP (VB Go) (ADVP (RB home)))))",
        "(TOP (UH Oh))",
        "(TOP (NP (NP (DT a) (NN cat)) (PP (IN in) (NP (PRP it)))) (. .))",
    ]
    trees, top = rooted(parse_brackets([[Block.of("", lines)]]).trees)
    phrases, words = phrases_of(trees), trees.corpus
    leaves = words.by_sentence("(" + words["xpos"].tokens() + " " + words["form"].tokens() + ")")
    parts = (np.split(a, phrases.offsets[1:-1]) for a in (phrases.spans, phrases.chains.tokens()))
    assert [bracketed(*tree, top) for tree in zip(leaves, *parts, strict=True)] == lines


def test_it_learns_scores_as_eval_does_and_goes_on(sample, tmp_path):
    network = {"word_size": 16, "char_hidden": 0, "layers": 1, "hidden": 48, "span_size": 32}
    data = {"train": sample / "train.mrg", "dev": sample / "dev.mrg", "limit": 300}
    run = {"model": "spans", "data": data, "network": network, "epochs": 6, "batch": 60}
    run |= {"optimiser": {"rate": 0.01, "warmup": 5}, "output": tmp_path / "a"}
    model = aiparse_hpc.train(run, quiet=True)
    model.predict_file(sample / "dev.mrg", tmp_path / "parsed")
    f1 = evaluate(sample / "dev.mrg", tmp_path / "parsed")["f1"]
    assert 70 < f1 == pytest.approx(model.scores["spans"]["f1"])
    assert " -LRB-)" in model.predict([["The", "(", "farmer"]])[0]
    more = {"init": tmp_path / "a", "data": data | {"limit": 5}, "output": tmp_path / "b"}
    assert aiparse_hpc.train(more | {"epochs": 1}, quiet=True).scores["spans"]["f1"] > f1 - 10


def test_priors_are_the_smoothed_odds_of_each_kind_of_span():
    # Three sentences of three words. Each is a phrase, and so are the first two words of one.
    spans = np.array([[0, 2], [0, 1], [0, 2], [0, 2]])
    phrases = Phrases(np.array([0, 2, 3, 4]), spans, Column.of(["S", "NP", "S", "S"]))
    priors = span_lesson(phrases, np.array([3, 3, 3]), None, {}).description["priors"]
    odds = np.exp(priors).reshape(-1, 2, 2)  # By length, at the start, and at the end.
    assert odds[2, 1, 1] == pytest.approx(3.5 / 1)
    assert odds[1, 1, 0] == pytest.approx(1.5 / 3)
    assert odds[1, 0, 1] == pytest.approx(0.5 / 4)
