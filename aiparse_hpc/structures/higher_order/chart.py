"""The best projective tree under sibling and grandparent scores (Koo and Collins 2010, Model 1).

For a head h that takes its candidate k, and one side of h with the children c_1, c_2, ... of
`automata`, there are two kinds of span:

    complete(h, k, end)  is h's whole side, closed, with its last descendant at `end`;
    incomplete(c_j, k)   is h's side as far as the child c_j, including c_j's inner side.

    incomplete(c_j, k)  = max over i < j of  incomplete(c_i, k) + inner(i, j) + step(i, j, k)
    complete(h, k, end) = max over j of  incomplete(c_j, k) + complete(c_j, h, end)
                                         + step(j, closed, k)
    inner(i, j)         = max over m of  complete(c_i, h, m) + complete(c_j, h, the word after m)

For i = 0, the first child, incomplete is 0 and inner is just c_j's side towards h. Only candidate
arcs are visited, so the time is close to quadratic. There are no back pointers: the few choices on
the best path are found again afterwards.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import float32, uint64
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.structures.higher_order.automata import Automata, step_row


class _Spans(NamedTuple):
    complete: np.ndarray  # [head, k, end + side], so that the two empty sides differ
    incomplete: np.ndarray  # [arc, k]


@jit
def best_projective(automata: Automata) -> np.ndarray:
    """The number of each word's candidate, indexed from 1. A projective tree must exist."""
    n, most = automata.candidates.shape
    spans = _Spans(
        complete=np.full((n + 1, most, n + 2), -np.inf, np.float32),
        incomplete=np.empty((n * most, most), np.float32),
    )
    # A side stays on this list while it has children and has not reached the sentence's edge.
    growing, count = np.empty(2 * n, np.int64), 0
    for a in range(2, 2 * n + 2):
        head, arcs = a >> 1, automata.first[a + 1] - automata.first[a]
        row = step_row(automata, a, 0, arcs + 1)
        for k in range(automata.options[head]):
            spans.complete[head, k, head + (a & 1)] = automata.steps[row, k]
        growing[count], count = a, count + (arcs > 0)
    for width in range(1, n):
        sides, count = count, 0
        for a in growing[:sides]:
            end = (a >> 1) + (2 * (a & 1) - 1) * width
            _fill(automata, spans, a, end)
            growing[count], count = a, count + (1 < end < n)
    if automata.several_roots:  # The root's right side is then like that of any word.
        for end in range(1, n + 1):
            _fill(automata, spans, 1, end)
    chosen, queue = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64)
    _trace(automata, spans, chosen, queue, np.zeros((n + 1, 2), np.int64))
    return chosen


@inlined
def _inner(automata: Automata, complete: np.ndarray, a: int, i: int, j: int) -> tuple[float, int]:
    """Return inner(i, j), and the word at which the subtree of child i (or the head) ends."""
    side, x = a & 1, automata.first[a] + j - 1
    if i == 0:
        return complete[automata.child[x], automata.choice[x], (a >> 1) + side], a >> 1
    left_arc, right_arc = (x + i - j, x) if side else (x, x + i - j)
    left, left_k = automata.child[left_arc], automata.choice[left_arc]
    right, right_k = automata.child[right_arc], automata.choice[right_arc]
    best, split = float32(-np.inf), left
    for end in range(left, right):
        column = uint64(end + 1)
        total = complete[left, left_k, column] + complete[right, right_k, column]
        if total > best:
            best, split = total, end
    return best, split + 1 - side


@inlined
def _fill(automata: Automata, spans: _Spans, a: int, end: int) -> None:
    """Compute the spans of automaton a that reach to the word `end`, given all shorter spans."""
    complete, incomplete = spans.complete, spans.incomplete
    head, side, first, steps = a >> 1, a & 1, automata.first[a], automata.steps
    arcs, options, column = automata.first[a + 1] - first, automata.options[head], end + side
    for j in range(1, arcs + 1):
        x = first + j - 1
        child = automata.child[x]
        if abs(child - head) > abs(end - head):
            break
        if child == end:
            for i in range(j):
                between, _ = _inner(automata, complete, a, i, j)
                row = step_row(automata, a, i, j)
                for k in range(options):
                    total = between + steps[row, k]
                    if i:
                        total = max(incomplete[x, k], total + incomplete[first + i - 1, k])
                    incomplete[x, k] = total
        outer, row = complete[child, automata.choice[x], column], step_row(automata, a, j, arcs + 1)
        if outer > -np.inf:
            for k in range(options):
                total = incomplete[x, k] + steps[row, k] + outer
                complete[head, k, column] = max(complete[head, k, column], total)


@inner
def _trace(
    automata: Automata, spans: _Spans, chosen: np.ndarray, queue: np.ndarray, ends: np.ndarray
) -> None:
    """Fill `chosen` from the root down, by following each automaton back from its closed state.

    `queue` lists the words attached so far, and `ends[word, side]` is where their subtrees end.
    """
    n, steps, complete = len(automata.candidates), automata.steps, spans.complete
    best = float32(-np.inf)
    if automata.several_roots:
        ends[0, 1] = n  # The queue starts with the root itself.
    else:
        for x in range(automata.first[2]):
            word, k = automata.child[x], automata.choice[x]
            total = steps[step_row(automata, 1, 0, x + 1), 0]
            total += complete[word, k, 1] + complete[word, k, n + 1]
            if total > best:
                best, queue[0], chosen[word], ends[word, 0], ends[word, 1] = total, word, k, 1, n
    queued = 1
    for turn in range(2 * (n + automata.several_roots)):
        head, side = queue[turn >> 1], turn & 1
        a, k = 2 * head + side, chosen[head]
        first, end = automata.first[a], ends[head, side]
        closed = j = automata.first[a + 1] - first + 1
        while end != head:
            best, previous, reach = float32(-np.inf), 0, end
            for i in range(j):
                x, split = first + i - 1, end
                if j < closed:
                    total, split = _inner(automata, complete, a, i, j)
                elif i and abs(automata.child[x] - head) <= abs(end - head):
                    total = complete[automata.child[x], automata.choice[x], end + side]
                else:
                    continue
                total += steps[step_row(automata, a, i, j), k]
                if i:
                    total += spans.incomplete[x, k]
                if total > best:
                    best, previous, reach = total, i, split
            if j < closed:
                ends[automata.child[first + j - 1], 1 - side] = reach + 2 * side - 1
            j, end = previous, reach
            if j:
                child = queue[queued] = automata.child[first + j - 1]
                chosen[child], ends[child, side] = automata.choice[first + j - 1], end
                queued += 1
