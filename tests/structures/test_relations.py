"""The rules of a treebank's relations, and the best choice under them, against enumeration."""

import itertools
from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.structures.relations import best_relations, learn_rules


def stars(*sentences):
    """In each sentence, the first word is the root word and the head of the others."""
    corpus = Corpus.of(deprel=[["root", *sentence.split()] for sentence in sentences])
    return replace(corpus, heads=np.minimum(corpus.positions(), 1))


def rules_of(corpus, earlier=None):
    return learn_rules(corpus, corpus["deprel"].values, corpus["deprel"].ids, earlier)


def groups_of(corpus):
    names, groups = np.array(corpus["deprel"].values), rules_of(corpus)["groups"]
    return {frozenset(names[groups == group]) for group in range(groups.max() + 1)}


def test_the_groups_are_the_relations_that_never_share_a_head():
    usual = ["nsubj obj mod mod"] * 300 + ["nsubj:pass obj"] * 2 + ["csubj obj mod"] * 40
    corpus = stars(*usual, "nsubj:outer nsubj obj", "nsubj obj obj", "rare obj")
    expected = ["nsubj nsubj:pass csubj", "obj", "nsubj:outer", "rare"]
    assert groups_of(corpus) == {frozenset(group.split()) for group in expected}
    assert frozenset(["obj"]) not in groups_of(stars(*usual, *["nsubj obj obj"] * 9))


def test_root_is_for_the_root_word_alone():
    corpus = stars("a root", "a b")
    scores = np.array([[0, 9, 0], [9, 1, 0], [9, 0, 1], [0, 0, 9], [9, 0, 1], [9, 1, 0]])
    assert best_relations(scores, corpus, rules_of(corpus)).tolist() == [0, 1, 2, 0, 2, 1]


def test_an_earlier_model_adds_its_evidence():
    earlier = rules_of(stars("a a b"))
    assert rules_of(stars("a b c"))["groups"].tolist() == [-1, 0, 1, 2]
    assert rules_of(stars("a b c"), earlier)["groups"].tolist() == [-1, -1, 0, 1]


def test_the_choice_is_the_best_that_keeps_the_rules():
    rng, groups = np.random.default_rng(0), np.array([0, 0, 1, 2, -1])
    rules = {"allowed": np.ones((2, 5)), "groups": groups}
    heads = [0, 1, 1, 1, 2]
    trees = replace(Corpus.of(form=[list("abcde")] * 40), heads=np.array(heads * 40))
    valid = np.array(
        [
            choice
            for choice in itertools.product(range(5), repeat=5)
            if np.bincount(groups[[*choice[1:4]]] + 1)[1:].max(initial=0) < 2
        ]
    )
    scores = rng.normal(size=(40, 5, 5))
    found = best_relations(scores.reshape(-1, 5), trees, rules).reshape(40, 5)
    best = valid[scores[:, np.arange(5), valid].sum(2).argmax(1)]
    assert (found == best).all() and (found != scores.argmax(2)).any()


def test_a_rule_gives_way_where_no_relation_is_left():
    corpus = stars("a")
    assert best_relations(np.zeros((3, 2)), stars("a a"), rules_of(corpus)).tolist() == [0, 1, 1]
