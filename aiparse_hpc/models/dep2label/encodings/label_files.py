"""The files of dep2label: a word a line, with its tag and its label or its best labels.

The layout of 2019 joins a label's fields with `_`. That of 2020 uses `{}`, and wraps each sentence
in two marker lines.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, offsets_of
from aiparse_hpc.corpus.formats.lines import join_lines, read_lines
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError, refuse

UNLABELLED = "0"
# A tagger writes so many labels for each word.
RANKS = 3
MARKER = re.compile("-BOS-|-EOS-|</?(unk|pad)>")
_TAG_MARK, _FIELD_MARK, _START, _END = "[POStag]", "{}", "-BOS-", "-EOS-"
_PLANES = re.compile(r"([<RL>]*)([\[rl\]]*)")
_PROBABILITY = re.compile(r"(.+)_([01](?:\.[0-9]*)?|[0-9](?:\.[0-9]*)?[eE]-[0-9]+)")
_LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True)
class EncodedFile:
    """`source` has the columns "form" and "tag". Each token has RANKS labels and scores."""

    source: Source
    labels: Column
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
    forms, rests, lines, lengths, source = [], [], [], [0], str(path)
    for source, number, fields in _rows(path, encoding):  # noqa: B007
        if fields:
            forms.append(fields[0])
            rests.append("\t".join(fields[1:]))
            lines.append(number)
            lengths[-1] += 1
        elif lengths[-1]:
            lengths.append(0)
    if not forms:
        raise InputError(f"{source}: no sentences found")
    form, rest = Column.of(forms), Column.of(rests)
    parsed = [_tag_and_labels(text.split("\t")) for text in rest.values]
    is_bad = np.array([not found for found in parsed])[rest.ids] | (form.tokens() == "")
    refuse(
        [
            f"{source}:{lines[token]}: expected a word, its tag and its label between tabs, "
            "or a word and its three best labels, each with its probability"
            for token in np.flatnonzero(is_bad)
        ]
    )
    tags, labels, chances = zip(*filter(None, parsed), strict=True)
    offsets = offsets_of(list(filter(None, lengths)))
    corpus = Corpus(offsets, {"form": form, "tag": column_of(tags, rest.ids)})
    firsts = np.array(lines)[offsets[:-1]]
    places = (RANKS * rest.ids[:, None] + range(RANKS)).ravel()
    return EncodedFile(
        source=Source(corpus, False, [source], np.zeros(len(corpus), int), firsts),
        labels=column_of(list(chain.from_iterable(labels)), places),
        scores=np.log(np.maximum(chances, _LEAST_PROBABILITY)).astype(np.float32)[rest.ids],
        lines=lines,
    )


def _tag_and_labels(fields: list[str]) -> tuple[str, list[str], list[float]] | None:
    """What follows a word: its tag, three labels from the best down, and their probabilities."""
    scored = [_PROBABILITY.fullmatch(field) for field in fields[-RANKS:]] if fields[2:] else []
    best = [(match[1], float(match[2])) for match in scored if match]
    if not all(fields) or len(fields) > 1 + RANKS or (fields[2:] and len(best) < RANKS):
        return None
    best = sorted(best, key=lambda pair: -pair[1]) or [(fields[-1], p) for p in (1.0, 0.0, 0.0)]
    tag = MISSING if len(fields) % 2 else fields[0].removeprefix(_TAG_MARK)
    return tag, [label for label, _ in best], [chance for _, chance in best]


def _rows(path: Path, encoding: str) -> Iterator[tuple[str, int, list[str]]]:
    """A line's fields. There are none on a line that parts two sentences."""
    for block in read_lines(path, encoding):
        for number, line in enumerate(block.lines, block.first_line):
            fields = line.split("\t" if "\t" in line else None)
            if " " in line:
                fields = [field.strip(" ") or field for field in fields]
            is_marker = line.startswith((_START, _END)) and fields[-1].startswith(fields[0])
            yield block.source, number, [] if is_marker else fields
