"""Word vectors from a text alone: a truncated SVD of positive pointwise mutual information.

A word's contexts are its left and its right neighbour, kept apart, which groups words by syntax
rather than by topic. Context counts are smoothed as in Levy, Goldberg and Dagan (2015).
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.shares.share import count_values, runs_of_sentences
from aiparse_hpc.corpus.vectors.word_vectors import UNKNOWN, Vectors, unit_length, word_classes
from aiparse_hpc.parallel.world import World

# The commonest words serve as contexts; all others are one context.
_CONTEXT_WORDS = 400
_SMOOTHING = 0.75
_FEWEST_IN_A_CLASS = 8
# So many tokens are counted, and so many words projected, at a time. That bounds the memory.
_COUNTED_TOKENS, _PROJECTED_WORDS = 1 << 21, 1 << 14


def compute_vectors(corpus: Corpus, dimensions: int, min_count: int = 2) -> Vectors:
    """Unit vectors for the words seen `min_count` times, and for classes of the rarer words."""

    def runs(tokens: int) -> Iterator[Corpus]:
        return (run for _, run in runs_of_sentences(corpus, tokens))

    return vectors_of_runs(World(), corpus["form"].values, runs, dimensions, min_count)


def vectors_of_runs(
    world: World,
    forms: list[str],
    runs: Callable[[int], Iterator[Corpus]],
    dimensions: int,
    min_count: int,
) -> Vectors:
    """`compute_vectors` on the root, where `runs(n)` gives a rank's sentences, n tokens at a time.

    The ranks add up integers, so their number makes no difference.
    """
    counts = np.zeros(len(forms), np.int64)
    for run in runs(_COUNTED_TOKENS):
        counts += count_values(run["form"])
    counts = world.sum(counts)
    neighbours = _sum_on_root(
        world, _neighbour_counts(runs(_COUNTED_TOKENS), counts, max(dimensions, _CONTEXT_WORDS))
    )
    classes = _classes_on_root(world, forms, np.flatnonzero(counts < min_count))
    if not world.is_root:
        return Vectors([], np.zeros((0, dimensions), np.float32))
    words, members = _vocabulary(forms, counts, classes, min_count)
    association = _positive_pmi(members @ neighbours)
    return Vectors(words, _unit_rows(association, _projection(association, dimensions)))


def _classes_on_root(world: World, forms: list[str], rare: np.ndarray) -> list[tuple[str, int]]:
    """Each class of each of these word types, with the type."""
    mine = np.array_split(rare, world.size)[world.rank].tolist()
    classes = [(key, word) for word in mine for key in word_classes(forms[word])]
    return list(chain(*world.gather(classes)))


def _vocabulary(
    forms: list[str], counts: np.ndarray, classes: list[tuple[str, int]], min_count: int
) -> tuple[list[str], Any]:
    """The keys, and a 0/1 matrix of the word types whose counts each key pools."""
    order = np.argsort(-counts, kind="stable")
    pairs = [(forms[word], word) for word in order[counts[order] >= min_count].tolist()]
    rare = np.flatnonzero(counts < min_count).tolist()
    sizes = Counter(key for key, _ in classes)
    pairs += [pair for pair in classes if sizes[pair[0]] >= _FEWEST_IN_A_CLASS]
    pairs += [(UNKNOWN, word) for word in rare or order[-1:].tolist()]
    keys = Column.of(key for key, _ in pairs)
    entries = (np.ones(len(pairs)), (keys.ids, [word for _, word in pairs]))
    return keys.values, sparse.csr_array(entries, (len(keys.values), len(counts)))


def _neighbour_counts(runs: Iterator[Corpus], counts: np.ndarray, context_words: int) -> Any:
    """[word type, context]: left contexts first, then right ones."""
    other = min(context_words, len(counts))
    edge, width = other + 1, other + 2
    total = sparse.csr_array((len(counts), 2 * width))
    # Narrow integers sort faster.
    cell_type = np.int32 if len(counts) * 2 * width < 1 << 31 else np.int64
    contexts = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), other).astype(cell_type)
    for run in runs:
        own, rows = contexts[run["form"].ids], run["form"].ids.astype(cell_type) * (2 * width)
        left, right = np.roll(own, 1), np.roll(own, -1)
        left[run.offsets[:-1]] = right[run.offsets[1:] - 1] = edge
        cells, seen = np.unique(
            np.concatenate([rows + left, rows + width + right]), return_counts=True
        )
        total += sparse.csr_array((seen, np.divmod(cells, 2 * width)), total.shape)
    return total


def _sum_on_root(world: World, matrix: Any) -> Any:
    """The ranks add in pairs, so the root receives only log2(ranks) matrices."""
    for level in range((world.size - 1).bit_length()):
        step = 1 << level
        is_sending = world.rank % (2 * step) == step
        for other in world.send_each({world.rank - step: matrix} if is_sending else {}).values():
            matrix += other
    return matrix


def _positive_pmi(counts: Any) -> Any:
    counts = counts.tocoo()
    contexts = counts.sum(axis=0) ** _SMOOTHING
    expected = counts.sum(axis=1)[counts.row] * contexts[counts.col] / contexts.sum()
    counts.data = np.maximum(np.log(counts.data / expected), 0)
    counts.eliminate_zeros()
    return counts.tocsr()


def _projection(matrix: Any, rank: int) -> np.ndarray:
    """The matrix times this is U times the square root of S in its truncated SVD, U S V^T.

    V holds the eigenvectors of the small side. Columns beyond the matrix's width are zeros.
    """
    width = matrix.shape[1]
    kept = min(rank, width)
    # One thread, since LAPACK's rounding follows its thread count.
    with threadpool_limits(1):
        squares, right = linalg.eigh(
            (matrix.T @ matrix).toarray(), subset_by_index=(width - kept, width - 1)
        )
    right *= np.sign(right[np.abs(right).argmax(axis=0), np.arange(kept)])
    scale = np.where(squares > 1e-9 * squares[-1], np.maximum(squares, 1e-30) ** -0.25, 0)
    return np.pad((right * scale)[:, ::-1], ((0, 0), (0, rank - kept)))


def _unit_rows(matrix: Any, projection: np.ndarray) -> np.ndarray:
    values = np.empty((matrix.shape[0], projection.shape[1]), np.float32)
    for start in range(0, len(values), _PROJECTED_WORDS):
        rows = slice(start, start + _PROJECTED_WORDS)
        values[rows] = unit_length(matrix[rows] @ projection)
    return values
