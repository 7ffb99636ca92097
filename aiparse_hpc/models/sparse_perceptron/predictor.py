"""A trained sparse perceptron parser on new text."""

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.profile import InputCheck
from aiparse_hpc.features.atoms import encode
from aiparse_hpc.interfaces.stage import Arrays, Predictor
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import unpack
from aiparse_hpc.models.labeller.stage import Labeller
from aiparse_hpc.models.sparse_perceptron.decoding.parts import HEAD
from aiparse_hpc.models.sparse_perceptron.filter import Filter
from aiparse_hpc.models.sparse_perceptron.level import Graph, Level
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.limits import LONGEST_PARSED


class SparseParser(Predictor):
    block_characters = 1 << 20  # Each model's weights stay in the cache for a whole block.

    def __init__(
        self,
        model: Arrays,
        decoder: str,
        labeller: Labeller,
        arc_filter: Filter | None,
        tagger: Predictor | None,
        check: InputCheck,
    ) -> None:
        self._check = check
        self._model, self._level = model, Level.of(model, unpack(model))
        self._decoder = model["decoder"][0] if decoder == "auto" else decoder
        self._labeller, self._filter, self._tagger = labeller, arc_filter, tagger
        self.columns = tagger.columns if tagger else labeller.columns

    def predict(self, corpus: Corpus) -> Arrays:
        tags, graph = self._prepare(corpus)
        heads = self._level.parse(graph, np.arange(len(corpus)), self._decoder)[:, HEAD].copy()
        return tags | {"head": heads, "deprel": self._labeller.label(corpus, heads, graph.text)}

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        """`[head, child]`, with the root at 0, and minus infinity for the arcs not considered.

        Siblings and grandparents are left out, since no one arc decides their scores.
        """
        alone = corpus.select(np.arange(len(corpus)) == sentence)
        return self._level.arc_scores(self._prepare(alone)[1], 0) / UNIT

    def heaviest_features(self, top: int) -> list[tuple[str, float]]:
        """The names and weights of the features that most favour an arc; the model holds 100."""
        names, weights = self._model["heaviest_names"], self._model["heaviest_weights"]
        return list(zip(names[:top], weights[:top].tolist(), strict=True))

    def _prepare(self, corpus: Corpus) -> tuple[Arrays, Graph]:
        corpus.check_length(LONGEST_PARSED)
        self._check.verify(corpus, self.columns)
        corpus = self._check.as_trained(corpus)
        tags = self._tagger.predict(corpus) if self._tagger else {}
        corpus = corpus.with_columns(**{name: Column.of(values) for name, values in tags.items()})
        text = encode(corpus, self._labeller.sources)
        return tags, self._filter.prune(text, World()) if self._filter else Graph.complete(text)
