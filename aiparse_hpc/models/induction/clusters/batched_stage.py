"""The `clusters` model with `batches`: one clustering, whose words all the ranks share."""

import numpy as np

from aiparse_hpc.features.attributes import Attributes
from aiparse_hpc.interfaces.stage import Arrays, Record, Scores
from aiparse_hpc.models.induction.clusters import exchange, proposals
from aiparse_hpc.models.induction.clusters.graph import count_pairs, saturated, word_graph
from aiparse_hpc.models.induction.clusters.settings import ClusterSettings
from aiparse_hpc.models.induction.clusters.stage import SPELLING
from aiparse_hpc.models.induction.handover import hard_model, word_classes_of
from aiparse_hpc.models.induction.inducer import Inducer, InductionTask, has_converged
from aiparse_hpc.models.induction.text.sampling import sampled
from aiparse_hpc.parallel.sharding import join_shares
from aiparse_hpc.parallel.world import World

# The first iteration takes in the vocabulary by instalments, each this much larger than the last.
_GROWTH = 4.0
# Only the commonest spelling attributes count, since some scripts have as many endings as words.
_MOST_ATTRIBUTES = 4096


class BatchedClusters(Inducer):
    """A step is one batch. Words are dealt to the batches in turn, from the most frequent down."""

    def __init__(self, world: World, task: InductionTask, settings: ClusterSettings) -> None:
        super().__init__(world, task)
        self._settings, size = settings, task.classes
        pairs = count_pairs(world, sampled(task.text, settings.max_tokens))
        pairs = saturated(pairs, settings.saturation)
        self._graph = word_graph(world, pairs, _common_attributes(world, task.text.words))
        self._weights = proposals.Weights.of(self._graph, settings.spelling)
        self._order = order = exchange.noisy_order(self._graph, task.random("clusters"))
        # For each batch, where this rank's words stand in that order.
        is_mine, batches = order % world.size == world.rank, settings.batches
        self._places = [b + batches * np.flatnonzero(is_mine[b::batches]) for b in range(batches)]
        given = world.broadcast(word_classes_of(task.start) if task.start else None)
        instalments = exchange.instalments(len(order), size, _GROWTH)
        # How many words and classes each sweep takes in, before the first over all of both.
        self._opening = [
            (words, size - 1) for words in instalments if given is None for _ in range(2)
        ]
        self._count(exchange.founded(order, size) if given is None else given)
        self._curve: list[float] = []
        self._batch = 0  # Counted from the start of the iteration.

    def _count(self, word_classes: np.ndarray) -> None:
        own = exchange.count(self._graph, np.append(word_classes, np.int32(self.task.classes)))
        self._counts = proposals.Counts.of(own._replace(bigrams=self.world.sum(own.bigrams)))

    @property
    def finished(self) -> bool:
        settings, curve = self._settings, self._curve
        return len(curve) >= settings.iterations or has_converged(curve, settings.tolerance)

    @property
    def progress(self) -> float:
        part = self._batch / (len(self._sweeps()) * self._settings.batches)
        return (len(self._curve) + part) / self._settings.iterations

    def _sweeps(self) -> list[tuple[int, int]]:
        """Those of the present iteration."""
        return [*([] if self._curve else self._opening), (len(self._order), self.task.classes)]

    def improve(self) -> Record | None:
        sweeps, batches = self._sweeps(), self._settings.batches
        sweep, batch = divmod(self._batch, batches)
        words, allowed = sweeps[sweep]
        places = self._places[batch]
        self._move(self._order[places[places < words]], allowed)
        self._batch = (self._batch + 1) % (len(sweeps) * batches)
        if self._batch:
            return None
        self._curve.append(self._loss())
        return Record(objective=self._curve[-1], evaluations=1)

    def _move(self, mine: np.ndarray, allowed: int) -> None:
        world, graph, counts = self.world, self._graph, self._counts
        own = proposals.propose(graph, counts, self._weights, mine, allowed)
        moves = proposals.admitted(
            join_shares(world, own), graph.frequency, counts.clustering.tokens
        )
        first, stop = np.searchsorted(moves[:, 0] % world.size, [world.rank, world.rank + 1])
        contexts = proposals.contexts_of_moves(graph, counts, moves, first, stop)
        proposals.apply_moves(graph, counts, moves, join_shares(world, contexts))

    def _loss(self) -> float:
        return proposals.loss(self._counts.clustering, self._weights)

    def parameters(self) -> Arrays:
        if not self.world.is_root:
            return {}
        clustering = self._counts.clustering
        return hard_model(clustering.classes[:-1], clustering.bigrams[:, :-1]) | {
            "restart_losses": np.array([self._loss()]),
            "restart_curves": np.array([self._curve]),
        }

    def scores(self) -> Scores:
        return {"loss": self._loss()}

    def state(self) -> Arrays:
        return {"batch": np.array(self._batch)}

    def restore(self, model: Arrays, state: Arrays) -> None:
        saved = (model["word_classes"], model["restart_curves"], state["batch"]) if model else None
        word_classes, curves, batch = self.world.broadcast(saved)
        self._count(word_classes)
        self._curve, self._batch = curves[0].tolist(), int(batch)


def _common_attributes(world: World, words: list[str]) -> np.ndarray:
    """(words, templates), with -1 for none."""
    attributes = Attributes.of_types(SPELLING, words, world)
    common = np.argsort(-attributes.occurrences(), stable=True)[:_MOST_ATTRIBUTES]
    return attributes.renumbered(common, np.arange(len(common)))
