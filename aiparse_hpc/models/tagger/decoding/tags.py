"""Choosing a token's tag among a few candidates: by the words, and then in context."""

from aiparse_hpc.compiled.casts import int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.models.tagger.decoding.features import (
    find_slots,
    score_candidates,
    sum_parts,
    update_tag,
    whole_slot,
)
from aiparse_hpc.models.tagger.decoding.workspace import NEVER, Sentence, Work
from aiparse_hpc.models.tagger.tagset import TAG_ATOMS, UNKNOWN
from aiparse_hpc.models.tagger.templates import (
    CONTEXT,
    WORDS,
)

_POS = TAG_ATOMS.index("pos")


@inner
def choose_by_words(work: Work, sentence: Sentence, i: int) -> None:
    """Find a token's candidates, choose one, and keep those that come close enough to it."""
    words, token = work.text.words, sentence.start + i
    word = work.text.types[token]
    first, count = words.tag_offsets[word], words.tag_offsets[word + 1] - words.tag_offsets[word]
    for k in range(count):
        work.candidates[i, k] = words.tags[first + k]
    work.counts[i], work.chosen[i] = count, work.candidates[i, 0]
    if count == 1 and not words.is_open[word]:
        return
    find_slots(work, sentence, i, int64(WORDS), int64(0))
    sum_parts(work, i, int64(WORDS))
    if words.is_open[word]:
        _add_guesses(work, token, i)
    score_candidates(work, i, int64(WORDS))
    least, kept = _choose_tag(work, token, i, int64(WORDS)) - work.search.beam, 0
    for k in range(work.counts[i]):
        if work.scores[k] >= least:
            work.candidates[i, kept] = work.candidates[i, k]
            work.word_scores[i, kept] = work.scores[k]
            kept += 1
    work.counts[i] = kept


@inner
def choose_in_context(work: Work, sentence: Sentence, i: int) -> None:
    find_slots(work, sentence, i, int64(CONTEXT), int64(0))
    sum_parts(work, i, int64(CONTEXT))
    score_candidates(work, i, int64(CONTEXT))
    for k in range(work.counts[i]):
        work.scores[k] = work.word_scores[i, k] + int(work.search.trust * work.scores[k])
    _choose_tag(work, sentence.start + i, i, int64(CONTEXT))


@inlined
def rival_of(work: Work, i: int) -> int:
    """Return the best tag of another part of speech than the chosen one, or -1 if none is close."""
    atoms, rival, rival_score, best = work.tags.atoms, -1, NEVER, NEVER
    for k in range(work.counts[i]):
        tag, score = work.candidates[i, k], work.scores[k]
        best = max(best, score)
        if score > rival_score and atoms[tag, _POS] != atoms[work.chosen[i], _POS]:
            rival, rival_score = tag, score
    return rival if best - rival_score < work.search.closeness else -1


@inlined
def cost_of(work: Work, token: int, tag: int) -> int:
    """The margin by which a tag must lose. It is 0 for a right one."""
    cost = 0
    for column in range(work.gold.values.shape[1]):
        value = work.gold.values[token, column]
        cost += work.practice.margins[column] * (
            value != UNKNOWN and value != work.tags.values[tag, column]
        )
    return cost


@inner
def _add_guesses(work: Work, token: int, i: int) -> None:
    """Add the tags that score best by their parts and their bias to the candidates.

    In training, the best of the right tags joins them if none is there.
    """
    tags, nodes, row = work.tags, work.node_scores, work.candidates[i]
    for node in range(uint64(1), uint64(len(nodes))):
        nodes[node] = nodes[uint64(tags.parents[node])] + work.part_scores[uint64(tags.parts[node])]
    seen = count = work.counts[i]
    # The bias is the first template. The guesses so far stand after the seen tags, best first.
    bias, least = work.slots[i, 0], NEVER
    for tag in range(len(tags.nodes)):
        score = (
            nodes[uint64(tags.nodes[tag])] + (bias >= 0) * work.table[whole_slot(work, bias, tag)]
        )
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
            least = work.scores[count - 1] if count == seen + work.search.guesses else NEVER
    work.counts[i] = count
    for k in range(count):
        if not len(work.gold.values) or not cost_of(work, token, row[k]):
            return
    best = NEVER
    for tag in range(len(tags.nodes)):
        if nodes[tags.nodes[tag]] > best and not cost_of(work, token, tag):
            best, row[count], work.counts[i] = nodes[tags.nodes[tag]], tag, count + 1


@inner
def _choose_tag(work: Work, token: int, i: int, group: int) -> int:
    """Choose by `work.scores`, and return the best. The groups up to `group` learn from it."""
    best = right_score = wrong_score = NEVER
    right = wrong = -1
    for k in range(work.counts[i]):
        tag, score = work.candidates[i, k], work.scores[k]
        cost = cost_of(work, token, tag)
        # Half of the margin lets mistakes through, so that later choices learn to live with them.
        if score + cost // 2 > best:
            best, work.chosen[i] = score + cost // 2, tag
        if not cost and score > right_score:
            right, right_score = tag, score
        if cost and score + cost > wrong_score:
            wrong, wrong_score = tag, score + cost
    if right >= 0 and wrong_score > right_score:
        update_tag(work, i, group, right, wrong, int64(0))
        update_tag(work, i, group, wrong, right, int64(1))
    return best
