"""The `clusters` model: one class per word, by the exchange algorithm with a spelling model."""

import math
from functools import partial

import numpy as np

from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.clusters import exchange
from aiparse_hpc.models.induction.clusters.regrouping import PASSES, regrouped
from aiparse_hpc.models.induction.clusters.settings import ClusterSettings
from aiparse_hpc.models.induction.clusters.voting import vote
from aiparse_hpc.models.induction.handover import hard_model, word_classes_of
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.parallel.world import World

_SPELLING = Templates(("suffix", "coarse_shape", "capital", "digit"), affix_lengths=(1, 2))
# The first sweep takes in the vocabulary by instalments, each this much larger than the last.
_GROWTH = 1.5
# Until the classes have formed, plain sweeps gain more than regrouping does.
_SWEEPS_BEFORE_REGROUPING = 2


class Clusters(Restarts):
    """After another model, words begin in their most frequent class."""

    divisible = False

    def __init__(self, world: World, task: InductionTask, settings: ClusterSettings) -> None:
        super().__init__(world, task, settings)
        corpus, classes, start = self.text.corpus, task.classes, task.start
        self._votes = settings.vote and settings.restarts > 1
        self.splits = math.ceil(settings.regroup * classes)
        self.given = world.broadcast(word_classes_of(start) if start else None)
        if not self.numbers:
            return
        attributes = Attributes.of_types(_SPELLING, corpus["form"].values).ids
        self.graph = exchange.word_graph(corpus, attributes, settings.saturation)
        self.terms = exchange.Terms.of(self.graph, classes, settings.spelling)
        for number in self.numbers:
            self.restarts[number] = _Exchange(self, number)

    def parameters(self) -> Arrays:
        model = super().parameters()
        if self._votes:
            state = self.state()
            if self.world.is_root:
                ranked = np.argsort(model["restart_losses"], stable=True)
                runs = [state[f"{number}/word_classes"] for number in ranked]
                agreed = vote(runs, np.sqrt(self.graph.frequency), self.task.classes)
                model |= hard_model(self.text, agreed, self.task.classes)
        return model


class _Exchange(Restart):
    _clustering: exchange.Clustering

    def __init__(self, owner: Clusters, number: int) -> None:
        self._owner, self._size = owner, owner.task.classes
        self._random = partial(owner.task.random, "clusters", number)
        word_classes = owner.given
        if word_classes is None:
            # Frequent words found the classes, and all others wait in the last.
            word_classes = np.full(len(owner.graph.frequency), self._size - 1, np.int32)
            founders = exchange.noisy_order(owner.graph, self._random(0))[: self._size - 1]
            word_classes[founders] = np.arange(len(founders))
        self.restore({"word_classes": word_classes})

    def advance(self, iteration: int) -> tuple[float, int]:
        owner, current, random = self._owner, self._clustering, self._random(iteration + 1)
        if owner.splits and iteration >= _SWEEPS_BEFORE_REGROUPING:
            trial = regrouped(owner.graph, owner.terms, current.classes, owner.splits, random)
            if exchange.loss(trial, owner.terms) < self.loss():
                self._clustering = trial
            return self.loss(), PASSES
        order = exchange.noisy_order(owner.graph, random)
        sweep = partial(exchange.sweep, owner.graph, owner.terms, current)
        if iteration == 0 and owner.given is None:
            words = 2 * self._size
            while words < len(order):
                sweep(np.tile(order[:words], 2), self._size - 1)
                words = int(words * _GROWTH)
        sweep(order, self._size)
        return self.loss(), 1

    def loss(self) -> float:
        return exchange.loss(self._clustering, self._owner.terms)

    def model(self) -> Arrays:
        return hard_model(self._owner.text, self._clustering.classes[:-1], self._size)

    def state(self) -> Arrays:
        return {"word_classes": self._clustering.classes[:-1]}

    def restore(self, state: Arrays) -> None:
        classes = np.append(state["word_classes"], np.int32(self._size))
        self._clustering = exchange.count(self._owner.graph, classes)
