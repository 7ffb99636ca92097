"""Words with their tags from brackets, CoNLL or two columns, as `.eng` and `.pos` text."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

from aiparse_hpc.corpus.brackets import parse_brackets
from aiparse_hpc.corpus.conll import whole_sentences
from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.formats import sniff
from aiparse_hpc.corpus.lines import Block, join_lines, read_lines
from aiparse_hpc.corpus.reading import source_of
from aiparse_hpc.corpus.text import format_sentences
from aiparse_hpc.errors import InputError, refuse


def read_tagged(paths: Sequence[Path], tags: str | None, encoding: str) -> Corpus:
    """The columns "form" and "xpos", whichever CoNLL column `tags` names."""
    parts = [_read_file(path, tags, encoding) for path in paths]
    if not sum(map(len, parts)):
        raise InputError(f"{', '.join(map(str, paths))}: no sentences found")
    return Corpus.join(parts)


def as_text(corpus: Corpus, name: str) -> str:
    """A space within a token becomes `_`, or the words and tags would fall out of step."""
    column = corpus[name]
    values = strings(value.replace(" ", "_") for value in column.values)
    return join_lines(format_sentences(corpus, values[column.ids]))


def _read_file(path: Path, tags: str | None, encoding: str) -> Corpus:
    kind, stream = sniff(path, read_lines(path, encoding))
    blocks = list(stream)
    if kind == "brackets":
        return parse_brackets([blocks]).without_empty_elements().trees.corpus
    lines = chain.from_iterable(block.lines for block in blocks)
    rows = list(islice((line for line in lines if line and line[0] != "#"), 50))
    if kind == "columns" or 2 * sum(
        row.count("\t" if "\t" in row else " ") == 1 for row in rows
    ) >= len(rows):
        return read_two_columns(blocks)
    if kind != "conll":
        raise InputError(f"{path} is neither brackets, nor CoNLL, nor lines of word, tab, tag")
    corpus = source_of([(path, whole_sentences(blocks))], ["form", "upos", "xpos"]).corpus
    chosen: Column = corpus[tags or corpus.filled("xpos") or "upos"]
    if chosen.is_missing:
        raise InputError(f"{path} has no {(tags or 'XPOS or UPOS').upper()} tags")
    return Corpus(corpus.offsets, {"form": corpus["form"], "xpos": chosen})


def read_two_columns(blocks: Iterable[Block]) -> Corpus:
    sentences: list[list[list[str]]] = [[]]
    problems = []
    for block in blocks:
        for index, line in enumerate(block.lines):
            fields = [field.strip(" ") for field in line.split("\t" if "\t" in line else None)]
            is_comment = (
                line.startswith("# ")
                and "\t" not in line
                and (len(fields) > 2 or not sentences[-1])
            )
            if len(fields) == 2 and all(fields) and not is_comment:
                sentences[-1].append(fields)
            elif not line:
                sentences.append([])
            elif not is_comment:
                problems.append(f"{block.where(index)}: expected a word, a tab and a tag")
    refuse(problems)
    form, xpos = ([[row[n] for row in rows] for rows in sentences if rows] for n in (0, 1))
    return Corpus.of(form=form, xpos=xpos)
