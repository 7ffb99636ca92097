"""The best projective tree under sibling and grandparent scores (Koo and Collins 2010, Model 1).

Only the arcs that the automata hold are visited, so the time is close to quadratic.
"""

import numpy as np

from aiparse_hpc.compiled.casts import float32, uint64
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.structures.higher_order.automata import Automata, step_row


@jit
def best_projective(automata: Automata, chosen: np.ndarray) -> None:
    """Set `chosen[word]` to the number of each word's candidate. A projective tree must exist."""
    n, most = len(automata.options) - 1, automata.steps.shape[1]
    # [head, k, end + side]: the head's whole side reaches to `end`, given its candidate k.
    complete = np.full((n + 1, most, n + 2), -np.inf, np.float32)
    # [arc, k]: the head's side up to the arc's child, given the head's candidate k.
    incomplete = np.empty((n * most, most), np.float32)
    open_sides, count = np.empty(2 * n, np.int64), 0
    for a in range(2, 2 * n + 2):
        head, arcs = a >> 1, automata.first[a + 1] - automata.first[a]
        row = step_row(automata, a, 0, arcs + 1)
        for k in range(automata.options[head]):
            complete[head, k, head + (a & 1)] = automata.steps[row, k]
        open_sides[count], count = a, count + (arcs > 0)
    for width in range(1, n):
        sides, count = count, 0
        for a in open_sides[:sides]:
            end = (a >> 1) + (2 * (a & 1) - 1) * width
            _fill(automata, complete, incomplete, a, end)
            open_sides[count], count = a, count + (1 < end < n)
    if automata.several_roots:  # The root's right side is then like that of any word.
        for end in range(1, n + 1):
            _fill(automata, complete, incomplete, 1, end)
    _trace(
        automata,
        complete,
        incomplete,
        chosen,
        np.zeros(n + 1, np.int64),
        np.zeros(n + 1, np.int64),
        np.zeros(n + 1, np.int64),
    )


@inlined
def _inner_half(
    automata: Automata, complete: np.ndarray, a: int, i: int, j: int
) -> tuple[float, int]:
    """The best score of the words from child i (or the head) to child j, and where i's end."""
    side, x = a & 1, automata.first[a] + j - 1
    child, k = automata.child[x], automata.choice[x]
    if i == 0:
        return complete[child, k, (a >> 1) + side], a >> 1
    left, left_k = automata.child[x + i - j], automata.choice[x + i - j]
    right, right_k = child, k
    if not side:
        left, left_k, right, right_k = right, right_k, left, left_k
    best, split = float32(-np.inf), left
    for end in range(left, right):
        column = uint64(end + 1)
        total = complete[left, left_k, column] + complete[right, right_k, column]
        if total > best:
            best, split = total, end
    return best, split + 1 - side


@inlined
def _fill(
    automata: Automata, complete: np.ndarray, incomplete: np.ndarray, a: int, end: int
) -> None:
    head, side, first, steps = a >> 1, a & 1, automata.first[a], automata.steps
    arcs, options, column = automata.first[a + 1] - first, automata.options[head], end + side
    for j in range(1, arcs + 1):
        x = first + j - 1
        child = automata.child[x]
        if abs(child - head) > abs(end - head):
            break
        if child == end:
            for i in range(j):
                words, row = (
                    _inner_half(automata, complete, a, i, j)[0],
                    step_row(automata, a, i, j),
                )
                for k in range(options):
                    total = words + steps[row, k]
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
    automata: Automata,
    complete: np.ndarray,
    incomplete: np.ndarray,
    chosen: np.ndarray,
    queue: np.ndarray,
    lefts: np.ndarray,
    rights: np.ndarray,
) -> None:
    """From the root down, find each word's children and the ends of their subtrees again."""
    n, steps = len(automata.options) - 1, automata.steps
    best = float32(-np.inf)
    if automata.several_roots:
        rights[0] = n  # The queue starts with the root itself.
    else:
        for x in range(automata.first[2]):
            word, k = automata.child[x], automata.choice[x]
            total = steps[step_row(automata, 1, 0, x + 1), 0]
            total += complete[word, k, 1] + complete[word, k, n + 1]
            if total > best:
                best, queue[0], chosen[word], lefts[word], rights[word] = total, word, k, 1, n
    queued = 1
    for turn in range(2 * (n + automata.several_roots)):
        head, side = queue[turn >> 1], turn & 1
        a, k = 2 * head + side, chosen[head]
        outward, inward = (rights, lefts) if side else (lefts, rights)
        first, end = automata.first[a], outward[head]
        closed = j = automata.first[a + 1] - first + 1
        while end != head:
            best, previous, reach = float32(-np.inf), 0, end
            for i in range(j):
                x, split = first + i - 1, end
                if j < closed:
                    total, split = _inner_half(automata, complete, a, i, j)
                elif i and abs(automata.child[x] - head) <= abs(end - head):
                    total = complete[automata.child[x], automata.choice[x], end + side]
                else:
                    continue
                total += steps[step_row(automata, a, i, j), k]
                if i:
                    total += incomplete[x, k]
                if total > best:
                    best, previous, reach = total, i, split
            if j < closed:
                inward[automata.child[first + j - 1]] = reach + 2 * side - 1
            j, end = previous, reach
            if j:
                child = automata.child[first + j - 1]
                queue[queued], chosen[child], outward[child] = (
                    child,
                    automata.choice[first + j - 1],
                    end,
                )
                queued += 1
