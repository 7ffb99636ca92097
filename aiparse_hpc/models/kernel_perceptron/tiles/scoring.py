"""Scoring sentences against hypothesis vectors, with the tiles dealt out to ranks and threads.

A tile's float32 scores are the same wherever they are computed, and tiles are added as integers.
So the result depends neither on the number of workers nor on the sentences scored alongside.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aiparse_hpc.errors import InputError
from aiparse_hpc.models.kernel_perceptron.arcs.layout import ArcKernel
from aiparse_hpc.models.kernel_perceptron.arcs.norms import largest_norms
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable
from aiparse_hpc.models.kernel_perceptron.tiles import power_sums
from aiparse_hpc.models.kernel_perceptron.tiles.batch import (
    TILE,
    SentenceBatch,
    TileJob,
    make_batch,
)
from aiparse_hpc.models.kernel_perceptron.tiles.factored import add_factored
from aiparse_hpc.models.kernel_perceptron.tiles.tile import Tile, make_tile, ring_for
from aiparse_hpc.parallel.sharding import even_bounds
from aiparse_hpc.parallel.world import World

# This leaves float32 room for the weighted sum over a tile.
_LARGEST_KERNEL_VALUE = 1e34
# The largest score that a sentence could get is scaled to so many bits of an int64.
_SCORE_BITS = 60


class TileScorer:
    def __init__(self, kernel: ArcKernel, world: World) -> None:
        self.kernel, self.world = kernel, world
        self._largest_norm = largest_norms(kernel.layout, kernel.training).max()
        wanted = os.environ.get("NUMBA_NUM_THREADS", "")
        self._threads = max(int(wanted), 1) if wanted.isdecimal() else 1
        self._pool = ThreadPoolExecutor(self._threads)
        self._longest = self._turn = 0
        # Each thread has its own.
        self.tiles: list[Tile | power_sums.PowerTile] = []

    def bounds(self, tokens: TokenTable) -> np.ndarray:
        """For each sentence, a bound on its kernel values (Cauchy-Schwarz)."""
        function = self.kernel.function
        with np.errstate(over="ignore"):
            norms = largest_norms(self.kernel.layout, tokens)
            products = np.sqrt(norms * self._largest_norm) ** function.order
            bounds = (products + abs(function.bias)) ** max(len(function.degree), 1)
        if bounds.max() > _LARGEST_KERNEL_VALUE:
            raise InputError(
                f"kernel values could reach {bounds.max():.0e}, too much for float32. Lower "
                "kernel.degree, set vectors.normalise, or replace rl or l by tl in the pattern"
            )
        return np.ones_like(bounds) if function.gaussian else bounds

    def batch(self, tokens: TokenTable, sentences: np.ndarray, bounds: np.ndarray) -> SentenceBatch:
        """Lay out sentences whose scores stay within `bounds`, and fit the tiles to them."""
        scales = np.ldexp(1.0, _SCORE_BITS - np.frexp(bounds)[1])
        batch = make_batch(self.kernel, tokens, sentences, scales)
        if (longest := int(batch.lengths.max())) > self._longest:
            make = make_tile if self.kernel.function.order == 1 else power_sums.make_power_tile
            self.tiles = [make(self.kernel, longest) for _ in range(self._threads)]
            self._longest = longest
        ring = ring_for(longest)  # The smaller the rings, the more of them stays in the cache.
        self.tiles = [t._replace(ring=ring) if isinstance(t, Tile) else t for t in self.tiles]
        return batch

    def score(
        self, batch: SentenceBatch, arcs: np.ndarray, weights: np.ndarray, known: np.ndarray | None
    ) -> np.ndarray:
        """The batch's flat scores. One rank may bring `known` scores, to which they are added."""
        world = self.world
        # Start where the last call ended, so that the odd tiles go to each worker in turn.
        place = (world.rank - self._turn) % world.size
        self._turn += -(-len(arcs) // TILE)

        def work(thread: int) -> np.ndarray:
            sums, tile = np.zeros(batch.arcs[-1], np.int64), self.tiles[thread]
            # A rank's tiles do not depend on its threads, of which each may have another number.
            first, step = place + world.size * thread, world.size * self._threads
            job = TileJob(
                arcs=arcs,
                weights=weights,
                first_tile=first,
                tile_step=step,
                start=0,
                stop=len(batch.sentences),
            )
            if isinstance(tile, Tile):
                add_factored(self.kernel, job, batch, tile, sums)
            else:
                power_sums.add_power_sums(self.kernel, job, batch, tile, sums)
            return sums

        others = self._pool.map(work, range(1, self._threads))
        sums = sum(others, work(0))
        if known is not None:
            sums += (known * batch.scales).astype(np.int64)
        return (self._sum_over_ranks(sums) / batch.scales).astype(np.float32)

    def _sum_over_ranks(self, sums: np.ndarray) -> np.ndarray:
        """Each rank adds up one slice; the slices come back as float32, in half the bytes."""
        world = self.world
        if world.size == 1:
            return sums.astype(np.float32)
        counts = np.diff(even_bounds(len(sums), world.size))
        slices = np.empty((world.size, counts[world.rank]), np.int64)
        world.exchange(sums, counts, slices.ravel(), np.full(world.size, slices.shape[1]))
        return world.concatenate(slices.sum(axis=0).astype(np.float32), counts)
