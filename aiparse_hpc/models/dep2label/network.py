"""Embeddings, BiLSTM layers and an output layer, as a function of named weights."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.compiled.simd import HAS_BFLOAT16
from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.settings import LearningSettings, NetworkSettings
from aiparse_hpc.models.dep2label.vocabulary import Lists, NumberedCorpus, Vocabularies
from aiparse_hpc.neural.dropout import Dropout
from aiparse_hpc.neural.lstm import Packing, bilstm
from aiparse_hpc.neural.products import linear

Weights: TypeAlias = Mapping[str, Tensor]


def placement(settings: LearningSettings) -> tuple[torch.device, torch.dtype]:
    place = torch.device(settings.device)
    if place.type == "cuda" and (place.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {place}, but PyTorch finds no such GPU; use device=cpu")
    native = place.type == "cpu" and HAS_BFLOAT16
    halved = settings.precision == "bfloat16" or (settings.precision == "auto" and native)
    return place, torch.bfloat16 if halved else torch.float32


def initial_weights(
    settings: NetworkSettings, vocabulary: Vocabularies, vector_size: int, labels: int, seed: int
) -> Arrays:
    random, weights = np.random.default_rng([seed, 0]), {}

    def add(name: str, spread: float, *shape: int) -> None:
        weights[name] = random.uniform(-spread, spread, shape).astype(np.float32)

    def add_bilstm(name: str, inputs: int, outputs: int) -> None:
        units = outputs // 2
        add(f"{name}/input", math.sqrt(3 / inputs), 2, 4 * units, inputs)
        add(f"{name}/recurrent", math.sqrt(1 / units), 2, 4 * units, units)
        add(f"{name}/bias", 0, 2, 4 * units)

    width = vector_size + settings.char_hidden
    sizes = {"form": settings.word_size, "characters": settings.char_size}
    for name, numbers in vocabulary.by_name.items():
        size = sizes.get(name, settings.tag_size)
        add(f"embeddings/{name}", 0.2 if name in ("form", "lemma") else 1, len(numbers), size)
        width += size * (name != "characters")
    if settings.char_hidden:
        add_bilstm("spelling", settings.char_size, settings.char_hidden)
    for layer in range(settings.layers):
        add_bilstm(f"layer{layer + 1}", width, settings.hidden)
        width = settings.hidden
    for name, size in (("rectified", settings.output_hidden), ("output", labels)):
        if size:
            add(f"{name}/weights", math.sqrt(3 / width), size, width)
            add(f"{name}/bias", 0, size)
            width = size
    return weights


def label_scores(
    weights: Weights, text: NumberedCorpus, sentences: np.ndarray, dropout: Dropout | None = None
) -> Tensor:
    """[token, label] in float32, for the sentences' tokens end to end. Not normalised."""
    tokens, lengths = spans(text.offsets, sentences)
    packing = Packing.of(lengths)
    drop = (dropout or Dropout.none()).in_order(packing.items)
    x = drop.units("inputs", _embed(weights, text, tokens[packing.items], drop))
    layers = sum(name.startswith("layer") for name in weights) // 3
    for layer in range(1, layers + 1):
        x = _bilstm(weights, f"layer{layer}", x, packing, drop)
        x = drop.units("layers" if layer < layers else "output", x)
    if "rectified/bias" in weights:
        x = linear(x, weights["rectified/weights"], weights["rectified/bias"]).relu()
        x = drop.units("output", x)
    x = linear(x, weights["output/weights"], weights["output/bias"])
    return _rows(x, packing.rows).float()


def _embed(weights: Weights, text: NumberedCorpus, tokens: np.ndarray, drop: Dropout) -> Tensor:
    """Each distinct value is embedded once. Its copies are float32, so that their slopes add."""
    like, parts = weights["output/bias"], []
    for name, lists in text.lists.items():
        own, table = lists.of_tokens(tokens), weights[f"embeddings/{name}"]
        if name == "characters":
            parts.append(_rows(_spell(weights, own, table).float(), own.ids))
        elif name == "feats":
            features, offsets = (_on(like, a) for a in (own.numbers, own.offsets[:-1]))
            bags = functional.embedding_bag(features, table.float(), offsets, mode="sum")
            parts.append(_rows(bags, own.ids))
        else:
            numbers = own.numbers[own.ids]
            numbers = drop.words(numbers) if name in ("form", "lemma") else numbers
            used, ids = np.unique(numbers, return_inverse=True)
            parts.append(_rows(_rows(table, used).float(), ids))
    if text.vectors:
        parts.append(_on(like, text.vectors.values[text.vectors.rows[tokens]]))
    return torch.cat(parts, 1).to(like.dtype)


def _spell(weights: Weights, words: Lists, table: Tensor) -> Tensor:
    """The last state in each direction over each word's characters."""
    packing = Packing.of(np.diff(words.offsets))
    x = _rows(table.float(), words.numbers[packing.items]).to(table.dtype)
    forwards, backwards = _bilstm(weights, "spelling", x, packing, Dropout.none()).chunk(2, 1)
    last, first = packing.rows[words.offsets[1:] - 1], packing.rows[words.offsets[:-1]]
    return torch.cat([_rows(forwards, last), _rows(backwards, first)], 1)


def _bilstm(weights: Weights, name: str, x: Tensor, packing: Packing, drop: Dropout) -> Tensor:
    recurrent = drop.weights(weights[f"{name}/recurrent"])
    return bilstm(x, packing, weights[f"{name}/input"], recurrent, weights[f"{name}/bias"])


def _on(like: Tensor, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(like.device)


def _rows(matrix: Tensor, rows: np.ndarray) -> Tensor:
    return matrix.index_select(0, _on(matrix, rows))
