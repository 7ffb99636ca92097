"""The tagger as a part of a pipeline. A model of the `chain` method is known by its `classes`."""

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import TAGS, Annotator
from aiparse_hpc.interfaces.part import Part, Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.interfaces.tagging import TaggerSettings
from aiparse_hpc.parallel.world import World


class TaggerPart(Part[TaggerSettings]):
    def check(self, treebanks: Treebanks) -> None:
        old, is_chain = treebanks.init.get("tagger"), self.settings.method == "chain"
        if not {*treebanks.sources.values()} & {*(old["columns"] if old else TAGS)}:
            raise InputError("the tagger has no tags to learn from, in the columns that are read")
        if old and ("classes" in old) != is_chain:
            raise InputError("tagger.method must stay as it is in the run that init names")
        if is_chain:
            from aiparse_hpc.models.tagger import chain

            chain.check(treebanks)

    def stage(self, world: World, treebanks: Treebanks, is_last: bool = False) -> Stage:
        if self.settings.method == "chain":
            from aiparse_hpc.models.tagger.chain import ChainStage

            return ChainStage(world, treebanks, self.settings)
        from aiparse_hpc.models.tagger.stage import TaggerStage

        return TaggerStage(world, treebanks, self.settings, is_last)

    def annotator(self, model: Arrays) -> Annotator:
        if "classes" in model:
            from aiparse_hpc.models.tagger.chain import ChainTagger

            return ChainTagger(model)
        from aiparse_hpc.models.tagger.predictor import Tagger

        return Tagger(model)

    def as_if_unseen(self, model: Arrays, train: Corpus) -> Corpus:
        if "classes" in model:
            from aiparse_hpc.models.tagger.chain import with_tags

            return with_tags(train, model, model["jackknifed"])
        from aiparse_hpc.models.tagger.predictor import Analyser

        analyser = Analyser(model)
        return analyser.annotated(analyser.recased(train)[0], model["jackknifed"])


PART = TaggerPart
