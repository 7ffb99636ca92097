"""Sentences to parse into brackets: plain lines, `<s> ... </s>`, CoNLL, or the words of trees."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from aiparse_hpc.corpus.brackets import LONGEST_TREE, parse_brackets
from aiparse_hpc.corpus.conll import ConllBlock
from aiparse_hpc.corpus.corpus import MISSING, Corpus
from aiparse_hpc.corpus.formats import sniff
from aiparse_hpc.corpus.lines import BLOCK_CHARACTERS, Block, read_lines
from aiparse_hpc.corpus.reading import sentence_blocks
from aiparse_hpc.corpus.text import split_tokens
from aiparse_hpc.errors import InputError, refuse

_OPENS = re.compile(r"\s*<s(\s[^<>]*)?>")
_MARKER = re.compile(r"(<s(?:\s[^<>]*)?>|</s>)")


class Sentence(NamedTuple):
    """An empty line of plain text is a sentence without words, so that output stays aligned."""

    where: str
    form: list[str]
    xpos: list[str] | None = None


def corpus_of(sentences: Sequence[Sentence], columns: Sequence[str]) -> Corpus:
    return Corpus.of(**{name: [getattr(s, name) for s in sentences if s.form] for name in columns})


def read_sentences(path: Path, columns: Sequence[str], encoding: str = "utf-8") -> Corpus:
    return corpus_of(list(chain.from_iterable(read_batches(path, columns, encoding))), columns)


def read_batches(
    path: Path, columns: Sequence[str], encoding: str, characters: int = BLOCK_CHARACTERS
) -> Iterator[list[Sentence]]:
    """If `columns` has "xpos", the tokens of text are written `word/TAG`."""
    kind, blocks = sniff(path, read_lines(path, encoding, characters))
    opening: list[Block] = []
    while not any(any(block.lines) for block in opening) and (block := next(blocks, None)):
        opening.append(block)
    first_line = next((line for block in opening for line in block.lines if line), "")
    batches: Iterable[list[Sentence]]
    if _OPENS.match(first_line):
        batches = _marked(chain(opening, blocks))
    elif kind == "brackets":
        batches = [_yields(chain(opening, blocks))]
    else:
        batches = map(_rows, sentence_blocks(kind, chain(opening, blocks)))
    for batch in batches:
        refuse(
            [
                f"{s.where}: a sentence of {len(s.form):,} words; the limit is {LONGEST_TREE:,}"
                for s in batch
                if len(s.form) > LONGEST_TREE
            ]
        )
        yield list(map(_with_tags, batch)) if "xpos" in columns else batch


def _rows(block: Block) -> list[Sentence]:
    if not isinstance(block, ConllBlock):
        return [Sentence(block.where(n), split_tokens(line)) for n, line in enumerate(block.lines)]
    corpus, lines = block.parse(["form", "upos", "xpos"]).checked()
    tags = corpus.filled("xpos") or "upos"
    return _listed(corpus, tags, map(block.where, lines))


def _yields(blocks: Iterable[Block]) -> list[Sentence]:
    source = parse_brackets([blocks]).without_empty_elements()
    return _listed(source.trees.corpus, "xpos", map(source.where, range(len(source.trees))))


def _listed(corpus: Corpus, tags: str, places: Iterable[str]) -> list[Sentence]:
    columns = (corpus.by_sentence(corpus[name].tokens()) for name in ("form", tags))
    return list(map(Sentence, places, *columns))


def _marked(blocks: Iterable[Block]) -> Iterator[list[Sentence]]:
    """Sentences between markers, whatever the line breaks."""
    current = None
    for block in blocks:
        batch = []
        for index, line in enumerate(block.lines):
            for part in filter(str.strip, _MARKER.split(line)):
                if _OPENS.fullmatch(part):
                    _refuse_unclosed(current)
                    current = Sentence(block.where(index), [])
                elif current is None:
                    raise InputError(f"{block.where(index)}: text outside <s> ... </s>")
                elif part == "</s>":
                    batch.append(current)
                    current = None
                else:
                    current.form.extend(split_tokens(part))
        yield batch
    _refuse_unclosed(current)


def _refuse_unclosed(sentence: Sentence | None) -> None:
    if sentence:
        raise InputError(f"{sentence.where}: this <s> has no </s>")


def _with_tags(sentence: Sentence) -> Sentence:
    if sentence.xpos is not None:
        return sentence
    parts = [token.rpartition("/") for token in sentence.form]
    for token, (word, _, _) in zip(sentence.form, parts, strict=True):
        if not word:
            raise InputError(
                f"{sentence.where}: {token!r} has no tag; write word/TAG, or word/_ for any tag"
            )
    return Sentence(sentence.where, [p[0] for p in parts], [p[2] or MISSING for p in parts])
