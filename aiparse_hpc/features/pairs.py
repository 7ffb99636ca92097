"""The properties of a pair of words that a template may join with their atoms.

Model files depend on these definitions: add new ones, but never change one.
"""

import numpy as np

from aiparse_hpc.compiled.casts import uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.features.context import (
    ATOMS,
    BRACKET_BITS,
    CONJUNCTION_BITS,
    COUNTS,
    FIRST_CHILD,
    GUIDE,
    NEXT_SIBLING,
    PUNCTUATION_BITS,
    REACH,
    SAME_AFTER,
    SAME_BEFORE,
    VERB_BITS,
)
from aiparse_hpc.features.hashed_corpus import ABSENT, CASE

# The first, which is always 0, serves templates without one. Values with several decimal digits
# hold one fact in each.
PAIRS = [
    *("", "distance", "offsets", "head_rank", "ranks", "separators"),
    *("side", "length", "verbs", "punctuation", "brackets", "agreement", "likeness", "guide"),
]
_DISTANCE, _OFFSETS, _HEAD_RANK, _RANKS, _SEPARATORS, CHEAP_PAIRS = range(1, 7)
_SIDE, _LENGTH, _VERBS, _PUNCTUATION, _BRACKETS, _AGREEMENT, _LIKENESS, _GUIDE = range(6, 14)
# What the proposed head is to the child in the guiding tree.
KINSHIPS = ("none", "head", "dependent", "grandparent", "sibling", "uncle", "great-grandparent")
_NO_KIN, _HEAD, _DEPENDENT, _GRANDPARENT, _SIBLING, _UNCLE, _GREAT_GRANDPARENT = range(7)
LENGTHS = ("1", "2", "3", "4", "5-6", "7-10", "11+")
# `agreement` compares case, number, gender and person, and `likeness` these atoms.
_ALIKE = tuple(map(ATOMS.index, ("lemma", "fine", "outline", "suffix2", "marker")))


@inlined
def length_class(length: int) -> int:
    """Return the index in LENGTHS of an arc's length."""
    return min(max(length, 1), 5) - 1 + (length > 6) + (length > 10)


@inlined
def fill_pair(
    atoms: np.ndarray, places: np.ndarray, head: int, child: int, rich: bool, pair: np.ndarray
) -> None:
    """Put the PAIRS of two words in `pair`: all if `rich`, and otherwise the first CHEAP_PAIRS."""
    low, high = min(head, child), max(head, child)
    counts = places[uint64(high - 1), COUNTS] - places[uint64(low), COUNTS]
    verbs, marks = min(counts >> VERB_BITS & 0xFFFF, 2), min(counts >> PUNCTUATION_BITS & 0xFFFF, 3)
    # How many words between the two have the head's tag, and how many the child's, up to 2.
    like_head = like_child = 0
    for nearest in range(2):
        rightward = uint64(nearest + SAME_AFTER)
        after = low < places[uint64(low), rightward] < high
        before = places[uint64(high), uint64(nearest + SAME_BEFORE)] > low
        like_head += after if head < child else before
        like_child += before if head < child else after
    pair[_DISTANCE], pair[_HEAD_RANK] = child - head, like_head
    pair[_RANKS] = 10 * like_head + like_child
    pair[_SEPARATORS] = 100 * verbs + 10 * marks + min(counts >> CONJUNCTION_BITS & 0xFFFF, 2)
    if rich:
        pair[_VERBS], pair[_PUNCTUATION] = verbs, marks
        # The brackets between the two words are none, odd or even.
        pair[_BRACKETS] = 2 - (counts >> BRACKET_BITS) % 2 if counts >> BRACKET_BITS else 0
        _fill_rich(atoms, places, head, child, pair)


@inner
def _fill_rich(
    atoms: np.ndarray, places: np.ndarray, head: int, child: int, pair: np.ndarray
) -> None:
    """Fill in the PAIRS that compare the two words' atoms or their places in the guiding tree."""
    ours, theirs = atoms[head + REACH], atoms[child + REACH]
    agreement = likeness = 0
    for column in range(CASE, CASE + 4):
        known = (ours[column] != ABSENT) & (theirs[column] != ABSENT)
        agreement = 10 * agreement + known * (1 + (ours[column] == theirs[column]))
    for column in _ALIKE:
        likeness = 10 * likeness + (ours[column] == theirs[column])
    parent, above_head = places[child, GUIDE], places[head, GUIDE]
    grandparent = places[parent, GUIDE]
    kinship = _GREAT_GRANDPARENT if places[grandparent, GUIDE] == head else _NO_KIN
    kinship = _UNCLE if above_head == grandparent else kinship
    kinship = _SIBLING if above_head == parent else kinship
    kinship = _GRANDPARENT if grandparent == head else kinship
    kinship = _DEPENDENT if above_head == child else kinship
    pair[_GUIDE] = _HEAD if parent == head else kinship
    pair[_SIDE], pair[_AGREEMENT], pair[_LIKENESS] = head < child, agreement, likeness
    pair[_LENGTH] = 10 * (head < child) + length_class(abs(head - child))


@inlined
def fill_offsets(head: int, between: int, child: int, pair: np.ndarray) -> None:
    """Pack the distances from the head to a word between, and from there to the child."""
    pair[_OFFSETS] = ((between - head) << 16) + (child - between & 0xFFFF)


@inlined
def neighbours(places: np.ndarray, n: int, head: int, child: int) -> tuple[int, int]:
    """Return the head's dependents in the guiding tree next to the child: inner, then outer."""
    left, right = n + 1, places[head, FIRST_CHILD]
    while right <= child:
        left = right if right < child else left
        right = places[right, NEXT_SIBLING]
    if head < child:
        return left if left > head else n + 1, right
    return right if right < head else n + 1, left
