"""Scoring predicted files or documents against gold ones."""

import contextlib
import io
import os
import string
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle
from pathlib import Path
from typing import Protocol

from aiparse_hpc.corpus.alignment import aligned
from aiparse_hpc.corpus.formats.detection import File, open_file
from aiparse_hpc.corpus.formats.lines import (
    Block,
    decoded_blocks,
    name_of,
    read_lines,
)
from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.formats.tables import fit_layout
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, Source
from aiparse_hpc.corpus.streams import stream_source
from aiparse_hpc.errors import InputError
from aiparse_hpc.files import expanded
from aiparse_hpc.report.score_tables import Evaluation, Request, evaluation_of
from aiparse_hpc.scoring.findings import ASPECTS, Findings
from aiparse_hpc.scoring.pairing import paired
from aiparse_hpc.scoring.resampling import RESAMPLES
from aiparse_hpc.scoring.words import WordFindings

FilePath = str | os.PathLike[str]
# Each distinct word of a block costs time, so larger blocks are faster. A usual test set is one.
_BLOCK = 1 << 21
_CHECKED_COLUMNS = ["form", "upos?", "xpos?", "head?", "deprel?"]
_SCORED_COLUMNS = ("form", "lemma", "upos", "xpos", "feats", "deprel")


class HasConllu(Protocol):
    def conllu(self) -> str: ...


Annotated = FilePath | HasConllu | Iterable[HasConllu]


def evaluate(
    gold: Annotated,
    *predicted: Annotated,
    by: str | Sequence[str] = (),
    scores: Sequence[str] = (),
    names: Sequence[str] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 1,
    tags: str | None = None,
    prm: FilePath | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
) -> Evaluation:
    """What `aiparse eval --json` prints, as a dict that shows as tables.

    Each argument is a path, a document or a list of documents. Several outputs are each compared
    with the first, under their `names`. The other arguments are the command's options.
    """
    aspects = _aspects(by)
    if not predicted:
        raise InputError("give the gold annotation, and then at least one output to score")
    if names is not None and len(names) != len(predicted):
        raise InputError(f"there are {len(predicted)} outputs, but {len(names)} names")
    if resamples < 1 or seed < 0:
        raise InputError("`resamples` must be 1 or more, and `seed` 0 or more")
    reading = Reading(encoding, format and check_format(format))
    truth, outputs = _inputs(gold, predicted, reading)
    findings = _score(truth, outputs, tags, expanded(prm, typed=True) if prm else None, aspects)
    request = Request(scores=scores, by=aspects, resamples=resamples, seed=seed)
    return evaluation_of(findings, names or [one.name for one in outputs], request)


def compare_files(
    gold: Path,
    predicted: Path,
    tags: str | None,
    encoding: str,
    prm: Path | None = None,
    given: str | None = None,
) -> Findings:
    """All that is found of one output. `given` is the gold files' format."""
    return _score(*_inputs(gold, [predicted], Reading(encoding, given)), tags, prm, ())[0]


def findings_of(gold: Annotated, *predicted: Annotated) -> Sequence[Findings]:
    """For several outputs, their `ratios` hold each sentence's counts."""
    return _score(*_inputs(gold, predicted, Reading()), tags=None, prm=None, by=())


def _aspects(by: str | Sequence[str]) -> list[str]:
    words = by.split(",") if isinstance(by, str) else by
    aspects = list(dict.fromkeys(word.strip().lower() for word in words if word.strip()))
    for unknown in (aspect for aspect in aspects if aspect not in ASPECTS):
        raise InputError(f"there is no table by {unknown!r}; choose from {', '.join(ASPECTS)}")
    return aspects


@dataclass(frozen=True)
class _Input:
    """Files, of which the first has been opened. It can be read once."""

    name: str
    first: File
    rest: list[Path]
    reading: Reading
    # What `predict` writes tells its own format; another program's output may be like the gold.
    is_output: bool

    @classmethod
    def of(cls, given: Annotated, name: str, reading: Reading, is_output: bool = False) -> "_Input":
        """A path may be a glob or a folder. `name` stands in for that of documents."""
        if not isinstance(given, str | os.PathLike):
            return cls(name, _as_file(given, name), [], reading, is_output)
        first, *rest = find_files([path := expanded(given, typed=True)])
        opened = open_file(first, reading.encoding, reading.format, _BLOCK, is_output)
        return cls(name_of(path), opened, rest, reading, is_output)

    def blocks(self) -> list[Block]:
        others = (read_lines(path, self.reading.encoding) for path in self.rest)
        return list(chain(self.first.blocks, *others))

    def stretches(self) -> Iterator[Source]:
        files: list[Path | File] = [self.first, *self.rest]
        whole = self.first.has_columns and _SCORED_COLUMNS
        for source in stream_source(files, _CHECKED_COLUMNS, self.reading, whole, self.is_output):
            columns = {n: c for n, c in source.corpus.columns.items() if n in _SCORED_COLUMNS}
            yield replace(source, corpus=canonical(replace(source.corpus, columns=columns)))


def _inputs(
    gold: Annotated, predicted: Sequence[Annotated], reading: Reading
) -> tuple[_Input, list[_Input]]:
    named = zip(predicted, cycle(string.ascii_uppercase))
    truth = _Input.of(gold, "gold", reading)
    return truth, [_Input.of(one, name, reading, is_output=True) for one, name in named]


def _as_file(given: HasConllu | Iterable[HasConllu], name: str) -> File:
    is_several = isinstance(given, Iterable) and not hasattr(given, "conllu")
    documents: list[HasConllu] = list(given) if is_several else [given]  # type: ignore[arg-type, list-item]
    for stranger in (one for one in documents if not hasattr(one, "conllu")):
        kind = type(stranger).__name__
        raise InputError(f"{name} must be a path, a document or a list of documents, not {kind}")
    data = "".join(document.conllu() for document in documents).encode()
    blocks = decoded_blocks(io.BytesIO(data), name, "utf-8", _BLOCK)
    return File(Path(name), "table", blocks, fit_layout([], "conllu"))


def _score(
    gold: _Input, outputs: list[_Input], tags: str | None, prm: Path | None, by: Collection[str]
) -> Sequence[Findings]:
    if prm or any(one.first.kind == "brackets" for one in (gold, *outputs)):
        from aiparse_hpc.scoring.brackets import Parameters
        from aiparse_hpc.scoring.evalb import evaluate_brackets, read_parameters

        rules = read_parameters(prm, gold.reading.encoding) if prm else Parameters.standard()
        trees = gold.blocks()
        return [
            evaluate_brackets(trees, one.blocks(), (gold.name, one.name), rules, by)
            for one in outputs
        ]
    truth: Iterable[Source] = gold.stretches()
    findings = [WordFindings(tags, by, by_sentence=len(outputs) > 1) for _ in outputs]
    with contextlib.ExitStack() as stack:
        if len(outputs) > 1:  # The gold file may be a pipe.
            from aiparse_hpc.corpus.spool import Spool

            spool = stack.enter_context(Spool[Source]())
            for stretch in truth:
                spool.append(stretch)
            truth = spool
        for found, output in zip(findings, outputs, strict=True):
            if gold.first.has_columns and output.first.has_columns:
                for stretches in paired(truth, output.stretches()):
                    found.add(*stretches)
            else:
                for sources in aligned(truth, output.stretches()):
                    found.add_labels(*sources)
    return findings
