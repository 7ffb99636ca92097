"""A trained kernel-perceptron parser."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vectors.lookup import VectorLookup
from aiparse_hpc.interfaces.annotator import ArcScorer
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.kernel_perceptron.arcs.encoder import Encoder
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens, make_tokens, tag_columns
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_vectors
from aiparse_hpc.models.kernel_perceptron.decoding import Shape
from aiparse_hpc.models.kernel_perceptron.models import (
    BATCH_TOKENS,
    DualModel,
    PrimalModel,
    arcs_of,
    batches,
    parse,
)
from aiparse_hpc.models.kernel_perceptron.settings import LearningSettings
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import Scorer
from aiparse_hpc.parallel.world import World


class KernelParser(ArcScorer):
    # Parsing is slow beside reading, so small blocks share a short file among the ranks.
    block_characters = 1 << 16

    def __init__(self, settings: LearningSettings, model: Arrays) -> None:
        self._arrays = model
        names = model["tags/names"].tolist()
        self._encoder = Encoder(settings, int(model["dimensions"]), names, model["tags/values"])
        self._layout = self._encoder.layout()
        chosen = settings.decoder
        projective = bool(model["projective"]) if chosen == "auto" else chosen == "eisner"
        self._shape = Shape(projective, bool(model.get("several_roots")))
        self._lookup = VectorLookup(model, self._encoder.dimensions)
        self.requires = ("form", *tag_columns(names), *self._lookup.columns)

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

    def __call__(self, corpus: Corpus) -> Corpus:
        runs = batches(np.arange(len(corpus)), corpus.lengths, BATCH_TOKENS)
        return replace(corpus, heads=parse(self._model, self._tokens(corpus), runs, self._shape))

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        """[head, child], with the root at 0. What is no arc, column 0 and the diagonal, holds 0."""
        (flat,) = self._model.scores(self._tokens(corpus), [np.array([sentence])])
        matrix = flat.reshape(corpus.lengths[sentence] + 1, -1)
        np.fill_diagonal(matrix, 0)
        return matrix

    def hypothesis_vectors(self, arcs: np.ndarray | None = None) -> np.ndarray:
        """[hypothesis, column], before any transform: the model's own, or those of other `arcs`.

        An arc is a row of (training sentence, head, child).
        """
        arcs = arcs_of(self._arrays) if arcs is None else arcs
        return arc_vectors(self._layout, self._training, arcs)

    def _tokens(self, corpus: Corpus) -> Tokens:
        return self._encoder.tokens(corpus, self._lookup.vectors(corpus))
