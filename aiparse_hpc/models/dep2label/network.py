"""Embeddings, BiLSTM layers and an output layer, as a function of named weights.

    x = the embeddings of a token's columns, a BiLSTM's reading of its characters, and its vector
    h = BiLSTM(... BiLSTM(x))
    scores = W relu(V h + a) + b

This is the network of Strzyz, Vilares and Gómez-Rodríguez (2019), but for the rectified layer.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.settings import NetworkSettings
from aiparse_hpc.models.dep2label.vocabulary import Lists, NumberedCorpus, Vocabularies
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.dropout import NO_DROPOUT, Dropout
from aiparse_hpc.neural.layers import (
    InitialWeights,
    Weights,
    bilstm,
    final_states,
    linear,
    take_rows,
)
from aiparse_hpc.neural.lstm import Packing

_WORD_COLUMNS = ("form", "lemma")
# Most words are seen too seldom to move far from their first embedding, so that is small.
_WORD_BOUND, _OTHER_BOUND = 0.2, 1.0


def initial_weights(
    settings: NetworkSettings,
    vocabularies: Vocabularies,
    vector_size: int,
    labels: int,
    random: np.random.Generator,
) -> Arrays:
    weights, width = InitialWeights(random), vector_size + settings.char_hidden
    sizes = {"form": settings.word_size, "characters": settings.char_size}
    for name, vocabulary in vocabularies.by_name.items():
        size = sizes.get(name, settings.tag_size)
        bound = _WORD_BOUND if name in _WORD_COLUMNS else _OTHER_BOUND
        weights.add_uniform(f"embeddings/{name}", bound, len(vocabulary), size)
        width += size * (name != "characters")
    if settings.char_hidden:
        weights.add_bilstm("spelling", settings.char_size, settings.char_hidden)
    for layer in range(settings.layers):
        weights.add_bilstm(f"layer{layer + 1}", width, settings.hidden)
        width = settings.hidden
    if settings.output_hidden:
        weights.add_linear("rectified", width, settings.output_hidden)
    weights.add_linear("output", settings.output_hidden or width, labels)
    return weights.arrays


def label_scores(
    weights: Weights, text: NumberedCorpus, sentences: np.ndarray, dropout: Dropout = NO_DROPOUT
) -> Tensor:
    """[token, label] in float32, for the sentences' tokens end to end. They are not normalised."""
    tokens, lengths = spans(text.offsets, sentences)
    packing = Packing.of(lengths)
    dropout = dropout.in_order(packing.items)
    x = dropout.units("inputs", _embed(weights, text, tokens[packing.items], dropout))
    layers = sum(name.startswith("layer") and name.endswith("/bias") for name in weights)
    for layer in range(1, layers + 1):
        x = bilstm(weights, f"layer{layer}", x, packing, dropout)
        x = dropout.units("layers" if layer < layers else "output", x)
    if "rectified/bias" in weights:
        x = dropout.units("output", linear(weights, "rectified", x).relu())
    return take_rows(linear(weights, "output", x), packing.rows).float()


def _embed(weights: Weights, text: NumberedCorpus, tokens: np.ndarray, dropout: Dropout) -> Tensor:
    """Each distinct value is embedded once. Its copies are float32, so that gradients add well."""
    like, parts = weights["output/bias"], []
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
