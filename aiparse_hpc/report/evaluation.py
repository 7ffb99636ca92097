"""Scoring a predicted file against a gold one."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from aiparse_hpc.corpus.alignment import check_aligned, check_same_text
from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.formats.conll import ConllBlock
from aiparse_hpc.corpus.formats.detection import open_file
from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import ANY_LENGTH, SentenceBlock, Source, sentence_blocks, source_of
from aiparse_hpc.errors import InputError, attempt_all
from aiparse_hpc.files import expanded
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.scoring.clustering import induction_scores

if TYPE_CHECKING:
    from aiparse_hpc.scoring.evalb import BracketEvaluation

FilePath = str | os.PathLike[str]
Files = list[tuple[Path, list[SentenceBlock]]]
_TREES = ["form", "head", "deprel"]


def evaluate(
    gold: FilePath,
    predicted: FilePath,
    tags: str | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
) -> dict[str, float]:
    """What `aiparse eval --json` prints."""
    paths = expanded(gold, typed=True), expanded(predicted, typed=True)
    result = compare_files(*paths, tags, encoding, given=format and check_format(format))
    return result if isinstance(result, dict) else result.scores()


def compare_files(
    gold: Path,
    predicted: Path,
    tags: str | None,
    encoding: str,
    prm: Path | None = None,
    given: str | None = None,
) -> "BracketEvaluation | dict[str, float]":
    """Each path may be a glob or a folder. `given` is the gold files' format."""
    ours = [open_file(path, encoding, given) for path in find_files([gold])]
    # What `predict` writes tells its own format; another program's output may be like the gold.
    theirs = [open_file(path, encoding, given, fallback=True) for path in find_files([predicted])]
    if prm or "brackets" in (ours[0].kind, theirs[0].kind):
        from aiparse_hpc.scoring.brackets import Parameters
        from aiparse_hpc.scoring.evalb import evaluate_brackets, read_parameters

        rules = read_parameters(prm, encoding) if prm else Parameters.standard()
        blocks = ([block for file in files for block in file.blocks] for files in (ours, theirs))
        return evaluate_brackets(next(blocks), next(blocks), (gold, predicted), rules)
    read = ([(f.path, list(sentence_blocks(f))) for f in files] for files in (ours, theirs))
    return _token_scores(next(read), next(read), tags)


def _token_scores(gold: Files, predicted: Files, tags: str | None) -> dict[str, float]:
    """Attachment scores for trees, and induction scores for classes or a named tag column."""

    def read(ours: list[str], theirs: list[str]) -> list[Corpus]:
        both: list[Source] = attempt_all(
            lambda: source_of(gold, ours, longest=ANY_LENGTH),
            lambda: source_of(predicted, theirs, longest=ANY_LENGTH),
        )
        (check_same_text if all(source.is_conll for source in both) else check_aligned)(*both)
        return [canonical(source.corpus) for source in both]

    classes = _class_column(gold, predicted) if _has_columns(predicted) else "form"
    scores: dict[str, float] = {}
    if not tags and _has_trees(gold) and _has_trees(predicted):
        truth, output = read([*_TREES, "upos", "xpos"], _TREES)
        scores = attachment_scores(truth, output)
        if not classes:
            return scores
        if scores["las"] == 100:
            scores = {}  # A tag inducer has passed the gold trees on.
    elif not tags and not classes and _has_trees(gold):
        read(["form"], _TREES)  # Says what is wrong with the trees.

    classes = classes or tags or "xpos"
    if not _has_columns(gold):
        truth, output = read(["form"], ["form", classes])
        return induction_scores(output[classes].ids, truth["form"].ids)
    truth, output = read(["form", "upos", "xpos"], ["form", classes])
    column = tags or (classes if classes != "form" else "xpos")
    if not truth[column].is_missing:
        return scores | induction_scores(output[classes].ids, truth[column].ids)
    if scores:
        return scores
    raise InputError(f"{gold[0][0]} has no {column.upper()} tags; choose a column with --tags")


def _blocks(files: Files) -> list[SentenceBlock]:
    return [block for _, blocks in files for block in blocks]


def _has_columns(files: Files) -> bool:
    return any(isinstance(block, ConllBlock) or block.mark for block in _blocks(files))


def _has_trees(files: Files) -> bool:
    heads = (block.column("head") for block in _blocks(files) if isinstance(block, ConllBlock))
    return any(column.values and not column.is_missing for column in heads)


def _class_column(gold: Files, predicted: Files) -> str | None:
    """The tag column in which `predict` has put class numbers, if any."""

    def columns(files: Files, name: str) -> Iterator[Column]:
        return (block.parse([name]).corpus[name] for block in _blocks(files))

    def tokens(files: Files, name: str) -> list[str]:
        if not _has_columns(files):
            return []
        return [token for column in columns(files, name) for token in column.tokens()]

    for name in ("xpos", "upos"):
        values = (value for column in columns(predicted, name) for value in column.values)
        # A treebank's own tags may be numbers too, but a parser leaves those as they are.
        if all(map(str.isdecimal, values)) and tokens(predicted, name) != tokens(gold, name):
            return name
    return None
