"""Trained inducers on new text."""

from functools import cached_property

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.vectors.lookup import VectorLookup
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.features.settings import FeatureSettings
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.emissions import log_scores
from aiparse_hpc.models.induction.gaussian import relative_densities
from aiparse_hpc.models.induction.truecasing import Truecaser
from aiparse_hpc.structures.viterbi import viterbi

# From the least telling to the most; each refines the guess of those before.
_CLUES = Templates(("coarse_shape", "suffix", "lower"), (1, 2, 3))
_RARE = 3


def _index(names: np.ndarray) -> dict[str, int]:
    return dict(zip(names.tolist(), range(len(names)), strict=True))


class _WordScorer:
    """Scores p(word | class). An unseen word is guessed from rare words that look like it."""

    columns: tuple[str, ...] = ()

    def __init__(self, model: Arrays) -> None:
        self._model, self._index = model, _index(model["words"])
        self._table = model["theta" if "theta" in model else "emissions"]

    def scores(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """A table of log scores, and each token's row."""
        forms = corpus["form"]
        rows = np.array([self._index.get(word, -1) for word in forms.values])
        table = self._table[rows]
        if unseen := [forms.values[word] for word in np.flatnonzero(rows < 0)]:
            guesses = self._guess(unseen)
            table[rows < 0] = guesses if table.ndim == 2 else guesses[:, None]
        return pad_columns(log_scores(table)).reshape(len(table), -1), forms.ids

    @cached_property
    def _evidence(self) -> tuple[dict[str, int], np.ndarray, np.ndarray, np.ndarray]:
        """Word types per class for each clue, the same for all rare words, and tokens per class."""
        model, classes = self._model, self._table.shape[-1]
        tokens = np.bincount(model["labels"], minlength=classes) + 1.0
        shares = self._table.reshape(len(self._table), -1, classes).mean(axis=1) * tokens
        shares /= shares.sum(axis=1, keepdims=True)
        counts = model["word_counts"]
        rare = counts <= max(_RARE, counts.min())
        clues = Attributes.of_types(_CLUES, model["words"].tolist())
        ids = clues.ids.copy()
        ids[~rare, :-1] = -1  # A frequent word speaks only for its own variants in case.
        types = np.zeros((clues.count + 1, classes))
        for k in range(classes):
            types[:, k] = np.bincount(
                ids.ravel() + 1, np.repeat(shares[:, k], ids.shape[1]), len(types)
            )
        types[0] = 0
        index = _index(np.append("", clues.names(np.arange(clues.count))))
        return index, types, shares[rare].sum(axis=0) + 0.01, tokens

    def _guess(self, words: list[str]) -> np.ndarray:
        index, types, prior, tokens = self._evidence
        prior = prior / prior.sum()
        guess = np.tile(prior, (len(words), 1))
        rows = Attributes.of_types(_CLUES, words).rows_in(index, missing=0).T
        for clue in rows[1:]:
            guess = (types[clue] + 2 * guess) / (types[clue].sum(axis=1, keepdims=True) + 2)
        guess *= (types[rows[0]] + prior) / prior
        return guess / guess.max(axis=1, keepdims=True) / tokens


class _VectorScorer:
    """Scores p(vector | class)."""

    def __init__(self, model: Arrays) -> None:
        self._model, self._lookup = model, VectorLookup(model, model["means"].shape[1])
        self.columns = self._lookup.columns

    def scores(self, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
        vectors = self._lookup.vectors(corpus)
        densities, _ = relative_densities(vectors.values, self._model)
        return pad_columns(log_scores(densities)), vectors.rows


class ClassTagger(Annotator):
    """Viterbi under any inducer's model. `features` are a latent CRF's templates."""

    def __init__(self, model: Arrays, features: FeatureSettings, column: str) -> None:
        self.provides = (column,)
        self._emitter = _VectorScorer(model) if "means" in model else _WordScorer(model)
        self.requires = ("form", *self._emitter.columns)
        self._truecase = Truecaser(model) if "case/words" in model else None
        self._templates = None
        if "transitions" in model:
            self._transitions = log_scores(np.vstack([model["transitions"], model["start"]]))
            return
        self._transitions = np.vstack([model["transition_weights"], model["start_weights"]])
        self._index = _index(model["features"])
        unknown = np.zeros_like(model["start_weights"])
        self._weights = pad_columns(np.vstack([model["weights"], unknown]))
        lists = (model[name].tolist() for name in ("closed_words", "listed_suffixes"))
        self._templates = Templates(features.features, features.affix_lengths, *lists)

    def results(self, corpus: Corpus, layer: str) -> list[list[int]]:
        return corpus.by_sentence(corpus[layer].ids)

    def __call__(self, corpus: Corpus) -> Corpus:
        return corpus.with_columns(
            **{self.provides[0]: Column.numbers(self._classes(corpus.in_pieces()))}
        )

    def _classes(self, corpus: Corpus) -> np.ndarray:
        cased = self._truecase(corpus) if self._truecase else corpus
        # Vectors are looked up as in training, by the words as they stand.
        scores, rows = self._emitter.scores(
            cased if isinstance(self._emitter, _WordScorer) else corpus
        )
        features: tuple[np.ndarray, ...] = ()
        if self._templates:
            attributes = Attributes(self._templates, cased["form"], corpus.offsets)
            features = (self._weights, attributes.rows_in(self._index, missing=len(self._index)))
        return viterbi(corpus.offsets, self._transitions, scores, rows, *features)
