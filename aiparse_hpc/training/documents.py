"""Documents in Python as the data of a run."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast, runtime_checkable

T = TypeVar("T")


@runtime_checkable
class _Document(Protocol):
    def conllu(self) -> str: ...


@contextlib.contextmanager
def as_files(settings: T) -> Iterator[T]:
    """The same settings, with a temporary file in place of each document or list of documents.

    A run resumes by the contents of its data, so the files' names do not matter.
    """
    with contextlib.ExitStack() as stack:

        def replaced(key: str, value: Any) -> Any:
            if isinstance(value, Mapping):
                return {name: replaced(name, item) for name, item in value.items()}
            documents = list(value) if isinstance(value, list | tuple | Iterator) else [value]
            if not documents or not all(isinstance(one, _Document) for one in documents):
                return documents if isinstance(value, Iterator) else value
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="aiparse-"))
            path = Path(folder, f"{key}.conllu")
            path.write_text("".join(one.conllu() for one in documents), encoding="utf-8")
            return path

        yield cast(T, replaced("", settings))
