"""Scoring a predicted file against a gold one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from aiparse_hpc.corpus.alignment import check_aligned, check_same_text
from aiparse_hpc.corpus.conll import ConllBlock
from aiparse_hpc.corpus.formats import sniff
from aiparse_hpc.corpus.lines import read_lines
from aiparse_hpc.corpus.reading import SentenceBlock, Source, sentence_blocks, source_of
from aiparse_hpc.dependency.scores import attachment_scores
from aiparse_hpc.errors import InputError, attempt_all
from aiparse_hpc.tagging.scores import induction_scores

if TYPE_CHECKING:
    from aiparse_hpc.report.evalb import BracketEvaluation

FilePath = str | os.PathLike[str]
File = tuple[Path, list[SentenceBlock]]


def evaluate(
    gold: FilePath, predicted: FilePath, tags: str | None = None, encoding: str = "utf-8"
) -> dict[str, float]:
    """What `aiparse eval --json` prints."""
    result = compare_files(Path(gold), Path(predicted), tags, encoding)
    return result if isinstance(result, dict) else result.scores()


def compare_files(
    gold: Path, predicted: Path, tags: str | None, encoding: str, prm: Path | None = None
) -> "BracketEvaluation | dict[str, float]":
    paths = gold, predicted
    ours, theirs = (sniff(path, read_lines(path, encoding)) for path in paths)
    if prm or "brackets" in (ours[0], theirs[0]):
        from aiparse_hpc.constituency.scores import Parameters
        from aiparse_hpc.report.evalb import evaluate_brackets, read_parameters

        rules = read_parameters(prm, encoding) if prm else Parameters.standard()
        return evaluate_brackets(list(ours[1]), list(theirs[1]), paths, rules)
    files = (gold, list(sentence_blocks(*ours))), (predicted, list(sentence_blocks(*theirs)))
    return _token_scores(*files, tags)


def _token_scores(gold: File, predicted: File, tags: str | None) -> dict[str, float]:
    """Induction scores for classes or for a named tag column; otherwise attachment scores."""

    def read(ours: list[str], theirs: list[str]) -> list[Source]:
        both = attempt_all(lambda: source_of([gold], ours), lambda: source_of([predicted], theirs))
        (check_same_text if _is_conll(gold) and _is_conll(predicted) else check_aligned)(*both)
        return both

    classes = _class_column(gold, predicted) if _is_conll(predicted) else "form"
    if _is_conll(gold) and not classes and not tags:
        trees = ["form", "head", "deprel"]
        truth, output = read([*trees, "upos", "xpos"], trees)
        return attachment_scores(truth.corpus, output.corpus)

    classes = classes or tags or "xpos"
    column = (tags or (classes if classes != "form" else "xpos")) if _is_conll(gold) else "form"
    truth, output = read(["form", column], ["form", classes])
    if truth.corpus[column].is_missing:
        raise InputError(f"{gold[0]} has no {column.upper()} tags; choose a column with --tags")
    return induction_scores(output.corpus[classes].ids, truth.corpus[column].ids)


def _is_conll(file: File) -> bool:
    return bool(file[1]) and isinstance(file[1][0], ConllBlock)


def _class_column(gold: File, predicted: File) -> str | None:
    """The tag column in which `predict` has put class numbers, if any."""

    def conll(file: File) -> list[ConllBlock]:
        return [block for block in file[1] if isinstance(block, ConllBlock)]

    def tokens(file: File, name: str) -> list[str]:
        return [token for block in conll(file) for token in block.column(name).tokens()]

    for name in ("xpos", "upos"):
        values = (value for block in conll(predicted) for value in block.column(name).values)
        # A treebank's own tags may be numbers too, but a parser leaves those as they are.
        if all(map(str.isdecimal, values)) and tokens(predicted, name) != tokens(gold, name):
            return name
    return None
