"""What the tag inducers have in common. None of them ever sees gold tags."""

import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from aiparse_hpc.corpus.corpus import Column, strings
from aiparse_hpc.corpus.shares.share import TextShare, count_values
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays, Record, Stage
from aiparse_hpc.models.induction.handover import (
    estimated_class_counts,
    label_counts,
    labels_by_word,
    tally,
)
from aiparse_hpc.parallel.world import World


@dataclass(frozen=True)
class InductionTask:
    """What an inducer is given, besides its settings."""

    # This rank's share of the training text.
    text: TextShare
    classes: int
    seed: int
    # The model to start from, with the `handover.tally` of its labels. Only the root holds it, and
    # it is empty for a random start.
    start: Arrays = field(default_factory=dict)
    # If there are vectors, the classes emit them instead of the words. They cover the whole text.
    vectors: TokenVectors | None = None

    def items(self, text: TextShare) -> np.ndarray:
        """What each token of a share emits: its word, or the row of its vector."""
        if self.vectors:
            return self.vectors.rows[text.first_token :][: text.corpus.tokens]
        return text.corpus["form"].ids

    def random(self, purpose: str, *numbers: int) -> np.random.Generator:
        """Random numbers that follow from the run's seed and the arguments, never from the rank."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), *numbers])


class Inducer(Stage):
    """Making its model takes no pass over the text. `conclude` makes one, after the last step."""

    # The class of each token of this rank's share, once the stage is concluded.
    labels: np.ndarray

    def __init__(self, world: World, task: InductionTask) -> None:
        self.world, self.task = world, task
        self._model: Arrays | None = None
        # Arrays that prediction needs and training does not; they are stored with the model.
        self.attachments: Arrays = {}

    @abstractmethod
    def improve(self) -> Record | None:
        """One iteration, or a part of one."""

    @abstractmethod
    def parameters(self) -> Arrays:
        """The model's own arrays, on the root."""

    def decode(self) -> np.ndarray:
        """The classes of this rank's tokens: by `word_classes`, or else as the model overrides."""
        word_classes = self.world.broadcast(self.model().get("word_classes"))
        return labels_by_word(self.task.text, word_classes, self.task.classes)

    def breathe(self) -> None:
        """Let the loop save or stop in the middle of long work, as `Stage.pause` describes."""
        self._model = None
        self.pause()
        self._model = None

    def step(self) -> Record | None:
        self._model = None
        return self.improve()

    def model(self) -> Arrays:
        if self._model is None:
            parameters = self.parameters()
            if self.task.vectors:
                parameters |= self._gaussian_emissions(self.task.vectors, parameters)
            self._model = self._completed(parameters) if self.world.is_root else {}
        return self._model

    def _gaussian_emissions(self, vectors: TokenVectors, model: Arrays) -> Arrays:
        """Until the text is labelled, one vector of each word says which classes emit it."""
        from aiparse_hpc.models.induction.em.gaussian import relative_densities

        text = self.task.text
        rows = np.full(len(text.words), len(vectors.values))
        np.minimum.at(rows, text.corpus["form"].ids, self.task.items(text))
        rows = self.world.minimum(rows)
        if not self.world.is_root:
            return {}
        densities, _ = relative_densities(vectors.values[rows], model)
        counts = densities * (text.word_counts / densities.sum(axis=1))[:, None]
        return {"emissions": (counts / counts.sum(axis=0)).astype(np.float32)}

    def _completed(self, model: Arrays) -> Arrays:
        text = self.task.text
        model = model | {"words": strings(text.words), "word_counts": text.word_counts}
        sizes = estimated_class_counts(model, self.task.classes)
        return model | {"class_counts": sizes} | self.attachments

    def conclude(self, keeps_labels: bool, starts_another: bool) -> None:
        """Label the text, and add to the model what the labels say."""
        world, text, classes = self.world, self.task.text, self.task.classes
        self.labels = self.decode()
        sizes = count_values(Column(list(map(str, range(classes))), self.labels))
        found = {"class_counts": world.sum(sizes)}
        if keeps_labels:
            found["labels"] = world.gather_rows(self.labels).astype(np.int16)
        elif starts_another and world.broadcast("word_classes" not in self.model()):
            found |= tally(world, text, self.labels, classes)
        if self.task.vectors and (counted := tally(world, text, self.labels, classes)):
            counts = label_counts(counted)
            found["emissions"] = counts / np.maximum(counts.sum(axis=0), 1)
        model = self.model()
        self._model = model | found if world.is_root else {}


def has_converged(objectives: Sequence[float], tolerance: float) -> bool:
    """Whether the last relative change is below `tolerance`, from the third iteration on."""
    if len(objectives) < 3:
        return False
    return abs(objectives[-1] - objectives[-2]) < tolerance * abs(objectives[-2])
