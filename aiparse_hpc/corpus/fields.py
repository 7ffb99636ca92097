"""Tab-separated text as spans of bytes, which spares making a Python string of each field."""

from typing import Any

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, column_of

_TAB, _NEWLINE, _KEY_BYTES = 9, 10, 8


class Fields:
    """Line n has `counts[n]` fields. The text ends with a newline, and holds no NUL."""

    def __init__(self, text: str) -> None:
        # Absent fields are read from the padding.
        self._bytes = f"{text}{MISSING:{_KEY_BYTES}}".encode()
        data = np.frombuffer(self._bytes, np.uint8)
        marks = np.flatnonzero(data - np.uint8(_TAB) <= _NEWLINE - _TAB)
        self._bounds = np.concatenate([[0], marks + 1, [len(data) - _KEY_BYTES + 2]])
        ends = np.flatnonzero(data[marks] == _NEWLINE)
        self.counts = np.diff(ends, prepend=-1)
        self._firsts = ends + 1 - self.counts
        self.first_bytes = data[self._bounds[self._firsts]]

    def _spans(self, lines: np.ndarray, field: int) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.where(self.counts[lines] > field, self._firsts[lines] + field, -2)
        return self._bounds[numbers], self._bounds[numbers + 1] - 1

    def column(self, lines: np.ndarray, field: int) -> Column:
        """One field of these lines, without spaces around it, or `_` where a line has none."""
        starts, stops = self._spans(lines, field)
        # A short field is its own key. Longer ones are numbered, from -1 downwards.
        words = np.ndarray(len(self._bytes) - _KEY_BYTES + 1, "<i8", self._bytes, strides=1)
        keys = words[starts] & (1 << 8 * np.minimum(stops - starts, _KEY_BYTES - 1)) - 1
        long = np.flatnonzero(stops - starts >= _KEY_BYTES)
        numbered = Column.of(self._slices(starts[long], stops[long]))  # type: ignore[arg-type]
        keys[long] = ~numbered.ids
        ordered = np.sort(keys)
        distinct = ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]
        short = distinct[len(numbered.values) :].astype("<i8").view("S8").tolist()
        spelt: list[Any] = [*numbered.values[::-1], *short, b""]
        values = b"\n".join(spelt).decode()
        names = values.split("\n")[:-1]
        if " " in values:
            names = [name.strip(" ") or name for name in names]
        return column_of(names, np.searchsorted(distinct, keys))

    def _slices(self, starts: np.ndarray, stops: np.ndarray) -> list[bytes]:
        data = self._bytes
        return [data[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]

    def replaced(self, lines: np.ndarray, new: dict[int, Column]) -> bytes:
        """The text, with new values in some fields of these lines. A line may gain one field."""
        starts, stops = np.empty((2, len(lines), len(new)), np.int64)
        values = np.empty((len(lines), len(new)), object)
        for k, (field, column) in enumerate(sorted(new.items())):
            starts[:, k], stops[:, k] = self._spans(lines, field)
            values[:, k] = np.array([str(v).encode() for v in column.values], object)[column.ids]
            if len(added := np.flatnonzero(self.counts[lines] <= field)):
                starts[added, k] = stops[added, k] = self._spans(lines[added], field - 1)[1]
                values[added, k] = [b"\t" + value for value in values[added, k]]
        pieces = [b""] * (2 * values.size + 1)
        pieces[::2] = self._slices(np.append(0, stops), np.append(starts, self._bounds[-2]))
        pieces[1::2] = values.ravel().tolist()
        return b"".join(pieces)
