"""The scores of the parts of a tree.

A part's words are (head, child, third, grandparent), where the third is the child's inner sibling
or a word between. Position n + 1 stands for none; as a child, it closes one side of a head.
"""

import numpy as np

from aiparse_hpc.compiled.casts import int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import WINDOW, add_window
from aiparse_hpc.dependency.context import SAME_BEFORE
from aiparse_hpc.dependency.keys import Sentence, slot_of
from aiparse_hpc.dependency.pairs import fill_offsets, fill_pair, length_class, neighbours
from aiparse_hpc.dependency.templates import (
    ARC,
    BETWEEN,
    GRAND,
    GRAND_SIBLING,
    LABELLED,
    SIBLING,
    Features,
)

Words = tuple[int, int, int, int]
# The columns of a tree. Labels are below WINDOW; they help to choose heads, and are then dropped.
HEAD, LABEL = 0, 1
DIRECTIONS = 4


@inlined
def prepare(
    features: Features, sentence: Sentence, n: int, kind: int, words: Words, side: int
) -> tuple[Words, int, int]:
    """Fill in the part's pair. Returns its words, and where in a cache line its two weights are."""
    head, child, third, grand = words
    near, direction = head, side
    if (kind == SIBLING or kind == GRAND_SIBLING) and third <= n:  # noqa: SIM109
        near = third
    if kind >= GRAND:
        direction += 2 * (grand < head)
    if kind == ARC and features.guided:
        third, grand = neighbours(sentence.places, n, head, child)
    if kind == BETWEEN:
        fill_offsets(head, third, child, sentence.pair)
    elif kind != GRAND_SIBLING:
        other = grand if kind == GRAND else near
        fill_pair(sentence.atoms, sentence.places, other, child, features.rich_pairs, sentence.pair)
    by_length = (
        DIRECTIONS + 7 * direction + length_class(abs(near - (child if child <= n else head)))
    )
    return (head, child, third, grand), uint64(direction), uint64(by_length)


@inlined
def part_score(
    table: np.ndarray,
    features: Features,
    sentence: Sentence,
    n: int,
    kind: int,
    words: Words,
    side: int,
) -> int:
    words, by_direction, by_length = prepare(features, sentence, n, kind, words, side)
    total = 0
    for t in range(features.bounds[kind], features.bounds[kind + 1]):
        slot = slot_of(features, sentence, t, kind, words)
        if features.by_length:
            total += table[slot ^ by_direction] + table[slot ^ by_length]
        else:
            total += table[slot]
    return total


@inlined
def counts_between(features: Features, sentence: Sentence, word: int, low: int) -> bool:
    return features.all_between or sentence.places[word, SAME_BEFORE] <= low


@inlined
def arc_score(
    table: np.ndarray,
    features: Features,
    sentence: Sentence,
    n: int,
    head: int,
    child: int,
    gold: np.ndarray,
    margin: int,
) -> int:
    """All that depends on one arc. The `gold` tree's arcs lose `margin`."""
    side, low, bounds = int64(head < child), min(head, child), features.bounds
    total = part_score(table, features, sentence, n, ARC, (head, child, 0, 0), side)
    if bounds[BETWEEN] < bounds[BETWEEN + 1]:
        for word in range(low + 1, max(head, child)):
            if counts_between(features, sentence, word, low):
                words = (head, child, word, 0)
                total += part_score(table, features, sentence, n, BETWEEN, words, side)
    if bounds[LABELLED] < bounds[LABELLED + 1]:
        total += _best_label(table, features, sentence, head, child, gold, margin)[0]
        margin //= 2  # The other half goes to the gold label.
    return total - margin if margin and gold[child - 1, HEAD] == head else total


@inlined
def label_slot(features: Features, sentence: Sentence, t: int, head: int, child: int) -> int:
    """Where template t's weights for the labels start."""
    slot = slot_of(features, sentence, t, ARC, (head, child, 0, 0))
    return int64(slot) + WINDOW * (head < child)


@inner
def _best_label(
    table: np.ndarray,
    features: Features,
    sentence: Sentence,
    head: int,
    child: int,
    gold: np.ndarray,
    margin: int,
) -> tuple[int, int]:
    """Its score and its number. `sentence.pair` must describe the arc."""
    sums = sentence.by_label
    for label in range(WINDOW):
        sums[label] = 0
    for t in range(features.bounds[LABELLED], features.bounds[LABELLED + 1]):
        add_window(sums, 0, table, label_slot(features, sentence, t, head, child))
    if margin and gold[child - 1, HEAD] == head:
        sums[gold[child - 1, LABEL]] -= margin // 2
    best = sums[0] * WINDOW
    for label in range(WINDOW):
        best = max(best, sums[label] * WINDOW + label)
    return best // WINDOW, best % WINDOW


@inner
def fill_labels(
    table: np.ndarray,
    features: Features,
    sentence: Sentence,
    gold: np.ndarray,
    margin: int,
    tree: np.ndarray,
) -> None:
    """In training, note the label under which each arc of the tree was scored."""
    if len(gold) and features.bounds[LABELLED] < features.bounds[LABELLED + 1]:
        for child in range(1, len(tree) + 1):
            head = int64(tree[child - 1, HEAD])
            fill_pair(sentence.atoms, sentence.places, head, child, True, sentence.pair)
            tree[child - 1, LABEL] = _best_label(
                table, features, sentence, head, child, gold, margin
            )[1]
