"""Keeping what has been read, for a second pass over input that may be a pipe."""

import contextlib
import os
import pickle
import tempfile
from collections.abc import Iterator
from typing import Generic, TypeVar

from aiparse_hpc.errors import AiparseError

T = TypeVar("T")

# A spool of up to this size stays in memory.
_SPOOL_BYTES = 1 << 22


class Spool(contextlib.AbstractContextManager["Spool[T]"], Generic[T]):
    """A list in a nameless temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
        self._count = 0

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(OSError):  # What a full disk left in the buffer is not needed.
            self._file.close()

    def append(self, item: T) -> None:
        try:
            self._file.seek(0, os.SEEK_END)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise AiparseError(
                f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}; "
                "name another folder in $TMPDIR"
            ) from None
        self._count += 1

    def __iter__(self) -> Iterator[T]:
        position = 0
        for _ in range(self._count):
            self._file.seek(position)
            item = pickle.load(self._file)
            position = self._file.tell()
            yield item
