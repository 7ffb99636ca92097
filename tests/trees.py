"""Properties of dependency trees, by their definitions."""

import functools
import itertools

import numpy as np

from aiparse_hpc.corpus.heads import tree_faults


def is_tree(heads, several_roots=False):
    heads = np.asarray(heads)
    is_rooted = several_roots or (heads == 0).sum() == 1
    return is_rooted and not tree_faults(heads, np.array([0, len(heads)]))


def is_projective(heads):
    spans = [sorted(arc) for arc in enumerate(heads, 1)]
    return not any(a < c < b < d for a, b in spans for c, d in spans)


@functools.cache
def all_trees(n, projective, several_roots=False):
    choices = itertools.product(range(n + 1), repeat=n)
    rooted = (h for h in choices if several_roots or h.count(0) == 1)
    shaped = (h for h in rooted if not projective or is_projective(h))
    return np.array([h for h in shaped if is_tree(h, several_roots)])
