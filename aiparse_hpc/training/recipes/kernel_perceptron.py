"""The kernel-perceptron parser: its vectors, its labeller, then the parser itself."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import model_validator

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.vector_files import read_vectors, source_vectors
from aiparse_hpc.corpus.vectors import TokenVectors, Vectors, by_form
from aiparse_hpc.dependency.kernel.settings import LearningSettings
from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.world import World
from aiparse_hpc.stage import Arrays, Predictor, Stage
from aiparse_hpc.training.recipe import Data, StagePlan, Trained
from aiparse_hpc.training.recipes.parsing import (
    TREEBANK_COLUMNS,
    ParsingRecipe,
    ParsingSettings,
    TreebankSettings,
)
from aiparse_hpc.training.settings import Paths

log = logging.getLogger(__name__)

NAME = "kernel-perceptron"
_COMPUTED_DIMENSIONS = 32


class KernelDataSettings(TreebankSettings):
    vectors: Paths | None = None
    """Word vectors, type or token based: tab-separated, word2vec text or GloVe. By default those
    of the treebank's 11th column; without one, they are computed from its text."""


class KernelPerceptronSettings(LearningSettings, ParsingSettings):
    data: KernelDataSettings
    labels: bool = True
    """Also learn relation labels."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.budget.type != "none" and self.kernel.type == "linear":
            raise ValueError("a budget needs a kernel: a linear model has no hypothesis vectors")
        return self


@dataclass(frozen=True)
class _Embedded:
    """The vectors of each treebank's tokens, by the key that names the treebank."""

    vectors: dict[str, TokenVectors]
    computed: bool = False

    def fingerprint(self) -> str:
        # Computed vectors follow from the text, but round differently on another kind of CPU.
        return "computed" if self.computed else "; ".join(map(TokenVectors.fingerprint, self.vectors.values()))


class KernelPerceptronRecipe(ParsingRecipe[KernelPerceptronSettings]):
    schema = KernelPerceptronSettings
    prediction_keys = ("decoder",)

    def __init__(self, settings: KernelPerceptronSettings) -> None:
        super().__init__(settings)
        # What finds the vectors of new text. It can be large, so it stays on the root.
        self._lookup: Arrays = {}

    def read(self) -> Data:
        given = self.settings.data.vectors
        sources = self.read_treebanks([*TREEBANK_COLUMNS, *["vector"] * (not given)])
        train = sources["data.train"].corpus
        in_column = not given and not train["vector"].is_missing
        if given:
            lexicon, embedded = self._from_files(sources)
        elif in_column:
            lexicon, embedded = self._from_column(sources)
        else:
            lexicon, embedded = self._from_text(sources)
        self._lookup = {"reads_column": np.array(in_column or lexicon is None, np.uint8)}
        if lexicon:
            self._lookup["lexicon/words"] = strings(lexicon.words)
            self._lookup["lexicon/vectors"] = lexicon.values
        data: Data = {key: _without_vectors(source.corpus) for key, source in sources.items()}
        return data | {"data.vectors": embedded}

    def _from_files(self, sources: dict[str, Source]) -> tuple[Vectors | None, _Embedded]:
        paths, wanted = self.settings.data.vectors or [], self.settings.vectors.dimensions
        files = find_files(paths)
        vectors = read_vectors(files, self.settings.data.encoding, wanted)
        size = f"{len(vectors.words):,} rows of {vectors.values.shape[1]} numbers"
        forms = sources["data.train"].corpus["form"]
        if vectors.is_token_based(forms):
            log.info(f"data.vectors: token based, {size}")
            return None, _Embedded({k: _by_token(vectors, k, s) for k, s in sources.items()})
        share = vectors.coverage(forms)
        if not share:
            raise InputError(f"data.vectors: {files[0]} has no word of the training data")
        log.info(f"data.vectors: {size}, which cover {share:.1%} of the training tokens")
        return vectors, _by_type(vectors, sources)

    def _from_column(self, sources: dict[str, Source]) -> tuple[Vectors | None, _Embedded]:
        train = sources["data.train"]
        vectors = {"data.train": source_vectors(train, self.settings.vectors.dimensions)}
        dimensions = vectors["data.train"].values.shape[1]
        lexicon = by_form(train.corpus["form"], vectors["data.train"])
        kind = "type" if lexicon else "token"
        log.info(f"vectors: {kind} based, {dimensions} numbers in the 11th column")
        if dev := sources.get("data.dev"):
            if lexicon and dev.corpus["vector"].is_missing:
                vectors["data.dev"] = lexicon.by_type(dev.corpus["form"])
            else:
                vectors["data.dev"] = source_vectors(dev, dimensions)
        return lexicon, _Embedded(vectors)

    def _from_text(self, sources: dict[str, Source]) -> tuple[Vectors, _Embedded]:
        from aiparse_hpc.corpus.embedding import compute_vectors

        dimensions = self.settings.vectors.dimensions or _COMPUTED_DIMENSIONS
        vectors = compute_vectors(sources["data.train"].corpus, dimensions)
        log.info(f"vectors: {dimensions} numbers a word, computed from the training text")
        return vectors, replace(_by_type(vectors, sources), computed=True)

    def stages(self) -> list[StagePlan]:
        return [StagePlan(NAME, self._build, limits=("epochs", "patience"))]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.dependency.kernel.encoder import Encoder
        from aiparse_hpc.dependency.kernel.stage import KernelStage, Treebank

        settings = self.settings
        banks = {key: Treebank(data[key], v) for key, v in data["data.vectors"].vectors.items()}
        train, dev = banks["data.train"], banks.get("data.dev")
        encoder = Encoder.fit(settings, train.corpus, train.vectors.values.shape[1])
        projective = settings.decoder != "mst"
        return KernelStage(world, encoder, train, dev, projective, settings.seed, self._lookup)

    def predictor(self, trained: Trained) -> Predictor:
        from aiparse_hpc.dependency.kernel.parser import KernelParser
        from aiparse_hpc.dependency.labeller import Labeller

        if NAME not in trained:
            raise InputError("this checkpoint holds no parser yet; let the run go on")
        labeller = Labeller(trained["labeller"]) if "labeller" in trained else None
        return KernelParser(self.settings, trained[NAME], labeller)


def _without_vectors(corpus: Corpus) -> Corpus:
    return replace(corpus, columns={k: v for k, v in corpus.columns.items() if k != "vector"})


def _by_type(vectors: Vectors, sources: dict[str, Source]) -> _Embedded:
    return _Embedded({key: vectors.by_type(s.corpus["form"]) for key, s in sources.items()})


def _by_token(vectors: Vectors, key: str, source: Source) -> TokenVectors:
    if found := vectors.by_token(source.corpus["form"]):
        return found
    raise InputError(
        f"data.vectors repeats its words, so it is token based, but no run of its rows matches "
        f"the words of {key}. List a file for each treebank, or use `aiparse enrich --token`"
    )
