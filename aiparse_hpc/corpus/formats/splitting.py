"""Splitting plain text into numbered words, with NumPy's whole-array operations.

A dictionary of strings numbers the words, and a hash table in front of it answers for nearly all
tokens without making a string. The table's keys are 64 bits. Up to eight bytes of text are
their own key. A longer word is a chain: the slot of the word so far and its next four bytes form
the key of the next link. A slot thus stands for exactly one string, and no collision can join two
words. A token that finds no slot goes to the dictionary.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# So much text is split at a time, so that the intermediate arrays stay in the cache.
_STRETCH_BYTES = 1 << 18
_SEPARATOR = re.compile(rb"[ \t\n]|\Z")
_SPACE, _TAB, _NEWLINE = b" \t\n"
_KEY_BYTES, _LINK_BYTES = 8, 4
# By a token's length, how many of the 64 bits lie beyond it.
_SHIFTS = np.arange(64, -1, -8).astype(np.uint64)
# An odd number near 2**64 over the golden ratio, for multiply-shift hashing.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PROBES = 4
# No byte of UTF-8 begins with five ones, so a link is never taken for text. A slot fits below them.
_LINK_MARK, _SLOT_BITS = np.uint64(0b11111 << 59), 27
_NO_SLOT = -1
# The dictionary is faster than another round of array operations for so few tokens.
_FEW_TOKENS = 128


class Split(NamedTuple):
    """Each token's number, and the text's sentences: the lines that hold a token."""

    ids: np.ndarray
    starts: np.ndarray  # Each sentence's first token.
    lines: np.ndarray  # How many newlines stand before each sentence.
    newlines: int


class Vocabulary:
    """Numbers words in order of first appearance."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._clear_table(bits=1)

    @property
    def words(self) -> list[str]:
        return list(self._numbers)

    def number(self, words: Iterable[str]) -> np.ndarray:
        numbers = self._numbers
        return np.array([numbers.setdefault(word, len(numbers)) for word in words], np.int32)

    def split(self, text: bytes) -> Split:
        """`text` is UTF-8 without NULs. Spaces, tabs and newlines separate its tokens."""
        ids, bounds = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
        start = tokens = 0
        while start < len(text):
            stop = next(_SEPARATOR.finditer(text, start + _STRETCH_BYTES)).end()
            numbers, line_ends = self._split_stretch(text[start:stop])
            ids.append(numbers)
            bounds.append(line_ends + tokens)
            start, tokens = stop, tokens + len(numbers)
        line_starts = np.concatenate(bounds)
        lines = np.flatnonzero(np.diff(line_starts, append=tokens))
        return Split(np.concatenate(ids), line_starts[lines], lines, len(line_starts) - 1)

    def _split_stretch(self, text: bytes) -> tuple[np.ndarray, np.ndarray]:
        """Each token's number, and how many tokens stand before each newline."""
        starts, lengths, line_ends = _find_tokens(text)
        return self._look_up(text, starts, lengths), line_ends

    def _clear_table(self, bits: int) -> None:
        self._bits, self._keys = bits, np.zeros(1 << bits, np.uint64)
        # The number of each slot's word, or a negative one. The last entry is that of _NO_SLOT.
        self._ids = np.full((1 << bits) + 1, -1, np.int32)

    def _look_up(self, text: bytes, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        bits = min((4 * len(self._numbers) + 4 * len(starts)).bit_length(), _SLOT_BITS)
        if bits > self._bits:
            self._clear_table(min(bits + 1, _SLOT_BITS))
        slots = self._word_slots(text, starts, lengths)
        ids = self._ids.take(slots)
        unknown = np.flatnonzero(ids < 0)
        slots = slots[unknown]
        # The dictionary is asked once for each slot, and for each token that has none.
        self._ids[slots[::-1]] = unknown[::-1]
        is_asked = (self._ids[slots] == unknown) | (slots == _NO_SLOT)
        asked = unknown[is_asked]
        answers = self.number(strings_at(text, starts[asked], lengths[asked]))
        self._ids[slots[is_asked]] = answers
        self._ids[_NO_SLOT] = -1
        ids[unknown] = self._ids[slots]
        ids[asked] = answers
        return ids

    def _word_slots(self, text: bytes, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The slot at the end of each token's chain."""
        windows = np.ndarray(len(text), "<u8", text + bytes(_KEY_BYTES), strides=1)
        slots = self._slots(_leading_bytes(windows, starts, lengths))
        longer, done = np.flatnonzero(lengths > _KEY_BYTES), _KEY_BYTES
        while len(longer := longer[slots[longer] != _NO_SLOT]) > _FEW_TOKENS:
            left = lengths[longer] - done
            link = _leading_bytes(windows, starts[longer] + done, left.clip(max=_LINK_BYTES)) >> 32
            slots[longer] = self._slots(_LINK_MARK | slots[longer].view(np.uint64) << 32 | link)
            longer, done = longer[left > _LINK_BYTES], done + _LINK_BYTES
        slots[longer] = _NO_SLOT
        return slots

    def _slots(self, keys: np.ndarray) -> np.ndarray:
        """Where each key stands, after the new ones have taken empty slots. No key is zero."""
        table, shift = self._keys, np.uint64(64 - self._bits)
        slots = (keys * MULTIPLIER >> shift).view(np.int64)
        missing = np.flatnonzero(table.take(slots) != keys)
        keys, tried = keys[missing], slots[missing]
        for _ in range(_PROBES):
            is_empty = table.take(tried) == 0
            table[tried[is_empty]] = keys[is_empty]  # Of several keys, one wins.
            slots[missing] = tried
            lost = np.flatnonzero(table.take(tried) != keys)
            missing, keys, tried = missing[lost], keys[lost], (tried[lost] + 1) % len(table)
            if not len(lost):
                break
        slots[missing] = _NO_SLOT
        return slots


def _find_tokens(text: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each token's first byte and length, and how many tokens stand before each newline."""
    codes = np.frombuffer(text if text[-1] in b" \t\n" else text + b" ", np.uint8)
    ends = np.flatnonzero((codes == _SPACE) | (codes == _NEWLINE) | (codes == _TAB))
    line_ends = np.flatnonzero(codes.take(ends) == _NEWLINE) + 1
    starts = np.zeros_like(ends)
    np.add(ends[:-1], 1, out=starts[1:])
    lengths = ends - starts
    if len(empty := np.flatnonzero(lengths == 0)):
        line_ends -= np.searchsorted(empty, line_ends)
        starts, lengths = np.delete(starts, empty), np.delete(lengths, empty)
    return starts, lengths, line_ends


def _leading_bytes(windows: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Up to eight bytes from each start. The shift pushes out those beyond the length."""
    return windows[starts] << _SHIFTS.take(lengths, mode="clip")


def strings_at(text: bytes, starts: np.ndarray, lengths: np.ndarray) -> list[str]:
    """These tokens, which are decoded together with a newline after each."""
    ends = np.cumsum(lengths + 1)
    places = np.repeat(starts + lengths + 1 - ends, lengths + 1)
    codes = np.frombuffer(text, np.uint8).take(places + np.arange(len(places)), mode="clip")
    codes[ends - 1] = _NEWLINE
    return codes.tobytes().decode().split("\n")[:-1]
