"""Keeping training, dev and test data apart."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.detection import format_by_name, open_file
from aiparse_hpc.corpus.paths import find_files, matches_of
from aiparse_hpc.corpus.profile import count_blank_words
from aiparse_hpc.errors import InputError

_SPLIT_NAME = re.compile(r"(?<![a-z])(train|dev|val|test)(?:ing|el|elopment|id|idation)?(?![a-z])")
_UD_NAME = re.compile(r"-ud-(train|dev|test)")
# Where a UD repository keeps the sources of all its splits.
_UNRELEASED = "not-to-release"
_KINDS = {"conll": "table", "brackets": "brackets"}
_MOST_SHARED = 0.2


def corpus_files(
    paths: Sequence[Path],
    sections: Sequence[int] | None = None,
    encoding: str = "utf-8",
    split: str = "train",
) -> list[Path]:
    """As `find_files`, but a folder that is divided into splits stands for one of them."""
    if sections is not None:
        return _without_notes(find_files(paths, sections), paths, encoding)
    files = []
    for path in paths:
        # A glob may name several treebanks.
        divided = {match: splits_of(match) for match in matches_of(path)}
        found = [
            file
            for match, splits in divided.items()
            for file in (splits.get(split, []) if splits else find_files([match]))
        ]
        files += _without_notes(found, paths, encoding)
        if not found:
            other = next(part[0] for splits in divided.values() for part in splits.values())
            raise InputError(f"{path} has no {split} file; name the one to read, such as {other}")
    return files


def splits_of(folder: Path) -> dict[str, list[Path]]:
    """A folder's treebank files by split, if it is one of UD's or every file's name tells."""
    files = find_files([folder]) if folder.is_dir() else []
    files = [file for file in files if _UNRELEASED not in file.relative_to(folder).parts]
    names = {file: str(file.relative_to(folder)).lower() for file in files}
    treebank = [file for file in files if format_by_name(file) in _KINDS]
    if not treebank and all(map(_SPLIT_NAME.search, names.values())):
        treebank = files if all(map(_holds_annotation, files)) else []
    names = {file: names[file] for file in treebank}
    is_ud = any(map(_UD_NAME.search, names.values()))
    splits: dict[str, list[Path]] = {}
    others = []
    for file, name in names.items():
        if found := (_UD_NAME if is_ud else _SPLIT_NAME).findall(name):
            splits.setdefault(found[-1].replace("val", "dev"), []).append(file)
        else:
            others.append(file)
    if others and not is_ud:
        if len(splits) > 1 and 2 * len(others) < len(names):
            raise InputError(
                f"{folder} is divided into splits, but {others[0].name} is in none; name the files"
            )
        return {}
    return splits if is_ud or len(splits) > 1 else {}


def _holds_annotation(file: Path) -> bool:
    """For names such as train.txt. Latin-1 shows the layout in nearly any encoding."""
    with contextlib.suppress(InputError):
        return file.is_file() and open_file(file, "latin-1").kind in _KINDS.values()
    return False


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


def refuse_overlap(
    train: Iterable[Corpus], dev: Corpus, keys: tuple[str, str] = ("data.train", "data.dev")
) -> None:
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
    refuse_shared(dev, shared, keys)


def refuse_shared(
    dev: Corpus, shared: np.ndarray, keys: tuple[str, str], chance: float = 0
) -> None:
    """`shared` marks the sentences of `dev` that were seen, and any other with this `chance`."""
    if (share := dev.lengths[shared].sum() / dev.tokens) > _MOST_SHARED + chance:
        raise InputError(
            f"{share:.0%} of the words of {keys[1]} lie in sentences that {keys[0]} has too, which "
            "would flatter its scores. Keep the two apart or, if it is meant, set data.overlap=true"
        )


def _sentences(corpus: Corpus, ids: np.ndarray) -> list[bytes]:
    data, bounds = ids.tobytes(), (corpus.offsets * ids.itemsize).tolist()
    return [data[start:stop] for start, stop in pairwise(bounds)]
