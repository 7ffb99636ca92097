"""The supervised tagger alone: LEMMA, UPOS, XPOS and FEATS from the words."""

from typing import Literal

from pydantic import Field

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.profile import InputCheck, require_words
from aiparse_hpc.features.atoms import sources_for
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Stage
from aiparse_hpc.interfaces.tagging import TaggerSettings
from aiparse_hpc.models.tagger.part import TaggerPart
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.treebanks import AnnotatingSettings, TreebankRecipe
from aiparse_hpc.settings import AnyCase, OneOrMore


class TaggerRun(AnnotatingSettings):
    columns: OneOrMore[AnyCase[Literal["upos", "xpos", "feats", "lemma"]]] = Field(
        ["upos", "xpos", "feats", "lemma"]
    )
    """The columns to learn, where the corpus fills them."""
    tagger: TaggerSettings = Field(default_factory=TaggerSettings)


class TaggerRecipe(TreebankRecipe[TaggerRun]):
    schema = TaggerRun

    def read(self) -> Data:
        sources = self.read_splits([*dict.fromkeys(["form", "upos", "xpos", *self._columns()])])
        train = sources["data.train"]
        if self.settings.check_input:
            train.check(require_words)
        TaggerPart(self.settings.tagger).check(self._treebanks(train.corpus, None))
        return {key: source.corpus for key, source in sources.items()}

    def _columns(self) -> list[str]:
        return [
            n for n in dict.fromkeys(self.settings.columns) if n in self.settings.tagger.columns
        ]

    def _treebanks(self, train: Corpus, dev: Corpus | None) -> Treebanks:
        columns = self._columns()
        sources = sources_for(
            train, columns, train.filled(*(n for n in columns if n.endswith("pos")))
        )
        return self.as_treebanks(train, dev, sources)

    def own_stages(self) -> list[StagePlan]:
        return [StagePlan("tagger", self._build, limits=("tagger.epochs",))]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        treebanks = self._treebanks(*self.corpora(world, data, trained))
        return TaggerPart(self.settings.tagger).stage(world, treebanks, is_last=True)

    def annotator(self, trained: Trained) -> Annotator:
        return TaggerPart(self.settings.tagger).annotator(trained["tagger"])

    def input_check(self, trained: Trained) -> InputCheck:
        return InputCheck(trained["tagger"], self.settings.check_input)


RECIPE = TaggerRecipe
