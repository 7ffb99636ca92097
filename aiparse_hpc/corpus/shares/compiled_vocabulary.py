"""`splitting.Vocabulary` for a large text, which repays the time that Numba takes to load.

The words lie end to end as bytes, and become strings only when all are asked for. A hash table with
linear probing numbers them. An entry holds a word's first twelve bytes beside its number, so most
tokens touch one cache line. A longer word is also compared in full, so no collision joins two.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import float32, int64, uint64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.windows import prefetch
from aiparse_hpc.corpus.formats.splitting import MULTIPLIER, Vocabulary

_SPACE, _TAB, _NEWLINE = b" \t\n"
_HEAD_BYTES, _KEY_BYTES, _PADDING = 8, 12, 16
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_HEAD_BYTES + 1)], np.uint64)
# The entries of so many tokens are fetched from memory at once, before any is looked at.
_GROUP = 64


class _Tokens(NamedTuple):
    text: np.ndarray
    windows: np.ndarray  # The eight bytes from each place of the text on, as one integer.
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, text: bytes, starts: np.ndarray, ends: np.ndarray) -> "_Tokens":
        padded = text + bytes(_PADDING)
        windows = np.ndarray(len(text) + _HEAD_BYTES, "<u8", padded, strides=1)
        return cls(np.frombuffer(padded, np.uint8), windows, starts, ends)


class _Table(NamedTuple):
    # A row has a word's first eight bytes, then its number plus 1 above the next four, or zeros.
    entries: np.ndarray
    letters: np.ndarray  # All words, each with a newline after it.
    offsets: np.ndarray  # Where each word begins in the letters.


class CompiledVocabulary(Vocabulary):
    def __init__(self) -> None:
        self._size = 0
        # Working space, which is kept because fresh memory is slow.
        self._bounds = np.empty((3, 0), np.int64)
        self._table = _Table(
            entries=np.zeros((0, 2), np.uint64),
            letters=np.zeros(0, np.uint8),
            offsets=np.zeros(1, np.int64),
        )

    @property
    def words(self) -> list[str]:
        return self._letters().decode().split("\n")[:-1]

    def _letters(self) -> bytes:
        return self._table.letters[: self._table.offsets[self._size]].tobytes()

    def number(self, words: Iterable[str]) -> np.ndarray:
        return self._numbered(_lines("\n".join([*words, ""]).encode()))

    def _split_stretch(self, text: bytes) -> tuple[np.ndarray, np.ndarray]:
        if self._bounds.shape[1] <= len(text):
            self._bounds = np.empty((3, 2 * len(text)), np.int64)
        starts, ends, line_ends = self._bounds
        # Spaces end the last token, and fill the last integer of the bits.
        found = _Tokens.of(text + b" " * (64 - len(text) % 64), starts, ends)
        codes = found.text[:-_PADDING]
        separators = (codes == _SPACE) | (codes == _NEWLINE) | (codes == _TAB)
        bits = np.packbits(separators, bitorder="little").view("<i8")
        tokens, newlines = _find_tokens(bits, found, line_ends)
        ids = self._numbered(found._replace(starts=starts[:tokens], ends=ends[:tokens]))
        return ids, line_ends[:newlines].copy()

    def _numbered(self, tokens: _Tokens) -> np.ndarray:
        ids = np.empty(len(tokens.starts), np.int32)
        self._make_room(len(ids), len(tokens.text))
        self._size = _number(tokens, self._table, self._size, ids)
        return ids

    def _make_room(self, tokens: int, letters: int) -> None:
        """Every token may be a new word. As few are, the table stays about half empty at least."""
        table, size = self._table, self._size
        if (needed := table.offsets[size] + letters) > len(table.letters):
            table.letters.resize(2 * needed, refcheck=False)
        if (slots := 2 * size + tokens + 1) > len(table.entries):
            table.offsets.resize(1 << slots.bit_length(), refcheck=False)
            self._table = table._replace(entries=np.zeros((len(table.offsets), 2), np.uint64))
            _number(_lines(self._letters()), self._table, 0, np.empty(size, np.int32))


def _lines(text: bytes) -> _Tokens:
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == _NEWLINE)
    return _Tokens.of(text, np.append(0, ends + 1)[:-1], ends)


@inner
def _find_tokens(separators: np.ndarray, found: _Tokens, line_ends: np.ndarray) -> tuple[int, int]:
    """Fill in the tokens' bounds, and how many stand before each newline. Return both counts.

    `separators` has a bit for each byte of the text, so that a step covers a token, not a byte.
    """
    tokens = newlines = start = 0
    for index, bits in enumerate(separators):
        while bits:
            lowest = bits & -bits
            bits ^= lowest
            end = 64 * index + _exponent(lowest)
            if end > start:
                found.starts[uint64(tokens)], found.ends[uint64(tokens)] = start, end
                tokens += 1
            if found.text[uint64(end)] == _NEWLINE:
                line_ends[newlines] = tokens
                newlines += 1
            start = end + 1
    return tokens, newlines


@inlined
def _exponent(power: int) -> int:
    """Return n for 2**n or its negative. A float32 holds n + 127 in the 8 bits from bit 23 on."""
    return (float32(power).view(np.int32) >> 23 & 255) - 127


@inner
def _number(tokens: _Tokens, table: _Table, size: int, ids: np.ndarray) -> int:
    """Set the tokens' ids, and return how many words there are then. `size` is how many before."""
    entries, last = table.entries, uint64(len(table.entries) - 1)
    for first in range(0, len(ids), _GROUP):
        group = range(uint64(first), uint64(min(first + _GROUP, len(ids))))
        for token in group:
            slot = _hash(tokens, tokens.starts[token], tokens.ends[token]) & last
            prefetch(entries, slot)
            ids[token] = slot
        for token in group:
            start, end, slot = tokens.starts[token], tokens.ends[token], uint64(ids[token])
            while entries[slot, 1] and not _is_at(tokens, start, end, table, slot):
                slot = (slot + uint64(1)) & last
            if not entries[slot, 1]:
                _append(tokens.text[start:end], table, size)
                head, tail = _key(tokens, start, end)
                size += 1
                entries[slot, 0], entries[slot, 1] = head, uint64(size << 32) | tail
            ids[token] = _number_at(table, slot)
    return size


