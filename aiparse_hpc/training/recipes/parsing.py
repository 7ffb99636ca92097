"""What the recipes of all dependency parsers share: their treebanks and their labeller."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

from pydantic import Field, field_validator

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.dependency.inputs import LONGEST_PARSED, with_single_roots
from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.world import World
from aiparse_hpc.settings import AnyCase, Section
from aiparse_hpc.stage import Stage
from aiparse_hpc.training.recipe import Data, Recipe, StagePlan, Trained
from aiparse_hpc.training.settings import HeldOutSettings, RunSettings

TREEBANK_COLUMNS = ("form", "lemma", "upos", "xpos", "feats", "head", "deprel")


class TreebankSettings(HeldOutSettings):
    tags: AnyCase[Literal["upos", "xpos"]] | None = None
    """The main tag column. By default UPOS, or XPOS if the treebank has no UPOS."""

    @field_validator("tags", mode="before")
    @classmethod
    def _not_the_source_of_tags(cls, value: object) -> object:
        if value in ("gold", "predicted"):
            raise ValueError(f"this is upos or xpos; write tags={value}, outside `data`")
        return value


class LabellerSettings(Section):
    epochs: int = Field(4, ge=1)
    """The relation labeller's passes over the training sentences."""


class ParsingSettings(RunSettings):
    data: TreebankSettings


class LabelledSettings(ParsingSettings):
    """For a parser that finds heads alone, and leaves relations to the labeller."""

    labeller: LabellerSettings = Field(default_factory=LabellerSettings)


P = TypeVar("P", bound=ParsingSettings)


class ParsingRecipe(Recipe[P]):
    def read(self) -> Data:
        return {key: source.corpus for key, source in self.read_treebanks().items()}

    def read_treebanks(self, columns: Sequence[str] = TREEBANK_COLUMNS) -> dict[str, Source]:
        """`data.train` and, if there is one, `data.dev`. Every sentence is a tree."""
        data = self.settings.data
        read = partial(self.read_corpus, columns=columns, longest=LONGEST_PARSED)
        readers = [
            partial(read, "data.train", data.train, sections=data.sections, limit=data.limit)
        ]
        if paths := data.dev_paths:
            readers.append(partial(read, "data.dev", paths, sections=data.dev_sections))
        train, *dev = self.read_together(*readers)
        if data.tags and train.corpus[data.tags].is_missing:
            raise InputError(f"data.tags is {data.tags}, but {train.files[0]} has none")
        train = replace(train, corpus=with_single_roots(train.corpus))
        return dict(zip(("data.train", "data.dev"), (train, *dev), strict=False))

    def tag_column(self, train: Corpus) -> str | None:
        """The name of the main tag column, or None for a treebank without tags."""
        return self.settings.data.tags or train.filled("upos", "xpos")

    def treebanks(self, world: World, data: Data, trained: Trained) -> tuple[Corpus, Corpus | None]:
        """The training and dev sentences as a stage should see them."""
        return data["data.train"], data.get("data.dev")

    def labeller_plan(self, columns: Sequence[str], epochs: int) -> StagePlan:
        """The labeller's stage. It reads the forms and those `columns` that the treebank fills."""

        def build(world: World, data: Data, trained: Trained) -> Stage:
            from aiparse_hpc.dependency.atoms import sources_for
            from aiparse_hpc.dependency.labeller import LabellerStage

            train, dev = self.treebanks(world, data, trained)
            sources = sources_for(train, columns, self.tag_column(train))
            return LabellerStage(world, train, dev, sources, epochs, self.settings.seed)

        return StagePlan("labeller", build)
