"""Raw text, and the CoNLL-U that a segmentation of it makes, from which it can be rebuilt."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import ClassVar, Literal, NamedTuple, TypeVar

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, OtherLines, column_of, strings
from aiparse_hpc.corpus.formats.lines import Parsed, Whole
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.spacing import NO_SPACE, Layout, escaped, misc_for
from aiparse_hpc.errors import InputError

T = TypeVar("T")
Opening = Literal["document", "paragraph", "sentence"]

_BETWEEN_PASSAGES = "\n\n"
# The columns of a multiword token's line between FORM and MISC.
_BLANKS = f"\t{MISSING}" * 7


class Passage(NamedTuple):
    """A stretch of one text. It ends with all the spaces that follow its last token."""

    text: str
    # The name of its file, the number of its first line, and how many characters precede it.
    source: str = ""
    line: int = 1
    offset: int = 0
    opens: Opening = "document"
    is_last: bool = True
    # Whether the output holds other files too, and whether one of them comes right after this.
    is_named: bool = False
    precedes_document: bool = False

    def size(self) -> int:
        return len(self.text)


def batches(items: Iterable[T], size_of: Callable[[T], int], size: int) -> Iterator[list[T]]:
    """Lists of about this size. If the items end in an error, those before it come first."""
    batch: list[T] = []
    room = size
    try:
        for item in items:
            batch.append(item)
            if (room := room - size_of(item) - 1) <= 0:
                yield batch
                batch, room = [], size
    except InputError:
        yield from filter(None, [batch])
        raise
    yield from filter(None, [batch])


def joined(passages: Sequence[Passage]) -> Layout:
    """The passages as the paragraphs of one text."""
    lengths = np.array([len(passage.text) for passage in passages], np.int64)
    starts = offsets_of(lengths + len(_BETWEEN_PASSAGES))[:-1]
    return Layout(_BETWEEN_PASSAGES.join(p.text for p in passages), starts, starts + lengths)


def slices(text: str, starts: np.ndarray, stops: np.ndarray) -> list[str]:
    return [text[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]


def count_lines(text: str) -> int:
    """How many lines end in the text."""
    return text.count("\n") + text.count("\r") - text.count("\r\n")


@dataclass(frozen=True)
class Segmentation:
    """Token t is `text[starts[t] : stops[t]]`, where `text` is the passages, `joined`."""

    passages: Sequence[Passage]
    starts: np.ndarray
    stops: np.ndarray
    # Each token as it is written, and its FORM, which is in NFC and has only single spaces.
    written: Column
    forms: Column
    # The words of each multiword token, by rising token number.
    splits: dict[int, list[str]]
    # Sentence s is tokens `sentences[s]` to `sentences[s + 1]`.
    sentences: np.ndarray
    # Whether each sentence follows an empty line.
    opens_paragraph: np.ndarray

    def __len__(self) -> int:
        return len(self.sentences) - 1

    @cached_property
    def _joined(self) -> Layout:
        return joined(self.passages)

    @cached_property
    def _passage_tokens(self) -> np.ndarray:
        return np.append(np.searchsorted(self.starts, self._joined.starts), len(self.starts))

    @cached_property
    def passage_sentences(self) -> np.ndarray:
        """Passage p is sentences `passage_sentences[p]` to `passage_sentences[p + 1]`."""
        return np.searchsorted(self.sentences, self._passage_tokens)

    def where(self, sentence: int) -> str:
        number = int(np.searchsorted(self.passage_sentences, sentence, "right")) - 1
        passage, start = self.passages[number], self.starts[self.sentences[sentence]]
        before = passage.text[: start - self._joined.starts[number]]
        return f"{passage.source}:{passage.line + count_lines(before)}"

    def corpus(self, numbers: np.ndarray, ranges: bool = False) -> Corpus:
        """`numbers` are the sentences' ids. `ranges` adds each token's offsets in its own text."""
        multiword = np.fromiter(self.splits, np.int64, len(self.splits))
        counts = np.ones(len(self.starts), np.int64)
        counts[multiword] = list(map(len, self.splits.values()))
        words, is_part = offsets_of(counts), np.repeat(counts > 1, counts)
        offsets, after = words[self.sentences], self._spaces_after()
        misc = self._misc(after, ranges)

        parts = Column.of(chain.from_iterable(self.splits.values()))
        form_ids, misc_ids = np.repeat(self.forms.ids, counts), np.repeat(misc.ids, counts)
        form_ids[is_part], misc_ids[is_part] = len(self.forms.values) + parts.ids, len(misc.values)
        columns = {
            "form": column_of(self.forms.values + parts.values, form_ids),
            "misc": column_of([*misc.values, MISSING], misc_ids),
        }

        owners, lines = self._comments(numbers.tolist(), after)
        firsts = words[multiword] - offsets[np.searchsorted(self.sentences, multiword, "right") - 1]
        for first, (token, own) in zip(firsts.tolist(), self.splits.items(), strict=True):
            form, cell = self.forms.values[self.forms.ids[token]], misc.values[misc.ids[token]]
            lines.append(f"{first + 1}-{first + len(own)}\t{form}{_BLANKS}\t{cell}")
        places = 2 * np.concatenate([offsets[owners], words[multiword]])
        order = np.argsort(places, stable=True)
        return Corpus(offsets, columns, None, OtherLines(places[order], strings(lines)[order]))

    def _spaces_after(self) -> Column:
        text, bounds = self._joined.text, self._passage_tokens
        ends, is_filled = np.roll(self.starts, -1), np.diff(bounds) > 0
        ends[bounds[1:][is_filled] - 1] = self._joined.stops[is_filled]
        # Nearly all tokens are followed by nothing or by one space, and need no slice.
        codes, ids = np.frombuffer(f"{text}\n".encode("utf-32-le"), np.uint32), ends - self.stops
        odd = np.flatnonzero(ids > (codes[self.stops] == ord(" ")))
        others = Column.of(slices(text, self.stops[odd], ends[odd]))
        ids[odd] = 2 + others.ids
        return Column(["", " ", *others.values], ids)

    def _misc(self, after: Column, ranges: bool) -> Column:
        """Each token's cell. Few tokens need more than the spaces after them."""
        cells = strings(map(misc_for, after.values))[after.ids]

        def add(token: int, attribute: str) -> None:
            cells[token] = f"{cells[token]}|{attribute}" if cells[token] else attribute

        bounds = self._passage_tokens.tolist()
        passages = zip(self.passages, self._joined.starts.tolist(), pairwise(bounds), strict=True)
        for passage, start, (first, stop) in passages:
            if first == stop:
                continue
            if passage.precedes_document and cells[stop - 1] == NO_SPACE:
                # The validator allows no SpaceAfter=No before `newdoc`.
                cells[stop - 1] = "SpacesAfter="
            if before := passage.text[: self.starts[first] - start]:
                add(first, f"SpacesBefore={escaped(before)}")
        if self.written is not self.forms:
            written, forms = self.written.tokens(), self.forms.tokens()
            for token in np.flatnonzero(written != forms).tolist():
                add(token, f"SpacesInToken={escaped(written[token])}")
        if ranges:
            shifts = [passage.offset for passage in self.passages] - self._joined.starts
            own = np.stack([self.starts, self.stops]) + np.repeat(shifts, np.diff(bounds))
            for token, (start, stop) in enumerate(own.T.tolist()):
                add(token, f"TokenRange={start}:{stop}")
        return Column.of(cells.tolist()).mapped(lambda cell: cell or MISSING)

    def _comments(self, numbers: list[int], after: Column) -> tuple[list[int], list[str]]:
        """The sentence of each comment line, and the line."""
        spaces = strings(" " if value else "" for value in after.values)[after.ids]
        spaces[self.sentences[1:] - 1] = ""
        pieces = np.stack([self.forms.tokens(), spaces], axis=1).ravel().tolist()
        # An empty passage shares its number with the next, which takes its place.
        opened = dict(zip(self.passage_sentences.tolist(), self.passages, strict=False))
        owners: list[int] = []
        lines: list[str] = []
        bounds = pairwise((2 * self.sentences).tolist())
        for sentence, (number, (start, stop)) in enumerate(zip(numbers, bounds, strict=True)):
            if passage := opened.get(sentence):
                lines += _opening_lines(passage)
            elif self.opens_paragraph[sentence]:
                lines.append("# newpar")
            lines += f"# sent_id = {number}", f"# text = {''.join(pieces[start:stop])}"
            owners += [sentence] * (len(lines) - len(owners))
        return owners, lines


@dataclass(frozen=True)
class SegmentedBlock:
    """A segmentation as a block of a file. The arguments are those of `Segmentation.corpus`."""

    found: Segmentation
    numbers: np.ndarray
    ranges: bool
    # Whether the tokens are the user's own.
    is_tokenised: bool
    columns: ClassVar = ("form", "vector")

    @property
    def source(self) -> str:
        return self.found.passages[0].source

    def where(self, sentence: int) -> str:
        return self.found.where(sentence)

    def parse(self, columns: Sequence[str], whole: Whole = True) -> Parsed:
        corpus = self.found.corpus(self.numbers, self.ranges)
        blanks = {name: Column.blank(corpus.tokens) for name in {*columns} - {*corpus.columns}}
        return Parsed(corpus.with_columns(**blanks), np.arange(len(corpus)), [])


def _opening_lines(passage: Passage) -> list[str]:
    if passage.opens != "document":
        return ["# newpar"] * (passage.opens == "paragraph")
    name = unicodedata.normalize("NFC", passage.source.encode(errors="replace").decode())
    return ["# newdoc" + f" id = {' '.join(name.split())}" * passage.is_named, "# newpar"]
