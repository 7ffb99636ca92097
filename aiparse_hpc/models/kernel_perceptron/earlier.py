"""Going on from a stored model: its sentences, and its weights in the terms of the new tags."""

from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.kernel_perceptron.arcs.encoder import ArcEncoder
from aiparse_hpc.models.kernel_perceptron.arcs.pattern import name_entries
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable, make_tokens


@dataclass(frozen=True)
class EarlierModel:
    """`encoder` is the new model's. It lacks the tags of a column that the new data lacks."""

    arrays: Arrays
    encoder: ArcEncoder

    def before(self, train: Corpus, tokens: TokenTable) -> tuple[Corpus, TokenTable]:
        """Its training sentences, of which its hypothesis vectors are arcs, and then the new."""
        old, names = self.arrays, self.encoder.tag_names
        forms = Column(old["training/words"].tolist(), old["training/word_ids"])
        parts = [
            Corpus(old["training/offsets"], {"form": forms}, old["training/heads"]),
            Corpus(train.offsets, {"form": train["form"]}, train.heads),
        ]
        numbers = np.append(_places(old["tags/names"].tolist(), names), -1)
        tables = [np.where(numbers < 0, len(names), numbers)[old["training/tags"]], tokens.tags]
        width = max(table.shape[1] for table in tables)
        spare = [np.full((len(table), width - table.shape[1]), len(names)) for table in tables]
        joined = Corpus.join(parts)
        stored = {
            "offsets": joined.offsets,
            "rows": np.append(old["training/rows"], tokens.rows + len(old["training/vectors"])),
            "vectors": np.vstack([old["training/vectors"], tokens.vectors]),
            "tags": np.sort(np.block([[tables[0], spare[0]], [tables[1], spare[1]]]), axis=1),
        }
        return joined, make_tokens(stored, self.encoder.tag_values)

    def primal_weights(self) -> np.ndarray:
        """A weight for each monomial. Those with a new tag get 0."""
        encoder = self.encoder
        old, new = (
            [*name_entries(encoder.settings.pattern, encoder.dimensions, tags), "1"]
            for tags in (self.arrays["tags/names"].tolist(), encoder.tag_names)
        )
        columns = _places(old, new)[: None if encoder.order > 1 else -1]
        ranks = _monomial_ranks(columns, encoder.order)
        weights = np.zeros(encoder.monomials, np.float32)
        weights[ranks[ranks >= 0]] = self.arrays["weights/averaged"][ranks >= 0]
        return weights


def _places(old: list[str], new: list[str]) -> np.ndarray:
    """Where each old name stands among the new, or -1."""
    index = {name: place for place, name in enumerate(new)}
    return np.array([index.get(name, -1) for name in old], np.int64)


def _monomial_ranks(columns: np.ndarray, order: int) -> np.ndarray:
    """Each monomial's new rank, or -1, when entry i moves to `columns[i]` and none overtakes.

    The monomials whose largest entry is i are that entry times those, of one order less, whose
    largest is at most i. Before them stand as many as there are monomials of i entries.
    """
    ranks, ends, starts = columns, np.arange(1, len(columns) + 1), columns
    for size in range(2, order + 1):
        starts = starts * (columns + size - 1) // size
        rows = [
            np.where((ranks[:end] < 0) | (column < 0), -1, start + ranks[:end])
            for column, start, end in zip(columns, starts, ends, strict=True)
        ]
        ranks, ends = np.concatenate(rows), np.cumsum(ends)
    return ranks
