"""The sparse perceptron parser: a tagger if wanted, the labeller, the filter, then the parser."""

from collections.abc import Sequence

from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.parsing import ParsingRecipe
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Stage
from aiparse_hpc.models.sparse_perceptron.settings import SparsePerceptronSettings
from aiparse_hpc.parallel.world import World


class SparsePerceptronRecipe(ParsingRecipe[SparsePerceptronSettings]):
    schema = SparsePerceptronSettings

    def columns(self) -> Sequence[str]:
        ours = self.settings
        return [n for n in ours.columns if not ours.is_original or n in ("form", "upos", "xpos")]

    def own_stages(self) -> list[StagePlan]:
        arc_filter = [StagePlan("filter", self._build_filter)] * (not self.settings.is_original)
        return [*arc_filter, StagePlan(self.settings.model, self._build_parser, limits=("epochs",))]

    def _build_filter(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.sparse_perceptron.filter import FilterStage

        return FilterStage(world, self.settings, self.treebanks(world, data, trained))

    def _build_parser(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.sparse_perceptron.filter import Filter
        from aiparse_hpc.models.sparse_perceptron.stage import ParserStage

        treebanks = self.treebanks(world, data, trained)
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
