"""Word classes in front of a supervised model. A recipe names them, as any other part."""

from abc import abstractmethod
from pathlib import Path

from pydantic import Field

from aiparse_hpc.corpus.vectors.word_vectors import Vectors
from aiparse_hpc.interfaces.part import Part
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.settings import Section


class ClassSettings(Section):
    use: bool = False
    """Whether the model has word classes. `data.classes`, `data.raw` and `data.vectors` turn this
    on, and `init` keeps it."""
    count: int = Field(256, ge=2, le=4096)
    """The number of classes that are induced from `data.raw`, or found among `data.vectors`."""


class ClassPart(Part[ClassSettings]):
    """Each method gives arrays for the model, which the stage finds in `Treebanks.init`."""

    @abstractmethod
    def of_file(self, path: Path, encoding: str) -> Arrays: ...

    @abstractmethod
    def of_inducer(self, model: TrainedModel) -> Arrays: ...

    @abstractmethod
    def of_vectors(self, vectors: Vectors, seed: int) -> Arrays: ...
