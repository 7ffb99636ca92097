"""Words' vectors in context from a pretrained encoder that is not trained any further."""

from collections.abc import Collection
from functools import partial

import numpy as np
import torch

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.batches import padded_rows, passes
from aiparse_hpc.neural.devices import choose_placement, on_device_of, placed_weights
from aiparse_hpc.neural.dropout import NO_DROPOUT
from aiparse_hpc.neural.encoders.bert import Config, is_bert
from aiparse_hpc.neural.encoders.encoder import Batch
from aiparse_hpc.neural.encoders.loading import read_encoder
from aiparse_hpc.neural.encoders.pretrained import Pretrained


def read_for_vectors(name: str, layers: Collection[int], revision: str | None = None) -> Arrays:
    """The arrays of `ContextualVectors`, without needless layers. One rank should call this."""
    return read_encoder(name, revision, partial(_layers_needed, name, layers))


def _layers_needed(name: str, layers: Collection[int], config: Config, depth: int) -> int:
    if not layers or not 0 <= min(layers) <= max(layers) <= depth:
        raise InputError(f"{name} has the layers 0 to {depth}, not {sorted(layers)}")
    # Other encoders may end with a norm, which must not touch a layer that was not their last.
    return max(1, *layers) if is_bert(config) else min(max(layers) + 1, depth)


class ContextualVectors:
    """A word's vector is the mean over its pieces and over `layers`; layer 0 is the embeddings."""

    def __init__(
        self, model: Arrays, layers: Collection[int], device: str = "cpu", precision: str = "auto"
    ) -> None:
        placement = choose_placement(device, precision)
        self._encoder, self._layers = Pretrained(model, placement), set(layers)
        self._weights = placed_weights(model, placement, "encoder/")
        self.width = self._encoder.width

    def __call__(self, corpus: Corpus) -> np.ndarray:
        """[token, width] in float32. Its last digits depend on which sentences share a call."""
        encoder, vectors = self._encoder, np.empty((corpus.tokens, self.width), np.float32)
        text = encoder.read(corpus)
        for sentences in passes(encoder.costs(corpus, text), encoder.prediction_pass):
            batch = Batch.of(corpus, sentences)
            windows = encoder.tokeniser.windows(text, batch)
            with torch.inference_mode():
                wanted = padded_rows(windows.rows)
                states = encoder.states(self._weights, windows, wanted, self._layers, NO_DROPOUT)
                pieces = torch.stack(states).float().mean(0)[: len(windows.rows)]
                offsets = on_device_of(pieces, windows.offsets)
                means = torch.segment_reduce(pieces, "mean", offsets=offsets)
            vectors[batch.tokens] = means.cpu().numpy()
        return vectors
