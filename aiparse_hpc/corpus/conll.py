"""CoNLL-U and CoNLL-X: a token a line in ten columns, or eleven with a word vector."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Column, Corpus
from aiparse_hpc.corpus.fields import Fields
from aiparse_hpc.corpus.lines import Block, Parsed
from aiparse_hpc.corpus.trees import tree_faults

COLUMNS = (
    *("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"),
    "vector",
)
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")
_ELEVENTH = re.compile(r"^([0-9][^\t\n]*(?:\t[^\t\n]*){9})\t.*", re.MULTILINE)
_SPARE_LINES = re.compile(b"\n\n\n+")


@dataclass(frozen=True)
class _Words:
    """The word lines of a block: no comments, multiword ranges or empty nodes."""

    fields: Fields
    lines: np.ndarray
    offsets: np.ndarray
    # A line's index, and what is wrong with it.
    faults: list[tuple[int, str]]


@dataclass(frozen=True)
class ConllBlock(Block):
    """Whole sentences."""

    @cached_property
    def words(self) -> _Words:
        fields = Fields(self.text)
        is_empty = fields.first_bytes == ord("\n")
        rows = np.flatnonzero(~is_empty & (fields.first_bytes != ord("#")))
        ids = fields.column(rows, 0)
        names = [value.partition(" ")[0] for value in ids.values]
        is_broken = (fields.counts[rows] < 10) | (fields.counts[rows] > len(COLUMNS))
        # A broken line counts as a word, so that it belongs to a sentence.
        is_word = np.array([not _NOT_A_WORD.fullmatch(name) for name in names], bool)[ids.ids]
        is_word |= is_broken
        lines, ids_of_words, is_broken = rows[is_word], ids.ids[is_word], is_broken[is_word]
        is_first = np.diff(np.cumsum(is_empty)[lines], prepend=-1) > 0
        # Follow the file's numbering, so that one slip is one message.
        numbers = _numbers(names)[ids_of_words]
        expected = np.where(is_first, 1, np.roll(numbers, 1) + 1)
        faults = [
            (line, f"expected 10 tab-separated columns, found {fields.counts[line]}")
            for line in lines[is_broken].tolist()
        ] + [
            (int(lines[word]), _describe_bad_id(ids.values[ids_of_words[word]], expected[word]))
            for word in np.flatnonzero((numbers != expected) & (expected > 0) & ~is_broken)
        ]
        return _Words(fields, lines, np.append(np.flatnonzero(is_first), len(lines)), faults)

    def column(self, name: str) -> Column:
        return self.words.fields.column(self.words.lines, COLUMNS.index(name))

    def parse(self, columns: Sequence[str]) -> Parsed:
        """Asking for "head" demands a tree in every sentence."""
        words, heads = self.words, None
        read = {name: self.column(name) for name in columns}
        firsts, faults = words.lines[words.offsets[:-1]], list(words.faults)

        def sentence_of(line: int) -> int:
            return int(np.searchsorted(firsts, line, "right")) - 1

        # A broken line would show up again as an empty field or a broken tree.
        broken, found = {sentence_of(line) for line, _ in faults}, []
        if head_column := read.pop("head", None):
            heads = _numbers(head_column.values)[head_column.ids]
            found += tree_faults(heads, words.offsets)
        for name, column in read.items():
            if "" in column.values:
                empty = np.flatnonzero(column.ids == column.values.index(""))
                found += [(token, f"{name.upper()} is empty") for token in empty.tolist()]
        faults += [
            (words.lines[t], why) for t, why in found if sentence_of(words.lines[t]) not in broken
        ]
        listed = [(sentence_of(line), f"{self.where(line)}: {why}") for line, why in sorted(faults)]
        return Parsed(Corpus(words.offsets, read, heads), firsts, listed)

    def without_vectors(self) -> "ConllBlock":
        return ConllBlock(self.source, self.first_line, _ELEVENTH.sub(r"\1", self.text))

    def render(self, corpus: Corpus, predicted: Mapping[str, np.ndarray]) -> bytes:
        """The block with only the predicted columns changed, and one empty line per sentence."""
        new = {COLUMNS.index(name): Column.of(v.tolist()) for name, v in predicted.items()}
        text = self.words.fields.replaced(self.words.lines, new).strip(b"\n")
        if b"\n\n\n" in text:
            text = _SPARE_LINES.sub(b"\n\n", text)
        return text and text + b"\n\n"


def as_conll(corpus: Corpus) -> ConllBlock:
    return block_of_words(corpus.by_sentence(corpus["form"].tokens()))


def block_of_words(sentences: Iterable[Iterable[str]]) -> ConllBlock:
    """The other columns are empty."""
    lines = []
    for sentence in sentences:
        lines += [f"{number}\t{form}" + "\t_" * 8 for number, form in enumerate(sentence, 1)]
        lines.append("")
    return ConllBlock.of("", lines)


def whole_sentences(blocks: Iterable[Block]) -> Iterator[ConllBlock]:
    """Cut the blocks again, at empty lines."""
    source, first_line = "", 1
    pending: list[str] = []
    for block in blocks:
        source, text = block.source, block.text
        if end := f"\n{text}".rfind("\n\n") + 1:
            whole = ConllBlock(source, first_line, "".join([*pending, text[:end]]))
            yield whole
            first_line, pending = first_line + whole.text.count("\n"), []
        pending.append(text[end:])
    if any(pending):
        yield ConllBlock(source, first_line, "".join(pending))


def _numbers(texts: Sequence[str]) -> np.ndarray:
    valid = (text.isascii() and text.isdigit() and len(text) < 10 for text in texts)
    return np.array(
        [int(t) if ok else NO_HEAD for t, ok in zip(texts, valid, strict=True)], np.int32
    )


def _describe_bad_id(found: str, expected: int) -> str:
    hint = "; is an empty line missing above?" if found == "1" else ""
    return f"expected word {expected}, found ID {found[:40]!r}{hint}"
