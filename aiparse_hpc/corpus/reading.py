"""Reading CoNLL or plain text into a Corpus, or listing all that is wrong with it."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import LONGEST_SENTENCE, Corpus, offsets_of
from aiparse_hpc.corpus.formats.conll import ConllBlock
from aiparse_hpc.corpus.formats.detection import File, open_file
from aiparse_hpc.corpus.formats.lines import BLOCK_CHARACTERS, Parsed, name_of
from aiparse_hpc.corpus.formats.marked import without_markers
from aiparse_hpc.corpus.formats.tables import table_blocks
from aiparse_hpc.corpus.formats.text import TextBlock, text_blocks
from aiparse_hpc.errors import InputError, SentenceError, refuse

SentenceBlock = ConllBlock | TextBlock
# For a reader that cuts overlong sentences into pieces.
ANY_LENGTH = 2**62

_MARKS = {"word/tag": "/", "word_tag": "_"}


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


def read_blocks(
    path: Path,
    encoding: str = "utf-8",
    given: str | None = None,
    characters: int = BLOCK_CHARACTERS,
) -> Iterator[SentenceBlock]:
    """Whole sentences, a block at a time. `given` is a format that the user has named."""
    yield from sentence_blocks(open_file(path, encoding, given, characters))


def sentence_blocks(file: File) -> Iterator[SentenceBlock]:
    if file.layout:
        return table_blocks(file.blocks, file.layout)
    if file.kind == "brackets":
        convert = shlex.join(["aiparse", "convert", str(file.path), "-o"])
        raise InputError(
            f"{name_of(file.path)} holds bracketed trees. `{convert} words.eng` makes text of "
            f"them, and `{convert} trees.conllu` dependency trees"
        )
    if file.refusal:
        raise InputError(file.refusal)
    blocks = without_markers(file.blocks) if file.kind == "marked" else file.blocks
    return text_blocks(blocks, _MARKS.get(file.kind, ""))


def read_source(
    paths: Sequence[Path],
    columns: Sequence[str] = ("form",),
    encoding: str = "utf-8",
    limit: int | None = None,
    longest: int = LONGEST_SENTENCE,
    skip_bad: bool = False,
    given: str | None = None,
) -> Source:
    """Read the named columns of the first `limit` sentences, which have at most `longest` words."""
    files = [(path, read_blocks(path, encoding, given)) for path in paths]
    return source_of(files, columns, limit, longest, skip_bad)


def source_of(
    files: Sequence[tuple[Path, Iterable[SentenceBlock]]],
    columns: Sequence[str],
    limit: int | None = None,
    longest: int = LONGEST_SENTENCE,
    skip_bad: bool = False,
) -> Source:
    parts: list[Source] = []
    problems: list[str] = []
    room = limit or np.iinfo(int).max
    for number, (_, blocks) in enumerate(files):
        try:
            for block in blocks if room else ():
                parsed = block.parse(columns)
                part, faults = _select(block, parsed, number, room, longest, skip_bad)
                parts.append(part)
                problems += faults
                if not (room := room - len(part.corpus)) or (faults and parsed.is_hopeless):
                    break
        except InputError as error:
            problems += error.problems
    kinds = {part.is_conll: part.files[0] for part in parts if len(part.corpus)}
    if len(kinds) > 1:
        problems.append(f"{kinds[True]} is CoNLL, but {kinds[False]} is plain text; use one format")
    refuse(problems)
    skipped = [fault for part in parts for fault in part.skipped]
    names = [name_of(path) for path, _ in files]
    if not kinds:
        refuse([*skipped, f"{', '.join(names[:3])}: no sentences found"])
    return Source(
        Corpus.join([part.corpus for part in parts]),
        True in kinds,
        names,
        np.concatenate([part.file_numbers for part in parts]),
        np.concatenate([part.lines for part in parts]),
        skipped,
    )


def _select(
    block: SentenceBlock, parsed: Parsed, number: int, room: int, longest: int, skip: bool
) -> tuple[Source, list[str]]:
    """The first `room` sentences, and their faults unless the faulty ones are skipped."""
    corpus, lines, faults, _ = parsed
    faults += [(s, f"{block.where(lines[s])}: {why}") for s, why in corpus.too_long(longest)]
    wanted = np.ones(len(corpus), bool)
    wanted[[s for s, _ in faults]] = not skip
    # Faults beyond the limit do not count.
    is_before = offsets_of(wanted)[:-1] < room
    faults = sorted((fault for fault in faults if is_before[fault[0]]), key=lambda fault: fault[0])
    skipped = list(dict(reversed(faults)).values())[::-1] if skip else []
    places = [block.source], np.full(len(corpus), number), block.numbers(lines)
    source = Source(corpus, isinstance(block, ConllBlock) or bool(block.mark), *places, skipped)
    return source.select(wanted & is_before), [] if skip else [why for _, why in faults]
