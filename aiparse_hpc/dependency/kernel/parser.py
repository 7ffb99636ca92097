"""A trained kernel-perceptron parser."""

from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vector_files import column_vectors
from aiparse_hpc.corpus.vectors import TokenVectors, Vectors
from aiparse_hpc.dependency.kernel.arcs import arc_vectors
from aiparse_hpc.dependency.kernel.encoder import Encoder
from aiparse_hpc.dependency.kernel.layout import LONGEST_SENTENCE
from aiparse_hpc.dependency.kernel.models import (
    BATCH_TOKENS,
    DualModel,
    PrimalModel,
    arcs_of,
    batches,
    parse,
)
from aiparse_hpc.dependency.kernel.scoring import Scorer
from aiparse_hpc.dependency.kernel.settings import LearningSettings
from aiparse_hpc.dependency.kernel.tokens import Tokens, make_tokens, tag_columns
from aiparse_hpc.dependency.labeller import Labeller
from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.world import World
from aiparse_hpc.stage import Arrays, Predictor


class KernelParser(Predictor):
    # Parsing is slow beside reading, so small blocks share a short file among the ranks.
    block_characters = 1 << 16

    def __init__(self, settings: LearningSettings, model: Arrays, labeller: Labeller | None) -> None:
        self._arrays, self._labeller = model, labeller
        names = model["tags/names"].tolist()
        self._encoder = Encoder(settings, int(model["dimensions"]), names, model["tags/values"])
        self._layout = self._encoder.layout()
        chosen = settings.decoder
        self._projective = bool(model["projective"]) if chosen == "auto" else chosen == "eisner"
        vector = ["vector"] * bool(model["reads_column"])
        labelled = labeller.columns if labeller else ()
        self.columns = tuple(dict.fromkeys(["form", *tag_columns(names), *labelled, *vector]))

    @cached_property
    def _training(self) -> Tokens:
        parts = (self._arrays[f"training/{n}"] for n in ("offsets", "rows", "vectors", "tags"))
        return make_tokens(*parts, self._encoder.tag_values)  # type: ignore[call-arg]

    @cached_property
    def _model(self) -> DualModel | PrimalModel:
        if self._encoder.is_primal:
            return PrimalModel(self._layout, self._encoder.order, self._arrays)
        scorer = Scorer(self._encoder.function(), self._layout, self._training, World())
        return DualModel(scorer, self._arrays)

    @cached_property
    def _lexicon(self) -> Vectors:
        if "lexicon/words" not in self._arrays:
            raise InputError(
                "this model was trained on token-based vectors, so its input needs them in an "
                "11th column; `aiparse enrich --token` adds it"
            )
        return Vectors(self._arrays["lexicon/words"].tolist(), self._arrays["lexicon/vectors"])

    def predict(self, corpus: Corpus) -> Arrays:
        runs = batches(np.arange(len(corpus)), corpus.lengths, BATCH_TOKENS)
        heads = parse(self._model, self._tokens(corpus), runs, self._projective)
        labels = {"deprel": self._labeller.label(corpus, heads)} if self._labeller else {}
        return {"head": heads} | labels

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        """[head, child], with the root at 0. What is no arc, column 0 and the diagonal, holds 0."""
        (flat,) = self._model.scores(self._tokens(corpus), [np.array([sentence])])
        matrix = flat.reshape(corpus.lengths[sentence] + 1, -1)
        np.fill_diagonal(matrix, 0)
        return matrix

    def hypothesis_vectors(self, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[hypothesis, column]: the chosen rows of `hypotheses/*`, written out, untransformed."""
        return arc_vectors(self._layout, self._training, arcs_of(self._arrays)[which])

    def _tokens(self, corpus: Corpus) -> Tokens:
        if (longest := corpus.lengths.max()) > LONGEST_SENTENCE:
            raise InputError(f"a sentence of {longest:,} words; the limit is {LONGEST_SENTENCE:,}")
        return self._encoder.tokens(corpus, self._vectors(corpus))

    def _vectors(self, corpus: Corpus) -> TokenVectors:
        column = corpus.columns.get("vector") if "vector" in self.columns else None
        if column is None or column.is_missing:
            return self._lexicon.by_type(corpus["form"])
        forms = corpus["form"]
        return column_vectors(
            column, self._encoder.dimensions, lambda t: f"the word {forms.values[forms.ids[t]]!r}"
        )
