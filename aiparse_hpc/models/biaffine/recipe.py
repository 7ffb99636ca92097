"""Dependency parsing by biaffine scores for all arcs."""

from typing import TYPE_CHECKING

from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.biaffine.settings import BiaffineSettings
from aiparse_hpc.neural.recipe import NeuralParsingRecipe

if TYPE_CHECKING:
    from aiparse_hpc.neural.network import Lesson
    from aiparse_hpc.neural.parser import TreeHead


class BiaffineRecipe(NeuralParsingRecipe[BiaffineSettings]):
    schema = BiaffineSettings
    remedy = "train a model with tags=joint"

    def tree_lesson(self, treebanks: Treebanks, old: Arrays) -> "Lesson":
        from aiparse_hpc.models.biaffine.head import arc_lesson

        return arc_lesson(treebanks, old)

    def tree_head(self, model: Arrays) -> "TreeHead":
        from aiparse_hpc.models.biaffine.head import BiaffineHead

        return BiaffineHead(self.settings, model)


RECIPE = BiaffineRecipe
