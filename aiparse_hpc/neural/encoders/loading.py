"""From a pretrained encoder's files to arrays, which are all that is needed to use it.

encoder/name, encoder/revision      where it came from
encoder/config, encoder/tokeniser   Hugging Face's JSON, as bytes
encoder/pieces                      each piece's embedding, in float16; it is never trained
weights/encoder/*                   all other weights, in float32
"""

import hashlib
import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.neural.encoders import bert, library
from aiparse_hpc.neural.encoders.bert import Config
from aiparse_hpc.neural.encoders.hub import fetch_encoder, weight_files


def read_encoder(
    name: str, revision: str | None = None, layers: Callable[[Config, int], int] = lambda _, n: n
) -> Arrays:
    """Only one rank should call this. `layers` says how many to keep, given how many there are."""
    folder = fetch_encoder(name, revision)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        family = bert if bert.is_bert(config) else library
        config, pieces, weights = family.read_weights(folder, config, partial(layers, config))
        tokeniser = _read_tokeniser(folder, len(pieces))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Three libraries read these files, each with errors of its own.
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(f"encoder.name: {name} cannot serve as an encoder ({reason})") from None
    return {
        "encoder/name": strings([name]),
        "encoder/revision": strings([_revision(folder)]),
        "encoder/config": np.frombuffer(json.dumps(config).encode(), np.uint8),
        "encoder/tokeniser": np.frombuffer(tokeniser, np.uint8),
        "encoder/pieces": pieces.detach().half().numpy(),
    } | {f"weights/encoder/{key}": value.detach().float().numpy() for key, value in weights.items()}


def share_of_layers(share: float) -> Callable[[Config, int], int]:
    return lambda _, layers: math.ceil(round(share * layers, 6))


def _read_tokeniser(folder: Path, pieces: int) -> bytes:
    from tokenizers import Tokenizer

    path = folder / "tokenizer.json"
    text = path.read_bytes() if path.is_file() else library.convert_tokeniser(folder)
    tokeniser = Tokenizer.from_buffer(text)
    size = tokeniser.get_vocab_size(with_added_tokens=False)
    if size <= len(tokeniser.get_added_tokens_decoder()):
        raise ValueError("it has no tokenizer.json, and no vocabulary to make one from")
    if size > pieces:
        raise ValueError(f"its tokeniser has {size:,} pieces, but its weights only {pieces:,}")
    return text


def _revision(folder: Path) -> str:
    """The hub's cache names a folder after its commit. Any other is known by its contents."""
    if folder.parent.name == "snapshots":
        return folder.name
    digest = hashlib.sha256()
    for path in [folder / "config.json", *folder.glob("tokenizer.json"), *weight_files(folder)]:
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:40]}"
