"""The tagger as a part of a pipeline."""

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Part, TaggerSettings, Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.parallel.world import World

# Decoding is quadratic in the number of tags.
_MOST_TAGS = 1000


class TaggerPart(Part[TaggerSettings]):
    def check(self, treebanks: Treebanks) -> None:
        if "tag" not in treebanks.sources:
            raise InputError("the tagger has no tags to learn from, in the columns that are read")
        if (count := len(treebanks.train[treebanks.sources["tag"]].values)) > _MOST_TAGS:
            raise InputError(f"data.train has {count:,} tags; the tagger's limit is {_MOST_TAGS:,}")

    def stage(self, world: World, treebanks: Treebanks) -> Stage:
        from aiparse_hpc.models.tagger.stage import TaggerStage

        return TaggerStage(world, treebanks, self.settings)

    def annotator(self, model: Arrays) -> Annotator:
        from aiparse_hpc.models.tagger.stage import SupervisedTagger

        return SupervisedTagger(model)

    def as_if_unseen(self, model: Arrays, train: Corpus) -> Corpus:
        from aiparse_hpc.models.tagger.stage import with_tags

        return with_tags(train, model, model["jackknifed"])


PART = TaggerPart
