"""The repair of Strzyz, Vilares and Gómez-Rodríguez (2019), from each word's three best labels."""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.models.dep2label.encodings.links import BRACKETS, RELATIVE, follow, point


@jit
def repair(
    kind: int,
    table: np.ndarray,
    tags: np.ndarray,
    links: np.ndarray,
    scores: np.ndarray,
    says_root: np.ndarray,
    several_roots: bool,
    heads: np.ndarray,
) -> None:
    """Fill in one sentence's heads. `says_root[word, k]` is whether that label's relation does."""
    follow(kind, table, links[:, 0].copy(), tags, heads)
    # Where no relation claims the root, the links alone decide.
    is_claimed = False
    for word in range(len(heads)):
        is_claimed |= says_root[word, 0]
    for word in range(len(heads)):
        if several_roots:
            heads[word] = max(heads[word], 0) if kind == BRACKETS else heads[word]
        elif kind == BRACKETS and says_root[word, 0]:
            heads[word] = 0
        elif kind == RELATIVE and heads[word] == 0 and is_claimed and not says_root[word, 0]:
            heads[word] = NO_HEAD
    root = _choose_root(heads, scores, says_root)
    for word in range(1, len(heads) + 1):
        if heads[word - 1] == 0 and several_roots:
            continue
        if heads[word - 1] == 0 and kind < BRACKETS and links.shape[1] > 1:
            heads[word - 1] = point(kind, table[links[word - 1, 1]], tags, word)
        if heads[word - 1] <= 0:
            heads[word - 1] = root
    heads[root - 1] = 0
    visitor = np.zeros(len(heads) + 1, np.int64)
    for start in range(1, len(heads) + 1):
        word = start
        while word and not visitor[word]:
            visitor[word], word = start, heads[word - 1]
        if visitor[word] == start:
            heads[word - 1] = root


@inner
def _choose_root(heads: np.ndarray, scores: np.ndarray, says_root: np.ndarray) -> int:
    for rank in range(min(3, scores.shape[1])):
        root = 0
        for word in range(1, len(heads) + 1):
            claims = says_root[word - 1, rank] if rank else heads[word - 1] == 0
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
