"""What the recipes of all dependency parsers share: a tagger if wanted, and the labeller."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar, cast

from pydantic import Field, field_validator, model_validator

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.held_out import hold_out
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.profile import InputCheck, profile_of, profile_of_words, require_words
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.reading import Reading, Source, read_source
from aiparse_hpc.errors import InputError
from aiparse_hpc.features.atoms import sources_for
from aiparse_hpc.interfaces.annotator import TAGS, Annotator, ArcScorer
from aiparse_hpc.interfaces.blocks import Blocks
from aiparse_hpc.interfaces.part import LabellerSettings, Treebanks
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.settings import Paths
from aiparse_hpc.interfaces.stage import Arrays, Scores, Stage
from aiparse_hpc.interfaces.tagging import TaggerSettings
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.teaching import HeldByRoot, TeachingStage, taught_blocks
from aiparse_hpc.recipes.treebanks import (
    AnnotatedData,
    AnnotatingSettings,
    TreebankRecipe,
    hash_of,
)
from aiparse_hpc.settings import AnyCase
from aiparse_hpc.structures.limits import LONGEST_PARSED
from aiparse_hpc.structures.roots import has_several_roots, with_single_roots

log = logging.getLogger(__name__)

TREEBANK_COLUMNS = ("form", *TAGS, "head", "deprel")
# A longer line of raw text is seldom one sentence, and costs a student more than it teaches.
_LONGEST_TAUGHT = 150
# The tagger's array of each training token's tags, as a tagger that never saw it gave them.
_JACKKNIFED = "jackknifed"
_BY_TAGS_ALONE = ", or add columns=[upos,xpos,feats] for a parser that reads tags alone"


class TreebankSettings(AnnotatedData):
    tags: AnyCase[Literal["upos", "xpos"]] | None = None
    """The main tag column. By default UPOS, or XPOS if the treebank has no UPOS."""
    several_roots: bool = True
    """Learn sentences with several root words as they are. If false, one root takes the others."""
    calibrate: bool = True
    """Without dev data, hold out a twentieth of the sentences, up to 4,000 words, to calibrate
    `confidence`. Nothing is held out of fewer than 100 sentences, or with `data.fold`."""

    @field_validator("tags", mode="before")
    @classmethod
    def _not_the_source_of_tags(cls, value: object) -> object:
        if value in ("gold", "predicted"):
            raise ValueError(f"this is upos or xpos; write tags={value}, outside `data`")
        return value


class VectorTreebankSettings(TreebankSettings):
    vectors: Paths | None = None
    """Word vectors, type or token based, which stay fixed. By default those of the treebank's 11th
    column; without one, the kernel perceptron computes them from its text."""
    vectors_give_classes: ClassVar[bool] = False


class ParsingSettings(AnnotatingSettings):
    data: TreebankSettings
    tags: AnyCase[Literal["gold", "predicted"]] = "gold"
    """`predicted` trains a tagger too, so that the model needs nothing but the words. It is the
    default with `tokens: predicted`."""
    tagger: TaggerSettings = Field(default_factory=TaggerSettings)
    confidence: bool = False
    """For `aiparse predict`: write to MISC, as `HeadProb`, the probability that a head is right."""
    nbest: int | None = Field(None, ge=1, le=1000)
    """For `aiparse predict`: write up to so many trees of each sentence, the best first."""
    teacher: Path | None = None
    """A trained parser of words alone. It parses `data.raw`, from which this one learns too."""
    treebank_weight: float = Field(2, ge=1, le=1000)
    """With a `teacher`, how many times an epoch visits each sentence of `data.train`."""
    block_tokens: int = Field(500_000, ge=100)
    """With a `teacher`, the training text is learnt in blocks of up to about so many tokens. A rank
    holds one at a time, and the perceptrons' tables are sized for one."""

    @model_validator(mode="before")
    @classmethod
    def _raw_text_has_no_tags(cls, given: dict[str, Any]) -> dict[str, Any]:
        is_raw = str(given.get("tokens")).lower() == "predicted"
        return {"tags": "predicted", **given} if is_raw else given

    @model_validator(mode="after")
    def _teacher_has_text(self) -> Self:
        if self.teacher and not self.data.raw:
            raise ValueError("teacher needs data.raw, the text that it is to parse")
        return self


class LabelledSettings(ParsingSettings):
    """For a parser that finds heads alone, and leaves relations to the labeller."""

    labeller: LabellerSettings = Field(default_factory=LabellerSettings)


P = TypeVar("P", bound=ParsingSettings)


