"""Hashed features of the tokens around a position, for the guide's tagger and span classifier.

A feature's key starts from its template's number, and takes in the hash of each term with `mix`.
Stored guides depend on these keys, which is why they are not those of the supervised tagger.
"""

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.treebank import escape
from aiparse_hpc.features.atoms import hash_atoms
from aiparse_hpc.features.notation import parse_template
from aiparse_hpc.models.charniak.grammar.words import fold, signature

# Affixes are those of the folded word. `entry` is its number in the vocabulary.
_ATOMS = "word suffix1 suffix2 suffix3 suffix4 prefix1 prefix2 prefix3 shape entry tag"
_MOST_TERMS = 3
_ATOM, _OFFSET = range(2)
# The value of any atom outside the sentence. No hash is negative.
_OUTSIDE = -7
# 2 ** 64 divided by the golden ratio, as a signed integer: the factor of Fibonacci hashing.
_GOLDEN = -7046029254386353131


def parse_templates(text: str) -> np.ndarray:
    """The atom and the offset of each template's terms. Unused terms have atom -1."""
    templates = np.full((len(text.split(",")), _MOST_TERMS, 2), -1, np.int64)
    for terms, template in zip(templates, text.split(","), strict=True):
        for number, term in enumerate(parse_template(template)):
            terms[number, [_ATOM, _OFFSET]] = _ATOMS.split().index(term.atom), term.offset
    return templates


def _spelling(token: str) -> tuple[str, ...]:
    word = fold(token)
    ends = word[-1:], word[-2:], word[-3:], word[-4:]
    return word, *ends, word[:1], word[:2], word[:3], signature(escape(token))


def token_atoms(corpus: Corpus, entries: np.ndarray) -> np.ndarray:
    """A row per token. The last column is left for the tags."""
    columns = hash_atoms(corpus["form"], _spelling), entries, np.zeros_like(entries)
    return np.column_stack([column.astype(np.uint32, copy=False) for column in columns])


def feature_rows(
    atoms: np.ndarray, offsets: np.ndarray, templates: np.ndarray, table_rows: int
) -> np.ndarray:
    """Row `token + sentence` lists the features at a token. One more follows each sentence."""
    rows = np.empty((offsets[-1] + len(offsets) - 1, len(templates)), np.int32)
    _fill_rows(atoms, offsets, templates, table_rows, rows)
    return rows


@inlined
def mix(key: int, value: int) -> int:
    """Take a value into a 64-bit hash. The shift brings the good, high bits down to mix again."""
    return ((key ^ (key >> 29)) + value + 1) * _GOLDEN


@inlined
def slot_of(key: int, slots: int) -> int:
    """Choose one of `slots`, a power of two, by the high bits of a key."""
    return (key >> 32) & (slots - 1)


@inner
def _fill_rows(
    atoms: np.ndarray, offsets: np.ndarray, templates: np.ndarray, slots: int, rows: np.ndarray
) -> None:
    """Hash every template at every token, and at the position after each sentence."""
    for sentence in range(len(offsets) - 1):
        start, stop = offsets[sentence], offsets[sentence + 1]
        for token in range(start, stop + 1):
            for template in range(len(templates)):
                key = mix(template, template)
                for term in range(_MOST_TERMS):
                    atom = templates[template, term, _ATOM]
                    if atom < 0:
                        break
                    other = token + templates[template, term, _OFFSET]
                    key = mix(key, int64(atoms[other, atom]) if start <= other < stop else _OUTSIDE)
                rows[token + sentence, template] = slot_of(key, slots)
