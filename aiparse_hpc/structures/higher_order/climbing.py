"""Non-projective trees under higher-order scores, by hill climbing (McDonald and Pereira 2006).

The exact problem is NP-hard. From the best projective tree, words move to other heads for as long
as that raises the score.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.structures.higher_order.automata import Automata, step_row


@inner
def climb(automata: Automata, chosen: np.ndarray) -> None:
    """Improve the tree in which each word has its candidate `chosen[word]`. A sole root stays."""
    candidates = automata.candidates
    for _ in range(len(candidates)):
        moved = False
        for word in range(1, len(candidates) + 1):
            present = best = chosen[word]
            old, best_gain = candidates[word - 1, present], 0.0
            for k in range(automata.options[word]):
                new = candidates[word - 1, k]
                may_move = automata.several_roots or (old != 0 and new != 0)
                if k != present and may_move and not _is_below(candidates, chosen, new, word):
                    gained = gain(automata, chosen, word, k)
                    if gained > best_gain:
                        best, best_gain, moved = k, gained, True
            chosen[word] = best
        if not moved:
            break


@inner
def gain(automata: Automata, chosen: np.ndarray, word: int, k: int) -> float:
    """How the score changes if `word` alone moves to its candidate k, even into a cycle."""
    present = chosen[word]
    old, new = automata.candidates[word - 1, present], automata.candidates[word - 1, k]
    before = _affected(automata, chosen, word, old, new)
    chosen[word] = k
    after = _affected(automata, chosen, word, old, new)
    chosen[word] = present
    return after - before


@inner
def _is_below(candidates: np.ndarray, chosen: np.ndarray, word: int, ancestor: int) -> bool:
    """Whether `word` is in the subtree of `ancestor`, which as its child would make a cycle."""
    while word and word != ancestor:
        word = candidates[word - 1, chosen[word]]
    return word == ancestor


@inner
def _affected(automata: Automata, chosen: np.ndarray, word: int, old: int, new: int) -> float:
    """The score of the four automata that change when `word` moves from one head to another."""
    total = 0.0
    for a in (2 * word, 2 * word + 1, 2 * old + (old < word), 2 * new + (new < word)):
        first, k, i = automata.first[a], chosen[a >> 1], 0
        arcs = automata.first[a + 1] - first
        for j in range(1, arcs + 1):
            if chosen[automata.child[first + j - 1]] == automata.choice[first + j - 1]:
                total += automata.steps[step_row(automata, a, i, j), k]
                # A second root word counts as the first does, where there should be only one.
                i = j if a > 1 or automata.several_roots else 0
        total += automata.steps[step_row(automata, a, i, arcs + 1), k]
    return total
