"""A first, small parse, which shows each word its likely relatives before arcs are scored in full.

The draft's probabilities weigh the vectors of a word's head, grandparent, dependents on either side
and siblings. The draft learns from a loss on its own arcs alone.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.models.biaffine.arcs import BANDS, ScoredGroup, of_heads, of_words, score_arcs
from aiparse_hpc.neural.batches import places_in
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.encoders.encoder import WordVectors
from aiparse_hpc.neural.layers import InitialWeights, Weights, linear, take_rows

_RELATIVES = 5


def add_draft_weights(weights: InitialWeights, width: int, size: int, outputs: int) -> None:
    weights.add_linear("draft/roles", width, 4 * size)
    weights.add_uniform("draft/root", 1, 2 * size)
    weights.add_linear("draft/arcs", size, size, spread=0)
    weights.add_linear("draft/distances", size, BANDS, spread=0)
    weights.add_linear("draft/relatives", _RELATIVES * size, outputs, spread=0.3)


def relatives(chances: Tensor, as_head: Tensor, as_dependent: Tensor) -> Tensor:
    """[sentence, word, column], from the `chances` of arcs as [sentence, dependent, head].

    A word has several dependents and more siblings, so those sums are scaled down.
    """
    head, within = chances @ as_head, chances[:, :, 1:]
    left, right = within.triu().mT @ as_dependent, within.tril().mT @ as_dependent
    siblings = within @ (left + right) - as_dependent
    return torch.cat([head, within @ head, left / 2, right / 2, siblings / 4], 2)


def draft(
    weights: Weights, words: WordVectors, lengths: np.ndarray
) -> tuple[list[ScoredGroup], Tensor]:
    """Its arcs, and what each token learns of its relatives, in the order of `words.values`."""
    roles = functional.gelu(linear(weights, "draft/roles", words.values))
    dependents, heads = words.dropout.units("output", roles).chunk(2, 1)
    choosing, as_dependent = dependents.chunk(2, 1)
    root = functional.gelu(weights["draft/root"])[None]
    chosen, as_head = torch.cat([root, words.in_order(heads)]).float().chunk(2, 1)
    as_dependent = words.in_order(as_dependent).float()
    choosing, by_band = (
        words.in_order(linear(weights, name, choosing)).float()
        for name in ("draft/arcs", "draft/distances")
    )
    scored, found = list(score_arcs(choosing, chosen, by_band, lengths)), []
    for group, scores in scored:
        chances = scores.detach().softmax(2) * on_device_of(scores, group.is_real)[..., None]
        own = relatives(chances, of_heads(as_head, group), of_words(as_dependent, group))
        found.append(own.flatten(0, 1))
    places = np.zeros(len(words.values), int)
    places[words.rows] = places_in([group for group, _ in scored])
    gathered = take_rows(torch.cat(found), places).to(roles.dtype)
    return scored, linear(weights, "draft/relatives", gathered)
