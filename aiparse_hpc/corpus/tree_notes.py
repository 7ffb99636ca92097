"""What CoNLL-U says about a predicted tree: HeadProb in MISC, and the comments of n-best lists."""

import math
import re
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, OtherLines, column_of, strings
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.errors import SentenceError

T = TypeVar("T")

# A column, and two layers of sentences. Ranks count from 1.
HEAD_PROB, RANK, SCORE = "head_prob", "nbest_rank", "nbest_score"
_ATTRIBUTE = "HeadProb="
_COMMENT = re.compile(rf"#\s*({RANK}|{SCORE})\s*=\s*(\S*)")


def without_notes(corpus: Corpus) -> Corpus:
    """Those of an earlier parse say nothing about a new one."""
    if (misc := corpus.columns.get("misc")) and _ATTRIBUTE in "\n".join(misc.values):
        corpus = corpus.with_columns(misc=misc.mapped(_other_attributes))
    places, texts = corpus.other_lines
    if RANK in "\n".join(texts):
        kept = np.array([not _COMMENT.match(text) for text in texts])
        corpus = replace(corpus, other_lines=OtherLines(places[kept], texts[kept]))
    return corpus


def _other_attributes(misc: str) -> str:
    return "|".join(one for one in misc.split("|") if not one.startswith(_ATTRIBUTE)) or MISSING


def with_head_probs(corpus: Corpus) -> Corpus:
    """The column HEAD_PROB is added to MISC."""
    misc, probs = corpus.columns.get("misc") or Column.blank(corpus.tokens), corpus[HEAD_PROB]
    starts = [_ATTRIBUTE if old in (MISSING, "") else f"{old}|{_ATTRIBUTE}" for old in misc.values]
    pairs, ids = np.unique(misc.ids * np.int64(len(probs.values)) + probs.ids, return_inverse=True)
    olds, news = np.divmod(pairs, len(probs.values))
    values = strings(starts)[olds] + strings(probs.values)[news]
    return corpus.with_columns(misc=column_of(values.tolist(), ids))


def head_probs(corpus: Corpus) -> np.ndarray:
    """Each word's HeadProb in MISC, or NaN if it has none."""
    misc = corpus.columns.get("misc") or Column.blank(corpus.tokens)
    probs = np.array(list(map(_head_prob, misc.values)))[misc.ids]
    for token in np.flatnonzero((probs < 0) | (probs > 1))[:1].tolist():
        word = corpus.positions()[token] + 1
        raise SentenceError(
            f"at word {word}, HeadProb must be a number from 0 to 1", corpus.sentence_of(token)
        )
    return probs


def _head_prob(misc: str) -> float:
    """What is no number counts as out of range."""
    for attribute in misc.split("|"):
        if attribute.startswith(_ATTRIBUTE):
            try:
                value = float(attribute.removeprefix(_ATTRIBUTE))
            except ValueError:
                return math.inf
            return math.inf if math.isnan(value) else value
    return math.nan


def repeated(corpus: Corpus, counts: np.ndarray) -> Corpus:
    """Each sentence so many times in a row, at least once, with its comments and other lines."""
    sentences = np.repeat(np.arange(len(corpus)), counts)
    tokens, lengths = spans(corpus.offsets, sentences)
    offsets, (places, texts) = offsets_of(lengths), corpus.other_lines
    bounds = np.searchsorted(places, 2 * corpus.offsets)
    lines, line_counts = spans(bounds, sentences)
    moved = places[lines] + 2 * np.repeat(offsets[:-1] - corpus.offsets[sentences], line_counts)
    # Comments after the last sentence belong to none.
    trailing = texts[bounds[-1] :]
    return Corpus(
        offsets,
        {name: Column(c.values, c.ids[tokens]) for name, c in corpus.columns.items()},
        None if corpus.heads is None else corpus.heads[tokens],
        OtherLines(
            np.append(moved, np.full(len(trailing), 2 * offsets[-1])),
            np.append(texts[lines], trailing),
        ),
        {name: values[sentences] for name, values in corpus.sentences.items()},
    )


def as_nbest(corpus: Corpus, ranks: np.ndarray, scores: np.ndarray) -> Corpus:
    """A copy of its sentence for each entry of these lists, with comments on rank and score."""
    corpus = repeated(corpus, np.diff(_list_bounds(ranks)))
    notes = [f"# {RANK} = {rank}" for rank in ranks.tolist()]
    notes += [f"# {SCORE} = {score:.4f}" for score in scores.tolist()]
    places = np.append(corpus.other_lines.places, np.tile(2 * corpus.offsets[:-1], 2))
    texts = np.append(corpus.other_lines.texts, strings(notes))
    # Comments must precede a multiword token or an empty node that opens the sentence.
    order = np.lexsort((np.array([not text.startswith("#") for text in texts]), places))
    return replace(
        corpus,
        other_lines=OtherLines(places[order], texts[order]),
        sentences=corpus.sentences | {RANK: ranks, SCORE: scores},
    )


def runners_up(corpus: Corpus) -> np.ndarray:
    """Whether each sentence's comments place it below the top of an n-best list."""
    notes = map(_COMMENT.match, corpus.other_lines.texts)
    is_lower = np.array([bool(note and note[1] == RANK and note[2] != "1") for note in notes], bool)
    return np.isin(2 * corpus.offsets[:-1], corpus.other_lines.places[is_lower])


def nbest_lists(entries: list[T], ranks: np.ndarray) -> list[list[T]]:
    """The entries of n-best lists that stand in a row, as a list for each sentence."""
    return [entries[start:stop] for start, stop in pairwise(_list_bounds(ranks).tolist())]


def _list_bounds(ranks: np.ndarray) -> np.ndarray:
    return np.append(np.flatnonzero(ranks == 1), len(ranks))
