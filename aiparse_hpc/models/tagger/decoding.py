"""Tagging a sentence, and listing the updates for its mistakes.

    score(tag) = sum over the token's features f of
                 (sum over the tag's parts p of table[slot(f) + p]  +  table[slot(f) + whole(tag)])

1. The features of the words alone leave each token a few candidate tags, and make a first choice.
2. A second choice, from left to right, adds features of the other tokens' present tags.
3. The edits that fit a word are ranked given its tag (Müller et al. 2015), and so are the casings.

In training, each choice must prefer a right candidate to every wrong one by a margin. A candidate
is right if it agrees with all that is known of the token, so a missing value teaches nothing.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import WINDOW, prefetch, whole_windows
from aiparse_hpc.corpus.corpus import offsets_of
from aiparse_hpc.features.lemmas import CASINGS
from aiparse_hpc.models.tagger.lexicon import CASED_ATOMS, MOST_SEEN, WORD_ATOMS, Words
from aiparse_hpc.models.tagger.tagset import MOST_PARTS, TAG_ATOMS, UNKNOWN, Tags
from aiparse_hpc.models.tagger.templates import (
    CASING,
    CONTEXT,
    EDITS,
    OF_LEMMA,
    OF_NEAREST_TAG,
    OF_NEAREST_WORD,
    OF_TAG,
    OF_WORD,
    WORDS,
    Templates,
)

_CASED, _CASINGS = len(CASED_ATOMS), len(CASINGS)
_LOWER, _POS = WORD_ATOMS.index("lower"), TAG_ATOMS.index("pos")
# The values of an atom past the end of a sentence, and of one that a sentence in one case lacks.
_OUTSIDE, _CASELESS = 1, 2
# How far the search for the nearest tag with an atom goes.
_REACH = 8
_MIXER, _NEVER = np.uint64(0x9E3779B97F4A7C15), -(1 << 30)
# The columns of a token's analysis. A rival is a tag's number plus 1, or 0 for none.
TAG, EDIT, CASE, RIVAL = range(4)


class Text(NamedTuple):
    """Sentences as the kernels read them. `types` gives each token's row in `words`."""

    offsets: np.ndarray
    is_caseless: np.ndarray
    types: np.ndarray
    classes: np.ndarray
    words: Words


class Search(NamedTuple):
    """How widely to look. Scores are in the table's units."""

    # So many tags that a rare word was never seen with are among its candidates.
    guesses: int
    # A candidate goes on to the second choice if its first score is so close to the best.
    beam: int
    # How much the neighbours' tags count. They are wrong more often in new text than in training.
    trust: float
    # A rival counts if its last score is so close to the best.
    closeness: int


class Gold(NamedTuple):
    """What is right, by token. Without tokens it asks for tagging alone."""

    # Rows like those of `Tags.values`, with UNKNOWN where a value is not given.
    values: np.ndarray = np.zeros((0, 0), np.int32)
    # The lemma's atom, and a bit for each casing that gives it. Both are 0 if it is not given.
    lemmas: np.ndarray = np.zeros(0, np.uint32)
    casings: np.ndarray = np.zeros(0, np.uint8)


class Practice(NamedTuple):
    """How training makes the task harder than it will be."""

    # The lead that a right tag needs for each of the rival's wrong columns, and that of a lemma.
    margins: np.ndarray = np.zeros(0, np.int64)
    lemma_margin: int = 0
    # The shares of features that are left out, and of sentences whose case is hidden.
    dropout: float = 0.0
    case_dropout: float = 0.0
    seed: int = 0


class _Sentence(NamedTuple):
    start: int
    length: int
    is_caseless: bool


