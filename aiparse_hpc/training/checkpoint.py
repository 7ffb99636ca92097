"""The HDF5 layout of models and checkpoints. The only module that imports h5py."""

import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from aiparse_hpc import __version__
from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.errors import AiparseError, InputError
from aiparse_hpc.files import opening_bytes, replacing
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.training.history import History

FORMAT = "aiparse_hpc"
FORMAT_VERSION = 5
_CHUNK_BYTES = 1 << 20
# From version 1.10 on, the format has checksums on its own structures.
_VERSIONS = ("v110", "v110")
_JSON_ATTRIBUTES = ("settings", "data", "scores", "progress")
_MARKS = (b"\x89HDF", FORMAT.encode(), b'["stage", "step", "objective"')
# What h5py raises, depending on where a file is damaged.
_DAMAGE = (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError)


class DamagedFile(InputError):
    pass


@dataclass
class Saved:
    """A run as far as it has come. A model file is a checkpoint without `state`."""

    settings: dict[str, Any]
    # A fingerprint of each input, by the key that names it.
    data: dict[str, str]
    history: History = field(default_factory=History)
    # The arrays of each stage that has started, in order; `state` resumes the last of them.
    trained: dict[str, Arrays] = field(default_factory=dict)
    state: Arrays = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    progress: dict[str, Any] = field(default_factory=dict)


def write(path: Path, saved: Saved, previous: Path | None = None) -> None:
    with replacing(path, previous) as stream:
        stream.write(_image(saved, saved.state)[0].getbuffer())


def write_both(model: Path, checkpoint: Path, saved: Saved, previous: Path) -> None:
    """A model file and its checkpoint, from one image. The checkpoint appears first."""
    image, checksum = _image(saved, {})
    state = {f"state/{name}": array for name, array in saved.state.items()}
    try:
        with replacing(model) as stream:
            stream.write(image.getbuffer())
            with h5py.File(image, "r+", libver=_VERSIONS) as file:
                _write_arrays(file, state, checksum)
            with replacing(checkpoint, previous) as other:
                other.write(image.getbuffer())
    except AiparseError:
        write(checkpoint, saved, previous)  # There may be room for the one that saves the work.
        raise


def _image(saved: Saved, state: Arrays) -> tuple[io.BytesIO, int]:
    """Built in memory: HDF5 copes badly with a full disk, and with file systems that lack locks."""
    arrays = {f"history/{name}": column for name, column in saved.history.columns().items()}
    arrays |= {f"state/{name}": array for name, array in state.items()}
    for stage, model in saved.trained.items():
        arrays |= {f"model/{stage}/{name}": array for name, array in model.items()}
    texts = {name: json.dumps(getattr(saved, name)) for name in _JSON_ATTRIBUTES}
    texts["stages"] = json.dumps(list(saved.trained))
    texts["history_columns"] = json.dumps(saved.history.names())
    image = io.BytesIO()
    with h5py.File(image, "w", libver=_VERSIONS) as file:
        file.attrs.update(texts, format=FORMAT, format_version=FORMAT_VERSION)
        file.attrs.update(written_by=__version__)
        return image, _write_arrays(file, arrays, _attributes_checksum(texts))


def _write_arrays(file: h5py.File, arrays: Arrays, checksum: int) -> int:
    for name, array in arrays.items():
        _write_array(file, name, np.asarray(array))
    file.attrs["text_checksum"] = checksum = _extend_checksum(checksum, arrays)
    return checksum


