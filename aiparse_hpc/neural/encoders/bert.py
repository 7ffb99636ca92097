"""BERT (Devlin et al. 2019) and its likes, such as RoBERTa and XLM-R, over windows without padding.

    x = norm(the piece's embedding + the position's)
    in each layer:  x = norm(x + attention(x)),  x = norm(x + W gelu(V x + a) + b)

Only attention needs to know where a window ends, so all else is one product over all rows. The last
layer finishes only the rows that are wanted. Nothing here imports transformers, which is slow.
"""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aiparse_hpc.neural.batches import padded_rows
from aiparse_hpc.neural.dropout import Dropout
from aiparse_hpc.neural.encoders.attention import attention_within
from aiparse_hpc.neural.encoders.hub import weight_files
from aiparse_hpc.neural.encoders.pieces import Windows
from aiparse_hpc.neural.encoders.quantised import QuantisedLinear
from aiparse_hpc.neural.layers import Weights, linear, take_rows

Config = dict[str, Any]

_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")
# Our names for the parts of a layer, and Hugging Face's. Parts that share a name are stacked.
_PARTS = {
    "attention": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "mixing": ["attention.output.dense"],
    "mixing_norm": ["attention.output.LayerNorm"],
    "inner": ["intermediate.dense"],
    "outer": ["output.dense"],
    "outer_norm": ["output.LayerNorm"],
}


def is_bert(config: Config) -> bool:
    return (
        config.get("model_type") in _TYPES
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not (config.get("is_decoder") or config.get("auto_map"))
    )


def read_weights(
    folder: Path, config: Config, layers: Callable[[int], int]
) -> tuple[Config, Tensor, dict[str, Tensor]]:
    """The config of what is kept, the pieces' embeddings, and the other weights."""
    from safetensors.torch import load_file

    stored = {
        _plain_name(name): tensor
        for path in weight_files(folder)
        for name, tensor in load_file(path).items()
    }
    config = config | {"num_hidden_layers": layers(config["num_hidden_layers"])}
    sources = {"embedding_norm": ["embeddings.LayerNorm"]} | {
        f"{layer}/{ours}": [f"encoder.layer.{layer}.{name}" for name in theirs]
        for layer in range(config["num_hidden_layers"])
        for ours, theirs in _PARTS.items()
    }
    weights = {
        f"{ours}/{kind}": torch.cat([stored[f"{name}.{suffix}"] for name in theirs])
        for ours, theirs in sources.items()
        for kind, suffix in (("weights", "weight"), ("bias", "bias"))
    }
    # RoBERTa counts positions from the number after its padding piece's.
    first = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
    positions = stored["embeddings.position_embeddings.weight"][first:].float()
    weights["position_embeddings"] = (
        positions + stored["embeddings.token_type_embeddings.weight"][0]
    )
    return config, stored["embeddings.word_embeddings.weight"], weights


def _plain_name(name: str) -> str:
    """Files differ in the prefix of a task's model, and in what they call a norm's parts."""
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


class Bert:
    def __init__(self, config: Config) -> None:
        self.layers, self.width = config["num_hidden_layers"], config["hidden_size"]
        self._heads, self._epsilon = (
            config["num_attention_heads"],
            config.get("layer_norm_eps", 1e-12),
        )

    def __call__(
        self,
        weights: Weights,
        embedded: Tensor,
        windows: Windows,
        wanted: np.ndarray,
        layers: Collection[int],
        dropout: Dropout,
    ) -> list[Tensor]:
        """The `wanted` rows after each of these layers. Layer 0 is the embeddings."""
        attend = attention_within(windows.lengths, self._heads, embedded)
        rows = padded_rows(np.arange(len(embedded)))
        dropout = dropout.in_order(windows.owners[rows], windows.positions[rows])
        positions = take_rows(weights["encoder/position_embeddings"], windows.positions)
        x = self._norm(weights, "encoder/embedding_norm", take_rows(embedded + positions, rows))
        x, found = dropout.units("encoder", x), []
        for layer in range(max(layers)):
            if layer in layers:
                found.append(take_rows(x, wanted))
            name = f"encoder/{layer}"
            read = attend(self._linear(weights, f"{name}/attention", x))
            if layer + 1 == max(layers):
                x, read = take_rows(x, wanted), take_rows(read, wanted)
                dropout = dropout.of_rows(wanted)
            mixed = self._linear(weights, f"{name}/mixing", read)
            x = self._norm(weights, f"{name}/mixing_norm", x + dropout.units("encoder", mixed))
            inner = functional.gelu(self._linear(weights, f"{name}/inner", x))
            outer = dropout.units("encoder", self._linear(weights, f"{name}/outer", inner))
            x = self._norm(weights, f"{name}/outer_norm", x + outer)
        return [*found, x if max(layers) else take_rows(x, wanted)]

    def _linear(self, weights: Weights, name: str, x: Tensor) -> Tensor:
        return linear(weights, name, x)

    def _norm(self, weights: Weights, name: str, x: Tensor) -> Tensor:
        scale, shift = weights[f"{name}/weights"], weights[f"{name}/bias"]
        return functional.layer_norm(x, [self.width], scale, shift, self._epsilon)


class QuantisedBert(Bert):
    """For prediction. Its first pass, in floating point, shows each layer its typical input."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._layers: dict[str, QuantisedLinear] = {}

    def _linear(self, weights: Weights, name: str, x: Tensor) -> Tensor:
        if name in self._layers:
            return self._layers[name](x)
        self._layers[name] = QuantisedLinear(weights[f"{name}/weights"], weights[f"{name}/bias"], x)
        return linear(weights, name, x)
