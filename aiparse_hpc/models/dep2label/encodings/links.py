"""From links to heads. Any links at all may come in, so the heads need not form a tree."""

from collections.abc import Mapping, Sequence

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.models.dep2label.encodings.names import PLANES, ROOT_TAG, Encoding

ABSOLUTE, RELATIVE, TAG_RELATIVE, BRACKETS, HEXATAGS = range(5)
KINDS = {
    "absolute": ABSOLUTE,
    "relative": RELATIVE,
    "tag-relative": TAG_RELATIVE,
    "hexatags": HEXATAGS,
} | dict.fromkeys(["brackets", "2-planar", "2-planar-greedy"], BRACKETS)
# The columns of a link's row. Brackets have a count for each symbol of the two planes instead.
NUMBER, TAG = range(2)
RIGHT_LEAF, RIGHT_NODE, HEAD_ON_RIGHT, LAST, ENDS_TREE = range(5)
_ROOT_TAG_NUMBER = 0


def tag_numbers(links: Sequence[str]) -> dict[str, int]:
    """The tags that tag-relative links name."""
    tags = dict.fromkeys([ROOT_TAG, *(link.partition("@")[2] for link in links)])
    return {tag: number for number, tag in enumerate(tags)}


def link_table(
    encoding: Encoding, links: Sequence[str], tags: Mapping[str, int], several_roots: bool = False
) -> np.ndarray:
    table, kind = np.zeros((len(links), 8), np.int32), KINDS[encoding]
    for row, link in zip(table, links, strict=True):
        if kind == BRACKETS:
            row[:] = [link.count(symbol) for symbol in "".join(PLANES)]
        elif kind == HEXATAGS:
            row[:4] = [symbol in link for symbol in "rR>!"]
            row[ENDS_TREE] = several_roots and row[LAST]
        else:
            number, _, tag = link.partition("@")
            row[NUMBER], row[TAG] = int(number), tags[tag]
    return table


@inner
def point(kind: int, link: np.ndarray, tags: np.ndarray, word: int) -> int:
    """The head that one word's link names, or NO_HEAD."""
    head = link[NUMBER] + (word if kind == RELATIVE else 0)
    if kind == TAG_RELATIVE:
        head, step, wanted = NO_HEAD, 1 if link[NUMBER] > 0 else -1, abs(link[NUMBER])
        at = word + step
        while wanted and 0 <= at <= len(tags):
            if (tags[at - 1] if at else _ROOT_TAG_NUMBER) == link[TAG]:
                head, wanted = at, wanted - 1
            at += step
        # If one match is lacking, as after a tagger's slip, the last one found will do.
        if wanted > 1:
            head = NO_HEAD
    return head if 0 <= head <= len(tags) and head != word else NO_HEAD


@jit
def follow(
    kind: int, table: np.ndarray, links: np.ndarray, tags: np.ndarray, heads: np.ndarray
) -> None:
    """Fill in one sentence's heads. Brackets leave the root word without one."""
    space = np.zeros((4, len(heads) + 1), np.int64)
    if kind == BRACKETS:
        _match_brackets(table, links, heads, space)
    elif kind == HEXATAGS:
        _build_binary_tree(table, links, heads, space)
    else:
        for word in range(1, len(heads) + 1):
            heads[word - 1] = point(kind, table[links[word - 1]], tags, word)


@inner
def _match_brackets(
    table: np.ndarray, links: np.ndarray, heads: np.ndarray, space: np.ndarray
) -> None:
    """A stack is a chain through the words. Each word counts its brackets that are still open."""
    below, unmatched = space[0], space[1]
    heads[:] = NO_HEAD
    for stack in range(4):
        opener, top = 4 * (stack // 2) + stack % 2, 0
        for word in range(1, len(heads) + 1):
            link = table[links[word - 1]]
            if link[opener] and word > 1:
                below[word - 1], unmatched[word - 1], top = top, link[opener], word - 1
            for _ in range(link[opener + 2]):
                if not top:
                    break
                head, child = (top, word) if stack % 2 else (word, top)
                # Of two heads the one to the right stays, as it is found later.
                heads[child - 1] = max(heads[child - 1], head)
                unmatched[top] -= 1
                top = top if unmatched[top] else below[top]


@inner
def _build_binary_tree(
    table: np.ndarray, links: np.ndarray, heads: np.ndarray, space: np.ndarray
) -> None:
    """Nodes wait for their right child on a stack, with the head word of their left one."""
    left_heads, on_right, is_right = space[0], space[1], space[2]
    depth = 0
    for word in range(1, len(heads) + 1):
        link, head = table[links[word - 1]], word
        closes, last = link[RIGHT_LEAF], word == len(heads) or link[ENDS_TREE] != 0
        while depth and (closes or last):
            depth -= 1
            if on_right[depth]:
                heads[left_heads[depth] - 1] = head
            else:
                heads[head - 1], head = left_heads[depth], left_heads[depth]
            closes = is_right[depth]
        if last:
            heads[head - 1] = 0
            continue
        left_heads[depth], on_right[depth] = head, link[HEAD_ON_RIGHT]
        is_right[depth] = link[RIGHT_NODE]
        depth += 1
