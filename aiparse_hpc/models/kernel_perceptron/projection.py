"""Passing the weight of hypothesis vectors on to a basis of others (Orabona and others 2009).

The weights b of the basis that come closest to `sum over s of a[s] * K(., z[s])`, in the kernel's
own norm, solve

    G b = k,   G[i, j] = K(basis[i], basis[j]),   k[i] = sum over s of a[s] * K(basis[i], z[s])

k is exact: it is the basis, scored against the vectors that go. G is too large to invert, so the
basis is divided into a core and clusters of similar arcs, and what the core leaves unexplained is
taken to be unrelated from one cluster to the next (Quiñonero-Candela and Rasmussen 2005, PITC):

    b[cluster] = S^-1 (k[cluster] - P k[core]),   b[core] = C^-1 k[core] - sum of P' b[cluster]

C is G[core, core], P is G[cluster, core] C^-1, and S is G[cluster, cluster] - P G[core, cluster].
With one cluster this is exact. With more it is still a fixed positive semi-definite matrix times k,
so learning with it is the perceptron for a kernel of low rank.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from threadpoolctl import ThreadpoolController

from aiparse_hpc.models.kernel_perceptron.arcs.layout import KernelFunction
from aiparse_hpc.models.kernel_perceptron.arcs.norms import monomial_norm
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_vectors
from aiparse_hpc.models.kernel_perceptron.decoding import batches
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World

# The most vectors in the core and in a cluster. A vector of the basis then takes at most 8 kB.
_GROUP = 1024
# With G scaled to a diagonal of 1, smaller eigenvalues would magnify float32's rounding of k.
_LEAST_EIGENVALUE = 1e-4
# Clusters are found among random projections of this length, by so many power iterations a cut.
_SKETCH, _POWER_ITERATIONS = 256, 6
# Of conjugate gradients, each of which scores the basis against itself.
_REFINEMENTS = 5


class _Cluster(NamedTuple):
    members: np.ndarray
    from_core: np.ndarray  # P, [member, core]
    inverse: np.ndarray  # S^-1, [member, member]


class Projection:
    """All ranks take part. Each has whole clusters, so their number does not affect the result."""

    def __init__(
        self, scorer: TileScorer, basis: np.ndarray, pause: Callable[[], None] = lambda: None
    ) -> None:
        self._basis, self._kernel, self._world = basis, scorer.kernel, scorer.world
        self._scorer = TileScorer(self._kernel, World())
        self._bounds = self._scorer.bounds(self._kernel.training)
        self._share_out_sentences()
        # The rounding of BLAS depends on its number of threads.
        self._blas = ThreadpoolController()
        with self._blas.limit(limits=1):
            self._factorise(pause)

    def _share_out_sentences(self) -> None:
        lengths = np.diff(self._kernel.training.offsets)
        sentences = np.unique(self._basis[:, 0]).astype(np.int64)
        mine = sentences[my_sentences(self._world, lengths[sentences])]
        self._order = np.argsort(self._basis[:, 0], kind="stable")
        arcs = self._basis[self._order]
        runs = batches(mine, lengths) if len(mine) else []
        self._runs = [(run, arcs[np.isin(arcs[:, 0], run)]) for run in runs]

    def _factorise(self, pause: Callable[[], None]) -> None:
        kernel, world, count = self._kernel, self._world, len(self._basis)
        self._core = np.linspace(0, count - 1, min(count, _GROUP)).round().astype(int)
        core = arc_vectors(kernel.layout, kernel.training, self._basis[self._core])
        self._core_inverse = _inverse(cosines(kernel.function, core, core))
        sketches, self._lengths = self._describe()
        rest = np.setdiff1d(np.arange(count), self._core)
        groups = world.on_root(lambda: _halved(sketches, rest) if len(rest) else [])
        self._clusters: dict[int, _Cluster] = {}
        for first in range(0, len(groups), world.size):
            if (number := first + world.rank) < len(groups):
                self._clusters[number] = self._cluster(groups[number], core)
            pause()
        self._groups = groups

    def _describe(self) -> tuple[np.ndarray, np.ndarray]:
        """Each basis vector's random projection, and its length in the kernel's space."""
        kernel, sketches, lengths = self._kernel, [], []
        directions = np.random.default_rng(0).standard_normal((kernel.layout.width, _SKETCH), "f")
        for first in range(0, len(self._basis), _GROUP):
            x = arc_vectors(kernel.layout, kernel.training, self._basis[first : first + _GROUP])
            sketches.append(x @ directions)
            lengths.append(_lengths(kernel.function, x))
        return np.concatenate(sketches), np.concatenate(lengths)

    def _cluster(self, members: np.ndarray, core: np.ndarray) -> _Cluster:
        kernel = self._kernel
        x = arc_vectors(kernel.layout, kernel.training, self._basis[members])
        with_core = cosines(kernel.function, x, core)
        from_core = with_core @ self._core_inverse
        inverse = _inverse(cosines(kernel.function, x, x) - from_core @ with_core.T)
        return _Cluster(members, from_core.astype(np.float32), inverse.astype(np.float32))

    def __call__(self, arcs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The basis's weights that stand for these of other arcs."""
        return self._solve(self._score_basis(arcs, weights))

    def refined(
        self, arcs: np.ndarray, weights: np.ndarray, pause: Callable[[], None]
    ) -> np.ndarray:
        """The same, nearer the true solution, for weights whose error nothing will correct."""

        def times_gram(own: np.ndarray) -> np.ndarray:
            pause()
            return self._score_basis(self._basis, own)

        shape = (len(self._basis),) * 2
        gram, inverse = (LinearOperator(shape, f, dtype=float) for f in (times_gram, self._solve))
        with self._blas.limit(limits=1):
            wanted = self._score_basis(arcs, weights)
            return cg(gram, wanted, M=inverse, rtol=_LEAST_EIGENVALUE, maxiter=_REFINEMENTS)[0]

    def _score_basis(self, arcs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """k. The ranks divide the basis's sentences, whose arcs are all scored at little cost."""
        weights, mine = weights.astype(np.float32), [np.zeros(0, np.float32)]
        total = 1 + np.abs(weights).sum(dtype=np.float64)
        for run, own in self._runs:
            batch = self._scorer.batch(self._kernel.training, run, total * self._bounds[run])
            scores = self._scorer.score(batch, arcs, weights, known=None)
            i = np.searchsorted(run, own[:, 0])
            mine.append(scores[batch.arcs[i] + own[:, 1] * (batch.lengths[i] + 1) + own[:, 2]])
        products = np.empty(len(self._basis))
        products[self._order] = join_shares(self._world, np.concatenate(mine))
        return products

    def _solve(self, products: np.ndarray) -> np.ndarray:
        """b, given k."""
        k, mine = (products / self._lengths).astype(np.float32), {}
        with self._blas.limit(limits=1):
            for number, cluster in self._clusters.items():
                own = cluster.inverse @ (k[cluster.members] - cluster.from_core @ k[self._core])
                mine[number] = own, own @ cluster.from_core
            weights = np.empty(len(k))
            weights[self._core] = self._core_inverse @ k[self._core]
        solved = {
            n: part for rank in self._world.gather_everywhere(mine) for n, part in rank.items()
        }
        for number, members in enumerate(self._groups):
            weights[members], explained = solved[number]
            weights[self._core] -= explained
        return weights / self._lengths


def cosines(function: KernelFunction, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """K between the rows of x and those of z, over the product of their `_lengths`."""
    wide_x, wide_z = x.astype(np.float64), z.astype(np.float64)
    products = p1 = wide_x @ wide_z.T
    if function.order > 1:  # By Newton's identities, as in `tiles.power_sums`.
        p2 = wide_x**2 @ (wide_z**2).T
        products = (p1**2 + p2) / 2
        if function.order == 3:
            products = (p1 * (p1**2 + 3 * p2) + 2 * wide_x**3 @ (wide_z**3).T) / 6
    if function.gaussian:
        distances = _norms(function, x)[:, None] + _norms(function, z) - 2 * products
        return np.exp2(-function.rate * np.maximum(distances, 0))
    lengths = np.outer(_lengths(function, x), _lengths(function, z))
    return (products + function.bias) ** len(function.degree) / lengths


def _norms(function: KernelFunction, x: np.ndarray) -> np.ndarray:
    return np.array([monomial_norm(function.order, row) for row in x])


def _lengths(function: KernelFunction, x: np.ndarray) -> np.ndarray:
    """The square root of K(x, x), or 1 for a vector of zeros."""
    lengths = (_norms(function, x) + abs(function.bias)) ** (len(function.degree) / 2)
    return np.where(lengths > 0, lengths, 1)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """A pseudo-inverse, since equal vectors, and kernels of low rank, make G singular."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _LEAST_EIGENVALUE
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T


def _halved(sketches: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Clusters, by cutting at the median of the first principal component until they are small."""
    if len(members) <= _GROUP:
        return [members]
    centred = sketches[members] - sketches[members].mean(axis=0)
    places = centred[:, 0]
    for _ in range(_POWER_ITERATIONS):
        places = centred @ (places @ centred)
        places /= np.abs(places).max() or 1
    halves = np.array_split(members[np.argsort(places, kind="stable")], 2)
    return [cluster for half in halves for cluster in _halved(sketches, half)]
