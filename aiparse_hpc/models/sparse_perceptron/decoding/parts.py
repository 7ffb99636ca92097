"""The scores of the parts of a tree (McDonald et al. 2005; Koo and Collins 2010).

    score(tree) = the sum of score(part) over its arcs, siblings, grandparents and grand-siblings
    score(part) = the sum over the templates of its kind of
                  table[slot ^ by_direction] + table[slot ^ by_length]

A template's slot is the hash of what it sees in the part. The two small numbers that are XORed with
it stand for the part's direction, and for its direction and length. Both weights thus lie in one
cache line. Without `features.by_length`, a template has the one weight `table[slot]`.

A part's words are (head, child, third, grandparent), where the third is the child's inner sibling
or a word between. In a sentence of n words, position n + 1 stands for none; as a child, it closes
one side of a head. Side 1 is the right.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.features.context import SAME_BEFORE
from aiparse_hpc.features.keys import SentenceSpace, Words, find_slots
from aiparse_hpc.features.pairs import LENGTHS, fill_offsets, fill_pair, length_class, neighbours
from aiparse_hpc.features.templates import (
    ARC,
    BETWEEN,
    GRAND,
    GRAND_SIBLING,
    LABELLED,
    SIBLING,
    Features,
)
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, LABEL

# A direction is the child's side, plus 2 if a grandparent precedes the head.
DIRECTIONS = 4
_LENGTH_CLASSES = len(LENGTHS)


class PartScorer(NamedTuple):
    """A model's weights and features, with the space in which one sentence is described."""

    table: np.ndarray
    features: Features
    space: SentenceSpace
    margin: int  # What a gold arc loses in training, so that it must win by as much.
    penalty: int  # In completing a tree, what an arc loses if the gold tree knows another head.


class TreeConstraints(NamedTuple):
    """What a decoder's heads must satisfy."""

    is_tree: bool  # If not, each word just takes its best head.
    projective: bool
    several_roots: bool


@inlined
def prepare(
    scorer: PartScorer, n: int, kind: int, words: Words, side: int
) -> tuple[Words, int, int]:
    """Describe the part's pair of words in the space, ready for hashing.

    Returns the words that the templates see, `by_direction` and `by_length`.
    """
    features, space = scorer.features, scorer.space
    head, child, third, grandparent = words
    has_sibling = (kind == SIBLING) | (kind == GRAND_SIBLING)
    near = third if has_sibling and third <= n else head
    direction = side + 2 * (kind >= GRAND and grandparent < head)
    if kind == ARC and features.guided:
        third, grandparent = neighbours(space.places, n, head, child)
    if kind == BETWEEN:
        fill_offsets(head, third, child, space.pair)
    elif kind != GRAND_SIBLING:
        other, rich = grandparent if kind == GRAND else near, kind <= features.last_rich
        fill_pair(space.atoms, space.places, other, child, rich, space.pair)
    length = length_class(abs(near - (child if child <= n else head)))
    by_length = DIRECTIONS + _LENGTH_CLASSES * direction + length
    return (head, child, third, grandparent), direction * features.by_length, by_length


@inlined
def part_score(scorer: PartScorer, n: int, kind: int, words: Words, side: int) -> int:
    """Sum the weights of one part's features."""
    table, slots, total = scorer.table, scorer.space.slots, 0
    words, by_direction, by_length = prepare(scorer, n, kind, words, side)
    for template in range(uint64(find_slots(scorer.features, scorer.space, kind, words))):
        total += table[slots[template] ^ uint64(by_direction)]
        if scorer.features.by_length:
            total += table[slots[template] ^ uint64(by_length)]
    return total


@inlined
def counts_between(scorer: PartScorer, word: int, low: int) -> bool:
    """Whether a word under an arc that starts at `low` makes a part. Mostly, one per tag does."""
    return scorer.features.all_between or scorer.space.places[word, SAME_BEFORE] <= low


@inlined
def arc_score(scorer: PartScorer, n: int, head: int, child: int, gold: np.ndarray) -> int:
    """Score an arc with the words between and its best label, less any margin or penalty."""
    side, low, bounds = int64(head < child), min(head, child), scorer.features.bounds
    total, margin = part_score(scorer, n, ARC, (head, child, 0, 0), side), scorer.margin
    if bounds[BETWEEN] < bounds[BETWEEN + 1]:
        for word in range(low + 1, max(head, child)):
            if counts_between(scorer, word, low):
                total += part_score(scorer, n, BETWEEN, (head, child, word, 0), side)
    if bounds[LABELLED] < bounds[LABELLED + 1]:
        total += best_label(scorer, head, child, gold)[0]
        margin //= 2  # The other half goes to the gold label.
    known = gold[child - 1, HEAD] if len(gold) else -1
    return total - (margin if known == head else scorer.penalty * (known >= 0))


@inlined
def label_offset(head: int, child: int) -> int:
    """How far past a template's slot its weights for the labels start."""
    return WINDOW * (head < child)


@inner
def best_label(scorer: PartScorer, head: int, child: int, gold: np.ndarray) -> tuple[int, int]:
    """Return the score and the number of an arc's best label. The space must describe its pair."""
    space, sums = scorer.space, scorer.space.by_label
    for label in range(WINDOW):
        sums[label] = 0
    for slot in space.slots[: find_slots(scorer.features, space, LABELLED, (head, child, 0, 0))]:
        first = uint64(slot + label_offset(head, child))
        # This loop is vectorised only if its length is no constant, and its index unsigned.
        for k in range(uint64(len(sums))):
            sums[k] += scorer.table[first + k]
    known = int64(gold[child - 1, LABEL]) if len(gold) else -1
    if known >= 0 and scorer.penalty:
        return int64(sums[known]), known
    if known >= 0 and gold[child - 1, HEAD] == head:
        sums[known] -= scorer.margin // 2
    # With the label in the low bits of its score, one maximum finds both.
    best = sums[0] * WINDOW
    for label in range(WINDOW):
        best = max(best, sums[label] * WINDOW + label)
    return best // WINDOW, best % WINDOW
