"""How sure any dependency parser is of each head, and which trees come next after its best."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Column, Corpus, column_of
from aiparse_hpc.corpus.held_out import FEWEST_TO_HOLD_OUT, HELD_OUT, to_score, unseen
from aiparse_hpc.corpus.tree_notes import HEAD_PROB, RANK, SCORE, repeated
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator, ArcScorer
from aiparse_hpc.interfaces.recipe import Data
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.recipes.calibration import (
    Calibration,
    arc_weights,
    calibration_arrays,
)
from aiparse_hpc.recipes.supervised import SupervisedRecipe
from aiparse_hpc.structures.all_trees.completion import restricted, with_last_resorts
from aiparse_hpc.structures.all_trees.k_best import k_best_trees
from aiparse_hpc.structures.all_trees.marginals import arc_marginals
from aiparse_hpc.structures.projectivity import crosses
from aiparse_hpc.structures.spanning import best_tree

log = logging.getLogger(__name__)

# What the names of the stored arrays start with, in the parser's stage.
PREFIX = "calibration/"
# Probabilities are written in so many steps. The last is kept for the arcs that the user gave.
_STEPS = 1000


def calibrate(model: TrainedModel, data: Data) -> Arrays:
    """What `Alternatives` needs to give probabilities, from sentences that were not trained on."""
    key = "data.dev" if "data.dev" in data else HELD_OUT
    if key not in data:
        return {}
    corpus = data[key]
    recipe = cast(SupervisedRecipe[Any], model.recipe)
    is_unseen = ~recipe.seen_by_init.has(corpus)
    if recipe.settings.data.overlap:
        is_unseen &= unseen(corpus, data["data.train"])
    if not (chosen := to_score(corpus, is_unseen)).any():
        return {}
    pipeline, parser, sample = (
        model.pipeline,
        cast(ArcScorer, model.predictor),
        corpus.select(chosen),
    )
    if "vector" in pipeline.requires:
        vectors = data["data.vectors"].vectors[key]
        rows, ids = np.unique(vectors.rows[np.repeat(chosen, corpus.lengths)], return_inverse=True)
        spelt = [" ".join(map(repr, row)) for row in vectors.values[rows].tolist()]
        sample = sample.with_columns(vector=column_of(spelt, ids))
    try:
        parses = list(_parse(parser, pipeline.unchecked().run(sample, until=parser))[1])
    except InputError as error:  # The model must be stored all the same.
        log.warning(f"confidence cannot be calibrated on {key}: {error}")
        return {}
    kind = parser.decoder == "eisner", parser.several_roots
    arrays = calibration_arrays(parses, np.asarray(sample.heads), *kind)
    return {PREFIX + name: array for name, array in arrays.items()}


def _parse(
    parser: ArcScorer, corpus: Corpus
) -> tuple[Corpus, Iterator[tuple[np.ndarray, np.ndarray]]]:
    """The corpus with the parser's layers but the heads, and each sentence's heads and scores.

    Where the scores alone decide all of that, they are computed only once.
    """
    if corpus.heads is None and parser.is_arc_factored and parser.provides == ("head",):
        return corpus, ((_decode(parser, s), s) for s in parser.all_arc_scores(corpus))
    parsed = parser(corpus) if corpus.heads is None else parser.completed(corpus)
    trees = np.split(np.asarray(parsed.heads), corpus.offsets[1:-1])
    return parsed, zip(trees, parser.all_arc_scores(parsed), strict=True)


def _decode(parser: ArcScorer, scores: np.ndarray) -> np.ndarray:
    heads, scores = np.empty(len(scores) - 1, np.int32), np.ascontiguousarray(scores, np.float32)
    best_tree(scores, parser.decoder == "eisner", parser.several_roots, heads)
    return heads


class Alternatives(Annotator):
    """Stands in for a parser, and adds HEAD_PROB, or repeats each sentence for its `nbest` trees.

    Arcs in `corpus.heads` are kept, and only the trees that have them count.
    """

    def __init__(self, parser: ArcScorer, model: Arrays, confidence: bool, nbest: int | None):
        if nbest and not parser.is_arc_factored:
            raise InputError(
                "nbest needs a parser that scores a tree arc by arc, such as the sparse perceptron "
                "with order=1, and this model does not. It can write confidence=true"
            )
        stored = {k.removeprefix(PREFIX): v for k, v in model.items() if k.startswith(PREFIX)}
        if confidence and not stored:
            raise InputError(
                "confidence=true needs a calibrated model, and a run calibrates as it finishes, on "
                f"dev data or on a twentieth of {FEWEST_TO_HOLD_OUT} or more training sentences. "
                "Let the run finish or, if it has, train it again with data.dev=FILE --overwrite"
            )
        self._parser, self._nbest = parser, nbest
        self._calibration = Calibration(stored) if confidence else None
        self.requires, self.hands_on = parser.requires, parser.hands_on
        self.provides = (*parser.provides, *[HEAD_PROB] * confidence)
        # A block's output, and the memory for it, grow with the lists.
        parser.block_characters = max(parser.block_characters // (nbest or 1), 1 << 12)

    def __call__(self, corpus: Corpus) -> Corpus:
        parsed, parses = _parse(self._parser, corpus)
        given = corpus.heads
        starts, lists, totals, marginals = corpus.offsets.tolist(), [], [], []
        for start, (tree, scores) in zip(starts, parses, strict=False):
            own = None if given is None else given[start : start + len(tree)]
            trees, sums, shares = self._weigh(tree, scores, own)
            lists.append(trees)
            totals.append(sums)
            marginals.append(shares)
        heads = np.concatenate(lists, axis=None).astype(np.int32)
        if self._nbest:
            counts = np.array(list(map(len, lists)))
            corpus = repeated(corpus, counts)
            parsed = self._parser.labelled(replace(corpus, heads=heads))
            ranks = np.concatenate([np.arange(1, count + 1) for count in counts])
            layers = {RANK: ranks, SCORE: np.concatenate(totals)}
            parsed = replace(parsed, sentences=parsed.sentences | layers)
        if self._calibration:
            probabilities = self._calibration(np.concatenate(marginals, axis=None))
            parsed = parsed.with_columns(**{HEAD_PROB: _as_column(probabilities, corpus.heads)})
        return replace(parsed, heads=heads)

    def _weigh(
        self, tree: np.ndarray, scores: np.ndarray, given: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A sentence's trees `[rank, word]` and, if wanted, their scores and marginals."""
        words, trees = np.arange(1, len(scores)), tree[None]
        projective, several_roots = self._parser.decoder == "eisner", self._parser.several_roots
        totals = marginals = np.zeros(0)
        if given is not None:
            taken = with_last_resorts(scores)[tree, words]
            scores = restricted(scores, given, several_roots)
            scores[tree, words] = taken
            projective = projective and not crosses(np.stack([tree, words], axis=1)).any()
            several_roots = several_roots or int(np.count_nonzero(tree == 0)) > 1
        if self._nbest:
            # Among trees that tie, the parser's own choice comes first.
            others = k_best_trees(scores, projective, several_roots, self._nbest)
            trees = np.vstack([tree, others[(others != tree).any(1)]])
            totals = scores[trees, words].sum(1, np.float64)
            order = np.argsort(-totals, stable=True)[: self._nbest]
            trees, totals = trees[order], totals[order]
        if self._calibration:
            weights = arc_weights(scores, tree, self._calibration.temperature)
            marginals = arc_marginals(weights, projective, several_roots)[trees, words]
        return trees, totals, marginals


def _as_column(probabilities: np.ndarray, given: np.ndarray | None) -> Column:
    steps = np.rint(probabilities * _STEPS).clip(0, _STEPS - 1).astype(np.int32)
    if given is not None:
        steps[given != NO_HEAD] = _STEPS
    return column_of([f"{step / _STEPS:.3f}" for step in range(_STEPS + 1)], steps)
