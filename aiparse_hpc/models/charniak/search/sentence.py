"""Parsing one sentence: guide, coarse chart, forest, lexicalised graph.

A tree's score is a weighted sum of the grammar's log probability, the tagger's log posteriors of
its tags, and the span classifier's log odds of its phrases.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.charniak.grammar.contexts import symbols_of
from aiparse_hpc.models.charniak.grammar.inventory import Inventory
from aiparse_hpc.models.charniak.grammar.smoothing import build_tables
from aiparse_hpc.models.charniak.grammar.variables import relevant_columns
from aiparse_hpc.models.charniak.guide import spans
from aiparse_hpc.models.charniak.guide.stage import Guide, GuidedSentence
from aiparse_hpc.models.charniak.search import chart, decoding, rescoring
from aiparse_hpc.models.charniak.search.forest import grow_forest, new_forest

# The powers of the three models in their product, and each phrase's log bonus.
_GRAMMAR, _TAGGER, _SPANS, _PHRASE = 0.45, 0.55, 0.25, 0.25
# A bracket is worth writing if its posterior exceeds this.
_BRACKET_COST = 0.45
# A tag's posterior and a span's odds must reach these multiples of the beam.
_TAG_BEAM, _SPAN_BEAM = 5.0, 3.0
# The forest and the graph start with so many entries, and double when a sentence needs more.
_FIRST_SIZE = 1 << 15
# The coarse score of a sentence must stay this far from underflow and overflow.
_LEAST_SCORE, _MOST_SCORE = 1e-280, 1e280


class Search:
    """`parse` prepares a sentence, and the other methods describe the one prepared last.

    They give a tree as rows of start, end and label, in the order of its opening brackets.
    """

    def __init__(
        self, grammar: Arrays, guide: Guide, beam: float, guide_weight: float, longest: int
    ) -> None:
        self.inventory = inventory = Inventory.from_arrays(grammar)
        self._guide, self._beam, self._weight = guide, beam, guide_weight
        self._symbols = symbols_of(inventory)
        self._transitions = chart.smooth_transitions(grammar["transitions"])
        self._scorer = rescoring.new_scorer(build_tables(inventory, grammar))
        self._relevant = relevant_columns(inventory.orders)
        self._tag_labels = np.ascontiguousarray(inventory.splits.T)
        self._scratch = spans.new_scratch(longest)
        self._forest, self._graph = new_forest(_FIRST_SIZE), rescoring.new_graph(_FIRST_SIZE)

    def parse(self, sentence: GuidedSentence) -> bool:
        """Returns False if the coarse scores left the range of floating point."""
        guide, beam = self._guide, self._beam
        self._items = items = chart.allowed_items(
            sentence.posteriors,
            guide.tag_priors,
            self._tag_labels[self.inventory.groups[sentence.words]],
            guide.span_odds(self._scratch, sentence),
            guide.outputs,
            # The best tag has at least an even share, so it always passes.
            min(_TAG_BEAM * beam, 0.5 / len(guide.tag_priors)),
            math.log(_SPAN_BEAM * beam),
        )
        coarse = chart.inside_pass(items, self._transitions)
        if not _LEAST_SCORE < coarse.inside[-1] < _MOST_SCORE:
            return False
        while not grow_forest(self._symbols, items, coarse, beam, self._forest):
            self._forest = new_forest(2 * len(self._forest.items))
        task = rescoring.Rescoring(
            symbols=self._symbols,
            scorer=self._scorer,
            relevant=self._relevant,
            spans=items.spans,
            words=sentence.words,
            beam=beam,
        )
        while not rescoring.unfold(task, self._forest, self._graph):
            self._graph = rescoring.new_graph(2 * len(self._graph.nodes))
        return True

    def _is_phrase(self) -> np.ndarray:
        return self._items.spans[:, chart.LABEL] >= self._symbols.tags

    def _scores(self) -> np.ndarray:
        """By edge, under the product of the grammar and the guide."""
        guided = self._items.scores
        bonuses = np.where(self._is_phrase(), _SPANS * guided + _PHRASE, _TAGGER * guided)
        # The product is tempered, since its factors see the same words.
        temper = 1 / (1 + self._weight * (1 / _GRAMMAR - 1))
        bonuses *= self._weight * temper / _GRAMMAR
        return decoding.edge_scores(self._graph, self._forest, temper, bonuses)

    def log_probability(self) -> float:
        """Of the sentence under the grammar alone, summed over the trees within the beam."""
        logs = self._graph.edges["log"][: self._graph.sizes[rescoring.EDGES]].copy()
        return decoding.inside(self._graph, logs, False)[0]

    def safest_tree(self) -> np.ndarray:
        _, shares = decoding.inside(self._graph, self._scores(), False)
        costs = _BRACKET_COST * self._is_phrase()
        return self._items.spans[decoding.safest_tree(self._graph, self._forest, shares, costs)]

    def best_trees(self, most: int) -> Iterator[tuple[float, np.ndarray]]:
        """With the log of p(sentence) p(tree | sentence), where the guide shapes the second."""
        scores = self._scores()
        shift = self.log_probability() - decoding.inside(self._graph, scores, False)[0]
        for score, tree in islice(decoding.best_trees(self._graph, self._forest, scores), most):
            yield score + shift, self._items.spans[tree]
