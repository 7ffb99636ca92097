"""Passing weight on to a basis, against linear algebra on the plain kernel matrix."""

import numpy as np
import pytest
from kernel_reference import KERNELS, TRAINING, all_arcs, features, kernel_matrix, set_up

from aiparse_hpc.models.kernel_perceptron import projection
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_vectors
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer
from aiparse_hpc.parallel.world import World

PATTERN = "c2v_tl_p0v_between_p-1v_dir_c0v_root"
ARCS = np.random.default_rng(0).permutation(
    np.array([a for s, n in enumerate(TRAINING.corpus.lengths) for a in all_arcs(s, n)], np.int32)
)
GOING, WEIGHTS = ARCS[:40], np.tile([1.0, -1.0], 20)


def problem(basis, kernel=KERNELS["polynomial"], transform="linear"):
    """The kernel, and the plain Gram matrix of the basis followed by the arcs that go."""
    encoder = set_up(PATTERN, kernel, transform)
    rows = features(encoder.settings, TRAINING.sentences, np.vstack([basis, GOING]))
    gram = kernel_matrix(encoder.settings.kernel, rows, rows)
    return encoder.kernel(encoder.tokens(TRAINING.corpus, TRAINING.vectors)), gram


def loss(gram, weights):
    """The squared distance from the vectors that go, in the kernel's norm."""
    difference = np.append(weights, -WEIGHTS)
    return difference @ gram @ difference


@pytest.mark.parametrize("transform", ["linear", "quadratic", "cubic"])
@pytest.mark.parametrize("name", ["polynomial", "rbf"])
def test_the_kernel_matrix(name, transform):
    kernel, gram = problem(ARCS[:0], KERNELS[name], transform)
    x, lengths = arc_vectors(kernel.layout, kernel.training, GOING), np.sqrt(np.diag(gram))
    expected = gram / np.outer(lengths, lengths)
    np.testing.assert_allclose(projection.cosines(kernel.function, x, x), expected, atol=1e-5)


@pytest.mark.parametrize("group", [100, 50])
def test_a_core_and_one_cluster_give_least_squares_even_with_equal_vectors(group, monkeypatch):
    monkeypatch.setattr(projection, "_GROUP", group)
    basis = np.vstack([ARCS[40:130], ARCS[40:50]])
    kernel, gram = problem(basis)
    best = np.linalg.lstsq(gram[:100, :100], gram[:100, 100:] @ WEIGHTS)[0]
    found = projection.Projection(TileScorer(kernel, World()), basis)(GOING, WEIGHTS)
    assert loss(gram, found) == pytest.approx(loss(gram, best), rel=1e-4)
    assert loss(gram, best) < 0.9 * loss(gram, np.zeros(100))


def test_refining_approaches_least_squares_with_many_clusters(monkeypatch):
    monkeypatch.setattr(projection, "_GROUP", 60)
    kernel, gram = problem(ARCS[40:340])
    best = np.linalg.lstsq(gram[:300, :300], gram[:300, 300:] @ WEIGHTS)[0]
    onto = projection.Projection(TileScorer(kernel, World()), ARCS[40:340])
    refined = loss(gram, onto.refined(GOING, WEIGHTS, lambda: None))
    assert refined < loss(gram, onto(GOING, WEIGHTS))
    assert refined - loss(gram, best) < 0.05 * (loss(gram, np.zeros(300)) - loss(gram, best))
