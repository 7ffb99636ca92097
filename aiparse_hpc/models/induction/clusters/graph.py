"""Counting word bigrams, which are all that a clustering needs of a text.

Each rank counts those of its own sentences. The counts are then sharded by word: word w belongs to
rank w % ranks. The number after the last word's stands for the sentence boundary.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.parallel.world import World

# No pair of words counts more than this, which takes tens of billions of tokens to reach.
MOST_COUNT = np.iinfo(np.int32).max


class Pairs(NamedTuple):
    """Word `second[i]` follows word `first[i]` `counts[i]` times. All three are int32."""

    first: np.ndarray
    second: np.ndarray
    counts: np.ndarray


class Neighbours(NamedTuple):
    """Word w stands beside `words[i]` `counts[i]` times, for i from `offsets[w]` to the next."""

    offsets: np.ndarray
    words: np.ndarray
    counts: np.ndarray


class WordGraph(NamedTuple):
    """The neighbours and repeats of one rank's words, and the frequencies and spellings of all."""

    left: Neighbours
    right: Neighbours
    repeats: np.ndarray  # How often a word follows itself; the neighbours leave that out.
    frequency: np.ndarray
    spellings: np.ndarray  # (words, templates)


def count_pairs(world: World, share: Corpus) -> Pairs:
    """The distinct bigrams of all ranks' shares whose first word belongs to this rank."""
    forms = share["form"]
    boundary = len(forms.values)
    pairs = _distinct(*_followers(forms.ids, share.offsets, boundary), None)
    if world.size == 1:
        return pairs
    arrived = _grouped(_sent_to_owners(world, pairs), boundary, True)
    return _distinct(arrived.offsets, arrived.words, arrived.counts)


def saturated(pairs: Pairs, saturation: float) -> Pairs:
    """A bigram seen n times counts as s * log(1 + n / s), for a `saturation` s above 0."""
    if not saturation:
        return pairs
    counts, repeated = pairs.counts.copy(), pairs.counts > 1
    counts[repeated] = np.maximum(np.rint(saturation * np.log1p(counts[repeated] / saturation)), 1)
    return pairs._replace(counts=counts)


def word_graph(world: World, pairs: Pairs, attributes: np.ndarray) -> WordGraph:
    """Each rank gives the pairs whose first word belongs to it, and all words' `attributes`."""
    boundary, templates = attributes.shape
    repeats, ends = np.zeros((2, boundary + 1), np.int64)
    _add_up(pairs, repeats, ends)
    backwards = Pairs(first=pairs.second, second=pairs.first, counts=pairs.counts)
    absent = np.arange(templates, dtype=np.int32)
    return WordGraph(
        left=_grouped(_sent_to_owners(world, backwards), boundary, False),
        right=_grouped(pairs, boundary, False),
        repeats=repeats,
        frequency=world.sum(ends)[:-1] // 2,
        # An absent attribute is evidence too, so each template gets a value for that.
        spellings=np.where(attributes < 0, absent, attributes + templates).astype(np.int32),
    )


@jit
def class_bigrams(pairs: Pairs, classes: np.ndarray) -> np.ndarray:
    """Return how often each class follows each. The boundary, which is last, has the last class."""
    counts = np.zeros((classes[-1] + 1, classes[-1] + 1), np.int64)
    for i, count in enumerate(pairs.counts):
        counts[classes[pairs.first[i]], classes[pairs.second[i]]] += count
    return counts


def _sent_to_owners(world: World, pairs: Pairs) -> Pairs:
    """The pairs of all ranks whose first word belongs to this one."""
    if world.size == 1:
        return pairs
    owners = (pairs.first % world.size).astype(np.min_scalar_type(world.size))
    order, counts = np.argsort(owners, stable=True), np.bincount(owners, minlength=world.size)
    return Pairs(*(world.deliver(column[order], counts)[0] for column in pairs))


@jit
def _followers(
    ids: np.ndarray, sentences: np.ndarray, boundary: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return offsets by word into a list of the word after each of its tokens."""
    offsets = np.zeros(boundary + 3, np.int64)
    for word in ids:
        offsets[word + 2] += 1
    offsets[boundary + 2] = len(sentences) - 1
    _accumulate(offsets)
    followers = np.empty(offsets[-1], np.int32)
    for sentence in range(len(sentences) - 1):
        previous, stop = boundary, sentences[sentence + 1]
        for token in range(sentences[sentence], stop + 1):
            word = ids[token] if token < stop else boundary
            followers[offsets[previous + 1]] = word
            offsets[previous + 1] += 1
            previous = word
    return offsets[:-1], followers


@jit
def _distinct(offsets: np.ndarray, followers: np.ndarray, counts: np.ndarray | None) -> Pairs:
    """Add up each word's equal followers. Without `counts`, each counts once."""
    # Only the part that is filled takes up memory.
    firsts, seconds = np.empty_like(followers), np.empty_like(followers)
    sums, totals, size = np.empty_like(followers), np.zeros(len(offsets), np.int64), 0
    for word in range(len(offsets) - 1):
        start = size
        for i in range(offsets[word], offsets[word + 1]):
            follower = followers[i]
            seconds[size] = follower
            size += totals[follower] == 0
            totals[follower] += 1 if counts is None else counts[i]
        for i in range(start, size):
            firsts[i], sums[i] = word, min(totals[seconds[i]], MOST_COUNT)
            totals[seconds[i]] = 0
    return Pairs(first=firsts[:size], second=seconds[:size], counts=sums[:size])


@jit
def _grouped(pairs: Pairs, boundary: int, with_repeats: bool) -> Neighbours:
    """Sort pairs by their first word, by counting."""
    offsets = np.zeros(boundary + 3, np.int64)
    for i, word in enumerate(pairs.first):
        offsets[word + 2] += with_repeats or word != pairs.second[i]
    _accumulate(offsets)
    words, counts = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int32)
    for i, word in enumerate(pairs.first):
        if with_repeats or word != pairs.second[i]:
            place = offsets[word + 1]
            words[place], counts[place] = pairs.second[i], pairs.counts[i]
            offsets[word + 1] += 1
    return Neighbours(offsets=offsets[:-1], words=words, counts=counts)


@inner
def _accumulate(counts: np.ndarray) -> None:
    """`np.cumsum` in place. Loading a kernel that calls that would import SciPy on every rank."""
    for i in range(1, len(counts)):
        counts[i] += counts[i - 1]


@inner
def _add_up(pairs: Pairs, repeats: np.ndarray, ends: np.ndarray) -> None:
    """Count how often each word follows itself, and how often it is at either end of a pair."""
    for i, count in enumerate(pairs.counts):
        first, second = pairs.first[i], pairs.second[i]
        repeats[first] += count * (first == second)
        ends[first] += count
        ends[second] += count
