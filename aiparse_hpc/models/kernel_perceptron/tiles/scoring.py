"""Scoring sentences against hypothesis vectors, with the tiles dealt out to ranks and threads.

A tile's float32 scores are the same wherever they are computed, and tiles are added as integers.
So the result depends neither on the number of workers nor on the sentences scored alongside.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.errors import InputError
from aiparse_hpc.models.kernel_perceptron.arcs.layout import Function, Layout
from aiparse_hpc.models.kernel_perceptron.arcs.norms import largest_norms
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens
from aiparse_hpc.models.kernel_perceptron.tiles.batch import Strip, make_strip
from aiparse_hpc.models.kernel_perceptron.tiles.factored import add_factored
from aiparse_hpc.models.kernel_perceptron.tiles.power_sums import (
    PowerTile,
    add_powers,
    make_power_tile,
)
from aiparse_hpc.models.kernel_perceptron.tiles.tile import TILE, Tile, make_tile, ring_for
from aiparse_hpc.parallel.sharding import even_bounds
from aiparse_hpc.parallel.world import World

# Leaves float32 room for the weighted sum over a tile.
_LARGEST_KERNEL_VALUE = 1e34


def thread_count() -> int:
    wanted = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(int(wanted), 1) if wanted.isdecimal() else 1


class Scorer:
    """Scores sentences against arcs of the `training` corpus."""

    def __init__(self, function: Function, layout: Layout, training: Tokens, world: World) -> None:
        self.function, self.layout, self.training, self._world = function, layout, training, world
        self._largest_norm = largest_norms(layout, training).max()
        self._threads = thread_count()
        self._pool = ThreadPoolExecutor(self._threads) if self._threads > 1 else None
        self._longest = self._turn = 0
        self.tiles: list[tuple[Tile, PowerTile | None]] = []

    def bounds(self, tokens: Tokens) -> np.ndarray:
        """For each sentence, a bound on its kernel values (Cauchy-Schwarz)."""
        function = self.function
        with np.errstate(over="ignore"):
            norms = largest_norms(self.layout, tokens)
            products = np.sqrt(norms * self._largest_norm) ** function.order
            bounds = (products + abs(function.bias)) ** max(len(function.degree), 1)
        if bounds.max() > _LARGEST_KERNEL_VALUE:
            raise InputError(
                f"kernel values could reach {bounds.max():.0e}, too much for float32. Lower "
                "kernel.degree, set vectors.normalise, or replace rl or l by tl in the pattern"
            )
        return np.ones_like(bounds) if function.gaussian else bounds

    def strip(self, tokens: Tokens, sentences: np.ndarray, largest_scores: np.ndarray) -> Strip:
        scales = np.ldexp(1.0, 60 - np.frexp(largest_scores)[1])
        strip = make_strip(self.function, self.layout, tokens, sentences, scales)
        if (longest := int(strip.lengths.max())) > self._longest:
            self._longest = longest
            self.tiles = [self._make_tiles() for _ in range(self._threads)]
        if self.function.order == 1:  # The smaller the rings, the more of them stays in the cache.
            self.tiles = [(tile._replace(ring=ring_for(longest)), None) for tile, _ in self.tiles]
        return strip

    def _make_tiles(self) -> tuple[Tile, PowerTile | None]:
        if self.function.order == 1:
            return make_tile(self.layout, self.training, self._longest), None
        return make_tile(self.layout, self.training, 0), make_power_tile(self.layout, self._longest)

    def score(
        self, strip: Strip, arcs: np.ndarray, weights: np.ndarray, known: np.ndarray | None = None
    ) -> np.ndarray:
        """The strip's flat scores. One rank may bring `known` scores, to which they are added."""
        world, threads = self._world, self._threads
        # Start where the last call ended, so that the odd tiles go to each worker in turn.
        workers, turn = world.size * threads, self._turn
        self._turn += -(-len(arcs) // TILE)

        def work(thread: int) -> np.ndarray:
            sums = np.zeros(strip.arcs[-1], np.int64)
            # A rank's tiles do not depend on its threads, of which each may have another number.
            share = ((world.rank - turn) % world.size + world.size * thread, workers)
            task = (self.function, self.layout, self.training, arcs, weights, share, strip)
            tile, power_tile = self.tiles[thread]
            if power_tile is None:
                add_factored(*task, (0, len(strip.sentences)), tile, sums)
            else:
                add_powers(*task, (0, len(strip.sentences)), power_tile, sums)
            return sums

        others = [self._pool.submit(work, t) for t in range(1, threads)] if self._pool else []
        sums = work(0)
        for other in others:
            sums += other.result()
        if known is not None:
            _add_known(known, strip.arcs, strip.scales, sums)
        scores = self._sum_over_ranks(sums)
        _unscale(scores, strip.arcs, strip.scales)
        return scores

    def _sum_over_ranks(self, sums: np.ndarray) -> np.ndarray:
        """Each rank adds up one slice; the slices come back as float32, in half the bytes."""
        world = self._world
        if world.size == 1:
            return sums.astype(np.float32)
        counts = np.diff(even_bounds(len(sums), world.size))
        slices = np.empty((world.size, counts[world.rank]), np.int64)
        world.exchange(sums, counts, slices.ravel(), np.full(world.size, slices.shape[1]))
        return world.concatenate(slices.sum(axis=0).astype(np.float32), counts)


@inner
def _add_known(known: np.ndarray, starts: np.ndarray, scales: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(scales)):
        for arc in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            sums[arc] += np.int64(known[arc] * scales[i])


@inner
def _unscale(scores: np.ndarray, starts: np.ndarray, scales: np.ndarray) -> None:
    for i in range(len(scales)):
        unit = 1 / scales[i]
        for arc in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            scores[arc] *= unit
