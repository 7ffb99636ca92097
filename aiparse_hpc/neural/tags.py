"""Lemmas, UPOS, XPOS and FEATS: a softmax for each, straight on a word's vector.

A lemma's class is the edit that makes it from the form, as in UDPipe 2 (Straka 2018). A form that
training met chooses among the edits that it had there.
"""

from collections import Counter, defaultdict

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, strings
from aiparse_hpc.features.lemmas import apply_edit, edit_of
from aiparse_hpc.interfaces.annotator import TAGS
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.encoders.encoder import Batch, WordVectors
from aiparse_hpc.neural.layers import UNKNOWN_CLASS, InitialWeights, Weights, linear, softmax_loss
from aiparse_hpc.neural.network import Head, Lesson

# Each column's loss counts this much beside that of a head or a relation.
_WEIGHT = 0.5
# Rarer classes than so many could hardly be learnt, and would slow every word down.
_MOST_CLASSES = 2000
# An unknown form takes the first of so many of its best edits that fits it.
_EDITS_TRIED = 8


def tag_lesson(train: Corpus, is_partial: bool, old: Arrays) -> Lesson:
    """For the columns that the treebank fills, and those that the `old` model knows."""
    arrays, targets = {}, {}
    for name in TAGS:
        key, column = f"tags/{name}", _edits(train) if name == "lemma" else train[name]
        # A word may have no features or no XPOS, but every word has a lemma and a UPOS.
        may_be_blank = name == "feats" or (name == "xpos" and not is_partial)
        is_blank_a_tag = may_be_blank and not column.is_missing
        by_frequency = strings(column.values)[np.argsort(-np.bincount(column.ids), stable=True)]
        own = [value for value in by_frequency if value != MISSING or is_blank_a_tag]
        if classes := list(dict.fromkeys([*old.get(key, ()), *own[:_MOST_CLASSES]])):
            numbers = {value: number for number, value in enumerate(classes)}
            numbers |= {} if is_blank_a_tag else {MISSING: UNKNOWN_CLASS}
            arrays[key] = strings(classes)
            targets[key] = column.lookup(numbers, UNKNOWN_CLASS).astype(np.int16)
    if "tags/lemma" in arrays:
        arrays |= _lemma_lexicon(train["form"], targets["tags/lemma"], old)
    return Lesson(arrays, targets)


def _pairs(first: Column, second: np.ndarray) -> tuple[list[tuple[str, int]], np.ndarray]:
    """The distinct pairs of a column's value and a number from -1 up, and each token's pair."""
    base = int(second.max()) + 2
    keys, ids = np.unique(first.ids * np.int64(base) + second + 1, return_inverse=True)
    return [(first.values[key // base], key % base - 1) for key in keys.tolist()], ids


def _edits(train: Corpus) -> Column:
    lemmas = train["lemma"]
    pairs, ids = _pairs(train["form"], lemmas.ids)
    named = ((form, lemmas.values[lemma]) for form, lemma in pairs)
    edits = [lemma if lemma == MISSING else edit_of(form, lemma) for form, lemma in named]
    return column_of(edits, ids)


def _lemma_lexicon(forms: Column, edits: np.ndarray, old: Arrays) -> Arrays:
    seen = [pair for pair in _pairs(forms, edits)[0] if pair[1] != UNKNOWN_CLASS]
    earlier = zip(old.get("lemmas/forms", ()), old.get("lemmas/edits", ()), strict=True)
    pairs = sorted({*seen, *earlier})
    return {
        "lemmas/forms": strings(form for form, _ in pairs),
        "lemmas/edits": np.array([edit for _, edit in pairs], np.int32),
    }


class TagHead(Head):
    def __init__(self, model: Arrays) -> None:
        self._classes = {n: model[f"tags/{n}"].tolist() for n in TAGS if f"tags/{n}" in model}
        self.provides = self.score_names = tuple(self._classes)
        self._seen = defaultdict[str, list[int]](list)
        if "lemma" in self._classes:
            for form, edit in zip(
                model["lemmas/forms"], model["lemmas/edits"].tolist(), strict=True
            ):
                self._seen[form].append(edit)

    def add_weights(self, weights: InitialWeights, width: int) -> None:
        for name, classes in self._classes.items():
            weights.add_linear(f"tags/{name}", width, len(classes), rows="first", spread=0)

    def _scores(self, weights: Weights, words: WordVectors, name: str) -> Tensor:
        return words.in_order(linear(weights, f"tags/{name}", words.values))

    def loss(self, weights: Weights, words: WordVectors, batch: Batch, targets: Arrays) -> Tensor:
        losses = [
            softmax_loss(self._scores(weights, words, name), targets[f"tags/{name}"][batch.tokens])
            for name in self._classes
        ]
        return _WEIGHT * torch.stack(losses).sum()

    def predict(self, weights: Weights, words: WordVectors, batch: Batch) -> Arrays:
        answers = {}
        for name in self._classes:
            scores = self._scores(weights, words, name).float().cpu().numpy()
            answers[name] = self._best_edits(scores, batch) if name == "lemma" else scores.argmax(1)
        return answers

    def _best_edits(self, scores: np.ndarray, batch: Batch) -> np.ndarray:
        """Each token's edit, or UNKNOWN_CLASS if none fits."""
        forms, edits, chosen = batch.corpus["form"], self._classes["lemma"], []
        for row, word in zip(scores, forms.ids[batch.tokens].tolist(), strict=True):
            form = forms.values[word]
            if seen := self._seen.get(form):
                chosen.append(seen[0] if len(seen) == 1 else max(seen, key=row.item))
            else:
                best = np.argsort(-row)[:_EDITS_TRIED].tolist()
                chosen.append(next((e for e in best if apply_edit(form, edits[e])), UNKNOWN_CLASS))
        return np.array(chosen)

    def annotate(self, corpus: Corpus, answers: Arrays) -> Corpus:
        columns = {}
        for name, classes in self._classes.items():
            values, ids = classes, answers[name]
            if name == "lemma":
                pairs, ids = _pairs(corpus["form"], ids)
                values = [(edit >= 0 and apply_edit(f, classes[edit])) or f for f, edit in pairs]
            columns[name] = column_of(values, ids)
        return corpus.with_columns(**columns)

    def tally(self, gold: Corpus, predicted: Corpus) -> Counter[str]:
        counts = Counter[str]()
        for name in self._classes:
            expected = gold[name].tokens()
            is_right = predicted[name].tokens() == expected
            # The official scorer takes any lemma for one that the gold file leaves out.
            counts[name] = int(np.sum(is_right | (name == "lemma") & (expected == MISSING)))
        return counts
