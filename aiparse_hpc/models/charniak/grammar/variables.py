"""The five distributions, their conditioning variables, and the order of backing off."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.errors import InputError

# Head tag, head word, head child, left sibling, right sibling.
DISTRIBUTIONS = "uhmlr"
DRAW_TAG, DRAW_WORD, DRAW_HEAD, DRAW_LEFT, DRAW_RIGHT = range(5)

# A node's context is one row of numbers with these columns. docs/charniak.md explains the names.
# A model file refers to the columns by number, so their order must not change.
NAMES = (
    *("t", "l", "c", "v", "b", "m", "w", "i", "j", "E", "mE", "vE", "T"),
    *("u", "h", "s1", "s2", "s3", "Q"),
)
LABEL, TAG, WORD = map(NAMES.index, ("t", "u", "h"))
PARENT, PARENT_TAG, PARENT_WORD = map(NAMES.index, ("l", "v", "i"))
GRANDPARENT, GRANDPARENT_TAG, GRANDPARENT_WORD = map(NAMES.index, ("m", "w", "j"))
PARENT_KIND, BEFORE, CONSTANT = map(NAMES.index, ("c", "b", "T"))
ENDS_CLAUSE, GRANDPARENT_AND_END, PARENT_TAG_AND_END = map(NAMES.index, ("E", "mE", "vE"))
# The second and the third sibling have the two columns after the first.
SIBLING, IN_QUOTES = map(NAMES.index, ("s1", "Q"))
# The columns before TAG describe a node's outside.
COLUMNS, OUTSIDE_COLUMNS = len(NAMES), TAG
# The stored weights have room for so many levels.
MOST_LEVELS = 16

# Each variable refines the context before it; one in brackets is a branch that nothing refines.
_ORDERS = {
    "parser": {
        "u": "t c v (b) (m) (i)",
        "h": "u t c v (m) (i)",
        "m": "t u c (h) v (b) (m)",
        "l": "t s1 s2 Q s3 c u (v) (h)",
        "r": "t s1 s2 Q s3 c u (v) (h)",
    },
    "lm": {
        "u": "t c vE (b) (m) (i)",
        "h": "u t c v (m) i j",
        "m": "t u c vE (b) (m) (h)",
        "l": "t s1 s2 Q s3 c u (v) (h)",
        "r": "t s1 s2 Q s3 c u (vE) (h)",
    },
}
# The numbers that featInfo files use, for the variables that each distribution can know.
_OUTSIDE = {0: "t", 1: "l", 4: "i", 5: "T", 6: "v", 7: "b", 8: "mE", 9: "m", 10: "w", 11: "j"}
_OUTSIDE |= {12: "c", 24: "vE"}
_HEADED = _OUTSIDE | {2: "u", 3: "h"}
_NUMBERS = {
    "u": _OUTSIDE,
    "h": _OUTSIDE | {2: "u"},
    "m": _HEADED,
    "l": _HEADED | {13: "s1", 14: "s2", 19: "s3", 21: "Q"},
    "r": _HEADED | {15: "s1", 16: "s2", 20: "s3", 17: "Q"},
}


class Orders(NamedTuple):
    """By distribution and level. Level 0 is the uniform distribution, and has no variable."""

    levels: np.ndarray
    variables: np.ndarray
    # The level whose context this one extends, and the level that it is interpolated with.
    parents: np.ndarray
    backoffs: np.ndarray

    def describe(self, distribution: int, level: int) -> str:
        names = []
        while level:
            names.append(NAMES[self.variables[distribution, level]])
            level = self.parents[distribution, level]
        return f"p({DISTRIBUTIONS[distribution]} | {', '.join(reversed(names))})"


def build_orders(mode: str, files: Mapping[str, Block]) -> Orders:
    """A language model interpolates along one chain, so that each distribution sums to one."""
    levels = np.zeros(len(DISTRIBUTIONS), np.int32)
    variables, parents = np.zeros((2, len(DISTRIBUTIONS), MOST_LEVELS + 1), np.int32)
    for number, name in enumerate(DISTRIBUTIONS):
        file = files.get(f"featInfo.{name}")
        rows = _read_order(file, name) if file else _built_in(_ORDERS[mode][name])
        levels[number] = len(rows)
        for level, (variable, parent) in enumerate(rows, 1):
            variables[number, level], parents[number, level] = NAMES.index(variable), parent
    chain = np.maximum(np.indices(parents.shape, np.int32)[1] - 1, 0)
    backoffs = chain if mode == "lm" else parents
    return Orders(levels=levels, variables=variables, parents=parents, backoffs=backoffs)


def relevant_columns(orders: Orders) -> np.ndarray:
    """What of a node's outside matters: before its head is drawn (row 0), and after (row 1)."""
    relevant = np.zeros((2, COLUMNS), np.bool_)
    for distribution, levels in enumerate(orders.levels):
        used = orders.variables[distribution, 1 : levels + 1]
        relevant[0, used] = True
        relevant[1, used] |= distribution >= DRAW_HEAD
    # A node must also remember what its children's contexts copy from it.
    for childs, own in (
        (GRANDPARENT, PARENT),
        (GRANDPARENT_AND_END, PARENT),
        (GRANDPARENT_TAG, PARENT_TAG),
        (GRANDPARENT_WORD, PARENT_WORD),
        (GRANDPARENT_AND_END, ENDS_CLAUSE),
        (PARENT_TAG_AND_END, ENDS_CLAUSE),
    ):
        relevant[:, own] |= relevant[0, childs]
    return relevant


def _built_in(order: str) -> list[tuple[str, int]]:
    rows, parent = [], 0
    for level, name in enumerate(order.split(), 1):
        rows.append((name.strip("()"), parent))
        parent = parent if name[0] == "(" else level
    return rows


def _read_order(file: Block, distribution: str) -> list[tuple[str, int]]:
    try:
        levels, slots = (
            [row.split() for row in part.split("|") if row.strip()]
            for part in " ".join(file.lines).split(maxsplit=1)[1].split("--")[:2]
        )
        numbers = {int(row[0]): int(row[2]) for row in slots}
        rows = sorted((int(level), numbers[int(slot)], int(up)) for level, _, slot, up in levels)
    except (ValueError, IndexError, KeyError):
        raise InputError(
            f"{file.source}: expected a variable's number, rows of `level name slot parent |`, "
            "`--`, and rows of `slot name variable |`"
        ) from None
    if not 0 < len(rows) <= MOST_LEVELS:
        raise InputError(f"{file.source}: give 1 to {MOST_LEVELS} levels, not {len(rows)}")
    for expected, (level, number, parent) in enumerate(rows, 1):
        if level != expected or not 0 <= parent < level:
            raise InputError(f"{file.source}: levels count from 1, each after its parent")
        if number not in _NUMBERS[distribution]:
            raise InputError(
                f"{file.source}: level {level} uses variable {number}, but this distribution can "
                f"only use {', '.join(map(str, sorted(_NUMBERS[distribution])))}"
            )
    return [(_NUMBERS[distribution][number], parent) for _, number, parent in rows]
