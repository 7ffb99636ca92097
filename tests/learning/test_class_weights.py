import numpy as np
import pytest

from aiparse_hpc.learning.class_weights import class_scores, class_updates


@pytest.mark.parametrize("classes", [1, 16, 37])
def test_scores_are_exact_sums_over_the_features_that_a_token_has(classes):
    random = np.random.default_rng(0)
    table = random.integers(-32767, 32768, 100, np.int16)
    slots = random.integers(-1, 10, (20, 60), np.int32)
    expected = [
        [sum(int(table[slot + k]) for slot in row if slot >= 0) for k in range(classes)]
        for row in slots
    ]
    assert class_scores(table, slots, classes)[:, :classes].tolist() == expected


def test_only_a_wrong_token_moves_weights():
    slots = np.array([[10, 20], [30, -1]], np.int32)
    updates = class_updates(slots, gold=np.array([1, 2]), found=np.array([1, 0]))
    assert sorted(divmod(update, 2) for update in updates.tolist()) == [(30, 1), (32, 0)]
