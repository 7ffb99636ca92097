"""Scoring a predicted file against a gold one."""

from pathlib import Path

from aiparse_hpc.constituency.scores import Parameters
from aiparse_hpc.corpus.brackets import holds_brackets
from aiparse_hpc.corpus.conll import ConllBlock
from aiparse_hpc.corpus.lines import read_lines
from aiparse_hpc.corpus.reading import (
    SentenceBlock,
    check_aligned,
    check_same_text,
    classify_blocks,
    source_of,
)
from aiparse_hpc.dependency.scores import attachment_scores
from aiparse_hpc.errors import InputError
from aiparse_hpc.report.evalb import BracketEvaluation, evaluate_brackets, read_parameters
from aiparse_hpc.tagging.scores import induction_scores

_TAG_COLUMNS = ("xpos", "upos")


def evaluate(
    gold_path: Path, predicted_path: Path, tags: str | None = None, encoding: str = "utf-8"
) -> dict[str, float]:
    result = compare_files(gold_path, predicted_path, tags, encoding)
    return result.scores() if isinstance(result, BracketEvaluation) else result


def compare_files(
    gold_path: Path, predicted_path: Path, tags: str | None, encoding: str, prm: Path | None = None
) -> BracketEvaluation | dict[str, float]:
    paths = gold_path, predicted_path
    gold, predicted = (list(read_lines(path, encoding)) for path in paths)
    if prm or holds_brackets(gold_path, gold[:1]) or holds_brackets(predicted_path, predicted[:1]):
        rules = read_parameters(prm, encoding) if prm else Parameters.standard()
        return evaluate_brackets(gold, predicted, paths, rules)
    blocks = (
        list(classify_blocks(p, iter(b))) for p, b in zip(paths, (gold, predicted), strict=True)
    )
    return _token_scores(gold_path, predicted_path, next(blocks), next(blocks), tags)


def _token_scores(
    gold_path: Path,
    predicted_path: Path,
    gold: list[SentenceBlock],
    predicted: list[SentenceBlock],
    tags: str | None,
) -> dict[str, float]:
    """Induction scores for classes or for a named tag column; otherwise attachment scores."""
    gold_is_conll, predicted_is_conll = map(_is_conll, (gold, predicted))
    classes = _class_column(predicted, gold) if predicted_is_conll else "form"
    if gold_is_conll and predicted_is_conll and not classes and not tags:
        truth = source_of(gold, [gold_path], ["form", "upos", "xpos", "head", "deprel"])
        output = source_of(predicted, [predicted_path], ["form", "head", "deprel"])
        check_same_text(truth, output)
        return attachment_scores(truth.corpus, output.corpus)

    classes = classes or tags or "xpos"
    column = (tags or (classes if predicted_is_conll else "xpos")) if gold_is_conll else "form"
    truth = source_of(gold, [gold_path], ["form", column])
    output = source_of(predicted, [predicted_path], ["form", classes])
    if gold_is_conll and predicted_is_conll:
        check_same_text(truth, output)
    check_aligned(truth, output)
    if truth.corpus[column].is_missing:
        raise InputError(f"{gold_path} has no {column.upper()} tags; choose a column with --tags")
    return induction_scores(output.corpus[classes].ids, truth.corpus[column].ids)


def _is_conll(blocks: list[SentenceBlock]) -> bool:
    return bool(blocks) and isinstance(blocks[0], ConllBlock)


def _class_column(predicted: list[SentenceBlock], gold: list[SentenceBlock]) -> str | None:
    """The tag column in which `predict` has put class numbers, if any."""

    def is_numeric(blocks: list[SentenceBlock], name: str) -> bool:
        columns = (block.column(name) for block in blocks if isinstance(block, ConllBlock))
        return _is_conll(blocks) and all(v.isdecimal() for c in columns for v in c.values)

    numeric = (n for n in _TAG_COLUMNS if is_numeric(predicted, n) and not is_numeric(gold, n))
    return next(numeric, None)
