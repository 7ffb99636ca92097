"""The properties of single words that feature templates combine, each hashed to 32 bits.

Model files depend on these definitions: add new ones, but never change one.
"""

import functools
import struct
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus
from aiparse_hpc.features import spelling

# From the value of a column to its atoms, of which there are always equally many.
AtomsOf = Callable[[str], tuple[str, ...]]

_REMEMBERED_VALUES = 1 << 17
# Word classes of the Universal and Penn tag sets. Other tags are of class 0.
VERB, PUNCTUATION, CONJUNCTION, MARKER, AUXILIARY, BRACKET = range(1, 7)
_CLASSES = {
    VERB: "VERB VB VBD VBG VBN VBP VBZ",
    PUNCTUATION: "PUNCT , . : `` '' -LRB- -RRB-",
    CONJUNCTION: "CCONJ CONJ CC",
    MARKER: "ADP SCONJ PART IN TO POS",
    AUXILIARY: "AUX MD",
}
_CLASS_OF = {tag: number for number, tags in _CLASSES.items() for tag in tags.split()}


def hashed(text: str) -> int:
    return zlib.crc32(text.encode())


def _form_atoms(form: str) -> tuple[str, ...]:
    lower, shape = form.lower(), spelling.shape(form, spelling.FOR_ARCS)
    outline = "".join(dict.fromkeys(shape))
    return form, lower, shape, outline, form[:2], form[:3], form[-1:], form[-2:], form[-3:]


def _feats_atoms(feats: str) -> tuple[str, ...]:
    values = dict(feat.partition("=")[::2] for feat in feats.lower().split("|"))
    morph = [values[n] for n in ("case", "verbform", "prontype", "voice") if n in values]
    agreeing = (values.get(name, MISSING) for name in ("case", "number", "gender", "person"))
    return feats, "+".join(morph) or MISSING, *agreeing


def _itself(value: str) -> tuple[str, ...]:
    return (value,)


# By source: the atoms' names, and their values given the source's. `tag` is the main tag column.
SOURCES: dict[str, tuple[str, AtomsOf]] = {
    "form": ("form word shape outline prefix2 prefix3 suffix1 suffix2 suffix3", _form_atoms),
    "lemma": ("lemma", _itself),
    "tag": ("tag", _itself),
    "fine": ("fine", _itself),
    "feats": ("feats morph case number gender person", _feats_atoms),
}
WORD_ATOMS = [name for names, _ in SOURCES.values() for name in names.split()]
WORD, LEMMA, TAG, FINE, CASE = map(WORD_ATOMS.index, ("word", "lemma", "tag", "fine", "case"))
ABSENT = hashed(MISSING)
_BRACKETS = [*map(hashed, [*'()[]{}"“”„«»（）「」《》', "``", "''", "-lrb-", "-rrb-"])]


class HashedCorpus(NamedTuple):
    """A corpus as kernels read it: by token, the hashes of its WORD_ATOMS and its word class."""

    offsets: np.ndarray
    atoms: np.ndarray
    classes: np.ndarray


def sources_for(corpus: Corpus, columns: Iterable[str], tag: str | None) -> dict[str, str]:
    """The column behind each source, among the `columns` that the corpus fills."""
    filled = [name for name in columns if not corpus[name].is_missing]
    tags = sorted((name for name in filled if name.endswith("pos")), key=lambda name: name != tag)
    plain = {name: name for name in ("lemma", "feats") if name in filled}
    return {"form": "form"} | plain | dict(zip(("tag", "fine"), tags, strict=False))


def columns_of(corpus: Corpus, sources: dict[str, str]) -> dict[str, Column]:
    """Each source's column. The last letter stands in for a missing tag, the form for a lemma."""
    columns = {source: corpus[name] for source, name in sources.items()}
    forms = corpus["form"]
    if "tag" not in columns:
        columns["tag"] = Column([form[-1:] for form in forms.values], forms.ids)
    return {"lemma": forms, "fine": columns["tag"], "feats": Column.blank(corpus.tokens)} | columns


@functools.cache
def _hasher(atoms_of: AtomsOf) -> Callable[[str], bytes]:
    """Prediction meets the same words in block after block, so their hashes are remembered."""
    pack = struct.Struct(f"={len(atoms_of(MISSING))}I").pack

    @functools.lru_cache(_REMEMBERED_VALUES)
    def hashes(value: str) -> bytes:
        return pack(*map(zlib.crc32, map(str.encode, atoms_of(value))))

    return hashes


def hash_atoms(column: Column, atoms_of: AtomsOf) -> np.ndarray:
    """The hashes of a column's atoms, by token and atom."""
    by_value = np.frombuffer(b"".join(map(_hasher(atoms_of), column.values)), np.uint32)
    return by_value.reshape(-1, len(atoms_of(MISSING))).take(column.ids, 0)


def encode(corpus: Corpus, sources: dict[str, str]) -> HashedCorpus:
    columns = columns_of(corpus, sources)
    atoms = np.hstack([hash_atoms(columns[name], of) for name, (_, of) in SOURCES.items()])
    classes = columns["tag"].lookup(_CLASS_OF, 0)
    classes[np.isin(atoms[:, WORD], _BRACKETS)] = BRACKET
    return HashedCorpus(offsets=corpus.offsets, atoms=atoms, classes=classes)
