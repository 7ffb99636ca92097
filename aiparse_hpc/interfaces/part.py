"""Models that stand before or behind a parser. A recipe names them, and never imports them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from pydantic import Field

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.blocks import Blocks
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.parallel.world import World
from aiparse_hpc.settings import Section

S = TypeVar("S", bound=Section)

# Word classes as features: hundreds of them, a few dozen, and clusters of word vectors.
CLASS_COLUMNS = ("class", "coarse_class", "vector_class")


class LabellerSettings(Section):
    epochs: int = Field(4, ge=1)
    """The relation labeller's passes over the training sentences."""


@dataclass(frozen=True)
class Treebanks:
    """What a supervised stage learns from."""

    train: Corpus
    dev: Corpus | None
    # The column behind each source of features; see `features.atoms.sources_for`.
    sources: dict[str, str]
    seed: int
    # The stages of the model that `init` names.
    init: dict[str, Arrays] = field(default_factory=dict)
    # Whether `train` may have NO_HEAD for a head, and `_` for a relation or a tag that is unknown.
    is_partial: bool = False
    # All of the training text, if `train` is only its first block.
    blocks: Blocks | None = None

    def mapped(self, change: Callable[[int, Corpus], Corpus]) -> "Treebanks":
        """With `change` applied to each block of the training text, which is given its number."""
        blocks = self.blocks and self.blocks.mapped(change)
        return replace(self, train=change(0, self.train), blocks=blocks)


@dataclass(frozen=True)
class Part(ABC, Generic[S]):
    """Its settings are the run's section of its own name, and so is its stage's name."""

    settings: S

    def check(self, treebanks: Treebanks) -> None:
        """Refuse, before anything is trained, data that the part cannot learn from."""

    @abstractmethod
    def stage(self, world: World, treebanks: Treebanks) -> Stage: ...

    @abstractmethod
    def annotator(self, model: Arrays) -> Annotator: ...

    def as_if_unseen(self, model: Arrays, train: Corpus) -> Corpus:
        """The training corpus with this part's layers, as good as they will be on new text."""
        return self.annotator(model)(train)
