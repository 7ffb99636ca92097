"""Training the parser proper, on the arcs that the filter leaves."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, strings
from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.features.atoms import columns_of, encode
from aiparse_hpc.features.templates import subset, usable
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.epochs import weights_of
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule, batch_for, bits_for
from aiparse_hpc.learning.stored_tables import bits_of
from aiparse_hpc.models.sparse_perceptron.feature_names import FeatureNames
from aiparse_hpc.models.sparse_perceptron.feature_sets import STANDARD, original_templates
from aiparse_hpc.models.sparse_perceptron.filter import Filter
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, LABEL, ArcGraph, trees_of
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
# How firmly a stored model's weights are held; see `PerceptronStage.start_from`.
_STRENGTH = 1000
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
        self.world, self._filter = world, arc_filter
        earlier = treebanks.init.get(settings.model, {})
        self._take(train)
        self._dev = dev and (dev, self._graph_of(dev, is_training=False))
        self._decoder = choose_decoder(settings.decoder, train)
        if earlier and settings.decoder == "auto" and earlier["decoder"][0] == "mst":
            self._decoder = "mst"
        templates = usable(_templates(settings), sources, earlier.get("templates", ()))
        schedule, costs = _schedule(settings, treebanks), self._train.costs(templates)
        # Past the last slot lie the labels' weights, one window for each side.
        super().__init__(world, schedule, costs, train.tokens, overhang=2 * WINDOW)
        several_roots = has_several_roots(train) or bool(earlier.get("several_roots"))
        self._description = profile_of(train, sources) | {
            "by_length": np.array(int(not settings.is_original)),
            "decoder": strings([self._decoder]),
            "several_roots": np.array(several_roots, np.uint8),
        }
        self._describe(templates)
        if earlier:
            self.start_from(earlier, _STRENGTH)
        self._label_of, self._labels = self._choose_labels(
            train["deprel"], treebanks.is_partial, bool(earlier)
        )
        self._inherited = np.flatnonzero(self.table) if settings.is_original else None
        self._mark_gold()

    def _graph_of(self, corpus: Corpus, is_training: bool) -> ArcGraph:
        text = encode(corpus, self._treebanks.sources)
        if not self._filter:
            return ArcGraph.complete(text)
        return self._filter.prune(text, self.world, is_training=is_training)

    def _take(self, train: Corpus) -> None:
        self._treebanks, gold = replace(self._treebanks, train=train), np.asarray(train.heads)
        self._train = self._graph_of(train, is_training=True).with_gold(trees_of(gold, -1))

    def _mark_gold(self) -> None:
        self._train.gold[:, LABEL] = self._treebanks.train["deprel"].lookup(self._label_of)
        self._supported = self._gold_slots() if self._settings.is_original else None

    def read(self, train: Corpus) -> np.ndarray:
        self._take(train)
        self._mark_gold()
        return self._train.costs(self._templates)

    def _describe(self, templates: list[str]) -> None:
        self._templates, self._description["templates"] = templates, strings(templates)
        self._parser = LinearParser.of(self._description, self.table)

    def _choose_labels(
        self, relations: Column, is_partial: bool, goes_on: bool
    ) -> tuple[dict[str, int], list[str]]:
        """Each relation's label, and the labels' names.

        The most frequent relations have a label each, and the others share the last. If the model
        goes on from another, a relation has the label which that one most often gives its arcs.
        """
        counts = np.bincount(relations.ids)
        order = np.argsort(-counts, stable=True)
        labels = np.minimum(np.argsort(order), WINDOW - 1)
        if goes_on and not self._parser.is_arc_factored:
            mine = my_sentences(self.world, self._train.costs(self._templates))
            trees = join_shares(self.world, self._parser.parse(self._train, mine, self._decoder))
            votes = np.zeros((len(counts), WINDOW), int)
            np.add.at(votes, (relations.ids, trees[:, LABEL]), 1)
            labels = votes.argmax(1)
        if is_partial and MISSING in relations.values:
            labels[relations.values.index(MISSING)] = -1
        names = {labels[k]: relations.values[k] for k in order[::-1]}
        listed = [*(names.get(label, "other") for label in range(WINDOW - 1)), "other"]
        return dict(zip(relations.values, labels.tolist(), strict=True)), listed

    def _gold_slots(self) -> np.ndarray:
        """Which slots some gold arc uses. The original gives weights to these alone."""
        parser, supported = self._parser, np.zeros(len(self.table), bool)
        supported[self._inherited] = True
        pieces = 1 + self._treebanks.train.tokens // _TOKENS_AT_ONCE
        for sentences in np.array_split(np.arange(len(self._treebanks.train)), pieces):
            parts = parser.gold_parts(self._train, sentences)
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
        own = self._labeller(parsed.select(mine))["deprel"]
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

    def restore(self, model: Arrays, state: Arrays) -> None:
        super().restore(model, state)
        # A checkpoint of an earlier release goes on with the templates that it began with.
        self._describe(list(self.world.broadcast(model.get("templates"))))


def _templates(settings: SparsePerceptronSettings) -> list[str]:
    if settings.is_original:
        return original_templates(settings.features)
    return STANDARD[settings.order]


def _schedule(settings: SparsePerceptronSettings, treebanks: Treebanks) -> Schedule:
    train, earlier = treebanks.train, treebanks.init.get(settings.model)
    bits = bits_for(train.tokens, at_200k=24 if settings.is_original else 22) + settings.spare_bits
    return Schedule(
        epochs=settings.epochs,
        seed=treebanks.seed,
        batch=settings.batch or batch_for(len(train)),
        bits=bits_of(earlier) if earlier else settings.bits or bits,
        damping=settings.damping,
        averaging=_AVERAGING[settings.averaging],
        prune=settings.prune,
        weights=weights_of(train),
        blocks=treebanks.blocks,
    )
