"""Tagging a sentence, and listing the updates for its mistakes.

1. The features of the words alone leave each token a few candidate tags, and make a first choice.
2. A second choice, from left to right, adds features of the other tokens' present tags.
3. The edits that fit a word are ranked given its tag (Müller et al. 2015), and so are the casings.

In training, each choice must prefer a right candidate to every wrong one by a margin. A candidate
is right if it agrees with all that is known of the token, so a missing value teaches nothing.
"""

import numpy as np

from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.windows import whole_windows
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.models.tagger.decoding.features import happens, mixed
from aiparse_hpc.models.tagger.decoding.lemmas import choose_casing, choose_lemma
from aiparse_hpc.models.tagger.decoding.tags import (
    choose_by_words,
    choose_in_context,
    cost_of,
    rival_of,
)
from aiparse_hpc.models.tagger.decoding.workspace import (
    Gold,
    Practice,
    Search,
    Sentence,
    Text,
    Work,
)
from aiparse_hpc.models.tagger.lexicon import MOST_SEEN
from aiparse_hpc.models.tagger.tagset import Tags
from aiparse_hpc.models.tagger.templates import (
    Templates,
)

# The columns of a token's analysis. A rival is a tag's number plus 1, or 0 for none.
TAG, EDIT, CASE, RIVAL = range(4)


def analyse(
    table: np.ndarray,
    templates: Templates,
    tags: Tags,
    has_lemmas: bool,
    text: Text,
    sentences: np.ndarray,
    search: Search,
    gold: Gold,
    practice: Practice,
    room: int = 256,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each token's analysis; the updates; and the number of wrong tags.

    `room` is the space for updates by token, and grows if it proves too small.
    """
    lengths = text.offsets[sentences + 1] - text.offsets[sentences]
    longest, tokens = int(lengths.max(initial=0)), int(lengths.sum())
    width = MOST_SEEN + search.guesses + 1
    work = Work(
        table=table,
        mask=(1 << len(table).bit_length() - 1) - 1,
        templates=templates,
        tags=tags,
        search=search,
        has_lemmas=has_lemmas,
        text=text,
        gold=gold,
        practice=practice,
        slots=np.empty((longest, len(templates.salts)), np.int32),
        candidates=np.empty((longest, width), np.int32),
        counts=np.empty(longest, np.int32),
        word_scores=np.empty((longest, width), np.int32),
        chosen=np.empty(longest, np.int32),
        scores=np.empty(width, np.int32),
        part_scores=np.empty(whole_windows(int(tags.parts.max()) + 1), np.int32),
        node_scores=np.zeros(len(tags.parts), np.int32),
        updates=np.empty(tokens * room if len(gold.values) else 0, np.int32),
        tally=np.zeros(2, np.int64),
    )
    found = np.zeros((tokens, 4), np.int32)
    _analyse(work, sentences, offsets_of(lengths), found)
    count, wrong = work.tally.tolist()
    if count > len(work.updates):
        given = table, templates, tags, has_lemmas, text, sentences, search, gold, practice
        return analyse(*given, room=count // tokens + 1)
    return found, work.updates[:count], wrong


@inner
def _analyse(work: Work, sentences: np.ndarray, places: np.ndarray, found: np.ndarray) -> None:
    """Fill the rows of `found`, in which sentence `sentences[n]` starts at `places[n]`."""
    for number, s in enumerate(sentences):
        start, length = work.text.offsets[s], work.text.offsets[s + 1] - work.text.offsets[s]
        lot = mixed(uint64(work.practice.seed), uint64(s))
        is_hidden = happens(lot, work.practice.case_dropout)
        sentence = Sentence(start, length, work.text.is_caseless[s] or is_hidden)
        for i in range(length):
            choose_by_words(work, sentence, i)
        for i in range(length):
            if work.counts[i] > 1:
                choose_in_context(work, sentence, i)
                found[places[number] + i, RIVAL] = rival_of(work, i) + 1
        for i in range(length):
            row = places[number] + i
            found[row, TAG] = work.chosen[i]
            if len(work.gold.values):
                work.tally[1] += cost_of(work, start + i, work.chosen[i]) > 0
            if work.has_lemmas:
                lemma = choose_lemma(work, sentence, i)
                found[row, EDIT] = work.text.words.edits[lemma]
                found[row, CASE] = choose_casing(work, sentence, i, lemma)
