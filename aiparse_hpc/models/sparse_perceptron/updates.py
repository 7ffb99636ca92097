"""The updates that lead from one tree to another."""

import numpy as np

from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.features.atoms import HashedCorpus
from aiparse_hpc.features.keys import SentenceSpace, describe, find_slots
from aiparse_hpc.features.templates import (
    BETWEEN,
    GRAND,
    GRAND_SIBLING,
    KINDS,
    LABELLED,
    SIBLING,
    Features,
)
from aiparse_hpc.models.sparse_perceptron.decoding.parts import (
    HEAD,
    LABEL,
    counts_between,
    label_offset,
    prepare,
)

# The columns of a list of parts, after their four words. LOWERED is 1 or 0.
SIDE, PART_LABEL, KIND, SENTENCE, LOWERED, BY_LENGTH, PART_COLUMNS = range(4, 11)


@inner
def list_parts(
    bounds: np.ndarray,
    offsets: np.ndarray,
    sentences: np.ndarray,
    gold: np.ndarray,
    found: np.ndarray,
    outlines: np.ndarray,
    parts: np.ndarray,
) -> int:
    """List the parts that only one of two trees has, as far as they fit, and count them.

    `gold` covers the text, `found` only the sentences named. If it is empty, all gold parts count.
    """
    done = used = 0
    for s in sentences:
        n = offsets[s + 1] - offsets[s]
        _outline(gold[offsets[s] : offsets[s + 1]], outlines[0])
        if len(found):
            _outline(found[done : done + n], outlines[1])
        done += n
        for row in range(3, 3 * n + 3):
            used = _list_row(bounds, outlines, row, s, len(found) == 0, parts, used)
    return used


@inner
def _outline(tree: np.ndarray, rows: np.ndarray) -> None:
    """Three rows for each word: its attachment, and the closing of its two sides."""
    n = len(tree)
    for word in range(n + 1):
        for side in range(2):
            row = rows[3 * word + 1 + side]
            row[0], row[1], row[2], row[SIDE] = word, n + 1, n + 1, side
            row[3] = tree[word - 1, HEAD] if word else n + 1
    for side in range(2):
        for step in range(n):
            child = step + 1 if side else n - step
            head = tree[child - 1, HEAD]
            if (head < child) == side:
                row, closing = rows[3 * child], rows[3 * head + 1 + side]
                row[0], row[1], row[2], row[3] = head, child, closing[2], closing[3]
                row[SIDE], row[PART_LABEL] = side, tree[child - 1, LABEL]
                closing[2] = child


@inner
def _list_row(
    bounds: np.ndarray,
    outlines: np.ndarray,
    row: int,
    s: int,
    gold_only: bool,
    parts: np.ndarray,
    used: int,
) -> int:
    ours, theirs = outlines[0, row], outlines[1, row]
    for kind in range(KINDS):
        has_sibling = (kind == SIBLING) | (kind == GRAND_SIBLING)
        differs = gold_only | (ours[0] != theirs[0]) | has_sibling & (ours[2] != theirs[2])
        differs |= (kind >= GRAND) & (ours[3] != theirs[3])
        differs |= (kind == LABELLED) & (ours[PART_LABEL] != theirs[PART_LABEL])
        if not differs or bounds[kind] == bounds[kind + 1] or (row % 3 and not has_sibling):
            continue
        for tree in range(2 - gold_only):
            words = outlines[tree, row]
            low, high = words[2] - 1, words[2] + 1
            if kind == BETWEEN:
                low, high = min(words[0], words[1]), max(words[0], words[1])
            for third in range(low + 1, high):
                if used < len(parts):
                    part = parts[used]
                    for column in range(KIND):
                        part[column] = words[column]
                    part[2], part[KIND], part[SENTENCE], part[LOWERED] = third, kind, s, tree
                used += 1
    return used


@inner
def list_updates(
    features: Features,
    text: HashedCorpus,
    guide: np.ndarray,
    parts: np.ndarray,
    sentence: SentenceSpace,
    updates: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Each part's updates, template by template, up to `updates[ends[part]]`.

    The parts are completed with what their features saw, which serves to name those.
    """
    used = n = 0
    for k in range(len(parts)):
        part = parts[k]
        if k == 0 or part[SENTENCE] != parts[k - 1, SENTENCE]:
            n = describe(features, text, guide, part[SENTENCE], sentence)
        kind, words = part[KIND], (part[0], part[1], part[2], part[3])
        if kind != BETWEEN or counts_between(features, sentence, part[2], min(part[0], part[1])):
            words, by_direction, by_length = prepare(features, sentence, n, kind, words, part[SIDE])
            part[2], part[3], part[BY_LENGTH] = words[2], words[3], by_length
            lowered, label = part[LOWERED], part[PART_LABEL] + label_offset(words[0], words[1])
            for slot in sentence.slots[0, : find_slots(features, sentence, kind, words)]:
                if kind != LABELLED and features.by_length:
                    updates[uint64(used)] = 2 * (slot ^ by_length) + lowered
                    used += 1
                place = slot + label if kind == LABELLED else slot ^ by_direction
                updates[uint64(used)] = 2 * place + lowered
                used += 1
        ends[k] = used
