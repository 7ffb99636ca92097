"""The perceptron's averaging, against its definition."""

import numpy as np

from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule
from aiparse_hpc.parallel.world import World


def test_the_average_is_that_of_every_step():
    class Scripted(PerceptronStage):
        def mistakes(self, table, sentences, step):
            seen.append(table[:8].copy())
            return np.random.default_rng(step).integers(16, size=5).astype(np.int32), 0

        def evaluate(self, table):
            return {}

    seen = []
    stage = Scripted(World(), Schedule(1, 0, 1, 10, damping=0, averaging=1), np.ones(30), 30)
    while not stage.finished:
        stage.step()
    np.testing.assert_allclose(stage.best[:8], np.mean([*seen[1:], stage.table[:8]], 0), atol=0.51)
