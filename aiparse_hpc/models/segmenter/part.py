"""The segmenter as a part of a pipeline."""

from aiparse_hpc.corpus.spacing import NO_SPACE, Surface
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.segmenting import Segmenter, SegmentingPart
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.parallel.world import World


class SegmenterPart(SegmentingPart):
    def check(self, treebanks: Treebanks) -> None:
        surface = Surface.of(treebanks.train)
        texts = map(surface.spaces_in_text, range(len(treebanks.train)))
        has_text = any(spaces is not None for spaces in texts)
        if not has_text and not any(NO_SPACE in cell for cell in surface.misc.values):
            raise InputError(
                "tokens=predicted learns from the original text, but the treebank has neither "
                "`# text` lines that match its tokens nor SpaceAfter=No in MISC. Name CoNLL-U of "
                "the same language that has either in data.segmented, or set tokens=gold"
            )

    def stage(self, world: World, treebanks: Treebanks) -> Stage:
        from aiparse_hpc.models.segmenter.stage import SegmenterStage

        return SegmenterStage(world, treebanks, self.settings)

    def segmenter(self, model: Arrays) -> Segmenter:
        from aiparse_hpc.learning.stored_tables import unpack
        from aiparse_hpc.models.segmenter.knowledge import Knowledge
        from aiparse_hpc.models.segmenter.predictor import DOUBT, LearntSegmenter

        doubt = int(model.get("doubt", DOUBT))
        return LearntSegmenter(unpack(model), Knowledge(model), self.settings, doubt)


PART = SegmenterPart
