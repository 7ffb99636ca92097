"""Where the sentences of a text stood in its files.

Most sentences stand on the line after the one before, so only the others have a row. A row's
`breaks` counts the line breaks before its sentence: 1 as a rule, more after empty lines, and 0 for
a piece that continues an overlong line.
"""

import numpy as np

ORIGIN = np.dtype([("sentence", "i8"), ("line", "i8"), ("file", "i4"), ("breaks", "i4")])


def origins_of(files: np.ndarray, lines: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """The rows for consecutive sentences, numbered from 0."""
    is_usual = (breaks == 1) & (np.diff(files, prepend=-1) == 0) & (np.diff(lines, prepend=0) == 1)
    listed = np.flatnonzero(~is_usual)
    rows = np.empty(len(listed), ORIGIN)
    rows["sentence"], rows["line"] = listed, lines[listed]
    rows["file"], rows["breaks"] = files[listed], breaks[listed]
    return rows


def origins_between(rows: np.ndarray, first: int, last: int) -> np.ndarray:
    """The rows that describe these sentences, the last one included."""
    start, stop = np.searchsorted(rows["sentence"], [first, last], "right")
    return rows[max(start - 1, 0) : stop]


def breaks_between(rows: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The line breaks before each sentence from `start` up to `stop`."""
    breaks = np.ones(stop - start, np.int32)
    listed = rows[slice(*np.searchsorted(rows["sentence"], [start, stop]))]
    breaks[listed["sentence"] - start] = listed["breaks"]
    return breaks
