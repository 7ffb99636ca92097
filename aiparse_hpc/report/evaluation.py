"""Scoring a predicted file against a gold one."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.alignment import check_aligned, check_same_text
from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus
from aiparse_hpc.corpus.formats.detection import open_file
from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.heads import require_heads
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import (
    Source,
    read_source,
)
from aiparse_hpc.errors import InputError, attempt_all
from aiparse_hpc.files import expanded
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.scoring.clustering import induction_scores

if TYPE_CHECKING:
    from aiparse_hpc.scoring.evalb import BracketEvaluation

FilePath = str | os.PathLike[str]
_COLUMNS = ["form", "upos?", "xpos?", "head?", "deprel?"]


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
    truth, output = attempt_all(
        *(partial(read_source, files, _COLUMNS) for files in (ours, theirs))
    )
    (check_same_text if truth.is_conll and output.is_conll else check_aligned)(truth, output)
    return _token_scores(truth, output, tags)


def _token_scores(gold: Source, predicted: Source, tags: str | None) -> dict[str, float]:
    """Attachment scores for trees, and induction scores for classes or a named tag column."""
    truth, output = canonical(gold.corpus), canonical(predicted.corpus)
    classes = _class_column(truth, output) if predicted.is_conll else "form"
    scores = {} if classes or tags else _tag_accuracies(truth, output)
    has_gold_trees, has_trees = (np.max(np.asarray(c.heads)) > NO_HEAD for c in (truth, output))
    if not tags and has_gold_trees and (has_trees or not (classes or scores)):
        gold.check(require_heads)
        predicted.check(require_heads)
        attachment = attachment_scores(truth, output)
        # A tagger passes the gold trees on, and they must not count as its work.
        if attachment["las"] < 100 or not (classes or scores):
            scores = attachment | scores
    if scores and not classes:
        return scores
    classes = classes or tags or "xpos"
    column = (tags or (classes if classes != "form" else "xpos")) if gold.is_conll else "form"
    if not truth[column].is_missing:
        return scores | induction_scores(output[classes].ids, truth[column].ids)
    if scores:
        return scores
    raise InputError(f"{gold.files[0]} has no {column.upper()} tags; choose a column with --tags")


def _tag_accuracies(gold: Corpus, predicted: Corpus) -> dict[str, float]:
    """For the tag columns that both files fill, unless they were merely copied."""
    names = [n for n in ("upos", "xpos") if not (gold[n].is_missing or predicted[n].is_missing)]
    right = {name: gold[name].tokens() == predicted[name].tokens() for name in names}
    is_copy = all(np.all(each) for each in right.values())
    return {} if is_copy else {name: 100 * float(np.mean(each)) for name, each in right.items()}


def _class_column(gold: Corpus, predicted: Corpus) -> str | None:
    """The tag column in which `predict` has put class numbers, if any."""
    for name in ("xpos", "upos"):
        # A treebank's own tags may be numbers too, but a parser leaves those as they are.
        if (
            all(map(str.isdecimal, predicted[name].values))
            and (predicted[name].tokens() != gold[name].tokens()).any()
        ):
            return name
    return None
