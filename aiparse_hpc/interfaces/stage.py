"""What a model offers to the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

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
    # Work that takes longer than a few seconds calls this now and then, on all ranks at once. The
    # loop may then save `model()` and `state()`, and may raise Stopped.
    pause: Callable[[], None] = staticmethod(lambda: None)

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
        """Work for a few seconds at most: the loop can stop only between calls, or in `pause`.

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
