"""Brackets first and labels second, as in Zhang, Zhou and Li (2020), but with a local loss.

    l, l', r, r' = gelu(W x + b)             (a word as a span's first, and as its last)
    score(i, j)  = r_j . (U l_i + u) + p_ij  (the log odds that words i to j are a phrase)
    labels(i, j) = V gelu(R [l'_i, r'_j, l'_i r'_j] + c) + e

The prior p is the log odds in the treebank, for a span of that length with each end at the
sentence's edge or not. Two word vectors could tell that only by learning to count.

Each span is a yes or no of its own in training, which spares the inside algorithm and is about as
accurate (Gaddy, Stern and Klein 2018). Prediction finds the best brackets that do not cross.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.ragged import spans as items_of
from aiparse_hpc.corpus.treebank import escape
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.models.spans.phrases import Phrases, bracketed
from aiparse_hpc.models.spans.settings import SpanNetwork
from aiparse_hpc.neural.batches import Group, length_groups, padded_rows
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.encoders.encoder import Batch, WordVectors
from aiparse_hpc.neural.layers import InitialWeights, Weights, linear, softmax_loss, take_rows
from aiparse_hpc.neural.network import Head, Lesson
from aiparse_hpc.recipes.brackets import bracket_counts, bracket_percentages
from aiparse_hpc.structures.bracketing import best_brackets

# Longer spans share the prior of this length.
_LONGEST_COUNTED = 40
# The prior of every span in a model that stores none.
_FLAT_PRIOR = -2.5


def _kinds(first: np.ndarray, last: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each span's place among the priors. `lengths` are those of the spans' sentences."""
    return (
        4 * (last - first).clip(0, _LONGEST_COUNTED - 1) + 2 * (first == 0) + (last == lengths - 1)
    )


def _priors(phrases: Phrases, lengths: np.ndarray) -> np.ndarray:
    size, (first, last) = 4 * _LONGEST_COUNTED, phrases.spans.T
    found = np.bincount(
        _kinds(first, last, np.repeat(lengths, np.diff(phrases.offsets))), None, size
    )
    spans = sum(
        count * np.bincount(_kinds(*np.triu_indices(length), length), None, size)
        for length, count in zip(*np.unique(lengths, return_counts=True), strict=True)
    )
    return np.log((found + 0.5) / (spans - found + 1)).astype(np.float32)


def span_lesson(phrases: Phrases, lengths: np.ndarray, top: str | None, old: Arrays) -> Lesson:
    chains = list(dict.fromkeys([*old.get("chains", ()), *phrases.chains.values])) or ["X"]
    numbers = phrases.chains.lookup({chain: number for number, chain in enumerate(chains)})
    description = {
        "chains": strings(chains),
        "top": old.get("top", strings([] if top is None else [top])),
    }
    if not old or "priors" in old:
        description["priors"] = old["priors"] if old else _priors(phrases, lengths)
    targets = {"phrase_offsets": phrases.offsets, "spans": phrases.spans, "chains": numbers}
    return Lesson(description, targets)


