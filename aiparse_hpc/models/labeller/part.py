"""The labeller as a part of a pipeline."""

from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import LabellerSettings, Part, Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.parallel.world import World


class LabellerPart(Part[LabellerSettings]):
    def stage(self, world: World, treebanks: Treebanks) -> Stage:
        from aiparse_hpc.models.labeller.stage import LabellerStage

        return LabellerStage(world, treebanks, self.settings)

    def annotator(self, model: Arrays) -> Annotator:
        from aiparse_hpc.models.labeller.stage import Labeller

        return Labeller(model)


PART = LabellerPart
