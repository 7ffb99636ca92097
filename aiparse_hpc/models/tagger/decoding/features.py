"""A token's features: their slots in the table, the scores that they give, and their updates.

score(tag) = sum over the token's features f of
             (sum over the tag's parts p of table[slot(f) + p]  +  table[slot(f) + whole(tag)])
"""

import numpy as np

from aiparse_hpc.compiled.casts import int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import WINDOW, prefetch
from aiparse_hpc.models.tagger.decoding.workspace import Sentence, Work
from aiparse_hpc.models.tagger.lexicon import CASED_ATOMS, WORD_ATOMS
from aiparse_hpc.models.tagger.tagset import MOST_PARTS
from aiparse_hpc.models.tagger.templates import (
    OF_LEMMA,
    OF_NEAREST_TAG,
    OF_NEAREST_WORD,
    OF_TAG,
    OF_WORD,
)

_CASED, _LOWER = len(CASED_ATOMS), WORD_ATOMS.index("lower")
# The values of an atom past the end of a sentence, and of one that a sentence in one case lacks.
_OUTSIDE, _CASELESS = 1, 2
# How far the search for the nearest tag with an atom goes.
_REACH = 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mixed(seed: int, number: int) -> int:
    key = (seed * _MIXER ^ number) * _MIXER
    return key ^ (key >> uint64(32))


@inlined
def happens(key: int, chance: float) -> bool:
    """Draw a lot from a hash, so that it is the same on any rank."""
    return int64(key * _MIXER >> uint64(40)) < int64(chance * (1 << 24))


@inner
def find_slots(work: Work, sentence: Sentence, i: int, group: int, lemma: int) -> None:
    """Set `work.slots[i]` for one group of templates. `lemma` is a row of `lemma_atoms`."""
    templates, text, (start, length, is_caseless) = work.templates, work.text, sentence
    tag_atoms, chosen, terms = work.tags.atoms, work.chosen, templates.terms
    noise = mixed(uint64(work.practice.seed), uint64(start + i))
    for template in range(uint64(templates.groups[group]), uint64(templates.groups[group + 1])):
        key, first = uint64(templates.salts[template]), uint64(templates.term_offsets[template])
        is_absent = happens(noise ^ key, work.practice.dropout)
        for term in range(first, uint64(templates.term_offsets[template + uint64(1)])):
            source, offset, atom = terms[term, 0], terms[term, 1], uint64(terms[term, 2])
            j, value = i + offset, 0
            if source >= OF_NEAREST_TAG:
                while not value and 0 <= j < length and abs(j - i) <= _REACH:
                    value = tag_atoms[uint64(chosen[uint64(j)]), atom]
                    j += offset
                if value and source == OF_NEAREST_WORD:
                    value = text.words.atoms[text.types[start + j - offset], _LOWER]
            elif not 0 <= j < length:
                value = _OUTSIDE
            elif source == OF_WORD:
                value = text.words.atoms[uint64(text.types[uint64(start + j)]), atom]
                value = _CASELESS if is_caseless and atom < _CASED else value
            elif source == OF_TAG:
                value = tag_atoms[uint64(chosen[uint64(j)]), atom]
            elif source == OF_LEMMA:
                value = text.words.lemma_atoms[uint64(lemma), atom]
            else:
                value = text.classes[uint64(start + j), atom]
            is_absent |= (term == first) & (value == 0)
            key = (key ^ uint64(value)) * _MIXER
        slot = int64(key >> uint64(32)) & work.mask
        work.slots[uint64(i), template] = -1 if is_absent else slot
        prefetch(work.table, slot)


@inlined
def whole_slot(work: Work, slot: int, tag: int) -> int:
    """Where a feature's weight for a whole tag lies: after its parts', wrapping round the table."""
    return uint64((slot + MOST_PARTS + tag) & work.mask)


@inner
def sum_parts(work: Work, i: int, group: int) -> None:
    """Set `work.part_scores` to what one group's features give."""
    sums, table, groups = work.part_scores, work.table, work.templates.groups
    for template in range(groups[group], groups[group + 1]):
        slot = work.slots[i, template]
        if slot >= 0:
            for part in range(WINDOW, len(sums) + 1, WINDOW):
                prefetch(table, slot + part)
    for part in range(len(sums)):
        sums[part] = 0
    for template in range(groups[group], groups[group + 1]):
        slot = work.slots[i, template]
        if slot >= 0:
            # An unsigned index needs no test for wrapping round, so this loop is vectorised.
            for k in range(uint64(len(sums))):
                sums[k] += table[uint64(slot) + k]


@inner
def score_candidates(work: Work, i: int, group: int) -> None:
    """Set `work.scores` to what one group's features give, once `sum_parts` has summed them."""
    tags, groups = work.tags, work.templates.groups
    for k in range(work.counts[i]):
        score, node = 0, uint64(tags.nodes[work.candidates[i, k]])
        while node:
            score += work.part_scores[uint64(tags.parts[node])]
            node = uint64(tags.parents[node])
        work.scores[k] = score
    for template in range(groups[group], groups[group + 1]):
        slot = work.slots[i, template]
        if work.templates.is_whole[template] and slot >= 0:
            for k in range(work.counts[i]):
                work.scores[k] += work.table[whole_slot(work, slot, work.candidates[i, k])]


@inlined
def group_score(work: Work, i: int, group: int, shift: int) -> int:
    score = 0
    for template in range(work.templates.groups[group], work.templates.groups[group + 1]):
        slot = work.slots[i, template]
        if slot >= 0:
            score += work.table[uint64(slot + shift)]
    return score


@inlined
def _update(work: Work, slot: int, lowers: int) -> None:
    if work.tally[0] < len(work.updates):
        work.updates[work.tally[0]] = 2 * int64(slot) + lowers
    work.tally[0] += 1


@inner
def update_tag(work: Work, i: int, group: int, tag: int, rival: int, lowers: int) -> None:
    """Raise or lower the weights of a tag, but not those of the parts that its rival shares."""
    tags, end = work.tags, work.templates.groups[group + 1]
    for template in range(end):
        slot = work.slots[i, template]
        if work.templates.is_whole[template] and slot >= 0:
            _update(work, whole_slot(work, slot, tag), lowers)
    node = tags.nodes[tag]
    while node:
        other = tags.nodes[rival]
        while other and tags.parts[other] != tags.parts[node]:
            other = tags.parents[other]
        if not other:
            update_group(work, i, int64(0), end, int64(tags.parts[node]), lowers)
        node = tags.parents[node]


@inlined
def update_group(work: Work, i: int, first: int, end: int, shift: int, lowers: int) -> None:
    for template in range(first, end):
        slot = work.slots[i, template]
        if slot >= 0:
            _update(work, slot + shift, lowers)
