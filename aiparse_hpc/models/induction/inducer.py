"""What the tag inducers have in common. None of them ever sees gold tags."""

import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays, Record, Stage
from aiparse_hpc.models.induction.handover import emissions_of
from aiparse_hpc.parallel.world import World


@dataclass(frozen=True)
class InductionTask:
    """What an inducer is given, besides its settings."""

    corpus: Corpus
    classes: int
    seed: int
    # The model to start from. Only the root holds it, and it is empty for a random start.
    start: Arrays = field(default_factory=dict)
    # If there are vectors, the classes emit them instead of the words.
    vectors: TokenVectors | None = None

    @property
    def words(self) -> np.ndarray:
        return self.corpus["form"].ids

    def random(self, purpose: str, *numbers: int) -> np.random.Generator:
        """Random numbers that follow from the run's seed and the arguments, never from the rank."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), *numbers])


class Inducer(Stage):
    """Its model holds the vocabulary and `labels`, the class of every training token."""

    def __init__(self, world: World, task: InductionTask) -> None:
        self.world, self.task = world, task
        self._model: Arrays | None = None
        # Arrays that prediction needs and training does not; they are stored with the model.
        self.attachments: Arrays = {}

    @abstractmethod
    def improve(self) -> Record:
        """One iteration."""

    @abstractmethod
    def parameters(self) -> Arrays:
        """The model's own arrays and `labels`, on the root."""

    def step(self) -> Record:
        self._model = None
        return self.improve()

    def model(self) -> Arrays:
        if self._model is None:
            parameters = self.parameters()
            self._model = self._completed(parameters) if self.world.is_root else {}
        return self._model

    def _completed(self, model: Arrays) -> Arrays:
        words, labels = self.task.corpus["form"], model["labels"].astype(np.int16)
        if "means" in model:  # Gaussian classes are described by their words too.
            model["emissions"] = emissions_of(words.ids, labels, self.task.classes)
        vocabulary = {"words": strings(words.values), "word_counts": np.bincount(words.ids)}
        return model | vocabulary | {"labels": labels} | self.attachments


def has_converged(objectives: Sequence[float], tolerance: float) -> bool:
    """Whether the last relative change is below `tolerance`, from the third iteration on."""
    if len(objectives) < 3:
        return False
    return abs(objectives[-1] - objectives[-2]) < tolerance * abs(objectives[-2])
