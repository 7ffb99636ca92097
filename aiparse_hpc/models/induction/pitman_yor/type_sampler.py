"""A Metropolis-Hastings sampler that moves all tokens of a word to another class at once.

A move takes the word's customers out, proposes a class from the counts that remain, and seats the
customers there one by one. The product of their predictive probabilities is the importance weight
of that seating, so comparing it with the old seating's leaves the posterior exactly invariant:

    p(accept) = min(1, weight(new seating) * q[old class] / (weight(old seating) * q[new class]))

Here q is the proposal. The model is that of Blunsom and Cohn (2011).
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.models.induction.pitman_yor.franchise import (
    Backoff,
    Franchise,
    probability,
    release,
    seat,
    shift,
    uniform,
)

# A proposal looks at so many of a word's trigrams, which keeps it broad for frequent words.
_EVIDENCE = 24
# A word with more trigrams than this seldom moves, and is visited less often in proportion.
_OFTEN = 300
# This share of a proposal is spread evenly, so that every move can be reversed.
_UNIFORM_SHARE = 0.02


class Customers(NamedTuple):
    """Word w's customers are `members[offsets[w]:offsets[w + 1]]`.

    A row of `keys` holds three words for a class trigram. For a character it holds three dishes
    and three restaurants, each of which exists once per class.
    """

    offsets: np.ndarray
    members: np.ndarray
    keys: np.ndarray


class Process(NamedTuple):
    """The model of class trigrams or that of characters, with all its customers seated."""

    customers: Customers
    franchise: Franchise
    seats: np.ndarray  # Each customer's table.


class Lexicon(NamedTuple):
    """Each class emits words from a Pitman-Yor process in which a word has a single table."""

    classes: np.ndarray  # By word; the last is the sentence boundary, in the class after the last.
    frequency: np.ndarray
    tokens: np.ndarray  # By class.
    types: np.ndarray
    prior: np.ndarray  # Discount and concentration.


@inlined
def _path(keys: np.ndarray, row: int, lexicon: Lexicon, k: int) -> Backoff:
    """Return the path of a class trigram under the words' classes, or of a character in class k."""
    size = len(lexicon.tokens)
    if keys.shape[1] == 3:
        s, classes = size + 1, lexicon.classes
        x, y, z = classes[keys[row, 0]], classes[keys[row, 1]], classes[keys[row, 2]]
        dishes = ((x * s + y) * s + z, (s * s + y) * s + z, (s * s + s) * s + z)
        return Backoff(dishes=dishes, restaurants=(x * s + y, s * s + y, s * s + s))
    dishes = (keys[row, 0] * size + k, keys[row, 1] * size + k, keys[row, 2] * size + k)
    restaurants = (keys[row, 3] * size + k, keys[row, 4] * size + k, keys[row, 5] * size + k)
    return Backoff(dishes=dishes, restaurants=restaurants)


@inlined
def _members(process: Process, word: int) -> range:
    """Return where a word's customers lie in `members`."""
    return range(process.customers.offsets[word], process.customers.offsets[word + 1])


@inner
def _enter(p: Process, lexicon: Lexicon, word: int, tables: np.ndarray, draws: np.ndarray) -> float:
    """Seat a word's customers afresh, noting their tables. Return the log weight."""
    weight = 0.0
    for index in _members(p, word):
        row = p.customers.members[index]
        path = _path(p.customers.keys, row, lexicon, lexicon.classes[word])
        tables[row], chance = seat(p.franchise, path, draws)
        weight += math.log(chance)
    return weight


@inner
def _leave(p: Process, lexicon: Lexicon, word: int, tables: np.ndarray) -> float:
    """Undo an `_enter`, and return the log weight that it would have now."""
    weight = 0.0
    for index in range(p.customers.offsets[word + 1] - 1, p.customers.offsets[word] - 1, -1):
        row = p.customers.members[index]
        path = _path(p.customers.keys, row, lexicon, lexicon.classes[word])
        shift(p.franchise, path, tables[row], -1)
        weight += math.log(probability(p.franchise, path))
    return weight


