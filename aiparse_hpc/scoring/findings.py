"""What scoring one output finds: its scores, and the counts of an error analysis."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.scoring.ratios import Ratio

ASPECTS = ("relation", "distance", "length", "tag")
# Where each bin starts. Those of distance are McDonald and Nivre's (2007).
DISTANCES, LENGTHS = (1, 2, 3, 7), (1, 11, 21, 31, 41, 51)


def binned(numbers: np.ndarray, starts: Sequence[int]) -> Column:
    """What lies below the first bin is the root, which has no distance from its head."""
    names = [f"{a}-{b - 1}" if b > a + 1 else str(a) for a, b in pairwise(starts)]
    return Column(["root", *names, f"{starts[-1]}+"], np.digitize(numbers, starts))


@dataclass
class Breakdown:
    """Words or brackets by group: all gold ones and those found; all predicted and those right."""

    gold: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)

    def add(self, gold: Column, found: np.ndarray, predicted: Column, right: np.ndarray) -> None:
        """The columns give each item's group, and the arrays index the items that match."""
        for counter, column, items in (
            (self.gold, gold, slice(None)),
            (self.found, gold, found),
            (self.predicted, predicted, slice(None)),
            (self.right, predicted, right),
        ):
            counts = np.bincount(column.ids[items], minlength=len(column.values))
            counter.update(dict(zip(column.values, counts.tolist(), strict=True)))

    def figures(self, group: str) -> tuple[float | None, float | None, float | None]:
        """Precision, recall and F1, where there is anything to count."""
        predicted, gold = self.predicted[group], self.gold[group]
        precision = 100 * self.right[group] / predicted if predicted else None
        recall = 100 * self.found[group] / gold if gold else None
        if not (precision and recall):
            return precision, recall, 0.0 if predicted or gold else None
        return precision, recall, 2 * precision * recall / (precision + recall)


@dataclass
class Analysis:
    # By score and aspect, such as ("las", "distance").
    breakdowns: dict[tuple[str, str], Breakdown] = field(default_factory=dict)
    # By what was confused, such as "relation": how often a gold value became a predicted one.
    confusions: dict[str, Counter[tuple[str, str]]] = field(default_factory=dict)

    def breakdown(self, score: str, aspect: str) -> Breakdown:
        return self.breakdowns.setdefault((score, aspect), Breakdown())

    def confuse(self, kind: str, gold: Sequence[str], predicted: Sequence[str]) -> None:
        pairs = zip(gold, predicted, strict=True)
        self.confusions.setdefault(kind, Counter()).update(p for p in pairs if p[0] != p[1])


class Findings(ABC):
    # Where and why each sentence that could not be scored was left out.
    faults: list[str]

    @abstractmethod
    def scores(self) -> dict[str, float]: ...

    @abstractmethod
    def ratios(self) -> dict[str, Ratio]:
        """The scores on which outputs can be compared, by gold sentence."""

    @abstractmethod
    def analysis(self) -> Analysis:
        """For those of the aspects asked for that these scores have."""

    @abstractmethod
    def report(self) -> str:
        """As the field's own scorer prints it."""
