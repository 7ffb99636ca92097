"""The files of dep2label: a word a line, with its tag and its label or its best labels.

The layout of 2019 joins a label's fields with `_`. That of 2020 uses `{}`, and wraps each sentence
in two marker lines.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of
from aiparse_hpc.corpus.formats.lines import join_lines, name_of, read_lines
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import refuse
from aiparse_hpc.models.dep2label.encodings.names import ROOT_TAG

UNLABELLED = "0"
TAG_COLUMNS = ("upos", "xpos")
# A tagger writes so many labels for each word.
RANKS = 3
MARKER = re.compile("-BOS-|-EOS-|</?(unk|pad)>")
_TAG_MARK, _FIELD_MARK, _START, _END = "[POStag]", "{}", "-BOS-", "-EOS-"
_PLANES = re.compile(r"([<RL>]*)([\[rl\]]*)")
_PROBABILITY = re.compile(r"(.+)_([01](?:\.[0-9]*)?|[0-9](?:\.[0-9]*)?[eE]-[0-9]+)")
_LEAST_PROBABILITY = 1e-30
_STRETCH_TOKENS = 1 << 16


@dataclass(frozen=True)
class EncodedStretch:
    """`source` has the columns "form" and "tag". Each token has RANKS labels and scores."""

    source: Source
    labels: Column
    scores: np.ndarray
    lines: np.ndarray


@dataclass
class _Rows:
    """Each word, the rest of its line and that line's number, and the words before each break."""

    forms: list[str] = field(default_factory=list)
    rests: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)


def spell_label(link: str, relation: str, layout: int, planes: bool) -> str:
    if layout == 2019:
        number, at, tag = link.partition("@")
        return "_".join([number, relation, *[tag] * bool(at)])
    match = _PLANES.fullmatch(link.strip(".")) if planes else None
    return _FIELD_MARK.join([*((p or "." for p in match.groups()) if match else [link]), relation])


def longest_first(tags: Iterable[str]) -> list[str]:
    """The tags that links may name, as `split_label` takes them."""
    return sorted({*tags, ROOT_TAG}, key=len, reverse=True)


def split_label(label: str, tags: Sequence[str] | None) -> tuple[str, str]:
    """The link and the relation. `tags`, longest first, are given if a link names one."""
    if _FIELD_MARK in label:
        *fields, relation = label.split(_FIELD_MARK)
        return "".join(part for part in fields if part != ".") or ".", relation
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


def read_encoded(path: Path, encoding: str) -> Iterator[EncodedStretch]:
    """No stretch follows a fault, but the file is read to its end, so as to list every fault."""
    problems: list[str] = []
    source, is_empty = name_of(path), True
    for rows in _whole_sentences(path, encoding):
        form, rest, lines = Column.of(rows.forms), Column.of(rows.rests), np.array(rows.lines)
        parsed, is_empty = [_tag_and_labels(text.split("\t")) for text in rest.values], False
        is_bad = np.array([not found for found in parsed])[rest.ids] | (form.tokens() == "")
        problems += [
            f"{source}:{line}: expected a word, its tag and its label between tabs, "
            "or a word and its three best labels, each with its probability"
            for line in lines[is_bad]
        ]
        if problems:
            continue
        tags, labels, chances = zip(*filter(None, parsed), strict=True)
        offsets = np.unique([0, *rows.ends, len(lines)])
        corpus = Corpus(offsets, {"form": form, "tag": column_of(tags, rest.ids)})
        places = (RANKS * rest.ids[:, None] + range(RANKS)).ravel()
        yield EncodedStretch(
            source=Source(corpus, True, [source], np.zeros(len(corpus), int), lines[offsets[:-1]]),
            labels=column_of(list(chain.from_iterable(labels)), places),
            scores=np.log(np.maximum(chances, _LEAST_PROBABILITY)).astype(np.float32)[rest.ids],
            lines=lines,
        )
    refuse([f"{source}: no sentences found"] if is_empty else problems)


def _tag_and_labels(fields: list[str]) -> tuple[str, list[str], list[float]] | None:
    """What follows a word: its tag, three labels from the best down, and their probabilities."""
    scored = [_PROBABILITY.fullmatch(cell) for cell in fields[-RANKS:]] if fields[2:] else []
    best = [(match[1], float(match[2])) for match in scored if match]
    if not all(fields) or len(fields) > 1 + RANKS or (fields[2:] and len(best) < RANKS):
        return None
    best = sorted(best, key=lambda pair: -pair[1]) or [(fields[-1], p) for p in (1.0, 0.0, 0.0)]
    tag = MISSING if len(fields) % 2 else fields[0].removeprefix(_TAG_MARK)
    return tag, [label for label, _ in best], [chance for _, chance in best]


def _whole_sentences(path: Path, encoding: str) -> Iterator[_Rows]:
    """An empty line or a marker parts two sentences."""
    rows = _Rows()
    for block in read_lines(path, encoding):
        for number, line in enumerate(block.lines, block.first_line):
            fields = line.split("\t" if "\t" in line else None)
            if " " in line:
                fields = [cell.strip(" ") or cell for cell in fields]
            is_marker = line.startswith((_START, _END)) and fields[-1].startswith(fields[0])
            if fields and not is_marker:
                rows.forms.append(fields[0])
                rows.rests.append("\t".join(fields[1:]))
                rows.lines.append(number)
            elif len(rows.lines) < _STRETCH_TOKENS:
                rows.ends.append(len(rows.lines))
            else:
                yield rows
                rows = _Rows()
    if rows.lines:
        yield rows
