"""Dependency parsing as sequence labelling."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.encodings.names import POINTERS
from aiparse_hpc.models.dep2label.settings import Dep2LabelSettings
from aiparse_hpc.neural.recipe import NeuralParsingRecipe

if TYPE_CHECKING:
    from aiparse_hpc.neural.network import Lesson
    from aiparse_hpc.neural.parser import TreeHead


class Dep2LabelRecipe(NeuralParsingRecipe[Dep2LabelSettings]):
    schema = Dep2LabelSettings
    remedy = "train a model with columns=[form], and an encoding other than tag-relative"

    def columns(self) -> Sequence[str]:
        """Those that are embedded, and the one whose tags the links name unless it learns those."""
        needs_tags = self.settings.encoding == "tag-relative" and self.settings.tags != "joint"
        return [*super().columns(), *["tag"] * needs_tags]

    def read_treebanks(self) -> dict[str, Source]:
        sources, encoding = super().read_treebanks(), self.settings.encoding
        train = sources["data.train"].corpus
        if encoding == "tag-relative" and not self.tag_column(train):
            raise InputError("the encoding tag-relative needs tags, but data.train has none")
        if encoding not in ("auto", *POINTERS) and np.any(train.heads == NO_HEAD):
            raise InputError(
                f"the encoding {encoding} spells out whole trees, but data.train lacks some heads; "
                "set encoding=auto"
            )
        return sources

    def tree_lesson(self, treebanks: Treebanks, old: Arrays) -> "Lesson":
        from aiparse_hpc.models.dep2label.description import label_lesson

        tags = self.tag_column(treebanks.train)
        has_tags = self.settings.encoding == "tag-relative" or tags in self.embedded(treebanks)
        return label_lesson(self.settings, treebanks, tags if has_tags else None, old)

    def tree_head(self, model: Arrays) -> "TreeHead":
        from aiparse_hpc.models.dep2label.head import LabelHead

        return LabelHead(self.settings, model)


RECIPE = Dep2LabelRecipe
