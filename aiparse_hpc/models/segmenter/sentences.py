"""Where sentences end: one decision before each token.

A window of tokens cannot tell whether a clause is complete, so the features also describe the
stretch on each side, up to the nearest token that usually ends a sentence.
"""

from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.models.segmenter.choices import (
    Candidates,
    Neighbours,
    bucket,
    combined,
    last_marked,
    next_marked,
)
from aiparse_hpc.models.segmenter.lexicon import Lexicon
from aiparse_hpc.models.segmenter.symbols import (
    CATEGORIES,
    LOWER,
    NO_GAP,
    PARAGRAPH,
    UPPER,
    Symbols,
    hashes_of,
)

# The offset 0 is the token that would open a sentence.
TEMPLATES = """
gap word-1 word word-2 word+1 word-2&word-1 word-1&word word&word+1
tail2-1 tail3-1 tail2 tail3 head2 tail2-2 tail2+1 tail2-1&tail2 tail2-2&word-1 tail3-2&word-1
shape-1&shape&gap shape-2&shape-1&shape&gap shape-1&shape&shape+1&gap&gap+1
shape-2&shape-1&shape&shape+1 shape-3&shape-2&shape-1&shape&gap-1&gap shape-1&shape&shape+1&shape+2
word-1&shape&gap word-1&gap-1&gap shape-1&word&capitalised word&capitalised word-2&word-1&shape
word-1&word&shape+1&gap&gap+1 word-1&shape&word+1 word-1&shape&shape+1&word+2
tag-1&tag tag-2&tag-1&tag tag-1&tag&tag+1 tag&tag+1&tag+2&capitalised tag-3&tag-2&tag-1
tag-1&tag&capitalised&capitalised-1 tag-2&word-1&shape word-1&tag&capitalised word-1&tag&tag+1
first&capitalised last-1 last-1&first last-1&first&capitalised last-1&shape
capital&capitalised capital&capitalised&shape-1 capital&capitalised&capital+1&capitalised+1
capital-1&capitalised-1&capital&capitalised last-2&word-1 length-2&shape-2&word-1&shape
since&shape-1&capitalised until&shape-1&capitalised since&until&capitalised
verb_before&verb_after&capitalised&shape-1 verb_before&since&capitalised
verb_after&until&capitalised
verb_before&tag&capitalised next_verb&tag&capitalised last_verb&next_verb opener&since&shape-1
closer&shape-1&capitalised from_start&shape-1&capitalised to_end&shape-1&capitalised
bracketed&shape-1&shape quoted&shape-1&shape quoted&word-1&word&gap
category-1&category&gap word-2&category-1&category&gap-1&gap
cases&shape-1&shape cases&capital&capitalised cases&shape-1&first
"""
# The case of a text is judged by so many tokens on each side.
_CASE_REACH = 20
_CASED = ("capitalised", "shape")
# A bracket or a quotation mark is taken to stay open for so many tokens at most.
_QUOTE_REACH = 60
_OPENING, _CLOSING = ([CATEGORIES.index(c) for c in pair] for pair in (("Ps", "Pi"), ("Pe", "Pf")))
_QUOTE = hashes_of(['"'])[0][0]


class Tokens:
    """Token t is the symbols from `bounds[t]` to `bounds[t + 1]`, and `gaps[t]` is before it."""

    def __init__(self, symbols: Symbols, bounds: np.ndarray, lexicon: Lexicon) -> None:
        self.symbols, self.lexicon, self.gaps = symbols, lexicon, symbols.gaps[bounds]
        self.starts, self.stops = bounds[:-1], bounds[1:]
        self.keys = symbols.hash(self.starts, self.stops)
        self.entries = lexicon(self.keys)

    def __len__(self) -> int:
        return len(self.starts)

    def near(self, chosen: np.ndarray) -> Neighbours:
        return Neighbours(self.gaps, chosen, self.atoms)

    @cached_property
    def atoms(self) -> dict[str, np.ndarray]:
        symbols, lexicon, entries = self.symbols, self.lexicon, self.entries
        starts, stops = self.starts, self.stops
        return {
            "word": lexicon.keys[entries] + np.uint64(1),
            "tag": lexicon.tags[entries] + 1,
            "first": lexicon.first[entries],
            "last": lexicon.last[entries],
            "capital": lexicon.capital[entries],
            "category": symbols.categories[starts] + 1,
            "capitalised": symbols.categories[starts] == UPPER,
            "shape": combined(
                symbols.shapes[starts], symbols.shapes[stops - 1], stops > starts + 1
            ),
            "length": np.minimum(stops - starts, 5),
            "gap": (self.gaps[:-1] != NO_GAP) + 1,
            **{f"head{n}": symbols.hash(starts, np.minimum(starts + n, stops)) for n in (1, 2)},
            **{f"tail{n}": symbols.hash(np.maximum(stops - n, starts), stops) for n in (2, 3)},
        }


