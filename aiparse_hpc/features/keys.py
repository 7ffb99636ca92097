"""From the parts of a tree to slots in a table of weights.

This is multiply-shift hashing (Dietzfelbinger et al. 1997), in 32-bit arithmetic. For template t
and a part that has word w[r] in role r:

    share[w, r, t] = sum over the role's atoms a of salt[r, t, a] * atom[w, a]
    key = sum over r of share[w[r], r, t] + a constant * the pair's property
    slot = key >> shift

Shares are found once for each sentence, so that a feature of a part costs four additions.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.hashing import LANES, hash_keys, store_slots
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.features.context import ATOMS, PLACES, REACH, fill_tree, fill_words
from aiparse_hpc.features.hashed_corpus import HashedCorpus
from aiparse_hpc.features.templates import CELL_ATOMS, CELL_ROLE, CELL_TEMPLATE, Features

_ATOMS = len(ATOMS)
# The positions of a part's words, by role.
_ROLES = 4
Words = tuple[int, int, int, int]


class SentenceSpace(NamedTuple):
    """Space for any one sentence of a text.

    `atoms` and `places` are as in `context`, `shares` is indexed [position, role, template], and
    `pair` holds the PAIRS of one arc. `slots` takes one part's slots, and `by_label` its scores.
    What is indexed by template has room to spare, since templates are hashed LANES at a time.
    """

    atoms: np.ndarray
    places: np.ndarray
    shares: np.ndarray
    pair: np.ndarray
    pair_of_template: np.ndarray
    slots: np.ndarray
    by_label: np.ndarray


def space_for(features: Features, longest: int) -> SentenceSpace:
    templates = len(features.pairs)
    pairs = np.zeros(templates + LANES, np.uint32)
    pairs[:templates] = features.pairs
    return SentenceSpace(
        atoms=np.zeros((longest + 2 + 2 * REACH, _ATOMS), np.uint32),
        places=np.zeros((longest + 2, PLACES), np.int64),
        shares=np.zeros((longest + 2 + LANES // _ROLES, _ROLES, templates), np.uint32),
        pair=np.zeros(LANES, np.uint32),
        pair_of_template=pairs,
        slots=np.zeros(templates + LANES, np.uint32),
        by_label=np.zeros(WINDOW, np.int32),
    )


@inner
def describe(
    features: Features, text: HashedCorpus, guide: np.ndarray, s: int, into: SentenceSpace
) -> int:
    """Prepare sentence s, whose guiding tree is in `guide`, and return its length."""
    start, stop = text.offsets[s], text.offsets[s + 1]
    n = stop - start
    atoms, shares = into.atoms, into.shares
    cells, salts = features.cells, features.salts
    fill_words(text.atoms[start:stop], text.classes[start:stop], atoms, into.places)
    if features.guided:
        fill_tree(guide[start:stop], text.classes[start:stop], atoms, into.places)
    flat = atoms.flat
    for position in range(n + 2):
        window = position * _ATOMS
        for cell in range(len(cells)):
            shares[position, cells[cell, CELL_ROLE], cells[cell, CELL_TEMPLATE]] = (
                flat[window + cells[cell, CELL_ATOMS]] * salts[cell, 0]
                + flat[window + cells[cell, CELL_ATOMS + 1]] * salts[cell, 1]
                + flat[window + cells[cell, CELL_ATOMS + 2]] * salts[cell, 2]
            )
    return n


@inlined
def find_slots(features: Features, sentence: SentenceSpace, kind: int, words: Words) -> int:
    """Put a part's slots in `sentence.slots`, and count them. `sentence.pair` must describe it."""
    first, stop = int64(features.bounds[kind]), int64(features.bounds[kind + 1])
    t = first
    while t < stop:
        keys = hash_keys(sentence.shares, words, sentence.pair, sentence.pair_of_template, t)
        store_slots(keys, features.shift, sentence.slots, t - first)
        t += LANES
    return stop - first
