"""Rows of integer sums, in little more than four bytes each: only a few rows need eight."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int32, int64
from aiparse_hpc.compiled.jit import inner


class ExactRows(NamedTuple):
    """Row r is `narrow[r] + wide[places[r]]`. Place 0 is for rows that fit, and stays zero."""

    narrow: np.ndarray
    places: np.ndarray
    wide: np.ndarray  # Only the part that is filled takes up memory.

    @classmethod
    def of(cls, narrow: np.ndarray) -> "ExactRows":
        rows, width = narrow.shape
        return cls(narrow, np.zeros(rows, np.int32), np.zeros((rows + 1, width), np.int64))

    def add(self, rows: np.ndarray, counts: np.ndarray) -> None:
        """Add `counts[i]` to row `rows[i]`."""
        _add(self, self.places.max(initial=0), rows, counts)

    def large(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that `narrow` does not hold alone, and their sums."""
        rows = np.flatnonzero(self.places)
        return rows, self.narrow[rows] + self.wide[self.places[rows]]

    def set_large(self, rows: np.ndarray, sums: np.ndarray) -> None:
        """Take back what `large` has returned, less any padding, into a new table."""
        self.narrow[rows], self.places[rows] = 0, 1 + np.arange(len(rows))
        self.wide[self.places[rows], : sums.shape[1]] = sums


@inner
def _add(sums: ExactRows, widened: int, rows: np.ndarray, counts: np.ndarray) -> None:
    """A row gets the next place in `wide` when an addition would first overflow."""
    narrow, places = sums.narrow, sums.places
    for index in range(len(rows)):
        row, overflows = np.uintp(rows[index]), False
        for column in range(counts.shape[1]):
            total = int64(narrow[row, column]) + counts[index, column]
            overflows |= total != int32(total)
        if overflows and not places[row]:
            widened += 1
            places[row] = widened
        place = np.uintp(places[row])
        if place:
            for column in range(counts.shape[1]):
                sums.wide[place, column] += counts[index, column]
        else:
            for column in range(counts.shape[1]):
                narrow[row, column] += counts[index, column]
