"""The best sequence of brackets or hexatags that is well formed.

Well-formedness is a few counters, the depths of the decoder's stacks, and a small automaton. The
search keeps the best path to each of their states, up to a beam. A breach is not forbidden but
costly, so there is always a result.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.models.dep2label.encodings.links import BRACKETS, LAST, RIGHT_LEAF, RIGHT_NODE

_BEAM, _BREACH = 24, 1000.0
_COUNTERS, _BITS = 4, 14
# The phases of brackets are sums of these. Hexatags stay in phase 0.
_AWAITS_HEAD, _HAS_ROOT, _START = 1, 2, 4
# A link's rule: the least that each counter must hold, and how it changes; the phase after each
# phase; and the breaches that it makes in each phase, within a sentence and at its end; and
# whether it ends one of several trees, so that the counters must be back at zero.
_NEED, _CHANGE, _NEXT, _WITHIN, _AT_END, _ENDS_TREE, _COLUMNS = 0, 4, 8, 13, 18, 23, 24


def rules_for(kind: int, table: np.ndarray, several_roots: bool = False) -> np.ndarray:
    rules = np.zeros((len(table), _COLUMNS), np.int64)
    if kind != BRACKETS:
        last = table[:, LAST]
        rules[:, _CHANGE] = 1 - table[:, RIGHT_LEAF] - table[:, RIGHT_NODE] - last
        rules[:, _NEED] = table[:, RIGHT_LEAF] + table[:, RIGHT_NODE]
        if several_roots:
            rules[:, _ENDS_TREE] = last
        else:
            rules[:, _WITHIN:_AT_END] = last[:, None]
        rules[:, _AT_END:_ENDS_TREE] = 1 - last[:, None]
        return rules
    opened, closed = table[:, [0, 1, 4, 5]], table[:, [2, 3, 6, 7]]
    rules[:, _NEED:_CHANGE], rules[:, _CHANGE:_NEXT] = (closed - opened).clip(0), opened - closed
    for_previous, for_this = opened[:, ::2].sum(1), closed[:, 1::2].sum(1)
    for phase in range(_START + 1):
        awaits, had_root = phase & _AWAITS_HEAD, phase & _HAS_ROOT > 0
        roots = int(had_root) + (awaits > for_previous)
        breaches = (for_previous > awaits).astype(int) + (for_this > 1)
        breaches += (roots > 1) & (not several_roots)
        breaches += opened.any(1) & (phase == _START)
        rules[:, _NEXT + phase] = _HAS_ROOT * (roots > 0) + _AWAITS_HEAD * (for_this == 0)
        rules[:, _WITHIN + phase] = breaches
        lacks_root = (roots == 0) & (for_this > 0)
        adds_root = (roots > 0) & (for_this == 0) & (not several_roots)
        rules[:, _AT_END + phase] = breaches + lacks_root + adds_root
    return rules


@jit
def best_sequence(
    rules: np.ndarray, most_closed: int, links: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Choose one of `links[word]` for each word. Their `scores` stand in falling order.

    No link lowers a counter by more than `most_closed`.
    """
    n = len(links)
    states, totals = np.zeros((2, _BEAM), np.int64), np.zeros((2, _BEAM))
    trace = np.zeros((n, _BEAM, 2), np.int32)
    states[0, 0], size = _START << _COUNTERS * _BITS, 1
    for word in range(n):
        old, new = word % 2, 1 - word % 2
        ceiling, found = min((n - 1 - word) * most_closed, (1 << _BITS) - 1), 0
        for path in range(size):
            for k in range(links.shape[1]):
                total = totals[old, path] + scores[word, k]
                if found == _BEAM and total <= totals[new, _BEAM - 1]:
                    break
                rule = rules[links[word, k]]
                state, breaches = _advance(states[old, path], rule, ceiling, word == n - 1)
                total -= _BREACH * breaches
                found = _keep(states[new], totals[new], trace[word], found, state, total, path, k)
        size = found
    chosen, path = np.empty(n, np.int32), 0
    for word in range(n - 1, -1, -1):
        chosen[word], path = links[word, trace[word, path, 1]], trace[word, path, 0]
    return chosen


@inner
def _advance(state: int, rule: np.ndarray, ceiling: int, last: bool) -> tuple[int, int]:
    """A counter above the ceiling cannot come back to zero in the words that are left."""
    phase = state >> _COUNTERS * _BITS
    ceiling = 0 if rule[_ENDS_TREE] else ceiling
    breaches = rule[(_AT_END if last else _WITHIN) + phase]
    following = rule[_NEXT + phase] << _COUNTERS * _BITS
    for counter in range(_COUNTERS):
        held = state >> counter * _BITS & (1 << _BITS) - 1
        after = max(held, rule[_NEED + counter]) + rule[_CHANGE + counter]
        breaches += max(rule[_NEED + counter] - held, 0) + max(after - ceiling, 0)
        following |= min(after, ceiling) << counter * _BITS
    return following, breaches


@inner
def _keep(
    states: np.ndarray,
    totals: np.ndarray,
    trace: np.ndarray,
    size: int,
    state: int,
    total: float,
    path: int,
    choice: int,
) -> int:
    """Enter a path in the beam, which is sorted and holds each state once. Returns its size."""
    at = 0
    while at < size and states[at] != state:
        at += 1
    if at == size < _BEAM:
        size += 1
    elif total <= totals[min(at, _BEAM - 1)]:
        return size
    at = min(at, _BEAM - 1)
    while at and totals[at - 1] < total:
        states[at], totals[at] = states[at - 1], totals[at - 1]
        trace[at, 0], trace[at, 1] = trace[at - 1, 0], trace[at - 1, 1]
        at -= 1
    states[at], totals[at], trace[at, 0], trace[at, 1] = state, total, path, choice
    return size
