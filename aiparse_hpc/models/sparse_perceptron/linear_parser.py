"""One model of the cascade, applied to arrays."""

from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.features.atoms import HashedCorpus
from aiparse_hpc.features.keys import SentenceSpace, space_for
from aiparse_hpc.features.templates import ARC, KINDS, SIBLING, Features, compile_templates
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.perceptron import shift_for
from aiparse_hpc.models.sparse_perceptron.decoding.first_order import (
    EACH_WORD,
    EISNER,
    MST,
    parse_arcs,
)
from aiparse_hpc.models.sparse_perceptron.decoding.higher_order import parse_parts
from aiparse_hpc.models.sparse_perceptron.decoding.lookups import lookups_for
from aiparse_hpc.models.sparse_perceptron.updates import (
    KIND,
    PART_COLUMNS,
    list_parts,
    list_updates,
)

_DECODERS = {"eisner": EISNER, "mst": MST, "each-word": EACH_WORD}
NO_TREES = np.zeros((0, 2), np.int32)


@dataclass(frozen=True)
class Graph:
    """A text with what the filter made of it: a guiding tree and each word's possible heads.

    `candidates[token]` is padded with -1. Without columns, it allows every head.
    """

    text: HashedCorpus
    guide: np.ndarray
    candidates: np.ndarray

    @classmethod
    def complete(cls, text: HashedCorpus) -> "Graph":
        return cls(text, np.zeros(0, np.int32), np.zeros((len(text.atoms), 0), np.int32))

    @classmethod
    def pruned(cls, text: HashedCorpus, candidates: np.ndarray) -> "Graph":
        return cls(text, candidates[:, 0].copy(), candidates)

    def including(self, heads: np.ndarray) -> "Graph":
        """The graph with these arcs too, for training cannot prefer an arc that it never scores."""
        if not self.candidates.shape[1]:
            return self
        candidates = np.pad(self.candidates, ((0, 0), (0, 1)), constant_values=-1)
        lost = np.flatnonzero((candidates != heads[:, None]).all(1))
        candidates[lost, (candidates[lost] >= 0).sum(1)] = heads[lost]
        return replace(self, candidates=candidates)

    def lengths(self, sentences: np.ndarray) -> np.ndarray:
        return self.text.offsets[sentences + 1] - self.text.offsets[sentences]


@dataclass(frozen=True)
class Level:
    """Trees have a row for each word, with its head and its label (see `parts`).

    A `gold` tree covers the whole text. Other trees cover just the `sentences` named.
    """

    table: np.ndarray
    features: Features
    several_roots: bool = False

    @classmethod
    def of(cls, model: Arrays, table: np.ndarray) -> "Level":
        by_length = bool(model["by_length"])
        features = compile_templates(list(model["templates"]), shift_for(table), by_length)
        return cls(table, features, bool(model.get("several_roots")))

    def parse(
        self,
        graph: Graph,
        sentences: np.ndarray,
        decoder: str,
        gold: np.ndarray = NO_TREES,
        margin: int = 0,
    ) -> np.ndarray:
        """The best trees. In training, each arc that is not in `gold` has a lead of `margin`."""
        if self.features.bounds[SIBLING] == self.features.bounds[KINDS]:
            return self._parse_arcs(graph, sentences, decoder, gold, margin)[0]
        space, found = self._space(graph, sentences)
        arguments = (graph.text, graph.guide, graph.candidates, sentences, gold, margin)
        search = (decoder == "eisner", self.several_roots)
        scratch = (space, lookups_for(self.features))
        parse_parts(self.table, self.features, *arguments, *search, *scratch, found)
        return found

    def mistakes(
        self, graph: Graph, sentences: np.ndarray, decoder: str, gold: np.ndarray, margin: int
    ) -> tuple[np.ndarray, int]:
        """The updates that the best trees call for, and how many of their heads are wrong."""
        parts = self.parts(
            graph, sentences, gold, self.parse(graph, sentences, decoder, gold, margin)
        )
        return self.updates(graph, sentences, parts)[0], int((parts[:, KIND] == ARC).sum()) // 2

    def prune(self, graph: Graph, sentences: np.ndarray, most: int, gap: int) -> np.ndarray:
        """Candidates for the next model. Column 0 is the best projective tree."""
        return self._parse_arcs(graph, sentences, "eisner", most=most, gap=gap)[1]

    def arc_scores(self, graph: Graph, sentence: int) -> np.ndarray:
        return self._parse_arcs(graph, np.array([sentence]), "each-word")[2]

    def parts(
        self, graph: Graph, sentences: np.ndarray, gold: np.ndarray, found: np.ndarray = NO_TREES
    ) -> np.ndarray:
        """The parts in which the trees `found` differ from the gold ones, or all gold parts."""
        lengths = graph.lengths(sentences)
        outlines = np.zeros((2, 3 * lengths.max(initial=0) + 3, KIND), np.int64)
        arguments = (self.features.bounds, graph.text.offsets, sentences, gold, found, outlines)
        parts = np.empty((8 * lengths.sum(), PART_COLUMNS), np.int64)
        while (count := list_parts(*arguments, parts)) > len(parts):
            parts = np.empty((count, PART_COLUMNS), np.int64)
        return parts[:count]

    def updates(
        self, graph: Graph, sentences: np.ndarray, parts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, SentenceSpace]:
        """The parts' updates, where those of each part end, and what the last part saw."""
        bounds = self.features.bounds
        most = 2 * int((bounds[1:] - bounds[:-1])[parts[:, KIND]].sum())
        updates, ends = np.empty(most, np.int32), np.empty(len(parts), np.int64)
        space = self._space(graph, sentences)[0]
        list_updates(self.features, graph.text, graph.guide, parts, space, updates, ends)
        return updates[: ends[-1] if len(ends) else 0], ends, space

    def _space(self, graph: Graph, sentences: np.ndarray) -> tuple[SentenceSpace, np.ndarray]:
        lengths = graph.lengths(sentences)
        trees = np.zeros((lengths.sum(), 2), np.int32)
        return space_for(self.features, lengths.max(initial=0)), trees

    def _parse_arcs(
        self,
        graph: Graph,
        sentences: np.ndarray,
        decoder: str,
        gold: np.ndarray = NO_TREES,
        margin: int = 0,
        most: int = 0,
        gap: int = 0,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        space, found = self._space(graph, sentences)
        kept = np.empty((len(found), most), np.int32)
        problem = (graph.text, graph.guide, graph.candidates, sentences, gold, margin)
        search = (_DECODERS[decoder], self.several_roots)
        scratch = (space, lookups_for(self.features))
        scores = parse_arcs(
            self.table, self.features, *problem, *search, *scratch, found, kept, gap
        )
        return found, kept, scores
