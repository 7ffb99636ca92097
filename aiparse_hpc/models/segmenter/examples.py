"""A classifier's training examples, and the perceptron's updates for those that it gets wrong."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.learning.hashed_weights import UNIT

# Each right decision must win by so much.
_MARGIN = 30 * UNIT


class Examples(NamedTuple):
    """One classifier's candidates, in order. Those of one decision have the same place."""

    counts: np.ndarray  # (sentences,): how many candidates each sentence has
    places: np.ndarray
    slots: np.ndarray  # (candidates, templates)
    is_gold: np.ndarray


@inner
def list_updates(
    table: np.ndarray,
    slots: np.ndarray,
    is_gold: np.ndarray,
    places: np.ndarray,
    spans: np.ndarray,
    templates: np.ndarray,
    updates: np.ndarray,
) -> tuple[int, int]:
    """Decide by some `templates` among the candidates from `spans[k, 0]` up to `spans[k, 1]`.

    Returns the number of updates, and that of the wrong decisions.
    """
    used = wrong = 0
    for k in range(len(spans)):
        first = spans[k, 0]
        while first < spans[k, 1]:
            end, gold = first, -1
            while end < spans[k, 1] and places[end] == places[first]:
                gold = end if is_gold[end] else gold
                end += 1
            # To take no candidate scores 0. Every choice but the right one gains the margin.
            found, best = -1, _MARGIN * (gold >= 0)
            for candidate in range(first, end):
                score = _MARGIN * (candidate != gold)
                for template in templates:
                    score += table[uint64(slots[uint64(candidate), uint64(template)])]
                if score > best:
                    found, best = candidate, score
            wrong += found != gold
            for lowers, candidate in enumerate((gold, found)):
                if found != gold and candidate >= 0:
                    for template in templates:
                        updates[used] = 2 * slots[candidate, template] + lowers
                        used += 1
            first = end
    return used, wrong
