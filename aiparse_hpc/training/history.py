"""The table of a run's iterations."""

import csv
import io
import math
from typing import Any

import numpy as np

from aiparse_hpc.corpus.corpus import strings

FIXED_COLUMNS = ("stage", "step", "objective", "evaluations", "seconds")


class History(list[dict[str, Any]]):
    """One dict per step: the fixed columns, then whichever scores that step has."""

    @classmethod
    def of(cls, columns: dict[str, np.ndarray]) -> "History":
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return cls(
            {name: value for name, value in zip(columns, row, strict=True) if not _is_gap(value)}
            for row in rows
        )

    def names(self) -> list[str]:
        return list(dict.fromkeys([*FIXED_COLUMNS, *(name for row in self for name in row)]))

    def columns(self) -> dict[str, np.ndarray]:
        """An array per column, with NaN where a step has no such score."""
        columns = {name: np.array([row.get(name, np.nan) for row in self]) for name in self.names()}
        return columns | {"stage": strings(row["stage"] for row in self)}

    def stage(self, name: str) -> "History":
        return History(row for row in self if row["stage"] == name)

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, self.names(), lineterminator="\n")
        writer.writeheader()
        writer.writerows(self)
        return text.getvalue()


def _is_gap(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def format_scores(scores: dict[str, Any]) -> str:
    return "  ".join(
        f"{name} {value:.0f}" if value == round(value) else f"{name} {value:.2f}"
        for name, value in scores.items()
        if math.isfinite(value)
    )
