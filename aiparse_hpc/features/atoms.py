"""The properties of single words that feature templates combine, each hashed to 32 bits.

Model files depend on these definitions: add new ones, but never change one.
"""

import functools
import struct
import zlib
from collections.abc import Callable, Iterable

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus
from aiparse_hpc.features import spelling
from aiparse_hpc.features.hashed_corpus import (
    ATOMS_OF,
    AUXILIARY,
    BRACKET,
    CONJUNCTION,
    MARKER,
    PUNCTUATION,
    VERB,
    WORD,
    HashedCorpus,
    hashed,
)

# From the value of a column to its atoms, of which there are always equally many.
AtomsOf = Callable[[str], tuple[str, ...]]

_REMEMBERED_VALUES = 1 << 17
# The kinds of word in the Universal and Penn tag sets.
_CLASSES = {
    VERB: "VERB VB VBD VBG VBN VBP VBZ",
    PUNCTUATION: "PUNCT , . : `` '' -LRB- -RRB-",
    CONJUNCTION: "CCONJ CONJ CC",
    MARKER: "ADP SCONJ PART IN TO POS",
    AUXILIARY: "AUX MD",
}
_CLASS_OF = {tag: number for number, tags in _CLASSES.items() for tag in tags.split()}


def _form_atoms(form: str) -> tuple[str, ...]:
    lower, shape = form.lower(), spelling.shape(form, spelling.FOR_ARCS)
    outline = "".join(dict.fromkeys(shape))
    prefixes = form[:1], form[:2], form[:3], lower[:5]
    return form, lower, shape, outline, *prefixes, form[-1:], form[-2:], form[-3:], form[-4:]


def _feats_atoms(feats: str) -> tuple[str, ...]:
    values = dict(feat.partition("=")[::2] for feat in feats.lower().split("|"))
    morph = [values[n] for n in ("case", "verbform", "prontype", "voice") if n in values]
    agreeing = (values.get(name, MISSING) for name in ("case", "number", "gender", "person"))
    return feats, "+".join(morph) or MISSING, "+".join(values), *agreeing


def _itself(value: str) -> tuple[str, ...]:
    return (value,)


# From each source's value to its atoms, in the order of ATOMS_OF.
SOURCES = dict.fromkeys(ATOMS_OF, _itself) | {"form": _form_atoms, "feats": _feats_atoms}
_BRACKETS = [*map(hashed, [*'()[]{}"“”„«»（）「」《》', "``", "''", "-lrb-", "-rrb-"])]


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
    blanks = dict.fromkeys(SOURCES, Column.blank(corpus.tokens))
    return blanks | {"lemma": forms, "fine": columns["tag"]} | columns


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
    atoms = np.hstack([hash_atoms(columns[name], of) for name, of in SOURCES.items()])
    classes = columns["tag"].lookup(_CLASS_OF, 0)
    classes[np.isin(atoms[:, WORD], _BRACKETS)] = BRACKET
    return HashedCorpus(offsets=corpus.offsets, atoms=atoms, classes=classes)
