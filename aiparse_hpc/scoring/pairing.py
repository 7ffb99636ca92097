"""Two streams of sentences, cut into stretches of the same text, whatever their tokenisation."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.streams import between, joined
from aiparse_hpc.errors import InputError, SentenceError, refuse
from aiparse_hpc.scoring.segmentation import Segmentation
from aiparse_hpc.scoring.word_alignment import common_prefix, sentences_alike

_RANK = re.compile(r"#\s*nbest_rank\s*=\s*([0-9]{1,9})$")


@dataclass(frozen=True)
class Stretch:
    """Whole n-best lists. In a file without such lists, each sentence is a list of one."""

    entries: Source
    # List n is the entries from `lists[n]` up to `lists[n + 1]`.
    lists: np.ndarray
    is_nbest: bool
    # The first entry of each list.
    best: Source
    segmentation: Segmentation

    @classmethod
    def of(cls, entries: Source) -> "Stretch":
        ranks = _ranks(entries.corpus)
        before = np.append(0, ranks[:-1])
        is_first = (ranks <= before) | (before == 0)
        best = entries.select(is_first)
        try:
            segmentation = Segmentation.of(best.corpus)
        except SentenceError as error:
            raise InputError(f"{best.where(error.sentence)}: {error}") from None
        lists = np.append(np.flatnonzero(is_first), len(ranks))
        stretch = cls(entries, lists, bool(ranks.any()), best, segmentation)
        if stretch.is_nbest:
            entries.check(stretch._require_same_words)
        return stretch

    def __len__(self) -> int:
        return len(self.lists) - 1

    @property
    def firsts(self) -> np.ndarray:
        """For each entry, the first of its list."""
        return np.repeat(self.lists[:-1], np.diff(self.lists))

    def _require_same_words(self, corpus: Corpus) -> None:
        lengths, forms = corpus.lengths, corpus["form"].ids
        if not (differs := lengths != lengths[self.firsts]).any():
            originals = np.repeat(corpus.offsets[self.firsts], lengths) + corpus.positions()
            differs = np.logical_or.reduceat(forms != forms[originals], corpus.offsets[:-1])
        for entry in np.flatnonzero(differs)[:1].tolist():
            raise SentenceError("this tree has other words than the first of its list", entry)


def _ranks(corpus: Corpus) -> np.ndarray:
    """Each sentence's `nbest_rank`, or 0."""
    ranks, (places, texts) = np.zeros(len(corpus), int), corpus.other_lines
    found = {n: int(match[1]) for n, match in enumerate(map(_RANK.match, texts.tolist())) if match}
    sentences = np.searchsorted(corpus.offsets[:-1], places[list(found)] // 2, "right") - 1
    ranks[sentences] = list(found.values())
    return ranks


class _Reader:
    """Holds the sentences that have been read but not yet paired, and the faults of the files."""

    def __init__(self, stream: Iterable[Source]) -> None:
        self.problems: list[str] = []
        self.stream = self._until_fault(stream)
        self.passed = 0
        self._next = next(self.stream, None)
        self._held: Source | None = None
        self.last_file = self._next.files[-1] if self._next else ""

    def _until_fault(self, stream: Iterable[Source]) -> Iterator[Source]:
        try:
            yield from stream
        except InputError as error:
            self.problems = error.problems

    @property
    def has_ended(self) -> bool:
        return self._next is None

    def read_on(self) -> None:
        if self._next:
            self._held = joined([self._held, self._next]) if self._held else self._next
            self._next = next(self.stream, None)

    def view(self) -> Stretch | None:
        if not self._held:
            self.read_on()
        return Stretch.of(self._held) if self._held else None

    def take(self, held: Stretch, count: int) -> Stretch:
        self.passed += count
        if count == len(held):
            self._held = None
            return held
        self._held = between(held.entries, held.lists[count], held.lists[-1])
        return Stretch.of(between(held.entries, 0, held.lists[count]))


def paired(
    gold: Iterable[Source], predicted: Iterable[Source]
) -> Iterator[tuple[Stretch, Stretch]]:
    """Stretches that can be aligned apart from the rest, so that memory does not grow.

    The faults of the files themselves are raised first, or else the place where the texts part.
    """
    ours, theirs = _Reader(gold), _Reader(predicted)
    problems = []
    try:
        yield from _paired(ours, theirs)
    except InputError as error:
        problems = error.problems
    for reader in (ours, theirs):
        deque(reader.stream, maxlen=0)
    refuse(ours.problems + theirs.problems or problems)


def _paired(ours: _Reader, theirs: _Reader) -> Iterator[tuple[Stretch, Stretch]]:
    while True:
        one, other = ours.view(), theirs.view()
        if not (one and other):
            break
        texts = one.segmentation.text, other.segmentation.text
        agreed = common_prefix(*(np.frombuffer(t.encode("utf-32-le"), np.uint32) for t in texts))
        if texts[0] == texts[1] and ours.has_ended and theirs.has_ended:
            yield one, other
            return
        # Those that hold less text, or as much, must read on to tell more.
        behind = [r for r, text in zip((ours, theirs), texts, strict=True) if len(text) == agreed]
        behind = [reader for reader in behind if not reader.has_ended]
        counts = _last_cut(one.segmentation, other.segmentation, agreed)
        if not (counts or behind):
            # The same words may spell another text, where one file lacks the multiword tokens.
            alike = sentences_alike(one.best.corpus, other.best.corpus)
            if not alike:
                raise InputError(_parting(one, other, agreed, ours, theirs))
            # A list at the end of what is held may go on.
            views = ((ours, one), (theirs, other))
            behind = [r for r, view in views if len(view) == alike and not r.has_ended]
            counts = (count, count) if (count := alike - bool(behind)) else None
        if counts:
            yield ours.take(one, counts[0]), theirs.take(other, counts[1])
        for reader in behind:
            reader.read_on()
    if longer := one or other:
        raise InputError(_no_partner(longer.best.where(0), theirs if one else ours, 0))


def _last_cut(gold: Segmentation, system: Segmentation, agreed: int) -> tuple[int, int] | None:
    """How many sentences of each lie before the last boundary that no rule reaches across.

    That holds where both have a plain token after it, or the same plain token before it.
    """
    ours, theirs = gold.corpus.offsets[1:-1], system.corpus.offsets[1:-1]
    places, g, s = np.intersect1d(gold.starts[ours], system.starts[theirs], True, True)
    ours, theirs = ours[g], theirs[s]
    is_plain_after = ~(gold.in_multiword[ours] | system.in_multiword[theirs])
    is_plain_before = ~(gold.in_multiword[ours - 1] | system.in_multiword[theirs - 1])
    is_plain_before &= gold.starts[ours - 1] == system.starts[theirs - 1]
    safe = np.flatnonzero((places <= agreed) & (is_plain_after | is_plain_before))
    return (int(g[safe[-1]]) + 1, int(s[safe[-1]]) + 1) if len(safe) else None


def _parting(one: Stretch, other: Stretch, place: int, ours: _Reader, theirs: _Reader) -> str:
    if place == len(other.segmentation.text):
        return _no_partner(_token_at(one, place)[0], theirs, len(other))
    if place == len(one.segmentation.text):
        return _no_partner(_token_at(other, place)[0], ours, len(one))
    (where, token), (gold_where, gold_token) = _token_at(other, place), _token_at(one, place)
    return f"{where}: this sentence has {token!r} where {gold_where} has {gold_token!r}"


def _token_at(stretch: Stretch, place: int) -> tuple[str, str]:
    """Its sentence's file and line, and its text."""
    words = stretch.segmentation
    word = int(np.searchsorted(words.ends, place, "right"))
    text = unicodedata.normalize("NFC", words.text[words.starts[word] : words.ends[word]])
    return stretch.best.where(words.corpus.sentence_of(word)), text[:60]


def _no_partner(where: str, shorter: _Reader, held: int) -> str:
    return (
        f"{where}: no partner for this sentence, "
        f"as {shorter.last_file} ends after {shorter.passed + held:,} sentences"
    )
