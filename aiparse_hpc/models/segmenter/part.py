"""The segmenter as a part of a pipeline."""

from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.segmenting import Segmenter, SegmentingPart
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.parallel.world import World


class SegmenterPart(SegmentingPart):
    def stage(self, world: World, treebanks: Treebanks) -> Stage:
        from aiparse_hpc.models.segmenter.stage import SegmenterStage

        return SegmenterStage(world, treebanks, self.settings)

    def segmenter(self, model: Arrays) -> Segmenter:
        from aiparse_hpc.models.segmenter.predictor import LearntSegmenter

        return LearntSegmenter(model, self.settings)


PART = SegmenterPart
