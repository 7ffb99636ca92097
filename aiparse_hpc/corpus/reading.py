"""Reading files of any format into a Corpus, or listing all that is wrong with them."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.formats.conll import ConllBlock
from aiparse_hpc.corpus.formats.detection import File, open_file
from aiparse_hpc.corpus.formats.lines import BLOCK_CHARACTERS, Parsed, Whole, name_of
from aiparse_hpc.corpus.formats.marked import without_markers
from aiparse_hpc.corpus.formats.tables import table_blocks
from aiparse_hpc.corpus.formats.text import TextBlock, text_blocks
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.errors import InputError, SentenceError, refuse

SentenceBlock = ConllBlock | TextBlock

_MARKS = {"word/tag": "/", "word_tag": "_"}
# In the size of a block, each word of a tree counts as so many characters.
_WORD_CHARACTERS = 10


@dataclass(frozen=True)
class Reading:
    """How files are to be read."""

    encoding: str = "utf-8"
    # A format that the user has named.
    format: str | None = None
    # Read only the first so many sentences.
    limit: int | None = None
    # A sentence of more words is a fault.
    longest: int | None = None
    skip_bad: bool = False
    # Whether bracketed trees stand for their words and tags.
    yields: bool = False
    # Whether XPOS is whichever tag a file has, so that text is taken for `word/TAG`.
    one_tag: bool = False


@dataclass(frozen=True)
class Source:
    """A corpus, and where each of its sentences came from."""

    corpus: Corpus
    # Whether the files have more columns than the words.
    is_conll: bool
    files: list[str]
    file_numbers: np.ndarray
    lines: np.ndarray
    # The first fault of each sentence that was left out.
    skipped: list[str] = field(default_factory=list)

    def where(self, sentence: int) -> str:
        return f"{self.files[self.file_numbers[sentence]]}:{self.lines[sentence]}"

    def check(self, check: Callable[[Corpus], None]) -> None:
        """Run a check of whole sentences, and add the file and line to its complaint."""
        try:
            check(self.corpus)
        except SentenceError as error:
            raise InputError(f"{self.where(error.sentence)}: {error}") from None

    def select(self, kept: np.ndarray) -> "Source":
        places = {"file_numbers": self.file_numbers[kept], "lines": self.lines[kept]}
        return replace(self, corpus=self.corpus.select(kept), **places)

    def empty_lines(self) -> np.ndarray:
        """How many lines of plain text hold no sentence, before each one that does."""
        same_file = np.diff(self.file_numbers, prepend=-1) == 0
        gaps = self.lines - np.roll(self.lines, 1) * same_file - 1
        return gaps.clip(0) * (not self.is_conll)


DEFAULT = Reading()


def read_blocks(
    path: Path | File, reading: Reading = DEFAULT, characters: int = BLOCK_CHARACTERS
) -> Iterator[SentenceBlock]:
    """Whole sentences, a block at a time."""
    file = (
        path
        if isinstance(path, File)
        else open_file(path, reading.encoding, reading.format, characters)
    )
    if file.layout:
        tables = table_blocks(file.blocks, file.layout)
        yield from (replace(block, one_tag=reading.one_tag) for block in tables)
    elif file.kind == "brackets" and reading.yields:
        yield from _yields(file, characters // _WORD_CHARACTERS)
    elif file.kind == "brackets":
        convert = shlex.join(["aiparse", "convert", str(file.path), "-o"])
        raise InputError(
            f"{name_of(file.path)} holds bracketed trees. `{convert} words.eng` makes text of "
            f"them, and `{convert} trees.conllu` dependency trees"
        )
    elif file.refusal:
        raise InputError(file.refusal)
    else:
        blocks = without_markers(file.blocks) if file.kind == "marked" else file.blocks
        yield from text_blocks(blocks, _MARKS.get(file.kind, "/" * reading.one_tag))


def _yields(file: File, tokens: int) -> Iterator[ConllBlock]:
    """The words and tags of trees, in blocks of about so many tokens."""
    from aiparse_hpc.corpus.formats.brackets import parse_brackets

    source = parse_brackets([file.blocks]).without_empty_elements()
    offsets = source.trees.corpus.offsets
    starts = np.unique(offsets[:-1] // max(tokens, 1), return_index=True)[1]
    for start, stop in zip(starts, [*starts[1:], len(source.trees)], strict=False):
        corpus = source.trees.select(start, stop).corpus
        origins = tuple(np.repeat(source.lines[start:stop], corpus.lengths + 1).tolist())
        yield ConllBlock(name_of(file.path), origins[0], write(corpus).decode(), origins=origins)


def read_source(
    paths: Sequence[Path | File],
    columns: Sequence[str] = ("form",),
    reading: Reading = DEFAULT,
    whole: bool = False,
) -> Source:
    """The named columns, which are checked. `whole` adds all else that the files hold."""
    parts: list[Source] = []
    problems: list[str] = []
    room = reading.limit or np.iinfo(int).max
    for number, path in enumerate(paths):
        try:
            left = replace(reading, limit=room)
            for part, faults in read_parts(path, number, columns, left, whole) if room else ():
                parts.append(part)
                problems += faults
                room -= len(part.corpus)
        except InputError as error:
            problems += error.problems
    kinds = {part.is_conll: part.files[0] for part in parts if len(part.corpus)}
    skipped = [fault for part in parts for fault in part.skipped]
    names = [name_of(path.path if isinstance(path, File) else path) for path in paths]
    refuse_unusable(names, kinds, problems, skipped)
    return Source(
        _joined([part.corpus for part in parts]),
        True in kinds,
        names,
        np.concatenate([part.file_numbers for part in parts]),
        np.concatenate([part.lines for part in parts]),
        skipped,
    )


def read_parts(
    path: Path | File, number: int, columns: Sequence[str], reading: Reading, whole: Whole = False
) -> Iterator[tuple[Source, list[str]]]:
    """Each block's sentences and faults, from the file that has this number in its corpus."""
    room = reading.limit or np.iinfo(int).max
    for block in read_blocks(path, reading):
        parsed = block.parse(columns, whole)
        part, faults = _select(block, parsed, number, replace(reading, limit=room))
        yield part, faults
        if not (room := room - len(part.corpus)) or (faults and parsed.is_hopeless):
            break


