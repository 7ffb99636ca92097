"""Tab-separated text as spans of bytes, which spares making a Python string of each field."""

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column

_TAB, _NEWLINE, _WORD, _LONG = 9, 10, 8, 96
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_WORD + 1)], np.uint64)


class Fields:
    """Line n has `counts[n]` fields. The text ends with a newline, and holds no NUL."""

    def __init__(self, text: str) -> None:
        # Absent fields are read from the padding.
        self._bytes = text.encode() + MISSING.encode().ljust(_WORD)
        self._data = data = np.frombuffer(self._bytes, np.uint8)
        marks = np.flatnonzero(data - np.uint8(_TAB) <= _NEWLINE - _TAB)
        self._bounds = np.concatenate([[0], marks + 1, [len(data) - _WORD + 2]])
        ends = np.flatnonzero(data[marks] == _NEWLINE)
        self.counts = np.diff(ends, prepend=-1)
        self._firsts = ends + 1 - self.counts
        self.first_bytes = data[self._bounds[self._firsts]]

    def _spans(self, lines: np.ndarray, field: int) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.where(self.counts.take(lines) > field, self._firsts.take(lines) + field, -2)
        return self._bounds.take(numbers), self._bounds.take(numbers + 1) - 1

    def column(self, lines: np.ndarray, field: int, to_end: bool = False) -> Column:
        """One field of these lines, without spaces around it, or `_` where a line has none."""
        starts, stops = self._spans(lines, field)
        if to_end:
            stops = np.maximum(stops, self._bounds[self._firsts[lines] + self.counts[lines]] - 1)
        ids, count = _number(self._keys(starts, stops))
        firsts = np.empty(count, np.int64)
        firsts[ids[::-1]] = np.arange(len(ids))[::-1]
        firsts.sort()
        numbers = np.empty(count, np.int32)
        numbers[ids[firsts]] = np.arange(count)
        values = self._joined(starts[firsts], stops[firsts])
        column = Column(values.split("\n")[:-1], numbers.take(ids))
        has_spaces = " \n" in values or "\n " in values or values.startswith(" ")
        return column.mapped(lambda name: name.strip(" ") or name) if has_spaces else column

    def texts(self, lines: np.ndarray) -> list[str]:
        """These lines as they stand. Comments seldom recur, so numbering them would not pay."""
        firsts = self._firsts[lines]
        stops = self._bounds[firsts + self.counts[lines]] - 1
        return self._joined(self._bounds[firsts], stops).split("\n")[:-1]

    def _joined(self, starts: np.ndarray, stops: np.ndarray) -> str:
        """The spans' text, each on a line."""
        sizes = stops + 1 - starts
        ends = np.cumsum(sizes)
        data = self._data.take(np.arange(sizes.sum()) + np.repeat(stops + 1 - ends, sizes))
        data[ends - 1] = _NEWLINE
        return data.tobytes().decode()

    def _keys(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """A 64-bit hash of each span, eight bytes at a time. Up to eight, no two are equal."""
        # NumPy gathers plain bytes faster than numbers that are not aligned.
        words = np.ndarray(len(self._bytes) - _WORD + 1, "V8", self._bytes, strides=1)
        sizes = stops - starts
        keys = _mixed(words[starts].view("<u8") & _MASKS.take(sizes, mode="clip"))
        rest = np.flatnonzero(sizes > _WORD)
        for offset in range(_WORD, _LONG, _WORD):
            if not len(rest):
                break
            left, word = sizes.take(rest) - offset, words[starts.take(rest) + offset].view("<u8")
            keys[rest] = _mixed(keys.take(rest) ^ word & _MASKS.take(left, mode="clip"))
            rest = np.compress(left > _WORD, rest)
        longest = zip(starts[rest].tolist(), stops[rest].tolist(), strict=True)
        keys.view(np.int64)[rest] = [hash(self._bytes[start:stop]) for start, stop in longest]
        return keys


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
    places = table.take(keys.view(np.int64) & len(table) - 1)
    missed = np.flatnonzero(distinct.take(places) != keys)
    places[missed] = np.searchsorted(distinct, keys[missed])
    return places, len(distinct)
