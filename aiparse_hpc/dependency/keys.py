"""From the parts of a tree to slots in a table of weights.

Each word's share of each template is hashed once per sentence. A feature's key is then the sum of
its words' shares, and its slot the top bits of that (multiply-shift hashing).
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.dependency.atoms import Text
from aiparse_hpc.dependency.context import (
    ATOMS,
    PLACES,
    REACH,
    fill_tree,
    fill_words,
)
from aiparse_hpc.dependency.pairs import PAIRS
from aiparse_hpc.dependency.templates import ARC, Features

_ATOMS, _PAIRS = len(ATOMS), len(PAIRS)
_PAIR_SALT = 0x9E3779B1


class Sentence(NamedTuple):
    """Space for any one sentence of a text. `shares` is indexed [position, role, template]."""

    atoms: np.ndarray
    places: np.ndarray
    shares: np.ndarray
    pair: np.ndarray
    by_label: np.ndarray


def space_for(features: Features, longest: int) -> Sentence:
    return Sentence(
        np.zeros((longest + 2 + 2 * REACH, _ATOMS), np.uint32),
        np.zeros((longest + 2, PLACES), np.int64),
        np.zeros((longest + 2, 4, len(features.pairs)), np.uint32),
        np.zeros(_PAIRS, np.uint32),
        np.zeros(WINDOW, np.int32),
    )


@inner
def describe(features: Features, text: Text, guide: np.ndarray, s: int, into: Sentence) -> int:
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
            shares[position, cells[cell, 0], cells[cell, 1]] = (
                flat[window + cells[cell, 2]] * salts[cell, 0]
                + flat[window + cells[cell, 3]] * salts[cell, 1]
                + flat[window + cells[cell, 4]] * salts[cell, 2]
            )
    return n


@inlined
def slot_of(
    features: Features, sentence: Sentence, t: int, kind: int, words: tuple[int, int, int, int]
) -> int:
    """Template t's slot for a part. `sentence.pair` must describe the part's arc."""
    shares = sentence.shares
    key = shares[uint64(words[0]), 0, t] + shares[uint64(words[1]), 1, t]
    if kind != ARC or features.guided:
        key += shares[uint64(words[2]), 2, t] + shares[uint64(words[3]), 3, t]
    key += sentence.pair[features.pairs[t]] * np.uint32(_PAIR_SALT)
    return uint64(np.uint32(key) >> np.uint32(features.shift))
