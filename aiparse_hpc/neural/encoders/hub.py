"""Finding a pretrained encoder's files: in a folder, in Hugging Face's cache, or on its hub."""

import contextlib
import logging
import math
from importlib.util import find_spec
from pathlib import Path

from aiparse_hpc.errors import InputError

log = logging.getLogger(__name__)

# No code and no pickle is among these.
_FILES = [
    *("config.json", "model.safetensors", "model-*.safetensors", "model.safetensors.index.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "*.model"),
]


def require_extra(user: str, pretrained: bool) -> None:
    needed = {"torch": "PyTorch"} | ({"transformers": "transformers"} if pretrained else {})
    if missing := [module for module in needed if not find_spec(module)]:
        raise InputError(
            f"{user} needs {' and '.join(map(needed.__getitem__, missing))}, the `neural` extra. "
            f"Install it with `pip install {' '.join(missing)}`, or with "
            "`pip install '.[neural]'` in the project's folder"
        )


def weight_files(folder: Path) -> list[Path]:
    return [*folder.glob("model.safetensors")] or sorted(folder.glob("model-*.safetensors"))


def fetch_encoder(name: str, revision: str | None = None) -> Path:
    """The encoder's folder. The network is used only if the cache lacks it."""
    require_extra("encoder.name", pretrained=True)
    folder = _on_disk(name, revision) or _download(name, revision)
    if not (folder / "config.json").is_file() or not weight_files(folder):
        raise InputError(
            f"encoder.name: {name} lacks config.json or model.safetensors. Weights in a .bin file "
            "are a pickle, which can run code and is never loaded. If you trust one, load it with "
            "transformers, write the model and its tokeniser with `save_pretrained(FOLDER)`, and "
            "name that folder"
        )
    return folder


def _snapshot(name: str, revision: str | None, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=offline)
    )


def _on_disk(name: str, revision: str | None) -> Path | None:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    with contextlib.suppress(OSError, ValueError):
        if weight_files(cached := _snapshot(name, revision, offline=True)):
            return cached
    return None


def _download(name: str, revision: str | None) -> Path:
    if name.startswith(("/", ".", "~")):
        raise InputError(f"encoder.name: {name} is not a folder")
    log.info(f"encoder.name: downloading {name}")
    try:
        return _snapshot(name, revision, offline=False)
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].removeprefix("Got: ")
        raise InputError(
            f"encoder.name: {name} is not a folder, is not in Hugging Face's cache, and cannot be "
            f"downloaded ({reason}). Check the name. If this node is offline, first run "
            "`aiparse doctor` with the same run file and settings on a node that is online"
        ) from None


def count_weights(name: str, revision: str | None = None) -> int:
    """Those of the layers, as the cache's copy has them. It is 0 where there is no such copy."""
    if not find_spec("transformers") or not (folder := _on_disk(name, revision)):
        return 0
    from safetensors import safe_open

    count = 0
    for path in weight_files(folder):
        with safe_open(path, "numpy") as file:
            layers = (key for key in file.keys() if "layer" in key and "embed" not in key)  # noqa: SIM118
            count += sum(math.prod(file.get_slice(key).get_shape()) for key in layers)
    return count
