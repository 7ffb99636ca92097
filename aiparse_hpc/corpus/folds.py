"""Choosing sentences: a fold for cross-validation, or a random sample."""

import heapq
import re

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError

_NEW_DOCUMENT = re.compile(r"#\s*newdoc\b")


def document_starts(corpus: Corpus) -> np.ndarray:
    """The sentences that a `# newdoc` comment precedes."""
    lines = corpus.other_lines
    is_mark = np.array([bool(_NEW_DOCUMENT.match(text)) for text in lines.texts], bool)
    return np.searchsorted(corpus.offsets[:-1], lines.places[is_mark] // 2, "right") - 1


def fold_numbers(sentences: int, starts: np.ndarray, folds: int) -> np.ndarray:
    """Each sentence's fold, from 1. No seed is involved, so all runs on one corpus agree.

    Documents stay whole: the longest left goes to the smallest fold. Where none are marked, a fold
    is a stretch of the corpus, which parts few sentences from their neighbours.
    """
    starts = np.union1d(starts, [0])
    count, unit = (len(starts), "documents") if len(starts) > 1 else (sentences, "sentences")
    if count < folds:
        raise InputError(f"data.fold: {count:,} {unit} cannot fill {folds:,} folds")
    if len(starts) == 1:
        return 1 + np.arange(sentences) * folds // sentences
    sizes = np.diff(starts, append=sentences)
    numbers, filled = np.zeros(len(starts), int), [(0, fold) for fold in range(1, folds + 1)]
    for document in np.argsort(-sizes, stable=True):
        size, numbers[document] = filled[0]
        heapq.heapreplace(filled, (size + sizes[document], numbers[document]))
    return np.repeat(numbers, sizes)


def limited(among: np.ndarray, limit: int | None, seed: int | None) -> np.ndarray:
    """A mask of the first `limit` sentences `among` some, or with a seed a random `limit`.

    A larger sample holds every smaller one, so a learning curve shows the effect of size alone.
    """
    order = np.flatnonzero(among)
    if seed is not None:
        order = np.random.default_rng(seed).permutation(order)
    return np.isin(np.arange(len(among)), order[:limit])
