"""Marginals, k best trees and completions against the enumeration of every tree."""

import numpy as np
import pytest
from trees import all_trees, is_projective, is_tree

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.structures.all_trees.completion import complete_tree
from aiparse_hpc.structures.all_trees.k_best import k_best_trees
from aiparse_hpc.structures.all_trees.marginals import arc_marginals
from aiparse_hpc.structures.limits import LONGEST_PARSED
from aiparse_hpc.structures.projectivity import choose_decoder
from aiparse_hpc.structures.roots import has_several_roots, with_single_roots
from aiparse_hpc.structures.spanning import best_tree

KINDS = pytest.mark.parametrize(
    ("projective", "several_roots"), [(p, s) for p in (True, False) for s in (False, True)]
)


def totals(scores, trees):
    return scores[trees, np.arange(1, len(scores))].sum(-1)


def sentences(seed):
    """Scores with ties, with huge differences, and with so many arcs ruled out that no tree is."""
    rng = np.random.default_rng(seed)
    for n in range(1, 6):
        for scale in (1, 30, 1e4, 1e12):
            for ruled_out in (0, 0.3, 0.6) * 2:
                is_tied = scale == 1 and rng.random() < 0.5
                scores = rng.normal(size=(n + 1, n + 1)) * scale
                scores = scores.round() if is_tied else scores
                yield np.where(rng.random(scores.shape) < ruled_out, -np.inf, scores)


@KINDS
def test_marginals_are_the_shares_of_all_trees(projective, several_roots):
    for scores in sentences(1):
        trees = all_trees(len(scores) - 1, projective, several_roots)
        expected, sums = np.zeros_like(scores), totals(scores, trees)
        if sums.max() > -np.inf:
            weights = np.exp(sums - sums.max())
            np.add.at(
                expected, (trees, np.arange(1, len(scores))), weights[:, None] / weights.sum()
            )
        found = arc_marginals(scores, projective, several_roots)
        np.testing.assert_allclose(found, expected, atol=1e-9)


@KINDS
def test_a_cycle_of_overwhelming_arcs_is_broken_by_the_small_ones(projective, several_roots):
    scores = np.array([[0, np.log(3), 0], [0, 0, 5000], [0, 5000, 0]])
    found = arc_marginals(scores, projective, several_roots)
    np.testing.assert_allclose(found[:, 1:], [[0.75, 0.25], [0, 0.75], [0.25, 0]], atol=1e-9)


@pytest.mark.parametrize("projective", [True, False])
def test_the_longest_sentence_has_marginals_and_runners_up(projective):
    size, rng = LONGEST_PARSED + 1, np.random.default_rng(0)
    scores, words = np.full((size, size), -np.inf), np.arange(1, size)
    for distance in (-2, -1, 1):
        scores[(words + distance).clip(0, size - 1), words] = 500 + rng.normal(size=size - 1)
    marginals = arc_marginals(scores, projective, False)
    np.testing.assert_allclose(marginals.sum(0)[1:], 1, atol=1e-6)
    assert marginals.min() >= 0 and marginals[0].sum() == pytest.approx(1)
    short = scores[:301, :301]
    trees, best = k_best_trees(short, projective, False, 4), np.empty(300, np.int32)
    best_tree((short - 500).astype(np.float32), projective, False, best)
    assert (trees[0] == best).all() and len(np.unique(trees, axis=0)) == 4
    assert all(map(is_tree, trees)) and (np.diff(totals(short, trees)) < 0).all()


@KINDS
def test_the_k_best_are_the_first_of_all_trees(projective, several_roots):
    for number, scores in enumerate(sentences(2)):
        trees, k = all_trees(len(scores) - 1, projective, several_roots), 12 if number % 9 else 150
        sums = np.sort(totals(scores, trees))[::-1]
        found = k_best_trees(scores, projective, several_roots, k)
        np.testing.assert_allclose(totals(scores, found), sums[sums > -np.inf][:k], rtol=1e-9)
        assert len({*map(tuple, found)} & {*map(tuple, trees)}) == len(found)


@KINDS
def test_a_completion_keeps_any_given_arcs_and_is_the_best_that_does(projective, several_roots):
    rng = np.random.default_rng(3)
    for scores in sentences(3):
        n = len(scores) - 1
        source = rng.choice(all_trees(n, False, True))
        given = np.where(rng.random(n) < 0.5, source, -1)
        heads = complete_tree(scores, given, projective, several_roots)
        assert is_tree(heads, several_roots=True) and (heads == given)[given >= 0].all()
        assert several_roots or (heads == 0).sum() == max(1, (given == 0).sum())
        trees = all_trees(n, projective, several_roots)
        trees = trees[((trees == given) | (given < 0)).all(1)]
        scores[:, 1:][:, given >= 0] = 0
        if len(trees) and projective:
            assert is_projective(heads)
        if (best := totals(scores, trees).max(initial=-np.inf)) > -np.inf:
            assert totals(scores, heads) == pytest.approx(best, rel=1e-5, abs=1e-5)


def test_roots_and_crossings_of_partly_annotated_trees_rest_on_the_known_arcs():
    corpus = Corpus(np.array([0, 3, 5, 8]), {}, np.array([0, 0, 2, -1, 1, 3, -1, 0], np.int32))
    assert has_several_roots(corpus) and choose_decoder("auto", corpus) == "eisner"
    single = with_single_roots(corpus)
    assert single.heads.tolist() == [2, 0, 2, -1, 1, 3, -1, 0] and not has_several_roots(single)
    crossing = Corpus(np.array([0, 4]), {}, np.array([3, 4, -1, -1], np.int32))
    assert choose_decoder("auto", crossing) == "mst"
