"""The scores of all arcs: a product of two words' vectors, and a term for side and distance."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.neural.batches import Group, length_groups
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.layers import UNKNOWN_CLASS, softmax_loss, take_rows

# The least distance of each band, on either side of a word. Band 0 is for the root.
_LEAST_DISTANCES = np.array([1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 22, 32, 48])
BANDS = 1 + 2 * len(_LEAST_DISTANCES)

# Some sentences, and their scores as [sentence, dependent, head]. The root is head 0.
ScoredGroup = tuple[Group, Tensor]


def distance_bands(words: int) -> np.ndarray:
    """[dependent, head] for a sentence."""
    gaps = np.arange(words + 1) - np.arange(1, words + 1)[:, None]
    bands = _LEAST_DISTANCES.searchsorted(abs(gaps), "right") + len(_LEAST_DISTANCES) * (gaps < 0)
    bands[:, 0] = 0
    return bands


def of_words(table: Tensor, group: Group) -> Tensor:
    """[sentence, word, column], from a row for each token."""
    return take_rows(table, group.items.ravel()).view(*group.items.shape, -1)


def of_heads(table: Tensor, group: Group) -> Tensor:
    """[sentence, head, column], from the root's row and one for each token."""
    rows = np.pad(group.items + 1, ((0, 0), (1, 0)))
    return take_rows(table, rows.ravel()).view(*rows.shape, -1)


def score_arcs(
    dependents: Tensor, heads: Tensor, by_band: Tensor | None, lengths: np.ndarray
) -> Iterator[ScoredGroup]:
    for group in length_groups(lengths):
        count, longest = group.items.shape
        scores = of_words(dependents, group) @ of_heads(heads, group).mT
        if by_band is not None:
            bands = on_device_of(scores, distance_bands(longest)).expand(count, -1, -1)
            scores = scores + of_words(by_band, group).gather(2, bands)
        is_padding = np.arange(longest + 1) > lengths[group.sequences, None, None]
        is_barred = on_device_of(scores, is_padding | np.eye(longest, longest + 1, 1, bool))
        yield group, scores.masked_fill(is_barred, -torch.inf)


def arc_loss(scored: Iterable[ScoredGroup], heads: np.ndarray) -> Tensor:
    losses = []
    for group, scores in scored:
        is_known = group.is_real & (heads[group.items] != NO_HEAD)
        gold = np.where(is_known, heads[group.items], UNKNOWN_CLASS)
        losses.append(softmax_loss(scores.flatten(0, 1), gold.ravel()))
    return torch.stack(losses).sum()
