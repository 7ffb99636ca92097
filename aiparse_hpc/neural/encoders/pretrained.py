"""A pretrained transformer as an encoder."""

import json
import re
from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.batches import padded_rows
from aiparse_hpc.neural.devices import Placement
from aiparse_hpc.neural.dropout import NO_DROPOUT, Dropout
from aiparse_hpc.neural.encoders.bert import Bert, QuantisedBert, is_bert
from aiparse_hpc.neural.encoders.encoder import Batch, Encoder, WordVectors
from aiparse_hpc.neural.encoders.library import LibraryModel
from aiparse_hpc.neural.encoders.pieces import Pieces, Tokeniser, Windows
from aiparse_hpc.neural.encoders.quantised import gains_from_bytes
from aiparse_hpc.neural.layers import Weights, take_rows

# Attention costs the square of a window's length, and a parser gains nothing from more.
_LONGEST_WINDOW = 512
# Some encoders keep so many of their positions for padding.
_RESERVED_POSITIONS = 2
# The pieces of one pass. A GPU needs more of them to be busy.
_CPU_PASS, _GPU_PASS = 1500, 12_000
# The lengths of the made-up sentences that show a quantised encoder its typical inputs.
_TYPICAL = np.full(14, 16)
_LAYER_NUMBER = re.compile(r"(?:^encoder/|(?:layers?|blocks?|\bh)\.)([0-9]+)[/.]")


class Pretrained(Encoder[Pieces]):
    """`model` has the arrays of `read_encoder`. `frozen` is the share of layers never trained."""

    batches_per_step, tokens_per_pause = 1, 4000

    def __init__(
        self, model: Arrays, placement: Placement, frozen: float = 0, pooling: str = "ends"
    ) -> None:
        self._config = config = json.loads(model["encoder/config"].tobytes())
        self.pads = not is_bert(config)
        self._transformer = LibraryModel(config, placement.device) if self.pads else Bert(config)
        self.layers, self.width = self._transformer.layers, self._transformer.width
        self._table, self._placement, self._pooling = model["encoder/pieces"], placement, pooling
        positions = config.get("max_position_embeddings") or 2 * _LONGEST_WINDOW
        longest = min(positions - _RESERVED_POSITIONS, _LONGEST_WINDOW)
        self.tokeniser = Tokeniser(model["encoder/tokeniser"], longest)
        # ALBERT's layers are one and the same, so none can be frozen alone.
        self._frozen = 0 if "num_hidden_groups" in config else int(frozen * self.layers + 1e-6)
        is_cpu = placement.device.type == "cpu"
        self.training_pass = self.prediction_pass = _CPU_PASS if is_cpu else _GPU_PASS

    def read(self, corpus: Corpus, vectors: TokenVectors | None = None) -> Pieces:
        return self.tokeniser.read(corpus["form"])

    def costs(self, corpus: Corpus, text: Pieces) -> np.ndarray:
        return self.tokeniser.costs(text, corpus.offsets)

    def is_frozen(self, name: str) -> bool:
        if found := _LAYER_NUMBER.search(name):
            return int(found[1]) < self._frozen
        return name.startswith("encoder/") and ("embed" in name or "pooler" in name)

    def layers_above(self, name: str) -> int:
        found = _LAYER_NUMBER.search(name)
        return self.layers - 1 - int(found[1]) if found else 0

    def quantise(self, weights: Weights) -> None:
        """Random pieces stand for the text, so that no result depends on what was read first."""
        sizes = [self.width, self._config.get("intermediate_size", 0)]
        if self.pads or self._placement.device.type != "cpu" or not gains_from_bytes(sizes):
            return
        self._transformer, places = QuantisedBert(self._config), np.arange(_TYPICAL.sum())
        numbers = np.random.default_rng(0).integers(len(self._table), size=len(places))
        text = Pieces(places, np.append(places, len(places)), numbers, 0 * places)
        corpus = Corpus(offsets_of(_TYPICAL), {})
        self(weights, text, Batch.of(corpus, np.arange(len(corpus))), NO_DROPOUT)

    def states(
        self,
        weights: Weights,
        windows: Windows,
        wanted: np.ndarray,
        layers: Collection[int],
        dropout: Dropout,
    ) -> list[Tensor]:
        """The `wanted` rows after each of these layers. Layer 0 is the embeddings."""
        embedded = torch.from_numpy(self._table[windows.numbers]).to(*self._placement)
        return self._transformer(weights, embedded, windows, wanted, layers, dropout)

    def __call__(
        self, weights: Weights, text: Pieces, batch: Batch, dropout: Dropout
    ) -> WordVectors:
        rows = np.arange(len(batch.tokens))
        masked = dropout.symbols("masking", np.ones_like(rows)) == 0
        windows = self.tokeniser.windows(text, batch, masked)
        lasts = windows.rows[windows.offsets[1:] - 1] if self._pooling == "ends" else windows.leads
        wanted, places = np.unique([windows.leads, lasts], return_inverse=True)
        (states,) = self.states(weights, windows, padded_rows(wanted), [self.layers], dropout)
        first, last = (take_rows(states, padded_rows(own)) for own in places.reshape(2, -1))
        dropout = dropout.in_order(padded_rows(rows))
        return WordVectors(dropout.units("output", (first + last) / 2), rows, dropout)
