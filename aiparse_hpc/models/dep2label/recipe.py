"""Dependency parsing as sequence labelling, with a BiLSTM."""

from collections.abc import Sequence
from importlib.util import find_spec

from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.parsing import (
    ParsingRecipe,
)
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.interfaces.vectors import find_vectors
from aiparse_hpc.models.dep2label.settings import Dep2LabelSettings
from aiparse_hpc.parallel.world import World

NAME = "dep2label"


class Dep2LabelRecipe(ParsingRecipe[Dep2LabelSettings]):
    schema = Dep2LabelSettings
    prediction_keys = (*ParsingRecipe.prediction_keys, "device", "precision")
    machine_keys = (*ParsingRecipe.machine_keys, "device")
    remedy = "train a model with columns=[form], and an encoding other than tag-relative"
    vocabulary = "vocabulary/form"
    # The vectors of new text's words. They can be many, so only the root has them.
    _lexicon: Arrays | None = None

    def columns(self) -> Sequence[str]:
        """Those that are embedded, and the one whose tags the links name."""
        return [*self.settings.columns, *["tag"] * (self.settings.encoding == "tag-relative")]

    def read(self) -> Data:
        self._require_torch()
        if self.settings.device != "cpu":
            from aiparse_hpc.neural.devices import choose_placement

            # This refuses a GPU that is not there.
            choose_placement(self.settings.device, self.settings.precision)
        data = self.settings.data
        sources = self.read_treebanks()
        train = sources["data.train"].corpus
        if self.settings.encoding == "tag-relative" and not self.tag_column(train):
            raise InputError("the encoding tag-relative needs tags, but data.train has none")
        self.check_treebanks(sources, wordless="form" not in self.columns(), by_tags=True)
        result: Data = {key: source.corpus.without(["vector"]) for key, source in sources.items()}
        if data.vectors or not train["vector"].is_missing:
            found = find_vectors(sources, data.vectors, None, data.encoding)
            result["data.vectors"], self._lexicon = found
        return result

    def _require_torch(self) -> None:
        if not find_spec("torch"):
            raise InputError(
                f"{NAME} needs PyTorch, the `neural` extra. Install it with "
                "`pip install torch`, or with `pip install '.[neural]'` in the project's folder"
            )

    def own_stages(self) -> list[StagePlan]:
        return [StagePlan(NAME, self._build, limits=("epochs",))]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.dep2label.description import describe
        from aiparse_hpc.models.dep2label.stage import LabellingStage

        settings, treebanks = self.settings, self.treebanks(world, data, trained)
        train, tags = treebanks.train, self.tag_column(treebanks.train)
        vectors = data["data.vectors"].vectors if "data.vectors" in data else {}
        embedded = {"form", *(tags if name == "tag" else name for name in settings.columns)}
        columns = [name for name in treebanks.sources.values() if name in embedded]
        arrays, classes = world.on_root(
            lambda: describe(settings, train, columns, tags, vectors.get("data.train"))
        )
        arrays |= profile_of(train, treebanks.sources) | (self._lexicon or {})
        return LabellingStage(world, settings, arrays, classes, treebanks, vectors)

    def annotator(self, trained: Trained) -> Annotator:
        self._require_torch()
        from aiparse_hpc.models.dep2label.predictor import LabelParser

        return LabelParser(self.settings, self.parser_arrays(trained, "epoch"))


RECIPE = Dep2LabelRecipe
