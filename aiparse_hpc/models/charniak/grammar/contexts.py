"""The values of the conditioning variables. Counting and parsing both take them from here.

`children` are the labels of one phrase's children, and `head` is the position of its head child.
Where a label or a word does not exist, the value is the root's label or the vocabulary's size.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.models.charniak.grammar import variables as at
from aiparse_hpc.models.charniak.grammar.inventory import Inventory
from aiparse_hpc.models.charniak.grammar.labels import (
    CLOSING_QUOTE,
    COLON,
    COMMA,
    FINAL,
    OPENING_QUOTE,
)

_CONJUNCTIONS = ("CC", "CONJP", "CCONJ", "CONJ", "KON")
_PLAIN, _COORDINATED, _APPOSED = range(3)


class Symbols(NamedTuple):
    """What the kernels need to know of an inventory."""

    classes: np.ndarray  # By label, as in `labels`.
    joins: np.ndarray  # Whether a label can stand between conjuncts.
    preference: np.ndarray  # The head rules.
    tags: int  # The labels below this are tags.
    root: int
    no_word: int


def symbols_of(inventory: Inventory) -> Symbols:
    labels = inventory.labels
    return Symbols(
        classes=labels.classes,
        joins=np.isin(labels.classes, [COMMA, COLON]) | np.isin(labels.names, _CONJUNCTIONS),
        preference=inventory.preference,
        tags=labels.tags,
        root=len(labels.names) - 1,
        no_word=len(inventory.vocabulary.words),
    )


@inner
def root_context(symbols: Symbols, row: np.ndarray) -> None:
    """Fill `row` with the context of the root, which has nothing around it."""
    for column in range(at.COLUMNS):
        row[column] = symbols.root
    row[at.PARENT_WORD] = row[at.GRANDPARENT_WORD] = symbols.no_word
    row[at.CONSTANT] = 0
    row[at.ENDS_CLAUSE] = 1


@inner
def child_context(
    symbols: Symbols, parent: np.ndarray, children: np.ndarray, child: int, row: np.ndarray
) -> None:
    """Fill `row` with a child's context. It has the parent's head until it draws its own."""
    label = parent[at.LABEL]
    row[at.LABEL], row[at.PARENT], row[at.GRANDPARENT] = children[child], label, parent[at.PARENT]
    kind = _kind(symbols, label, children) if children[child] == label else _PLAIN
    row[at.PARENT_KIND] = label + kind * (symbols.root + 1)
    row[at.TAG] = row[at.PARENT_TAG] = parent[at.TAG]
    row[at.WORD] = row[at.PARENT_WORD] = parent[at.WORD]
    row[at.GRANDPARENT_TAG] = parent[at.PARENT_TAG]
    row[at.GRANDPARENT_WORD] = parent[at.PARENT_WORD]
    row[at.BEFORE] = children[child - 1] if child else symbols.root
    ends = _ends_clause(symbols, parent, children, child)
    row[at.ENDS_CLAUSE] = ends
    row[at.GRANDPARENT_AND_END] = 2 * row[at.GRANDPARENT] + ends
    row[at.PARENT_TAG_AND_END] = 2 * row[at.PARENT_TAG] + ends
    row[at.CONSTANT] = 0


@inlined
def _kind(symbols: Symbols, label: int, children: np.ndarray) -> int:
    """Tell whether a phrase's children with its own label are apposed, coordinated or neither."""
    alike, joined, conjoined = 0, False, False
    for position in range(len(children)):
        alike += children[position] == label
        if position and symbols.joins[children[position]]:
            joined = True
            conjoined |= symbols.classes[children[position]] < FINAL
    if alike == 2 and not conjoined:
        return _APPOSED
    return _COORDINATED if alike >= 2 and joined else _PLAIN


@inlined
def _ends_clause(symbols: Symbols, parent: np.ndarray, children: np.ndarray, child: int) -> bool:
    """Tell whether a child ends a clause, judging by the punctuation that follows it."""
    if parent[at.LABEL] == symbols.root:
        return True
    if child + 1 == len(children):
        return parent[at.ENDS_CLAUSE] == 1
    following = symbols.classes[children[child + 1]]
    if following == FINAL or following == COLON:  # noqa: SIM109
        return True
    is_quoted = child + 2 < len(children) and symbols.classes[children[child + 2]] == CLOSING_QUOTE
    return is_quoted and following != COMMA


@inner
def sibling_context(
    symbols: Symbols, children: np.ndarray, head: int, child: int, row: np.ndarray
) -> int:
    """Put in `row` the siblings that were drawn before `child`, and return the outcome.

    That is the child's label, or STOP if `child` is just past either end. The left siblings are
    drawn first, so only the right ones can see through the head.
    """
    inward, last = (1, head) if child < head else (-1, 0)
    for distance in range(1, 4):
        other = child + inward * distance
        is_known = (last - other) * inward >= 0
        row[at.SIBLING + distance - 1] = children[other] if is_known else symbols.root
    opens, closes = (CLOSING_QUOTE, OPENING_QUOTE) if inward > 0 else (OPENING_QUOTE, CLOSING_QUOTE)
    row[at.IN_QUOTES] = 0
    for other in range(child + inward, last + inward, inward):
        kind = symbols.classes[children[other]]
        if kind == opens or kind == closes:  # noqa: SIM109
            row[at.IN_QUOTES] = kind == opens
            break
    return children[child] if 0 <= child < len(children) else symbols.root


@inlined
def describe_event(
    orders: at.Orders, distribution: int, row: np.ndarray, outcome: int, event: np.ndarray
) -> None:
    """Fill `event` with the outcome, and then with the value of each level's variable."""
    event[0] = outcome
    for level in range(1, orders.levels[distribution] + 1):
        event[level] = row[orders.variables[distribution, level]]
