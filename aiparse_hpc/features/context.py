"""What templates can see of a sentence: its words' atoms, and their places in a guiding tree.

Positions count from 1, and the root is 0. `atoms` is (n + 2 + 2 * REACH, ATOMS) for n words, and
`places` is (n + 2, PLACES).

Model files depend on these definitions: add new ones, but never change one.
"""

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.features.hashed_corpus import (
    ABSENT,
    AUXILIARY,
    BRACKET,
    CONJUNCTION,
    FINE,
    LEMMA,
    MARKER,
    PUNCTUATION,
    TAG,
    VERB,
    WORD,
    WORD_ATOMS,
    hashed,
)

# From the guiding tree: a word's outermost dependents, its function words, its head, the tags
# around its subtree, and the sets of its dependents' tags.
TREE_ATOMS = [
    *("first", "first_tag", "last", "last_tag", "conjunction", "marker", "auxiliary"),
    *("above", "above_tag", "before", "after", "left_tags", "right_tags"),
]
ATOMS = [*WORD_ATOMS, *TREE_ATOMS, "position", "one"]
_FIRST, _FIRST_TAG, _LAST, _LAST_TAG, _FUNCTION_WORDS = map(ATOMS.index, TREE_ATOMS[:5])
_ABOVE, _ABOVE_TAG, _BEFORE, _AFTER, _LEFT_TAGS, _RIGHT_TAGS = map(ATOMS.index, TREE_ATOMS[7:])
_POSITION, _ONE = ATOMS.index("position"), ATOMS.index("one")
# Position p is row p + REACH of the atoms. Position n + 1 also stands for "no such word".
REACH = 2
OUTSIDE = ("<start>", "<root>", "<none>")
_START, _ROOT, _END = map(hashed, OUTSIDE)

# The columns of `places`. SAME_BEFORE and SAME_AFTER start two each, for the nearest words with
# the same tag. GUIDE is the head in the guiding tree.
PLACES = 9
SAME_BEFORE, SAME_AFTER, COUNTS, GUIDE, FIRST_CHILD, NEXT_SIBLING, _LAST_CHILD = 0, 2, 4, 5, 6, 7, 8
# COUNTS packs the numbers of four word classes so far into 16 bits each, from these bits on. One
# subtraction then counts all four between two words.
VERB_BITS, PUNCTUATION_BITS, CONJUNCTION_BITS, BRACKET_BITS = 0, 16, 32, 48
_COUNTED = np.zeros(BRACKET + 1, np.int64)
_COUNTED[[VERB, PUNCTUATION, CONJUNCTION, BRACKET]] = np.left_shift(
    1, [VERB_BITS, PUNCTUATION_BITS, CONJUNCTION_BITS, BRACKET_BITS]
)
# A set of tags is one atom, with a bit for each tag's hash modulo this prime.
_TAG_BITS = 31


@inner
def fill_words(
    words: np.ndarray, classes: np.ndarray, atoms: np.ndarray, places: np.ndarray
) -> None:
    """Fill `atoms` and `places` from a sentence's words, as if it had no guiding tree."""
    n = len(words)
    for row in range(n + 2 + 2 * REACH):
        position = row - REACH
        outside = _START if position < 0 else _ROOT if position == 0 else _END
        for column in range(_POSITION):
            atoms[row, column] = ABSENT if 0 < position <= n else outside
        atoms[row, _POSITION], atoms[row, _ONE] = position, 1
    for p in range(n + 2):
        for column in range(PLACES):
            places[p, column] = n + 1 if GUIDE <= column <= NEXT_SIBLING else 0
    for p in range(1, n + 1):
        for column in range(words.shape[1]):
            atoms[p + REACH, column] = words[p - 1, column]
        places[p, COUNTS] = places[p - 1, COUNTS] + _COUNTED[classes[p - 1]]
        same = p - 1
        while same and words[same - 1, TAG] != words[p - 1, TAG]:
            same -= 1
        earlier = places[same, SAME_BEFORE]
        places[p, SAME_BEFORE], places[p, SAME_BEFORE + 1] = same, earlier
        if same:
            places[same, SAME_AFTER] = p
        if earlier:
            places[earlier, SAME_AFTER + 1] = p


@inner
def fill_tree(
    heads: np.ndarray, classes: np.ndarray, atoms: np.ndarray, places: np.ndarray
) -> None:
    """Add the guiding tree `heads`, and its TREE_ATOMS, to what `fill_words` has left.

    A word whose head is unknown, and so negative, stays unattached.
    """
    n = len(heads)
    for p in range(n + 1):
        atoms[p + REACH, _LEFT_TAGS] = atoms[p + REACH, _RIGHT_TAGS] = 0
    for p in range(1, n + 1):
        head, row = heads[p - 1], p + REACH
        if head < 0:
            continue
        above, word, tag = head + REACH, atoms[row, WORD], atoms[row, TAG]
        previous = places[head, _LAST_CHILD]
        places[previous if previous else head, NEXT_SIBLING if previous else FIRST_CHILD] = p
        places[p, GUIDE], places[head, _LAST_CHILD] = head, p
        atoms[row, _ABOVE], atoms[row, _ABOVE_TAG] = atoms[above, LEMMA], atoms[above, TAG]
        atoms[above, _LEFT_TAGS if p < head else _RIGHT_TAGS] |= 1 << tag % _TAG_BITS
        if p > head:
            atoms[above, _LAST], atoms[above, _LAST_TAG] = word, tag
        elif not previous:
            atoms[above, _FIRST], atoms[above, _FIRST_TAG] = word, tag
        kind = classes[p - 1]
        column = _FUNCTION_WORDS + kind - CONJUNCTION
        if kind in (CONJUNCTION, MARKER, AUXILIARY) and atoms[above, column] == ABSENT:
            atoms[above, column] = atoms[row, LEMMA] if kind == AUXILIARY else word
    # The outermost dependents lead to the two ends of a subtree.
    for p in range(1, n + 1):
        left = right = p
        while places[left, FIRST_CHILD] < left:
            left = places[left, FIRST_CHILD]
        while places[right, _LAST_CHILD] > right:
            right = places[right, _LAST_CHILD]
        atoms[p + REACH, _BEFORE] = atoms[left - 1 + REACH, FINE]
        atoms[p + REACH, _AFTER] = atoms[right + 1 + REACH, FINE]
