"""The scores of a pruned sentence, arranged as one automaton for each side of each head.

An automaton has the states 0 (open), 1 to r (its possible children, from the inside outwards) and
r + 1 (closed). A step from state i to a later state j scores child j's arc, grandparent, sibling
and grand-sibling parts, and so depends on which candidate is the head's own head.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.features.keys import SentenceSpace
from aiparse_hpc.features.templates import GRAND, GRAND_SIBLING, SIBLING, Features
from aiparse_hpc.models.sparse_perceptron.decoding.lookups import Lookups, settle
from aiparse_hpc.models.sparse_perceptron.decoding.parts import add_arc, add_part, label_and_margin


class Automata(NamedTuple):
    """Automaton 2 * head + side has the arcs `first[a]` up to `first[a + 1]`; side 1 is the right.

    Arc x attaches the word `child[x]` to its candidate number `choice[x]`. A word has `options`
    candidates. `steps[step_row(...), k]` is a step's score if the head takes its candidate k.
    Its last column, and a last row for each arc, collect what several steps have in common.
    """

    first: np.ndarray
    child: np.ndarray
    choice: np.ndarray
    options: np.ndarray
    rows: np.ndarray
    steps: np.ndarray
    several_roots: bool


@inlined
def step_row(automata: Automata, a: int, i: int, j: int) -> int:
    return uint64(automata.rows[a] + (j * (j - 1) >> 1) + i)


@jit
def arrange(candidates: np.ndarray, several_roots: bool) -> Automata:
    """The automata of one sentence, with space for their scores."""
    n, most = candidates.shape
    first, rows = np.zeros(2 * n + 3, np.int64), np.zeros(2 * n + 3, np.int64)
    child, choice = np.zeros(n * most, np.int64), np.zeros(n * most, np.int64)
    options, filled = np.zeros(n + 1, np.int64), np.zeros(2 * n + 2, np.int64)
    options[0] = 1
    for word in range(1, n + 1):
        for head in candidates[word - 1]:
            if head >= 0:
                options[word] += 1
                first[2 * head + (head < word) + 1] += 1
    for a in range(2 * n + 2):
        arcs = first[a + 1]
        first[a + 1] += first[a]
        rows[a + 1] = rows[a] + (arcs + 2) * (arcs + 1) // 2
    for word in range(1, n + 1):
        for k in range(options[word]):
            head = candidates[word - 1, k]
            a = 2 * head + (head < word)
            x = first[a] + filled[a] if head < word else first[a + 1] - 1 - filled[a]
            child[x], choice[x] = word, k
            filled[a] += 1
    steps = np.zeros((rows[-1] + first[-1], most + 1), np.float32)
    return Automata(first, child, choice, options, rows, steps, several_roots)


@inner
def score_steps(
    table: np.ndarray,
    features: Features,
    sentence: SentenceSpace,
    lookups: Lookups,
    candidates: np.ndarray,
    gold: np.ndarray,
    margin: int,
    automata: Automata,
) -> None:
    n, steps, width = len(candidates), automata.steps, automata.steps.shape[1]
    none, scoring = n + 1, (table, features, sentence, lookups, n)
    for a in range(1, 2 * n + 2):
        head, side, first = a >> 1, a & 1, automata.first[a]
        arcs, options = automata.first[a + 1] - first, automata.options[head]
        # Closing the root has no score.
        for j in range(1, arcs + 1 + min(head, 1)):
            child = automata.child[first + j - 1] if j <= arcs else none
            arc = automata.rows[-1] + first + j - 1
            if j <= arcs:
                add_arc(*scoring, head, child, steps, arc * width + width - 1)
                for k in range(options):
                    words = (head, child, none, candidates[head - 1, k] if head else none)
                    add_part(*scoring, GRAND, words, side, steps, arc * width + k)
            for i in range(j if head or automata.several_roots else 1):
                third = automata.child[first + i - 1] if i else none
                at = int64(step_row(automata, a, i, j)) * width
                add_part(*scoring, SIBLING, (head, child, third, none), side, steps, at + width - 1)
                for k in range(options):
                    words = (head, child, third, candidates[head - 1, k] if head else none)
                    add_part(*scoring, GRAND_SIBLING, words, side, steps, at + k)
            if j <= arcs:  # By now the labels' weights have arrived.
                rest = label_and_margin(table, features, sentence, head, child, gold, margin)
                steps[arc, width - 1] += rest
    settle(table, features.by_length, lookups, steps)
    _add_common_parts(automata)


@inner
def _add_common_parts(automata: Automata) -> None:
    steps, last = automata.steps, uint64(automata.steps.shape[1] - 1)
    for a in range(1, len(automata.first) - 1):
        first, options = automata.first[a], uint64(automata.options[a >> 1])
        arcs = automata.first[a + 1] - first
        for j in range(1, arcs + 2):
            # The root's empty left side has a row of zeros, which serves the closing steps.
            arc = uint64(automata.rows[-1] + first + j - 1 if j <= arcs else 0)
            for i in range(j):
                row = step_row(automata, a, i, j)
                common = steps[arc, last] + steps[row, last]
                for k in range(options):
                    steps[row, k] += steps[arc, k] + common
