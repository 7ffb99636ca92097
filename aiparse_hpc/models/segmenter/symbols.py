"""Text as an array of symbols. A symbol is a character with the marks that belong to it.

White space is no symbol, but a gap between two. A symbol's key is the sum of a hash of each code
point in its decomposition, so spellings that Unicode calls equal or compatible look the same to the
model. So do curly and straight quotation marks, since a treebank often has only one kind.
"""

import functools
import sys
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of

# What stands between two symbols. Of several characters, the one that is last here counts.
NO_GAP, NO_BREAK, SPACE, LINE, PARAGRAPH = range(5)
# A character's kind is its gap, or else MARK, or else FIRST_CATEGORY and up.
_MARK, _FIRST_CATEGORY = 5, 6
CATEGORIES = [
    *("Lu", "Ll", "Lo", "Lm", "Nd", "Nl", "No"),
    *("Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po", "Sm", "Sc", "Sk", "So", "other"),
]
UPPER, LOWER, FIRST_PUNCTUATION = map(CATEGORIES.index, ("Lu", "Ll", "Pc"))

_GAPS = {
    **dict.fromkeys("\n\r\v\f\x85\u2028", LINE),
    **dict.fromkeys("\xa0\u2007\u202f", NO_BREAK),
    "\u2029": PARAGRAPH,
}
_BYTE_ORDER_MARK, _ZERO_WIDTH_SPACE, _ZERO_WIDTH_JOINER = "\ufeff", "\u200b", "\u200d"
# Hangul's vowels and final consonants, and the skin tones of emoji, are marks in all but name.
_ALSO_MARKS = (range(0x1160, 0x1200), range(0x1F3FB, 0x1F400))
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
# The base of the polynomial hash, which is odd and so has an inverse modulo 2 ** 64.
_BASE = 0xD6E8FEB86659FD93

# By code point, filled in as characters are met. The kind 0 is that of one not yet met.
_kinds = np.zeros(sys.maxunicode + 1, np.uint8)
_keys, _shapes = np.zeros((2, sys.maxunicode + 1), np.uint32)


@functools.cache
def _kind(character: str) -> int:
    if character in _GAPS:
        return _GAPS[character]
    if character.isspace() or character < " " or character == "\x7f":
        return SPACE
    category = unicodedata.category(unicodedata.normalize("NFD", character)[0].translate(_STRAIGHT))
    is_format = category == "Cf" and character != _ZERO_WIDTH_SPACE
    if category[0] == "M" or is_format or any(ord(character) in some for some in _ALSO_MARKS):
        return _MARK
    category = "Lu" if category == "Lt" else category if category in CATEGORIES else "other"
    return _FIRST_CATEGORY + CATEGORIES.index(category)


def _meet(code: int) -> None:
    """A letter's shape is its script and case. Punctuation is its own shape."""
    parts = unicodedata.normalize("NFKD", chr(code)).translate(_STRAIGHT)
    category, shape = unicodedata.category(parts[0]), parts[0]
    if category[0] in "LN":
        script = unicodedata.name(parts[0], "").partition(" ")[0] if category[0] == "L" else ""
        shape = category + script
    if category != "Cf" or chr(code) == _ZERO_WIDTH_SPACE:
        _keys[code] = sum(zlib.crc32(part.encode()) for part in parts.casefold()) & 0xFFFFFFFF
    _shapes[code] = zlib.crc32(shape.encode())
    _kinds[code] = _kind(chr(code))


def folded(text: str) -> str:
    """In small letters, and with straight quotation marks."""
    return text.lower().translate(_STRAIGHT)


def is_space(character: str) -> bool:
    """Control characters count as white space, since CoNLL-U cannot hold them."""
    return _kind(character) < _MARK


def symbols_of(word: str) -> list[str]:
    """The symbols of a word without white space."""
    symbols: list[str] = []
    for character in word:
        if symbols and (_kind(character) == _MARK or symbols[-1][-1] == _ZERO_WIDTH_JOINER):
            symbols[-1] += character
        else:
            symbols.append(character)
    return symbols


