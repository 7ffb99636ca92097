"""The best sequence of brackets or hexatags that is well formed, by Viterbi search with a beam.

Well-formedness is a state: the depths of the decoder's stacks, and the phase of a small automaton.
With scores[w, k] the log probability of word w's kth link,

    best[w + 1, state'] = max of best[w, state] + scores[w, k] - PENALTY * violations

over each state and k whose link leads to state'. A violation of the rules is thus costly but not
forbidden, so there is always a result. For hexatags this is the dynamic program of Amini, Liu and
Cotterell (2023), limited to the best few states at each word.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, jit
from aiparse_hpc.models.dep2label.encodings.links import (
    BRACKETS,
    ENDS_TREE,
    LAST,
    RIGHT_LEAF,
    RIGHT_NODE,
    STACKS,
    LinkTable,
)

# The penalty outweighs any difference between log probabilities.
_BEAM_SIZE, _PENALTY = 24, 1000.0
# A state is one integer, which holds each stack's depth in so many bits, and above them the phase.
_DEPTH_BITS = 14
_DEEPEST, _PHASE_SHIFT = (1 << _DEPTH_BITS) - 1, STACKS * _DEPTH_BITS
# The phases of brackets are sums of these. Hexatags leave the start for phase 0, and stay there.
_AWAITS_HEAD, _HAS_ROOT, _START = 1, 2, 4
_PHASES = _START + 1


class LinkRules(NamedTuple):
    """What each link requires of a state, and does to it."""

    least_depths: np.ndarray  # [link, stack]
    depth_changes: np.ndarray  # [link, stack]
    next_phases: np.ndarray  # [link, phase]
    violations: np.ndarray  # [link, phase, 1 on the sentence's last word and 0 on any other]
    ends_tree: np.ndarray  # [link]: it ends one of several trees, so the stacks must be empty.
    most_closed: int  # No link lowers a depth by more.


class _Beam(NamedTuple):
    """Paths that end in different states, from the best down. The first few places are in use."""

    states: np.ndarray
    totals: np.ndarray
    parents: np.ndarray  # The path's place in the beam of the word before.
    links: np.ndarray


def rules_for(table: LinkTable) -> LinkRules:
    links, is_brackets = len(table.rows), table.kind == BRACKETS
    rules = LinkRules(
        least_depths=np.zeros((links, STACKS), np.int64),
        depth_changes=np.zeros((links, STACKS), np.int64),
        next_phases=np.zeros((links, _PHASES), np.int64),
        violations=np.zeros((links, _PHASES, 2), np.int64),
        ends_tree=np.zeros(links, bool),
        most_closed=int(table.rows.max()) if is_brackets else 1,
    )
    (_fill_bracket_rules if is_brackets else _fill_hexatag_rules)(table, rules)
    return rules


def _fill_hexatag_rules(table: LinkTable, rules: LinkRules) -> None:
    """Each word adds an entry to the one stack, and each right child joins the entry below it."""
    joins, last = table.rows[:, RIGHT_LEAF] + table.rows[:, RIGHT_NODE], table.rows[:, LAST]
    rules.least_depths[:, 0], rules.depth_changes[:, 0] = joins, 1 - joins - last
    rules.ends_tree[:] = table.rows[:, ENDS_TREE]
    rules.violations[:] = np.stack([last & ~rules.ends_tree, 1 - last], 1)[:, None]


def _fill_bracket_rules(table: LinkTable, rules: LinkRules) -> None:
    """A word gets one head, from its own link or else from the next. Otherwise it is a root."""
    opened, closed = table.rows[:, :STACKS], table.rows[:, STACKS:]
    rules.least_depths[:], rules.depth_changes[:] = (closed - opened).clip(0), opened - closed
    heads_of_previous, heads_of_this = opened[:, ::2].sum(1), closed[:, 1::2].sum(1)
    has_one_root = not table.several_roots
    for phase in range(_PHASES):
        awaits, had_root = phase & _AWAITS_HEAD, phase & _HAS_ROOT > 0
        roots = int(had_root) + (awaits > heads_of_previous)
        rules.next_phases[:, phase] = _HAS_ROOT * (roots > 0) + _AWAITS_HEAD * (heads_of_this == 0)
        violations = (heads_of_previous > awaits).astype(int) + (heads_of_this > 1)
        violations += (roots > 1) & has_one_root
        violations += opened.any(1) & (phase == _START)
        lacks_root = (roots == 0) & (heads_of_this > 0)
        adds_root = (roots > 0) & (heads_of_this == 0) & has_one_root
        rules.violations[:, phase] = np.stack([violations, violations + lacks_root + adds_root], 1)


@jit
def best_sequence(rules: LinkRules, links: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Choose one of `links[word]` for each word. Their `scores` stand in falling order."""
    n = len(links)
    # Row w is the beam after w words.
    states, totals = np.zeros((n + 1, _BEAM_SIZE), np.int64), np.zeros((n + 1, _BEAM_SIZE))
    parents, last_links = np.zeros_like(states), np.zeros_like(states)
    states[0, 0], size = _START << _PHASE_SHIFT, 1
    for word in range(n):
        to, found = word + 1, 0
        beam = _Beam(
            states=states[to], totals=totals[to], parents=parents[to], links=last_links[to]
        )
        for parent in range(size):
            for k in range(links.shape[1]):
                link, total = links[word, k], totals[word, parent] + scores[word, k]
                if found == _BEAM_SIZE and total <= beam.totals[-1]:
                    break
                state, violations = _advance(rules, states[word, parent], link, n - to)
                found = _enter(beam, found, state, total - _PENALTY * violations, parent, link)
        size = found
    chosen, path = np.empty(n, np.int32), 0
    for word in range(n, 0, -1):
        chosen[word - 1], path = last_links[word, path], parents[word, path]
    return chosen


@inlined
def _advance(rules: LinkRules, state: int, link: int, words_left: int) -> tuple[int, int]:
    """Return the state after a link, and the number of rules that the link violates."""
    phase = state >> _PHASE_SHIFT
    # A stack that is deeper than this cannot be emptied in time.
    ceiling = 0 if rules.ends_tree[link] else min(words_left * rules.most_closed, _DEEPEST)
    violations = rules.violations[link, phase, 0 if words_left else 1]
    following = rules.next_phases[link, phase] << _PHASE_SHIFT
    for stack in range(STACKS):
        depth, least = state >> stack * _DEPTH_BITS & _DEEPEST, rules.least_depths[link, stack]
        after = max(depth, least) + rules.depth_changes[link, stack]
        violations += max(least - depth, 0) + max(after - ceiling, 0)
        following |= min(after, ceiling) << stack * _DEPTH_BITS
    return following, violations


@inlined
def _enter(beam: _Beam, size: int, state: int, total: float, parent: int, link: int) -> int:
    """Enter a path in a beam of `size` paths if it is good enough, and return the new size."""
    at = 0
    while at < size and beam.states[at] != state:
        at += 1
    if at == size < _BEAM_SIZE:
        size += 1
    elif total <= beam.totals[min(at, _BEAM_SIZE - 1)]:
        return size
    at = min(at, _BEAM_SIZE - 1)
    while at and beam.totals[at - 1] < total:
        beam.states[at], beam.totals[at] = beam.states[at - 1], beam.totals[at - 1]
        beam.parents[at], beam.links[at] = beam.parents[at - 1], beam.links[at - 1]
        at -= 1
    beam.states[at], beam.totals[at], beam.parents[at], beam.links[at] = state, total, parent, link
    return size
