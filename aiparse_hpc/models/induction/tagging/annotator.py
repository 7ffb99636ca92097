"""What the inducers' predictors share: new text is spelt as the training text was."""

from abc import abstractmethod
from functools import partial

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.text.pooling import entry_for
from aiparse_hpc.models.induction.text.truecasing import Truecaser


class InducedTagger(Annotator):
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
