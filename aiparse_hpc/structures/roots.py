"""Sentences with several root words, as CoNLL-X allows. A parser writes what it was trained on."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus


def has_several_roots(train: Corpus) -> bool:
    sentences = np.searchsorted(train.offsets, np.flatnonzero(train.heads == 0), "right")
    return bool((np.diff(sentences) == 0).any())


def with_single_roots(corpus: Corpus) -> Corpus:
    """In each sentence, the root word with most dependents becomes the head of the others."""
    heads = np.array(corpus.heads)
    sentence = np.repeat(np.arange(len(corpus)), corpus.lengths)
    dependents = np.bincount(
        (corpus.offsets[sentence] + heads - 1)[heads > 0], minlength=len(heads)
    )
    roots = np.flatnonzero(heads == 0)
    ranked = roots[np.lexsort((-dependents[roots], sentence[roots]))]
    # A partly annotated sentence may have no root word.
    rooted, firsts = np.unique(sentence[ranked], return_index=True)
    main = ranked[firsts]
    heads[roots] = (main - corpus.offsets[rooted] + 1)[np.searchsorted(rooted, sentence[roots])]
    heads[main] = 0
    return replace(corpus, heads=heads)
