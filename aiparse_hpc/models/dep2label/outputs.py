"""The labels that the network chooses from: its loss, and each token's best candidates."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.encodings.decoding import Candidates

# The decoder chooses among so many of the best links of each token.
_CANDIDATES = 12


def fit_outputs(train: Corpus, links: Column, joint: bool) -> tuple[Arrays, np.ndarray]:
    """The arrays of `Outputs`, and each training token's class in each softmax."""
    order = np.argsort(-np.bincount(train["deprel"].ids), stable=True)
    relations = np.argsort(order)[train["deprel"].ids]
    allowed = np.zeros((2, len(order)), np.uint8)
    allowed[(np.asarray(train.heads) > 0).astype(int), relations] = 1
    allowed[1] |= not allowed[1].any()
    arrays = {
        "links": strings(links.values),
        "link_counts": np.bincount(links.ids),
        "relations": strings(train["deprel"].values)[order],
        "allowed": allowed,
    }
    pairs = np.stack([links.ids, relations], 1)
    if not joint:
        return arrays, pairs
    labels, classes = np.unique(pairs, return_inverse=True, axis=0)
    return arrays | {"labels": labels.astype(np.int32)}, classes.reshape(-1, 1)


class Outputs:
    """One softmax over `labels`, which are pairs of link and relation, or else one over each."""

    def __init__(self, model: Arrays) -> None:
        self._labels, self._allowed = model.get("labels"), torch.from_numpy(model["allowed"] > 0)
        names = ["links", "relations"] if self._labels is None else ["labels"]
        self.sizes = [len(model[name]) for name in names]

    def loss(self, scores: Tensor, classes: np.ndarray) -> Tensor:
        gold = torch.from_numpy(classes).to(scores.device, torch.int64)
        losses = [
            functional.cross_entropy(part, gold[:, number], reduction="sum")
            for number, part in enumerate(scores.split(self.sizes, 1))
        ]
        return torch.stack(losses).sum()

    def candidates(self, scores: Tensor) -> Candidates:
        first, *second = (part.log_softmax(1) for part in scores.cpu().split(self.sizes, 1))
        # A joint softmax spends many ranks on one link with different relations.
        values, chosen = first.topk(min(_CANDIDATES * (1 if second else 2), self.sizes[0]))
        if self._labels is not None:
            links, relations = (column[chosen.numpy()] for column in self._labels.T)
            return Candidates(links=links, relations=relations, scores=values.numpy())
        # Each link is paired with the best relation for a root word, and the best for any other.
        extra, best = torch.where(self._allowed, second[0][:, None], -torch.inf).max(2)
        pairs = (values[:, :, None] + extra[:, None]).flatten(1)
        values, order = pairs.sort(dim=1, descending=True)
        links, relations = chosen.gather(1, order // 2).int(), best.gather(1, order % 2).int()
        return Candidates(links=links.numpy(), relations=relations.numpy(), scores=values.numpy())
