"""The batch, the epochs and the rates that suit a treebank of so many tokens."""

import math

import numpy as np

from aiparse_hpc.neural.settings import NeuralSettings

# By default an epoch has about so many batches, each of a number of tokens within these limits.
_UPDATES, _LEAST_BATCH, _MOST_BATCH, _MOST_PRETRAINED_BATCH = 130, 200, 1500, 800
_MOST_BATCH_BY_UPDATES = 8000
_MOST_EPOCHS, _LARGE_TREEBANK = 30, 200_000
# At full rates, a few sentences would erase what the model of `init` knows. Below so many tokens
# the rates fall in proportion, down to this share.
_FULL_RATE_TOKENS, _LEAST_RATE_SHARE = 10_000, 0.3


def batch_tokens(settings: NeuralSettings, tokens: int) -> int:
    updates, most = _UPDATES, _MOST_PRETRAINED_BATCH if settings.encoder.name else _MOST_BATCH
    if settings.encoder.updates:
        updates, most = settings.encoder.updates, _MOST_BATCH_BY_UPDATES
    return settings.batch or int(np.clip(tokens // updates, _LEAST_BATCH, most))


def epochs(settings: NeuralSettings, tokens: int) -> int:
    least = settings.encoder.least_epochs
    suited = round(least * math.sqrt(_LARGE_TREEBANK / tokens))
    return settings.epochs or int(np.clip(suited, least, _MOST_EPOCHS))


def share_of_rates(tokens: int) -> float:
    """For a run that goes on from a model."""
    return float(np.clip(tokens / _FULL_RATE_TOKENS, _LEAST_RATE_SHARE, 1))