@inner
def _settle(p: Process, lexicon: Lexicon, word: int, trial: np.ndarray, accept: bool) -> None:
    """Keep the trial seating, or return to the old one; then free the other's tables."""
    for index in _members(p, word):
        row = p.customers.members[index]
        if accept:
            p.seats[row], trial[row] = trial[row], p.seats[row]
        else:
            path = _path(p.customers.keys, row, lexicon, lexicon.classes[word])
            shift(p.franchise, path, p.seats[row], 1)
    for index in _members(p, word):
        release(p.franchise, trial[p.customers.members[index]])


@inlined
def _emission(lexicon: Lexicon, word: int, k: int, share: float) -> float:
    """Return the log probability of a word in class k, up to a term that all classes have.

    Only this `share` of the term for its tokens is counted, as a proposal sees only a part of them.
    """
    crowd = lexicon.tokens[k] + lexicon.prior[1]
    n = lexicon.frequency[word]
    tokens = math.log(crowd) if n == 1 else math.lgamma(crowd + n) - math.lgamma(crowd)
    return math.log(lexicon.prior[1] + lexicon.prior[0] * lexicon.types[k]) - share * tokens


@inner
def _propose(
    both: tuple[Process, Process], lexicon: Lexicon, word: int, q: np.ndarray, draws: np.ndarray
) -> int:
    """Fill the proposal q, which must not depend on the word's present class, and draw from it."""
    context, spelling = both
    first, count = context.customers.offsets[word], len(_members(context, word))
    used = min(count, _EVIDENCE)
    first += int(uniform(draws) * (count - used + 1))
    top = -np.inf
    for k in range(len(q)):
        lexicon.classes[word] = k
        fit = letters = 1.0
        for index in range(first, first + used):
            row = context.customers.members[index]
            fit *= probability(context.franchise, _path(context.customers.keys, row, lexicon, k))
        for row in _members(spelling, word):
            path = _path(spelling.customers.keys, row, lexicon, k)
            letters *= probability(spelling.franchise, path)
        q[k] = math.log(max(fit * letters, 1e-300)) + _emission(lexicon, word, k, used / count)
        top = max(top, q[k])
    total = 0.0
    for k in range(len(q)):
        q[k] = math.exp(q[k] - top)
        total += q[k]
    target, chosen = uniform(draws), 0
    for k in range(len(q)):
        q[k] = (1 - _UNIFORM_SHARE) * q[k] / total + _UNIFORM_SHARE / len(q)
        chosen = k if target >= 0 else chosen
        target -= q[k]
    return chosen


@inlined
def _count(lexicon: Lexicon, word: int, sign: int) -> None:
    """Add a word to its class's tokens and types, or take it out."""
    lexicon.tokens[lexicon.classes[word]] += sign * lexicon.frequency[word]
    lexicon.types[lexicon.classes[word]] += sign


@jit
def seat_everyone(context: Process, spelling: Process, lexicon: Lexicon, draws: np.ndarray) -> None:
    """Seat all customers in empty franchises, under the words' present classes."""
    for row in range(len(context.seats)):
        path = _path(context.customers.keys, row, lexicon, 0)
        context.seats[row], _ = seat(context.franchise, path, draws)
    for word in range(len(lexicon.frequency)):
        _enter(spelling, lexicon, word, spelling.seats, draws)
        _count(lexicon, word, 1)


@jit
def sweep(
    context: Process, spelling: Process, lexicon: Lexicon, order: np.ndarray, draws: np.ndarray
) -> None:
    """Try to move each word of `order` to another class."""
    both = (context, spelling)
    trials = (np.zeros_like(context.seats), np.zeros_like(spelling.seats))
    q = np.zeros(len(lexicon.tokens))
    for word in order:
        if uniform(draws) * len(_members(context, word)) > _OFTEN:
            continue
        old = lexicon.classes[word]
        _count(lexicon, word, -1)
        odds = -_emission(lexicon, word, old, 1.0)
        for process in both:
            odds -= _leave(process, lexicon, word, process.seats)
        lexicon.classes[word] = new = _propose(both, lexicon, word, q, draws)
        odds += _emission(lexicon, word, new, 1.0) + math.log(q[old] / q[new])
        for i in range(2):
            odds += _enter(both[i], lexicon, word, trials[i], draws)
        accept = uniform(draws) < math.exp(min(odds, 0.0))
        if not accept:
            for i in range(2):
                _leave(both[i], lexicon, word, trials[i])
            lexicon.classes[word] = old
        for i in range(2):
            _settle(both[i], lexicon, word, trials[i], accept)
        _count(lexicon, word, 1)
