"""One model of the cascade: a table of weights that scores trees, and what can be done with it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aiparse_hpc.features.keys import SentenceSpace, space_for
from aiparse_hpc.features.templates import ARC, KINDS, LABELLED, Features, compile_templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.perceptron import shift_for
from aiparse_hpc.models.sparse_perceptron.decoding.first_order import (
    TreeConstraints,
    parse_arcs,
    score_arcs,
)
from aiparse_hpc.models.sparse_perceptron.decoding.higher_order import parse_parts
from aiparse_hpc.models.sparse_perceptron.decoding.parts import PartScorer
from aiparse_hpc.models.sparse_perceptron.graph import NO_TREES, ArcGraph, trees_of
from aiparse_hpc.models.sparse_perceptron.updates import (
    PART,
    STEPS_PER_WORD,
    list_parts,
    list_updates,
)

# A first guess at the room that a list of parts needs. If it is short, they are listed again.
_PARTS_PER_WORD = 8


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

    def parse(
        self, graph: ArcGraph, sentences: np.ndarray, decoder: str, margin: int = 0
    ) -> np.ndarray:
        """The best trees. In training, each arc that is not gold has a lead of `margin`."""
        lengths = graph.lengths(sentences)
        scorer, constraints = self._scorer(lengths, margin), self._constraints(decoder)
        if self.features.bounds[LABELLED] < self.features.bounds[KINDS]:
            trees = np.zeros((lengths.sum(), 2), np.int32)
            parse_parts(scorer, graph, sentences, constraints, trees)
            return trees
        heads = np.empty((lengths.sum(), 1), np.int32)
        parse_arcs(scorer, graph, sentences, constraints, 0, heads)
        return trees_of(heads[:, 0])

    def prune(self, graph: ArcGraph, sentences: np.ndarray, most: int, gap: int) -> np.ndarray:
        """Candidates for the next model. Column 0 is the best projective tree."""
        lengths = graph.lengths(sentences)
        kept = np.empty((lengths.sum(), most), np.int32)
        parse_arcs(self._scorer(lengths), graph, sentences, self._constraints("eisner"), gap, kept)
        return kept

    def arc_scores(self, graph: ArcGraph, sentence: int) -> np.ndarray:
        lengths = graph.lengths(np.array([sentence]))
        scores = np.empty((lengths[0] + 1, lengths[0] + 1), np.float32)
        score_arcs(self._scorer(lengths), graph, sentence, scores)
        return scores

    def mistakes(
        self, graph: ArcGraph, sentences: np.ndarray, decoder: str, margin: int
    ) -> tuple[np.ndarray, int]:
        """The updates that the best trees call for, and how many of their heads are wrong."""
        parts = self.parts(graph, sentences, self.parse(graph, sentences, decoder, margin))
        return self.updates(graph, parts).updates, int((parts["kind"] == ARC).sum()) // 2

    def parts(
        self, graph: ArcGraph, sentences: np.ndarray, found: np.ndarray = NO_TREES
    ) -> np.ndarray:
        """The PARTs in which the trees `found` differ from the gold ones, or all gold parts."""
        lengths, bounds = graph.lengths(sentences), self.features.bounds
        outlines = np.zeros((2, STEPS_PER_WORD * (lengths.max(initial=0) + 1)), PART)
        parts = np.empty(_PARTS_PER_WORD * lengths.sum(), PART)
        while (count := list_parts(bounds, graph, sentences, found, outlines, parts)) > len(parts):
            parts = np.empty(count, PART)
        return parts[:count]

    def updates(self, graph: ArcGraph, parts: np.ndarray) -> PartUpdates:
        scorer, bounds = self._scorer(graph.lengths(parts["sentence"])), self.features.bounds
        most = 2 * int((bounds[1:] - bounds[:-1])[parts["kind"]].sum())
        updates, ends = np.empty(most, np.int32), np.empty(len(parts), np.int64)
        count = list_updates(scorer, graph, parts, updates, ends)
        return PartUpdates(updates=updates[:count], ends=ends, space=scorer.space)

    def _scorer(self, lengths: np.ndarray, margin: int = 0) -> PartScorer:
        space = space_for(self.features, lengths.max(initial=0))
        return PartScorer(table=self.table, features=self.features, space=space, margin=margin)

    def _constraints(self, decoder: str) -> TreeConstraints:
        is_tree, projective = decoder != "each-word", decoder == "eisner"
        return TreeConstraints(is_tree, projective, self.several_roots)
