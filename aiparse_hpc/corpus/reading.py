"""Reading files of any supported format into a Corpus."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.conll import ConllBlock, whole_sentences
from aiparse_hpc.corpus.corpus import Corpus, offsets_of
from aiparse_hpc.corpus.lines import BLOCK_CHARACTERS, Block, read_lines
from aiparse_hpc.corpus.text import TextBlock
from aiparse_hpc.errors import InputError, SentenceError, refuse

SentenceBlock = ConllBlock | TextBlock

_CONLL_SUFFIXES = {".conll", ".conllu", ".conllx", ".dp"}
_CONLL_ROW = re.compile(r"[0-9][-.0-9]*((\t[^\t]*){5,}|( +\S+){4} +(_|\S+=\S+) +[0-9_]+( +\S+){3})")
_WORD_AND_TAG = re.compile(r"[^\t]+\t[^\t ]+")
_SNIFFED_LINES = 50


@dataclass(frozen=True)
class Source:
    """A corpus, and where each of its sentences came from."""

    corpus: Corpus
    is_conll: bool
    files: list[str]
    first_sentences: np.ndarray
    lines: np.ndarray

    def where(self, sentence: int) -> str:
        file = self.files[np.searchsorted(self.first_sentences, sentence, "right") - 1]
        return f"{file}:{self.lines[sentence]}"

    def check(self, check: Callable[[Corpus], None]) -> None:
        """Run a check of whole sentences, and add the file and line to its complaint."""
        try:
            check(self.corpus)
        except SentenceError as error:
            raise InputError(f"{self.where(error.sentence)}: {error}") from None


def read_blocks(
    path: Path, encoding: str = "utf-8", characters: int = BLOCK_CHARACTERS
) -> Iterator[SentenceBlock]:
    """Whole sentences, a block at a time."""
    return classify_blocks(path, read_lines(path, encoding, characters))


def classify_blocks(path: Path, blocks: Iterator[Block]) -> Iterator[SentenceBlock]:
    """The first lines tell CoNLL from plain text."""
    opening: list[Block] = []
    rows: list[str] = []
    for block in blocks:
        opening.append(block)
        rows += [line for line in block.lines if line and line[0] != "#"]
        if len(rows) >= _SNIFFED_LINES:
            break
    rows = rows[:_SNIFFED_LINES]
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _CONLL_SUFFIXES or 2 * sum(bool(_CONLL_ROW.fullmatch(r)) for r in rows) > len(
        rows
    ):
        yield from whole_sentences(chain(opening, blocks))
    elif len(rows) > 2 and all(map(_WORD_AND_TAG.fullmatch, rows)):
        raise InputError(
            f"{opening[0].source} has two tab-separated columns; "
            "`aiparse convert` turns it into text and tags with one sentence per line"
        )
    else:
        yield from (TextBlock(b.source, b.first_line, b.lines) for b in chain(opening, blocks))


def read_source(
    paths: Sequence[Path],
    columns: Sequence[str] = ("form",),
    encoding: str = "utf-8",
    limit: int | None = None,
) -> Source:
    """Read the named columns of the first `limit` sentences, or list all that is wrong."""
    blocks = chain.from_iterable(read_blocks(path, encoding) for path in paths)
    return source_of(blocks, paths, columns, limit)


def source_of(
    blocks: Iterable[SentenceBlock],
    paths: Sequence[Path],
    columns: Sequence[str],
    limit: int | None = None,
) -> Source:
    parts, files, lines = [], [], []
    problems: list[str] = []
    sentences, is_conll = 0, False
    for block in blocks:
        part, indices = block.parse(columns, problems)
        parts.append(part)
        files.append(block.source)
        lines.append(indices + block.first_line)
        is_conll |= isinstance(block, ConllBlock)
        sentences += len(part)
        if limit and sentences >= limit:
            break
    refuse(problems)
    if not sentences:
        raise InputError(f"{', '.join(map(str, paths))}: no sentences found")
    corpus = Corpus.join(parts).first(limit) if limit else Corpus.join(parts)
    firsts = offsets_of([len(part) for part in parts])[:-1]
    return Source(corpus, is_conll, files, firsts, np.concatenate(lines))


def check_aligned(one: Source, other: Source) -> None:
    """Refuse two corpora whose sentences differ in number or in length."""
    ours, theirs = one.corpus.lengths, other.corpus.lengths
    common = min(len(ours), len(theirs))
    problems = [
        f"{other.where(s)}: {theirs[s]} tokens, but {one.where(s)} has {ours[s]}"
        for s in np.flatnonzero(ours[:common] != theirs[:common]).tolist()
    ]
    if len(ours) != len(theirs):
        longer, shorter = (one, other) if len(ours) > common else (other, one)
        problems.append(
            f"{longer.where(common)}: no partner for this sentence, "
            f"as {shorter.files[-1]} ends after {common:,} sentences"
        )
    refuse(problems)


def check_same_text(gold: Source, predicted: Source) -> None:
    check_aligned(gold, predicted)
    ours, theirs = gold.corpus["form"], predicted.corpus["form"]
    if ours.values != theirs.values or not np.array_equal(ours.ids, theirs.ids):
        token = int(np.argmax(ours.tokens() != theirs.tokens()))
        sentence = int(np.searchsorted(gold.corpus.offsets, token, "right")) - 1
        raise InputError(
            f"{predicted.where(sentence)}: this sentence has {theirs.tokens()[token]!r} "
            f"where {gold.where(sentence)} has {ours.tokens()[token]!r}"
        )
