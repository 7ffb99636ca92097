"""The scores of a sentence's trees, as split head automata (Eisner and Satta 1999).

Each word has a few candidate heads. Each side of each head has an automaton, whose states are
0 (open), 1 to r (the head's possible children on that side, from the inside outwards) and r + 1
(closed). A tree takes one path through every automaton, from open through the head's actual
children to closed, and its score is the sum of all these steps:

    score(tree) = sum over automata a, and over the steps i -> j of a's path, of step(a, i, j, k)

Here k is the number of the candidate that the head itself takes. One step can thus score child j
together with its head, its inner sibling i and its grandparent. Closing the root must score 0.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inlined, jit


class Automata(NamedTuple):
    """Automaton a = 2 * head + side, where side 1 is the right and the root is word 0.

    State j of automaton a is the arc x = first[a] + j - 1.
    """

    candidates: np.ndarray  # (n, most): the possible heads of the words 1 to n, padded with -1
    options: np.ndarray  # (n + 1,): how many candidates a word has; the root has one
    first: np.ndarray  # (2n + 3,): an automaton's first arc
    child: np.ndarray  # (arcs,): the word that an arc attaches
    choice: np.ndarray  # (arcs,): the number of the arc's head among that word's candidates
    rows: np.ndarray  # (2n + 3,): an automaton's first row in `steps`
    steps: np.ndarray  # (rows, most), float32: step(a, i, j, k) is at [step_row(a, i, j), k]
    several_roots: bool


@inlined
def step_row(automata: Automata, a: int, i: int, j: int) -> int:
    """The row of `steps` for automaton a's step from state i to the later state j."""
    return uint64(automata.rows[a] + (j * (j - 1) >> 1) + i)


@jit
def arrange(candidates: np.ndarray, several_roots: bool) -> Automata:
    """Build the automata of one sentence. All steps score 0, until the caller fills them in."""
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
    steps = np.zeros((rows[-1], most), np.float32)
    return Automata(candidates, options, first, child, choice, rows, steps, several_roots)
