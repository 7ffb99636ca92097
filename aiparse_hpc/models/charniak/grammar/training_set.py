"""A run's training trees, with all that is inferred from them."""

import hashlib
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.models.charniak.grammar.inventory import Encoded, Inventory


@dataclass(frozen=True)
class TrainingSet:
    inventory: Inventory
    corpus: Corpus
    trees: Encoded
    # Each tree's weight, in the units of `counts.UNIT_MASS`.
    masses: np.ndarray
    description: str

    def fingerprint(self) -> str:
        if self.masses.min() == self.masses.max():
            return self.description
        return (
            f"{self.description}, weights {hashlib.sha256(self.masses.tobytes()).hexdigest()[:8]}"
        )
