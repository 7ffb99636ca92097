"""The repair of Strzyz, Vilares and Gómez-Rodríguez (2019), from each word's three best labels.

It follows each word's best link and chooses a root word. Any other word that claims the root falls
back on its second link. Words without a head, and one word of each cycle, attach to the root word.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.models.dep2label.encodings.links import (
    BRACKETS,
    POINTER_KINDS,
    RELATIVE,
    LinkTable,
    SentenceLabels,
    follow,
    pointed_head,
)

_RANKS_CONSIDERED = 3


@jit
def repair(table: LinkTable, labels: SentenceLabels) -> np.ndarray:
    """Return the heads of a tree for one sentence."""
    kind, links, says_root = table.kind, labels.links, labels.says_root[:, 0]
    heads = follow(table, links[:, 0].copy(), labels.tags)
    # Where no relation claims the root, the links alone decide.
    is_claimed = says_root.any()
    for word in range(len(heads)):
        if table.several_roots:
            heads[word] = max(heads[word], 0) if kind == BRACKETS else heads[word]
        elif kind == BRACKETS and says_root[word]:
            heads[word] = 0
        elif kind == RELATIVE and heads[word] == 0 and is_claimed and not says_root[word]:
            heads[word] = NO_HEAD
    root = _choose_root(heads, labels)
    for word in range(1, len(heads) + 1):
        if heads[word - 1] == 0 and table.several_roots:
            continue
        if heads[word - 1] == 0 and kind in POINTER_KINDS and links.shape[1] > 1:
            heads[word - 1] = pointed_head(table, links[word - 1, 1], labels.tags, word)
        if heads[word - 1] <= 0:
            heads[word - 1] = root
    heads[root - 1] = 0
    # A walk up from `start` that meets its own trail has found a cycle.
    reached_from = np.zeros(len(heads) + 1, np.int64)
    for start in range(1, len(heads) + 1):
        word = start
        while word and not reached_from[word]:
            reached_from[word], word = start, heads[word - 1]
        if reached_from[word] == start:
            heads[word - 1] = root
    return heads


@inner
def _choose_root(heads: np.ndarray, labels: SentenceLabels) -> int:
    """Return the likeliest word that claims the root, by its best label or else by a later one."""
    scores = labels.scores
    for rank in range(min(_RANKS_CONSIDERED, scores.shape[1])):
        root = 0
        for word in range(1, len(heads) + 1):
            claims = labels.says_root[word - 1, rank] if rank else heads[word - 1] == 0
            if claims and (not root or scores[word - 1, rank] > scores[root - 1, rank]):
                root = word
        if root:
            return root
    # Brackets leave just the root word without a head.
    first = count = 0
    for word in range(len(heads), 0, -1):
        if heads[word - 1] == NO_HEAD:
            first, count = word, count + 1
    return first if count == 1 else 1
