"""Batches and epochs follow the treebank's size, as the settings' reference says."""

import pytest

from aiparse_hpc.neural.pace import batch_tokens, epochs
from aiparse_hpc.training.runfile import load_settings

SIZES = (1000, 40_000, 200_000, 3_000_000)


def settings_of(*given):
    return load_settings(None, ["model=biaffine", "data.train=train.conllu", *given])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([], [200, 307, 1500, 1500]),
        (["encoder.name=some/one"], [200, 307, 800, 800]),
        (["encoder.name=some/one", "encoder.updates=50"], [200, 800, 4000, 8000]),
        (["encoder.updates=50", "batch=64"], [64] * 4),
    ],
)
def test_batches(given, expected):
    assert [batch_tokens(settings_of(*given), tokens) for tokens in SIZES] == expected


def test_an_encoder_takes_more_epochs_on_a_smaller_treebank():
    assert [epochs(settings_of("encoder.name=a/b"), tokens) for tokens in SIZES] == [30, 13, 6, 6]
