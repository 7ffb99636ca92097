"""Which words of two tokenisations of one text are the same word, as in CoNLL 2018.

The rules are those of the shared task's scorer (Zeman et al. 2018). Two plain tokens on the same
characters always pair up, and no rule reaches across them. So arrays find those, and only the gaps
between them that hold differing multiword tokens are walked word by word.
"""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.errors import InputError
from aiparse_hpc.scoring.segmentation import Segmentation

Words = np.ndarray | slice


class Units(NamedTuple):
    """Tokens or sentences, by their first words: the gold ones, the system's, and those shared."""

    gold: np.ndarray
    system: np.ndarray
    shared: np.ndarray


@dataclass(frozen=True)
class Alignment:
    """Gold word `gold_words[k]` is the system's word `system_words[k]`. Both arrays rise."""

    gold: Corpus
    system: Corpus
    gold_words: np.ndarray
    system_words: np.ndarray
    # The gold sentence of each gold word, and that in which each system word starts.
    gold_homes: np.ndarray
    system_homes: np.ndarray
    tokens: Units
    sentences: Units

    def same(self, gold: Column, system: Column) -> np.ndarray:
        """For each pair, whether its words have the same value."""
        return same_values(gold, self.gold_words, system, self.system_words)

    def count(self, homes: np.ndarray) -> np.ndarray:
        """How often each gold sentence is named."""
        return np.bincount(homes, minlength=len(self.gold))


def align(gold: Segmentation, system: Segmentation) -> Alignment:
    """The two must have the same text, or else the same words, as when one has no range lines."""
    if gold.text == system.text:
        places, pairs = (gold.places, system.places), _pairs(gold, system)
    elif sentences_alike(gold.corpus, system.corpus) == len(gold.corpus) == len(system.corpus):
        numbers = np.arange(gold.corpus.tokens + 1)
        places, pairs = (numbers, numbers), (numbers[:-1], numbers[:-1])
    else:
        raise InputError("the gold text and the predicted one differ in more than their spaces")

    def units(ours: np.ndarray, theirs: np.ndarray) -> Units:
        one, other = places[0][ours], places[1][theirs]
        shared, _ = _same_spans(one[:-1], one[1:], other[:-1], other[1:])
        return Units(ours[:-1], theirs[:-1], ours[shared])

    homes = np.repeat(np.arange(len(gold.corpus)), gold.corpus.lengths)
    openings = places[0][gold.corpus.offsets[:-1]]
    return Alignment(
        gold=gold.corpus,
        system=system.corpus,
        gold_words=pairs[0],
        system_words=pairs[1],
        gold_homes=homes,
        system_homes=np.searchsorted(openings, places[1][:-1], "right") - 1,
        tokens=units(gold.token_offsets, system.token_offsets),
        sentences=units(gold.corpus.offsets, system.corpus.offsets),
    )


def align_in_order(gold: Corpus, system: Corpus) -> Alignment:
    """Word for word, whatever the words. The sentences must have the same lengths."""
    words, starts = np.arange(gold.tokens), gold.offsets[:-1]
    homes = np.repeat(np.arange(len(gold)), gold.lengths)
    return Alignment(
        gold=gold,
        system=system,
        gold_words=words,
        system_words=words,
        gold_homes=homes,
        system_homes=homes,
        tokens=Units(words, words, words),
        sentences=Units(starts, starts, starts),
    )


def sentences_alike(gold: Corpus, system: Corpus) -> int:
    """How many sentences at the start of both have the same words."""
    count = common_prefix(gold.lengths, system.lengths)
    words = common_prefix(gold["form"].tokens(), system["form"].tokens())
    return min(count, gold.sentence_of(words))


def common_prefix(one: np.ndarray, other: np.ndarray) -> int:
    size = min(len(one), len(other))
    return int(np.argmax(np.append(one[:size] != other[:size], True)))


def same_values(gold: Column, ours: Words, system: Column, theirs: Words) -> np.ndarray:
    """Whether these words of one column have the values of those of the other."""
    numbers = dict(zip(gold.values, range(len(gold.values)), strict=True))
    renumbered = (
        np.fromiter(map(numbers.get, column.values, repeat(-1)), np.int32)[column.ids[words]]
        for column, words in ((gold, ours), (system, theirs))
    )
    return next(renumbered) == next(renumbered)