@inlined
def _number_at(table: _Table, slot: int) -> int:
    """Return the number of the word in a slot."""
    return int64(table.entries[slot, 1] >> uint64(32)) - 1


@inlined
def _bytes_at(tokens: _Tokens, start: int, end: int) -> int:
    """Return up to eight bytes as an integer. No text has a NUL, so that tells their number too."""
    return tokens.windows[uint64(start)] & _MASKS[uint64(min(max(end - start, 0), _HEAD_BYTES))]


@inlined
def _key(tokens: _Tokens, start: int, end: int) -> tuple[int, int]:
    """Return a token's first eight bytes, and the next four."""
    return _bytes_at(tokens, start, end), _bytes_at(tokens, start + _HEAD_BYTES, end) & _MASKS[4]


@inlined
def _hash(tokens: _Tokens, start: int, end: int) -> int:
    """Return 32 bits that depend on all of a token's bytes."""
    head, tail = _key(tokens, start, end)
    mixed = head * MULTIPLIER ^ tail
    for at in range(start + _KEY_BYTES, end, _HEAD_BYTES):
        mixed = (mixed ^ mixed >> uint64(32)) * MULTIPLIER ^ _bytes_at(tokens, at, end)
    return (mixed ^ mixed >> uint64(32)) * MULTIPLIER >> uint64(32)


@inlined
def _is_at(tokens: _Tokens, start: int, end: int, table: _Table, slot: int) -> bool:
    """Return whether a token is the word in a slot."""
    head, tail = _key(tokens, start, end)
    if table.entries[slot, 0] != head or table.entries[slot, 1] & _MASKS[4] != tail:
        return False
    if end - start < _KEY_BYTES:
        return True
    number, length = _number_at(table, slot), end - start
    at = table.offsets[number]
    if table.offsets[number + 1] - at != length + 1:
        return False
    same = _KEY_BYTES
    while same < length and table.letters[at + same] == tokens.text[start + same]:
        same += 1
    return same == length


@inner
def _append(word: np.ndarray, table: _Table, size: int) -> None:
    """Put a word after the first `size`."""
    at = table.offsets[size]
    for index, letter in enumerate(word):
        table.letters[at + index] = letter
    table.letters[at + len(word)] = _NEWLINE
    table.offsets[size + 1] = at + len(word) + 1
