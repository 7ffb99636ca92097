"""Trained inducers on new text."""

from abc import abstractmethod
from functools import partial

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Column, Corpus, column_of
from aiparse_hpc.corpus.vectors.lookup import VectorLookup
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.features.settings import FeatureSettings
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.clusters.word_classes import class_sizes
from aiparse_hpc.models.induction.emissions import log_scores
from aiparse_hpc.models.induction.gaussian import relative_densities
from aiparse_hpc.models.induction.handover import class_counts
from aiparse_hpc.models.induction.text.pooling import entry_for
from aiparse_hpc.models.induction.text.truecasing import Truecaser
from aiparse_hpc.models.induction.unseen import HardGuesser, SoftGuesser, index_of
from aiparse_hpc.structures.viterbi import viterbi

# Unseen words are decoded in pieces of about this many tokens times classes.
_PIECE_CELLS = 1 << 20


class _WordScorer:
    """Scores p(word | class)."""

    columns: tuple[str, ...] = ()

    def __init__(self, model: Arrays) -> None:
        self._index = index_of(model["words"])
        self._table = model["theta" if "theta" in model else "emissions"]
        tokens = class_counts(model, self._table.shape[-1])
        self._guesser = SoftGuesser(model, tokens, self._table)

    def scores(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """A table of log scores, and each token's row."""
        forms = corpus["form"]
        rows = np.array([self._index.get(word, -1) for word in forms.values])
        table = self._table[rows]
        if unseen := [forms.values[word] for word in np.flatnonzero(rows < 0)]:
            guesses = self._guesser.guess(unseen)
            table[rows < 0] = guesses if table.ndim == 2 else guesses[:, None]
        return pad_columns(log_scores(table)).reshape(len(table), -1), forms.ids


class _VectorScorer:
    """Scores p(vector | class)."""

    def __init__(self, model: Arrays) -> None:
        self._model, self._lookup = model, VectorLookup(model, model["means"].shape[1])
        self.columns = self._lookup.columns

    def scores(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        vectors = self._lookup.vectors(corpus)
        densities, _ = relative_densities(vectors.values, self._model)
        return pad_columns(log_scores(densities)), vectors.rows


class _Tagger(Annotator):
    def __init__(self, model: Arrays, column: str) -> None:
        self.provides = (column,)
        self._truecase = Truecaser(model) if "case/words" in model else None
        self._vocabulary = set(model["words"].tolist()) if "min_count" in model else None

    def _as_trained(self, corpus: Corpus) -> Corpus:
        """With the case and the pools of the training text."""
        corpus = self._truecase(corpus) if self._truecase else corpus
        if not self._vocabulary:
            return corpus
        entry = partial(entry_for, vocabulary=self._vocabulary)
        return corpus.with_columns(form=corpus["form"].mapped(entry))

    def results(self, corpus: Corpus, layer: str) -> list[list[int]]:
        return corpus.by_sentence(corpus[layer].ids)

    def __call__(self, corpus: Corpus) -> Corpus:
        return corpus.with_columns(
            **{self.provides[0]: Column.numbers(self._classes(corpus.in_pieces()))}
        )

    @abstractmethod
    def _classes(self, corpus: Corpus) -> np.ndarray: ...


class ClassTagger(_Tagger):
    """Viterbi under a model that gives words any class. `features` are a latent CRF's templates."""

    def __init__(self, model: Arrays, features: FeatureSettings, column: str) -> None:
        super().__init__(model, column)
        self._emitter = _VectorScorer(model) if "means" in model else _WordScorer(model)
        self.requires = ("form", *self._emitter.columns)
        self._templates = None
        if "transitions" in model:
            self._transitions = log_scores(np.vstack([model["transitions"], model["start"]]))
            return
        self._transitions = np.vstack([model["transition_weights"], model["start_weights"]])
        self._index = index_of(model["features"])
        unknown = np.zeros_like(model["start_weights"])
        self._weights = pad_columns(np.vstack([model["weights"], unknown]))
        lists = (model[name].tolist() for name in ("closed_words", "listed_suffixes"))
        self._templates = Templates(features.features, features.affix_lengths, *lists)

    def _classes(self, corpus: Corpus) -> np.ndarray:
        cased = self._as_trained(corpus)
        # Vectors are looked up as in training, by the words as they stand.
        scores, rows = self._emitter.scores(
            cased if isinstance(self._emitter, _WordScorer) else corpus
        )
        features: tuple[np.ndarray, ...] = ()
        if self._templates:
            attributes = Attributes(self._templates, cased["form"], corpus.offsets)
            features = (self._weights, attributes.rows_in(self._index, missing=len(self._index)))
        return viterbi(corpus.offsets, self._transitions, scores, rows, *features)


class WordClassTagger(_Tagger):
    """A known word has its one class. Viterbi places each run of unseen words between those."""

    def __init__(self, model: Arrays, column: str) -> None:
        super().__init__(model, column)
        self._index = index_of(model["words"])
        self._word_classes = np.append(model["word_classes"], np.int32(-1))
        self._guesser = HardGuesser(model, class_sizes(model))
        self._transitions = log_scores(np.vstack([model["transitions"], model["start"]]))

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
        scores = log_scores(self._guesser.guess(words.values).astype(np.float32))[words.ids]
        is_first, is_last = before >= 0, (after >= 0) & (after < len(transitions) - 1)
        scores[is_first] += transitions[before[is_first]]
        scores[is_last] += transitions[:-1, after[is_last]].T
        runs = np.flatnonzero(np.append(is_first, True))
        inside = np.vstack([transitions[:-1], np.zeros_like(transitions[-1])])
        return viterbi(runs, inside, pad_columns(scores), np.arange(len(scores), dtype=np.int32))
