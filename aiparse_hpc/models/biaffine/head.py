"""Biaffine attention (Dozat and Manning 2017): each word chooses its head by a softmax.

    a, a', r, r' = gelu(W x + b + what `draft` adds)    (as a dependent, and primed as a head)
    score(h -> d) = a'_h . (U a_d + u) + (D a_d + v)[the band of h - d]
    relations of h -> d = V gelu(R [r_d, r'_h, r_d r'_h] + c) + e

The root has a learnt vector in place of W x + b. The paper scores relations with a second biaffine
form, which costs far more than this small network. It has no term for distance, which an encoder
that knows only absolute positions is slow to learn.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus, column_of, strings
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.biaffine.arcs import BANDS, ScoredGroup, arc_loss, score_arcs
from aiparse_hpc.models.biaffine.draft import add_draft_weights, draft
from aiparse_hpc.models.biaffine.settings import BiaffineSettings
from aiparse_hpc.models.biaffine.valency import add_valency_weights, valency_loss
from aiparse_hpc.neural.batches import padded_rows
from aiparse_hpc.neural.encoders.encoder import Batch, WordVectors
from aiparse_hpc.neural.layers import (
    UNKNOWN_CLASS,
    InitialWeights,
    Weights,
    linear,
    softmax_loss,
    take_rows,
)
from aiparse_hpc.neural.network import Lesson, Network
from aiparse_hpc.neural.parser import TreeHead, describe_relations
from aiparse_hpc.structures.projectivity import choose_decoder
from aiparse_hpc.structures.relations import best_relations
from aiparse_hpc.structures.spanning import best_tree


def arc_lesson(treebanks: Treebanks, old: Arrays) -> Lesson:
    arrays, relations = describe_relations(treebanks, old)
    decoder = choose_decoder("mst" if "mst" in old.get("decoder", ()) else "auto", treebanks.train)
    # A relation is scored on an arc, so it teaches nothing where the head is unknown.
    relations[treebanks.train.heads == NO_HEAD] = UNKNOWN_CLASS
    return Lesson(arrays | {"decoder": strings([decoder])}, {"relations": relations})


class _Roles(NamedTuple):
    """A row for each token of the batch. The tables for heads have the root's row before those."""

    arc_dependent: Tensor  # U a + u.
    arc_head: Tensor
    relation_dependent: Tensor
    relation_head: Tensor
    bands: Tensor | None  # D a + v.
    drafted: list[ScoredGroup]

    def arcs(self, lengths: np.ndarray) -> Iterator[ScoredGroup]:
        return score_arcs(self.arc_dependent, self.arc_head, self.bands, lengths)


