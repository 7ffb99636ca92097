"""What the recipes of all supervised models share: a test set, and a segmenter if wanted."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar, cast

import numpy as np
from pydantic import Field

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.folds import document_starts, fold_numbers, limited
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.corpus.sentence_filter import SentenceFilter
from aiparse_hpc.corpus.splits import refuse_overlap, refuse_shared, splits_of
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Pipeline
from aiparse_hpc.interfaces.part import Part, Treebanks
from aiparse_hpc.interfaces.recipe import Data, Models, Recipe, StagePlan, Trained
from aiparse_hpc.interfaces.segmenting import Segmenter, SegmenterSettings, SegmentingPart
from aiparse_hpc.interfaces.settings import HeldOutSettings, RunSettings
from aiparse_hpc.interfaces.stage import Arrays, Scores, Stage
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.parallel.sharding import my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.settings import AnyCase

log = logging.getLogger(__name__)

# In a model's own stage, the filter of the sentences that it or a model before it was trained on.
TRAINED_ON = "trained_on"


class SupervisedSettings(RunSettings):
    data: HeldOutSettings
    init: Path | None = None
    """A trained run to go on from, which stays as it is. Its settings are this run's defaults."""
    tokens: AnyCase[Literal["gold", "predicted"]] = "gold"
    """`predicted` trains a segmenter too, so that the model reads raw text."""
    segmenter: SegmenterSettings = Field(default_factory=SegmenterSettings)


@dataclass(frozen=True)
class Segmented:
    """What the segmenter learns from: words as they were written, with spacing and comments."""

    train: Corpus
    dev: Corpus | None

    @classmethod
    def of(cls, train: Corpus, dev: Corpus | None = None) -> "Segmented":
        def spacing(corpus: Corpus) -> Corpus:
            misc = corpus.columns.get("misc") or Column.blank(corpus.tokens)
            kept = {n: c for n, c in corpus.columns.items() if n in ("form", "upos", "feats")}
            return replace(corpus, columns=kept | {"misc": misc}, heads=None)

        return cls(spacing(train), dev and spacing(dev))

    def fingerprint(self) -> str:
        return " and ".join(corpus.fingerprint() for corpus in (self.train, self.dev) if corpus)


S = TypeVar("S", bound=SupervisedSettings)


