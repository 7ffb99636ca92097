"""The kernel-perceptron parser: its vectors, its labeller, then the parser itself."""

from typing import Self

from pydantic import model_validator

from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError
from aiparse_hpc.features.atoms import sources_for
from aiparse_hpc.interfaces.parsing import (
    TREEBANK_COLUMNS,
    LabelledSettings,
    ParsingRecipe,
    TreebankSettings,
)
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.settings import Paths
from aiparse_hpc.interfaces.stage import Arrays, Predictor, Stage
from aiparse_hpc.interfaces.vectors import Embedded, find_vectors, without_vectors
from aiparse_hpc.models.kernel_perceptron.settings import REMEDY, LearningSettings
from aiparse_hpc.parallel.world import World

NAME = "kernel-perceptron"


class KernelDataSettings(TreebankSettings):
    vectors: Paths | None = None
    """Word vectors, type or token based: tab-separated, word2vec text or GloVe. By default those
    of the treebank's 11th column; without one, they are computed from its text."""


class KernelPerceptronSettings(LearningSettings, LabelledSettings):
    data: KernelDataSettings
    labels: bool = True
    """Also learn relation labels."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.budget.type != "none" and self.kernel.type == "linear":
            raise ValueError("a budget needs a kernel: a linear model has no hypothesis vectors")
        return self


class KernelPerceptronRecipe(ParsingRecipe[KernelPerceptronSettings]):
    schema = KernelPerceptronSettings
    remedy = REMEDY

    def __init__(self, settings: KernelPerceptronSettings) -> None:
        super().__init__(settings)
        # What checks new text and finds its vectors. It can be large, so it stays on the root.
        self._extras: Arrays = {}

    def read(self) -> Data:
        data, dimensions = self.settings.data, self.settings.vectors.dimensions
        sources = self.read_treebanks([*TREEBANK_COLUMNS, *["vector"] * (not data.vectors)])
        train = sources["data.train"].corpus
        columns = sources_for(train, self.settings.vectors.tags, self.tag_column(train))
        has_own_vectors = not data.vectors and not train["vector"].is_missing
        profile = self.checked_profile(sources, columns, wordless=has_own_vectors)
        embedded, lookup = find_vectors(sources, data.vectors, dimensions, data.encoding)
        self._refuse_excess(sources, embedded)
        self._extras = profile | lookup
        treebanks: Data = {key: without_vectors(source.corpus) for key, source in sources.items()}
        return treebanks | {"data.vectors": embedded}

    def _refuse_excess(self, sources: dict[str, Source], embedded: Embedded) -> None:
        """Too many weights, or kernel values too large, should show before anything is trained."""
        from aiparse_hpc.models.kernel_perceptron.arcs.encoder import Encoder
        from aiparse_hpc.models.kernel_perceptron.tiles.scoring import Scorer

        size = embedded.vectors["data.train"].values.shape[1]
        encoder = Encoder.fit(self.settings, sources["data.train"].corpus, size)
        tokens = [encoder.tokens(s.corpus, embedded.vectors[key]) for key, s in sources.items()]
        scorer = Scorer(encoder.function(), encoder.layout(), tokens[0], World())
        for own in tokens:
            scorer.bounds(own)

    def stages(self) -> list[StagePlan]:
        ours = self.settings
        labeller = [self.labeller_plan(ours.vectors.tags, ours.labeller.epochs)] * ours.labels
        return [*labeller, StagePlan(NAME, self._build, limits=("epochs", "patience"))]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.kernel_perceptron.arcs.encoder import Encoder
        from aiparse_hpc.models.kernel_perceptron.stage import KernelStage, Treebank
        from aiparse_hpc.models.labeller.stage import Labeller

        settings = self.settings
        banks = {key: Treebank(data[key], v) for key, v in data["data.vectors"].vectors.items()}
        train, dev = banks["data.train"], banks.get("data.dev")
        encoder = Encoder.fit(settings, train.corpus, train.vectors.values.shape[1])
        labeller = Labeller(trained["labeller"]) if trained.get("labeller") else None
        return KernelStage(world, encoder, train, dev, settings.seed, labeller, self._extras)

    def predictor(self, trained: Trained) -> Predictor:
        from aiparse_hpc.models.kernel_perceptron.predictor import KernelParser
        from aiparse_hpc.models.labeller.stage import Labeller

        if NAME not in trained:
            raise InputError("this checkpoint holds no parser yet; let the run go on")
        labeller = Labeller(trained["labeller"]) if "labeller" in trained else None
        check = self.input_check(trained[NAME], "training/words")
        return KernelParser(self.settings, trained[NAME], labeller, check)
