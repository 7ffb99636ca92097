"""The sparse perceptron parser: a tagger if wanted, the labeller, the filter, then the parser."""

from typing import Literal

import numpy as np
from pydantic import Field

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.features.atoms import sources_for
from aiparse_hpc.interfaces.parsing import BY_TAGS_ALONE, LabelledSettings, ParsingRecipe
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Predictor, Stage
from aiparse_hpc.models.sparse_perceptron.settings import LearningSettings
from aiparse_hpc.parallel.world import World
from aiparse_hpc.settings import AnyCase, Section

NAME = "sparse-perceptron"
# Decoding is quadratic in the number of tags.
_MOST_TAGS = 1000


class TaggerSettings(Section):
    epochs: int = Field(8, ge=1)
    """The tagger's passes over the training sentences."""
    folds: int = Field(4, ge=2, le=10)
    """The training sentences are tagged in so many parts, each by a tagger of the others."""


class SparsePerceptronSettings(LearningSettings, LabelledSettings):
    tags: AnyCase[Literal["gold", "predicted"]] = "gold"
    """`predicted` trains a tagger too, so that the model needs nothing but the words."""
    tagger: TaggerSettings = Field(default_factory=TaggerSettings)


class SparsePerceptronRecipe(ParsingRecipe[SparsePerceptronSettings]):
    schema = SparsePerceptronSettings

    def read(self) -> Data:
        treebanks = self.read_treebanks()
        train = treebanks["data.train"].corpus
        sources = self._sources(train)
        if self.settings.tags == "predicted":
            if "tag" not in sources:
                raise InputError("tags is predicted, but data.train has no tags to learn from")
            if (count := len(train[sources["tag"]].values)) > _MOST_TAGS:
                raise InputError(
                    f"data.train has {count:,} tags; the tagger's limit is {_MOST_TAGS:,}"
                )
            self.checked_profile(treebanks, {}, wordless=False)
        else:
            wordless = "form" not in self.settings.columns
            self.checked_profile(treebanks, sources, wordless, BY_TAGS_ALONE * ("tag" in sources))
        return {key: source.corpus for key, source in treebanks.items()}

    @property
    def _columns(self) -> list[str]:
        if self.settings.tags == "predicted" or self.settings.is_original:
            return [name for name in self.settings.columns if name in ("upos", "xpos")]
        return list(self.settings.columns)

    def _sources(self, train: Corpus) -> dict[str, str]:
        return sources_for(train, self._columns, self.tag_column(train))

    def stages(self) -> list[StagePlan]:
        tagger = [StagePlan("tagger", self._build_tagger)] * (self.settings.tags == "predicted")
        arc_filter = [StagePlan("filter", self._build_filter)] * (not self.settings.is_original)
        parser = StagePlan(NAME, self._build_parser, limits=("epochs",))
        labeller = self.labeller_plan(self._columns, self.settings.labeller.epochs)
        return [*tagger, labeller, *arc_filter, parser]

    def treebanks(self, world: World, data: Data, trained: Trained) -> tuple[Corpus, Corpus | None]:
        train, dev = super().treebanks(world, data, trained)
        if "tagger" not in trained:
            return train, dev
        from aiparse_hpc.models.tagger.stage import SupervisedTagger, tags_of

        model = world.broadcast(trained["tagger"])
        train = _retagged(train, tags_of(model, model["jackknifed"]))
        return train, dev and _retagged(dev, SupervisedTagger(model).predict(dev))

    def _build_tagger(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.tagger.stage import TaggerStage

        train, dev = self.treebanks(world, data, trained)
        columns = [name for name in self._sources(train).values() if name != "form"]
        ours, seed = self.settings.tagger, self.settings.seed
        return TaggerStage(world, train, dev, columns, ours.epochs, ours.folds, seed)

    def _build_filter(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.sparse_perceptron.filter import FilterStage

        train, dev = self.treebanks(world, data, trained)
        return FilterStage(
            world, self.settings, train, dev, self._sources(train), self.settings.seed
        )

    def _build_parser(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.labeller.stage import Labeller
        from aiparse_hpc.models.sparse_perceptron.filter import Filter
        from aiparse_hpc.models.sparse_perceptron.stage import ParserStage

        train, dev = self.treebanks(world, data, trained)
        labeller = Labeller(world.broadcast(trained["labeller"]))
        arc_filter = Filter(world.broadcast(trained["filter"])) if "filter" in trained else None
        return ParserStage(
            world, self.settings, train, dev, labeller, arc_filter, self.settings.seed
        )

    def predictor(self, trained: Trained) -> Predictor:
        from aiparse_hpc.models.labeller.stage import Labeller
        from aiparse_hpc.models.sparse_perceptron.filter import Filter
        from aiparse_hpc.models.sparse_perceptron.predictor import SparseParser
        from aiparse_hpc.models.tagger.stage import SupervisedTagger

        if NAME not in trained or not trained[NAME]["epochs"]:
            raise InputError("this checkpoint holds no parser yet; let the run go on")
        return SparseParser(
            trained[NAME],
            self.settings.decoder,
            Labeller(trained["labeller"]),
            Filter(trained["filter"]) if "filter" in trained else None,
            SupervisedTagger(trained["tagger"]) if "tagger" in trained else None,
            self.input_check(trained[NAME]),
        )


def _retagged(corpus: Corpus, tags: Arrays) -> Corpus:
    """The corpus with the tagger's columns, and with any other tags blanked."""
    blank = dict.fromkeys(("upos", "xpos"), Column([MISSING], np.zeros(corpus.tokens, np.int32)))
    return corpus.with_columns(**blank | {name: Column.of(values) for name, values in tags.items()})
