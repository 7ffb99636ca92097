"""The structured perceptron's update (Collins 2002): features(gold tree) - features(found tree).

Parts that both trees have would cancel, so only the others are listed, and then hashed.
"""

import numpy as np

from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.features.keys import describe, find_slots
from aiparse_hpc.features.templates import BETWEEN, GRAND, GRAND_SIBLING, KINDS, LABELLED, SIBLING
from aiparse_hpc.models.sparse_perceptron.decoding.parts import (
    PartScorer,
    counts_between,
    label_offset,
    prepare,
)
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, LABEL, ArcGraph

# A part's four words come first, in the order of ROLES. `lowered` is 0 for a part of the gold tree
# and 1 for one of the found tree. `decoding.parts` explains the rest.
_FIELDS = "head child third grandparent side label kind sentence lowered by_length"
PART = np.dtype([(name, np.int64) for name in _FIELDS.split()])
# A tree's outline has a step for each word's attachment, then one to close each of its two sides.
STEPS_PER_WORD = 3


@inner
def list_parts(
    bounds: np.ndarray,
    sentences: np.ndarray,
    lengths: np.ndarray,
    gold: np.ndarray,
    found: np.ndarray,
    outlines: np.ndarray,
    parts: np.ndarray,
) -> int:
    """List the parts that only one of two trees has, as far as they fit, and count them.

    `gold` and `found` cover just the sentences named. If `found` is empty, all gold parts are
    listed. `outlines` is space for two trees' steps, and `bounds` tells which kinds of part have
    templates.
    """
    trees, done, used = 2 if len(found) else 1, 0, 0
    for k in range(len(sentences)):
        s, n = sentences[k], lengths[k]
        _outline(gold[done : done + n], s, outlines[0])
        if len(found):
            _outline(found[done : done + n], s, outlines[1])
        done += n
        for step in range(STEPS_PER_WORD, STEPS_PER_WORD * (n + 1)):
            used = _list_step(bounds, outlines, trees, step, parts, used)
    return used


@inner
def _outline(tree: np.ndarray, s: int, steps: np.ndarray) -> None:
    """Write down the steps that the tree of sentence s takes through its heads' automata."""
    n = len(tree)
    for word in range(n + 1):
        for side in range(2):
            closing = steps[STEPS_PER_WORD * word + 1 + side]
            closing.head, closing.child, closing.third = word, n + 1, n + 1
            closing.grandparent = tree[word - 1, HEAD] if word else n + 1
            closing.side, closing.sentence = side, s
    # Children are met from the inside outwards, so a side's closing step holds the last one met.
    for side in range(2):
        for turn in range(n):
            child = turn + 1 if side else n - turn
            head = tree[child - 1, HEAD]
            if (head < child) == side:
                closing = steps[STEPS_PER_WORD * child] = steps[STEPS_PER_WORD * head + 1 + side]
                attachment = steps[STEPS_PER_WORD * child]
                attachment.child, attachment.label = child, tree[child - 1, LABEL]
                closing.third = child


@inner
def _list_step(
    bounds: np.ndarray, outlines: np.ndarray, trees: int, step: int, parts: np.ndarray, used: int
) -> int:
    """Add the parts in which the trees differ at one step, and return the new count."""
    gold, found, is_closing = outlines[0, step], outlines[1, step], step % STEPS_PER_WORD != 0
    for kind in range(KINDS):
        has_sibling = (kind == SIBLING) | (kind == GRAND_SIBLING)
        differs = (trees == 1) | (gold.head != found.head)
        differs |= has_sibling & (gold.third != found.third)
        differs |= (kind >= GRAND) & (gold.grandparent != found.grandparent)
        differs |= (kind == LABELLED) & (gold.label != found.label)
        if not differs or bounds[kind] == bounds[kind + 1] or (is_closing and not has_sibling):
            continue
        for tree in range(trees):
            taken = outlines[tree, step]
            first, stop = taken.third, taken.third + 1
            if kind == BETWEEN:
                first, stop = min(taken.head, taken.child) + 1, max(taken.head, taken.child)
            for third in range(first, stop):
                if used < len(parts):
                    parts[used] = taken
                    parts[used].third, parts[used].kind, parts[used].lowered = third, kind, tree
                used += 1
    return used


@inner
def list_updates(
    scorer: PartScorer, graph: ArcGraph, parts: np.ndarray, updates: np.ndarray, ends: np.ndarray
) -> int:
    """List each part's updates, template by template, up to `updates[ends[part]]`. Count them.

    The parts are completed with what their features saw, which serves to name those.
    """
    features, space, used, n = scorer.features, scorer.space, 0, 0
    for k in range(len(parts)):
        part = parts[k]
        if k == 0 or part.sentence != parts[k - 1].sentence:
            n = describe(features, graph.text, graph.guide, part.sentence, space)
        kind, words = part.kind, (part.head, part.child, part.third, part.grandparent)
        if kind != BETWEEN or counts_between(scorer, part.third, min(part.head, part.child)):
            words, by_direction, by_length = prepare(scorer, n, kind, words, part.side)
            part.third, part.grandparent, part.by_length = words[2], words[3], by_length
            lowered, label = part.lowered, part.label + label_offset(part.head, part.child)
            for slot in space.slots[: find_slots(features, space, kind, words)]:
                if kind != LABELLED and features.by_length:
                    updates[uint64(used)] = 2 * (slot ^ by_length) + lowered
                    used += 1
                place = slot + label if kind == LABELLED else slot ^ by_direction
                updates[uint64(used)] = 2 * place + lowered
                used += 1
        ends[k] = used
    return used
