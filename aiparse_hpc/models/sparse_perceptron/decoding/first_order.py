"""Arc-factored parsing (McDonald et al. 2005), and the pruning of arcs for the next model."""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.features.atoms import HashedCorpus
from aiparse_hpc.features.keys import SentenceSpace, describe
from aiparse_hpc.features.templates import Features
from aiparse_hpc.models.sparse_perceptron.decoding.lookups import Lookups, settle
from aiparse_hpc.models.sparse_perceptron.decoding.parts import (
    HEAD,
    add_arc,
    fill_labels,
    label_and_margin,
)
from aiparse_hpc.structures.spanning import best_tree

EISNER, MST, EACH_WORD = range(3)


@jit
def parse_arcs(
    table: np.ndarray,
    features: Features,
    text: HashedCorpus,
    guide: np.ndarray,
    candidates: np.ndarray,
    sentences: np.ndarray,
    gold: np.ndarray,
    margin: int,
    decoder: int,
    several_roots: bool,
    sentence: SentenceSpace,
    lookups: Lookups,
    found: np.ndarray,
    kept: np.ndarray,
    gap: int,
) -> np.ndarray:
    """Fill `found` and `kept`, a row for each word of the sentences. Returns the last scores.

    `candidates[token]` lists a word's possible heads, padded with -1; without columns, it allows
    all. `kept` is the same for the next model. Gold arcs must win by `margin`.
    """
    done = 0
    scores = np.empty((0, 0), np.float32)
    for s in sentences:
        n, start = describe(features, text, guide, s, sentence), text.offsets[s]
        scores = np.empty((n + 1, n + 1), np.float32)
        right, heads = gold[start : start + n], np.empty(n, np.int32)
        possible = candidates[start : start + n]
        _score(table, features, sentence, lookups, possible, right, margin, scores)
        if decoder == EACH_WORD:
            for child in range(1, n + 1):
                heads[child - 1] = _best_head(scores, child)
        else:
            best_tree(scores, decoder == EISNER, several_roots, heads)
        for word in range(n):
            found[done + word, HEAD] = heads[word]
        fill_labels(table, features, sentence, right, margin, found[done : done + n])
        if kept.shape[1]:
            _keep(scores, heads, gap, kept[done : done + n])
        done += n
    return scores


@inner
def _score(
    table: np.ndarray,
    features: Features,
    sentence: SentenceSpace,
    lookups: Lookups,
    candidates: np.ndarray,
    gold: np.ndarray,
    margin: int,
    scores: np.ndarray,
) -> None:
    n, listed = candidates.shape
    for head in range(n + 1):
        for child in range(n + 1):
            scores[head, child] = -np.inf
    for child in range(1, n + 1):
        for k in range(listed or n + 1):
            head = candidates[child - 1, k] if listed else k
            if head >= 0 and head != child:
                scores[head, child], at = 0, head * (n + 1) + child
                add_arc(table, features, sentence, lookups, n, head, child, scores, at)
                rest = label_and_margin(table, features, sentence, head, child, gold, margin)
                scores[head, child] += rest
    settle(table, features.by_length, lookups, scores)


@inner
def _best_head(scores: np.ndarray, child: int) -> int:
    best, top = 0, scores[0, child]
    for head in range(1, len(scores)):
        if scores[head, child] > top:
            best, top = head, scores[head, child]
    return best


@inner
def _keep(scores: np.ndarray, tree: np.ndarray, gap: int, kept: np.ndarray) -> None:
    """Each word's head in the tree, so that a tree remains, then the best heads within `gap`."""
    for child in range(1, len(scores)):
        head = tree[child - 1]
        floor = scores[head, child] - gap
        for k in range(kept.shape[1]):
            kept[child - 1, k] = head
            if head >= 0:
                scores[head, child] = -np.inf
                head = _best_head(scores, child)
                if scores[head, child] < floor:
                    head = -1
