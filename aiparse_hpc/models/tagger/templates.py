"""The tagger's feature templates, in the notation of `features.notation`.

A term is an atom of a word (`lexicon.WORD_ATOMS`), of its tag so far (`tagset.TAG_ATOMS`) or of a
possible lemma (`lexicon.LEMMA_ATOMS`), or a word class. The roles `l` and `r` take the atom from
the nearest tag to the left and to the right that has it; `p` and `n` take that tag's word instead.
A template gives no feature where its first atom is absent. It has a weight for each part of a tag
and, with a `*`, for each whole tag.
"""

import zlib
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.features.notation import Term, parse_template
from aiparse_hpc.interfaces.part import CLASS_COLUMNS
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.tagger.lexicon import LEMMA_ATOMS, WORD_ATOMS
from aiparse_hpc.models.tagger.tagset import ATTRIBUTES, TAG_ATOMS

# Where a term's atom comes from.
OF_WORD, OF_CLASS, OF_TAG, OF_LEMMA, OF_NEAREST_TAG, OF_NEAREST_WORD = range(6)
_ROLES = {
    "l": (OF_NEAREST_TAG, -1),
    "r": (OF_NEAREST_TAG, 1),
    "p": (OF_NEAREST_WORD, -1),
    "n": (OF_NEAREST_WORD, 1),
}
# What a group of templates is for.
WORDS, CONTEXT, EDITS, CASING = range(4)
_GROUPS = {
    "words": """
        *bias *lower form shape outline length shape&bias-1 shape&usual_case&bias-1 shape&count
        prefix1 prefix2 prefix3 prefix4 prefix5
        *suffix1 *suffix2 *suffix3 suffix4 suffix5 suffix6 inner1 inner2 inner3 inner4 inner5
        suffix2&shape suffix3&all_pos
        form_pos all_pos&count *all_tags *usual_tag
        stem_pos *stem_edit&stem_pos start_pos *start_rest&start_pos start_tag end_tag
        lower-2 lower-1 lower+1 lower+2 lower-1&lower lower&lower+1 lower-1&lower+1
        suffix1-1 suffix2-1 suffix3-1 suffix1+1 suffix2+1 suffix3+1
        shape-1&shape shape&shape+1 shape-1&shape&shape+1
        all_pos-1 all_pos+1 all_pos+2 usual_tag+1 usual_tag-1 all_pos&all_pos+1
        """,
    "context": """
        *tag-1 *tag+1 pos-1 pos+1 fine-2 fine+2 pos-2&pos-1 pos-1&pos+1 pos+1&pos+2
        fine-2&fine-1 fine-1&fine+1 fine+1&fine+2
        lower&pos-1 lower&pos+1 lower&pos+1&pos+2 lower&pos-1&pos+1 suffix2&pos-1 suffix2&pos+1
        all_pos&fine-1 all_pos&fine+1 shape&pos-1&pos+1
        l.verb r.verb l.nominal r.nominal p.verb n.verb p.marker l.verb&l.nominal p.verb&pos-1
        p.marker&l.nominal lower&r.verb
        """
    + " ".join(f"{side}.value{k}" for side in "lr" for k in range(ATTRIBUTES)),
    "edits": """
        edit edit&pos edit&fine edit&tag edit&feats edit&lower edit&lower&tag
        edit&suffix1&pos edit&suffix2&pos edit&suffix3&pos edit&suffix4&pos edit&suffix5
        edit&prefix2 edit&shape edit&length lemma lemma&pos joint&pos
        lemma_pos&pos lemma_count lemma_count&edit lemma_count&pos as_word&pos paired_pos&pos
        """,
    "casing": """
        pos tag shape&pos shape&pos&bias-1 shape&usual_case&pos lower&pos lower&shape form&pos
        lemma&pos shape&pos&shape+1 shape&pos&shape-1
        """,
}
_FOR_CLASSES = {
    "words": "C C&shape C-1 C+1 C-2 C+2 C-1&C C&C+1 C&suffix2",
    "context": "C&pos-1 C&pos+1",
}
_SOURCES = {OF_WORD: WORD_ATOMS, OF_CLASS: CLASS_COLUMNS, OF_TAG: TAG_ATOMS, OF_LEMMA: LEMMA_ATOMS}


class Templates(NamedTuple):
    """Templates as the kernels read them. Group g has those from `groups[g]` to `groups[g + 1]`."""

    groups: np.ndarray
    salts: np.ndarray
    is_whole: np.ndarray
    # A row of `terms` is a source, an offset or a direction, and the atom's number in its source.
    term_offsets: np.ndarray
    terms: np.ndarray


def templates_for(classes: Collection[str]) -> Arrays:
    """The templates as a model stores them, for a text with these columns of word classes."""
    texts = dict(_GROUPS)
    for group, text in _FOR_CLASSES.items():
        texts[group] += "".join(" " + text.replace("C", name) for name in classes)
    return {f"templates/{group}": strings(text.split()) for group, text in texts.items()}


def compiled(model: Arrays) -> Templates:
    groups = [model[f"templates/{group}"].tolist() for group in _GROUPS]
    names = [name for group in groups for name in group]
    salted = [f"{k} {name}" for k, group in enumerate(groups) for name in group]
    terms = [parse_template(name.removeprefix("*")) for name in names]
    return Templates(
        groups=offsets_of([*map(len, groups)]),
        salts=np.array([zlib.crc32(name.encode()) for name in salted], np.uint32),
        is_whole=np.array([name.startswith("*") for name in names]),
        term_offsets=offsets_of([*map(len, terms)]),
        terms=np.array([_numbers(term) for template in terms for term in template], np.int32),
    )


def _numbers(term: Term) -> tuple[int, int, int]:
    if term.role:
        return *_ROLES[term.role], TAG_ATOMS.index(term.atom)
    source = next(source for source, atoms in _SOURCES.items() if term.atom in atoms)
    return source, term.offset, _SOURCES[source].index(term.atom)
