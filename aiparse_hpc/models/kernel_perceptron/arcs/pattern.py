"""Embedding patterns, such as `p-1v_p0v_c0v_tl`: the parts that make up an arc's vector."""

import re

FARTHEST_SHIFT = 20
LENGTH_THRESHOLDS = (1, 2, 3, 4, 5, 10, 20, 30, 40)
# `l` and `nl` are in the original's code, though not in its manual.
FIXED_WIDTHS = {"tl": 9, "rl": 1, "l": 1, "nl": 1, "dir": 2, "lbf": 2, "rbf": 2, "root": 1}
_WINDOW = re.compile(r"([pc])([-+]?[0-9]+)v")


def window_of(part: str) -> tuple[int, int] | None:
    """The side, 0 for the head and 1 for the child, and the shift: `p-1v` gives (0, -1)."""
    match = _WINDOW.fullmatch(part)
    return ("pc".index(match[1]), int(match[2])) if match else None


def name_entries(pattern: str, dimensions: int, tags: list[str]) -> list[str]:
    """A name for each entry of an arc's vector, such as `p0v[3]`, `c1v[upos:DET]` or `tl[0]`."""
    token = [*range(dimensions), *tags]
    return [
        f"{part}[{entry}]"
        for part in pattern.split("_")
        for entry in (range(FIXED_WIDTHS[part]) if part in FIXED_WIDTHS else token)
    ]


def check_pattern(pattern: str) -> str:
    """The pattern in lower case, or a ValueError."""
    parts = pattern.strip().lower().split("_")
    for part in parts:
        window = window_of(part)
        if not window and part not in (*FIXED_WIDTHS, "between"):
            names = ", ".join(["p<N>v", "c<N>v", "between", *FIXED_WIDTHS])
            raise ValueError(f"{part!r} is not a part of a pattern; join with `_` any of {names}")
        if window and abs(window[1]) > FARTHEST_SHIFT:
            raise ValueError(f"{part} looks more than {FARTHEST_SHIFT} words away")
        if parts.count(part) > 1:
            raise ValueError(f"{part} stands twice in the pattern")
    return "_".join(parts)
