"""Properties of dependency trees, by their definitions."""

import functools
import itertools

import numpy as np

from aiparse_hpc.corpus.trees import tree_faults


def is_tree(heads):
    heads = np.asarray(heads)
    return (heads == 0).sum() == 1 and not tree_faults(heads, np.array([0, len(heads)]))


def is_projective(heads):
    spans = [sorted(arc) for arc in enumerate(heads, 1)]
    return not any(a < c < b < d for a, b in spans for c, d in spans)


@functools.cache
def all_trees(n, projective):
    choices = (heads for heads in itertools.product(range(n + 1), repeat=n) if heads.count(0) == 1)
    return np.array([h for h in choices if (not projective or is_projective(h)) and is_tree(h)])
