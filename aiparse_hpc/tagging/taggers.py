"""Trained inducers on new text."""

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.stage import Arrays, Predictor
from aiparse_hpc.tagging.emissions import log_scores
from aiparse_hpc.tagging.features import Attributes, Templates
from aiparse_hpc.tagging.settings import FeatureSettings
from aiparse_hpc.tagging.viterbi import viterbi


def _index(names: np.ndarray) -> dict[str, int]:
    return dict(zip(names.tolist(), range(len(names)), strict=True))


class _Lexicon:
    """Log p(word | class), with a last row that all unseen words share."""

    def __init__(self, model: Arrays, table: str) -> None:
        self._index = _index(model["words"])
        scores = pad_columns(log_scores(np.concatenate([model[table], model["unseen"][None]])))
        self.scores = scores.reshape(len(scores), -1)

    def rows(self, corpus: Corpus) -> np.ndarray:
        return corpus["form"].lookup(self._index, default=len(self._index))


class HmmTagger(Predictor):
    def __init__(self, model: Arrays, column: str) -> None:
        self._column, self._lexicon = column, _Lexicon(model, "emissions")
        self._transitions = log_scores(np.vstack([model["transitions"], model["start"]]))

    def predict(self, corpus: Corpus) -> Arrays:
        scores, words = self._lexicon.scores, self._lexicon.rows(corpus)
        return {self._column: viterbi(corpus.offsets, self._transitions, scores, words)}


class CrfTagger(Predictor):
    block_characters = 1 << 20  # Each block works out the spelling of its own word types.

    def __init__(self, model: Arrays, settings: FeatureSettings, column: str) -> None:
        self._column, self._lexicon = column, _Lexicon(model, "theta")
        self._transitions = np.vstack([model["transition_weights"], model["start_weights"]])
        self._index = _index(model["features"])
        unknown = np.zeros_like(model["start_weights"])
        self._weights = pad_columns(np.vstack([model["weights"], unknown]))
        lists = (model[name].tolist() for name in ("closed_words", "listed_suffixes"))
        self._templates = Templates(settings.features, settings.affix_lengths, *lists)

    def predict(self, corpus: Corpus) -> Arrays:
        attributes = Attributes(self._templates, corpus["form"], corpus.offsets)
        labels = viterbi(
            corpus.offsets,
            self._transitions,
            self._lexicon.scores,
            self._lexicon.rows(corpus),
            self._weights,
            attributes.rows_in(self._index, missing=len(self._index)),
        )
        return {self._column: labels}
