"""A trained sparse perceptron parser on new text."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus
from aiparse_hpc.features.atoms import encode
from aiparse_hpc.interfaces.annotator import ArcScorer
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.stored_tables import unpack
from aiparse_hpc.models.sparse_perceptron.filter import Filter
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, NO_TREES, ArcGraph, trees_of
from aiparse_hpc.models.sparse_perceptron.linear_parser import LinearParser
from aiparse_hpc.parallel.world import World


class SparseParser(ArcScorer):
    completes_trees = True

    def __init__(
        self, model: Arrays, decoder: str, sources: dict[str, str], arc_filter: Filter | None
    ) -> None:
        self._model, self._parser = model, LinearParser.of(model, unpack(model))
        self._sources, self._filter = sources, arc_filter
        self.requires = tuple(dict.fromkeys(sources.values()))
        self.decoder = model["decoder"][0] if decoder == "auto" else decoder
        self.several_roots = self._parser.several_roots
        self.is_arc_factored = self._parser.is_arc_factored

    def __call__(self, corpus: Corpus) -> Corpus:
        if corpus.heads is None:
            graph = self._graph(corpus)
        else:
            given = trees_of(corpus.heads, -1)
            graph = self._graph(corpus, given).with_gold(given)
        return replace(corpus, heads=self._parse(graph))

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        return next(self.all_arc_scores(corpus.select([sentence])))

    def all_arc_scores(self, corpus: Corpus) -> Iterator[np.ndarray]:
        """No one arc decides a second-order part. Such a model gives what the whole tree gains if
        the child alone moves to that head, from `corpus.heads` or else from the best tree."""
        graph, heads = self._graph(corpus), corpus.heads
        if not self.is_arc_factored:
            if heads is None:
                heads = self._parse(graph)
            elif np.any(heads == NO_HEAD):
                heads = np.asarray(self(corpus).heads)
            graph = graph.with_gold(trees_of(heads, -1))
        return (scores / UNIT for scores in self._parser.arc_scores(graph))

    def heaviest_features(self, top: int) -> list[tuple[str, float]]:
        """The names and weights of the features that most favour an arc; the model holds 100."""
        names, weights = self._model["heaviest_names"], self._model["heaviest_weights"]
        return list(zip(names[:top], weights[:top].tolist(), strict=True))

    def _graph(self, corpus: Corpus, given: np.ndarray = NO_TREES) -> ArcGraph:
        text = encode(corpus, self._sources)
        return self._filter.prune(text, World(), given) if self._filter else ArcGraph.complete(text)

    def _parse(self, graph: ArcGraph) -> np.ndarray:
        sentences = np.arange(len(graph.text.offsets) - 1)
        return self._parser.parse(graph, sentences, self.decoder)[:, HEAD].copy()