class SpanHead(Head):
    """It comes after the head for tags, whose XPOS it writes into the trees."""

    provides, score_names = ("tree",), ("f1", "precision", "recall")

    def __init__(self, settings: SpanNetwork, model: Arrays) -> None:
        self._sizes = [settings.span_size, settings.label_size]
        self._chains, self._top = model["chains"], next(iter(model["top"]), None)
        self._priors = model.get("priors", np.full(4 * _LONGEST_COUNTED, _FLAT_PRIOR, np.float32))

    def add_weights(self, weights: InitialWeights, width: int) -> None:
        span, label = self._sizes
        weights.add_linear("ends", width, 2 * (span + label))
        weights.add_linear("spans", span, span, spread=0)
        weights.add_linear("pairs", 3 * label, 2 * label)
        weights.add_linear("chains", 2 * label, len(self._chains), rows="first", spread=0)

    def _ends(self, weights: Weights, words: WordVectors) -> list[Tensor]:
        """By token: U l + u, r, l' and r'. In float32, so that many small gradients add well."""
        both = functional.gelu(linear(weights, "ends", words.values))
        first, first_label, last, last_label = words.dropout.units("output", both).split(
            self._sizes * 2, 1
        )
        ends = linear(weights, "spans", first), last, first_label, last_label
        return [words.in_order(rows).float() for rows in ends]

    def _scores(self, ends: list[Tensor], lengths: np.ndarray) -> Iterator[tuple[Group, Tensor]]:
        """For each group of sentences, the scores as [sentence, first word, last word]."""
        for group in length_groups(lengths):
            first, last = (
                take_rows(rows, group.items.ravel()).view(*group.items.shape, -1)
                for rows in ends[:2]
            )
            words = np.arange(group.items.shape[1])
            kinds = _kinds(words[:, None], words, lengths[group.sequences, None, None])
            yield group, first @ last.mT + on_device_of(first, self._priors[kinds])

    def _labels(self, weights: Weights, ends: list[Tensor], spans: np.ndarray) -> Tensor:
        """[span, chain], for spans whose words are counted through the batch."""
        first, last = (take_rows(ends[2 + side], padded_rows(spans[:, side])) for side in (0, 1))
        pairs = torch.cat([first, last, first * last], 1).to(weights["pairs/bias"].dtype)
        hidden = functional.gelu(linear(weights, "pairs", pairs))
        return linear(weights, "chains", hidden)[: len(spans)]

    def loss(self, weights: Weights, words: WordVectors, batch: Batch, targets: Arrays) -> Tensor:
        ends = self._ends(weights, words)
        phrases, counts = items_of(targets["phrase_offsets"], batch.sentences)
        owners, spans = np.repeat(np.arange(len(counts)), counts), targets["spans"][phrases]
        labels = self._labels(weights, ends, spans + offsets_of(batch.lengths)[owners, None])
        loss = softmax_loss(labels, targets["chains"][phrases])
        for group, scores in self._scores(ends, batch.lengths):
            rows = np.full(len(counts), -1)
            rows[group.sequences] = np.arange(len(group.sequences))
            own, is_phrase = rows[owners] >= 0, np.zeros(scores.shape, np.float32)
            is_phrase[rows[owners[own]], *spans[own].T] = 1
            is_span = np.triu(group.is_real[:, :, None] & group.is_real[:, None, :])
            gold, counted = (on_device_of(scores, array) for array in (is_phrase, is_span))
            loss = loss + functional.binary_cross_entropy_with_logits(
                scores, gold, counted.float(), reduction="sum"
            )
        return loss

    def predict(self, weights: Weights, words: WordVectors, batch: Batch) -> Arrays:
        ends, lengths = self._ends(weights, words), batch.lengths
        brackets, chains = np.empty((2, len(lengths)), object)
        for group, scores in self._scores(ends, lengths):
            for sentence, matrix in zip(group.sequences, scores.cpu().numpy(), strict=True):
                own = matrix[: lengths[sentence], : lengths[sentence]].copy()
                # Without a top label, only a phrase over all the words makes them one tree.
                own[0, -1] = 1 if self._top is None else own[0, -1]
                brackets[sentence] = best_brackets(own)
        counts = list(map(len, brackets))
        spans = np.concatenate(brackets) + np.repeat(offsets_of(lengths)[:-1], counts)[:, None]
        best = self._chains[self._labels(weights, ends, spans).argmax(1).cpu().numpy()]
        for sentence, own in enumerate(np.split(best, np.cumsum(counts)[:-1])):
            chains[sentence] = own
        return {"brackets": brackets, "chains": chains}

    def annotate(self, corpus: Corpus, answers: Arrays) -> Corpus:
        tags, words = (corpus[name].mapped(escape).tokens() for name in ("xpos", "written"))
        leaves = corpus.by_sentence("(" + tags + " " + words + ")")
        parts = zip(leaves, answers["brackets"], answers["chains"], strict=True)
        trees = strings(bracketed(*sentence, self._top) for sentence in parts)
        return replace(corpus, sentences={"tree": trees})

    def tally(self, gold: Corpus, predicted: Corpus) -> Counter[str]:
        counts = bracket_counts(gold.sentences["tree"].tolist(), predicted.sentences["tree"])
        return Counter({name: counts[name] for name in ("matched", "gold", "test")})

    def scores(self, tally: Counter[str]) -> Scores:
        return bracket_percentages(tally)
