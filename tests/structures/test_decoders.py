"""Both decoders against the enumeration of every tree."""

import numpy as np
import pytest
from trees import all_trees, is_projective, is_tree

from aiparse_hpc.structures.eisner import eisner
from aiparse_hpc.structures.mst import mst
from aiparse_hpc.structures.spanning import best_tree


def decode(decoder, scores):
    heads = np.full(len(scores) - 1, -1, np.int32)
    decoder(scores, heads)
    return heads


def total(scores, heads):
    return scores[heads, np.arange(1, len(scores))].sum(-1)


@pytest.mark.parametrize("decoder", [eisner, mst])
@pytest.mark.parametrize("n", range(1, 6))
def test_the_best_of_all_trees_is_found(decoder, n):
    rng = np.random.default_rng(n)
    trees = all_trees(n, decoder is eisner)
    for spread in [2, 1000] * 60:  # A small spread gives ties.
        scores = rng.integers(-spread, spread, (n + 1, n + 1)).astype(np.float32)
        scores[0] += rng.integers(0, 2) * spread
        heads = decode(decoder, scores)
        assert (trees == heads).all(1).any()
        assert total(scores, heads) == total(scores, trees).max()


@pytest.mark.parametrize("projective", [True, False])
@pytest.mark.parametrize("n", range(1, 6))
def test_the_best_tree_with_any_number_of_roots_is_found(projective, n):
    rng, trees = np.random.default_rng(n), all_trees(n, projective, several_roots=True)
    heads = np.empty(n, np.int32)
    for spread in [2, 1000] * 60:
        scores = rng.integers(-spread, spread, (n + 1, n + 1)).astype(np.float32)
        best_tree(scores, projective, True, heads)
        assert (trees == heads).all(1).any()
        assert total(scores, heads) == total(scores, trees).max()
    for value in (-np.inf, np.inf, np.nan):
        best_tree(np.full_like(scores, value), projective, True, heads)
        assert is_tree(heads, several_roots=True)


@pytest.mark.lanes
@pytest.mark.parametrize("n", [15, 16, 17, 33, 70])
def test_a_planted_tree_is_recovered_across_register_boundaries(n):
    rng = np.random.default_rng(n)
    noise = rng.normal(size=(2, n + 1, n + 1)).astype(np.float32)
    planted = decode(eisner, noise[0])
    assert is_tree(planted) and is_projective(planted)
    assert total(noise[0], planted) <= total(noise[0], decode(mst, noise[0]))
    noise[1, planted, np.arange(1, n + 1)] += 20
    assert (decode(eisner, noise[1]) == planted).all()
    assert (decode(mst, noise[1]) == planted).all()


@pytest.mark.parametrize("decoder", [eisner, mst])
@pytest.mark.parametrize("value", [0, -np.inf, np.inf, np.nan])
def test_useless_scores_still_give_a_tree(decoder, value):
    assert is_tree(decode(decoder, np.full((9, 9), value, np.float32)))
