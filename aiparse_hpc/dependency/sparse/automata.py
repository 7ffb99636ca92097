"""The scores of a pruned sentence, arranged as one automaton for each side of each head.

An automaton has the states 0 (open), 1 to r (its possible children, from the inside outwards) and
r + 1 (closed). A step from state i to a later state j scores child j's arc, grandparent, sibling
and grand-sibling parts, and so depends on which candidate is the head's own head.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import float32, uint64
from aiparse_hpc.compiled.jit import inlined, inner, kernel
from aiparse_hpc.dependency.keys import Sentence
from aiparse_hpc.dependency.sparse.parts import arc_score, part_score
from aiparse_hpc.dependency.templates import GRAND, GRAND_SIBLING, SIBLING, Features


class Automata(NamedTuple):
    """Automaton 2 * head + side has the arcs `first[a]` up to `first[a + 1]`; side 1 is the right.

    Arc x attaches the word `child[x]` to its candidate number `choice[x]`. A word has `options`
    candidates. `steps[step_row(...), k]` is a step's score if the head takes its candidate k.
    """

    first: np.ndarray
    child: np.ndarray
    choice: np.ndarray
    options: np.ndarray
    rows: np.ndarray
    steps: np.ndarray


@inlined
def step_row(automata: Automata, a: int, i: int, j: int) -> int:
    return uint64(automata.rows[a] + (j * (j - 1) >> 1) + i)


@kernel
def arrange(candidates: np.ndarray) -> Automata:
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
    return Automata(first, child, choice, options, rows, np.zeros((rows[-1], most), np.float32))


@inner
def score_steps(
    table: np.ndarray,
    features: Features,
    sentence: Sentence,
    candidates: np.ndarray,
    gold: np.ndarray,
    margin: int,
    automata: Automata,
) -> None:
    n, steps = len(candidates), automata.steps
    none = n + 1
    for a in range(1, 2 * n + 2):
        head, side, first = a >> 1, a & 1, automata.first[a]
        arcs, options = automata.first[a + 1] - first, automata.options[head]
        # The root takes one child, and closing it has no score.
        for j in range(1, arcs + 1 + min(head, 1)):
            child = automata.child[first + j - 1] if j <= arcs else none
            base = step_row(automata, a, 0, j)
            if j <= arcs:
                arc = arc_score(table, features, sentence, n, head, child, gold, margin)
                for k in range(options):
                    words = (head, child, none, candidates[head - 1, k] if head else none)
                    grand = part_score(table, features, sentence, n, GRAND, words, side)
                    steps[base, k] = arc + grand
            # Step 0 comes last: until then it holds what all steps into j have in common.
            for i in range(j - 1 if head else 0, -1, -1):
                third = automata.child[first + i - 1] if i else none
                words = (head, child, third, none)
                sibling = part_score(table, features, sentence, n, SIBLING, words, side)
                for k in range(options):
                    words = (head, child, third, candidates[head - 1, k] if head else none)
                    both = part_score(table, features, sentence, n, GRAND_SIBLING, words, side)
                    steps[base + uint64(i), k] = steps[base, k] + float32(sibling + both)
