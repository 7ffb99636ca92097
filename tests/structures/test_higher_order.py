"""The search over head automata, on random scores, against the enumeration of every tree."""

import itertools

import numpy as np
import pytest
from trees import all_trees, is_tree

from aiparse_hpc.structures.higher_order.automata import arrange, step_row
from aiparse_hpc.structures.higher_order.chart import best_projective
from aiparse_hpc.structures.higher_order.climbing import climb


def tree_score(automata, heads):
    """Every head is a candidate, so a head's state for a child is the distance between them."""
    n, total = len(heads), 0
    for head, side in itertools.product(range(n + 1), range(2)):
        children = [c for c in range(1, n + 1) if heads[c - 1] == head and (head < c) == side]
        path = [0, *sorted(abs(child - head) for child in children)]
        if head:
            path.append(n + 1 - head if side else head)
        k = automata.candidates[head - 1].tolist().index(heads[head - 1]) if head else 0
        for i, j in itertools.pairwise(path):
            total += automata.steps[step_row(automata, 2 * head + side, i, j), k]
    return total


@pytest.mark.parametrize("several_roots", [False, True])
@pytest.mark.parametrize("n", range(1, 5))
def test_the_chart_is_exact_and_climbing_never_loses(n, several_roots):
    rng, words = np.random.default_rng(n), np.arange(n)
    for _ in range(10):
        others = [rng.permutation(np.delete(np.arange(n + 1), word + 1)) for word in words]
        automata = arrange(np.array(others, np.int32), several_roots)
        automata.steps[:] = rng.integers(-50, 50, automata.steps.shape)
        automata.steps[[step_row(automata, 1, i, n + 1) for i in range(n + 1)]] = 0
        trees, chosen = all_trees(n, True, several_roots), best_projective(automata)
        heads = automata.candidates[words, chosen[1:]]
        best = max(tree_score(automata, tree) for tree in trees)
        assert (trees == heads).all(1).any()
        assert tree_score(automata, heads) == best
        climb(automata, chosen)
        heads = automata.candidates[words, chosen[1:]]
        assert is_tree(heads, several_roots)
        assert tree_score(automata, heads) >= best