class SupervisedRecipe(Recipe[S]):
    """`read` returns what the model's own stages need, and leaves the rest in `besides`."""

    prediction_keys: ClassVar[tuple[str, ...]] = ("check_input", *SegmenterSettings.prediction_keys)
    scored_keys = ("data.test",)

    def __init__(self, settings: S, models: Models) -> None:
        super().__init__(settings, models)
        self.besides: Data = {}
        self._trained_on = SentenceFilter()

    @cached_property
    def earlier(self) -> TrainedModel | None:
        """The model that `init` names. Only the root asks for it."""
        init = self.settings.init
        return TrainedModel(*self.models.open(init, "init")) if init else None

    @cached_property
    def seen_by_init(self) -> SentenceFilter:
        if not self.earlier:
            return SentenceFilter()
        if TRAINED_ON in self.earlier:
            return SentenceFilter(self.earlier[TRAINED_ON])
        try:  # An unfinished run, or one of an earlier release, knows only its files.
            words = cast(SupervisedRecipe[S], self.earlier.recipe)._training_words()
        except InputError:
            log.warning(
                "init: its training files cannot be read, so make sure yourself that they held "
                "none of the sentences that this run is scored on"
            )
            return SentenceFilter()
        return SentenceFilter().with_sentences(words)

    def _training_words(self) -> Corpus:
        data = self.settings.data
        files = self.find_files("data.train", data.train, data.sections)
        reading = Reading(data.encoding, data.format, skip_bad=True, yields=True)
        corpus = read_source(files, ["form"], reading, whole=bool(data.fold)).corpus
        return corpus.select(self.divide(len(corpus), document_starts(corpus))[0])

    @abstractmethod
    def own_stages(self) -> list[StagePlan]: ...

    @abstractmethod
    def score(self, gold: Any, predicted: Corpus) -> Scores:
        """The scores of a test set, of which `predicted` has the layers that the model provides."""

    def read_on_ranks(self, world: World, stop: Callable[[], str] = str) -> Data:
        return world.on_root(lambda: (data := self.read()) | self.read_besides(data))

    def read_besides(self, data: Data) -> Data:
        """What the frame needs, given the `data` of the model's own stages."""
        if self.settings.tokens == "predicted":
            self.besides["data.segmented"] = text = self._segmented()
            self.part("segmenter").check(Treebanks(text.train, text.dev, {}, self.settings.seed))
        elif self.settings.data.segmented:
            raise InputError("data.segmented would go unused: set tokens=predicted")
        return self.besides

    def _segmented(self) -> Segmented:
        data = self.settings.data
        if not data.segmented and "data.segmented" in self.besides:
            return self.besides["data.segmented"]
        if not data.segmented:
            raise InputError(
                "tokens=predicted needs text as it was written, which data.train lacks. Set "
                "data.segmented to CoNLL-U of the language, with `# text` or SpaceAfter"
            )

        def read(key: str, paths: Sequence[Path]) -> Corpus:
            reading = Reading(data.encoding, skip_bad=data.skip_bad)
            return read_source(self.find_files(key, paths), reading=reading, whole=True).corpus

        folders = [path for path in data.segmented if "dev" in splits_of(path)]
        dev = read("data.dev", folders) if folders else None
        return Segmented.of(read("data.segmented", data.segmented), dev)

    def divide(self, sentences: int, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which sentences of `data.train` to train on, and which `data.fold` holds out."""
        data, held_out = self.settings.data, np.zeros(sentences, bool)
        if data.fold:
            held_out = fold_numbers(sentences, documents, data.fold[1]) == data.fold[0]
        return limited(~held_out, data.limit, self.settings.seed if data.sample else None), held_out

    def refuse_overlaps(self, corpora: dict[str, Corpus]) -> None:
        """Dev steers training, so the test set must share no more with it than with data.train."""
        data = self.settings.data
        pairs = [("data.train", "data.dev"), ("data.train", "data.test"), ("data.dev", "data.test")]
        for seen, held_out in pairs[: 1 if data.fold else None]:
            if seen in corpora and held_out in corpora and not data.overlap:
                refuse_overlap([corpora[seen]], corpora[held_out], (seen, held_out))
        before = self.seen_by_init
        for key in ("data.dev", "data.test"):
            if key in corpora and not data.overlap:
                name = "data.fold" if data.fold and key == "data.test" else key
                keys = "the training data of init", name
                refuse_shared(corpora[key], before.has(corpora[key]), keys, before.chance)
        self._trained_on = before.with_sentences(corpora["data.train"])

    def conclude(self, world: World, data: Data, trained: Trained) -> Arrays:
        return {TRAINED_ON: self._trained_on.packed}

    def part(self, name: str) -> Part[Any]:
        return self.models.part(name)(getattr(self.settings, name))

    def stages(self) -> list[StagePlan]:
        def build(world: World, data: Data, trained: Trained) -> Stage:
            text, init = data["data.segmented"], data["init"].trained if "init" in data else {}
            treebanks = Treebanks(text.train, text.dev, {"form": "form"}, self.settings.seed, init)
            return self.part("segmenter").stage(world, treebanks)

        segmenting = [StagePlan("segmenter", build)] * (self.settings.tokens == "predicted")
        return [*segmenting, *self.part_stages(), *self.own_stages()]

    def part_stages(self) -> list[StagePlan]:
        """Those of the other models that are trained between the segmenter and this one."""
        return []

    def segmenter(self, trained: Trained) -> Segmenter | None:
        if "segmenter" not in trained:
            return None
        return cast(SegmentingPart, self.part("segmenter")).segmenter(trained["segmenter"])

    def is_free(self, key: str) -> bool:
        return super().is_free(key) or key in SegmenterSettings.prediction_keys

    def test_scores(self, world: World, data: Data, trained: Trained) -> Scores:
        if "data.test" not in data:
            return {}
        gold = data["data.test"]
        pipeline = TrainedModel(self, world.broadcast(trained)).pipeline.unchecked()
        words = gold if isinstance(gold, Corpus) else gold.corpus
        mine = words.select(my_sentences(world, words.lengths))
        try:
            parts = world.gather(world.on_each(lambda: len(mine) and pipeline(mine)))
        except InputError as error:  # The model must be stored all the same.
            log.warning(f"data.test cannot be scored: {error}")
            return {}
        if not world.is_root:
            return {}
        parsed = [part for part in parts if isinstance(part, Corpus)]
        layers = {n: np.concatenate([p.sentences[n] for p in parsed]) for n in parsed[0].sentences}
        predicted = replace(Corpus.join(parsed), sentences=layers)
        return self.score(gold, replace(predicted, columns=_provided(predicted, pipeline)))


def _provided(corpus: Corpus, pipeline: Pipeline) -> dict[str, Column]:
    return {name: corpus[name] for name in pipeline.provides if name in corpus.columns}
