"""A model with one class per word on new text."""

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Column, Corpus, column_of
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.clusters.word_classes import class_sizes
from aiparse_hpc.models.induction.tagging.annotator import InducedTagger
from aiparse_hpc.models.induction.tagging.unseen import HardGuesser, index_of

# Unseen words are decoded in pieces of about this many tokens times classes.
_PIECE_CELLS = 1 << 20


class WordClassTagger(InducedTagger):
    """A known word has its one class. Viterbi places each run of unseen words between those."""

    def __init__(self, model: Arrays, column: str) -> None:
        super().__init__(model, column)
        self._index = index_of(model["words"])
        self._word_classes = np.append(model["word_classes"], np.int32(-1))
        self._guesser = HardGuesser(model, class_sizes(model))
        self._transitions = np.log(np.vstack([model["transitions"], model["start"]]))

    def _classes(self, corpus: Corpus) -> np.ndarray:
        forms = self._as_trained(corpus)["form"]
        labels, boundary = self._word_classes[forms.lookup(self._index)], len(self._transitions) - 1
        before, after = np.roll(labels, 1), np.roll(labels, -1)
        before[corpus.offsets[:-1]] = after[corpus.offsets[1:] - 1] = boundary
        unseen = np.flatnonzero(labels < 0)
        starts = np.flatnonzero(before[unseen] >= 0)
        cuts = starts[1:][np.diff(starts * boundary // _PIECE_CELLS) > 0]
        for tokens in np.split(unseen, cuts) if len(unseen) else ():
            words = column_of(forms.values, forms.ids[tokens])
            labels[tokens] = self._place(words, before[tokens], after[tokens])
        return labels

    def _place(self, words: Column, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """`before` and `after` have each token's neighbours' classes: -1 if unseen, K if none."""
        transitions = self._transitions
        scores = np.log(self._guesser.guess(words.values).astype(np.float32))[words.ids]
        is_first, is_last = before >= 0, (after >= 0) & (after < len(transitions) - 1)
        scores[is_first] += transitions[before[is_first]]
        scores[is_last] += transitions[:-1, after[is_last]].T
        if is_first.all():  # No two are neighbours, so Numba need not be loaded.
            return scores.argmax(axis=1)
        from aiparse_hpc.structures.viterbi import viterbi

        runs = np.flatnonzero(np.append(is_first, True))
        inside = np.vstack([transitions[:-1], np.zeros_like(transitions[-1])])
        return viterbi(runs, inside, pad_columns(scores), np.arange(len(scores), dtype=np.int32))
