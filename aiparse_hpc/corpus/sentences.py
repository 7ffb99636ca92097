"""Sentences to parse into brackets: plain lines, `<s> ... </s>`, CoNLL, or the words of trees."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.brackets import LONGEST_TREE, parse_brackets
from aiparse_hpc.corpus.formats.conll import ConllBlock
from aiparse_hpc.corpus.formats.detection import open_file
from aiparse_hpc.corpus.formats.lines import BLOCK_CHARACTERS, Block
from aiparse_hpc.corpus.reading import SentenceBlock, sentence_blocks
from aiparse_hpc.errors import refuse


class Sentence(NamedTuple):
    """An empty line of plain text is a sentence without words, so that output stays aligned."""

    where: str
    form: list[str]
    xpos: list[str]


def corpus_of(sentences: Sequence[Sentence], columns: Sequence[str]) -> Corpus:
    return Corpus.of(**{name: [getattr(s, name) for s in sentences if s.form] for name in columns})


def read_batches(
    path: Path,
    columns: Sequence[str],
    encoding: str,
    given: str | None = None,
    characters: int = BLOCK_CHARACTERS,
) -> Iterator[list[Sentence]]:
    """If `columns` has "xpos", the tokens of text are written `word/TAG`."""
    file = open_file(path, encoding, given, characters)
    batches: Iterable[list[Sentence]]
    if file.kind == "brackets":
        batches = [_yields(file.blocks)]
    else:
        batches = (_rows(block, "xpos" in columns) for block in sentence_blocks(file))
    for batch in batches:
        refuse(
            [
                f"{s.where}: a sentence of {len(s.form):,} words; the limit is {LONGEST_TREE:,}"
                for s in batch
                if len(s.form) > LONGEST_TREE
            ]
        )
        yield batch


def _rows(block: SentenceBlock, needs_tags: bool) -> list[Sentence]:
    if isinstance(block, ConllBlock):
        corpus, lines = block.parse(["form", "upos", "xpos"]).checked()
        return _listed(corpus, corpus.filled("xpos") or "upos", map(block.where, lines))
    block = replace(block, mark=block.mark or "/" * needs_tags)
    corpus, lines = block.parse(["form", "xpos"][: 1 + needs_tags]).checked()
    sentences = iter(_listed(corpus, "xpos" if needs_tags else "form", map(block.where, lines)))
    return [next(sentences) if line else Sentence("", [], []) for line in block.lines]


def _yields(blocks: Iterable[Block]) -> list[Sentence]:
    source = parse_brackets([blocks]).without_empty_elements()
    return _listed(source.trees.corpus, "xpos", map(source.where, range(len(source.trees))))


def _listed(corpus: Corpus, tags: str, places: Iterable[str]) -> list[Sentence]:
    columns = (corpus.by_sentence(corpus[name].tokens()) for name in ("form", tags))
    return list(map(Sentence, places, *columns))
