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

from aiparse_hpc.neural.batches import length_groups, padded_rows, places_in
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.dropout import Dropout
from aiparse_hpc.neural.encoders.hub import weight_files
from aiparse_hpc.neural.encoders.pieces import Windows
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
        groups = list(length_groups(windows.lengths))
        slots = on_device_of(embedded, np.hstack([group.items.ravel() for group in groups]))
        masks = [on_device_of(embedded, group.is_real[:, None, None]) for group in groups]
        places, rows = places_in(groups), padded_rows(np.arange(len(embedded)))
        dropout = dropout.in_order(windows.owners[rows], windows.positions[rows])
        positions = take_rows(weights["encoder/position_embeddings"], windows.positions)
        x = self._norm(weights, "encoder/embedding_norm", take_rows(embedded + positions, rows))
        x, found = dropout.units("encoder", x), []
        for layer in range(max(layers)):
            if layer in layers:
                found.append(take_rows(x, wanted))
            name = f"encoder/{layer}"
            read = self._attend(
                linear(weights, f"{name}/attention", x).index_select(0, slots), masks
            )
            if layer + 1 == max(layers):
                rows, x = wanted, take_rows(x, wanted)
                dropout = dropout.of_rows(wanted)
            mixed = linear(weights, f"{name}/mixing", take_rows(read, places[rows]))
            x = self._norm(weights, f"{name}/mixing_norm", x + dropout.units("encoder", mixed))
            inner = functional.gelu(linear(weights, f"{name}/inner", x))
            outer = dropout.units("encoder", linear(weights, f"{name}/outer", inner))
            x = self._norm(weights, f"{name}/outer_norm", x + outer)
        return [*found, x if max(layers) else take_rows(x, wanted)]

    def _attend(self, stacked: Tensor, masks: list[Tensor]) -> Tensor:
        """`stacked` has the query, key and value of each slot of the groups' rectangles."""
        results = []
        for part, mask in zip(stacked.split([m.numel() for m in masks]), masks, strict=True):
            by_head = part.view(len(mask), mask.shape[-1], 3, self._heads, -1)
            queries, keys, values = (one.transpose(1, 2) for one in by_head.unbind(2))
            read = functional.scaled_dot_product_attention(queries, keys, values, mask)
            results.append(read.transpose(1, 2).reshape(-1, self.width))
        return torch.cat(results)

    def _norm(self, weights: Weights, name: str, x: Tensor) -> Tensor:
        scale, shift = weights[f"{name}/weights"], weights[f"{name}/bias"]
        return functional.layer_norm(x, [self.width], scale, shift, self._epsilon)
