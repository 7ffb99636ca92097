"""The files of dep2label: a word a line, with its tag and its label or its best labels.

The layout of 2019 joins a label's fields with `_`. That of 2020 uses `{}`, and wraps each sentence
in two marker lines.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Corpus, offsets_of
from aiparse_hpc.corpus.lines import join_lines, read_lines
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError, refuse

UNLABELLED = "0"
MARKER = re.compile("-BOS-|-EOS-|</?(unk|pad)>")
_TAG_MARK, _FIELD_MARK, _START, _END = "[POStag]", "{}", "-BOS-", "-EOS-"
_PLANES = re.compile(r"([<RL>]*)([\[rl\]]*)")
_PROBABILITY = re.compile(r"(.+)_([01](?:\.[0-9]*)?|[0-9](?:\.[0-9]*)?[eE]-[0-9]+)")
_LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True)
class EncodedFile:
    """`source` has the columns "form" and "tag". The arrays are by token."""

    source: Source
    labels: list[list[str]]
    scores: np.ndarray
    lines: list[int]


def spell_label(link: str, relation: str, layout: int, planes: bool) -> str:
    if layout == 2019:
        number, at, tag = link.partition("@")
        return "_".join([number, relation, *[tag] * bool(at)])
    match = _PLANES.fullmatch(link.strip(".")) if planes else None
    return _FIELD_MARK.join([*((p or "." for p in match.groups()) if match else [link]), relation])


def split_label(label: str, tags: Sequence[str] | None) -> tuple[str, str]:
    """The link and the relation. `tags`, longest first, are given if a link names one."""
    if _FIELD_MARK in label:
        *fields, relation = label.split(_FIELD_MARK)
        return "".join(field for field in fields if field != ".") or ".", relation
    link, _, relation = label.partition("_")
    if tags is not None:
        # Either may hold a `_` of its own, so a tag that the text has decides.
        known = (tag for tag in tags if relation.endswith(f"_{tag}"))
        tag = next(known, relation.rpartition("_")[2])
        link, relation = f"{link}@{tag}", relation[: -len(tag) - 1]
    return link, relation


def format_encoded(corpus: Corpus, tags: np.ndarray, labels: np.ndarray, layout: int) -> str:
    mark = _TAG_MARK if layout == 2019 else ""
    rows = corpus["form"].tokens() + f"\t{mark}" + tags + "\t" + labels
    start: list[str] = []
    end: list[str] = []
    if layout == 2020:
        fields = labels[0].count(_FIELD_MARK) + 1
        start, end = ([f"{m}\t{m}\t{_FIELD_MARK.join([m] * fields)}"] for m in (_START, _END))
    return join_lines(join_lines([*start, *rows, *end]) for rows in corpus.by_sentence(rows))


def read_encoded(path: Path, encoding: str) -> EncodedFile:
    forms, tags, labels, scores, lines, lengths, problems = [], [], [], [], [], [0], []
    source = str(path)
    for source, number, fields in _rows(path, encoding):
        if not fields:
            lengths += [0] * (lengths[-1] > 0)
            continue
        scored = [_PROBABILITY.fullmatch(field) for field in fields[-3:]] if fields[3:] else []
        best = [(match[1], float(match[2])) for match in scored if match]
        if len(fields) < 2 or not all(fields) or len(fields) > 3 != len(best) or len(fields) > 5:
            problems.append(
                f"{source}:{number}: expected a word, its tag and its label between tabs, "
                "or a word and its three best labels, each with its probability"
            )
            continue
        best = best or [(fields[-1], 1.0), *[(fields[-1], 0.0)] * 2]
        forms.append(fields[0])
        tags.append(fields[1].removeprefix(_TAG_MARK) if len(fields) % 2 else MISSING)
        best.sort(key=lambda pair: -pair[1])
        labels.append([label for label, _ in best])
        scores += [math.log(max(chance, _LEAST_PROBABILITY)) for _, chance in best]
        lines.append(number)
        lengths[-1] += 1
    refuse(problems)
    if not forms:
        raise InputError(f"{source}: no sentences found")
    offsets = offsets_of(list(filter(None, lengths)))
    corpus = Corpus(offsets, Corpus.of(form=[forms], tag=[tags]).columns)
    found = Source(
        corpus, False, [source], np.zeros(len(corpus), int), np.array(lines)[offsets[:-1]]
    )
    return EncodedFile(found, labels, np.array(scores, np.float32).reshape(-1, 3), lines)


def _rows(path: Path, encoding: str) -> Iterator[tuple[str, int, list[str]]]:
    """A line's fields. There are none on a line that parts two sentences."""
    for block in read_lines(path, encoding):
        for number, line in enumerate(block.lines, block.first_line):
            fields = line.split("\t" if "\t" in line else None)
            is_marker = line.startswith((_START, _END)) and fields[-1].startswith(fields[0])
            yield block.source, number, [] if is_marker else fields
