"""The first model of the cascade. It scores all arcs cheaply and keeps a few heads for each word.

It learns by head selection, which ranks the runners-up better than training on trees does.
"""

from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.features.atoms import encode
from aiparse_hpc.features.hashed_corpus import HashedCorpus
from aiparse_hpc.features.templates import usable
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.epochs import weights_of
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule, batch_for, bits_for
from aiparse_hpc.learning.stored_tables import mean_of, unpack
from aiparse_hpc.models.sparse_perceptron.feature_sets import FILTERS
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, NO_TREES, ArcGraph, trees_of
from aiparse_hpc.models.sparse_perceptron.linear_parser import LinearParser
from aiparse_hpc.models.sparse_perceptron.settings import SparsePerceptronSettings
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.roots import has_several_roots

# A template has two weights, and a first update moves each by about one unit.
_MARGIN_PER_TEMPLATE = 2 * UNIT
# How firmly a stored model's weights are held; see `PerceptronStage.start_from`.
_STRENGTH = 1000


class Filter:
    """A trained filter. New text is pruned by the mean of its folds' models."""

    def __init__(self, model: Arrays) -> None:
        self._model, table, folds = model, unpack(model), int(model["folds"])
        self._mean = LinearParser.of(model, mean_of(table, folds))
        self._by_fold = [replace(self._mean, table=one) for one in table.reshape(folds, -1)]

    def prune(
        self,
        text: HashedCorpus,
        world: World,
        given: np.ndarray = NO_TREES,
        is_training: bool = False,
    ) -> ArcGraph:
        """The guiding trees keep the arcs of the trees `given`, as far as projective ones can.

        A training sentence goes to the model that never saw it, so its errors are realistic.
        """
        parsers = self._by_fold if is_training else [self._mean]
        return _prune(self._model, parsers, ArcGraph.complete(text).with_gold(given), world)

    def with_guesses(self, treebanks: Treebanks, world: World) -> Corpus:
        """The training corpus, with the heads of its completed trees in a column."""
        train, heads = treebanks.train, np.asarray(treebanks.train.heads)
        text = encode(train, treebanks.sources)
        guide = self.prune(text, world, trees_of(heads), is_training=True).guide
        return train.with_columns(guessed_head=Column.numbers(np.where(heads < 0, guide, heads)))


def _prune(model: Arrays, parsers: list[LinearParser], graph: ArcGraph, world: World) -> ArcGraph:
    """Sentence s is pruned by `parsers[s % len(parsers)]`."""
    most, gap = int(model["candidates"]), int(model["gap"])
    mine = my_sentences(world, graph.costs(list(model["templates"])))
    folds = np.repeat(mine % len(parsers), graph.lengths(mine))
    kept = np.empty((len(folds), most), np.int32)
    for fold, parser in enumerate(parsers):
        sentences = mine[mine % len(parsers) == fold]
        kept[folds == fold] = parser.prune(graph, sentences, most, gap)
    return ArcGraph.pruned(graph.text, join_shares(world, kept))


class FilterStage(PerceptronStage):
    criterion, may_go_on = "heads_kept", False

    def __init__(
        self, world: World, settings: SparsePerceptronSettings, treebanks: Treebanks
    ) -> None:
        train, dev, sources = treebanks.train, treebanks.dev, treebanks.sources
        ours, earlier = settings.filter, treebanks.init.get("filter", {})
        templates = usable(FILTERS[settings.order], sources, earlier.get("templates", ()))
        self._sources, self._train = sources, _gold_graph(train, sources)
        self._dev = _gold_graph(dev, sources) if dev else None
        # Each fold's model sees only part of a batch, so batches are twice the usual size.
        batch, bits = 2 * batch_for(len(train)), bits_for(train.tokens, at_200k=20)
        start = mean_of(unpack(earlier), int(earlier["folds"])) if earlier else None
        bits = bits if start is None else len(start).bit_length() - 1
        schedule = Schedule(
            ours.epochs,
            treebanks.seed,
            batch,
            bits,
            prune=0.5,
            weights=weights_of(train),
            blocks=treebanks.blocks,
        )
        costs = self._train.costs(templates)
        super().__init__(world, schedule, costs, train.tokens, folds=ours.folds)
        if start is not None:
            self.start_from(start, _STRENGTH)
        self._settings = ours
        self._several_roots = has_several_roots(train) or bool(earlier.get("several_roots"))
        self._describe(templates)

    def _describe(self, templates: list[str]) -> None:
        self._margin = _MARGIN_PER_TEMPLATE * len(templates)
        self._description = {
            "templates": strings(templates),
            "by_length": np.array(1),
            "several_roots": np.array(self._several_roots, np.uint8),
            "folds": np.array(self.folds),
            "candidates": np.array(self._settings.candidates),
            "gap": np.array(round(self._settings.gap * self._margin)),
        }
        self._parser = LinearParser.of(self._description, mean_of(self.table, self.folds))

    def read(self, train: Corpus) -> np.ndarray:
        self._train = _gold_graph(train, self._sources)
        return self._train.costs(list(self._description["templates"]))

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        parser = replace(self._parser, table=table)
        return parser.mistakes(self._train, sentences, "each-word", self._margin)

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        parsers = [replace(self._parser, table=table)]
        graph = ArcGraph.complete(self._dev.text)
        kept = _prune(self._description, parsers, graph, self.world).candidates
        return {
            self.criterion: 100 * float(np.mean(np.any(self._dev.gold[:, HEAD] == kept.T, axis=0))),
            "candidates": float(np.mean((kept >= 0).sum(1))),
        }

    def model(self) -> Arrays:
        return super().model() | self._description

    def restore(self, model: Arrays, state: Arrays) -> None:
        super().restore(model, state)
        # A checkpoint of an earlier release goes on with the templates that it began with.
        self._describe(list(self.world.broadcast(model.get("templates"))))


def _gold_graph(corpus: Corpus, sources: dict[str, str]) -> ArcGraph:
    return ArcGraph.complete(encode(corpus, sources)).with_gold(trees_of(np.asarray(corpus.heads)))