def refuse_unusable(
    names: list[str], kinds: dict[bool, str], problems: list[str], skipped: list[str]
) -> None:
    """`kinds` names a file with sentences for each value that `Source.is_conll` has taken."""
    if len(kinds) > 1:
        mixed = f"{kinds[True]} is CoNLL, but {kinds[False]} is plain text; use one format"
        problems = [*problems, mixed]
    refuse(problems)
    if not kinds:
        refuse([*skipped, f"{', '.join(names[:3])}: no sentences found"])


def _joined(parts: list[Corpus]) -> Corpus:
    """Files that are read whole may differ in their columns. Those that one lacks are blank."""
    names = dict.fromkeys(name for part in parts for name in part.columns)
    blanks = (dict.fromkeys(names, Column.blank(part.tokens)) for part in parts)
    return Corpus.join(
        [replace(p, columns=b | p.columns) for p, b in zip(parts, blanks, strict=True)]
    )


def _select(
    block: SentenceBlock, parsed: Parsed, number: int, reading: Reading
) -> tuple[Source, list[str]]:
    """The sentences up to the limit, and their faults unless the faulty ones are skipped."""
    (corpus, lines, faults, _), skip = parsed, reading.skip_bad
    faults += [
        (s, f"{block.where(lines[s])}: {why}") for s, why in corpus.too_long(reading.longest)
    ]
    wanted = np.ones(len(corpus), bool)
    wanted[[s for s, _ in faults]] = not skip
    # Faults beyond the limit do not count.
    is_before = offsets_of(wanted)[:-1] < reading.limit
    faults = sorted((fault for fault in faults if is_before[fault[0]]), key=lambda fault: fault[0])
    skipped = list(dict(reversed(faults)).values())[::-1] if skip else []
    places = [block.source], np.full(len(corpus), number), block.numbers(lines)
    source = Source(corpus, isinstance(block, ConllBlock) or bool(block.mark), *places, skipped)
    return source.select(wanted & is_before), [] if skip else [why for _, why in faults]
