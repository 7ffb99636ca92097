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
from aiparse_hpc.models.induction.clusters.graph import WordGraph

# Pseudo-counts of a class bigram, and of a spelling attribute in a class.
BIGRAM_PRIOR = 0.2
SPELLING_PRIOR = 1.0
# A word may come before others that are up to this many times as frequent.
_ORDER_NOISE = 3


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
        n = np.arange(graph.right.counts.sum() + graph.repeats.sum() + 1.0)
        few = np.arange(len(graph.frequency) + 1.0)
        normalisers = sum(np.log(few + prior) for prior in spelling_priors(graph))
        tokens = _running_total(np.log(n + BIGRAM_PRIOR * (classes + 1)))
        tokens += n * np.log(np.maximum(n, 1)) - n
        n += BIGRAM_PRIOR
        return cls(
            bigram=_running_total(np.log(n, out=n)),
            tokens=tokens,
            types=spelling_weight * _running_total(np.log(few + 1) - normalisers),
            spelling=spelling_weight * _running_total(np.log(few + SPELLING_PRIOR)),
        )


def _running_total(increments: np.ndarray) -> np.ndarray:
    return np.cumsum(increments) - increments


def spelling_priors(graph: WordGraph) -> np.ndarray:
    """For each template, the sum of the priors of its values."""
    values = [np.count_nonzero(np.bincount(column)) for column in graph.spellings.T]
    return SPELLING_PRIOR * np.array(values, np.float64)


def count(graph: WordGraph, classes: np.ndarray) -> Clustering:
    """The bigrams are only those that begin with one of this rank's words."""
    size = int(classes[-1])
    # Each bigram has a word at one end or both, so this bounds their total.
    is_large = 2 * graph.frequency.sum() + len(classes) > np.iinfo(np.int32).max
    counts = Clustering(
        classes=classes,
        bigrams=np.zeros((size + 1, size + 1), np.int64 if is_large else np.int32),
        tokens=np.zeros(size, np.int64),
        types=np.zeros(size, np.int64),
        spellings=np.zeros((graph.spellings.max(initial=-1) + 1, size), np.int32),
    )
    _tabulate(graph, counts)
    return counts


@inner
def _tabulate(graph: WordGraph, counts: Clustering) -> None:
    """Add all words to the counts of their classes."""
    classes, right = counts.classes, graph.right
    for word, k in enumerate(classes):
        for i in range(right.offsets[word], right.offsets[word + 1]):
            counts.bigrams[k, classes[right.words[i]]] += right.counts[i]
        counts.bigrams[k, k] += graph.repeats[word]
        if word < len(graph.frequency):
            add_word(graph, counts, word, k, 1)


@inlined
def add_word(graph: WordGraph, counts: Clustering, word: int, k: int, sign: int) -> None:
    """Add a word's tokens, its type and its spelling to class k, or take them out."""
    counts.tokens[k] += sign * graph.frequency[word]
    counts.types[k] += sign
    for attribute in graph.spellings[word]:
        counts.spellings[attribute, k] += sign


def loss(counts: Clustering, terms: Terms) -> float:
    """The negative log-likelihood, up to a constant."""
    fit = terms.bigram[counts.bigrams].sum() - terms.tokens[counts.tokens].sum()
    return float(-fit - terms.types[counts.types].sum() - terms.spelling[counts.spellings].sum())


def noisy_order(graph: WordGraph, random: np.random.Generator) -> np.ndarray:
    """The words, roughly from the most frequent down. The noise is what makes restarts differ."""
    return np.argsort(-graph.frequency * random.uniform(1, _ORDER_NOISE, len(graph.frequency)))


def founded(order: np.ndarray, size: int) -> np.ndarray:
    """A start in which the first words found the classes, and all others wait in the last."""
    word_classes, founders = np.full(len(order), size - 1, np.int32), order[: size - 1]
    word_classes[founders] = np.arange(len(founders))
    return word_classes


def instalments(words: int, size: int, growth: float) -> list[int]:
    """How many words have left the last class after each stage of that start."""
    counts = [2 * size]
    while counts[-1] < words:
        counts.append(int(counts[-1] * growth))
    return counts[:-1]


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
    add_word(graph, counts, word, k, sign)
