"""A corpus as kernels read it. `atoms` makes one, and defines the atoms that are named here."""

import zlib
from typing import NamedTuple

import numpy as np

# The names of each source's atoms. `tag` is the main tag column, and `fine` the other.
ATOMS_OF = {
    "form": [
        *("form", "word", "shape", "outline", "prefix1", "prefix2", "prefix3", "stem"),
        *("suffix1", "suffix2", "suffix3", "suffix4"),
    ],
    "feats": ["feats", "morph", "categories", "case", "number", "gender", "person"],
} | {
    name: [name]
    for name in ("lemma", "tag", "fine", "rival", "class", "coarse_class", "vector_class")
}
WORD_ATOMS = [name for names in ATOMS_OF.values() for name in names]
WORD, LEMMA, TAG, FINE, CASE = map(WORD_ATOMS.index, ("word", "lemma", "tag", "fine", "case"))
# The kinds of word that features count or look for. Other words are of kind 0.
VERB, PUNCTUATION, CONJUNCTION, MARKER, AUXILIARY, BRACKET = range(1, 7)


def hashed(text: str) -> int:
    return zlib.crc32(text.encode())


ABSENT = hashed("_")


class HashedCorpus(NamedTuple):
    """By token, `atoms` has the hashes of its WORD_ATOMS, and `classes` its kind of word."""

    offsets: np.ndarray
    atoms: np.ndarray
    classes: np.ndarray
