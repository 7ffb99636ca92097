"""From a tree to a link for each word. Heads count from 1, and 0 is the root.

The pointers and brackets are those of Strzyz, Vilares and Gómez-Rodríguez (2019), the two planes
those of the same authors (2020), and the hexatags those of Amini, Liu and Cotterell (2023).
docs/dep2label.md gives an example of each.
"""

from collections.abc import Callable
from functools import partial
from itertools import chain

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.models.dep2label.encodings.names import NO_BRACKETS, PLANES, ROOT_TAG, Encoding
from aiparse_hpc.structures.projectivity import crosses, lifted

Arc = tuple[int, int]  # Head, child.


def encode(encoding: Encoding, corpus: Corpus, tags: str | None = None) -> Column:
    """Every word's link. A tree that the encoding cannot represent gets that of a similar one."""
    heads = np.asarray(corpus.heads)
    if encoding == "absolute":
        return _spelt(heads, "{}")
    if encoding == "relative":
        return _spelt(heads - corpus.positions() - 1, "{:+}")
    if encoding == "tag-relative":
        assert tags
        links = map(_by_tag, corpus.by_sentence(heads), corpus.by_sentence(corpus[tags].tokens()))
    elif encoding == "hexatags":
        links = map(_hexatags, corpus.by_sentence(lifted(corpus.offsets, heads)))
    else:
        links = map(partial(_brackets, _PLANE_CHOICES[encoding]), corpus.by_sentence(heads))
    return Column.of(chain.from_iterable(links))


def _spelt(numbers: np.ndarray, layout: str) -> Column:
    column = Column.of(numbers.tolist())
    return Column(list(map(layout.format, column.values)), column.ids)


def _by_tag(heads: list[int], tags: list[str]) -> list[str]:
    """The head is the nth word with its tag to the right (+n) or to the left (-n)."""
    tags = [ROOT_TAG, *tags]
    return [
        f"+{tags[child + 1 : head + 1].count(tags[head])}@{tags[head]}"
        if head > child
        else f"-{tags[head:child].count(tags[head])}@{tags[head]}"
        for child, head in enumerate(heads, 1)
    ]


def _brackets(choose_planes: Callable[[list[Arc]], list[list[Arc]]], heads: list[int]) -> list[str]:
    arcs = [(head, child) for child, head in enumerate(heads, 1) if head]
    links = [""] * len(heads)
    for symbols, plane in zip(PLANES, choose_planes(arcs), strict=False):
        # How often each word has each of the plane's symbols.
        ends = [[0, 0, 0, 0] for _ in heads]
        for head, child in plane:
            # An arc opens on the word after its left end.
            ends[min(head, child)][head < child] += 1
            ends[max(head, child) - 1][2 + (head < child)] += 1
        a, b, c, d = list(symbols)
        links = [
            s + a * i + b * j + c * k + d * m for s, (i, j, k, m) in zip(links, ends, strict=True)
        ]
    return [link or NO_BRACKETS for link in links]


def _two_planes(propagate: bool, arcs: list[Arc]) -> list[list[Arc]]:
    """Each arc takes the first plane in which it crosses nothing, and is dropped if there is none.

    Placing next the arcs that cross a placed one finds two planes whenever the tree has them.
    """
    arcs = sorted(arcs, key=lambda arc: (max(arc), -min(arc)))
    crossing = crosses(np.array(arcs, int).reshape(-1, 2))
    if not crossing.any():
        return [arcs]
    planes: list[list[Arc]] = [[], []]
    banned, queued = np.zeros((2, len(arcs)), bool), np.zeros(len(arcs), bool)
    for first in range(len(arcs)):
        queue = [] if queued[first] else [first]
        queued[first] = True
        for number in queue:
            for plane in np.flatnonzero(~banned[:, number])[:1]:
                planes[plane].append(arcs[number])
                banned[plane] |= crossing[number]
                if propagate:
                    queue += np.flatnonzero(crossing[number] & ~queued).tolist()
                    queued |= crossing[number]
    return planes


_PLANE_CHOICES: dict[str, Callable[[list[Arc]], list[list[Arc]]]] = {
    "brackets": lambda arcs: [arcs],
    "2-planar": partial(_two_planes, True),
    "2-planar-greedy": partial(_two_planes, False),
}


def _hexatags(heads: list[int]) -> list[str]:
    """A head joins its left dependents and then its right ones, each nearest first.

    Each join is an inner node of a binary tree, and lies in the gap between two words.
    """
    size = len(heads) + 1
    children: list[list[int]] = [[] for _ in range(size)]
    for child, head in enumerate(heads, 1):
        children[head].append(child)
    downwards = list(children[0])
    for word in downwards:
        downwards += children[word]
    # The first and last word of what each head has joined so far.
    first, last = list(range(size)), list(range(size))
    # The tag of each word, and that of the inner node after it.
    leaves, gaps = [""] * size, ["!"] * size
    for word in reversed(downwards):
        joined = [c for c in reversed(children[word]) if c < word]
        joined += [c for c in children[word] if c > word]
        # Whether each node on the way up is a right child.
        is_right = [child < word for child in joined] + [0 < heads[word - 1] < word]
        leaves[word] = "lr"[is_right[0]]
        for child, right in zip(joined, is_right[1:], strict=True):
            if child < word:
                gaps[last[child]], first[word] = "LR"[right] + ">", first[child]
            else:
                gaps[first[child] - 1], last[word] = "LR"[right] + "<", last[child]
    return [leaf + gap for leaf, gap in zip(leaves[1:], gaps[1:], strict=True)]
