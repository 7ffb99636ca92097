"""The arcs among which a parser chooses, and how much work each sentence will be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.hashing import LANES
from aiparse_hpc.features.hashed_corpus import HashedCorpus
from aiparse_hpc.features.templates import (
    GRAND,
    GRAND_SIBLING,
    KINDS,
    SIBLING,
    kind_of,
    terms_of,
)

# Trees have a row for each word, with these columns. The labels are coarse relations, below
# WINDOW. They help a second-order model to choose heads, and are then dropped. A gold tree has -1
# for a head or a label that is unknown.
HEAD, LABEL = 0, 1
NO_TREES = np.zeros((0, 2), np.int32)


def trees_of(heads: np.ndarray, labels: np.ndarray | int = 0) -> np.ndarray:
    trees = np.empty((len(heads), 2), np.int32)
    trees[:, HEAD], trees[:, LABEL] = heads, labels
    return trees


class ArcGraph(NamedTuple):
    """A corpus with what the filter made of it and, in training, with its gold trees."""

    text: HashedCorpus
    guide: np.ndarray  # (tokens,): the heads in the filter's tree, which features may consult
    candidates: np.ndarray  # (tokens, most): possible heads, padded with -1; all if most is 0
    gold: np.ndarray = NO_TREES

    @classmethod
    def complete(cls, text: HashedCorpus) -> "ArcGraph":
        """Every word may take any head."""
        no_columns = np.zeros((len(text.atoms), 0), np.int32)
        return cls(text, guide=np.zeros(0, np.int32), candidates=no_columns)

    @classmethod
    def pruned(cls, text: HashedCorpus, candidates: np.ndarray) -> "ArcGraph":
        """The words' first candidates must form a projective tree, which becomes the guide."""
        return cls(text, guide=candidates[:, 0].copy(), candidates=candidates)

    def with_gold(self, gold: np.ndarray) -> "ArcGraph":
        """Gold arcs become candidates too, for training cannot prefer an arc it never scores."""
        candidates = self.candidates
        if candidates.shape[1]:
            candidates = np.pad(candidates, ((0, 0), (0, 1)), constant_values=-1)
            # The padding matches a head that is unknown.
            lost = np.flatnonzero((candidates != gold[:, HEAD, None]).all(1))
            candidates[lost, (candidates[lost] >= 0).sum(1)] = gold[lost, HEAD]
        return self._replace(candidates=candidates, gold=gold)

    def lengths(self, sentences: np.ndarray) -> np.ndarray:
        return self.text.offsets[sentences + 1] - self.text.offsets[sentences]

    def costs(self, templates: Sequence[str]) -> np.ndarray:
        """How many hashes each sentence takes to score, by which ranks divide the work.

        The count follows the loops in `decoding`. Each word hashes every term once. Each part then
        hashes the templates of its kind, LANES at a time. The words between are taken as one.
        """
        by_kind = np.bincount([kind_of(template) for template in templates], minlength=KINDS)
        per_part = -(-by_kind // LANES) * LANES
        per_word = sum(len(terms_of(template)) for template in templates)
        starts, lengths = self.text.offsets[:-1], np.diff(self.text.offsets)
        if not self.candidates.shape[1]:
            return lengths * (per_word + lengths * per_part.sum())
        heads = (self.candidates >= 0).sum(1)
        work = per_word + heads * per_part[:SIBLING].sum()
        if per_part[SIBLING:].any():
            child, k = np.nonzero(self.candidates > 0)
            head = np.repeat(starts, lengths)[child] + self.candidates[child, k] - 1
            # Each side of a word has an automaton, with a step between any two of its states.
            arcs = np.bincount(2 * head + (head < child), minlength=2 * len(heads)).reshape(-1, 2)
            steps = ((arcs + 2) * (arcs + 1) // 2).sum(1)
            work += steps * (per_part[SIBLING] + heads * per_part[GRAND_SIBLING])
            work += arcs.sum(1) * heads * per_part[GRAND]
        return np.add.reduceat(work, starts)
