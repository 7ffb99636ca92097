"""The static files of the original parser's data folder."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from aiparse_hpc.corpus.formats.lines import Block, read_whole
from aiparse_hpc.errors import InputError
from aiparse_hpc.models.charniak.grammar.labels import CLASS_NAMES

NAMES = ("terms.txt", "headInfo.txt", "bugFix.txt", *(f"featInfo.{name}" for name in "uhmlr"))


@dataclass(frozen=True)
class ParameterFiles:
    files: dict[str, Block] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, encoding: str) -> "ParameterFiles":
        if not (present := [name for name in NAMES if (folder / name).is_file()]):
            raise InputError(f"{folder} is not a folder with any of {', '.join(NAMES)}")
        return cls({name: read_whole(folder / name, encoding) for name in present})

    def classes(self) -> dict[str, int]:
        """Each label's class, from terms.txt."""
        classes = {}
        file = self.files.get("terms.txt", Block("", 1, ""))
        for index, row in enumerate(map(str.split, file.lines)):
            if len(row) == 2 and row[1].isdecimal() and int(row[1]) < len(CLASS_NAMES):
                classes[row[0]] = int(row[1])
            elif row:
                raise InputError(f"{file.where(index)}: expected a label and a class from 0 to 8")
        return classes

    def fingerprint(self) -> str:
        words = [(name, " ".join(file.lines).split()) for name, file in self.files.items()]
        digest = hashlib.sha256(repr(words).encode()).hexdigest()
        return f"{', '.join(self.files)}, hash {digest[:16]}"
