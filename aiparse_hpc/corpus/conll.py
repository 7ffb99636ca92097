"""CoNLL-U and CoNLL-X: a token a line in ten columns, or eleven with a word vector."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, Column, Corpus, offsets_of
from aiparse_hpc.corpus.lines import Block
from aiparse_hpc.corpus.text import join_lines
from aiparse_hpc.corpus.trees import tree_faults

COLUMNS = (
    *("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"),
    "vector",
)
_NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")
_BLANK = "\t".join([MISSING] * len(COLUMNS))


@dataclass(frozen=True)
class _Words:
    """The word lines of a block: no comments, multiword ranges or empty nodes."""

    lines: list[int]
    offsets: np.ndarray
    fields: list[str]
    faults: list[tuple[int, str]]


@dataclass(frozen=True)
class ConllBlock(Block):
    """Whole sentences."""

    @cached_property
    def words(self) -> _Words:
        lines, rows, lengths, faults = [], [], [], []
        length = expected = 0
        numbers = [str(number) for number in range(1, 257)]
        for index, line in enumerate(self.lines):
            if not line:
                if length:
                    lengths.append(length)
                length = expected = 0
                continue
            if line[0] == "#":
                continue
            identifier = line[: line.find("\t")]
            tabs = line.count("\t")
            if tabs == 9:
                line += "\t_"
            elif tabs != 10:
                faults.append((index, f"expected 10 tab-separated columns, found {tabs + 1}"))
                line, identifier = _BLANK, re.split(r"\s", line, maxsplit=1)[0]
            if identifier != (numbers[expected] if expected < 256 else str(expected + 1)):
                if _NOT_A_WORD.fullmatch(identifier):
                    continue
                if line is not _BLANK:
                    faults.append((index, _describe_bad_id(identifier, expected + 1)))
                # Follow the file's numbering, so that one slip is one message.
                expected = number - 1 if (number := _number(identifier)) > 0 else expected
            expected += 1
            length += 1
            lines.append(index)
            rows.append(line)
        if length:
            lengths.append(length)
        return _Words(
            lines, offsets_of(lengths), "\t".join(rows).split("\t")[: 11 * len(rows)], faults
        )

    def column(self, name: str) -> Column:
        return Column.of(self.words.fields[COLUMNS.index(name) :: len(COLUMNS)])

    def parse(self, columns: Sequence[str], problems: list[str]) -> tuple[Corpus, np.ndarray]:
        """The sentences, and the index of each one's first word line.

        Asking for "head" demands a tree in every sentence.
        """
        words = self.words
        read = {name: self.column(name) for name in columns}
        faults = list(words.faults)
        for name, column in read.items():
            if "" in column.values and name != "head":
                empty = np.flatnonzero(column.ids == column.values.index(""))
                faults += [(words.lines[token], f"{name.upper()} is empty") for token in empty]
        heads = None
        if head_column := read.pop("head", None):
            heads = np.array([_number(head) for head in head_column.values], np.int32)
            heads = heads[head_column.ids]
            if not faults:  # A broken line would show up again as a broken tree.
                faults += [(words.lines[t], why) for t, why in tree_faults(heads, words.offsets)]
        problems += [f"{self.where(index)}: {why}" for index, why in sorted(faults)]
        return Corpus(words.offsets, read, heads), np.array(words.lines, int)[words.offsets[:-1]]

    def render(self, corpus: Corpus, predicted: Mapping[str, np.ndarray]) -> str:
        """The block with only the predicted columns changed, and one empty line per sentence."""
        fields, width = self.words.fields, len(COLUMNS)
        table = {name: fields[number::width] for number, name in enumerate(COLUMNS)}
        table |= {name: list(map(str, values.tolist())) for name, values in predicted.items()}
        if set(table["vector"]) <= {MISSING}:
            del table["vector"]
        lines = [*self.lines, ""]
        for index, row in zip(self.words.lines, zip(*table.values(), strict=True), strict=True):
            lines[index] = "\t".join(row)
        return join_lines(
            line for line, last in zip(lines, ["", *lines], strict=False) if line or last
        )


def as_conll(corpus: Corpus) -> ConllBlock:
    """The words of a corpus in otherwise empty columns."""
    lines = []
    for sentence in corpus.by_sentence(corpus["form"].tokens()):
        lines += [f"{number}\t{form}" + "\t_" * 8 for number, form in enumerate(sentence, 1)]
        lines.append("")
    return ConllBlock("", 1, lines)


def whole_sentences(blocks: Iterable[Block]) -> Iterator[ConllBlock]:
    """Cut the blocks again, at empty lines."""
    source, first_line = "", 1
    pending: list[str] = []
    for block in blocks:
        source, lines = block.source, block.lines
        end = len(lines) - lines[::-1].index("") if "" in lines else 0
        if end:
            yield ConllBlock(source, first_line, pending + lines[:end])
            first_line, pending = block.first_line + end, []
        pending += lines[end:]
    if pending:
        yield ConllBlock(source, first_line, pending)


def _number(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else NO_HEAD


def _describe_bad_id(found: str, expected: int) -> str:
    hint = "; is an empty line missing above?" if found == "1" else ""
    return f"expected word {expected}, found ID {found!r}{hint}"
