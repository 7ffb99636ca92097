"""CoNLL-U and CoNLL-X: a token a line in ten columns, or eleven with a word vector."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Column, Corpus
from aiparse_hpc.corpus.formats.fields import Fields
from aiparse_hpc.corpus.formats.lines import Block, Parsed
from aiparse_hpc.corpus.heads import tree_faults

COLUMNS = (
    *("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"),
    "vector",
)
# A model that predicts one column of a layer owns it all: the rest would be another's analysis.
LAYERS = (("lemma", "upos", "xpos", "feats"), ("head", "deprel", "deps"))
_MAY_BE_EMPTY = ("deps", "misc")
_NOT_A_WORD = re.compile(r"[0-9]+[-.]0*[1-9][0-9]*|[0-9]+-0")
_EMPTY_NODE = re.compile(rb"\n[0-9]+\.[0-9]+\t[^\n]*")
_QUOTED_OR_NUMBER = re.compile(r"'.*'|[0-9]+")
_ELEVENTH = re.compile(r"^([0-9][^\t\n]*(?:\t[^\t\n]*){9})\t.*", re.MULTILINE)
_SPARE_LINES = re.compile(b"\n\n\n+")


@dataclass(frozen=True)
class _Words:
    """The word lines of a block: no comments, multiword ranges or empty nodes."""

    fields: Fields
    lines: np.ndarray
    offsets: np.ndarray
    has_empty_nodes: bool
    # A line's index, and what is wrong with it.
    faults: list[tuple[int, str]]


@dataclass(frozen=True)
class ConllBlock(Block):
    """Whole sentences."""

    # How many columns CoNLL-U Plus adds to the ten.
    extra: int = 0
    # The rows that did not fit the file's own layout: a line's index, and what is wrong with it.
    faults: tuple[tuple[int, str], ...] = ()

    @cached_property
    def words(self) -> _Words:
        fields = Fields(self.text)
        is_empty = fields.first_bytes == ord("\n")
        rows = np.flatnonzero(~is_empty & (fields.first_bytes != ord("#")))
        ids = fields.column(rows, 0)
        names = [value.partition(" ")[0] for value in ids.values]
        counts, width = fields.counts[rows], 10 + self.extra
        # An eleventh cell is a vector only if most rows have one.
        has_vectors = not self.extra and 2 * np.count_nonzero(counts == 11) > len(rows)
        is_broken = (counts < width) | (counts > width + has_vectors)
        # A broken line counts as a word, so that it belongs to a sentence.
        is_word = np.array([not _NOT_A_WORD.fullmatch(name) for name in names], bool)[ids.ids]
        is_word |= is_broken
        lines, ids_of_words, is_broken = rows[is_word], ids.ids[is_word], is_broken[is_word]
        is_first = np.diff(np.cumsum(is_empty)[lines], prepend=-1) > 0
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
        return _Words(fields, lines, offsets, any("." in name for name in names), faults)

    def _describe_width(self, line: int, width: int) -> str:
        cells = self.lines[line].split("\t")
        hint = "; two tabs in a row leave a stray empty one" if "" in cells else ""
        return f"expected {width} tab-separated columns, found {len(cells)}{hint}"

    def column(self, name: str) -> Column:
        field = COLUMNS.index(name) + self.extra * (name == "vector")
        return self.words.fields.column(self.words.lines, field)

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
            for token, why in tree_faults(heads, words.offsets):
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
        return Parsed(Corpus(words.offsets, read, heads), firsts, messages, bool(summary))

    def without_vectors(self) -> "ConllBlock":
        return self if self.extra else replace(self, text=_ELEVENTH.sub(r"\1", self.text))

    def render(
        self, corpus: Corpus, predicted: Mapping[str, np.ndarray], keep: Collection[str] = ()
    ) -> bytes:
        """The block with the predicted columns, and the rest of their layers blank unless kept."""
        owned = {name for layer in LAYERS if predicted.keys() & {*layer} for name in layer}
        columns = dict.fromkeys(owned - {*keep}, Column.blank(corpus.tokens))
        columns |= {name: Column.of(values.tolist()) for name, values in predicted.items()}
        if "deps" in columns and self._has_projective_heads():
            columns["misc"] = columns["deps"]
        new = {COLUMNS.index(name): column for name, column in columns.items()}
        text = self.words.fields.replaced(self.words.lines, new)
        if "deps" in columns and self.words.has_empty_nodes:
            text = _EMPTY_NODE.sub(b"", b"\n" + text)
        text = text.strip(b"\n")
        if b"\n\n\n" in text:
            text = _SPARE_LINES.sub(b"\n\n", text)
        return text and text + b"\n\n"

    def _has_projective_heads(self) -> bool:
        """CoNLL-X has a second tree where CoNLL-U has DEPS and MISC."""
        words = self.words
        return any(map(str.isdigit, words.fields.column(words.lines[:1], 8).values))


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


def as_conll(corpus: Corpus) -> ConllBlock:
    """The corpus's words, and its tags if it has any."""
    block = block_of_words(corpus.by_sentence(corpus["form"].tokens()))
    if tags := {name: corpus[name].tokens() for name in LAYERS[0] if name in corpus.columns}:
        return replace(block, text=block.render(corpus, tags).decode())
    return block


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
    texts = [text.removesuffix(".0") for text in texts]  # As pandas and R write whole numbers.
    valid = (text.isascii() and text.isdigit() and len(text) < 10 for text in texts)
    return np.array(
        [int(t) if ok else NO_HEAD for t, ok in zip(texts, valid, strict=True)], np.int32
    )


def _describe_bad_id(found: str, expected: int) -> str:
    hint = "; is an empty line missing above?" if found == "1" else ""
    return f"expected word {expected}, found ID {found[:40]!r}{hint}"
