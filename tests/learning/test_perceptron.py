"""The perceptron's averaging and its stored tables, against their definitions."""

import numpy as np

from aiparse_hpc.learning.perceptron import PerceptronStage, Schedule
from aiparse_hpc.learning.stored_tables import mean_of, pack, unpack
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


def test_a_table_comes_back_as_it_was_packed():
    random = np.random.default_rng(1)
    for density in (0, 0.02, 0.5, 1):
        table = random.integers(-999, 999, 256, np.int16) * (random.random(256) < density)
        np.testing.assert_array_equal(unpack(pack(table)), table)
        np.testing.assert_array_equal(mean_of(table, 4), np.rint(table.reshape(4, -1).mean(0)))
