"""A side task in training: each word's own vector must tell which arcs the word has.

An arc's kind is its relation and the side on which its head stands. A softmax gives the kind of the
arc to a word, and a sigmoid for each kind whether one leaves it. This is a supertag in parts.
Unlike the arcs' loss, it teaches a head about its dependents from the start.
"""

import numpy as np
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.encoders.encoder import WordVectors
from aiparse_hpc.neural.layers import UNKNOWN_CLASS, InitialWeights, Weights, linear, softmax_loss

# A word lacks nearly all kinds of dependent, so each starts out unlikely.
_PRIOR_LOG_ODDS = -4


def add_valency_weights(weights: InitialWeights, width: int, relations: int) -> None:
    for name in ("valency/own", "valency/dependents"):
        weights.add_linear(name, width, 2 * relations, rows="first", spread=0)


def arc_kinds(
    lengths: np.ndarray, heads: np.ndarray, relations: np.ndarray, kinds: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kind of each token's arc; then, as [token, kind], whether it has such a dependent, and
    whether that is known. In a partial tree, any word may have more dependents than are shown."""
    starts, is_known = offsets_of(lengths)[:-1], relations != UNKNOWN_CLASS
    head_tokens = np.repeat(starts, lengths) + heads - 1
    own = np.where(is_known, 2 * relations + (head_tokens < np.arange(len(heads))), UNKNOWN_CLASS)
    has, is_dependent = np.zeros((len(heads), kinds), bool), is_known & (heads > 0)
    has[head_tokens[is_dependent], own[is_dependent]] = True
    is_whole = np.repeat(np.logical_and.reduceat(is_known, starts), lengths)
    return own, has, has | is_whole[:, None]


def valency_loss(
    weights: Weights,
    words: WordVectors,
    lengths: np.ndarray,
    heads: np.ndarray,
    relations: np.ndarray,
) -> Tensor:
    own, dependents = (
        words.in_order(linear(weights, name, words.values)).float()
        for name in ("valency/own", "valency/dependents")
    )
    kinds, *tables = arc_kinds(lengths, heads, relations, own.shape[1])
    has, is_known = (on_device_of(own, table).float() for table in tables)
    return softmax_loss(own, kinds) + functional.binary_cross_entropy_with_logits(
        dependents + _PRIOR_LOG_ODDS, has, is_known, reduction="sum"
    )
