"""Finding the vectors of new text, from what a model stores."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.corpus.vectors.files import column_vectors
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors, Vectors
from aiparse_hpc.errors import SentenceError


def lookup_arrays(lexicon: Vectors | None, reads_column: bool) -> dict[str, np.ndarray]:
    """What a model stores. Token-based vectors have no lexicon."""
    arrays = {"reads_column": np.array(reads_column or lexicon is None, np.uint8)}
    if lexicon:
        arrays |= {"lexicon/words": strings(lexicon.words), "lexicon/vectors": lexicon.values}
    return arrays


class VectorLookup:
    """An 11th column counts only if the model learnt from one, or from token-based vectors."""

    def __init__(self, model: Mapping[str, np.ndarray], dimensions: int) -> None:
        self._model, self._dimensions = model, dimensions
        self.columns = ("vector",) if model["reads_column"] else ()

    def vectors(self, corpus: Corpus) -> TokenVectors:
        column = corpus.columns.get("vector") if self.columns else None
        if column is None or column.is_missing:
            return self._lexicon.by_type(corpus["form"])
        return column_vectors(column, corpus.offsets, self._dimensions)

    @cached_property
    def _lexicon(self) -> Vectors:
        if "lexicon/words" not in self._model:
            raise SentenceError(
                "this model was trained on token-based vectors, so its input needs them in an "
                "11th column; `aiparse enrich --token` adds it"
            )
        return Vectors(self._model["lexicon/words"].tolist(), self._model["lexicon/vectors"])