def sentence_candidates(tokens: Tokens, chosen: np.ndarray) -> Candidates:
    """One for each chosen token, none of which opens a paragraph."""
    lexicon, categories = tokens.lexicon, tokens.symbols.categories
    opens_paragraph = tokens.gaps == PARAGRAPH
    start, stop = last_marked(opens_paragraph)[chosen], next_marked(opens_paragraph)[chosen]
    opens_stretch = opens_paragraph | np.append(False, lexicon.is_final[tokens.entries])
    first, end = last_marked(opens_stretch)[chosen - 1], next_marked(opens_stretch)[chosen + 1]
    is_verb = lexicon.is_verb[tokens.entries]
    last_verb = last_marked(np.append(False, is_verb) | opens_paragraph)[chosen]
    next_verb = next_marked(np.append(is_verb, False) | opens_paragraph)[chosen]

    def count(marks: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        sums = offsets_of(marks)
        return sums[np.minimum(high, stop)] - sums[np.maximum(low, start)]

    initials, around = categories[tokens.starts], (chosen - _CASE_REACH, chosen + _CASE_REACH)
    capitals = count(initials == UPPER, *around)
    small = count(categories[tokens.stops - 1] == LOWER, *around)
    is_quote = tokens.keys == _QUOTE
    brackets = np.isin(initials, _OPENING).astype(np.int64) - np.isin(initials, _CLOSING)
    recent = chosen - _QUOTE_REACH, chosen
    own = {
        "since": bucket(chosen - first),
        "until": bucket(end - chosen),
        "from_start": bucket(chosen - start),
        "to_end": bucket(stop - chosen),
        "verb_before": np.minimum(count(is_verb, first, chosen), 2),
        "verb_after": np.minimum(count(is_verb, chosen, end), 2),
        "last_verb": bucket(chosen - last_verb),
        "next_verb": bucket(next_verb - chosen),
        "opener": tokens.atoms["tag"][first],
        "closer": tokens.atoms["shape"][end - 1],
        "bracketed": np.sign(count(brackets, *recent)),
        "quoted": count(is_quote, *recent) % 2,
        "cases": combined(np.searchsorted([0, 4, 12], capitals), small > 0),
    }
    near = tokens.near(chosen)
    # Where all is in one case, capitals mean something else, and have weights of their own.
    one_case = (2 * (capitals == 0) + 4 * (small == 0)).astype(np.uint64)

    def atom(name: str, offset: int) -> np.ndarray:
        if name in own:
            return own[name]
        return near(name, offset) + one_case if name in _CASED else near(name, offset)

    return Candidates(tokens.starts[chosen], atom)


def within_limit(is_first: np.ndarray, scores: np.ndarray, sizes: np.ndarray, limit: int) -> None:
    """Cut each sentence of more than `limit` words, where a cut scores best in its second half.

    `sizes` counts the words of each token, and `is_first` has one entry more than it.
    """
    words, firsts = offsets_of(sizes), np.flatnonzero(is_first)
    for long in np.flatnonzero(np.diff(words[firsts]) > limit).tolist():
        start, stop = firsts[long : long + 2].tolist()
        while words[stop] - words[start] > limit and stop > start + 1:
            low, high = np.searchsorted(
                words, words[start] + np.array([limit // 2, limit]), "right"
            )
            low = max(min(low, high - 1), start + 1)
            start = low + int(scores[low : max(high, low + 1)].argmax())
            is_first[start] = True
