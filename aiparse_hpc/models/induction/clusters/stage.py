"""The `clusters` model: one class per word, by the exchange algorithm with a spelling model."""

import math
from functools import partial

import numpy as np

from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.clusters import exchange
from aiparse_hpc.models.induction.clusters.graph import (
    Pairs,
    class_bigrams,
    count_pairs,
    saturated,
    word_graph,
)
from aiparse_hpc.models.induction.clusters.regrouping import PASSES, regrouped
from aiparse_hpc.models.induction.clusters.settings import ClusterSettings
from aiparse_hpc.models.induction.clusters.voting import vote
from aiparse_hpc.models.induction.handover import hard_model, word_classes_of
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.restarts import Restart, Restarts
from aiparse_hpc.models.induction.text.sampling import sampled
from aiparse_hpc.parallel.world import World

SPELLING = Templates(("suffix", "coarse_shape", "capital", "digit"), affix_lengths=(1, 2))
# The first sweep takes in the vocabulary by instalments, each this much larger than the last.
_GROWTH = 1.5
# A sweep pauses after about so many contexts times classes, which take a few seconds.
_WORK_PER_PAUSE = 1 << 30
# Until the classes have formed, plain sweeps gain more than regrouping does.
_SWEEPS_BEFORE_REGROUPING = 2


class Clusters(Restarts[Restart]):
    """After another model, words begin in their most frequent class."""

    divisible = False
    reads_text = False

    def __init__(self, world: World, task: InductionTask, settings: ClusterSettings) -> None:
        super().__init__(world, task, settings)
        classes, start = task.classes, task.start
        self._votes = settings.vote and settings.restarts > 1
        self.splits = math.ceil(settings.regroup * classes)
        self.given = world.broadcast(word_classes_of(start) if start else None)
        own = count_pairs(world, sampled(task.text, settings.max_tokens))
        # Only the ranks that have a restart need all the bigrams.
        parts = world.send_each(dict.fromkeys(range(min(settings.restarts, world.size)), own))
        attributes = Attributes.of_types(SPELLING, task.text.words, world).ids
        if not self.numbers:
            return
        pairs = Pairs(*map(np.concatenate, zip(*parts.values(), strict=True)))
        del own, parts
        self._pairs = pairs
        self.graph = word_graph(World(), saturated(pairs, settings.saturation), attributes)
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
                model |= self.model_of(agreed)
        return model

    def model_of(self, word_classes: np.ndarray) -> Arrays:
        counts = class_bigrams(self._pairs, np.append(word_classes, np.int32(self.task.classes)))
        return hard_model(word_classes, counts[:, :-1])


class _Exchange(Restart):
    _clustering: exchange.Clustering
    _visited: int  # The visits that the iteration in progress has made.

    def __init__(self, owner: Clusters, number: int) -> None:
        self._owner, self._size = owner, owner.task.classes
        self._random = partial(owner.task.random, "clusters", number)
        word_classes = owner.given
        if word_classes is None:
            order = exchange.noisy_order(owner.graph, self._random(0))
            word_classes = exchange.founded(order, self._size)
        self.restore({"word_classes": word_classes})

    def advance(self, iteration: int) -> tuple[float, int]:
        owner, current, random = self._owner, self._clustering, self._random(iteration + 1)
        if owner.splits and iteration >= _SWEEPS_BEFORE_REGROUPING:
            trial = regrouped(owner.graph, owner.terms, current.classes, owner.splits, random)
            if exchange.loss(trial, owner.terms) < self.loss():
                self._clustering = trial
            return self.loss(), PASSES
        order = exchange.noisy_order(owner.graph, random)
        is_first = iteration == 0 and owner.given is None
        instalments = exchange.instalments(len(order), self._size, _GROWTH) if is_first else []
        self._visit(np.concatenate([*(np.tile(order[:n], 2) for n in instalments), order]))
        return self.loss(), 1

    def _visit(self, words: np.ndarray) -> None:
        """Move each word in turn. Until the vocabulary's last round, none enters the last class."""
        graph, size = self._owner.graph, self._size
        sweep = partial(exchange.sweep, graph, self._owner.terms, self._clustering)
        neighbours = np.diff(graph.left.offsets) + np.diff(graph.right.offsets)
        work = np.cumsum(np.minimum(neighbours, size)[words] + graph.spellings.shape[1]) * size
        stops = np.flatnonzero(np.diff(work // _WORK_PER_PAUSE, append=-1)) + 1
        last_round = len(words) - len(graph.frequency)
        for stop in stops[stops > self._visited].tolist():
            sweep(words[self._visited : min(stop, last_round)], size - 1)
            sweep(words[max(self._visited, last_round) : stop], size)
            self._visited = stop % len(words)
            if self._visited:
                self._owner.breathe()

    def loss(self) -> float:
        return exchange.loss(self._clustering, self._owner.terms)

    def model(self) -> Arrays:
        return self._owner.model_of(self._clustering.classes[:-1])

    def state(self) -> Arrays:
        return {"word_classes": self._clustering.classes[:-1], "visited": np.array(self._visited)}

    def restore(self, state: Arrays) -> None:
        self._visited = int(state.get("visited", 0))
        classes = np.append(state["word_classes"], np.int32(self._size))
        self._clustering = exchange.count(self._owner.graph, classes)
