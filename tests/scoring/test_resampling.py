import numpy as np
import pytest
from scipy import stats

from aiparse_hpc.scoring.ratios import Ratio
from aiparse_hpc.scoring.resampling import differences


def outputs(rng, sentences):
    words = rng.integers(1, 40, sentences)
    return rng.binomial(words, 0.8), rng.binomial(words, 0.81), words


def test_the_interval_and_the_p_value_are_scipys():
    a, b, words = outputs(rng := np.random.default_rng(1), 300)
    found = differences({"s": Ratio(a, words)}, {"s": Ratio(b, words)}, 10_000, 1)["s"]

    def gain(a, b, words=words, axis=-1):
        return 100 * (b - a).sum(axis) / words.sum(axis)

    interval = stats.bootstrap(
        (a, b, words), gain, paired=True, method="percentile", random_state=rng
    )
    test = stats.permutation_test((a, b), gain, permutation_type="samples", random_state=rng)
    assert found.difference == pytest.approx(gain(a, b))
    assert found.interval == pytest.approx(tuple(interval.confidence_interval), abs=0.1)
    assert found.p_value == pytest.approx(test.pvalue, abs=0.03)


def test_one_in_twenty_mixtures_of_two_outputs_seems_to_differ():
    a, b, words = outputs(rng := np.random.default_rng(2), 200)
    masks = rng.random((2, 1000, len(words))) < 0.5
    mixtures = ({str(n): Ratio(np.where(m, a, b), words) for n, m in enumerate(s)} for s in masks)
    found = differences(*mixtures, 500, 1).values()
    assert 0.03 < np.mean([one.p_value < 0.05 for one in found]) < 0.07
    assert 0.03 < np.mean([not one.interval[0] < 0 < one.interval[1] for one in found]) < 0.07
