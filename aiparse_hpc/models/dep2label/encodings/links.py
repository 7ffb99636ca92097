"""From links to heads. Any links at all may come in, so the heads need not form a tree.

Words count from 1, and `heads[word - 1]` is a word's head: 0 for the root, or NO_HEAD. A pointer
names the head by itself. Brackets are matched on stacks (Strzyz, Vilares and Gómez-Rodríguez 2019
and 2020), and hexatags build a binary tree from left to right (Amini, Liu and Cotterell 2023).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.models.dep2label.encodings.names import PLANES, ROOT_TAG, Encoding

ABSOLUTE, RELATIVE, TAG_RELATIVE, BRACKETS, HEXATAGS = range(5)
POINTER_KINDS = (ABSOLUTE, RELATIVE, TAG_RELATIVE)
KINDS = {
    "absolute": ABSOLUTE,
    "relative": RELATIVE,
    "tag-relative": TAG_RELATIVE,
    "hexatags": HEXATAGS,
} | dict.fromkeys(["brackets", "2-planar", "2-planar-greedy"], BRACKETS)
# The columns of a pointer's row, and those of a hexatag's.
NUMBER, TAG = range(2)
RIGHT_LEAF, RIGHT_NODE, HEAD_ON_RIGHT, LAST, ENDS_TREE = range(5)
# Each plane has a stack for leftward arcs, and then one for rightward arcs. A row of brackets
# counts those that open on each stack, and then those that close.
STACKS = 4
_BRACKET_COLUMNS = "".join([plane[:2] for plane in PLANES] + [plane[2:] for plane in PLANES])
_ROOT_TAG_NUMBER = 0


class LinkTable(NamedTuple):
    """An encoding's links as numbers, with a row for each."""

    kind: int
    rows: np.ndarray
    several_roots: bool


class SentenceLabels(NamedTuple):
    """One sentence's best labels, as [word - 1, rank] from the best down."""

    links: np.ndarray
    scores: np.ndarray
    says_root: np.ndarray  # Whether the label's relation is one that only root words have.
    tags: np.ndarray  # [word - 1], numbered by `tag_numbers`.


def tag_numbers(links: Sequence[str]) -> dict[str, int]:
    """The tags that tag-relative links name."""
    tags = dict.fromkeys([ROOT_TAG, *(link.partition("@")[2] for link in links)])
    return {tag: number for number, tag in enumerate(tags)}


def link_table(encoding: Encoding, links: Sequence[str], several_roots: bool) -> LinkTable:
    kind, tags = KINDS[encoding], tag_numbers(links)
    rows = np.zeros((len(links), len(_BRACKET_COLUMNS)), np.int32)
    for row, link in zip(rows, links, strict=True):
        if kind == BRACKETS:
            row[:] = [link.count(symbol) for symbol in _BRACKET_COLUMNS]
        elif kind == HEXATAGS:
            row[[RIGHT_LEAF, RIGHT_NODE, HEAD_ON_RIGHT, LAST]] = [mark in link for mark in "rR>!"]
            row[ENDS_TREE] = several_roots and row[LAST]
        else:
            number, _, tag = link.partition("@")
            row[NUMBER], row[TAG] = int(number), tags[tag]
    return LinkTable(kind=kind, rows=rows, several_roots=bool(several_roots))


@inner
def pointed_head(table: LinkTable, link: int, tags: np.ndarray, word: int) -> int:
    """Return the head that one word's pointer names, or NO_HEAD."""
    number = table.rows[link, NUMBER]
    head = number + (word if table.kind == RELATIVE else 0)
    if table.kind == TAG_RELATIVE:
        head, step, wanted = NO_HEAD, 1 if number > 0 else -1, abs(number)
        at = word + step
        while wanted and 0 <= at <= len(tags):
            if (tags[at - 1] if at else _ROOT_TAG_NUMBER) == table.rows[link, TAG]:
                head, wanted = at, wanted - 1
            at += step
        # If one match is lacking, as after a tagger's slip, the last one found will do.
        if wanted > 1:
            head = NO_HEAD
    return head if 0 <= head <= len(tags) and head != word else NO_HEAD


@jit
def follow(table: LinkTable, links: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Return the heads that one sentence's links spell. Brackets give the root word none."""
    heads = np.full(len(links), NO_HEAD, np.int32)
    if table.kind == BRACKETS:
        _match_brackets(table.rows, links, heads)
    elif table.kind == HEXATAGS:
        _build_binary_tree(table.rows, links, heads)
    else:
        for word in range(1, len(heads) + 1):
            heads[word - 1] = pointed_head(table, links[word - 1], tags, word)
    return heads


@jit
def _match_brackets(rows: np.ndarray, links: np.ndarray, heads: np.ndarray) -> None:
    """Make an arc of each pair of brackets. An arc opens on the word after its left end."""
    # A stack is a chain through the words, each of which counts its brackets that are still open.
    below, unmatched = np.zeros(len(heads) + 1, np.int64), np.zeros(len(heads) + 1, np.int64)
    for stack in range(STACKS):
        top = 0
        for word in range(1, len(heads) + 1):
            link = rows[links[word - 1]]
            if link[stack] and word > 1:
                below[word - 1], unmatched[word - 1], top = top, link[stack], word - 1
            for _ in range(link[STACKS + stack]):
                if not top:
                    break
                head, child = (top, word) if stack % 2 else (word, top)
                # Of two heads the one to the right stays, as it is found later.
                heads[child - 1] = max(heads[child - 1], head)
                unmatched[top] -= 1
                top = top if unmatched[top] else below[top]


@jit
def _build_binary_tree(rows: np.ndarray, links: np.ndarray, heads: np.ndarray) -> None:
    """Make an arc of each inner node, between the head words of its two children."""
    # Nodes wait on a stack for their right child, with their link and their left child's head.
    waiting_links, left_heads = np.zeros(len(heads), np.int64), np.zeros(len(heads), np.int64)
    depth = 0
    for word in range(1, len(heads) + 1):
        link, head = links[word - 1], word
        is_right, is_last = rows[link, RIGHT_LEAF], word == len(heads) or rows[link, ENDS_TREE] != 0
        while depth and (is_right or is_last):
            depth -= 1
            if rows[waiting_links[depth], HEAD_ON_RIGHT]:
                heads[left_heads[depth] - 1] = head
            else:
                heads[head - 1], head = left_heads[depth], left_heads[depth]
            is_right = rows[waiting_links[depth], RIGHT_NODE]
        if is_last:
            heads[head - 1] = 0
        else:
            waiting_links[depth], left_heads[depth] = link, head
            depth += 1
