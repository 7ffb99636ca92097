"""Dependency parsing as sequence labelling, with a BiLSTM."""

from importlib.util import find_spec

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.errors import InputError
from aiparse_hpc.features.atoms import sources_for
from aiparse_hpc.interfaces.parsing import (
    BY_TAGS_ALONE,
    TREEBANK_COLUMNS,
    ParsingRecipe,
    ParsingSettings,
    TreebankSettings,
)
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.settings import Paths
from aiparse_hpc.interfaces.stage import Arrays, Predictor, Stage
from aiparse_hpc.interfaces.vectors import find_vectors, without_vectors
from aiparse_hpc.models.dep2label.settings import REMEDY, LearningSettings
from aiparse_hpc.parallel.world import World

NAME = "dep2label"


class LabellingDataSettings(TreebankSettings):
    vectors: Paths | None = None
    """Pretrained word vectors, which stay fixed and join the embeddings: tab-separated, word2vec
    text or GloVe. By default those of the treebank's 11th column, if it has one."""


class Dep2LabelSettings(LearningSettings, ParsingSettings):
    data: LabellingDataSettings


class Dep2LabelRecipe(ParsingRecipe[Dep2LabelSettings]):
    schema = Dep2LabelSettings
    prediction_keys = (*ParsingRecipe.prediction_keys, "device", "precision")
    machine_keys = (*ParsingRecipe.machine_keys, "device")
    remedy = REMEDY

    def __init__(self, settings: Dep2LabelSettings) -> None:
        super().__init__(settings)
        # The vectors of new text's words. They can be many, so they stay on the root.
        self._lexicon: Arrays = {}

    def read(self) -> Data:
        self._require_torch()
        if self.settings.device != "cpu":
            from aiparse_hpc.models.dep2label.network import placement

            placement(self.settings)  # Refuses a GPU that is not there.
        data = self.settings.data
        sources = self.read_treebanks([*TREEBANK_COLUMNS, *["vector"] * (not data.vectors)])
        train = sources["data.train"].corpus
        if self.settings.encoding == "tag-relative" and not self.tag_column(train):
            raise InputError("the encoding tag-relative needs tags, but data.train has none")
        how = BY_TAGS_ALONE * bool(self.tag_column(train))
        self.checked_profile(
            sources, self._all_sources(train), "form" not in self.settings.columns, how
        )
        result: Data = {key: without_vectors(source.corpus) for key, source in sources.items()}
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

    def _sources(self, train: Corpus, *more: str) -> dict[str, str]:
        tag = self.tag_column(train)
        names = [tag if name == "tag" else name for name in (*self.settings.columns, *more)]
        return sources_for(train, filter(None, dict.fromkeys(names)), tag)

    def _all_sources(self, train: Corpus) -> dict[str, str]:
        """The columns that are embedded, and the one whose tags the links name."""
        return self._sources(train, *["tag"] * (self.settings.encoding == "tag-relative"))

    def stages(self) -> list[StagePlan]:
        return [StagePlan(NAME, self._build, limits=("epochs",))]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.dep2label.description import describe
        from aiparse_hpc.models.dep2label.stage import LabellingStage

        settings, train = self.settings, data["data.train"]
        vectors = data["data.vectors"].vectors if "data.vectors" in data else {}
        banks = {k: (data[k], vectors.get(k)) for k in ("data.train", "data.dev") if k in data}
        columns, tags = list(self._sources(train).values()), self.tag_column(train)
        arrays, classes = world.on_root(
            lambda: describe(settings, train, columns, tags, vectors.get("data.train"))
        )
        arrays |= profile_of(train, self._all_sources(train)) | self._lexicon
        return LabellingStage(
            world,
            settings,
            arrays,
            classes,
            banks["data.train"],
            banks.get("data.dev"),
            settings.seed,
        )

    def predictor(self, trained: Trained) -> Predictor:
        self._require_torch()
        from aiparse_hpc.models.dep2label.predictor import LabelParser

        if not trained[NAME]["epoch"]:
            raise InputError("this checkpoint holds no parser yet; let the run go on")
        check = self.input_check(trained[NAME], "vocabulary/form")
        return LabelParser(self.settings, trained[NAME], check)
