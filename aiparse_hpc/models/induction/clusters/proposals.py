"""The exchange algorithm for a batch of words at once (Uszkoreit and Brants 2008).

Each rank proposes classes for its own words of the batch, against frozen counts, and all ranks then
apply all the moves. The loss is that of `exchange`. If N log N - N is taken as rising(N, 1/2), each
of its terms is a multiple of

    rising(N, a) = log a + log(a + 1) + ... + log(a + N - 1)

for a count N and a prior a. A word that adds n to the count raises the term by rising(n, N + a).
So that this costs one logarithm whatever n is, it is taken as

    n / 2 * log(N * N + (2 a + n - 1) * N + exp(2 / n * rising(n, a)))

That is exact if n is 1 or 2, if N is 0, and as N grows. Elsewhere it is within 0.04 n.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import float32, int32, uint64
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.compiled.windows import prefetch
from aiparse_hpc.models.induction.clusters.exchange import (
    BIGRAM_PRIOR,
    SPELLING_PRIOR,
    Clustering,
    add_word,
    spelling_priors,
)
from aiparse_hpc.models.induction.clusters.graph import MOST_COUNT, WordGraph

# A float32 is m * 2**e, for m from 1 to 2. It holds e plus a bias above the bits of m - 1.
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
# This cubic in m, highest power first, is log2(m) to within 0.0013.
_CUBIC = (0.15639, -1.04843, 3.05056, -2.15852)
# Proposals hold their gains as whole multiples of this.
_GAIN_UNIT = 1 / 16
# A class admits no more words from a batch once it has grown by this share.
_INFLOW = 0.2
# The product of this many counts still fits a float32, so they can share a logarithm.
_FACTORS = 4
# Counts below this are tallied, so that each needs its term worked out only once.
_TABULATED = 4096
# A word's figures are prefetched so many moves before its own.
_MOVES_AHEAD = 4


class Counts(NamedTuple):
    """A clustering of all ranks' words. The bigrams are also kept by column, for speed."""

    clustering: Clustering
    transposed: np.ndarray  # (K + 1, K + 1)

    @classmethod
    def of(cls, clustering: Clustering) -> "Counts":
        return cls(clustering=clustering, transposed=clustering.bigrams.T.copy())


class Weights(NamedTuple):
    """How a word's spelling bears on its choice."""

    spelling: float
    normalisers: np.ndarray  # The sum of the priors of each template's values.

    @classmethod
    def of(cls, graph: WordGraph, spelling: float) -> "Weights":
        return cls(spelling=float(spelling), normalisers=spelling_priors(graph))


class _Scratch(NamedTuple):
    """A context is a class c on a word's left, or K + 1 + c for a class on its right."""

    contexts: np.ndarray  # The word's count in each context; zeros between words.
    used: np.ndarray  # The contexts where that is not zero.
    gains: np.ndarray  # (K,): how much the loss falls if the word joins each class.
    product: np.ndarray  # (K,): factors whose logarithm is yet to be added to the gains.
    types: np.ndarray  # (K,): the part of the gains that is alike for all words.


@jit
def propose(
    graph: WordGraph, counts: Counts, weights: Weights, words: np.ndarray, allowed: int
) -> np.ndarray:
    """Return a row (word, class, gain) for each word whose best class below `allowed` is new."""
    scratch, moves, size = _new_scratch(counts, weights), np.empty((len(words), 3), np.int32), 0
    for word in words:
        own, gains = counts.clustering.classes[word], scratch.gains
        _find_gains(graph, counts, weights, word, scratch)
        best = own if own < allowed else 0
        record = gains[best]
        for k in range(allowed):
            if gains[k] > record:
                best, record = k, gains[k]
        moves[size, 0], moves[size, 1] = word, best
        moves[size, 2] = max(min((record - gains[own]) / _GAIN_UNIT, MOST_COUNT), 0)
        size += best != own
    return moves[:size]


