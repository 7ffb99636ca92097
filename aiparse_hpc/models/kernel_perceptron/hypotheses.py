"""The hypothesis vectors during training, the log of changes to their weights, and the budget.

A hypothesis vector is stored as its arc, a row of (training sentence, head, child). With t counting
sentences, a change d to its weight does `raw += d` and `timed += d * t`. The weight averaged over
all sentences is then `raw - timed / t` (Daumé 2006). The random budget is that of Cavallanti,
Cesa-Bianchi and Gentile (2007).
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import Arc, arc_at

# The entries of `Hypotheses.counters`: the vectors stored, the length of the log, the sum of all
# changes without their signs, the time t, the random generator's state, and the vectors dropped.
COUNT, LOGGED, MOVED, TIME, RANDOM, REMOVED = range(6)
_NONE = -1


class Hypotheses(NamedTuple):
    """The first COUNT rows are in use, and the first LOGGED of the log."""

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
    counters = np.zeros(REMOVED + 1, np.int64)
    counters[TIME], counters[RANDOM] = 1, seed
    return Hypotheses(
        arcs=arcs,
        raw=weights,
        timed=np.zeros(0),
        nexts=np.zeros(0, np.int64),
        firsts=np.full(tokens, _NONE, np.int64),
        log_arcs=arcs,
        log_weights=weights,
        counters=counters,
    )


_LENGTH_OF = dict.fromkeys(("arcs", "raw", "timed", "nexts"), COUNT)
_LENGTH_OF |= dict.fromkeys(("log_arcs", "log_weights"), LOGGED)


def in_use(store: Hypotheses) -> Hypotheses:
    """Without the spare rows."""
    used = {name: getattr(store, name)[: store.counters[n]] for name, n in _LENGTH_OF.items()}
    return store._replace(**used)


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
def start_with(store: Hypotheses, offsets: np.ndarray, arcs: np.ndarray, raw: np.ndarray) -> None:
    """Fill an empty store with weights that have stood from the start."""
    for row in range(len(arcs)):
        update(store, offsets, arc_at(arcs, row), np.float64(raw[row]))
        store.timed[row] = 0


@inner
def update(store: Hypotheses, offsets: np.ndarray, arc: Arc, change: float) -> None:
    """Change an arc's weight, first storing the arc if it is new."""
    token = offsets[arc.sentence] + arc.child - 1
    at = store.firsts[token]
    while at != _NONE and store.arcs[at, 1] != arc.head:
        at = store.nexts[at]
    if at == _NONE:
        at = store.counters[COUNT]
        store.counters[COUNT] += 1
        store.arcs[at, 0], store.arcs[at, 1], store.arcs[at, 2] = arc
        store.raw[at] = store.timed[at] = 0
        store.nexts[at], store.firsts[token] = store.firsts[token], at
    store.raw[at] += change
    store.timed[at] += change * store.counters[TIME]
    _log(store, at, change)


@inner
def _log(store: Hypotheses, at: int, change: float) -> None:
    """Note a change to the weight of hypothesis `at`, so that kept scores can catch up."""
    entry = store.counters[LOGGED]
    for k in range(3):
        store.log_arcs[entry, k] = store.arcs[at, k]
    store.log_weights[entry] = change
    store.counters[LOGGED] += 1
    store.counters[MOVED] += np.int64(np.ceil(abs(change)))


@inner
def drop_at_random(store: Hypotheses, offsets: np.ndarray, size: int) -> None:
    """Remove random vectors until `size` are left."""
    while store.counters[COUNT] > size:
        _remove(store, offsets, _draw(store))


@inner
def hand_over(store: Hypotheses, offsets: np.ndarray, changes: np.ndarray, time: float) -> None:
    """Change the weights of the first vectors, as of `time`, and forget the others.

    The log starts afresh, with each vector's whole weight.
    """
    for at in range(store.counters[COUNT] - 1, len(changes) - 1, -1):
        _relink(store, offsets, at, store.nexts[at])
    store.counters[COUNT], store.counters[LOGGED], store.counters[MOVED] = len(changes), 0, 0
    for at, change in enumerate(changes):
        store.raw[at] += change
        store.timed[at] += change * time
        _log(store, at, np.float64(store.raw[at]))


@inner
def _token(store: Hypotheses, offsets: np.ndarray, at: int) -> int:
    """Find the position in the training corpus of a hypothesis's child."""
    return offsets[store.arcs[at, 0]] + store.arcs[at, 2] - 1


@inner
def _draw(store: Hypotheses) -> int:
    """Draw a hypothesis, by Knuth's 64-bit linear congruential generator."""
    state = store.counters[RANDOM] * 6364136223846793005 + 1442695040888963407
    store.counters[RANDOM] = state
    return ((state >> 33) & 0x7FFFFFFF) * store.counters[COUNT] >> 31


@inner
def _remove(store: Hypotheses, offsets: np.ndarray, at: int) -> None:
    """Remove a hypothesis, with its share of the average. The last one fills the hole."""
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
