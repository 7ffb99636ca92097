"""Word vectors from a text alone: a truncated SVD of positive pointwise mutual information.

A word's contexts are its left and its right neighbour, kept apart, which groups words by syntax
rather than by topic. Context counts are smoothed as in Levy, Goldberg and Dagan (2015).
"""

from collections import Counter
from typing import Any

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.vectors.word_vectors import UNKNOWN, Vectors, unit_length, word_classes

# The commonest words serve as contexts; all others are one context.
_CONTEXT_WORDS = 400
_SMOOTHING = 0.75
_FEWEST_IN_A_CLASS = 8


def compute_vectors(corpus: Corpus, dimensions: int, min_count: int = 2) -> Vectors:
    """Unit vectors for the words seen `min_count` times, and for classes of the rarer words."""
    forms = corpus["form"]
    words, members = _vocabulary(forms, min_count)
    association = _positive_pmi(
        members @ _neighbour_counts(corpus, max(dimensions, _CONTEXT_WORDS))
    )
    return Vectors(words, unit_length(_truncated_svd(association, dimensions)))


def _vocabulary(forms: Column, min_count: int) -> tuple[list[str], Any]:
    """The keys, and a 0/1 matrix of the word types whose counts each key pools."""
    counts = np.bincount(forms.ids)
    order = np.argsort(-counts, kind="stable")
    pairs = [(forms.values[word], word) for word in order[counts[order] >= min_count].tolist()]
    rare = np.flatnonzero(counts < min_count).tolist()
    classes = [(key, word) for word in rare for key in word_classes(forms.values[word])]
    sizes = Counter(key for key, _ in classes)
    pairs += [pair for pair in classes if sizes[pair[0]] >= _FEWEST_IN_A_CLASS]
    pairs += [(UNKNOWN, word) for word in rare or order[-1:].tolist()]
    keys = Column.of(key for key, _ in pairs)
    entries = (np.ones(len(pairs)), (keys.ids, [word for _, word in pairs]))
    return keys.values, sparse.csr_array(entries, (len(keys.values), len(counts)))


def _neighbour_counts(corpus: Corpus, context_words: int) -> Any:
    """[word type, context]: left contexts first, then right ones."""
    ids = corpus["form"].ids
    ranks = np.argsort(np.argsort(-np.bincount(ids), kind="stable"))
    other = min(context_words, len(ranks))
    edge, width = other + 1, other + 2
    contexts = np.minimum(ranks, other)[ids]
    left, right = np.roll(contexts, 1), np.roll(contexts, -1)
    left[corpus.offsets[:-1]] = right[corpus.offsets[1:] - 1] = edge
    places = (np.tile(ids, 2), np.concatenate([left, right + width]))
    return sparse.csr_array((np.ones(2 * len(ids)), places), (len(ranks), 2 * width))


def _positive_pmi(counts: Any) -> Any:
    counts = counts.tocoo()
    contexts = counts.sum(axis=0) ** _SMOOTHING
    expected = counts.sum(axis=1)[counts.row] * contexts[counts.col] / contexts.sum()
    counts.data = np.maximum(np.log(counts.data / expected), 0)
    return counts.tocsr()


def _truncated_svd(matrix: Any, rank: int) -> np.ndarray:
    """U times the square root of S, from the eigenvectors of the small side."""
    width = matrix.shape[1]
    kept = min(rank, width)
    # One thread, since LAPACK's rounding follows its thread count.
    with threadpool_limits(1):
        squares, right = linalg.eigh(
            (matrix.T @ matrix).toarray(), subset_by_index=(width - kept, width - 1)
        )
    right *= np.sign(right[np.abs(right).argmax(axis=0), np.arange(kept)])
    scale = np.where(squares > 1e-9 * squares[-1], np.maximum(squares, 1e-30) ** -0.25, 0)
    return np.pad((matrix @ (right * scale))[:, ::-1], ((0, 0), (0, rank - kept)))