class BiaffineHead(TreeHead):
    def __init__(self, settings: BiaffineSettings, model: Arrays) -> None:
        self._model = model
        self._sizes = [settings.network.arc_size, settings.network.relation_size]
        self._distances, self._valency = settings.network.distances, settings.network.valency
        self._draft_size = settings.network.draft_size
        self.decoder = model["decoder"][0] if settings.decoder == "auto" else settings.decoder
        self.several_roots = bool(model["several_roots"])

    def add_weights(self, weights: InitialWeights, width: int) -> None:
        arc, relation = self._sizes
        weights.add_linear("roles", width, 2 * (arc + relation))
        weights.add_uniform("root", 1, arc + relation)
        weights.add_linear("arcs", arc, arc, spread=0)
        weights.add_linear("pairs", 3 * relation, 2 * relation)
        classes = len(self._model["relations"])
        weights.add_linear("relations", 2 * relation, classes, rows="first", spread=0)
        if self._distances:
            weights.add_linear("distances", arc, BANDS, spread=0)
        if self._draft_size:
            add_draft_weights(weights, width, self._draft_size, 2 * (arc + relation))
        if self._valency:
            add_valency_weights(weights, width, classes)

    def _roles(self, weights: Weights, words: WordVectors, batch: Batch) -> _Roles:
        both, drafted = linear(weights, "roles", words.values), list[ScoredGroup]()
        if self._draft_size:
            drafted, relatives = draft(weights, words, batch.lengths)
            both = both + relatives
        dependents, heads = words.dropout.units("output", functional.gelu(both)).chunk(2, 1)
        for_arcs, for_relations = dependents.split(self._sizes, 1)
        # Rows are taken in float32, so that the gradients of a head's many copies add well.
        root = functional.gelu(weights["root"])[None]
        arc_head, relation_head = (
            torch.cat([root, words.in_order(heads)]).float().split(self._sizes, 1)
        )
        bands = linear(weights, "distances", for_arcs) if self._distances else None
        return _Roles(
            arc_dependent=words.in_order(linear(weights, "arcs", for_arcs)).float(),
            arc_head=arc_head,
            relation_dependent=words.in_order(for_relations).float(),
            relation_head=relation_head,
            bands=None if bands is None else words.in_order(bands).float(),
            drafted=drafted,
        )

    def _relations(
        self, weights: Weights, roles: _Roles, batch: Batch, heads: np.ndarray
    ) -> Tensor:
        """[token, relation], for the arc from each token's head."""
        starts = np.repeat(offsets_of(batch.lengths)[:-1], batch.lengths)
        head = take_rows(roles.relation_head, padded_rows(np.where(heads > 0, starts + heads, 0)))
        own = take_rows(roles.relation_dependent, padded_rows(np.arange(len(heads))))
        pairs = torch.cat([own, head, own * head], 1).to(weights["root"].dtype)
        hidden = functional.gelu(linear(weights, "pairs", pairs))
        return linear(weights, "relations", hidden)[: len(heads)].float()

    def loss(self, weights: Weights, words: WordVectors, batch: Batch, targets: Arrays) -> Tensor:
        roles = self._roles(weights, words, batch)
        heads = np.asarray(batch.corpus.heads)[batch.tokens]
        relations = targets["relations"][batch.tokens]
        loss = softmax_loss(self._relations(weights, roles, batch, heads), relations)
        if self._valency:
            side = valency_loss(weights, words, batch.lengths, heads, relations)
            loss = loss + self._valency * side
        return loss + arc_loss([*roles.arcs(batch.lengths), *roles.drafted], heads)

    def _matrices(self, roles: _Roles, lengths: np.ndarray) -> np.ndarray:
        """Each sentence's log probabilities as [head, child], in an array of objects."""
        matrices = np.empty(len(lengths), object)
        for group, scores in roles.arcs(lengths):
            # The root has a column too, though it takes no head.
            square = functional.pad(scores.log_softmax(2).mT, (1, 0)).cpu().numpy()
            for sentence, matrix in zip(group.sequences, square, strict=True):
                size = lengths[sentence] + 1
                matrices[sentence] = matrix[:size, :size].copy()
        return matrices

    def predict(self, weights: Weights, words: WordVectors, batch: Batch) -> Arrays:
        roles, given = self._roles(weights, words, batch), batch.corpus.heads
        heads = self._best_trees(roles, batch.lengths) if given is None else given[batch.tokens]
        relations = self._relations(weights, roles, batch, heads)
        return {"heads": heads, "relation_scores": relations.cpu().numpy()}

    def _best_trees(self, roles: _Roles, lengths: np.ndarray) -> np.ndarray:
        heads = np.empty(lengths.sum(), np.int32)
        trees = np.split(heads, offsets_of(lengths)[1:-1])
        for scores, tree in zip(self._matrices(roles, lengths), trees, strict=True):
            best_tree(scores, self.decoder == "eisner", self.several_roots, tree)
        return heads

    def annotate(self, corpus: Corpus, answers: Arrays) -> Corpus:
        corpus = replace(corpus, heads=answers["heads"])
        relations = best_relations(answers["relation_scores"], corpus, self._model)
        return corpus.with_columns(deprel=column_of(self._model["relations"].tolist(), relations))

    def arc_scores(self, network: Network, corpus: Corpus, quickly: bool) -> Iterator[np.ndarray]:
        def matrices(weights: Weights, words: WordVectors, batch: Batch) -> Arrays:
            return {"arcs": self._matrices(self._roles(weights, words, batch), batch.lengths)}

        return iter(network.ask(corpus, matrices)["arcs"])
