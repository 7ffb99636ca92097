"""Tab-separated text as spans of bytes, which spares making a Python string of each field."""

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, column_of

_TAB, _NEWLINE, _WORD, _LONG = 9, 10, 8, 96
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_WORD + 1)], np.uint64)


class Fields:
    """Line n has `counts[n]` fields. The text ends with a newline, and holds no NUL."""

    def __init__(self, text: str) -> None:
        # Absent fields are read from the padding.
        self._bytes = f"{text}{MISSING:{_WORD}}".encode()
        data = np.frombuffer(self._bytes, np.uint8)
        marks = np.flatnonzero(data - np.uint8(_TAB) <= _NEWLINE - _TAB)
        self._bounds = np.concatenate([[0], marks + 1, [len(data) - _WORD + 2]])
        ends = np.flatnonzero(data[marks] == _NEWLINE)
        self.counts = np.diff(ends, prepend=-1)
        self._firsts = ends + 1 - self.counts
        self.first_bytes = data[self._bounds[self._firsts]]

    def _spans(self, lines: np.ndarray, field: int) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.where(self.counts[lines] > field, self._firsts[lines] + field, -2)
        return self._bounds[numbers], self._bounds[numbers + 1] - 1

    def column(self, lines: np.ndarray, field: int, to_end: bool = False) -> Column:
        """One field of these lines, without spaces around it, or `_` where a line has none."""
        starts, stops = self._spans(lines, field)
        if to_end:
            stops = np.maximum(stops, self._bounds[self._firsts[lines] + self.counts[lines]] - 1)
        ids, count = _number(self._keys(starts, stops))
        examples = np.empty(count, np.int64)
        examples[ids] = np.arange(len(ids))
        values = b"\n".join([*self._slices(starts[examples], stops[examples]), b""]).decode()
        names = values.split("\n")[:-1]
        if " " in values:
            names = [name.strip(" ") or name for name in names]
        return column_of(names, ids)

    def texts(self, lines: np.ndarray) -> list[str]:
        """These lines as they stand. Comments seldom recur, so numbering them would not pay."""
        firsts = self._firsts[lines]
        slices = self._slices(self._bounds[firsts], self._bounds[firsts + self.counts[lines]])
        return b"".join(slices).decode().split("\n")[:-1]

    def _keys(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """A 64-bit hash of each span, eight bytes at a time. Up to eight, no two are equal."""
        words = np.ndarray(len(self._bytes) - _WORD + 1, "<u8", self._bytes, strides=1)
        keys = _mixed(words[starts] & _MASKS[np.minimum(stops - starts, _WORD)])
        rest = np.flatnonzero(stops - starts > _WORD)
        for offset in range(_WORD, _LONG, _WORD):
            if not len(rest):
                break
            at = starts[rest] + offset
            left = stops[rest] - at
            keys[rest] = _mixed(keys[rest] ^ words[at] & _MASKS[np.minimum(left, _WORD)])
            rest = rest[left > _WORD]
        keys.view(np.int64)[rest] = list(map(hash, self._slices(starts[rest], stops[rest])))
        return keys

    def _slices(self, starts: np.ndarray, stops: np.ndarray) -> list[bytes]:
        data = self._bytes
        return [data[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]


def _mixed(keys: np.ndarray) -> np.ndarray:
    for _ in range(2):
        keys ^= keys >> 32
        keys *= np.uint64(0x9E3779B97F4A7C15)
    return keys ^ keys >> 32


def _number(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Each key's place among the distinct ones. Searching is slow, so a table answers first."""
    ordered = np.sort(keys)
    distinct = ordered[np.diff(ordered, prepend=~ordered[:1]) != 0]
    table = np.zeros(8 << len(distinct).bit_length(), np.int32)
    table[distinct.view(np.int64) & len(table) - 1] = np.arange(len(distinct))
    places = table[keys.view(np.int64) & len(table) - 1]
    missed = np.flatnonzero(distinct[places] != keys)
    places[missed] = np.searchsorted(distinct, keys[missed])
    return places, len(distinct)
