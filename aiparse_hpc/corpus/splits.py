"""Keeping training, dev and test data apart."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.detection import format_by_name, open_file
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.profile import count_blank_words
from aiparse_hpc.errors import InputError

Split = Literal["train", "dev"]

_SPLIT_NAME = re.compile(r"(?<![a-z])(train|dev|test)(?:ing|el|elopment)?(?![a-z])")
_UD_NAME = re.compile(r"-ud-(train|dev|test)")
# Where a UD repository keeps the sources of all its splits.
_UNRELEASED = "not-to-release"
_KINDS = {"conll": "table", "brackets": "brackets"}
_MOST_SHARED = 0.2


def corpus_files(
    paths: Sequence[Path],
    sections: Sequence[int] | None = None,
    encoding: str = "utf-8",
    split: Split = "train",
) -> list[Path]:
    """As `find_files`, but a folder that is divided into splits stands for one of them."""
    if sections is not None:
        return _without_notes(find_files(paths, sections), paths, encoding)
    files = []
    for path in paths:
        if not (splits := splits_of(path)):
            files += _without_notes(find_files([path]), paths, encoding)
        elif split in splits:
            files += splits[split]
        else:
            other = next(iter(splits.values()))[0]
            raise InputError(f"{path} has no {split} file; name the one to read, such as {other}")
    return files


def splits_of(folder: Path) -> dict[str, list[Path]]:
    """A folder's treebank files by split, if it is one of UD's or every file's name tells."""
    files = find_files([folder]) if folder.is_dir() else []
    names = {
        file: str(file.relative_to(folder)).lower()
        for file in files
        if format_by_name(file) in _KINDS and _UNRELEASED not in file.relative_to(folder).parts
    }
    is_ud = any(map(_UD_NAME.search, names.values()))
    splits: dict[str, list[Path]] = {}
    for file, name in names.items():
        if found := (_UD_NAME if is_ud else _SPLIT_NAME).findall(name):
            splits.setdefault(found[-1], []).append(file)
        elif not is_ud:
            return {}
    return splits if is_ud or len(splits) > 1 else {}


def _without_notes(files: list[Path], named: Sequence[Path], encoding: str) -> list[Path]:
    """Leave out what lies among a treebank's files but is of another format, such as MERGE.LOG."""
    kinds = {
        folder: _KINDS[family]
        for file in files
        if (family := format_by_name(file)) in _KINDS
        for folder in file.parents
    }

    def is_note(file: Path) -> bool:
        if file in named or file.parent not in kinds or format_by_name(file) in _KINDS:
            return False
        return open_file(file, encoding).kind != kinds[file.parent]

    return [file for file in files if not is_note(file)]


def refuse_overlap(train: Iterable[Corpus], dev: Corpus) -> None:
    """`train` comes in stretches. Short sentences recur in any text, so dev's words are counted."""
    numbers = {form: number for number, form in enumerate(dev["form"].values)}
    sentences = _sentences(dev, dev["form"].ids)
    unseen, blanks, tokens = set(sentences), 0, 0
    for stretch in train:
        unseen.difference_update(_sentences(stretch, stretch["form"].lookup(numbers)))
        blanks, tokens = blanks + count_blank_words(stretch), tokens + stretch.tokens
    if 2 * blanks > tokens:
        return  # Without their words, all sentences of one length look alike.
    shared = np.array([words not in unseen for words in sentences])
    if (share := dev.lengths[shared].sum() / dev.tokens) > _MOST_SHARED:
        raise InputError(
            f"{share:.0%} of the words of data.dev lie in sentences that data.train has too, which "
            "would flatter its scores. Keep the two apart or, if it is meant, set data.overlap=true"
        )


def _sentences(corpus: Corpus, ids: np.ndarray) -> list[bytes]:
    data, bounds = ids.tobytes(), (corpus.offsets * ids.itemsize).tolist()
    return [data[start:stop] for start, stop in pairwise(bounds)]
