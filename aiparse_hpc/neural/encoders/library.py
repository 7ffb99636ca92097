"""Any other encoder, through transformers' own code for it, with our weights and dropout."""

import contextlib
import copy
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.neural.batches import length_groups, places_in
from aiparse_hpc.neural.devices import on_device_of
from aiparse_hpc.neural.dropout import NO_DROPOUT, Dropout
from aiparse_hpc.neural.encoders.bert import Config
from aiparse_hpc.neural.encoders.pieces import Windows
from aiparse_hpc.neural.layers import Weights, take_rows

_OWN_FILES_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Loading would show a progress bar, and list the weights of the pretraining task as unused."""
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()


def read_weights(
    folder: Path, config: Config, layers: Callable[[int], int]
) -> tuple[Config, Tensor, dict[str, Tensor]]:
    """The config of what is kept, the pieces' embeddings, and the other weights."""
    from transformers import AutoConfig, AutoModel

    with _quietly():
        kept = AutoConfig.from_pretrained(folder, **_OWN_FILES_ONLY)
        if kept.is_encoder_decoder:
            raise ValueError("it is an encoder with a decoder")
        kept.num_hidden_layers = layers(kept.num_hidden_layers)
        if kinds := getattr(kept, "layer_types", None):
            kept.layer_types = kinds[: kept.num_hidden_layers]
        model, report = AutoModel.from_pretrained(
            folder,
            config=kept,
            dtype=torch.float32,
            use_safetensors=True,
            output_loading_info=True,
            **_OWN_FILES_ONLY,
        )
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise ValueError(f"it lacks the weights {missing[0]}")
    table = model.get_input_embeddings()
    weights = {
        name: torch.zeros_like(value) if "pooler" in name else value
        for name, value in model.named_parameters()
        if value is not table.weight
    }
    config = kept.to_dict() | {"_name_or_path": ""}
    return config, table(torch.arange(len(table.weight))), weights


def convert_tokeniser(folder: Path) -> bytes:
    """The contents of a tokenizer.json, from the older files that a folder has in its place."""
    from transformers import AutoTokenizer

    with _quietly():
        tokeniser = AutoTokenizer.from_pretrained(folder, **_OWN_FILES_ONLY)
    return tokeniser.backend_tokenizer.to_str().encode()


class LibraryModel:
    def __init__(self, config: Config, device: torch.device) -> None:
        from transformers import AutoConfig, AutoModel
        from transformers.initialization import no_init_weights

        with _quietly(), no_init_weights():
            settings = AutoConfig.for_model(**config)
            self._model = AutoModel.from_config(settings, trust_remote_code=False).eval()
        self.layers, self.width = settings.num_hidden_layers, settings.hidden_size
        # Each call brings its own weights.
        for parameter in self._model.parameters():
            parameter.data = torch.empty(0)
        self._model.to(device)
        self._dropout = NO_DROPOUT
        for module in self._model.modules():
            if isinstance(module, torch.nn.Dropout) and module.p:
                module.register_forward_hook(self._drop)

    def _drop(self, module: torch.nn.Module, inputs: Any, x: Tensor) -> Tensor:
        """Where the model drops units of its pieces' vectors, our masks take the place of its."""
        if x.dim() != 3 or x.shape[0] * x.shape[1] != len(self._dropout.tokens):
            return x
        return self._dropout.units("encoder", x.flatten(0, 1)).view_as(x)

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
        own = {
            k.removeprefix("encoder/"): v for k, v in weights.items() if k.startswith("encoder/")
        }
        groups, by_group = list(length_groups(windows.lengths)), []
        # Every group must draw the same masks, and how many there are must not affect the heads'.
        random = np.random.default_rng(dropout.random.integers(1 << 62))
        for group in groups:
            rows = group.items.ravel()
            masks = dropout.in_order(windows.owners[rows], windows.positions[rows])
            self._dropout = replace(masks, random=copy.deepcopy(random))
            arguments = {
                "inputs_embeds": take_rows(embedded, rows).unflatten(0, group.items.shape),
                "attention_mask": on_device_of(embedded, group.is_real).long(),
                "output_hidden_states": min(layers) < self.layers,
                "return_dict": True,
            }
            output = torch.func.functional_call(self._model, own, (), arguments)
            states = [
                output.last_hidden_state if layer == self.layers else output.hidden_states[layer]
                for layer in sorted(layers)
            ]
            by_group.append([state.flatten(0, 1) for state in states])
        places = places_in(groups)[wanted]
        return [take_rows(torch.cat(parts), places) for parts in zip(*by_group, strict=True)]
