"""Training the parser proper, on the arcs that the filter leaves."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.features.atoms import encode
from aiparse_hpc.features.templates import subset, usable
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule, batch_for, bits_for
from aiparse_hpc.models.sparse_perceptron.decoding.parts import HEAD
from aiparse_hpc.models.sparse_perceptron.feature_names import heaviest_features
from aiparse_hpc.models.sparse_perceptron.feature_sets import STANDARD, original_templates
from aiparse_hpc.models.sparse_perceptron.filter import Filter
from aiparse_hpc.models.sparse_perceptron.linear_parser import Graph, Level
from aiparse_hpc.models.sparse_perceptron.settings import LearningSettings
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.structures.projectivity import choose_decoder
from aiparse_hpc.structures.roots import has_several_roots

_MARGINS = {1: 90, 2: 300}
_AVERAGING = {"none": 0, "even": 1, "recent": 3}


class ParserStage(PerceptronStage):
    criterion = "las"

    def __init__(
        self,
        world: World,
        settings: LearningSettings,
        treebanks: Treebanks,
        labeller: Annotator,
        arc_filter: Filter | None,
    ) -> None:
        train, dev, seed = treebanks.train, treebanks.dev, treebanks.seed
        self._sources = sources = treebanks.sources
        assert train.heads is not None
        self._settings, self._labeller, self._corpus = settings, labeller, train
        text = encode(train, sources)
        graph = arc_filter.prune_training(text, world) if arc_filter else Graph.complete(text)
        self._train = graph.including(train.heads)
        self._dev = None
        if dev:
            text = encode(dev, sources)
            self._dev = dev, arc_filter.prune(text, world) if arc_filter else Graph.complete(text)
        self._labels, labels = _coarse_labels(train["deprel"])
        self._gold = np.stack([train.heads, labels], 1)
        self._decoder = choose_decoder(settings.decoder, train)
        schedule, costs = _schedule(settings, train, seed), _costs(self._train, settings.order)
        super().__init__(world, schedule, costs, train.tokens, overhang=2 * WINDOW)
        self._description = profile_of(train, sources) | {
            "templates": strings(_templates(settings, sources)),
            "by_length": np.array(int(not settings.is_original)),
            "decoder": strings([self._decoder]),
            "several_roots": np.array(has_several_roots(train), np.uint8),
        }
        self._level = Level.of(self._description, self.table)
        self._supported = self._gold_slots() if settings.is_original else None

    def _gold_slots(self) -> np.ndarray:
        level, supported = self._level, np.zeros(len(self.table), bool)
        for sentences in np.array_split(
            np.arange(len(self._corpus)), 1 + len(self._gold) // 20_000
        ):
            parts = level.parts(self._train, sentences, self._gold)
            supported[level.updates(self._train, sentences, parts)[0] >> 1] = True
        return supported

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        settings, features = self._settings, self._level.features
        if settings.dropout:
            chances = np.random.default_rng([self.schedule.seed, step, 1]).random(
                len(features.pairs)
            )
            features = subset(features, chances >= settings.dropout)
        margin = _MARGINS[settings.order] if settings.margin is None else settings.margin
        search = self._decoder if settings.objective == "tree" else "each-word"
        updates, wrong = replace(self._level, table=table, features=features).mistakes(
            self._train, sentences, search, self._gold, round(margin * UNIT)
        )
        return updates if self._supported is None else updates[self._supported[updates >> 1]], wrong

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        (dev, graph), world = self._dev, self.world
        mine = my_sentences(world, _costs(graph, self._settings.order))
        trees = replace(self._level, table=table).parse(graph, mine, self._decoder)
        heads = join_shares(world, trees[:, HEAD].copy())
        parsed = replace(dev, heads=heads)
        own = self._labeller(parsed.select(np.isin(np.arange(len(dev)), mine)))["deprel"]
        parsed = parsed.with_columns(deprel=Column.join(world.gather_everywhere(own)))
        scores = attachment_scores(dev, parsed)
        return {name: scores[name] for name in ("uas", "las")}

    def model(self) -> Arrays:
        if not self.world.is_root:
            return {}
        names, weights = heaviest_features(
            replace(self._level, table=self.best),
            list(self._description["templates"]),
            self._train,
            self._gold,
            self._corpus,
            self._sources,
            self._labels,
        )
        heaviest = {"heaviest_names": strings(names), "heaviest_weights": weights}
        return (
            super().model() | self._description | heaviest | {"epochs": np.array(self.epochs_done)}
        )


def _templates(settings: LearningSettings, sources: dict[str, str]) -> list[str]:
    if settings.is_original:
        return usable(original_templates(settings.features), sources)
    return usable(STANDARD[settings.order].split(","), sources)


def _schedule(settings: LearningSettings, train: Corpus, seed: int) -> Schedule:
    bits = bits_for(train.tokens, 24 if settings.is_original else 22)
    return Schedule(
        epochs=settings.epochs,
        seed=seed,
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


def _costs(graph: Graph, order: int) -> np.ndarray:
    """Roughly the weights that each sentence looks up, by which ranks divide the work."""
    offsets, candidates = graph.text.offsets, graph.candidates
    lengths = np.diff(offsets)
    if not candidates.shape[1]:
        return lengths * (lengths + 1)
    options = (candidates >= 0).sum(1)
    work = 300 + 150 * options
    if order == 2:
        children, columns = np.nonzero(candidates > 0)
        heads = np.repeat(offsets[:-1], lengths)[children] + candidates[children, columns] - 1
        arcs = np.bincount(2 * heads + (heads < children), minlength=2 * len(options))
        steps = ((arcs + 2) * (arcs + 1) // 2).reshape(-1, 2).sum(1)
        work += steps * (30 + 10 * options) + 30 * options * arcs.reshape(-1, 2).sum(1)
    return np.add.reduceat(work, offsets[:-1])
