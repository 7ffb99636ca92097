"""The `clusters` model: one class per word, by the exchange algorithm with a spelling model."""

import math
from functools import partial

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.clusters.exchange import (
    Counts,
    Tables,
    count,
    loss,
    sweep,
    text_of,
)
from aiparse_hpc.models.induction.clusters.regrouping import PASSES, regrouped
from aiparse_hpc.models.induction.clusters.voting import vote
from aiparse_hpc.models.induction.handover import hard_model, word_classes_of
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.models.induction.settings import ClusterSettings
from aiparse_hpc.parallel.world import World

_SPELLING = Templates(("suffix", "coarse_shape", "capital", "digit"), affix_lengths=(1, 2))
# The first sweep takes in the vocabulary by instalments, each this much larger than the last.
_GROWTH = 1.5
_SWEEPS_BEFORE_REGROUPING = 2


class Clusters(Restarts):
    """With a `start`, which the root holds, words begin in their most frequent class."""

    divisible = False

    def __init__(
        self,
        world: World,
        corpus: Corpus,
        classes: int,
        seed: int,
        settings: ClusterSettings,
        start: Arrays,
    ) -> None:
        super().__init__(world, corpus, classes, seed, settings)
        self._votes = settings.vote and settings.restarts > 1
        self.splits = math.ceil(settings.regroup * classes)
        self.given = world.broadcast(word_classes_of(start, corpus, classes) if start else None)
        if not self.numbers:
            return
        attributes = Attributes.of_types(_SPELLING, corpus["form"].values).ids
        self.text = text_of(corpus, attributes, settings.saturation)
        self.tables = Tables.of(self.text, classes, settings.spelling)
        for number in self.numbers:
            self.restarts[number] = _Exchange(self, number)

    def parameters(self) -> Arrays:
        model = super().parameters()
        if self._votes:
            state = self.state()
            if self.world.is_root:
                ranked = np.argsort(model["restart_losses"], stable=True)
                runs = [state[f"{number}/word_classes"] for number in ranked]
                agreed = vote(runs, np.sqrt(self.text.frequency), self.classes)
                model |= hard_model(self.corpus, agreed, self.classes)
        return model


class _Exchange(Restart):
    _classes: np.ndarray
    _counts: Counts

    def __init__(self, owner: Clusters, number: int) -> None:
        self._owner, self._number = owner, number
        word_classes = owner.given
        if word_classes is None:
            # Frequent words found the classes, and all others wait in the last.
            word_classes = np.full(len(owner.text.frequency), owner.classes - 1, np.int32)
            founders = self._order(self._random(0))[: owner.classes - 1]
            word_classes[founders] = np.arange(len(founders))
        self.restore({"word_classes": word_classes})

    def _random(self, iteration: int) -> np.random.Generator:
        return self._owner.random("clusters", self._number, iteration)

    def _order(self, random: np.random.Generator) -> np.ndarray:
        """By frequency, roughly: the noise is what makes restarts differ."""
        frequency = self._owner.text.frequency
        return np.argsort(-frequency * random.uniform(1, 3, len(frequency)))

    def advance(self, iteration: int) -> tuple[float, int]:
        owner, random = self._owner, self._random(iteration + 1)
        if owner.splits and iteration >= _SWEEPS_BEFORE_REGROUPING:
            self._regroup(random)
            return self.loss(), PASSES
        order = self._order(random)
        state = (owner.text, self._counts, owner.tables, self._classes)
        if iteration == 0 and owner.given is None:
            words = 2 * owner.classes
            while words < len(order):
                sweep(*state, np.tile(order[:words], 2), owner.classes - 1)
                words = int(words * _GROWTH)
        sweep(*state, order, owner.classes)
        return self.loss(), 1

    def _regroup(self, random: np.random.Generator) -> None:
        owner, order = self._owner, partial(self._order, random)
        classes = regrouped(owner.text, owner.tables, self._classes, owner.splits, random, order)
        counts = count(owner.text, classes)
        if loss(counts, owner.tables) < self.loss():
            self._classes, self._counts = classes, counts

    def loss(self) -> float:
        return loss(self._counts, self._owner.tables)

    def model(self) -> Arrays:
        return hard_model(self._owner.corpus, self._classes[:-1], self._owner.classes)

    def state(self) -> Arrays:
        return {"word_classes": self._classes[:-1]}

    def restore(self, state: Arrays) -> None:
        self._classes = np.append(state["word_classes"], np.int32(self._owner.classes))
        self._counts = count(self._owner.text, self._classes)