def _same_spans(
    starts: np.ndarray, ends: np.ndarray, other_starts: np.ndarray, other_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The indices, in both rising lists, of the spans that they share."""
    others = np.searchsorted(other_starts, starts)
    is_shared = np.append(other_starts, -1)[others] == starts
    is_shared &= np.append(other_ends, -1)[others] == ends
    return np.flatnonzero(is_shared), others[is_shared]


def _pairs(gold: Segmentation, system: Segmentation) -> tuple[np.ndarray, np.ndarray]:
    ours, theirs = np.flatnonzero(~gold.in_multiword), np.flatnonzero(~system.in_multiword)
    shared = _same_spans(
        gold.starts[ours], gold.ends[ours], system.starts[theirs], system.ends[theirs]
    )
    ours, theirs = ours[shared[0]], theirs[shared[1]]
    partners = np.full(gold.corpus.tokens, -1)
    partners[ours] = theirs

    # Gap k lies before anchor k, from `lows` up to `highs`. Rows are the gold and the system.
    lows = np.array([np.append(0, ours + 1), np.append(0, theirs + 1)])
    highs = np.array([np.append(ours, len(partners)), np.append(theirs, system.corpus.tokens)])
    before = [offsets_of(side.in_multiword) for side in (gold, system)]
    is_open = (before[0][highs[0]] > before[0][lows[0]]) | (
        before[1][highs[1]] > before[1][lows[1]]
    )

    # A gap whose words are all alike needs no walk either.
    even = np.flatnonzero(is_open & ((highs - lows)[0] == (highs - lows)[1]))
    words, sizes = spans(np.stack([lows[0], highs[0]], axis=1).ravel(), 2 * even)
    gaps = np.repeat(even, sizes)
    others = words + (lows[1] - lows[0])[gaps]
    is_alike = gold.corpus["form"].tokens()[words] == system.corpus["form"].tokens()[others]
    is_alike &= gold.ends[words] == system.ends[others]
    is_alike &= gold.in_multiword[words] & system.in_multiword[others]
    is_open[even] = False
    is_open[gaps[~is_alike]] = True
    partners[words[~is_open[gaps]]] = others[~is_open[gaps]]

    walked = (
        _words_of_gaps(side, low[is_open], high[is_open])
        for side, low, high in zip((gold, system), lows, highs, strict=True)
    )
    for gap in zip(*walked, strict=True):
        for one, other in _pairs_in_gap(*gap):
            partners[one.number] = other.number
    paired = np.flatnonzero(partners >= 0)
    return paired, partners[paired]


class _Word(NamedTuple):
    number: int
    start: float
    end: float
    in_multiword: bool
    spelling: str

    def is_within(self, end: float) -> bool:
        """A multiword token need only begin before the end of a span, which it then extends."""
        return self.start < end if self.in_multiword else self.end <= end


_NO_WORD = _Word(number=-1, start=math.inf, end=math.inf, in_multiword=False, spelling="")


def _words_of_gaps(side: Segmentation, lows: np.ndarray, highs: np.ndarray) -> list[list[_Word]]:
    numbers, sizes = spans(np.stack([lows, highs], axis=1).ravel(), 2 * np.arange(len(lows)))
    forms = side.corpus["form"]
    fields = (
        numbers,
        *(a[numbers] for a in (side.starts, side.ends, side.in_multiword, forms.ids)),
    )
    words = []
    for number, start, end, inside, form in zip(*(f.tolist() for f in fields), strict=True):
        # The official scorer takes the spaces out of tokens, but leaves them in their words.
        spelt = unicodedata.normalize("NFD", forms.values[form]) if inside else side.text[start:end]
        words.append(_Word(number, start, end, inside, spelt.lower()))
    return [[*words[low:high], _NO_WORD] for low, high in pairwise(offsets_of(sizes).tolist())]


def _pairs_in_gap(gold: list[_Word], system: list[_Word]) -> Iterator[tuple[_Word, _Word]]:
    """Words pair up by spelling, within each run of multiword tokens that overlap."""
    g = s = 0
    while (ours := gold[g]) is not _NO_WORD and (theirs := system[s]) is not _NO_WORD:
        if not (ours.in_multiword or theirs.in_multiword):
            g, s = (g + 1, s) if ours.start <= theirs.start else (g, s + 1)
            continue
        end = ours.end if ours.in_multiword else theirs.end
        # One plain token that began earlier is left out of the span.
        g += not ours.in_multiword and ours.start < theirs.start
        s += not theirs.in_multiword and theirs.start < ours.start
        first_g, first_s = g, s
        while gold[g].is_within(end) or system[s].is_within(end):
            if gold[g].start <= system[s].start:
                taken, g = gold[g], g + 1
            else:
                taken, s = system[s], s + 1
            end = max(end, taken.end) if taken.in_multiword else end
        yield from _common_subsequence(gold[first_g:g], system[first_s:s])


def _common_subsequence(gold: list[_Word], system: list[_Word]) -> Iterator[tuple[_Word, _Word]]:
    """The longest one. Where there are several, gold words are passed over first."""
    # longest[g][s] is the length of that of gold[g:] and system[s:].
    longest = [[0] * (len(system) + 1) for _ in range(len(gold) + 1)]
    for g in range(len(gold) - 1, -1, -1):
        row, below, spelling = longest[g], longest[g + 1], gold[g].spelling
        for s in range(len(system) - 1, -1, -1):
            is_same = spelling == system[s].spelling
            row[s] = below[s + 1] + 1 if is_same else max(below[s], row[s + 1])
    g = s = 0
    while longest[g][s]:
        if gold[g].spelling == system[s].spelling:
            yield gold[g], system[s]
            g, s = g + 1, s + 1
        elif longest[g + 1][s] == longest[g][s]:
            g += 1
        else:
            s += 1
