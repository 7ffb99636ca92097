"""Annotating what a Python program holds: raw texts, documents and lists of tokens, in batches."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Column, Corpus, OtherLines
from aiparse_hpc.corpus.formats.conll import COLUMNS
from aiparse_hpc.corpus.formats.prose import is_text
from aiparse_hpc.corpus.formats.raw import Passage, batches
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.tree_notes import RANK
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.annotator import Pipeline
from aiparse_hpc.interfaces.segmenting import Segmenter
from aiparse_hpc.parallel.launcher import limited_threads
from aiparse_hpc.training.prediction import annotate_block, raw_block_size

# A word of a corpus counts as so many characters of text.
_WORD_CHARACTERS = 5
_Numbered = tuple[int, str | Corpus]


def annotate_texts(
    pipeline: Pipeline,
    segmenter: Segmenter | None,
    texts: Iterable[str | Corpus],
    keep: Collection[str] = (),
) -> Iterator[Corpus]:
    """A corpus for each text, in order. A string is raw text."""

    def size(item: _Numbered) -> int:
        return len(item[1]) if isinstance(item[1], str) else _WORD_CHARACTERS * item[1].tokens

    for batch in batches(enumerate(texts, 1), size, raw_block_size(pipeline)):
        for is_raw, items in groupby(batch, lambda item: isinstance(item[1], str)):
            some: dict[int, Any] = dict(items)
            with limited_threads():
                found = (
                    _from_raw(pipeline, segmenter, some)
                    if is_raw
                    else _from_tokens(pipeline, some, keep)
                )
            yield from found


def _from_raw(
    pipeline: Pipeline, segmenter: Segmenter | None, texts: dict[int, str]
) -> list[Corpus]:
    if not segmenter:
        raise InputError(
            "this model cannot split raw text. Give it sentences as lists of tokens, as in "
            '[["It", "works", "."]], or train one with tokens=predicted'
        )
    for number in (number for number, text in texts.items() if not is_text(text)):
        raise InputError(f"text {number} holds a NUL or a surrogate; was it decoded wrongly?")
    passages = (segmenter.passages([text], f"text {number}") for number, text in texts.items())
    parts: list[list[Corpus]] = []
    done = 0
    for batch in batches(chain.from_iterable(passages), Passage.size, raw_block_size(pipeline)):
        found, numbers = segmenter(batch, pipeline.main.longest), list[int]()
        for passage, count in zip(batch, np.diff(found.passage_sentences).tolist(), strict=True):
            done = count + done * (passage.opens != "document")
            numbers += range(done - count + 1, done + 1)
        corpus = annotate_block(pipeline, segmenter.block(found, np.array(numbers)))
        for passage, part in zip(batch, _divided(corpus, found.passage_sentences), strict=True):
            parts += [[]] * (passage.opens == "document")
            parts[-1].append(part)
    return list(map(_joined, parts))


def _from_tokens(
    pipeline: Pipeline, texts: dict[int, Corpus], keep: Collection[str]
) -> list[Corpus]:
    names = {*COLUMNS[1:], *chain.from_iterable(c.columns for c in texts.values())} - {"head"}
    bounds = offsets_of(list(map(len, texts.values())))

    def filled(corpus: Corpus) -> Corpus:
        columns = dict.fromkeys(names, Column.blank(corpus.tokens)) | corpus.columns
        heads = np.full(corpus.tokens, NO_HEAD, np.int32) if corpus.heads is None else corpus.heads
        return Corpus(corpus.offsets, columns, heads, corpus.other_lines)

    try:
        corpus = pipeline(Corpus.join(list(map(filled, texts.values()))), keep)
    except SentenceError as error:
        text = int(np.searchsorted(bounds, error.sentence, "right")) - 1
        where = f"text {list(texts)[text]}, sentence {error.sentence - bounds[text] + 1}"
        raise InputError(f"{where}: {error}") from None
    return _divided(corpus, bounds)


def _divided(corpus: Corpus, bounds: np.ndarray) -> list[Corpus]:
    """`bounds` counts sentences as they were before any became an n-best list."""
    if RANK in corpus.sentences:
        bounds = np.append(np.flatnonzero(corpus.sentences[RANK] == 1), len(corpus))[bounds]
    if len(bounds) == 2:
        return [corpus]
    places, lines = corpus.other_lines
    line_bounds = np.searchsorted(places, 2 * corpus.offsets[bounds])
    line_bounds[-1] = len(places)
    columns, parts = {name: column.tokens() for name, column in corpus.columns.items()}, []
    for (start, stop), own in zip(pairwise(bounds), pairwise(line_bounds), strict=True):
        offsets, others = corpus.offsets[start : stop + 1], slice(*own)
        words = slice(offsets[0], offsets[-1])
        parts.append(
            Corpus(
                offsets - offsets[0],
                {name: Column.of(values[words].tolist()) for name, values in columns.items()},
                None if corpus.heads is None else corpus.heads[words].copy(),
                OtherLines(places[others] - 2 * offsets[0], lines[others].copy()),
                {name: values[start:stop].copy() for name, values in corpus.sentences.items()},
            )
        )
    return parts


def _joined(parts: Sequence[Corpus]) -> Corpus:
    layers = {name: np.hstack([p.sentences[name] for p in parts]) for name in parts[0].sentences}
    return replace(Corpus.join(parts), sentences=layers)
