"""Trees as the grammar sees them: bare labels under one unnamed root."""

import re

import numpy as np

from aiparse_hpc.corpus.corpus import column_of
from aiparse_hpc.corpus.treebank import TOP_LABELS, Treebank

ROOT = ""
# In a short file, an ordinary phrase may be at the top of every tree by chance.
_PHRASE_NAME = re.compile(r"S(BAR)?Q?|SINV|FRAG|X|[A-Z]{1,5}P")


def rooted(trees: Treebank) -> tuple[Treebank, str | None]:
    """Also returns the top label that most trees had, or None if they had no such wrapper."""
    trees = trees.without_annotations()
    names, tops = trees.labels.values, trees.offsets[:-1]
    commonest = int(np.bincount(trees.labels.ids[tops]).argmax())
    wraps = _only_wraps(trees, commonest) or wrapper_of_all(trees) == names[commonest]
    wrappers = [*TOP_LABELS, names[commonest]] if wraps else TOP_LABELS
    labels = column_of([*names, ROOT], np.insert(trees.labels.ids, tops, len(names)))
    trees = Treebank(labels, np.insert(trees.depths + 1, tops, 0), trees.forms)
    is_inner = ~trees.is_leaf & (trees.depths > 0)
    trees = trees.without(is_inner & (trees.has_label(wrappers) | _repeats_parent(trees)))
    return trees, names[commonest] if names[commonest] in wrappers else None


def wrapper_of_all(trees: Treebank) -> str | None:
    """A label that is at the top of every tree and nowhere else, and so says nothing."""
    is_top = (trees.depths == 0) & ~trees.is_leaf
    tops = np.unique(trees.labels.ids[is_top & ~trees.is_empty()])
    if len(tops) != 1 or (trees.labels.ids[~is_top] == tops[0]).any():
        return None
    name = trees.labels.values[tops[0]]
    return None if _PHRASE_NAME.fullmatch(name) else name


def is_only_child(trees: Treebank) -> np.ndarray:
    parents = trees.parents
    return (parents == np.arange(len(parents)) - 1) & (trees.stops == trees.stops[parents])


def _only_wraps(trees: Treebank, label: int) -> bool:
    nodes = np.flatnonzero(trees.labels.ids == label)
    if trees.depths[nodes].any() or trees.is_leaf[nodes].any():
        return False
    return bool(np.mean(trees.stops[nodes + 1] == trees.stops[nodes]) > 0.5)


def _repeats_parent(trees: Treebank) -> np.ndarray:
    """An X that is the only child of an X, which the model has no events for."""
    return is_only_child(trees) & (trees.labels.ids == np.roll(trees.labels.ids, 1))
