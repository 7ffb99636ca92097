"""The scores of the parts of a tree.

A part's words are (head, child, third, grandparent), where the third is the child's inner sibling
or a word between. Position n + 1 stands for none; as a child, it closes one side of a head.
"""

import numpy as np

from aiparse_hpc.compiled.casts import float32, int64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import WINDOW, add_window, prefetch
from aiparse_hpc.features.context import SAME_BEFORE
from aiparse_hpc.features.keys import SentenceSpace, Words, find_slots, write_slots
from aiparse_hpc.features.pairs import fill_offsets, fill_pair, length_class, neighbours
from aiparse_hpc.features.templates import (
    ARC,
    BETWEEN,
    GRAND,
    GRAND_SIBLING,
    LABELLED,
    SIBLING,
    Features,
)
from aiparse_hpc.models.sparse_perceptron.decoding.lookups import SLOTS, Lookups, close_part

# The columns of a tree. Labels are below WINDOW; they help to choose heads, and are then dropped.
HEAD, LABEL = 0, 1
DIRECTIONS = 4


@inlined
def prepare(
    features: Features, sentence: SentenceSpace, n: int, kind: int, words: Words, side: int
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
        other, rich = grand if kind == GRAND else near, kind <= features.last_rich
        fill_pair(sentence.atoms, sentence.places, other, child, rich, sentence.pair)
    by_length = (
        DIRECTIONS + 7 * direction + length_class(abs(near - (child if child <= n else head)))
    )
    return (head, child, third, grand), direction * features.by_length, by_length


@inlined
def add_part(
    table: np.ndarray,
    features: Features,
    sentence: SentenceSpace,
    lookups: Lookups,
    n: int,
    kind: int,
    words: Words,
    side: int,
    scores: np.ndarray,
    target: int,
) -> None:
    """Add a part's score to `scores.flat[target]`, by the time that the lookups are settled."""
    words, by_direction, by_length = prepare(features, sentence, n, kind, words, side)
    flips, at = (by_direction, by_length), lookups.used[SLOTS]
    count = write_slots(features, sentence, kind, words, flips, lookups.slots, at)
    if count:
        close_part(table, features.by_length, lookups, count, scores, target)


@inlined
def counts_between(features: Features, sentence: SentenceSpace, word: int, low: int) -> bool:
    return features.all_between or sentence.places[word, SAME_BEFORE] <= low


@inlined
def add_arc(
    table: np.ndarray,
    features: Features,
    sentence: SentenceSpace,
    lookups: Lookups,
    n: int,
    head: int,
    child: int,
    scores: np.ndarray,
    target: int,
) -> None:
    """`add_part` for an arc and the words between. `label_and_margin` completes its score."""
    side, low, bounds = int64(head < child), min(head, child), features.bounds
    add_part(table, features, sentence, lookups, n, ARC, (head, child, 0, 0), side, scores, target)
    _fetch_labels(table, features, sentence, head, child)
    if bounds[BETWEEN] < bounds[BETWEEN + 1]:
        for word in range(low + 1, max(head, child)):
            if counts_between(features, sentence, word, low):
                part = (head, child, word, 0)
                add_part(table, features, sentence, lookups, n, BETWEEN, part, side, scores, target)


@inlined
def label_and_margin(
    table: np.ndarray,
    features: Features,
    sentence: SentenceSpace,
    head: int,
    child: int,
    gold: np.ndarray,
    margin: int,
) -> float:
    """The best label's score for the arc last added. The `gold` tree's arcs lose `margin`."""
    total = 0
    if _label_templates(features):
        total = _best_label(table, features, sentence, head, child, gold, margin)[0]
        margin //= 2  # The other half goes to the gold label.
    return float32(total - margin if margin and gold[child - 1, HEAD] == head else total)


@inlined
def label_offset(head: int, child: int) -> int:
    """How far past a template's slot its weights for the labels start."""
    return WINDOW * (head < child)


@inlined
def _label_templates(features: Features) -> int:
    return features.bounds[LABELLED + 1] - features.bounds[LABELLED]


@inlined
def _fetch_labels(
    table: np.ndarray, features: Features, sentence: SentenceSpace, head: int, child: int
) -> None:
    """Prepare for `_best_label`. `sentence.pair` must describe the arc."""
    for slot in sentence.slots[0, : find_slots(features, sentence, LABELLED, (head, child, 0, 0))]:
        prefetch(table, slot + label_offset(head, child))
        prefetch(table, slot + label_offset(head, child) + WINDOW - 1)


@inner
def _best_label(
    table: np.ndarray,
    features: Features,
    sentence: SentenceSpace,
    head: int,
    child: int,
    gold: np.ndarray,
    margin: int,
) -> tuple[int, int]:
    """Its score and its number."""
    sums = sentence.by_label
    for label in range(WINDOW):
        sums[label] = 0
    for slot in sentence.slots[0, : _label_templates(features)]:
        add_window(sums, 0, table, slot + label_offset(head, child))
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
    sentence: SentenceSpace,
    gold: np.ndarray,
    margin: int,
    tree: np.ndarray,
) -> None:
    """In training, note the label under which each arc of the tree was scored."""
    if len(gold) and _label_templates(features):
        for child in range(1, len(tree) + 1):
            head = int64(tree[child - 1, HEAD])
            fill_pair(sentence.atoms, sentence.places, head, child, True, sentence.pair)
            _fetch_labels(table, features, sentence, head, child)
            tree[child - 1, LABEL] = _best_label(
                table, features, sentence, head, child, gold, margin
            )[1]
