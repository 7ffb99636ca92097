"""The hypothesis vectors during training, the log of changes to their weights, and the budget."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner

# Entries of `Hypotheses.counters`.
COUNT, LOGGED, MOVED, TIME, RANDOM, REMOVED = range(6)
_NONE = -1
_CANDIDATES = 32


class Hypotheses(NamedTuple):
    """The first COUNT rows are in use, and the first LOGGED of the log.

    The averaged weight is `raw - timed / TIME`, where `timed` sums each change times its TIME.
    """

    arcs: np.ndarray
    raw: np.ndarray
    timed: np.ndarray
    # Those with one child form a list: `firsts[token]`, then `nexts[hypothesis]`.
    nexts: np.ndarray
    firsts: np.ndarray
    log_arcs: np.ndarray
    log_weights: np.ndarray
    counters: np.ndarray


def no_hypotheses(tokens: int, seed: int) -> Hypotheses:
    arcs, weights = np.zeros((0, 3), np.int32), np.zeros(0, np.float32)
    return Hypotheses(
        arcs,
        weights,
        np.zeros(0),
        np.zeros(0, np.int64),
        np.full(tokens, _NONE, np.int64),
        arcs,
        weights,
        np.array([0, 0, 0, 1, seed, 0], np.int64),
    )


_LENGTH_OF = dict.fromkeys(("arcs", "raw", "timed", "nexts"), COUNT) | dict.fromkeys(
    ("log_arcs", "log_weights"), LOGGED
)


def in_use(store: Hypotheses) -> Hypotheses:
    """Without the spare rows."""
    return store._replace(
        **{name: getattr(store, name)[: store.counters[n]] for name, n in _LENGTH_OF.items()}
    )


def with_room(store: Hypotheses, rows: int) -> Hypotheses:
    """With that many spare rows, or more."""
    grown = {}
    for name, counter in _LENGTH_OF.items():
        array, used = getattr(store, name), store.counters[counter]
        if used + rows > len(array):
            grown[name] = np.zeros((2 * (used + rows), *array.shape[1:]), array.dtype)
            grown[name][:used] = array[:used]
    return store._replace(**grown) if grown else store


def averaged(store: Hypotheses) -> np.ndarray:
    count = store.counters[COUNT]
    return (store.raw[:count] - store.timed[:count] / store.counters[TIME]).astype(np.float32)


@inner
def correct(
    store: Hypotheses, offsets: np.ndarray, sentence: int, gold: np.ndarray, heads: np.ndarray
) -> int:
    """Lower each wrong arc and raise its gold one. Returns the number of wrong heads."""
    mistakes = 0
    for word in range(len(gold)):
        if heads[word] != gold[word]:
            _update(store, offsets, sentence, heads[word], word + 1, -1.0)
            _update(store, offsets, sentence, gold[word], word + 1, 1.0)
            mistakes += 1
    return mistakes


@inner
def _update(
    store: Hypotheses, offsets: np.ndarray, sentence: int, head: int, child: int, change: float
) -> None:
    """Change an arc's weight, first storing the arc if it is new."""
    token = offsets[sentence] + child - 1
    at = store.firsts[token]
    while at != _NONE and store.arcs[at, 1] != head:
        at = store.nexts[at]
    if at == _NONE:
        at = store.counters[COUNT]
        store.counters[COUNT] += 1
        store.arcs[at, 0], store.arcs[at, 1], store.arcs[at, 2] = sentence, head, child
        store.raw[at] = store.timed[at] = 0
        store.nexts[at], store.firsts[token] = store.firsts[token], at
    store.raw[at] += change
    store.timed[at] += change * store.counters[TIME]
    _log(store, at, change)


@inner
def _log(store: Hypotheses, at: int, change: float) -> None:
    entry = store.counters[LOGGED]
    for k in range(3):
        store.log_arcs[entry, k] = store.arcs[at, k]
    store.log_weights[entry] = change
    store.counters[LOGGED] += 1
    store.counters[MOVED] += np.int64(abs(change))


@inner
def keep_budget(store: Hypotheses, offsets: np.ndarray, size: int, at_random: bool) -> None:
    while store.counters[COUNT] > size:
        if at_random:
            _remove(store, offsets, _draw(store))
            continue
        token = _token(store, offsets, store.counters[COUNT] - 1)
        least = _averaged_weight(store, token)
        for _ in range(_CANDIDATES if least > 0 else 0):
            candidate = _token(store, offsets, _draw(store))
            weight = _averaged_weight(store, candidate)
            if weight < least:
                token, least = candidate, weight
        while store.firsts[token] != _NONE:
            _remove(store, offsets, store.firsts[token])


@inner
def _averaged_weight(store: Hypotheses, token: int) -> float:
    """Summed, without signs, over the hypotheses that have this child."""
    weight, at = 0.0, store.firsts[token]
    while at != _NONE:
        weight += abs(store.raw[at] - store.timed[at] / store.counters[TIME])
        at = store.nexts[at]
    return weight


@inner
def _token(store: Hypotheses, offsets: np.ndarray, at: int) -> int:
    return offsets[store.arcs[at, 0]] + store.arcs[at, 2] - 1


@inner
def _draw(store: Hypotheses) -> int:
    """A hypothesis, by Knuth's 64-bit linear congruential generator."""
    state = store.counters[RANDOM] * 6364136223846793005 + 1442695040888963407
    store.counters[RANDOM] = state
    return ((state >> 33) & 0x7FFFFFFF) * store.counters[COUNT] >> 31


@inner
def _remove(store: Hypotheses, offsets: np.ndarray, at: int) -> None:
    """With its share of the average. The last hypothesis fills the hole."""
    if store.raw[at] != 0:
        _log(store, at, -np.float64(store.raw[at]))
    _relink(store, offsets, at, store.nexts[at])
    store.counters[COUNT] -= 1
    store.counters[REMOVED] += 1
    last = store.counters[COUNT]
    if at != last:
        _relink(store, offsets, last, at)
        for k in range(3):
            store.arcs[at, k] = store.arcs[last, k]
        store.raw[at], store.timed[at] = store.raw[last], store.timed[last]
        store.nexts[at] = store.nexts[last]


@inner
def _relink(store: Hypotheses, offsets: np.ndarray, at: int, to: int) -> None:
    """Make the link that leads to `at` lead elsewhere."""
    links, link = store.firsts, _token(store, offsets, at)
    while links[link] != at:
        links, link = store.nexts, links[link]
    links[link] = to