class ParsingRecipe(TreebankRecipe[P]):
    """The parser's own stage has the model's name, and comes last."""

    prediction_keys: ClassVar[tuple[str, ...]] = (
        "decoder",
        "confidence",
        "nbest",
        *TreebankRecipe.prediction_keys,
    )
    # What to do about text that lacks a column, unless it is to narrow `columns`.
    remedy: ClassVar[str | None] = None
    # The array of the model's words, by which a model of format 1 can still check its input.
    vocabulary: ClassVar[str] = ""
    # On the root: the text that a teacher is to parse.
    _raw: Corpus | None = None

    @abstractmethod
    def columns(self) -> Sequence[str]:
        """Those that the parser reads where the treebank fills them. "tag" is the main tag."""

    def parts(self) -> list[str]:
        """The models that are trained before the parser, by name."""
        has_labeller = isinstance(self.settings, LabelledSettings)
        return ["tagger"] * (self.settings.tags == "predicted") + ["labeller"] * has_labeller

    def part_stages(self) -> list[StagePlan]:
        def build(name: str, world: World, data: Data, trained: Trained) -> Stage:
            treebanks = self._for_part(name, self.treebanks(world, data, trained))
            return self.part(name).stage(world, treebanks)

        is_student = bool(self.settings.teacher)
        teaching = [StagePlan("teacher", self._teach, is_scaffold=True)] * is_student
        parts = [
            StagePlan(name, partial(build, name), scaffold_arrays=(_JACKKNIFED,) * is_student)
            for name in self.parts()
        ]
        return [*teaching, *super().part_stages(), *parts]

    def _open_teacher(self) -> TrainedModel:
        return TrainedModel(*self.models.open(cast(Path, self.settings.teacher), "teacher"))

    def _teach(self, world: World, data: Data, trained: Trained) -> Stage:
        teacher = world.on_root(self._open_teacher).pipeline
        return TeachingStage(world, teacher.unchecked(), self._raw)

    def read_besides(self, data: Data) -> Data:
        if not self.settings.teacher:
            return super().read_besides(data)
        if "data.vectors" in data:
            raise InputError("teacher: a parser that reads word vectors cannot be the student")
        model, settings = self._open_teacher(), self.settings.data
        teacher = model.pipeline
        if teacher.requires != ("form",) or not {"head", "deprel"} <= {*teacher.provides}:
            raise InputError(
                f"teacher: {self.settings.teacher} does not give labelled dependency trees from "
                "the words alone. Train a parser with tags=predicted, or with an encoder"
            )
        files = self.find_files("data.raw", settings.raw or [])
        reading = Reading(settings.encoding, longest=_LONGEST_TAUGHT, skip_bad=True)
        raw = read_source(files, reading=reading)
        self.note_skipped("data.raw", raw.skipped)
        self.note_read("data.raw", files, None, len(raw.corpus), raw.corpus.tokens)
        raw.check(replace(teacher.check, enabled=self.settings.check_input).verify)
        tokens = data["data.train"].tokens + raw.corpus.tokens
        is_chain = "tagger" in self.parts() and self.settings.tagger.method == "chain"
        if is_chain and tokens > self.settings.block_tokens:
            raise InputError(
                f"tagger.method=chain must hold all the training text; set block_tokens={tokens}"
            )
        self._raw = canonical(raw.corpus) if settings.normalise else raw.corpus
        return super().read_besides(data) | {
            "teacher": HeldByRoot(f"a model with hash {hash_of(model.stages)}"),
            "data.raw": HeldByRoot(self._raw.fingerprint()),
        }

    def _training_text(self, world: World, data: Data, trained: Trained) -> Blocks:
        train, ours = data["data.train"], self.settings
        if "teacher" not in trained:
            return Blocks(offsets_of([train.tokens]), lambda _: train)
        sizes = ours.treebank_weight, ours.block_tokens
        return taught_blocks(world, train, self._raw, trained["teacher"], *sizes)

    def test_scores(self, world: World, data: Data, trained: Trained) -> Scores:
        """The ranks are sent the model, but none of what grows with the training text."""
        model = {
            name: {} if name == "teacher" else _without_jackknifed(arrays)
            for name, arrays in trained.items()
        }
        return super().test_scores(world, data, model)

    def around(self, main: Annotator, trained: Trained) -> list[Annotator]:
        parts = [self.part(name).annotator(trained[name]) for name in self.parts()]
        ours, parser = self.settings, main
        if ours.confidence or ours.nbest:
            from aiparse_hpc.recipes.confidence import Alternatives

            model = trained[ours.model]
            parser = Alternatives(cast(ArcScorer, main), model, ours.confidence, ours.nbest)
        ordered = sorted([parser, *parts], key=lambda one: ("head" in one.requires, one is parser))
        return super().around(main, trained)[:-1] + ordered

    def conclude(self, world: World, data: Data, trained: Trained) -> Arrays:
        from aiparse_hpc.recipes.confidence import calibrate

        calibration = world.on_root(lambda: calibrate(TrainedModel(self, trained), data))
        return super().conclude(world, data, trained) | calibration

    def parser_arrays(self, trained: Trained, count: str) -> Arrays:
        """The parser's stage, once the array `count` shows that it has finished a pass."""
        if not (model := trained.get(self.settings.model, {})).get(count):
            raise InputError("this checkpoint holds no parser yet; let the run go on")
        return model

    def read(self) -> Data:
        sources = self.read_treebanks()
        self.check_treebanks(sources, wordless="form" not in self.columns(), by_tags=True)
        return {key: source.corpus for key, source in sources.items()}

    def read_treebanks(self) -> dict[str, Source]:
        """`data.train` and, if there is one, `data.dev`. Every sentence is a tree."""
        data = self.settings.data
        if self.settings.confidence or self.settings.nbest:
            raise InputError("confidence and nbest belong to `aiparse predict`, not to training")
        reads_column = isinstance(data, VectorTreebankSettings) and not data.vectors
        columns = [*TREEBANK_COLUMNS, *["vector"] * reads_column]
        sources = self.read_splits(columns, LONGEST_PARSED)
        train = sources["data.train"]
        if data.tags and train.corpus[data.tags].is_missing:
            raise InputError(f"data.tags is {data.tags}, but {train.files[0]} has none")
        if not data.several_roots:
            sources["data.train"] = replace(train, corpus=with_single_roots(train.corpus))
        elif has_several_roots(train.corpus):
            log.info("data.train has sentences with several roots, so the parser may write such")
        if data.calibrate and "data.dev" not in sources and not data.fold:
            # A file of token-based vectors must match the training words in one run.
            at_end = isinstance(data, VectorTreebankSettings) and bool(data.vectors)
            sources |= hold_out(sources["data.train"], at_end, self.seen_by_init.has(train.corpus))
        return sources

    def check_treebanks(self, sources: dict[str, Source], wordless: bool, by_tags: bool) -> None:
        """Refuse what no part can learn from, and dev data that is unlike the training data.

        `wordless` is whether the run does without forms, and `by_tags` whether `columns` lets it.
        """
        train, is_gold = sources["data.train"], self.settings.tags == "gold"
        read = self.sources(train.corpus)
        if is_gold and self.settings.tokens == "predicted" and len(read) > 1:
            raise InputError("raw text has no tags, so tokens=predicted needs tags=predicted")
        if self.settings.check_input and not (wordless and is_gold):
            how = _BY_TAGS_ALONE * (by_tags and is_gold and "tag" in read)
            train.check(partial(require_words, alternative=how))
        for name in self.parts():
            self.part(name).check(self._for_part(name, self._as_treebanks(train.corpus, None)))
        profile = self.with_earlier_input(profile_of(train.corpus, read))
        check = InputCheck(profile, self.settings.check_input, self.remedy)
        for held_out in filter(None, (sources.get("data.dev"), self.test_source)):
            held_out.check(partial(check.verify, columns=read.values() if is_gold else ()))

    def input_check(self, trained: Trained) -> InputCheck:
        model = trained[self.settings.model]
        if self.vocabulary in model and not any(name.startswith("input/form/") for name in model):
            model = model | profile_of_words(model[self.vocabulary].tolist())
        return InputCheck(model, self.settings.check_input, self.remedy)

    def tag_column(self, train: Corpus) -> str | None:
        """The name of the main tag column, or None for a treebank without tags."""
        return self.settings.data.tags or train.filled("upos", "xpos")

    def sources(self, train: Corpus) -> dict[str, str]:
        tag = self.tag_column(train)
        names = [tag if name == "tag" else name for name in self.columns()]
        if self.settings.tags == "predicted":
            names = [name for name in names if name in self.settings.tagger.columns]
        if self.start and self.settings.tags == "gold":
            names = [name for name in names if name in self.start.reads]
        return sources_for(train, filter(None, dict.fromkeys(names)), tag)

    def treebanks(self, world: World, data: Data, trained: Trained) -> Treebanks:
        """The sentences as a stage should see them: after a tagger, with its tags alone."""
        text, dev = self._training_text(world, data, trained), data.get("data.dev")
        with_classes = self.class_adder(world, trained)
        blocks, dev = text.mapped(lambda _, block: with_classes(block)), dev and with_classes(dev)
        if "tagger" in trained:
            tagger, arrays = self.part("tagger"), trained["tagger"]
            model = world.broadcast(_without_jackknifed(arrays))

            def tagged(number: int, block: Corpus) -> Corpus:
                rows = world.on_root(lambda: text.rows(number, {_JACKKNIFED: arrays[_JACKKNIFED]}))
                return tagger.as_if_unseen(model | rows, _untagged(block))

            blocks, dev = blocks.mapped(tagged), dev and tagger.annotator(model)(_untagged(dev))
        treebanks = self._as_treebanks(blocks.load(0), dev)
        return replace(treebanks, blocks=blocks) if len(blocks) > 1 else treebanks

    def _for_part(self, name: str, treebanks: Treebanks) -> Treebanks:
        """The tagger learns every column, also those that the parser does not read."""
        if name != "tagger" or self.settings.tagger.method == "chain":
            return treebanks
        train = treebanks.train
        sources = sources_for(train, TAGS, self.tag_column(train))
        return replace(self.as_treebanks(train, treebanks.dev, sources), blocks=treebanks.blocks)

    def _as_treebanks(self, train: Corpus, dev: Corpus | None) -> Treebanks:
        return self.as_treebanks(train, dev, self.sources(train))


def _without_jackknifed(model: Arrays) -> Arrays:
    return {name: array for name, array in model.items() if name != _JACKKNIFED}


def _untagged(corpus: Corpus) -> Corpus:
    return corpus.with_columns(**dict.fromkeys(TAGS, Column.blank(corpus.tokens)))
