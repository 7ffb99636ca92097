"""From the files, globs and section folders that a user names, to a list of files."""

import glob
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from aiparse_hpc.errors import InputError

# What comes with a corpus, and is no part of it.
_NOTES = re.compile(
    r"\..*|.*~|(readme|licen[cs]e|copying|contributing|changelog)(\.\w+)*|stats\.xml|eval\.log",
    re.IGNORECASE,
)


def parse_sections(text: str) -> list[int]:
    """`02-21` (21 included), `0,23,24`, `22`, or a mixture."""
    numbers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,4})(?:\s*-\s*([0-9]{1,4}))?\s*", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise ValueError("give sections as a range (02-21), a list (0,23,24) or a number")
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return list(dict.fromkeys(numbers))


def find_files(paths: Sequence[Path], sections: Sequence[int] | None = None) -> list[Path]:
    """Files in the order given; what a glob or a folder holds is sorted by name."""
    found = [match for path in paths for match in matches_of(path)]
    if sections is not None and not any(path.is_dir() for path in found):
        raise InputError(f"sections are given, but {found[0]} is not a folder of sections")
    files = []
    for path in found:
        if not path.is_dir():
            files.append(path)
            continue
        for folder in [path] if sections is None else _section_folders(path, sections):
            files += _files_below(folder)
    return files


def matches_of(path: Path) -> list[Path]:
    """The files and folders that a path or a glob names."""
    if path.exists() or str(path) == "-":
        return [path]
    # The folders that exist are taken literally, even with brackets in their names.
    base = next(parent for parent in path.parents if parent.exists())
    matches = glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)
    if not matches:
        raise InputError(f"{path} does not exist")
    return [base / match for match in sorted(matches)]


def glob_matches(pattern: Path, path: Path) -> bool:
    """Whether a glob would find a file that is yet to be written, or a folder above it."""
    wanted = pattern.parts
    if "**" in wanted:
        return fnmatch(str(path), str(pattern).replace("**/", "*"))
    return len(path.parts) >= len(wanted) and all(map(fnmatch, path.parts, wanted))


def _section_folders(root: Path, sections: Sequence[int]) -> list[Path]:
    folders = {int(p.name): p for p in sorted(root.iterdir()) if p.is_dir() and p.name.isdecimal()}
    if absent := [f"{number:02}" for number in sections if number not in folders]:
        raise InputError(f"{root} has no section {', '.join(absent)}")
    return [folders[number] for number in sections]


def _files_below(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    files, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(os.path.realpath(parent))
        # A link may lead back to a folder that has been read.
        fresh = (name for name in folders if os.path.realpath(Path(parent, name)) not in seen)
        folders[:] = sorted(name for name in fresh if name[0] != ".")
        files += [Path(parent, name) for name in names if not _NOTES.fullmatch(name)]
    if not files:
        raise InputError(f"{folder} holds no files")
    return sorted(files)


def check_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"{name} is not a text encoding that Python knows") from None
    return name
