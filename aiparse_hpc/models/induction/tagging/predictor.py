"""Trained inducers on new text. What only some models need is imported when they are opened."""

from functools import partial

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.features.settings import FeatureSettings
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.handover import class_counts
from aiparse_hpc.models.induction.tagging.annotator import InducedTagger
from aiparse_hpc.models.induction.tagging.unseen import SoftGuesser, index_of
from aiparse_hpc.structures.viterbi import log_scores, viterbi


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
        from aiparse_hpc.corpus.vectors.lookup import VectorLookup

        self._model, self._lookup = model, VectorLookup(model, model["means"].shape[1])
        self.columns = self._lookup.columns

    def scores(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        from aiparse_hpc.models.induction.em.gaussian import relative_densities

        vectors = self._lookup.vectors(corpus)
        densities, _ = relative_densities(vectors.values, self._model)
        return pad_columns(log_scores(densities)), vectors.rows


class _FeatureScorer:
    """Scores a latent CRF's features."""

    def __init__(self, model: Arrays, features: FeatureSettings) -> None:
        from aiparse_hpc.features.attributes import Attributes, Templates

        self._index = index_of(model["features"])
        unknown = np.zeros_like(model["start_weights"])
        self._weights = pad_columns(np.vstack([model["weights"], unknown]))
        lists = (model[name].tolist() for name in ("closed_words", "listed_suffixes"))
        templates = Templates(features.features, features.affix_lengths, *lists)
        self._attributes = partial(Attributes, templates)

    def scores(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """The weights, and each token's rows."""
        attributes = self._attributes(corpus["form"], corpus.offsets)
        return self._weights, attributes.rows_in(self._index, missing=len(self._index))


class ClassTagger(InducedTagger):
    """Viterbi under a model that gives words any class. `features` are a latent CRF's templates."""

    def __init__(self, model: Arrays, features: FeatureSettings, column: str) -> None:
        super().__init__(model, column)
        self._emitter = _VectorScorer(model) if "means" in model else _WordScorer(model)
        self.requires = ("form", *self._emitter.columns)
        self._features = None
        if "transitions" in model:
            self._transitions = log_scores(np.vstack([model["transitions"], model["start"]]))
        else:
            self._transitions = np.vstack([model["transition_weights"], model["start_weights"]])
            self._features = _FeatureScorer(model, features)

    def _classes(self, corpus: Corpus) -> np.ndarray:
        cased = self._as_trained(corpus)
        # Vectors are looked up as in training, by the words as they stand.
        scores, rows = self._emitter.scores(
            cased if isinstance(self._emitter, _WordScorer) else corpus
        )
        features = self._features.scores(cased) if self._features else ()
        return viterbi(corpus.offsets, self._transitions, scores, rows, *features)
