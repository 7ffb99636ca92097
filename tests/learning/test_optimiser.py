import numpy as np
import pytest
from sklearn.linear_model import Lasso, Ridge

from aiparse_hpc.learning.lbfgs import Lbfgs
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.world import World


@pytest.mark.lanes
@pytest.mark.parametrize(
    ("l1", "l2", "peer"),
    [
        (20, 0, Lasso(20 / 200, fit_intercept=False, tol=1e-10)),
        (0, 5, Ridge(2 * 5, fit_intercept=False)),
        (0, 0, Ridge(1e-9, fit_intercept=False)),
    ],
)
def test_least_squares_agrees_with_scikit_learn(l1, l2, peer):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(200, 30)) * random.uniform(0.3, 3, 30)
    targets = inputs @ (random.normal(size=30) * (random.random(30) < 0.4)) + random.normal(
        size=200
    )

    def objective(x, gradient):
        errors = inputs @ x[:30, 0] - targets
        gradient[:30, 0] = inputs.T @ errors
        return 0.5 * errors @ errors

    shards = Shards(World(), 30)
    x = shards.zeros(16)
    Lbfgs(shards, 16, l1, l2, pairs=6).minimise(objective, x, iterations=150, tries=20)
    expected = peer.fit(inputs, targets).coef_
    np.testing.assert_allclose(x[:30, 0], expected, atol=2e-3)
    assert ((x[:30, 0] == 0) == (expected == 0)).all()


def test_a_failed_line_search_leaves_the_point_and_stops():
    def misleading(x, gradient):
        gradient[0, 0] = 1
        return abs(float(x[0, 0]))

    shards = Shards(World(), 1)
    x = shards.zeros(16)
    result = Lbfgs(shards, 16, 0, 0, pairs=6).minimise(misleading, x, iterations=4, tries=3)
    assert (result.value, result.evaluations, x.any()) == (0, 7, False)