def admitted(moves: np.ndarray, frequency: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The proposals that their classes admit, greatest gain first, in their given order.

    Each word chose as if it moved alone. Without a limit, hundreds would rush into one small class.
    """
    words, targets, gains = moves.T
    inflow = np.bincount(targets, frequency[words], len(tokens))
    queue = np.flatnonzero((inflow > _INFLOW * tokens)[targets])
    queue = queue[np.lexsort((words[queue], -gains[queue], targets[queue]))]
    sizes, classes = frequency[words[queue]], targets[queue]
    ahead = np.cumsum(sizes) - sizes
    ahead -= ahead[np.searchsorted(classes, classes)]
    return np.delete(moves, queue[ahead > _INFLOW * tokens[classes]], axis=0)


@jit
def all_gains(graph: WordGraph, counts: Counts, weights: Weights) -> np.ndarray:
    """Return at `[w, k]` how much the loss falls if word w moves to class k. For few words only."""
    scratch, classes = _new_scratch(counts, weights), counts.clustering.classes
    table = np.empty((len(graph.frequency), len(scratch.gains)), np.float32)
    for word in range(len(table)):
        _find_gains(graph, counts, weights, word, scratch)
        for k, gain in enumerate(scratch.gains):
            table[word, k] = gain - scratch.gains[classes[word]]
    return table


@jit
def _new_scratch(counts: Counts, weights: Weights) -> _Scratch:
    """Return space for one word after another."""
    size = len(counts.clustering.tokens)
    types = np.empty(size, np.float32)
    for k in range(size):
        types[k] = _gain_of_types(counts.clustering.types[k], weights)
    return _Scratch(
        contexts=np.zeros(2 * (size + 1), np.int64),
        used=np.zeros(2 * (size + 1), np.int64),
        gains=np.zeros(size, np.float32),
        product=np.ones(size, np.float32),
        types=types,
    )


@inner
def _gain_of_types(types: int, weights: Weights) -> float:
    """Return the gain for one more word in a class, apart from its tokens and attributes."""
    ratio = types + 1.0
    for normaliser in weights.normalisers:
        ratio /= types + normaliser
    return weights.spelling * math.log(ratio)


@inner
def _find_gains(
    graph: WordGraph, counts: Counts, weights: Weights, word: int, scratch: _Scratch
) -> None:
    """Fill `scratch.gains`. The word is taken out of the counts for that, and then put back."""
    clustering, contexts, gains = counts.clustering, scratch.contexts, scratch.gains
    own, size = clustering.classes[word], len(gains)
    used = scratch.used[: _count_contexts(graph, clustering.classes, word, contexts, scratch.used)]
    _shift(graph, counts, word, used, contexts, -1)
    for k in range(size):
        gains[k] = scratch.types[k]
    gains[own] = _gain_of_types(clustering.types[own], weights)
    _add_rising(gains, clustering.tokens, graph.frequency[word], BIGRAM_PRIOR * (size + 1), -1.0)
    _add_rising(gains, clustering.tokens, graph.frequency[word], 0.5, -1.0)
    _add_bigram_gains(counts, used, scratch)
    _correct_diagonal(clustering.bigrams, graph.repeats[word], used, scratch)
    if weights.spelling:
        for factors, attribute in enumerate(graph.spellings[word], 1):
            _multiply(scratch.product, clustering.spellings[attribute], SPELLING_PRIOR)
            if factors % _FACTORS == 0 or factors == graph.spellings.shape[1]:
                _add_product(scratch, weights.spelling)
    _shift(graph, counts, word, used, contexts, 1)
    for context in used:
        contexts[context] = 0


@inner
def _count_contexts(
    graph: WordGraph, classes: np.ndarray, word: int, contexts: np.ndarray, used: np.ndarray
) -> int:
    """Add up a word's contexts, list those in use in ascending order, and return how many."""
    left, right, size = graph.left, graph.right, 0
    for i in range(left.offsets[word], left.offsets[word + 1]):
        contexts[classes[left.words[i]]] += left.counts[i]
    for i in range(right.offsets[word], right.offsets[word + 1]):
        contexts[classes[-1] + 1 + classes[right.words[i]]] += right.counts[i]
    # The order of the neighbours depends on the ranks, and that of a sum of floats must not.
    for context in range(len(contexts)):
        if contexts[context]:
            used[size] = context
            size += 1
    return size


@inner
def _add_bigram_gains(counts: Counts, used: np.ndarray, scratch: _Scratch) -> None:
    """Add the gains in each of a word's contexts. Those that it has once share their logarithms."""
    bigrams, factors = counts.clustering.bigrams, 0
    for context in used:
        is_left = context < len(bigrams)
        row = bigrams[context] if is_left else counts.transposed[context - len(bigrams)]
        if scratch.contexts[context] > 1:
            _add_rising(scratch.gains, row, scratch.contexts[context], BIGRAM_PRIOR, 1.0)
        else:
            _multiply(scratch.product, row, BIGRAM_PRIOR)
            factors += 1
            if factors % _FACTORS == 0:
                _add_product(scratch, 1.0)
    if factors % _FACTORS:
        _add_product(scratch, 1.0)


@inner
def _correct_diagonal(
    bigrams: np.ndarray, repeats: int, used: np.ndarray, scratch: _Scratch
) -> None:
    """The two sides were treated apart, but both add to the diagonal, as the word's repeats do."""
    for i in range(len(scratch.gains) if repeats else len(used)):
        k = i if repeats else used[i]
        if k < len(scratch.gains):
            before, after = scratch.contexts[k], scratch.contexts[len(bigrams) + k]
            if repeats or after:
                start = bigrams[k, k] + BIGRAM_PRIOR
                apart = _rising(after, start)
                scratch.gains[k] += _rising(after + repeats, start + before) - apart


@inlined
def _rising(count: int, prior: float) -> float:
    """Return the logarithm of a rising factorial."""
    if count < 2:
        return math.log(prior) if count else 0.0
    return math.lgamma(prior + count) - math.lgamma(prior)


@inner
def _add_rising(gains: np.ndarray, row: np.ndarray, more: int, prior: float, weight: float) -> None:
    """Add to each gain how much its term rises when its count in `row` grows by `more`."""
    linear = float32(2 * prior + more - 1)
    constant = float32(math.exp(2 * _rising(more, prior) / max(more, 1)))
    scale = float32(weight * more / 2 * math.log(2))
    for k in range(len(gains)):
        count = float32(row[k])
        gains[k] += scale * _log2(count * (count + linear) + constant)


@inner
def _multiply(product: np.ndarray, row: np.ndarray, prior: float) -> None:
    """Multiply by each count in `row` plus the prior."""
    for k in range(len(product)):
        product[k] *= float32(row[k]) + float32(prior)


@inner
def _add_product(scratch: _Scratch, weight: float) -> None:
    """Add the weighted logarithm of the product to the gains, and start a new product."""
    gains, product, scale = scratch.gains, scratch.product, float32(weight * math.log(2))
    for k in range(len(gains)):
        gains[k] += scale * _log2(product[k])
        product[k] = 1


@inlined
def _log2(x: float) -> float:
    """Return a rough logarithm, by arithmetic that the compiler can vectorise."""
    bits = float32(x).view(np.int32)
    fraction = bits & ((1 << _FRACTION_BITS) - 1)
    m = int32(fraction | _EXPONENT_BIAS << _FRACTION_BITS).view(np.float32)
    curve = ((float32(_CUBIC[0]) * m + float32(_CUBIC[1])) * m + float32(_CUBIC[2])) * m
    whole = float32(int32(bits >> _FRACTION_BITS)) + float32(_CUBIC[3] - _EXPONENT_BIAS)
    return whole + curve


@inner
def _shift(
    graph: WordGraph, counts: Counts, word: int, used: np.ndarray, contexts: np.ndarray, sign: int
) -> None:
    """Add a word to the counts of its class, or take it out."""
    k = counts.clustering.classes[word]
    for context in used:
        _add_bigrams(counts, context, k, sign * contexts[context])
    _add_bigrams(counts, k, k, sign * graph.repeats[word])
    add_word(graph, counts.clustering, word, k, sign)


@inlined
def _add_bigrams(counts: Counts, context: int, k: int, amount: int) -> None:
    """Add to the count of class k in a context."""
    width = len(counts.transposed)
    first, second = (context, k) if context < width else (k, context - width)
    counts.clustering.bigrams[uint64(first), uint64(second)] += amount
    counts.transposed[uint64(second), uint64(first)] += amount


@jit
def contexts_of_moves(
    graph: WordGraph, counts: Counts, moves: np.ndarray, first: int, stop: int
) -> np.ndarray:
    """Return rows (context, count) for the words of `moves[first:stop]`, which are this rank's.

    Words that move may be neighbours, so each sees the classes that the moves before its own leave.
    A word's last row is (-1, its repeats).
    """
    classes, left, right = counts.clustering.classes, graph.left.offsets, graph.right.offsets
    contexts = np.zeros(2 * len(counts.transposed), np.int64)
    used, room, size = np.zeros_like(contexts), 0, 0
    for word in moves[first:stop, 0]:
        room += min(left[word + 1] - left[word] + right[word + 1] - right[word], len(used)) + 1
    rows, former = np.empty((room, 2), counts.transposed.dtype), np.empty(stop, np.int32)
    for move in range(stop):
        word = moves[move, 0]
        if move >= first:
            for context in used[: _count_contexts(graph, classes, word, contexts, used)]:
                rows[size, 0], rows[size, 1] = context, contexts[context]
                contexts[context] = 0
                size += 1
            rows[size, 0], rows[size, 1] = -1, graph.repeats[word]
            size += 1
        former[move], classes[word] = classes[word], moves[move, 1]
    for move in range(stop):
        classes[moves[move, 0]] = former[move]
    return rows[:size]


@inner
def apply_moves(graph: WordGraph, counts: Counts, moves: np.ndarray, contexts: np.ndarray) -> None:
    """Move the words, given all ranks' `contexts_of_moves` in order.

    Every rank does all of this, so its time limits the gain from more ranks.
    """
    clustering, row = counts.clustering, 0
    for move in range(len(moves)):
        later = moves[min(move + _MOVES_AHEAD, len(moves) - 1), 0]
        prefetch(clustering.classes, later)
        prefetch(graph.frequency, later)
        prefetch(graph.spellings, later)
        word, new = moves[move, 0], moves[move, 1]
        old = clustering.classes[word]
        while True:
            context, amount = contexts[uint64(row), 0], contexts[uint64(row), 1]
            row += 1
            if context < 0:
                break
            _add_bigrams(counts, context, old, -amount)
            _add_bigrams(counts, context, new, amount)
        for k, sign in ((old, -1), (new, 1)):
            _add_bigrams(counts, k, k, sign * amount)
            add_word(graph, clustering, word, k, sign)
        clustering.classes[word] = new


def loss(clustering: Clustering, weights: Weights) -> float:
    """The loss of `exchange`, without tables that grow with the text."""
    tokens, types = clustering.tokens, clustering.types
    fit = _total_rising(clustering.bigrams.ravel(), BIGRAM_PRIOR)
    fit -= _total_rising(tokens, BIGRAM_PRIOR * (len(tokens) + 1))
    fit -= (tokens * np.log(np.maximum(tokens, 1)) - tokens).sum()
    spelling = _total_rising(clustering.spellings.ravel(), SPELLING_PRIOR)
    spelling += _total_rising(types, 1.0)
    spelling -= sum(_total_rising(types, normaliser) for normaliser in weights.normalisers)
    return float(-fit - weights.spelling * spelling)


@jit
def _total_rising(counts: np.ndarray, prior: float) -> float:
    """Return the sum of rising(count, prior)."""
    total, tally = 0.0, np.zeros(_TABULATED, np.int64)
    for count in counts:
        if count < _TABULATED:
            tally[count] += 1
        else:
            total += _rising(count, prior)
    for count in range(_TABULATED):
        if tally[count]:
            total += tally[count] * _rising(count, prior)
    return total
