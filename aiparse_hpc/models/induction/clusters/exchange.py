"""The exchange algorithm with a spelling model (Ney, Essen and Kneser 1994; Clark 2003).

Each word has one class. The loss is that of a class bigram model over the tokens, plus that of a
naive Bayes model of each word type's class and spelling. A sweep moves each word to the best.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.corpus.corpus import Corpus, offsets_of

# Pseudo-counts of a class bigram, and of a spelling attribute in a class.
_BIGRAM_PRIOR = 0.2
_SPELLING_PRIOR = 1.0


class Neighbours(NamedTuple):
    """Word w stands beside `words[i]` `counts[i]` times, for i from `offsets[w]` to the next."""

    offsets: np.ndarray
    words: np.ndarray
    counts: np.ndarray


class Text(NamedTuple):
    """The word after the last is the sentence boundary, and has the class after the last."""

    left: Neighbours
    right: Neighbours
    repeats: np.ndarray  # How often a word follows itself; the neighbours leave that out.
    frequency: np.ndarray
    spellings: np.ndarray  # (words, templates)


class Counts(NamedTuple):
    bigrams: np.ndarray  # (K + 1, K + 1)
    tokens: np.ndarray  # (K,)
    types: np.ndarray  # (K,)
    spellings: np.ndarray  # (attributes, K)


class Tables(NamedTuple):
    """The terms of the log-likelihood, by count."""

    bigram: np.ndarray
    tokens: np.ndarray
    types: np.ndarray
    spelling: np.ndarray

    @classmethod
    def of(cls, text: Text, classes: int, spelling_weight: float) -> "Tables":
        n = np.arange(2.0 * (text.right.counts.sum() + text.repeats.sum()) + 1)
        few = np.arange(len(text.frequency) + 1.0)
        values = [np.count_nonzero(np.bincount(column)) for column in text.spellings.T]
        normalisers = sum(np.log(few + _SPELLING_PRIOR * count) for count in values)
        emissions = n * np.log(np.maximum(n, 1)) - n
        return cls(
            bigram=_running_total(np.log(n + _BIGRAM_PRIOR)),
            tokens=_running_total(np.log(n + _BIGRAM_PRIOR * (classes + 1))) + emissions,
            types=spelling_weight * _running_total(np.log(few + 1) - normalisers),
            spelling=spelling_weight * _running_total(np.log(few + _SPELLING_PRIOR)),
        )


def _running_total(increments: np.ndarray) -> np.ndarray:
    return np.cumsum(increments) - increments


def text_of(corpus: Corpus, attributes: np.ndarray, saturation: float) -> Text:
    """A word bigram seen n times counts as s * log(1 + n / s), for a `saturation` s above 0."""
    boundary = len(attributes)
    stream = np.insert(corpus["form"].ids.astype(np.int64), corpus.offsets, boundary)
    pairs, counts = np.unique(stream[:-1] * (boundary + 1) + stream[1:], return_counts=True)
    if saturation:
        counts = np.maximum(np.rint(saturation * np.log1p(counts / saturation)), 1)
    counts = counts.astype(np.int32)
    first, second = np.divmod(pairs, boundary + 1)
    differ = first != second

    def totals(words: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(words, weights, boundary + 1).astype(np.int64)

    def side(own: np.ndarray, other: np.ndarray) -> Neighbours:
        order = np.flatnonzero(differ)[np.argsort(own[differ])]
        offsets = offsets_of(np.bincount(own[differ], minlength=boundary + 1))
        return Neighbours(offsets, other[order].astype(np.int32), counts[order])

    # An absent attribute is evidence too, so each template gets a value for that.
    templates = attributes.shape[1]
    spellings = np.where(attributes < 0, np.arange(templates), attributes + templates)
    frequency = (totals(first, counts) + totals(second, counts))[:-1] // 2
    repeats = totals(first[~differ], counts[~differ])
    return Text(side(second, first), side(first, second), repeats, frequency, spellings)


def count(text: Text, classes: np.ndarray) -> Counts:
    size, right = int(classes[-1]), text.right

    def table(
        rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None, width: int
    ) -> np.ndarray:
        cells = rows.astype(np.int64) * width + columns
        return np.bincount(cells.ravel(), weights, (rows.max() + 1) * width).reshape(-1, width)

    firsts = np.append(np.repeat(classes, np.diff(right.offsets)), classes)
    seconds, weights = (
        np.append(classes[right.words], classes),
        np.append(right.counts, text.repeats),
    )
    return Counts(
        table(firsts, seconds, weights, size + 1).astype(np.int32),
        np.bincount(classes[:-1], text.frequency, size).astype(np.int64),
        np.bincount(classes[:-1], minlength=size),
        table(text.spellings, classes[:-1, None], None, size).astype(np.int32),
    )


def loss(counts: Counts, tables: Tables) -> float:
    """The negative log-likelihood, up to a constant."""
    gain = tables.bigram[counts.bigrams].sum() - tables.tokens[counts.tokens].sum()
    return float(-gain - tables.types[counts.types].sum() - tables.spelling[counts.spellings].sum())


@jit
def sweep(
    text: Text,
    counts: Counts,
    tables: Tables,
    classes: np.ndarray,
    order: np.ndarray,
    allowed: int,
) -> None:
    """Move each word of `order` to the best of the first `allowed` classes."""
    size = len(counts.tokens)
    before, after = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64)
    gains = np.zeros(size)
    bigrams, term = counts.bigrams, tables.bigram
    for word in order:
        before[:], after[:] = 0, 0
        for i in range(text.left.offsets[word], text.left.offsets[word + 1]):
            before[classes[text.left.words[i]]] += text.left.counts[i]
        for i in range(text.right.offsets[word], text.right.offsets[word + 1]):
            after[classes[text.right.words[i]]] += text.right.counts[i]
        _shift(text, counts, word, classes[word], before, after, -1)
        for k in range(size):
            gains[k] = -_gain(tables.tokens, counts.tokens[k], text.frequency[word])
            gains[k] += _gain(tables.types, counts.types[k], 1)
            # The loops below treat the two sides apart, but both add to the diagonal.
            own = bigrams[k, k]
            gains[k] += term[own + before[k] + after[k] + text.repeats[word]] + term[own]
            gains[k] -= term[own + before[k]] + term[own + after[k]]
        for c in range(size + 1):
            if before[c]:
                for k in range(size):
                    gains[k] += _gain(term, bigrams[c, k], before[c])
            if after[c]:
                for k in range(size):
                    gains[k] += _gain(term, bigrams[k, c], after[c])
        for attribute in text.spellings[word]:
            for k in range(size):
                gains[k] += _gain(tables.spelling, counts.spellings[attribute, k], 1)
        best = 0
        for k in range(allowed):
            if gains[k] > gains[best]:
                best = k
        classes[word] = best
        _shift(text, counts, word, best, before, after, 1)


@inlined
def _gain(terms: np.ndarray, count: int, more: int) -> float:
    return terms[np.uintp(count + more)] - terms[np.uintp(count)]


@inner
def _shift(
    text: Text, counts: Counts, word: int, k: int, before: np.ndarray, after: np.ndarray, sign: int
) -> None:
    """Add a word to class k, or take it out."""
    for c in range(len(before)):
        counts.bigrams[c, k] += sign * before[c]
        counts.bigrams[k, c] += sign * after[c]
    counts.bigrams[k, k] += sign * text.repeats[word]
    counts.tokens[k] += sign * text.frequency[word]
    counts.types[k] += sign
    for attribute in text.spellings[word]:
        counts.spellings[attribute, k] += sign
