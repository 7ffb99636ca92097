"""Penn Treebank brackets and their dialects: one line or many per tree."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import itemgetter
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import Column, column_of
from aiparse_hpc.corpus.formats import bracket_leaves, bracket_syntax
from aiparse_hpc.corpus.formats.lines import Block, read_lines
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.treebank import EMPTY_ELEMENT, TOP_LABELS, Treebank
from aiparse_hpc.errors import InputError, attempt_all, refuse

LONGEST_TREE = 5000
DEEPEST_TREE = 5000

_SPLIT_CHARACTERS = 1 << 15
# If most of so many trees at its start are faulty, a file has the wrong layout.
_LAYOUT_TREES = 20
_TREE_START = re.compile(r"(?<=\n)(?=\()")
# What follows an opening bracket: a label, then for a leaf a word and closing brackets.
_PIECE = re.compile(r"\s*([^\s)]*)\s*([^\t-\r)]*)([\s)]*)", re.ASCII)


@dataclass(frozen=True)
class BracketSource:
    """A treebank, and the file and line at which each of its trees starts."""

    trees: Treebank
    files: list[str]
    file_numbers: np.ndarray
    lines: np.ndarray

    def where(self, tree: int) -> str:
        return f"{self.files[self.file_numbers[tree]]}:{self.lines[tree]}"

    def without(self, dropped: np.ndarray) -> "BracketSource":
        """`dropped` marks whole subtrees."""
        kept = ~dropped[self.trees.offsets[:-1]]
        trees = self.trees.without(dropped)
        return BracketSource(trees, self.files, self.file_numbers[kept], self.lines[kept])

    def without_empty_elements(self) -> "BracketSource":
        return self.without(self.trees.is_empty())


def read_brackets(
    paths: Sequence[Path], encoding: str = "utf-8", skipped: list[str] | None = None
) -> BracketSource:
    """The trees as written, with their empty elements and function tags."""
    files: list[list[Block]] = attempt_all(
        *(partial(list, read_lines(path, encoding)) for path in paths)
    )
    return parse_brackets(files, skipped)


def parse_brackets(
    files: Iterable[Iterable[Block]], skipped: list[str] | None = None
) -> BracketSource:
    """Lists every faulty tree: in an InputError or, to leave them out instead, in `skipped`."""
    texts = attempt_all(
        *(partial(_in_penn_syntax, blocks) for blocks in map(list, files) if blocks)
    )
    return _with_plain_leaves(_parse_leniently(texts, skipped))


def _in_penn_syntax(blocks: list[Block]) -> Block:
    source, first_line = blocks[0].source, blocks[0].first_line
    text = bracket_syntax.without_comments("".join(block.text for block in blocks))
    if bracket_syntax.is_discontinuous(text):
        raise InputError(
            f"{source} holds discontinuous trees (discbracket, whose leaves are numbered). Only "
            "trees whose words stand in order can be read, so use the treebank's continuous version"
        )
    return Block(source, first_line, bracket_syntax.in_penn_syntax(text))


def _parse_leniently(files: list[Block], skipped: list[str] | None) -> BracketSource:
    with contextlib.suppress(InputError):
        if "" not in (source := _parse(files)).trees.forms.values:
            return source
    # An unescaped bracket causes a fault or a wordless leaf, so sound files are spared the search.
    files = [replace(file, text=bracket_syntax.with_brackets_escaped(file.text)) for file in files]
    with contextlib.suppress(InputError):
        return _parse(files)
    faults: list[str] = []
    sound: list[Block] = []
    for trees in map(_cut, files):
        if skipped is None and (fault := _layout_fault(trees)):
            faults.append(fault)
        else:
            sound += _sound_parts(trees, faults)
    if skipped is None:
        refuse(faults)
    else:
        skipped += faults
    return _parse(sound)


def _cut(file: Block) -> list[Block]:
    """A block for each tree, going by the brackets in the first column, if that works here."""
    texts = _TREE_START.split(file.text)
    if 2 * sum(text.count("(") != text.count(")") for text in texts) > len(texts) + 1:
        return [file]
    firsts = (file.first_line + offsets_of([text.count("\n") for text in texts])).tolist()
    return [Block(file.source, line, text) for line, text in zip(firsts, texts, strict=False)]


def _layout_fault(trees: list[Block]) -> str | None:
    faults: list[str] = []
    _sound_parts(first := trees[:_LAYOUT_TREES], faults)
    if len(faults) <= max(2, len(first) // 2):
        return None
    return f"{faults[0]}. {len(faults)} of the file's first {len(first)} trees are faulty"


def _sound_parts(trees: list[Block], faults: list[str]) -> list[Block]:
    """Finds the faulty trees by halving, since one fault makes nonsense of all that follows."""
    joined = replace(trees[0], text="".join(tree.text for tree in trees))
    try:
        _parse([joined])
    except InputError as error:
        if half := len(trees) // 2:
            return _sound_parts(trees[:half], faults) + _sound_parts(trees[half:], faults)
        faults += error.problems
        return []
    return [joined]


def _parse(files: list[Block]) -> BracketSource:
    nodes = _Nodes(files)
    nodes.check()
    is_leaf = nodes.closings > 0
    trees = Treebank(
        column_of(nodes.labels, nodes.kinds),
        nodes.depths.astype(np.int32),
        column_of(nodes.words, nodes.kinds[is_leaf]),
    )
    tops = trees.offsets[:-1]
    source = BracketSource(trees, nodes.files, nodes.file_numbers[tops], nodes.lines[tops])
    _check_limits(source)
    return source


def _with_plain_leaves(source: BracketSource) -> BracketSource:
    """Every leaf is then a word, or else is tagged as an empty element."""
    trees = source.trees
    files = np.repeat(source.file_numbers, np.diff(trees.offsets))
    is_note = bracket_leaves.historical_notes(trees, files)
    trees = bracket_leaves.with_traces_tagged(trees, files, historical=files[is_note])
    source = replace(source, trees=trees).without(is_note)
    trees = source.trees
    if (node := bracket_leaves.untagged_phrase(trees)) is not None:
        words = trees.forms.tokens()[trees.words_before[node]]
        tree = int(np.searchsorted(trees.offsets, node, "right")) - 1
        raise InputError(
            f"{source.where(tree)}: the words "
            f"{words[:40]!r} have no tags; a word is written (TAG word)"
        )
    return replace(source, trees=bracket_leaves.with_spaces_restored(trees))


class _Nodes:
    """The text between opening brackets. Such pieces recur, so each kind is parsed once."""

    def __init__(self, files: list[Block]) -> None:
        self.files: list[str] = []
        self._sizes: list[int] = []
        self._first_lines: list[int] = []
        pieces = Column.of(chain.from_iterable(self._split(files)))
        self.kinds, self._pieces = pieces.ids, pieces.values
        self._matches: list[re.Match[str]] = list(map(_PIECE.match, self._pieces))  # type: ignore[arg-type]
        labels, words, ends = (list(map(itemgetter(n), self._matches)) for n in (1, 2, 3))
        # Some parsers write `(())` for a sentence that they gave up on.
        self.labels = [
            label or (EMPTY_ELEMENT if end else "") for label, end in zip(labels, ends, strict=True)
        ]
        self.words = [word.rstrip(" ") for word in words]
        closings = np.array([end.count(")") for end in ends], np.int64)
        has_label, has_word = (np.array(list(map(bool, part)), bool) for part in (labels, words))
        has_rest = np.array([m.end() < m.endpos for m in self._matches], bool)
        is_malformed = has_rest | (has_label & (has_word != (closings > 0)))
        self.closings, self._malformed = closings[self.kinds], is_malformed[self.kinds]
        self._levels = offsets_of(1 - self.closings)
        self.depths = self._levels[:-1]
        self._starts = offsets_of(self._sizes)
        self.file_numbers = np.repeat(np.arange(len(self.files)), self._sizes)
        breaks = offsets_of(self._each([piece.count("\n") for piece in self._pieces]))
        shifts = np.array(self._first_lines, int) - breaks[self._starts[:-1]]
        self.lines = breaks[:-1] + shifts[self.file_numbers]

    def _split(self, files: list[Block]) -> Iterator[list[str]]:
        for file in files:
            before, found, text = file.text.partition("(")
            if stray := before.lstrip():
                line = file.first_line + before.count("\n", 0, -len(stray))
                raise InputError(
                    f"{file.source}:{line}: expected a bracketed tree, "
                    f"found {stray.split()[0][:40]!r}"
                )
            self.files.append(file.source)
            self._sizes.append(len(found) + text.count("("))
            self._first_lines.append(file.first_line + before.count("\n"))
            start = 0
            # A little at a time, so that the strings' memory is used again.
            while (stop := text.find("(", start + _SPLIT_CHARACTERS)) >= 0:
                yield text[start:stop].split("(")
                start = stop + 1
            yield text[start:].split("(") if found else []

    def _each(self, by_kind: Sequence[int]) -> np.ndarray:
        return np.array(by_kind, np.int64)[self.kinds]

    def check(self) -> None:
        """Raise for the first fault."""
        # A top label in the first column starts a tree, as a new file does.
        must_close = np.zeros(len(self.kinds), bool)
        must_close[:-1] = self._each([piece[-1:] == "\n" for piece in self._pieces])[:-1]
        must_close[:-1] &= self._each([label in TOP_LABELS for label in self.labels])[1:] > 0
        must_close[self._starts[self._starts > 0] - 1] = True
        malformed, after = self._malformed, self._levels[1:]
        faulty = np.flatnonzero(malformed | (after < 0) | (must_close & (after > 0)))
        if len(faulty):
            node = faulty[0]
            file = self.files[self.file_numbers[node]]
            line, fault = self._describe_piece(node) if malformed[node] else self._imbalance(node)
            raise InputError(f"{file}:{line}: {fault}")

    def _describe_piece(self, node: int) -> tuple[int, str]:
        match, line = self._matches[self.kinds[node]], self.lines[node]
        if stray := match.string[match.end() :].split():
            line += match.string.count("\n", 0, match.end())
            return line, f"{stray[0][:40].rstrip(')')!r} has no tag; a word is written (TAG word)"
        if match[2]:
            return line, f"unbalanced brackets: `)` is missing after {match[2][:40].rstrip()!r}"
        return line, f"({match[1][:40]}) needs a word; write a bracket as -LRB- or -RRB-"

    def _imbalance(self, node: int) -> tuple[int, str]:
        excess = self._levels[node + 1]
        if excess < 0:
            return self.lines[node], f"unbalanced brackets: {-excess} `)` too many"
        top = np.flatnonzero(self.depths[: node + 1] == 0)[-1]
        return self.lines[top], f"unbalanced brackets: the tree that starts here lacks {excess} `)`"


def _check_limits(source: BracketSource) -> None:
    trees = source.trees
    if not len(trees):
        return
    lengths = np.diff(trees.words_before[trees.offsets])
    depths = np.maximum.reduceat(trees.depths, trees.offsets[:-1])
    refuse(
        [
            f"{source.where(tree)}: a tree of {sizes[tree]:,} {unit}; the limit is {limit:,}"
            for sizes, unit, limit in (
                (lengths, "words", LONGEST_TREE),
                (depths, "levels", DEEPEST_TREE),
            )
            for tree in np.flatnonzero(sizes > limit).tolist()
        ]
    )
