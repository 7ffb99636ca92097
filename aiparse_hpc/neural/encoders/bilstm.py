"""Embeddings and BiLSTM layers, as in Strzyz, Vilares and Gómez-Rodríguez (2019).

x = the embeddings of a token's columns, a BiLSTM's reading of its characters, and its vector
h = BiLSTM(... BiLSTM(x))
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vectors.lookup import VectorLookup
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.dropout import Dropout
from aiparse_hpc.neural.encoders.encoder import Batch, Encoder, WordVectors
from aiparse_hpc.neural.encoders.vocabulary import (
    Lists,
    NumberedCorpus,
    Vocabularies,
    fit_vocabularies,
)
from aiparse_hpc.neural.layers import InitialWeights, Weights, bilstm, final_states, take_rows
from aiparse_hpc.neural.lstm import Packing
from aiparse_hpc.neural.settings import NetworkSettings

_WORD_COLUMNS = ("form", "lemma")
# Most words are seen too seldom to move far from their first embedding, so that is small.
_WORD_BOUND, _OTHER_BOUND = 0.2, 1.0
# Pretrained vectors are scaled to this root mean square, about that of the tags' embeddings.
_VECTOR_SPREAD = 0.5
_VECTOR_ARRAYS = ("vector_scale", "vector_size", "reads_column", "lexicon/words", "lexicon/vectors")


def describe_bilstm(
    settings: NetworkSettings,
    train: Corpus,
    columns: list[str],
    vectors: TokenVectors | None,
    old: Arrays,
) -> Arrays:
    """All that `BiLstm` needs but the weights. `old` is the model to start from, or empty."""
    arrays = fit_vocabularies(train, columns, settings, old)
    arrays |= {name: old[name] for name in _VECTOR_ARRAYS if name in old}
    if vectors:
        spread = np.sqrt(np.square(vectors.values, dtype=np.float64).mean(1)[vectors.rows].mean())
        arrays.setdefault("vector_scale", np.array(_VECTOR_SPREAD / (spread or 1), np.float32))
        arrays["vector_size"] = np.array(vectors.values.shape[1])
    return arrays


class BiLstm(Encoder[NumberedCorpus]):
    training_pass, prediction_pass = 4000, 2000
    batches_per_step, tokens_per_pause = 8, 100_000

    def __init__(self, settings: NetworkSettings, model: Arrays) -> None:
        self._settings, self._vocabularies = settings, Vocabularies(model, settings)
        self._vector_size, self._scale = int(model.get("vector_size", 0)), model.get("vector_scale")
        self._lookup = VectorLookup(model, self._vector_size) if "reads_column" in model else None
        self.width = settings.hidden
        self.requires = tuple(name for name in self._vocabularies.by_name if name != "characters")
        self.requires += self._lookup.columns if self._lookup else ()

    def read(self, corpus: Corpus, vectors: TokenVectors | None = None) -> NumberedCorpus:
        if self._lookup and not vectors:
            vectors = self._lookup.vectors(corpus)
        if vectors:
            vectors = replace(vectors, values=vectors.values * self._scale)
        return self._vocabularies.read(corpus, vectors)

    def add_weights(self, weights: InitialWeights) -> None:
        settings = self._settings
        width = self._vector_size + settings.char_hidden
        sizes = {"form": settings.word_size, "characters": settings.char_size}
        for name, vocabulary in self._vocabularies.by_name.items():
            size = sizes.get(name, settings.tag_size)
            bound = _WORD_BOUND if name in _WORD_COLUMNS else _OTHER_BOUND
            weights.add_embeddings(f"embeddings/{name}", bound, len(vocabulary), size)
            width += size * (name != "characters")
        if settings.char_hidden:
            weights.add_bilstm(
                "spelling", settings.char_size, settings.char_hidden, settings.spread
            )
        for layer in range(settings.layers):
            weights.add_bilstm(f"layer{layer + 1}", width, settings.hidden, settings.spread)
            width = settings.hidden

    def __call__(
        self, weights: Weights, text: NumberedCorpus, batch: Batch, dropout: Dropout
    ) -> WordVectors:
        packing, layers = Packing.of(batch.lengths), self._settings.layers
        dropout = dropout.in_order(packing.items)
        x = dropout.units("inputs", _embed(weights, text, batch.tokens[packing.items], dropout))
        for layer in range(1, layers + 1):
            x = bilstm(weights, f"layer{layer}", x, packing, dropout)
            x = dropout.units("layers" if layer < layers else "output", x)
        return WordVectors(x, packing.rows, dropout)


def _embed(weights: Weights, text: NumberedCorpus, tokens: np.ndarray, dropout: Dropout) -> Tensor:
    """Each distinct value is embedded once. Its copies are float32, so that gradients add well."""
    like, parts = weights["layer1/bias"], []
    for name, lists in text.lists.items():
        own, table = lists.of_tokens(tokens), weights[f"embeddings/{name}"]
        if name == "characters":
            distinct, ids = _spell(weights, own, table), own.ids
        elif name == "feats":
            features, starts = (on_device_of(like, a) for a in (own.numbers, own.offsets[:-1]))
            distinct = functional.embedding_bag(features, table.float(), starts, mode="sum")
            ids = own.ids
        else:
            numbers = own.numbers[own.ids]
            numbers = dropout.symbols("words", numbers) if name in _WORD_COLUMNS else numbers
            used, ids = np.unique(numbers, return_inverse=True)
            distinct = take_rows(table, used)
        parts.append(take_rows(distinct.float(), ids))
    if text.vectors:
        parts.append(on_device_of(like, text.vectors.values[text.vectors.rows[tokens]]))
    return torch.cat(parts, 1).to(like.dtype)


def _spell(weights: Weights, words: Lists, table: Tensor) -> Tensor:
    """What a BiLSTM makes of each word's characters."""
    packing = Packing.of(np.diff(words.offsets))
    x = take_rows(table.float(), words.numbers[packing.items]).to(table.dtype)
    return final_states(bilstm(weights, "spelling", x, packing), packing, words.offsets)
