"""Trees as the grammar sees them: bare labels under one unnamed root."""

import numpy as np

from aiparse_hpc.corpus.corpus import column_of
from aiparse_hpc.corpus.treebank import TOP_LABELS, Treebank

ROOT = ""


def rooted(trees: Treebank) -> tuple[Treebank, str | None]:
    """Also returns the top label that most trees had, or None if they had no such wrapper."""
    trees = trees.without_annotations()
    names, tops = trees.labels.values, trees.offsets[:-1]
    commonest = int(np.bincount(trees.labels.ids[tops]).argmax())
    wrappers = [*TOP_LABELS, names[commonest]] if _only_wraps(trees, commonest) else TOP_LABELS
    labels = column_of([*names, ROOT], np.insert(trees.labels.ids, tops, len(names)))
    trees = Treebank(labels, np.insert(trees.depths + 1, tops, 0), trees.forms)
    is_inner = ~trees.is_leaf & (trees.depths > 0)
    trees = trees.without(is_inner & (trees.has_label(wrappers) | _repeats_parent(trees)))
    return trees, names[commonest] if names[commonest] in wrappers else None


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
