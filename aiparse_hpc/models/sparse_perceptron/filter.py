"""The first model of the cascade. It scores all arcs cheaply and keeps a few heads for each word.

It learns by head selection, which ranks the runners-up better than training on trees does.
"""

from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.features.atoms import HashedCorpus, encode
from aiparse_hpc.features.templates import usable
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import (
    PerceptronStage,
    Schedule,
    batch_for,
    bits_for,
    mean_of,
    unpack,
)
from aiparse_hpc.models.sparse_perceptron.feature_sets import FILTERS
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, ArcGraph, trees_of
from aiparse_hpc.models.sparse_perceptron.linear_parser import LinearParser
from aiparse_hpc.models.sparse_perceptron.settings import SparsePerceptronSettings
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.roots import has_several_roots

# A template has two weights, and a first update moves each by about one unit.
_MARGIN_PER_TEMPLATE = 2 * UNIT


class Filter:
    """A trained filter. New text is pruned by the mean of its folds' models."""

    def __init__(self, model: Arrays) -> None:
        self._model, table, folds = model, unpack(model), int(model["folds"])
        self._by_fold = [LinearParser.of(model, one) for one in table.reshape(folds, -1)]
        self._mean = LinearParser.of(model, mean_of(table, folds))

    def prune(self, text: HashedCorpus, world: World, is_training: bool = False) -> ArcGraph:
        """A training sentence goes to the model that never saw it, so its errors are realistic."""
        return _prune(self._model, self._by_fold if is_training else [self._mean], text, world)


def _prune(
    model: Arrays, parsers: list[LinearParser], text: HashedCorpus, world: World
) -> ArcGraph:
    """Sentence s is pruned by `parsers[s % len(parsers)]`."""
    graph, most, gap = ArcGraph.complete(text), int(model["candidates"]), int(model["gap"])
    mine = my_sentences(world, graph.costs(list(model["templates"])))
    folds = np.repeat(mine % len(parsers), graph.lengths(mine))
    kept = np.empty((len(folds), most), np.int32)
    for fold, parser in enumerate(parsers):
        sentences = mine[mine % len(parsers) == fold]
        kept[folds == fold] = parser.prune(graph, sentences, most, gap)
    return ArcGraph.pruned(text, join_shares(world, kept))


class FilterStage(PerceptronStage):
    criterion = "heads_kept"

    def __init__(
        self, world: World, settings: SparsePerceptronSettings, treebanks: Treebanks
    ) -> None:
        train, dev, sources = treebanks.train, treebanks.dev, treebanks.sources
        ours, templates = settings.filter, usable(FILTERS[settings.order].split(","), sources)
        self._train = _gold_graph(train, sources)
        self._dev = _gold_graph(dev, sources) if dev else None
        # Each fold's model sees only part of a batch, so batches are twice the usual size.
        batch, bits = 2 * batch_for(len(train)), bits_for(train.tokens, at_200k=20)
        schedule = Schedule(ours.epochs, treebanks.seed, batch=batch, bits=bits, prune=0.5)
        costs = self._train.costs(templates)
        super().__init__(world, schedule, costs, train.tokens, folds=ours.folds)
        self._margin = _MARGIN_PER_TEMPLATE * len(templates)
        self._description = {
            "templates": strings(templates),
            "by_length": np.array(1),
            "several_roots": np.array(has_several_roots(train), np.uint8),
            "folds": np.array(ours.folds),
            "candidates": np.array(ours.candidates),
            "gap": np.array(round(ours.gap * self._margin)),
        }
        self._parser = LinearParser.of(self._description, mean_of(self.table, ours.folds))

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        parser = replace(self._parser, table=table)
        return parser.mistakes(self._train, sentences, "each-word", self._margin)

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        parsers = [replace(self._parser, table=table)]
        kept = _prune(self._description, parsers, self._dev.text, self.world).candidates
        return {
            self.criterion: 100 * float(np.mean(np.any(self._dev.gold[:, HEAD] == kept.T, axis=0))),
            "candidates": float(np.mean((kept >= 0).sum(1))),
        }

    def model(self) -> Arrays:
        return super().model() | self._description


def _gold_graph(corpus: Corpus, sources: dict[str, str]) -> ArcGraph:
    return ArcGraph.complete(encode(corpus, sources)).with_gold(trees_of(np.asarray(corpus.heads)))