def _write_array(file: h5py.File, name: str, array: np.ndarray) -> None:
    if array.dtype == object:
        file.create_dataset(name, array.shape, h5py.string_dtype())[...] = array
    elif array.ndim and array.size:
        # Chunks of even size, since the last takes its full room in the file.
        rows = -(-len(array) // -(-array.nbytes // _CHUNK_BYTES))
        file.create_dataset(name, data=array, chunks=(rows, *array.shape[1:]), fletcher32=True)
    else:
        file.create_dataset(name, data=array)


def _attributes_checksum(texts: dict[str, str]) -> int:
    return zlib.crc32("\n".join(texts[name] for name in sorted(texts)).encode())


def _extend_checksum(checksum: int, arrays: Arrays) -> int:
    """Covers what HDF5's filter cannot: strings and scalars. By name, so `state` comes last."""
    for name, array in sorted(arrays.items()):
        if array.dtype == object or not array.ndim:
            values = array.ravel().tolist() if array.dtype == object else [str(array.item())]
            checksum = zlib.crc32(("\n" + name + "\n".join(values)).encode(), checksum)
    return checksum


def read(path: Path) -> Saved:
    try:
        # Files are replaced, never changed, so an open one needs no lock.
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            version = _check_format(path, file)
            names = (*_JSON_ATTRIBUTES, "stages", "history_columns")
            texts = {name: file.attrs[name] for name in names}
            arrays: Arrays = {}
            h5py.h5o.visit(file.id, partial(_read_array, file, arrays))
            checksum = _extend_checksum(_attributes_checksum(texts), arrays)
            intact = file.attrs["text_checksum"] == checksum
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except _DAMAGE:
        intact = False
    if not intact:
        raise DamagedFile(f"{path} is damaged, cut short, or not an HDF5 file")

    def group(prefix: str) -> Arrays:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    columns = group("history/")
    return Saved(
        history=History.of({name: columns[name] for name in json.loads(texts["history_columns"])}),
        trained={stage: group(f"model/{stage}/") for stage in json.loads(texts["stages"])},
        state=group("state/"),
        **_migrated(texts, version),
        **{name: json.loads(texts[name]) for name in ("scores", "progress")},
    )


def _migrated(texts: Mapping[str, str], version: int) -> dict[str, Any]:
    """A file's `settings` and `data`. What an earlier format did without a setting is spelt out."""
    settings, fingerprints = json.loads(texts["settings"]), json.loads(texts["data"])
    if version < 4:  # The kernel perceptron put this word before an encoder's fingerprint.
        fingerprints = {key: text.removeprefix("encoder ") for key, text in fingerprints.items()}
    data = settings["data"]
    if version == 1:
        data["normalise"] = False
        data |= {"overlap": True} if "dev" in data else {}
        data |= {"several_roots": False} if {"dev", "tags"} <= data.keys() else {}
    if "several_roots" in data:
        data.setdefault("calibrate", False)
    if "tagger" in settings:
        settings["tagger"].setdefault("method", "chain")
    is_fine_tuned = "frozen" in (encoder := settings.get("encoder") or {}) and encoder["name"]
    if version < 5 and is_fine_tuned:
        encoder |= {"pooling": "first", "least_epochs": 4}
        settings["dropout"]["masking"] = 0
    if version < 5 and settings["model"] == "biaffine":
        settings["network"] |= {"distances": False, "valency": 0}
    return {"settings": settings, "data": fingerprints}


def read_header(path: Path) -> dict[str, Any] | None:
    """A file's progress, data and settings; empty if it is damaged, or None if not ours."""
    try:
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            if str(file.attrs["format"]) != FORMAT:
                return None
            progress = json.loads(file.attrs["progress"])
            return {**progress, **_migrated(file.attrs, file.attrs["format_version"])}
    except _DAMAGE:
        # The attributes' values are written first, so they outlast a cut or other damage.
        opening = opening_bytes(path)
        return {} if all(mark in opening for mark in _MARKS) else None


def _check_format(path: Path, file: h5py.File) -> int:
    if file.attrs.get("format") != FORMAT:
        raise DamagedFile(f"{path} is an HDF5 file, but not a model of aiparse_hpc")
    if (version := file.attrs["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, but this release reads up to "
            f"{FORMAT_VERSION}; upgrade aiparse_hpc"
        )
    return int(version)


def _read_array(file: h5py.File, arrays: Arrays, name: bytes) -> None:
    """Through h5py's low-level interface, which reads a pipeline in two thirds of the time."""
    if isinstance(item := h5py.h5o.open(file.id, name), h5py.h5d.DatasetID):
        array = np.empty(item.shape, item.dtype)
        item.read(h5py.h5s.ALL, h5py.h5s.ALL, array)
        if array.dtype == object:
            array = strings(map(bytes.decode, array.ravel().tolist())).reshape(array.shape)
        arrays[name.decode()] = array
