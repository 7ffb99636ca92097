"""A trained sparse perceptron parser on new text."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.features.atoms import encode
from aiparse_hpc.interfaces.annotator import ArcScorer
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import unpack
from aiparse_hpc.models.sparse_perceptron.filter import Filter
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, ArcGraph
from aiparse_hpc.models.sparse_perceptron.linear_parser import LinearParser
from aiparse_hpc.parallel.world import World


class SparseParser(ArcScorer):
    def __init__(
        self, model: Arrays, decoder: str, sources: dict[str, str], arc_filter: Filter | None
    ) -> None:
        self._model, self._parser = model, LinearParser.of(model, unpack(model))
        self._decoder = model["decoder"][0] if decoder == "auto" else decoder
        self._sources, self._filter = sources, arc_filter
        self.requires = tuple(sources.values())

    def __call__(self, corpus: Corpus) -> Corpus:
        trees = self._parser.parse(self._graph(corpus), np.arange(len(corpus)), self._decoder)
        return replace(corpus, heads=trees[:, HEAD].copy())

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        """`[head, child]`, with the root at 0, and minus infinity for the arcs not considered.

        Siblings and grandparents are left out, since no one arc decides their scores.
        """
        alone = corpus.select(np.arange(len(corpus)) == sentence)
        return self._parser.arc_scores(self._graph(alone), 0) / UNIT

    def heaviest_features(self, top: int) -> list[tuple[str, float]]:
        """The names and weights of the features that most favour an arc; the model holds 100."""
        names, weights = self._model["heaviest_names"], self._model["heaviest_weights"]
        return list(zip(names[:top], weights[:top].tolist(), strict=True))

    def _graph(self, corpus: Corpus) -> ArcGraph:
        text = encode(corpus, self._sources)
        return self._filter.prune(text, World()) if self._filter else ArcGraph.complete(text)
