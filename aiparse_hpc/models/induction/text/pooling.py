"""Pooling rare words by their spelling: `Zorking` may become `<unk:Xx:ing>`.

A pool is a word of the vocabulary like any other. A word joins the one with the longest ending that
enough rare words have, or else that of its shape alone.
"""

from collections import Counter
from collections.abc import Container
from itertools import chain

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.corpus.vectors.word_vectors import word_classes
from aiparse_hpc.parallel.sharding import even_bounds
from aiparse_hpc.parallel.world import World

# So many rare words must share an ending for it to get a pool.
_LEAST_WORDS = 10


def least_count(counts: np.ndarray, min_count: int, max_words: int | None) -> int:
    """How often a word must occur to stay out of the pools."""
    if not max_words or len(counts) <= max_words:
        return min_count
    return max(min_count, int(np.sort(counts)[-max_words - 1]) + 1)


def with_pools(world: World, text: TextShare, min_count: int) -> TextShare:
    """The text with each rarer word replaced by its pool. This overwrites the ids."""
    rare = np.flatnonzero(text.word_counts < min_count).tolist()
    if not rare:
        return text
    spellings, bounds = list(text.words), even_bounds(len(rare), world.size)
    mine = rare[bounds[world.rank] : bounds[world.rank + 1]]
    # A word's kind lists the pools that it could join.
    kinds = Column.of("\n".join(word_classes(spellings[word])) for word in mine)
    choices = [kind.split("\n") for kind in kinds.values]
    sizes: Counter[str] = Counter()
    for pools, words in zip(choices, np.bincount(kinds.ids).tolist(), strict=True):
        sizes.update(dict.fromkeys(pools, words))
    sizes = sum(world.gather_everywhere(sizes), Counter())
    chosen = [next((p for p in pools if sizes[p] >= _LEAST_WORDS), pools[-1]) for pools in choices]
    pooled = world.gather_everywhere([chosen[kind] for kind in kinds.ids.tolist()])
    for word, pool in zip(rare, chain(*pooled), strict=True):
        spellings[word] = pool
    return text.respelt(world, spellings, in_place=True)


def entry_for(word: str, vocabulary: Container[str]) -> str:
    """A word of new text as the model knows it: itself, or else its pool, if it has one."""
    if word in vocabulary:
        return word
    return next((pool for pool in word_classes(word) if pool in vocabulary), word)
