"""What `aiparse encode` writes. One pass checks the trees and finds their tags, and one writes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Corpus, strings
from aiparse_hpc.corpus.reading import Reading
from aiparse_hpc.corpus.spool import Spool
from aiparse_hpc.corpus.streams import stream_source
from aiparse_hpc.errors import InputError
from aiparse_hpc.models.dep2label.encodings.decoding import unrepresented
from aiparse_hpc.models.dep2label.encodings.encoders import encode
from aiparse_hpc.models.dep2label.encodings.label_files import (
    TAG_COLUMNS,
    UNLABELLED,
    format_encoded,
    longest_first,
    spell_label,
    split_label,
)
from aiparse_hpc.models.dep2label.encodings.names import Encoding
from aiparse_hpc.structures.limits import LONGEST_PARSED


def encode_files(
    files: Sequence[Path],
    output: BinaryIO,
    encoding: Encoding | None,
    tags: str | None,
    layout: int,
    charset: str,
) -> str:
    """Returns a line about what was written. Without an encoding, every label is `0`."""
    columns = ["form", "upos", "xpos", "head", "deprel"] if encoding else ["form", "upos?", "xpos?"]
    tag_sets = {name: set[str]() for name in TAG_COLUMNS}
    with Spool[Corpus]() as stretches:
        sentences = 0
        for stretch in stream_source(files, columns, Reading(charset, longest=LONGEST_PARSED)):
            stretches.append(stretch.corpus)
            sentences += len(stretch.corpus)
            for name, found in tag_sets.items():
                found.update(stretch.corpus[name].values)
        name = tags or next((n for n in TAG_COLUMNS if tag_sets[n] != {MISSING}), "upos")
        if tag_sets[name] == {MISSING} and (tags or encoding == "tag-relative"):
            raise InputError(f"{files[0]} has no {name.upper()} tags")
        labeller = _Labeller(encoding, layout, name, tag_sets[name]) if encoding else None
        for corpus in stretches:
            labels = labeller(corpus) if labeller else np.full(corpus.tokens, UNLABELLED, object)
            output.write(format_encoded(corpus, corpus[name].tokens(), labels, layout).encode())
    if not labeller:
        return f"{sentences:,} sentences"
    return (
        f"{encoding}: {sentences:,} trees, {len(labeller.labels):,} distinct labels; "
        f"{labeller.lost:,} trees ({labeller.lost / sentences:.1%}) cannot be represented"
    )


class _Labeller:
    """Gives each word its label. It keeps the labels used, and counts the trees that they lose."""

    def __init__(self, encoding: Encoding, layout: int, column: str, tags: Iterable[str]) -> None:
        self._encoding, self._layout, self._column = encoding, layout, column
        self._known = longest_first(tags) if encoding == "tag-relative" else None
        self.labels: dict[tuple[str, str], str] = {}
        self.lost = 0

    def __call__(self, corpus: Corpus) -> np.ndarray:
        links, relations = encode(self._encoding, corpus, self._column), corpus["deprel"]
        self.lost += unrepresented(self._encoding, corpus, corpus[self._column], links)
        count = len(relations.values)
        pairs, ids = np.unique(links.ids * np.int64(count) + relations.ids, return_inverse=True)
        parts = ((links.values[p // count], relations.values[p % count]) for p in pairs.tolist())
        return strings(map(self._spelt, parts))[ids]

    def _spelt(self, parts: tuple[str, str]) -> str:
        if parts not in self.labels:
            label = spell_label(*parts, self._layout, self._encoding.startswith("2-planar"))
            if split_label(label, self._known) != parts:
                raise InputError(f"the label {label} would be ambiguous; try the other --layout")
            self.labels[parts] = label
        return self.labels[parts]
