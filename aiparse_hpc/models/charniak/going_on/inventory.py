"""An earlier model's inventory, with the words, tags and phrase labels of new trees.

Words and the treebank's own tags keep their numbers, because the guide hashes those. Split tags and
phrases move, and `label_numbers` tells where to.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Column, column_of
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.charniak.grammar.counts import UNIT_MASS
from aiparse_hpc.models.charniak.grammar.inventory import (
    LEAST_SPLIT,
    Inventory,
    groups_of,
    split_tags,
)
from aiparse_hpc.models.charniak.grammar.labels import (
    FINAL,
    PHRASE,
    Labels,
    unary_order,
    unary_rules,
)
from aiparse_hpc.models.charniak.grammar.words import fold, infer_vocabulary, vocabulary_of
from aiparse_hpc.models.charniak.heads.rules import head_table
from aiparse_hpc.models.charniak.settings import GrammarSettings


def extended_labels(earlier: Arrays, trees: Treebank) -> Labels:
    """Before any tag is split."""
    old, new = Inventory.from_arrays(earlier), Labels.infer(trees)
    names, own_tags = old.labels.names, len(old.splits)
    tags = dict(zip(names[:own_tags], old.labels.classes, strict=False))
    for name, kind in zip(new.names[: new.tags], new.classes, strict=False):
        tags.setdefault(name, kind)
    phrases = list(dict.fromkeys([*names[old.labels.tags : -1], *new.names[new.tags : -1]]))
    rules = unary_rules(trees) + _earlier_unary_rules(old.labels, earlier["transitions"])
    ordered = unary_order(phrases, rules)
    classes = np.array([*tags.values(), *[PHRASE] * len(ordered)], np.int32)
    return Labels([*tags, *ordered], classes)


def _earlier_unary_rules(labels: Labels, transitions: np.ndarray) -> Counter[tuple[str, str]]:
    """Those that were honoured, as often as the grammar without words expects them."""
    names, masses = labels.names[labels.tags : -1], transitions[:-1]
    ending = masses[:, :, -1] / np.maximum(masses.sum(2), 1)
    expected = np.tril((masses[:, -1] * ending)[:, labels.tags : -1], -1) / UNIT_MASS
    return Counter({(names[a], names[b]): expected[a, b] for a, b in np.argwhere(expected)})


def extended_inventory(
    old: Inventory, trees: Treebank, labels: Labels, settings: GrammarSettings
) -> Inventory:
    """`labels` are the extended ones."""
    language = settings.language or old.labels.guess_language()
    added = _new_words(old, trees.forms, settings.rare)
    vocabulary = vocabulary_of([*old.vocabulary.words, *added])
    groups = np.append(old.groups, groups_of(added, language))
    words = vocabulary.encode(trees.forms.values)[trees.forms.ids]
    # A tag that was split counts as seen often enough to be split again.
    old_tags, old_groups = np.repeat(np.nonzero(old.splits >= len(old.splits)), LEAST_SPLIT, 1)
    tags = np.append(labels.of_nodes(trees)[trees.is_leaf], old_tags)
    labels, splits = split_tags(labels, tags, np.append(groups[words], old_groups))
    new = replace(old, labels=labels, vocabulary=vocabulary, groups=groups, splits=splits)
    return replace(new, preference=_extended_heads(old, new, head_table(labels, trees, language)))


def _new_words(old: Inventory, forms: Column, rare: int) -> list[str]:
    known = old.vocabulary.numbers
    is_new = np.array([fold(form) not in known for form in forms.values])[forms.ids]
    found = infer_vocabulary(column_of(forms.values, forms.ids[is_new]), rare)
    return [word for word in found.words if word not in known]


def _extended_heads(old: Inventory, new: Inventory, fresh: np.ndarray) -> np.ndarray:
    """The stored counts rest on the old rules, so those stand wherever the `fresh` ones differ.

    There a new label is the last resort, as is the root's, which no rule names.
    """
    numbers, table = label_numbers(old, new), fresh.copy()
    for parent, row in zip(numbers, old.preference, strict=True):
        if (fresh[parent, numbers] != row).any():
            table[parent] = row[-1] + 2 * (new.labels.classes >= FINAL)
            table[parent, numbers] = row
    return table


def label_numbers(old: Inventory, new: Inventory) -> np.ndarray:
    """The new number of each old label."""
    numbers = np.arange(len(old.labels.names))
    is_split = old.splits >= len(old.splits)
    numbers[old.splits[is_split]] = new.splits[: len(old.splits)][is_split]
    phrases = old.labels.names[old.labels.tags :]
    numbers[old.labels.tags :] = [new.labels.names.index(name, new.labels.tags) for name in phrases]
    return numbers
