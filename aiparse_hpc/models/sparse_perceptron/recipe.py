"""The sparse perceptron parser: a tagger if wanted, the labeller, the filter, then the parser."""

from collections.abc import Sequence
from dataclasses import replace

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import CLASS_COLUMNS, Treebanks
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Stage
from aiparse_hpc.models.sparse_perceptron.settings import SparsePerceptronSettings
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.parsing import ParsingRecipe


class SparsePerceptronRecipe(ParsingRecipe[SparsePerceptronSettings]):
    schema = SparsePerceptronSettings
    # What the tagger made of the text, which the three stages after it share.
    _tagged: Treebanks | None = None

    def columns(self) -> Sequence[str]:
        ours = self.settings
        return [n for n in ours.columns if not ours.is_original or n in ("form", "upos", "xpos")]

    def read(self) -> Data:
        data = super().read()
        if self.start:
            from aiparse_hpc.features.templates import LABELLED, kind_of

            stored = self.start.trained
            order = 1 + (LABELLED in map(kind_of, stored[self.settings.model]["templates"]))
            if (order, "filter" not in stored) != (self.settings.order, self.settings.is_original):
                raise InputError(
                    "init: the stored weights depend on `order` and `features`; leave those out"
                )
        return data

    def treebanks(self, world: World, data: Data, trained: Trained) -> Treebanks:
        """With the tagger's second choices. Where there are no tags, word classes take their place,
        unless the model that `init` names learnt to do without."""
        treebanks = self._tagged or super().treebanks(world, data, trained)
        self._tagged = treebanks if "tagger" in trained else None
        sources, (fine, coarse, of_vectors) = treebanks.sources, CLASS_COLUMNS
        if "rival" in treebanks.train.columns:
            sources = sources | {"rival": "rival"}
        if "tag" in sources:
            return replace(treebanks, sources=sources)
        known = self.start.reads if self.start else sources
        classes = [name for name in (coarse, fine, of_vectors) if name in known and name in sources]
        stand_ins = dict(zip(("tag", "fine"), classes, strict=False))
        return replace(treebanks, sources=sources | stand_ins)

    def stages(self) -> list[StagePlan]:
        """The labeller needs whole trees. If they are partial, the filter must complete them."""
        stages = super().stages()
        if not self.settings.data.partial or self.settings.is_original:
            return stages
        *others, parser = (stage for stage in stages if stage.name != "labeller")
        return [*others, StagePlan("labeller", self._build_late_labeller), parser]

    def own_stages(self) -> list[StagePlan]:
        arc_filter = [StagePlan("filter", self._build_filter)] * (not self.settings.is_original)
        return [*arc_filter, StagePlan(self.settings.model, self._build_parser, limits=("epochs",))]

    def _build_filter(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.sparse_perceptron.filter import FilterStage

        return FilterStage(world, self.settings, self.treebanks(world, data, trained))

    def _build_late_labeller(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.sparse_perceptron.filter import Filter

        treebanks = self.treebanks(world, data, trained)
        arc_filter = Filter(world.broadcast(trained["filter"]))

        def guessed(_: int, train: Corpus) -> Corpus:
            return arc_filter.with_guesses(replace(treebanks, train=train), world)

        return self.part("labeller").stage(world, treebanks.mapped(guessed))

    def _build_parser(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.sparse_perceptron.filter import Filter
        from aiparse_hpc.models.sparse_perceptron.stage import ParserStage

        treebanks, self._tagged = self.treebanks(world, data, trained), None
        labeller = self.part("labeller").annotator(world.broadcast(trained["labeller"]))
        arc_filter = Filter(world.broadcast(trained["filter"])) if "filter" in trained else None
        return ParserStage(world, self.settings, treebanks, labeller, arc_filter)

    def annotator(self, trained: Trained) -> Annotator:
        from aiparse_hpc.models.sparse_perceptron.filter import Filter
        from aiparse_hpc.models.sparse_perceptron.predictor import SparseParser

        model = self.parser_arrays(trained, "epochs")
        # The labeller's arrays record the sources that all stages share.
        sources = dict(zip(*(trained["labeller"][n] for n in ("sources", "columns")), strict=True))
        arc_filter = Filter(trained["filter"]) if "filter" in trained else None
        return SparseParser(model, self.settings.decoder, sources, arc_filter)


RECIPE = SparsePerceptronRecipe
