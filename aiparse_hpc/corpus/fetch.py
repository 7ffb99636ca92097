"""Downloading a treebank of Universal Dependencies at a fixed release."""

import contextlib
import http.client
import re
import shutil
import tarfile
import tempfile
import urllib.error
import urllib.request
import zlib
from pathlib import Path
from typing import IO

from aiparse_hpc.errors import AiparseError, InputError
from aiparse_hpc.files import make_folder, replacing

_NAME = re.compile(r"(?:UD_)?([A-Z][A-Za-z_]*-[A-Za-z0-9]+)")
# Only plain names directly in the archive's one folder, so nothing is written anywhere else.
_WANTED = re.compile(r"[^/]+/(\w[-\w]*\.conllu|(?:LICENSE|README)(?:\.\w+)?)", re.ASCII)
_TIMEOUT_SECONDS = 60


def fetch(name: str, parent: Path, release: str, source: str) -> list[Path]:
    """Put the treebank's CoNLL-U files, README and licence in `parent/UD_<name>`."""
    match = _NAME.fullmatch(name)
    if not match:
        raise InputError(
            f"{name!r} is not a treebank's name; write it as on universaldependencies.org, "
            "for example English-EWT or Ancient_Greek-PROIEL"
        )
    if not re.fullmatch(r"[0-9]+\.[0-9]+", release):
        raise InputError(f"{release!r} is not a release number, such as 2.16")
    if not source.startswith(("https://", "http://")):
        raise InputError(f"{source!r} is not an http or https address")
    folder = parent / f"UD_{match[1]}"
    url = f"{source.rstrip('/')}/{folder.name}/archive/refs/tags/r{release}.tar.gz"
    with tempfile.TemporaryFile() as archive:
        _download(url, archive, f"release {release} has no treebank {folder.name}")
        files = _contents(archive, url)
    return _write(folder, files)


def _download(url: str, into: IO[bytes], if_absent: str) -> None:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            shutil.copyfileobj(response, into)
    except (OSError, ValueError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 404:
            raise InputError(f"{if_absent}: {url} was not found") from None
        raise AiparseError(
            f"cannot download {url}: {getattr(error, 'reason', error)}. "
            "Compute nodes often have no internet; try a login node"
        ) from None
    into.seek(0)


def _contents(archive: IO[bytes], url: str) -> dict[str, bytes]:
    files = {}
    try:
        with tarfile.open(fileobj=archive, mode="r:gz") as tar:
            for member in tar:
                match = _WANTED.fullmatch(member.name)
                if match and member.isfile() and (stream := tar.extractfile(member)):
                    files[match[1]] = stream.read()
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        raise AiparseError(f"{url} arrived damaged or cut short; try again") from None
    if not any(name.endswith(".conllu") for name in files):
        raise InputError(f"{url} holds no CoNLL-U files")
    return files


def _write(folder: Path, files: dict[str, bytes]) -> list[Path]:
    paths = {folder / name: contents for name, contents in sorted(files.items())}
    for path, contents in paths.items():
        with contextlib.suppress(OSError):
            if path.read_bytes() != contents:
                raise InputError(
                    f"{path} exists with other contents; move it away, or choose another folder"
                )
    make_folder(folder)
    for path, contents in paths.items():
        with replacing(path) as stream:
            stream.write(contents)
    return list(paths)
