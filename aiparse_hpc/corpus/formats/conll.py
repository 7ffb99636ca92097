"""CoNLL-U and CoNLL-X: a token a line in ten columns, or eleven with a word vector."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, Column, Corpus, OtherLines, strings
from aiparse_hpc.corpus.formats.fields import Fields
from aiparse_hpc.corpus.formats.lines import Block, Parsed, Whole
from aiparse_hpc.corpus.heads import tree_faults

COLUMNS = (
    *("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"),
    "vector",
)
# The columns that CoNLL-U Plus adds, with the tabs between them.
FURTHER = "further"
# HEAD, where any word may leave it open.
SOME_HEADS = "head??"
_MAY_BE_EMPTY = ("deps", "misc")
_NOT_A_WORD = re.compile(r"[0-9]+[-.]0*[1-9][0-9]*|[0-9]+-0")
_QUOTED_OR_NUMBER = re.compile(r"'.*'|[0-9]+")


@dataclass(frozen=True)
class _Words:
    """The word lines of a block: no comments, multiword ranges or empty nodes."""

    fields: Fields
    lines: np.ndarray
    offsets: np.ndarray
    # The number of empty lines up to each line.
    paragraphs: np.ndarray
    # A line's index, and what is wrong with it.
    faults: list[tuple[int, str]]


@dataclass(frozen=True)
class ConllBlock(Block):
    """Whole sentences."""

    # How many columns CoNLL-U Plus adds to the ten.
    extra: int = 0
    # The rows that did not fit the file's own layout: a line's index, and what is wrong with it.
    faults: tuple[tuple[int, str], ...] = ()

    # Whether XPOS is to be read as UPOS where it is blank.
    one_tag: bool = False

    def _words(self) -> _Words:
        fields = Fields(self.text)
        is_empty = fields.first_bytes == ord("\n")
        rows = np.flatnonzero(~is_empty & (fields.first_bytes != ord("#")))
        ids = fields.column(rows, 0)
        names = [value.partition(" ")[0] for value in ids.values]
        counts, width = fields.counts[rows], 10 + self.extra
        # One more cell is a vector only if most rows have one.
        has_vectors = 2 * np.count_nonzero(counts == width + 1) > len(rows)
        is_broken = (counts < width) | (counts > width + has_vectors)
        # A broken line counts as a word, so that it belongs to a sentence.
        is_word = np.array([not _NOT_A_WORD.fullmatch(name) for name in names], bool)[ids.ids]
        is_word |= is_broken
        lines, ids_of_words, is_broken = rows[is_word], ids.ids[is_word], is_broken[is_word]
        paragraphs = np.cumsum(is_empty)
        is_first = np.diff(paragraphs[lines], prepend=-1) > 0
        # Follow the file's numbering, so that one slip is one message.
        numbers = _numbers(names)[ids_of_words]
        expected = np.where(is_first, 1, np.roll(numbers, 1) + 1)
        faults = [(line, self._describe_width(line, width)) for line in lines[is_broken].tolist()]
        faults += self.faults
        faults += [
            (int(lines[word]), _describe_bad_id(ids.values[ids_of_words[word]], expected[word]))
            for word in np.flatnonzero((numbers != expected) & (expected > 0) & ~is_broken)
        ]
        offsets = np.append(np.flatnonzero(is_first), len(lines))
        return _Words(fields, lines, offsets, paragraphs, faults)

    def _describe_width(self, line: int, width: int) -> str:
        cells = self.lines[line].split("\t")
        hint = "; two tabs in a row leave a stray empty one" if "" in cells else ""
        return f"expected {width} tab-separated columns, found {len(cells)}{hint}"

    def _column(self, words: _Words, name: str) -> Column:
        if name == FURTHER:
            return words.fields.column(words.lines, 10, to_end=True)
        column = words.fields.column(
            words.lines, COLUMNS.index(name) + self.extra * (name == "vector")
        )
        use_upos = name == "xpos" and self.one_tag and column.is_missing
        return self._column(words, "upos") if use_upos else column

    def word_lines(self) -> np.ndarray:
        return self._words().lines

    def parse(self, columns: Sequence[str], whole: Whole = False) -> Parsed:
        """The column "head" demands a tree in every sentence; "head?" also takes NO_HEAD in all
        words, and SOME_HEADS in any.

        `whole` adds the other lines, and all other columns or those that it names, unchecked.
        """
        words, heads = self._words(), None
        read = {name.rstrip("?"): self._column(words, name.rstrip("?")) for name in columns}
        firsts, faults = words.lines[words.offsets[:-1]], list(words.faults)

        def sentence_of(line: int) -> int:
            return int(np.searchsorted(firsts, line, "right")) - 1

        # A broken line would show up again as an empty field or a broken tree.
        broken, found = {sentence_of(line) for line, _ in faults}, []
        if head_column := read.pop("head", None):
            heads = _numbers(head_column.values)[head_column.ids]
            is_unparsed = "head?" in columns and head_column.is_missing
            is_open = head_column.lookup({MISSING: SOME_HEADS in columns}, 0) > 0
            for token, why in [] if is_unparsed else tree_faults(heads * ~is_open, words.offsets):
                spelt = head_column.values[head_column.ids[token]][:40]
                found.append((token, f"{why}, not {spelt!r}" if heads[token] == NO_HEAD else why))
        for name, column in read.items():
            if "" in column.values and name not in _MAY_BE_EMPTY:
                empty = np.flatnonzero(column.ids == column.values.index(""))
                found += [(token, f"{name.upper()} is empty") for token in empty.tolist()]
        faults += [
            (words.lines[t], why) for t, why in found if sentence_of(words.lines[t]) not in broken
        ]
        listed = [(sentence_of(line), self.where(line), why) for line, why in sorted(faults)]
        summary = _summary(listed, len(firsts)) if self.first_line == 1 else None
        messages = [(s, summary or f"{where}: {why}") for s, where, why in listed]
        corpus = Corpus(words.offsets, read, heads)
        if whole:
            every = [*COLUMNS[1:], *[FURTHER] * bool(self.extra)]
            rest = {*(every if whole is True else whole)} - {name.rstrip("?") for name in columns}
            corpus = corpus.with_columns(**{name: self._column(words, name) for name in rest})
            corpus = replace(corpus, other_lines=_other_lines(words))
        return Parsed(corpus, firsts, messages, bool(summary))


def _other_lines(words: _Words) -> OtherLines:
    is_other = words.fields.first_bytes != ord("\n")
    is_other[words.lines] = False
    lines = np.flatnonzero(is_other)
    texts = strings(words.fields.texts(lines))
    following = np.searchsorted(words.lines, lines)
    # Each word's paragraph, with none at both ends.
    paragraphs, own = (
        np.pad(words.paragraphs[words.lines], 1, constant_values=-1),
        words.paragraphs[lines],
    )
    precedes, follows = paragraphs[following + 1] == own, paragraphs[following] == own
    # A paragraph of comments alone keeps the empty line after it.
    is_last = np.diff(own, append=-1) != 0
    texts[is_last & ~precedes & ~follows] += "\n"
    return OtherLines(2 * following - (follows & ~precedes), texts)


def _summary(faults: list[tuple[int, str, str]], sentences: int) -> str | None:
    """One message for a slip of the layout that nearly every sentence has."""
    kinds = defaultdict(list)
    for fault in faults:
        if fault[2].startswith("expected") or fault[2].endswith(("'", "empty")):
            kinds[_QUOTED_OR_NUMBER.sub("", fault[2])].append(fault)
    for alike in kinds.values():
        _, where, why = alike[0]
        if len({sentence for sentence, _, _ in alike}) <= 0.75 * sentences:
            continue
        if why.endswith("not '_'") and len(alike) > 1:
            return f"{where}: the file has no trees, but HEAD is needed here"
        if len(alike) > 2:
            return (
                f"{where}: {why}, and so on through the file. If its columns are others, name "
                "them with data.format in a run or --format in a command"
            )
    return None


def whole_sentences(blocks: Iterable[Block]) -> Iterator[ConllBlock]:
    """Cut the blocks again, at empty lines."""
    source, first_line = "", 0
    pending: list[str] = []
    for block in blocks:
        source, text, first_line = block.source, block.text, first_line or block.first_line
        if end := f"\n{text}".rfind("\n\n") + 1:
            whole = ConllBlock(source, first_line, "".join([*pending, text[:end]]))
            yield whole
            first_line, pending = first_line + whole.text.count("\n"), []
        pending.append(text[end:])
    if any(pending):
        yield ConllBlock(source, first_line, "".join(pending))


def _numbers(texts: Sequence[str]) -> np.ndarray:
    texts = [text.removesuffix(".0") for text in texts]  # As pandas and R write whole numbers.
    valid = (text.isascii() and text.isdigit() and len(text) < 10 for text in texts)
    return np.array(
        [int(t) if ok else NO_HEAD for t, ok in zip(texts, valid, strict=True)], np.int32
    )


def _describe_bad_id(found: str, expected: int) -> str:
    hint = "; is an empty line missing above?" if found == "1" else ""
    return f"expected word {expected}, found ID {found[:40]!r}{hint}"
