"""What a model offers to the training loop and to prediction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus

# Numeric arrays, or strings as arrays of dtype object. A slash in a name makes an HDF5 group.
Arrays = dict[str, np.ndarray]
Scores = dict[str, float]


@dataclass
class Record:
    """One row of the history. The loop adds the stage, the step number and the seconds."""

    objective: float
    evaluations: int
    scores: Scores = field(default_factory=dict)


class Stage(ABC):
    """One model in training, on one rank.

    Every rank makes the same calls in the same order, so any method may communicate. The arrays
    that a stage hands over must depend neither on the number of ranks nor on where it was resumed.
    """

    # The number of the first record: 0 where it describes the starting point.
    first_step = 1

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Follows from the state and the settings, so that a raised limit reopens the stage."""

    @property
    @abstractmethod
    def progress(self) -> float:
        """The share of the work that is done, from 0 to 1, if the stage runs to its limit."""

    @abstractmethod
    def step(self) -> Record | None:
        """Work for a few seconds at most: the loop can stop and checkpoint only between calls.

        Returns a record when the work completes an iteration or an epoch.
        """

    @abstractmethod
    def model(self) -> Arrays:
        """The best model so far. Only the root's return value is used."""

    @abstractmethod
    def state(self) -> Arrays:
        """What resuming needs besides `model()`. Only the root's return value is used."""

    @abstractmethod
    def restore(self, model: Arrays, state: Arrays) -> None:
        """Continue from saved arrays, which the root alone holds; other ranks get empty ones."""

    def scores(self) -> Scores:
        """Final scores of `model()`, for the log and metrics.json. Read on the root."""
        return {}


class Predictor(ABC):
    """A trained model, on one process."""

    # The columns read. Plain text supplies "form" alone.
    columns: tuple[str, ...] = ("form",)
    # What to do about text that lacks the others.
    remedy = "train a model with tags=predicted"
    # How much of a file one rank takes at a time.
    block_characters = 1 << 18

    @abstractmethod
    def predict(self, corpus: Corpus) -> Arrays:
        """One value per token for each predicted CoNLL column, by column name.

        A sentence's result must not depend on the other sentences.
        """

    def tally(self) -> dict[str, int]:
        """Counts that the user should hear of, such as {"sentences parsed in pieces": 2}."""
        return {}


class SentencePredictor(Predictor):
    """A model whose `predict` gives one value per sentence, such as a bracketed tree."""

    @abstractmethod
    def render(self, predicted: Arrays) -> list[str]:
        """Each sentence's text in an output file, without the last line end."""

    def summary(self, tally: dict[str, int]) -> Scores:
        """What to tell the user, given the sum of all ranks' tallies."""
        return dict(tally)