class Substrings:
    """A hash of any stretch of an array, in constant time. That of an empty stretch is 0."""

    def __init__(self, keys: np.ndarray) -> None:
        self._sums = np.zeros(len(keys) + 1, np.uint64)
        np.cumsum(keys * powers(len(keys)), out=self._sums[1:])
        self._inverses = powers(len(keys) + 1, pow(_BASE, -1, 1 << 64))

    def __call__(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return (self._sums.take(stops) - self._sums.take(starts)) * self._inverses.take(starts)


def powers(count: int, base: int = _BASE) -> np.ndarray:
    """The hash of two stretches in a row is `first + powers[len(first)] * second`."""
    factors = np.full(count, base, np.uint64)
    factors[:1] = 1
    return np.cumprod(factors, out=factors)


class Symbols:
    """Symbol i is `text[starts[i] : stops[i]]`, and `gaps[i]` stands before it.

    The first gap, and one more after the last symbol, are those of paragraphs.
    """

    def __init__(self, text: str) -> None:
        codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.intp)
        kinds = _kinds.take(codes)
        if not kinds.all():
            for code in np.unique(codes[kinds == 0]).tolist():
                _meet(code)
            kinds = _kinds.take(codes)
        if _BYTE_ORDER_MARK in text:
            opens_line = np.append(True, kinds[:-1] == LINE)
            kinds[opens_line & (codes == ord(_BYTE_ORDER_MARK))] = SPACE
        is_filled = kinds >= _MARK
        is_joined = np.zeros(len(codes) + 1, bool)
        is_joined[1:-1] = (kinds[1:] == _MARK) | (codes[:-1] == ord(_ZERO_WIDTH_JOINER))
        is_joined[1:-1] &= is_filled[1:] & is_filled[:-1]

        self.text = text
        self.starts = np.flatnonzero(is_filled & ~is_joined[:-1])
        self.stops = self.starts + 1
        firsts = codes.take(self.starts)
        self.keys, self.shapes = _keys.take(firsts), _shapes.take(firsts)
        if is_joined.any():
            self.stops = np.flatnonzero(is_filled & ~is_joined[1:]) + 1
            self.keys = np.add.reduceat(_keys.take(codes) * is_filled, self.starts, dtype=np.uint32)
        categories = kinds.take(self.starts).astype(np.int16) - _FIRST_CATEGORY
        self.categories = np.where(categories < 0, len(CATEGORIES) - 1, categories)
        self.gaps = self._find_gaps(codes, kinds)

    def __len__(self) -> int:
        return len(self.starts)

    @functools.cached_property
    def hash(self) -> Substrings:
        """Of the symbols from one number up to another, whatever their case and the gaps."""
        return Substrings(self.keys)

    def _find_gaps(self, codes: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        gaps = np.full(len(self) + 1, PARAGRAPH, np.uint8)
        widths, before = self.starts[1:] - self.stops[:-1], kinds.take(self.starts[1:] - 1)
        gaps[1:-1] = before * (widths > 0)
        if len(wide := np.flatnonzero(widths > 1)):
            bounds = np.stack([self.stops[wide], self.starts[wide + 1]], axis=1).ravel()
            ends_line = kinds == LINE
            ends_line[:-1] &= (codes[:-1] != ord("\r")) | (codes[1:] != ord("\n"))
            lines = np.add.reduceat(ends_line, bounds, dtype=np.int32)[::2]
            gaps[wide + 1] = np.where(lines > 1, PARAGRAPH, np.maximum.reduceat(kinds, bounds)[::2])
        return gaps


def hashes_of(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each word's hash, as `Symbols.hash` gives it, and its length in symbols."""
    symbols = Symbols(" ".join(words))
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    bounds = np.searchsorted(symbols.starts, offsets_of(lengths + 1))
    return symbols.hash(bounds[:-1], bounds[1:]), np.diff(bounds)
