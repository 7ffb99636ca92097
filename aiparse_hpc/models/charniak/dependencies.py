"""From brackets to dependency trees, by head rules."""

import numpy as np

from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.charniak.grammar.labels import FINAL, Labels
from aiparse_hpc.models.charniak.heads.percolation import head_leaves
from aiparse_hpc.models.charniak.heads.rules import head_table


def dependencies(trees: Treebank, labels: Labels, language: str, head_info: Block | None) -> Arrays:
    """The CoNLL columns of rooted trees.

    A word's relation is `root`, `punct`, or the label of the largest phrase that it heads.
    """
    numbers, corpus = labels.of_nodes(trees), trees.corpus
    table = head_table(labels, trees, language, head_info)
    words = trees.words_before[head_leaves(table, numbers, trees.stops)]
    largest = np.flatnonzero((trees.depths == 0) | (words != words[trees.parents]))
    largest = largest[np.argsort(words[largest])]
    is_root = trees.depths[largest] == 0
    heads = np.where(is_root, 0, corpus.positions()[words[trees.parents[largest]]] + 1)
    kinds = zip(labels.names, labels.classes, strict=True)
    relations = strings("punct" if kind >= FINAL else name.lower() for name, kind in kinds)
    return {
        "xpos": corpus["xpos"].tokens(),
        "head": heads,
        "deprel": np.where(is_root, "root", relations[numbers[largest]]),
    }
