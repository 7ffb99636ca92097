"""From brackets to dependency trees, by head rules."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.models.charniak.grammar.labels import FINAL, Labels
from aiparse_hpc.models.charniak.heads.percolation import head_leaves
from aiparse_hpc.models.charniak.heads.rules import head_table


def dependencies(trees: Treebank, labels: Labels, language: str, head_info: Block | None) -> Corpus:
    """The dependencies of rooted trees.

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
    relations = ["punct" if kind >= FINAL else name.lower() for name, kind in kinds]
    chosen = np.where(is_root, len(relations), numbers[largest])
    return replace(corpus, heads=heads).with_columns(deprel=Column([*relations, "root"], chosen))
