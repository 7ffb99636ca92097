"""Choosing the edit and the casing that give a token's lemma, once its tag is known."""

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.features.lemmas import CASINGS
from aiparse_hpc.models.tagger.decoding.features import find_slots, group_score, update_group
from aiparse_hpc.models.tagger.decoding.workspace import NEVER, Sentence, Work
from aiparse_hpc.models.tagger.templates import (
    CASING,
    EDITS,
)

_CASINGS = len(CASINGS)


@inner
def choose_lemma(work: Work, sentence: Sentence, i: int) -> int:
    """Return the row of the best of a word's lemmas. In training it is a right one, if any is."""
    words, token, groups = work.text.words, sentence.start + i, work.templates.groups
    first, end = (
        words.lemma_offsets[work.text.types[token]],
        words.lemma_offsets[work.text.types[token] + 1],
    )
    if end - first == 1:
        return first
    gold = work.gold.lemmas[token] if len(work.gold.lemmas) else 0
    right = wrong = -1
    right_score = wrong_score = NEVER
    for lemma in range(first, end):
        find_slots(work, sentence, i, int64(EDITS), lemma)
        score = group_score(work, i, int64(EDITS), int64(0))
        if gold and words.lemma_atoms[lemma, 0] == gold:
            if score > right_score:
                right, right_score = lemma, score
        elif score > wrong_score:
            wrong, wrong_score = lemma, score
    if right >= 0 and wrong_score + work.practice.lemma_margin > right_score:
        for lowers, lemma in enumerate((right, wrong)):
            find_slots(work, sentence, i, int64(EDITS), lemma)
            update_group(work, i, groups[EDITS], groups[EDITS + 1], int64(0), lowers)
    return right if right >= 0 else wrong


@inner
def choose_casing(work: Work, sentence: Sentence, i: int, lemma: int) -> int:
    """Return the best casing. A feature's weights for the casings lie side by side."""
    find_slots(work, sentence, i, int64(CASING), lemma)
    gold = work.gold.casings[sentence.start + i] if len(work.gold.casings) else 0
    right = wrong = -1
    right_score = wrong_score = NEVER
    for casing in range(_CASINGS):
        score = group_score(work, i, int64(CASING), casing)
        if gold >> casing & 1:
            if score > right_score:
                right, right_score = casing, score
        elif score > wrong_score:
            wrong, wrong_score = casing, score
    if right >= 0 and wrong_score + work.practice.lemma_margin > right_score:
        groups = work.templates.groups
        for lowers, casing in enumerate((right, wrong)):
            update_group(work, i, groups[CASING], groups[CASING + 1], casing, lowers)
    return right if right >= 0 else wrong
