"""What the recipes of all dependency parsers share: their treebanks and their labeller."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal, TypeVar

from pydantic import Field, field_validator

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.profile import InputCheck, profile_of, profile_of_words, require_words
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.recipe import Data, Recipe, StagePlan, Trained
from aiparse_hpc.interfaces.settings import HeldOutSettings, RunSettings
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.interfaces.vectors import without_vectors
from aiparse_hpc.parallel.world import World
from aiparse_hpc.settings import AnyCase, Section
from aiparse_hpc.structures.limits import LONGEST_PARSED
from aiparse_hpc.structures.roots import has_several_roots, with_single_roots
from aiparse_hpc.training import checkpoint
from aiparse_hpc.training.folder import MODEL, read_latest

log = logging.getLogger(__name__)

BY_TAGS_ALONE = ", or add columns=[upos,xpos,feats] for a parser that reads tags alone"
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
    prediction_keys: ClassVar[tuple[str, ...]] = ("decoder", "check_input")
    machine_keys: ClassVar[tuple[str, ...]] = ("check_input",)
    # What to do about text that lacks a column, unless it is to narrow `columns`.
    remedy: ClassVar[str | None] = None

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
        for held_out in dev:
            self.refuse_overlap(train.corpus, held_out.corpus)
        if data.tags and train.corpus[data.tags].is_missing:
            raise InputError(f"data.tags is {data.tags}, but {train.files[0]} has none")
        train = replace(train, corpus=self._trees_to_learn(train.corpus))
        return dict(zip(("data.train", "data.dev"), (train, *dev), strict=False))

    def _trees_to_learn(self, train: Corpus) -> Corpus:
        """Runs of format 1 learnt one root word a sentence, and must go on as they began."""
        if not has_several_roots(train):
            return train
        single = with_single_roots(train)
        if self._stored_fingerprint() == without_vectors(single).fingerprint():
            log.warning(
                "this run began with one root word a sentence, and goes on so; "
                "set another `output` to learn the several roots of data.train"
            )
            return single
        log.info("data.train has sentences with several root words, so the parser may write such")
        return train

    def _stored_fingerprint(self) -> str | None:
        folder = self.settings.output
        try:
            return (read_latest(folder) or checkpoint.read(folder / MODEL)).data.get("data.train")
        except InputError:
            return None

    def checked_profile(
        self, treebanks: dict[str, Source], sources: dict[str, str], wordless: bool, how: str = ""
    ) -> Arrays:
        """The training data's profile in the columns that the model reads. Dev data must fit it.

        `wordless` is whether the run does without forms, and `how` says how to make it so.
        """
        train = treebanks["data.train"]
        if self.settings.check_input and not wordless:
            train.check(partial(require_words, alternative=how))
        profile = profile_of(train.corpus, sources)
        if dev := treebanks.get("data.dev"):
            dev.check(partial(self.input_check(profile).verify, columns=sources.values()))
        return profile

    def input_check(self, model: Arrays, vocabulary: str = "") -> InputCheck:
        """A model of format 1 has no profile of its words, but may have them under `vocabulary`."""
        if vocabulary in model and not any(name.startswith("input/form/") for name in model):
            model = model | profile_of_words(model[vocabulary].tolist())
        return InputCheck(model, self.settings.check_input, self.remedy)

    def tag_column(self, train: Corpus) -> str | None:
        """The name of the main tag column, or None for a treebank without tags."""
        return self.settings.data.tags or train.filled("upos", "xpos")

    def treebanks(self, world: World, data: Data, trained: Trained) -> tuple[Corpus, Corpus | None]:
        """The training and dev sentences as a stage should see them."""
        return data["data.train"], data.get("data.dev")

    def labeller_plan(self, columns: Sequence[str], epochs: int) -> StagePlan:
        """The labeller's stage. It reads the forms and those `columns` that the treebank fills."""

        def build(world: World, data: Data, trained: Trained) -> Stage:
            from aiparse_hpc.features.atoms import sources_for
            from aiparse_hpc.models.labeller.stage import LabellerStage

            train, dev = self.treebanks(world, data, trained)
            sources = sources_for(train, columns, self.tag_column(train))
            return LabellerStage(world, train, dev, sources, epochs, self.settings.seed)

        return StagePlan("labeller", build)
