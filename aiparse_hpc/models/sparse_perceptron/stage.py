"""Training the parser proper, on the arcs that the filter leaves."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.features.atoms import columns_of, encode
from aiparse_hpc.features.templates import subset, usable
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule, batch_for, bits_for
from aiparse_hpc.models.sparse_perceptron.feature_names import FeatureNames
from aiparse_hpc.models.sparse_perceptron.feature_sets import STANDARD, original_templates
from aiparse_hpc.models.sparse_perceptron.filter import Filter
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, ArcGraph, trees_of
from aiparse_hpc.models.sparse_perceptron.linear_parser import LinearParser
from aiparse_hpc.models.sparse_perceptron.settings import SparsePerceptronSettings
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.structures.projectivity import choose_decoder
from aiparse_hpc.structures.roots import has_several_roots

# The default margin for each order. More templates make larger scores, which need a larger lead.
_MARGINS = {1: 90, 2: 300}
# The values of `Schedule.averaging`.
_AVERAGING = {"none": 0, "even": 1, "recent": 3}
# The gold trees' features are listed for so many words at a time, to bound the memory.
_TOKENS_AT_ONCE = 20_000


class ParserStage(PerceptronStage):
    criterion = "las"

    def __init__(
        self,
        world: World,
        settings: SparsePerceptronSettings,
        treebanks: Treebanks,
        labeller: Annotator,
        arc_filter: Filter | None,
    ) -> None:
        train, dev, sources = treebanks.train, treebanks.dev, treebanks.sources
        self._settings, self._labeller, self._treebanks = settings, labeller, treebanks

        def graph_of(corpus: Corpus) -> ArcGraph:
            text = encode(corpus, sources)
            if not arc_filter:
                return ArcGraph.complete(text)
            return arc_filter.prune(text, world, is_training=corpus is train)

        self._labels, labels = _coarse_labels(train["deprel"])
        self._train = graph_of(train).with_gold(trees_of(np.asarray(train.heads), labels))
        self._dev = dev and (dev, graph_of(dev))
        self._decoder = choose_decoder(settings.decoder, train)
        self._templates = _templates(settings, sources)
        schedule, costs = _schedule(settings, treebanks), self._train.costs(self._templates)
        # Past the last slot lie the labels' weights, one window for each side.
        super().__init__(world, schedule, costs, train.tokens, overhang=2 * WINDOW)
        self._description = profile_of(train, sources) | {
            "templates": strings(self._templates),
            "by_length": np.array(int(not settings.is_original)),
            "decoder": strings([self._decoder]),
            "several_roots": np.array(has_several_roots(train), np.uint8),
        }
        self._parser = LinearParser.of(self._description, self.table)
        self._supported = self._gold_slots() if settings.is_original else None

    def _gold_slots(self) -> np.ndarray:
        """Which slots some gold arc uses. The original gives weights to these alone."""
        parser, supported = self._parser, np.zeros(len(self.table), bool)
        pieces = 1 + self._treebanks.train.tokens // _TOKENS_AT_ONCE
        for sentences in np.array_split(np.arange(len(self._treebanks.train)), pieces):
            parts = parser.parts(self._train, sentences)
            supported[parser.updates(self._train, parts).updates >> 1] = True
        return supported

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        settings, features = self._settings, self._parser.features
        if settings.dropout:
            random = np.random.default_rng([self.schedule.seed, step, 1])
            features = subset(features, random.random(len(self._templates)) >= settings.dropout)
        margin = _MARGINS[settings.order] if settings.margin is None else settings.margin
        decoder = self._decoder if settings.objective == "tree" else "each-word"
        parser = replace(self._parser, table=table, features=features)
        updates, wrong = parser.mistakes(self._train, sentences, decoder, round(margin * UNIT))
        return updates if self._supported is None else updates[self._supported[updates >> 1]], wrong

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        (dev, graph), world = self._dev, self.world
        mine = my_sentences(world, graph.costs(self._templates))
        trees = replace(self._parser, table=table).parse(graph, mine, self._decoder)
        heads = join_shares(world, trees[:, HEAD].copy())
        parsed = replace(dev, heads=heads)
        own = self._labeller(parsed.select(np.isin(np.arange(len(dev)), mine)))["deprel"]
        parsed = parsed.with_columns(deprel=Column.join(world.gather_everywhere(own)))
        scores = attachment_scores(dev, parsed)
        return {name: scores[name] for name in ("uas", "las")}

    def model(self) -> Arrays:
        if not self.world.is_root:
            return {}
        parser = replace(self._parser, table=self.best)
        columns = columns_of(self._treebanks.train, self._treebanks.sources)
        names = FeatureNames(parser, self._templates, self._train, columns, self._labels)
        epochs = {"epochs": np.array(self.epochs_done)}
        return super().model() | self._description | names.heaviest() | epochs


def _templates(settings: SparsePerceptronSettings, sources: dict[str, str]) -> list[str]:
    if settings.is_original:
        return usable(original_templates(settings.features), sources)
    return usable(STANDARD[settings.order].split(","), sources)


def _schedule(settings: SparsePerceptronSettings, treebanks: Treebanks) -> Schedule:
    train = treebanks.train
    bits = bits_for(train.tokens, at_200k=24 if settings.is_original else 22)
    return Schedule(
        epochs=settings.epochs,
        seed=treebanks.seed,
        batch=settings.batch or batch_for(len(train)),
        bits=settings.bits or bits,
        damping=settings.damping,
        averaging=_AVERAGING[settings.averaging],
        prune=settings.prune,
    )


def _coarse_labels(relations: Column) -> tuple[list[str], np.ndarray]:
    """The most frequent relations and one for the rest, and each word's number among them."""
    order = np.argsort(-np.bincount(relations.ids), stable=True)
    numbers = np.minimum(np.argsort(order), WINDOW - 1).astype(np.int32)
    return [*(relations.values[k] for k in order[: WINDOW - 1]), "other"], numbers[relations.ids]