class _Work(NamedTuple):
    """The model and the space for one sentence. Rows are by position in the sentence."""

    table: np.ndarray
    mask: int
    templates: Templates
    tags: Tags
    search: Search
    has_lemmas: bool
    text: Text
    gold: Gold
    practice: Practice
    # Each token's features by template, with -1 for none, and its candidates with their scores.
    slots: np.ndarray
    candidates: np.ndarray
    counts: np.ndarray
    word_scores: np.ndarray
    chosen: np.ndarray
    # For one token at a time.
    scores: np.ndarray
    part_scores: np.ndarray
    node_scores: np.ndarray
    updates: np.ndarray
    # How many updates there are, even if they do not fit, and how many tags were wrong.
    tally: np.ndarray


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
    work = _Work(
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
        return analyse(
            table,
            templates,
            tags,
            has_lemmas,
            text,
            sentences,
            search,
            gold,
            practice,
            count // tokens + 1,
        )
    return found, work.updates[:count], wrong


@inner
def _analyse(
    work: _Work,
    sentences: np.ndarray,
    places: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill the rows of `found`, in which sentence `sentences[n]` starts at `places[n]`."""
    for number, s in enumerate(sentences):
        start, length = work.text.offsets[s], work.text.offsets[s + 1] - work.text.offsets[s]
        lot = _mixed(uint64(work.practice.seed), uint64(s))
        is_hidden = _happens(lot, work.practice.case_dropout)
        sentence = _Sentence(start, length, work.text.is_caseless[s] or is_hidden)
        for i in range(length):
            _choose_by_words(work, sentence, i)
        for i in range(length):
            if work.counts[i] > 1:
                _choose_in_context(work, sentence, i)
                found[places[number] + i, RIVAL] = _rival(work, i) + 1
        for i in range(length):
            row = places[number] + i
            found[row, TAG] = work.chosen[i]
            if len(work.gold.values):
                work.tally[1] += _cost(work, start + i, work.chosen[i]) > 0
            if work.has_lemmas:
                lemma = _choose_lemma(work, sentence, i)
                found[row, EDIT] = work.text.words.edits[lemma]
                found[row, CASE] = _choose_casing(work, sentence, i, lemma)


@inlined
def _mixed(seed: int, number: int) -> int:
    key = (seed * _MIXER ^ number) * _MIXER
    return key ^ (key >> uint64(32))


@inlined
def _happens(key: int, chance: float) -> bool:
    """Draw a lot from a hash, so that it is the same on any rank."""
    return int64(key * _MIXER >> uint64(40)) < int64(chance * (1 << 24))


@inner
def _find_slots(work: _Work, sentence: _Sentence, i: int, group: int, lemma: int) -> None:
    """Set `work.slots[i]` for one group of templates. `lemma` is a row of `lemma_atoms`."""
    templates, text, (start, length, is_caseless) = work.templates, work.text, sentence
    tag_atoms, chosen, terms = work.tags.atoms, work.chosen, templates.terms
    noise = _mixed(uint64(work.practice.seed), uint64(start + i))
    for template in range(uint64(templates.groups[group]), uint64(templates.groups[group + 1])):
        key, first = uint64(templates.salts[template]), uint64(templates.term_offsets[template])
        is_absent = _happens(noise ^ key, work.practice.dropout)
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
def _whole(work: _Work, slot: int, tag: int) -> int:
    """Where a feature's weight for a whole tag lies: after its parts', wrapping round the table."""
    return uint64((slot + MOST_PARTS + tag) & work.mask)


@inner
def _sum_parts(work: _Work, i: int, group: int) -> None:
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
def _score_candidates(work: _Work, i: int, group: int) -> None:
    """Set `work.scores` to what one group's features give, once `_sum_parts` has summed them."""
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
                work.scores[k] += work.table[_whole(work, slot, work.candidates[i, k])]


@inlined
def _cost(work: _Work, token: int, tag: int) -> int:
    """The margin by which a tag must lose. It is 0 for a right one."""
    cost = 0
    for column in range(work.gold.values.shape[1]):
        value = work.gold.values[token, column]
        cost += work.practice.margins[column] * (
            value != UNKNOWN and value != work.tags.values[tag, column]
        )
    return cost


@inner
def _add_guesses(work: _Work, token: int, i: int) -> None:
    """Add the tags that score best by their parts and their bias to the candidates.

    In training, the best of the right tags joins them if none is there.
    """
    tags, nodes, row = work.tags, work.node_scores, work.candidates[i]
    for node in range(uint64(1), uint64(len(nodes))):
        nodes[node] = nodes[uint64(tags.parents[node])] + work.part_scores[uint64(tags.parts[node])]
    seen = count = work.counts[i]
    # The bias is the first template. The guesses so far stand after the seen tags, best first.
    bias, least = work.slots[i, 0], _NEVER
    for tag in range(len(tags.nodes)):
        score = nodes[uint64(tags.nodes[tag])] + (bias >= 0) * work.table[_whole(work, bias, tag)]
        if score <= least:
            continue
        is_new = True
        for k in range(seen):
            is_new &= row[k] != tag
        if is_new:
            k = min(count, seen + work.search.guesses - 1)
            count = k + 1
            while k > seen and work.scores[k - 1] < score:
                row[k], work.scores[k] = row[k - 1], work.scores[k - 1]
                k -= 1
            row[k], work.scores[k] = tag, score
            least = work.scores[count - 1] if count == seen + work.search.guesses else _NEVER
    work.counts[i] = count
    for k in range(count):
        if not len(work.gold.values) or not _cost(work, token, row[k]):
            return
    best = _NEVER
    for tag in range(len(tags.nodes)):
        if nodes[tags.nodes[tag]] > best and not _cost(work, token, tag):
            best, row[count], work.counts[i] = nodes[tags.nodes[tag]], tag, count + 1


@inner
def _choose_by_words(work: _Work, sentence: _Sentence, i: int) -> None:
    """Find a token's candidates, choose one, and keep those that come close enough to it."""
    words, token = work.text.words, sentence.start + i
    word = work.text.types[token]
    first, count = words.tag_offsets[word], words.tag_offsets[word + 1] - words.tag_offsets[word]
    for k in range(count):
        work.candidates[i, k] = words.tags[first + k]
    work.counts[i], work.chosen[i] = count, work.candidates[i, 0]
    if count == 1 and not words.is_open[word]:
        return
    _find_slots(work, sentence, i, int64(WORDS), int64(0))
    _sum_parts(work, i, int64(WORDS))
    if words.is_open[word]:
        _add_guesses(work, token, i)
    _score_candidates(work, i, int64(WORDS))
    least, kept = _choose_tag(work, token, i, int64(WORDS)) - work.search.beam, 0
    for k in range(work.counts[i]):
        if work.scores[k] >= least:
            work.candidates[i, kept] = work.candidates[i, k]
            work.word_scores[i, kept] = work.scores[k]
            kept += 1
    work.counts[i] = kept


@inner
def _choose_in_context(work: _Work, sentence: _Sentence, i: int) -> None:
    _find_slots(work, sentence, i, int64(CONTEXT), int64(0))
    _sum_parts(work, i, int64(CONTEXT))
    _score_candidates(work, i, int64(CONTEXT))
    for k in range(work.counts[i]):
        work.scores[k] = work.word_scores[i, k] + int(work.search.trust * work.scores[k])
    _choose_tag(work, sentence.start + i, i, int64(CONTEXT))


@inlined
def _rival(work: _Work, i: int) -> int:
    """Return the best tag of another part of speech than the chosen one, or -1 if none is close."""
    atoms, rival, rival_score, best = work.tags.atoms, -1, _NEVER, _NEVER
    for k in range(work.counts[i]):
        tag, score = work.candidates[i, k], work.scores[k]
        best = max(best, score)
        if score > rival_score and atoms[tag, _POS] != atoms[work.chosen[i], _POS]:
            rival, rival_score = tag, score
    return rival if best - rival_score < work.search.closeness else -1


@inner
def _choose_tag(work: _Work, token: int, i: int, group: int) -> int:
    """Choose by `work.scores`, and return the best. The groups up to `group` learn from it."""
    best = right_score = wrong_score = _NEVER
    right = wrong = -1
    for k in range(work.counts[i]):
        tag, score = work.candidates[i, k], work.scores[k]
        cost = _cost(work, token, tag)
        # Half of the margin lets mistakes through, so that later choices learn to live with them.
        if score + cost // 2 > best:
            best, work.chosen[i] = score + cost // 2, tag
        if not cost and score > right_score:
            right, right_score = tag, score
        if cost and score + cost > wrong_score:
            wrong, wrong_score = tag, score + cost
    if right >= 0 and wrong_score > right_score:
        _update_tag(work, i, group, right, wrong, int64(0))
        _update_tag(work, i, group, wrong, right, int64(1))
    return best


@inlined
def _update(work: _Work, slot: int, lowers: int) -> None:
    if work.tally[0] < len(work.updates):
        work.updates[work.tally[0]] = 2 * int64(slot) + lowers
    work.tally[0] += 1


@inner
def _update_tag(work: _Work, i: int, group: int, tag: int, rival: int, lowers: int) -> None:
    """Raise or lower the weights of a tag, but not those of the parts that its rival shares."""
    tags, end = work.tags, work.templates.groups[group + 1]
    for template in range(end):
        slot = work.slots[i, template]
        if work.templates.is_whole[template] and slot >= 0:
            _update(work, _whole(work, slot, tag), lowers)
    node = tags.nodes[tag]
    while node:
        other = tags.nodes[rival]
        while other and tags.parts[other] != tags.parts[node]:
            other = tags.parents[other]
        if not other:
            _update_group(work, i, int64(0), end, int64(tags.parts[node]), lowers)
        node = tags.parents[node]


@inlined
def _update_group(work: _Work, i: int, first: int, end: int, shift: int, lowers: int) -> None:
    for template in range(first, end):
        slot = work.slots[i, template]
        if slot >= 0:
            _update(work, slot + shift, lowers)


@inlined
def _group_score(work: _Work, i: int, group: int, shift: int) -> int:
    score = 0
    for template in range(work.templates.groups[group], work.templates.groups[group + 1]):
        slot = work.slots[i, template]
        if slot >= 0:
            score += work.table[uint64(slot + shift)]
    return score


@inner
def _choose_lemma(work: _Work, sentence: _Sentence, i: int) -> int:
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
    right_score = wrong_score = _NEVER
    for lemma in range(first, end):
        _find_slots(work, sentence, i, int64(EDITS), lemma)
        score = _group_score(work, i, int64(EDITS), int64(0))
        if gold and words.lemma_atoms[lemma, 0] == gold:
            if score > right_score:
                right, right_score = lemma, score
        elif score > wrong_score:
            wrong, wrong_score = lemma, score
    if right >= 0 and wrong_score + work.practice.lemma_margin > right_score:
        for lowers, lemma in enumerate((right, wrong)):
            _find_slots(work, sentence, i, int64(EDITS), lemma)
            _update_group(work, i, groups[EDITS], groups[EDITS + 1], int64(0), lowers)
    return right if right >= 0 else wrong


@inner
def _choose_casing(work: _Work, sentence: _Sentence, i: int, lemma: int) -> int:
    """Return the best casing. A feature's weights for the casings lie side by side."""
    _find_slots(work, sentence, i, int64(CASING), lemma)
    gold = work.gold.casings[sentence.start + i] if len(work.gold.casings) else 0
    right = wrong = -1
    right_score = wrong_score = _NEVER
    for casing in range(_CASINGS):
        score = _group_score(work, i, int64(CASING), casing)
        if gold >> casing & 1:
            if score > right_score:
                right, right_score = casing, score
        elif score > wrong_score:
            wrong, wrong_score = casing, score
    if right >= 0 and wrong_score + work.practice.lemma_margin > right_score:
        groups = work.templates.groups
        for lowers, casing in enumerate((right, wrong)):
            _update_group(work, i, groups[CASING], groups[CASING + 1], casing, lowers)
    return right if right >= 0 else wrong
