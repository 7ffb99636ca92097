"""One model of the cascade: a table of weights that scores trees, and what can be done with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.features.keys import SentenceSpace, space_for
from aiparse_hpc.features.templates import ARC, KINDS, LABELLED, Features, compile_templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.perceptron import shift_for
from aiparse_hpc.models.sparse_perceptron.decoding.first_order import (
    parse_arcs,
    score_arcs,
)
from aiparse_hpc.models.sparse_perceptron.decoding.higher_order import parse_parts, score_moves
from aiparse_hpc.models.sparse_perceptron.decoding.parts import PartScorer, TreeConstraints
from aiparse_hpc.models.sparse_perceptron.graph import NO_TREES, ArcGraph, trees_of
from aiparse_hpc.models.sparse_perceptron.updates import (
    PART,
    STEPS_PER_WORD,
    list_parts,
    list_updates,
)

# A first guess at the room that a list of parts needs. If it is short, they are listed again.
_PARTS_PER_WORD = 8
# An arc that contradicts a known one loses far more than arcs score. It is not forbidden outright,
# because the chart must find a projective tree even where known arcs cross.
_PENALTY = 1 << 24


class PartUpdates(NamedTuple):
    updates: np.ndarray  # 2 * slot to raise a weight, 2 * slot + 1 to lower it
    ends: np.ndarray  # where each part's updates end
    space: SentenceSpace  # what the last part's features saw


@dataclass(frozen=True)
class LinearParser:
    """Results have a row for each word of the `sentences` named.

    A decoder is `eisner`, `mst`, or `each-word` for heads that need not form a tree.
    """

    table: np.ndarray
    features: Features
    several_roots: bool

    @classmethod
    def of(cls, model: Arrays, table: np.ndarray) -> "LinearParser":
        by_length = bool(model["by_length"])
        features = compile_templates(list(model["templates"]), shift_for(table), by_length)
        return cls(table, features, bool(model.get("several_roots")))

    @property
    def is_arc_factored(self) -> bool:
        return bool(self.features.bounds[LABELLED] == self.features.bounds[KINDS])

    def parse(
        self, graph: ArcGraph, sentences: np.ndarray, decoder: str, margin: int | None = None
    ) -> np.ndarray:
        """The best trees that keep as many of the graph's gold arcs as the decoder can.

        With a `margin`, as in training, every other arc instead leads a gold one by so much.
        """
        lengths = graph.lengths(sentences)
        scorer, constraints = self._scorer(lengths, margin), self._constraints(decoder)
        if not self.is_arc_factored:
            trees = np.zeros((lengths.sum(), 2), np.int32)
            parse_parts(scorer, graph, sentences, constraints, trees)
            return trees
        heads = np.empty((lengths.sum(), 1), np.int32)
        parse_arcs(scorer, graph, sentences, constraints, 0, heads)
        return trees_of(heads[:, 0])

    def prune(self, graph: ArcGraph, sentences: np.ndarray, most: int, gap: int) -> np.ndarray:
        """Candidates for the next model. Column 0 is the best projective tree, as in `parse`."""
        lengths = graph.lengths(sentences)
        kept = np.empty((lengths.sum(), most), np.int32)
        parse_arcs(self._scorer(lengths), graph, sentences, self._constraints("eisner"), gap, kept)
        return kept

    def arc_scores(self, graph: ArcGraph) -> Iterator[np.ndarray]:
        """Each sentence's `[head, child]`, with minus infinity for the arcs that were pruned.

        A second-order model gives the change in the gold tree's score if the child alone moves.
        """
        lengths = np.diff(graph.text.offsets)
        scorer, is_arc_factored = self._scorer(lengths, margin=0), self.is_arc_factored
        for sentence, n in enumerate(lengths.tolist()):
            scores = np.full((n + 1, n + 1), -np.inf, np.float32)
            if is_arc_factored:
                score_arcs(scorer, graph, sentence, scores)
            else:
                score_moves(scorer, graph, sentence, self.several_roots, scores)
            yield scores

    def mistakes(
        self, graph: ArcGraph, sentences: np.ndarray, decoder: str, margin: int
    ) -> tuple[np.ndarray, int]:
        """The updates that the best trees call for, and how many of their heads are wrong."""
        gold = self.completed(graph, sentences, decoder)
        parts = self.parts(graph, sentences, gold, self.parse(graph, sentences, decoder, margin))
        return self.updates(graph, parts).updates, int((parts["kind"] == ARC).sum()) // 2

    def completed(self, graph: ArcGraph, sentences: np.ndarray, decoder: str) -> np.ndarray:
        """The gold trees. What is unknown comes from the best tree that agrees with the rest.

        This is the latent perceptron of Sun et al. (2009).
        """
        tokens, lengths = spans(graph.text.offsets, sentences)
        gold = graph.gold[tokens]
        if gold.min(initial=0) < 0:
            is_open = np.isin(sentences, np.repeat(sentences, lengths)[gold.min(1) < 0])
            rows = np.repeat(is_open, lengths)
            best = self.parse(graph, sentences[is_open], decoder)
            gold[rows] = np.where(gold[rows] < 0, best, gold[rows])
        return gold

    def parts(
        self, graph: ArcGraph, sentences: np.ndarray, gold: np.ndarray, found: np.ndarray = NO_TREES
    ) -> np.ndarray:
        """The PARTs in which the trees `found` differ from the `gold` ones, or all gold parts."""
        lengths, bounds = graph.lengths(sentences), self.features.bounds
        outlines = np.zeros((2, STEPS_PER_WORD * (lengths.max(initial=0) + 1)), PART)
        parts = np.empty(_PARTS_PER_WORD * lengths.sum(), PART)
        given = bounds, sentences, lengths, gold, found, outlines
        while (count := list_parts(*given, parts)) > len(parts):
            parts = np.empty(count, PART)
        return parts[:count]

    def gold_parts(self, graph: ArcGraph, sentences: np.ndarray) -> np.ndarray:
        """All parts of the gold trees, in which a word without a known head hangs from the root."""
        gold = graph.gold[spans(graph.text.offsets, sentences)[0]]
        return self.parts(graph, sentences, np.maximum(gold, 0))

    def updates(self, graph: ArcGraph, parts: np.ndarray) -> PartUpdates:
        scorer, bounds = self._scorer(graph.lengths(parts["sentence"])), self.features.bounds
        most = 2 * int((bounds[1:] - bounds[:-1])[parts["kind"]].sum())
        updates, ends = np.empty(most, np.int32), np.empty(len(parts), np.int64)
        count = list_updates(scorer, graph, parts, updates, ends)
        return PartUpdates(updates=updates[:count], ends=ends, space=scorer.space)

    def _scorer(self, lengths: np.ndarray, margin: int | None = None) -> PartScorer:
        space = space_for(self.features, lengths.max(initial=0))
        penalty = _PENALTY if margin is None else 0
        return PartScorer(self.table, self.features, space, margin=margin or 0, penalty=penalty)

    def _constraints(self, decoder: str) -> TreeConstraints:
        is_tree, projective = decoder != "each-word", decoder == "eisner"
        return TreeConstraints(is_tree, projective, self.several_roots)
