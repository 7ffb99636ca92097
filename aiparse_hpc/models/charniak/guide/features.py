"""Hashed features of the tokens around a position, for the guide's tagger and span classifier."""

import re
import zlib
from collections.abc import Sequence

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.treebank import escape
from aiparse_hpc.models.charniak.grammar.words import fold, shape

# The folded word, its ends and starts, its shape, its vocabulary entry, and its predicted tag.
_ATOMS = ("word", "e1", "e2", "e3", "e4", "s1", "s2", "s3", "shape", "entry", "tag")
_MOST_ATOMS = 3


def parse_templates(text: str) -> np.ndarray:
    """`tag[-1]tag[0]` joins two atoms, at these offsets. Unused slots have atom -1."""
    templates = np.full((len(text.split()), _MOST_ATOMS, 2), -1, np.int64)
    for slots, template in zip(templates, text.split(), strict=True):
        for slot, (atom, offset) in enumerate(re.findall(r"(\w+)\[(-?\d)\]", template)):
            slots[slot] = _ATOMS.index(atom), int(offset)
    return templates


def _spelling(token: str) -> Sequence[str]:
    word = fold(token)
    ends = word[-1:], word[-2:], word[-3:], word[-4:]
    return word, *ends, word[:1], word[:2], word[:3], shape(escape(token))


def token_atoms(corpus: Corpus, entries: np.ndarray) -> np.ndarray:
    """A row per token. The last column is left for the tags."""
    forms = corpus["form"]
    parts = (part for form in forms.values for part in _spelling(form))
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, parts)), np.uint32)
    atoms = np.zeros((corpus.tokens, len(_ATOMS)), np.uint32)
    atoms[:, :-2] = hashes.reshape(len(forms.values), -1)[forms.ids]
    atoms[:, -2] = entries
    return atoms


def feature_rows(
    atoms: np.ndarray, offsets: np.ndarray, templates: np.ndarray, table_rows: int
) -> np.ndarray:
    """Row `token + sentence` lists the features at a token. One more follows each sentence."""
    rows = np.empty((offsets[-1] + len(offsets) - 1, len(templates)), np.int32)
    _fill_rows(atoms, offsets, templates, table_rows, rows)
    return rows


@inlined
def mix(key: int, value: int) -> int:
    """One step of a 64-bit hash, whose high bits are the good ones."""
    return ((key ^ (key >> 29)) + value + 1) * -7046029254386353131


@inlined
def slot_of(key: int, slots: int) -> int:
    """`slots` is a power of two."""
    return (key >> 32) & (slots - 1)


@inner
def _fill_rows(
    atoms: np.ndarray, offsets: np.ndarray, templates: np.ndarray, slots: int, rows: np.ndarray
) -> None:
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        for token in range(start, stop + 1):
            for template in range(len(templates)):
                key = mix(template, template)
                for part in range(_MOST_ATOMS):
                    atom, other = templates[template, part, 0], token + templates[template, part, 1]
                    if atom < 0:
                        break
                    key = mix(key, int64(atoms[other, atom]) if start <= other < stop else -7)
                rows[token + sentence, template] = slot_of(key, slots)
