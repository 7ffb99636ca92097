"""The exchange algorithm with a spelling model (Ney, Essen and Kneser 1994; Clark 2003).

Each word has one class. The loss is that of a class bigram model over the tokens, plus that of a
naive Bayes model of each word type's class and spelling. With their parameters integrated out under
Dirichlet priors, each is a sum of terms that depend on one count each:

    -loss = sum over j, k of bigram(N[j, k]) - sum over k of tokens(N[k])
          + sum over k of types(V[k]) + sum over a, k of spelling(V[a, k])

N[j, k] counts class k after class j, and N[k] the tokens in k. V[k] counts the word types in k, and
V[a, k] those with the spelling attribute a. A sweep moves each word to the class of least loss.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.corpus.corpus import Corpus, offsets_of

# Pseudo-counts of a class bigram, and of a spelling attribute in a class.
_BIGRAM_PRIOR = 0.2
_SPELLING_PRIOR = 1.0
# A word may come before others that are up to this many times as frequent.
_ORDER_NOISE = 3


class Neighbours(NamedTuple):
    """Word w stands beside `words[i]` `counts[i]` times, for i from `offsets[w]` to the next."""

    offsets: np.ndarray
    words: np.ndarray
    counts: np.ndarray


class WordGraph(NamedTuple):
    """All that the algorithm knows of a text. The word after the last is the sentence boundary."""

    left: Neighbours
    right: Neighbours
    repeats: np.ndarray  # How often a word follows itself; the neighbours leave that out.
    frequency: np.ndarray
    spellings: np.ndarray  # (words, templates)


class Clustering(NamedTuple):
    """Each word's class, and the counts that follow from them."""

    classes: np.ndarray  # (words + 1,); the boundary has class K.
    bigrams: np.ndarray  # (K + 1, K + 1)
    tokens: np.ndarray  # (K,)
    types: np.ndarray  # (K,)
    spellings: np.ndarray  # (attributes, K)


class Terms(NamedTuple):
    """The terms of the log-likelihood, by count."""

    bigram: np.ndarray
    tokens: np.ndarray
    types: np.ndarray
    spelling: np.ndarray

    @classmethod
    def of(cls, graph: WordGraph, classes: int, spelling_weight: float) -> "Terms":
        n = np.arange(2.0 * (graph.right.counts.sum() + graph.repeats.sum()) + 1)
        few = np.arange(len(graph.frequency) + 1.0)
        values = [np.count_nonzero(np.bincount(column)) for column in graph.spellings.T]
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


def word_graph(corpus: Corpus, attributes: np.ndarray, saturation: float) -> WordGraph:
    """A word bigram seen n times counts as s * log(1 + n / s), for a `saturation` s above 0."""
    boundary, templates = attributes.shape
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
        return Neighbours(
            offsets=offsets, words=other[order].astype(np.int32), counts=counts[order]
        )

    return WordGraph(
        left=side(second, first),
        right=side(first, second),
        repeats=totals(first[~differ], counts[~differ]),
        frequency=(totals(first, counts) + totals(second, counts))[:-1] // 2,
        # An absent attribute is evidence too, so each template gets a value for that.
        spellings=np.where(attributes < 0, np.arange(templates), attributes + templates),
    )


def count(graph: WordGraph, classes: np.ndarray) -> Clustering:
    size, right = int(classes[-1]), graph.right
    firsts = np.append(np.repeat(classes, np.diff(right.offsets)), classes)
    seconds = np.append(classes[right.words], classes)
    return Clustering(
        classes=classes,
        bigrams=_tabulate(firsts, seconds, np.append(right.counts, graph.repeats), size + 1),
        tokens=np.bincount(classes[:-1], graph.frequency, size).astype(np.int64),
        types=np.bincount(classes[:-1], minlength=size),
        spellings=_tabulate(graph.spellings, classes[:-1, None], None, size),
    )


def _tabulate(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None, width: int
) -> np.ndarray:
    cells = (rows.astype(np.int64) * width + columns).ravel()
    return np.bincount(cells, weights, (rows.max() + 1) * width).reshape(-1, width).astype(np.int32)


def loss(counts: Clustering, terms: Terms) -> float:
    """The negative log-likelihood, up to a constant."""
    fit = terms.bigram[counts.bigrams].sum() - terms.tokens[counts.tokens].sum()
    return float(-fit - terms.types[counts.types].sum() - terms.spelling[counts.spellings].sum())


def noisy_order(graph: WordGraph, random: np.random.Generator) -> np.ndarray:
    """The words, roughly from the most frequent down. The noise is what makes restarts differ."""
    return np.argsort(-graph.frequency * random.uniform(1, _ORDER_NOISE, len(graph.frequency)))


@jit
def sweep(
    graph: WordGraph, terms: Terms, counts: Clustering, order: np.ndarray, allowed: int
) -> None:
    """Move each word of `order` to the best of the first `allowed` classes."""
    classes, size = counts.classes, len(counts.tokens)
    # These count the word's left and right neighbours by class.
    before, after = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64)
    gains = np.zeros(size)
    bigrams, term = counts.bigrams, terms.bigram
    for word in order:
        before[:], after[:] = 0, 0
        for i in range(graph.left.offsets[word], graph.left.offsets[word + 1]):
            before[classes[graph.left.words[i]]] += graph.left.counts[i]
        for i in range(graph.right.offsets[word], graph.right.offsets[word + 1]):
            after[classes[graph.right.words[i]]] += graph.right.counts[i]
        _shift(graph, counts, word, before, after, -1)
        for k in range(size):
            gains[k] = -gain(terms.tokens, counts.tokens[k], graph.frequency[word])
            gains[k] += gain(terms.types, counts.types[k], 1)
            # The loops below treat the two sides apart, but both add to the diagonal.
            own = bigrams[k, k]
            gains[k] += term[own + before[k] + after[k] + graph.repeats[word]] + term[own]
            gains[k] -= term[own + before[k]] + term[own + after[k]]
        for c in range(size + 1):
            if before[c]:
                for k in range(size):
                    gains[k] += gain(term, bigrams[c, k], before[c])
            if after[c]:
                for k in range(size):
                    gains[k] += gain(term, bigrams[k, c], after[c])
        for attribute in graph.spellings[word]:
            for k in range(size):
                gains[k] += gain(terms.spelling, counts.spellings[attribute, k], 1)
        best = 0
        for k in range(allowed):
            if gains[k] > gains[best]:
                best = k
        classes[word] = best
        _shift(graph, counts, word, before, after, 1)


@inlined
def gain(terms: np.ndarray, count: int, more: int) -> float:
    """Return how much a term rises when its count grows by `more`."""
    return terms[np.uintp(count + more)] - terms[np.uintp(count)]


@inner
def _shift(
    graph: WordGraph,
    counts: Clustering,
    word: int,
    before: np.ndarray,
    after: np.ndarray,
    sign: int,
) -> None:
    """Add a word to the counts of its class, or take it out."""
    k = counts.classes[word]
    for c in range(len(before)):
        counts.bigrams[c, k] += sign * before[c]
        counts.bigrams[k, c] += sign * after[c]
    counts.bigrams[k, k] += sign * graph.repeats[word]
    counts.tokens[k] += sign * graph.frequency[word]
    counts.types[k] += sign
    for attribute in graph.spellings[word]:
        counts.spellings[attribute, k] += sign
