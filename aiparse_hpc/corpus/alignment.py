"""Pairing the sentences of two corpora, and refusing two that do not hold the same ones."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from aiparse_hpc.corpus.normal_forms import normalised, spaced
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.streams import between, joined
from aiparse_hpc.errors import InputError, refuse


class _Cursor:
    """Hands out the sentences of a stream in any amounts, and keeps the faults of its files."""

    def __init__(self, stream: Iterable[Source]) -> None:
        self.problems: list[str] = []
        self.stretches = self._until_fault(stream)
        self._current, self._start = next(self.stretches, None), 0
        self.files = self._current.files if self._current else []

    def _until_fault(self, stream: Iterable[Source]) -> Iterator[Source]:
        try:
            yield from stream
        except InputError as error:
            self.problems = error.problems

    def take(self, count: int | None = None) -> Source | None:
        """So many sentences, or as many as are left. By default, the rest of a stretch."""
        parts = []
        while self._current and count != 0:
            size = len(self._current.corpus)
            stop = min(size, self._start + (count or size))
            parts.append(between(self._current, self._start, stop))
            count, self._start = count - (stop - self._start) if count else 0, stop
            if stop == size:
                self._current, self._start = next(self.stretches, None), 0
        return joined(parts) if parts else None


def aligned(
    gold: Iterable[Source], predicted: Iterable[Source], same_words: bool = False
) -> Iterator[tuple[Source, Source]]:
    """Each stretch of `predicted`, after the same sentences of `gold`.

    No pair follows a fault. Once both streams have ended, the faults of the files themselves are
    raised, or else all sentences that differ in length or have no partner, or else the first word
    that differs. Words are compared on request, where both files have more columns than one.
    """
    ours, theirs = _Cursor(gold), _Cursor(predicted)
    lengths: list[str] = []
    words: list[str] = []
    common = 0
    while True:
        other = theirs.take()
        one = ours.take(len(other.corpus) if other else 1)
        shared = min(len(one.corpus), len(other.corpus)) if one and other else 0
        common += shared
        if one and other:
            lengths += length_faults(one, other).values()
        if not (one and other and shared == len(other.corpus)):
            break
        if same_words and one.is_conll and other.is_conll and not (lengths or words):
            words = _word_faults(one, other)
        if not (lengths or words):
            yield one, other
    for cursor in (ours, theirs):
        deque(cursor.stretches, maxlen=0)
    refuse(ours.problems + theirs.problems)
    if longer := other or one:
        lengths.append(
            f"{longer.where(shared)}: no partner for this sentence, "
            f"as {(ours if other else theirs).files[-1]} ends after {common:,} sentences"
        )
    refuse(lengths or words)


def length_faults(one: Source, other: Source) -> dict[int, str]:
    """By sentence, for those that both have."""
    ours, theirs = one.corpus.lengths[: len(other.corpus)], other.corpus.lengths[: len(one.corpus)]
    return {
        s: f"{other.where(s)}: {theirs[s]} tokens, but {one.where(s)} has {ours[s]}"
        for s in np.flatnonzero(ours != theirs).tolist()
    }


def _word_faults(gold: Source, predicted: Source) -> list[str]:
    """The first word that differs, if any does."""
    ours, theirs = (spaced(normalised(source.corpus["form"])) for source in (gold, predicted))
    if ours.values == theirs.values and np.array_equal(ours.ids, theirs.ids):
        return []
    token = int(np.argmax(ours.tokens() != theirs.tokens()))
    sentence = gold.corpus.sentence_of(token)
    return [
        f"{predicted.where(sentence)}: this sentence has {theirs.tokens()[token]!r} "
        f"where {gold.where(sentence)} has {ours.tokens()[token]!r}"
    ]


def check_aligned(one: Source, other: Source) -> None:
    """Refuse two corpora whose sentences differ in number or in length."""
    deque(aligned([one], [other]), maxlen=0)


def check_same_text(gold: Source, predicted: Source) -> None:
    check_aligned(gold, predicted)
    refuse(_word_faults(gold, predicted))
