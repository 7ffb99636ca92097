"""Training the grammar: count, prune, normalise, and tune the back-off weights."""

import logging
import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays, Record, Stage
from aiparse_hpc.models.charniak.going_on.counts import EarlierCounts, added
from aiparse_hpc.models.charniak.grammar import counts, smoothing, trigram
from aiparse_hpc.models.charniak.grammar.events import tree_events
from aiparse_hpc.models.charniak.grammar.inventory import Encoded
from aiparse_hpc.models.charniak.grammar.training_set import TrainingSet
from aiparse_hpc.models.charniak.grammar.variables import DISTRIBUTIONS
from aiparse_hpc.models.charniak.search.chart import count_transitions
from aiparse_hpc.models.charniak.settings import GrammarSettings
from aiparse_hpc.parallel.sharding import FIXED_ONE, balanced_bounds
from aiparse_hpc.parallel.world import World

log = logging.getLogger(__name__)

# Events are merged after so many nodes, which bounds the memory that counting takes.
_CHUNK_NODES = 1 << 19
_COUNT, _ESTIMATE, _TUNE = 0, 1, 1 + len(DISTRIBUTIONS)


class GrammarStage(Stage):
    """One step counts, one per distribution prunes and normalises, and the rest tune."""

    def __init__(
        self,
        world: World,
        train: TrainingSet,
        dev: Encoded | None,
        settings: GrammarSettings,
        with_trigram: bool,
        earlier: EarlierCounts | None,
    ) -> None:
        self._world, self._train, self._dev, self._settings = world, train, dev, settings
        self._inventory, self._with_trigram = train.inventory, with_trigram
        self._earlier = earlier
        self._first_weights = earlier.arrays["weights"] if earlier else smoothing.initial_weights()
        self._arrays: Arrays = {"weights": self._first_weights}
        # The merged events of the distributions that are not yet estimated.
        self._events: Arrays = {}
        self._done = 0
        self._steps = _TUNE + (settings.iterations if dev else 0)

    @property
    def finished(self) -> bool:
        return self._done >= self._steps

    @property
    def progress(self) -> float:
        # Tuning is quick, so it counts as a tenth of the work.
        return min(self._done, _TUNE) / _TUNE * 0.9 + self._done / self._steps * 0.1

    def step(self) -> Record | None:
        record = None
        if self._done == _COUNT:
            self._count()
        elif self._done < _TUNE:
            self._estimate(self._done - _ESTIMATE)
        else:
            record = self._tune()
        self._done += 1
        return record

    def _share(self, trees: Encoded) -> tuple[int, int]:
        bounds = balanced_bounds(np.diff(trees.offsets), self._world.size)
        return int(bounds[self._world.rank]), int(bounds[self._world.rank + 1])

    def _merged(self, parts: list[counts.EventCounts]) -> counts.EventCounts:
        own = counts.merge(parts) if len(parts) > 1 else parts[0]
        shares = self._world.gather_everywhere(own)
        return counts.merge(shares) if len(shares) > 1 else own

    def _count(self) -> None:
        trees, masses = self._train.trees, self._train.masses
        start, stop = self._share(trees)
        # A chunk's trees have one weight.
        changes = np.diff(masses) | np.diff(trees.offsets[:-1] // _CHUNK_NODES)
        cuts = [cut for cut in (np.flatnonzero(changes) + 1).tolist() if start < cut < stop]
        parts: list[list[counts.EventCounts]] = [[] for _ in DISTRIBUTIONS]
        for first, last in pairwise([start, *cuts, stop]):
            mass = masses[min(first, len(masses) - 1)]
            for number, events in enumerate(tree_events(self._inventory, trees, first, last)):
                used = events[:, : self._inventory.orders.levels[number] + 1]
                parts[number].append(counts.count_events(used, mass))
        for name, chunks in zip(DISTRIBUTIONS, parts, strict=True):
            self._events |= {f"{name}/{k}": v for k, v in self._merged(chunks)._asdict().items()}
        transitions = count_transitions(self._inventory, trees, masses, start, stop)
        self._arrays["transitions"] = self._world.sum(transitions)
        if self._earlier:
            self._earlier.add_transitions(self._arrays["transitions"])
        if self._with_trigram:
            self._count_trigrams(start, stop)

    def _count_trigrams(self, start: int, stop: int) -> None:
        offsets, boundary = self._train.corpus.offsets, len(self._inventory.vocabulary.words)
        words, offsets = self._train.trees.words, offsets[start : stop + 1]
        events = trigram.trigrams(words[offsets[0] : offsets[-1]], offsets - offsets[0], boundary)
        masses = np.repeat(self._train.masses[start:stop], np.diff(offsets) + 1)
        merged = self._merged([counts.count_events(events, masses)])
        if self._earlier:
            merged = counts.merge([self._earlier.trigrams(), merged])
        self._arrays |= trigram.estimate(merged, boundary + 1)

    def _estimate(self, number: int) -> None:
        name, orders = DISTRIBUTIONS[number], self._inventory.orders
        merged = counts.EventCounts(
            **{k: self._events.pop(f"{name}/{k}") for k in counts.EventCounts._fields}
        )
        parents = orders.parents[number, 1 : orders.levels[number] + 1]
        plain = counts.count_levels(merged, parents)
        first, levels, pruned = plain[0], counts.damp(plain, parents, self._settings.damping), 0
        if earlier := self._earlier:
            (first,) = added([earlier.first_level(number)], [first], parents[:1])
            levels = added(earlier.levels(number), levels, parents)
            pruned = len(earlier.arrays[f"{name}/values"])
        # For people to read, since damping makes the first level a poor summary of the treebank.
        self._arrays[f"{name}/first_counts"] = first.masses / counts.UNIT_MASS
        seen, keep = sum(len(level.values) for level in levels), self._settings.keep
        # The earlier model's contexts have been through pruning, so only the others lose a share.
        table = counts.prune(levels, parents, keep + (1 - keep) * pruned / seen)
        self._arrays |= {f"{name}/{field}": array for field, array in table.items()}
        events, kept = int(merged.counts.sum()), len(table["values"])
        log.info(f"distribution {name}: {events:,} events, {kept:,} of {seen:,} contexts kept")

    @cached_property
    def _held_out(self) -> tuple[smoothing.ContextTables, list[smoothing.DevEvents]]:
        assert self._dev
        tables = smoothing.build_tables(self._inventory, self._arrays)
        events = tree_events(self._inventory, self._dev, *self._share(self._dev))
        trace = smoothing.new_trace()
        return tables, [smoothing.look_up(tables, d, rows, trace) for d, rows in enumerate(events)]

    def _tune(self) -> Record:
        """The objective is the dev trees' bits per word, before this iteration's update."""
        assert self._dev
        tables, found = self._held_out
        tables = tables._replace(weights=self._arrays["weights"])
        sums, likelihood = smoothing.expectations(tables, found)
        total = self._world.sum(np.append(sums, likelihood))
        self._arrays["weights"] = smoothing.maximise(
            total[:-1].reshape(sums.shape), self._first_weights
        )
        return Record(-total[-1] / FIXED_ONE / math.log(2) / len(self._dev.words), 1)

    def model(self) -> Arrays:
        return self._inventory.arrays() | self._arrays

    def state(self) -> Arrays:
        return {"steps": np.array(self._done), **self._events}

    def restore(self, model: Arrays, state: Arrays) -> None:
        self._arrays, self._events = self._world.broadcast((model, dict(state)))
        self._done = int(self._events.pop("steps"))
