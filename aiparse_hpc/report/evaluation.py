"""Scoring a predicted file against a gold one."""

import os
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.alignment import aligned
from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus
from aiparse_hpc.corpus.formats.detection import open_file
from aiparse_hpc.corpus.formats.lines import read_lines
from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.heads import require_heads
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, Source
from aiparse_hpc.corpus.streams import DeferredCheck, stream_source
from aiparse_hpc.errors import InputError
from aiparse_hpc.files import expanded
from aiparse_hpc.scoring.attachment import attachment_counts, percentages
from aiparse_hpc.scoring.clustering import Confusion, confusion_scores

if TYPE_CHECKING:
    from aiparse_hpc.scoring.evalb import BracketEvaluation

FilePath = str | os.PathLike[str]
_COLUMNS = ["form", "upos?", "xpos?", "head?", "deprel?"]
_TAG_COLUMNS = ("upos", "xpos")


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
    (our_first, *our_rest), (their_first, *their_rest) = find_files([gold]), find_files([predicted])
    ours = open_file(our_first, encoding, given)
    # What `predict` writes tells its own format; another program's output may be like the gold.
    theirs = open_file(their_first, encoding, given, fallback=True)
    if prm or "brackets" in (ours.kind, theirs.kind):
        from aiparse_hpc.scoring.brackets import Parameters
        from aiparse_hpc.scoring.evalb import evaluate_brackets, read_parameters

        rules = read_parameters(prm, encoding) if prm else Parameters.standard()
        blocks = (
            list(chain(first.blocks, *(read_lines(path, encoding) for path in rest)))
            for first, rest in ((ours, our_rest), (theirs, their_rest))
        )
        return evaluate_brackets(next(blocks), next(blocks), (gold, predicted), rules)
    reading, counts = Reading(encoding, given), _TokenCounts(tags)
    truth = stream_source([ours, *our_rest], _COLUMNS, reading)
    output = stream_source([theirs, *their_rest], _COLUMNS, reading, fallback=True)
    for stretches in aligned(truth, output, same_words=True):
        counts.add(*stretches)
    return counts.scores()


class _Layers:
    """What one of the two files has been seen to hold."""

    def __init__(self) -> None:
        self.first_file, self.is_conll, self.has_trees = "", False, False
        self.filled: set[str] = set()
        self.heads = DeferredCheck(require_heads)

    def add(self, stretch: Source) -> Corpus:
        """Returns the stretch as it is to be scored."""
        corpus = canonical(stretch.corpus)
        self.first_file, self.is_conll = stretch.files[0], stretch.is_conll
        self.has_trees |= bool(np.max(np.asarray(corpus.heads)) > NO_HEAD)
        self.filled |= {name for name, column in corpus.columns.items() if not column.is_missing}
        self.heads.add(stretch)
        return corpus


class _TokenCounts:
    """Sums over aligned stretches. Only whole files tell which scores apply, so all are kept."""

    def __init__(self, tags: str | None) -> None:
        self._tags, self._gold, self._predicted = tags, _Layers(), _Layers()
        self._attachments, self._accuracies = (Counter[tuple[str, bool]]() for _ in range(2))
        # The predicted tag columns that hold nothing but numbers.
        self._numeric = {*_TAG_COLUMNS}
        # By the predicted column that may hold the classes.
        self._confusions = defaultdict[str, Confusion](Confusion)

    def add(self, gold: Source, predicted: Source) -> None:
        truth, output = self._gold.add(gold), self._predicted.add(predicted)
        if not (self._tags or self._gold.heads.problems or self._predicted.heads.problems):
            self._attachments.update(attachment_counts(truth, output))
        for name in _TAG_COLUMNS:
            numbers = {tag: number for number, tag in enumerate(truth[name].values)}
            right = int(np.count_nonzero(output[name].lookup(numbers) == truth[name].ids))
            self._accuracies.update({(name, True): right, (name, False): truth.tokens - right})
        self._numeric = {n for n in self._numeric if all(map(str.isdecimal, output[n].values))}
        for name in {*self._numeric, self._tags or "xpos"} if predicted.is_conll else ["form"]:
            self._confusions[name].add(output[name], truth[self._gold_column(name)])

    def scores(self) -> dict[str, float]:
        """Attachment scores for trees, and induction scores for classes or a named tag column."""
        tags, gold, predicted = self._tags, self._gold, self._predicted
        classes = self._class_column() if predicted.is_conll else "form"
        scores = {} if classes or tags else self._tag_accuracies()
        if not tags and gold.has_trees and (predicted.has_trees or not (classes or scores)):
            gold.heads.refuse()
            predicted.heads.refuse()
            attachment = percentages(self._attachments)
            # A tagger passes the gold trees on, and they must not count as its work.
            if attachment["las"] < 100 or not (classes or scores):
                scores = attachment | scores
            if "deprel" not in gold.filled:  # Blanks would match, and LAS would equal UAS.
                scores = {name: s for name, s in scores.items() if not name.startswith("las")}
        if scores and not classes:
            return scores
        classes = classes or tags or "xpos"
        if (column := self._gold_column(classes)) in gold.filled:
            return scores | confusion_scores(self._confusions[classes].counts())
        if scores:
            return scores
        raise InputError(
            f"{gold.first_file} has no {column.upper()} tags; choose a column with --tags"
        )

    def _gold_column(self, classes: str) -> str:
        """The one against which this predicted column is scored."""
        if not self._gold.is_conll:
            return "form"
        return self._tags or (classes if classes != "form" else "xpos")

    def _tag_accuracies(self) -> dict[str, float]:
        """For the tag columns that both files fill, unless they were merely copied."""
        filled = self._gold.filled & self._predicted.filled
        scores = {name: s for name, s in percentages(self._accuracies).items() if name in filled}
        return scores if any(self._accuracies[name, False] for name in scores) else {}

    def _class_column(self) -> str | None:
        """The tag column in which `predict` has put class numbers, if any."""
        # A treebank's own tags may be numbers too, but a parser leaves those as they are.
        changed = (name for name in ("xpos", "upos") if self._accuracies[name, False])
        return next((name for name in changed if name in self._numeric), None)
