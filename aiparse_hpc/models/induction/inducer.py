"""What the tag inducers have in common. None of them ever sees gold tags."""

import zlib
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.interfaces.stage import Arrays, Record, Stage
from aiparse_hpc.models.induction.handover import label_counts
from aiparse_hpc.parallel.world import World


class Inducer(Stage):
    """Its model holds the vocabulary and `labels`, the class of every training token."""

    def __init__(self, world: World, corpus: Corpus, classes: int, seed: int) -> None:
        self.world, self.corpus, self.classes, self._seed = world, corpus, classes, seed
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
        words, labels = self.corpus["form"], model["labels"].astype(np.int16)
        if "means" in model:  # Describes Gaussian classes by their words too.
            counts = label_counts(words.ids, labels, self.classes)
            model["emissions"] = counts / np.maximum(counts.sum(axis=0), 1)
        vocabulary = {"words": strings(words.values), "word_counts": np.bincount(words.ids)}
        return model | vocabulary | {"labels": labels} | self.attachments

    def random(self, purpose: str, *numbers: int) -> np.random.Generator:
        """Random numbers that follow from the run's seed and the arguments, never from the rank."""
        return np.random.default_rng([self._seed, zlib.crc32(purpose.encode()), *numbers])


def has_converged(objectives: Sequence[float], tolerance: float) -> bool:
    """Whether the last relative change is below `tolerance`, from the third iteration on."""
    if len(objectives) < 3:
        return False
    return abs(objectives[-1] - objectives[-2]) < tolerance * abs(objectives[-2])
