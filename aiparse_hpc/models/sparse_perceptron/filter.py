"""The first model of the cascade. It scores all arcs cheaply and keeps a few heads for each word.

It learns by head selection, which ranks the runners-up better than training on trees does.
"""

from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.features.atoms import HashedCorpus, encode
from aiparse_hpc.features.templates import usable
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
from aiparse_hpc.models.sparse_perceptron.linear_parser import Graph, Level
from aiparse_hpc.models.sparse_perceptron.settings import LearningSettings
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.roots import has_several_roots

_MARGIN_PER_TEMPLATE = 2 * UNIT


def _costs(text: HashedCorpus) -> np.ndarray:
    lengths = np.diff(text.offsets)
    return lengths * (lengths + 8)


class Filter:
    def __init__(self, model: Arrays) -> None:
        self._folds = int(model["folds"])
        self._tables = unpack(model)
        self._level = Level.of(model, mean_of(self._tables, self._folds))
        self._limits = int(model["candidates"]), int(model["gap"])

    def prune(self, text: HashedCorpus, world: World) -> Graph:
        mine = my_sentences(world, _costs(text))
        kept = self._level.prune(Graph.complete(text), mine, *self._limits)
        return Graph.pruned(text, join_shares(world, kept))

    def prune_training(self, text: HashedCorpus, world: World) -> Graph:
        """Each sentence goes to a model that never saw it, so its errors are as on new text."""
        graph, mine = Graph.complete(text), my_sentences(world, _costs(text))
        folds = np.repeat(mine % self._folds, graph.lengths(mine))
        kept = np.empty((len(folds), self._limits[0]), np.int32)
        for fold, table in enumerate(self._tables.reshape(self._folds, -1)):
            unseen = mine[mine % self._folds == fold]
            kept[folds == fold] = replace(self._level, table=table).prune(
                graph, unseen, *self._limits
            )
        return Graph.pruned(text, join_shares(world, kept))


class FilterStage(PerceptronStage):
    criterion = "heads_kept"

    def __init__(
        self,
        world: World,
        settings: LearningSettings,
        train: Corpus,
        dev: Corpus | None,
        sources: dict[str, str],
        seed: int,
    ) -> None:
        assert train.heads is not None
        ours, templates = settings.filter, usable(FILTERS[settings.order].split(","), sources)
        self._train = Graph.complete(encode(train, sources))
        self._dev = dev and (Graph.complete(encode(dev, sources)), dev.heads)
        self._gold = np.stack([train.heads, np.zeros_like(train.heads)], 1)
        schedule = Schedule(
            ours.epochs, seed, 2 * batch_for(len(train)), bits_for(train.tokens, 20), prune=0.5
        )
        super().__init__(world, schedule, _costs(self._train.text), train.tokens, folds=ours.folds)
        self._margin = _MARGIN_PER_TEMPLATE * len(templates)
        self._limits = ours.candidates, round(ours.gap * self._margin)
        self._description = {
            "templates": strings(templates),
            "by_length": np.array(1),
            "several_roots": np.array(has_several_roots(train), np.uint8),
            "folds": np.array(ours.folds),
            "candidates": np.array(self._limits[0]),
            "gap": np.array(self._limits[1]),
        }
        self._level = Level.of(self._description, mean_of(self.table, ours.folds))

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        level = replace(self._level, table=table)
        return level.mistakes(self._train, sentences, "each-word", self._gold, self._margin)

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        graph, heads = self._dev
        mine = my_sentences(self.world, _costs(graph.text))
        kept = replace(self._level, table=table).prune(graph, mine, *self._limits)
        kept = join_shares(self.world, kept)
        return {
            self.criterion: 100 * float(np.mean(np.any(heads == kept.T, axis=0))),
            "candidates": float(np.mean((kept >= 0).sum(1))),
        }

    def model(self) -> Arrays:
        return super().model() | self._description
