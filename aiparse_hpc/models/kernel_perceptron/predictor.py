"""A trained kernel-perceptron parser."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vectors.lookup import VectorLookup
from aiparse_hpc.interfaces.annotator import ArcScorer
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.kernel_perceptron.arcs.encoder import ArcEncoder
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable, make_tokens, tag_columns
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_vectors
from aiparse_hpc.models.kernel_perceptron.contextual import FrozenEncoder
from aiparse_hpc.models.kernel_perceptron.decoding import TreeShape, batches, parse
from aiparse_hpc.models.kernel_perceptron.dual import DualModel, arcs_of
from aiparse_hpc.models.kernel_perceptron.primal import PrimalModel
from aiparse_hpc.models.kernel_perceptron.settings import LearningSettings
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer
from aiparse_hpc.parallel.world import World


class KernelParser(ArcScorer):
    # Parsing is slow beside reading, so small blocks share a short file among the ranks.
    block_characters = 1 << 16

    def __init__(self, settings: LearningSettings, model: Arrays) -> None:
        self._arrays = model
        names = model["tags/names"].tolist()
        self._encoder = ArcEncoder(settings, int(model["dimensions"]), names, model["tags/values"])
        self._layout = self._encoder.layout()
        chosen = settings.decoder
        projective = bool(model["projective"]) if chosen == "auto" else chosen == "eisner"
        self._shape = TreeShape(projective, several_roots=bool(model.get("several_roots")))
        self.decoder = "eisner" if projective else "mst"
        self.several_roots = self._shape.several_roots
        self._lookup = (
            FrozenEncoder(model)
            if "encoder/name" in model
            else VectorLookup(model, self._encoder.dimensions)
        )
        self.requires = ("form", *tag_columns(names), *self._lookup.columns)

    @cached_property
    def _training(self) -> TokenTable:
        stored = {name.removeprefix("training/"): array for name, array in self._arrays.items()}
        return make_tokens(stored, self._encoder.tag_values)

    @cached_property
    def _model(self) -> DualModel | PrimalModel:
        if self._encoder.is_primal:
            return PrimalModel(self._layout, self._encoder.order, self._arrays)
        return DualModel(TileScorer(self._encoder.kernel(self._training), World()), self._arrays)

    def __call__(self, corpus: Corpus) -> Corpus:
        return replace(corpus, heads=parse(self.all_arc_scores(corpus), self._shape))

    def all_arc_scores(self, corpus: Corpus) -> Iterator[np.ndarray]:
        runs = batches(np.arange(len(corpus)), corpus.lengths)
        return self._model.scores(self._tokens(corpus), runs)

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        """[head, child], with the root at 0. What is no arc, column 0 and the diagonal, holds 0."""
        (matrix,) = self.all_arc_scores(corpus.select([sentence]))
        np.fill_diagonal(matrix, 0)
        return matrix

    def hypothesis_vectors(self, arcs: np.ndarray | None = None) -> np.ndarray:
        """[hypothesis, column], before any transform: the model's own, or those of other `arcs`.

        An arc is a row of (training sentence, head, child).
        """
        arcs = arcs_of(self._arrays) if arcs is None else arcs
        arcs, lengths = np.asarray(arcs), np.diff(self._arrays["training/offsets"])
        # The kernel does not check its indices.
        if (arcs < 0).any() or (arcs[:, 1:] > lengths[arcs[:, :1]]).any():
            raise IndexError("an arc lies outside its training sentence")
        return arc_vectors(self._layout, self._training, arcs)

    def _tokens(self, corpus: Corpus) -> TokenTable:
        return self._encoder.tokens(corpus, self._lookup.vectors(corpus))
