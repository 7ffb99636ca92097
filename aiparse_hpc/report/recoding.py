"""What `aiparse encode` and `aiparse decode` write."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.alignment import check_same_text
from aiparse_hpc.corpus.conll import as_conll
from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.encoded import (
    UNLABELLED,
    EncodedFile,
    format_encoded,
    read_encoded,
    spell_label,
    split_label,
)
from aiparse_hpc.corpus.reading import read_blocks, read_source, source_of
from aiparse_hpc.dependency.encodings.decoding import Candidates, Decoder, unrepresented
from aiparse_hpc.dependency.encodings.encoders import encode
from aiparse_hpc.dependency.encodings.names import ENCODINGS, LINK_PATTERNS, ROOT_TAG, Encoding
from aiparse_hpc.dependency.inputs import LONGEST_PARSED
from aiparse_hpc.errors import InputError, refuse

_TAG_COLUMNS = ("upos", "xpos")


def encode_files(
    files: Sequence[Path], encoding: Encoding | None, tags: str | None, layout: int, charset: str
) -> tuple[str, str]:
    """The encoded text, and a line about it. Without an encoding, every label is `0`."""
    columns = ["form", *_TAG_COLUMNS, *(["head", "deprel"] if encoding else [])]
    source = read_source(files, columns, charset, longest=LONGEST_PARSED)
    corpus = source.corpus
    name = _tag_column(corpus, tags)
    if corpus[name].is_missing and (tags or encoding == "tag-relative"):
        raise InputError(f"{files[0]} has no {name.upper()} tags")
    labels = Column([UNLABELLED], np.zeros(corpus.tokens, np.int32))
    summary = f"{len(corpus):,} sentences"
    if encoding:
        links, relations = encode(encoding, corpus, name), corpus["deprel"]
        pairs = Column.of(zip(links.tokens(), relations.tokens(), strict=True))  # type: ignore[arg-type]
        planes = encoding.startswith("2-planar")
        labels = Column([spell_label(p[0], p[1], layout, planes) for p in pairs.values], pairs.ids)
        lost = unrepresented(encoding, corpus, corpus[name], links)
        summary = (
            f"{encoding}: {len(corpus):,} trees, {len(labels.values):,} distinct labels; "
            f"{lost:,} trees ({lost / len(corpus):.1%}) cannot be represented"
        )
    return format_encoded(corpus, corpus[name].tokens(), labels.tokens(), layout), summary


def decode_file(
    path: Path,
    encoding: Encoding | None,
    conll: Path | None,
    tags: str | None,
    method: str,
    charset: str,
) -> tuple[bytes, str]:
    """CoNLL-U, or the file `conll` with new trees, and a line about it."""
    file = read_encoded(path, charset)
    file.source.check(lambda corpus: corpus.check_length(LONGEST_PARSED))
    corpus = file.source.corpus
    blocks, column = [], corpus["tag"]
    if conll:
        blocks = list(read_blocks(conll, charset))
        original = source_of([(conll, blocks)], ["form", *_TAG_COLUMNS])
        check_same_text(original, file.source)
        if tags or column.is_missing:
            column = original.corpus[_tag_column(original.corpus, tags)]
    encoding, links, relations = _parse_labels(file, encoding, column)
    if encoding == "tag-relative" and column.is_missing:
        raise InputError(f"{path} has no tags, which tag-relative labels need; give --conll FILE")
    # Any relation may be the root word's, unless the file has one that is called so.
    names = strings(["root", "dep", *relations.values])
    is_root = np.array([name.lower() == "root" for name in names])
    allowed = np.stack([is_root | ~is_root[2:].any(), ~is_root])
    if is_root[2:].any():
        names[0] = names[2:][is_root[2:]][0]
    best = Candidates(links.ids.reshape(-1, 3), relations.ids.reshape(-1, 3) + 2, file.scores)
    decoder = Decoder(encoding, links.values, allowed)
    heads, numbers = decoder.decode(corpus, column, best, method)
    changed = decoder.follow(corpus, column, best.links[:, 0].copy()).clip(0) != heads
    mended = np.logical_or.reduceat(changed, corpus.offsets[:-1])
    numbers[(heads == 0) & np.repeat(mended, corpus.lengths)] = 0
    summary = f"{encoding}: {len(corpus):,} trees, of which {mended.sum():,} needed mending"
    trees = {"head": heads, "deprel": names[numbers]}
    if not conll:
        return as_conll(corpus).render(corpus, {tags or "upos": column.tokens()} | trees), summary
    texts, start = [], 0
    for block in blocks:
        part = block.parse(["form"]).corpus
        texts.append(block.render(part, {k: v[start:][: part.tokens] for k, v in trees.items()}))
        start += part.tokens
    return b"".join(texts), summary


def _tag_column(corpus: Corpus, chosen: str | None) -> str:
    return chosen or next((name for name in _TAG_COLUMNS if not corpus[name].is_missing), "upos")


def _parse_labels(
    file: EncodedFile, encoding: Encoding | None, tags: Column
) -> tuple[Encoding, Column, Column]:
    """The encoding, if not given the one that fits most labels, and their links and relations."""
    labels = Column.of(chain.from_iterable(file.labels))
    known = sorted({*tags.values, ROOT_TAG}, key=len, reverse=True)
    attempts = []
    for name in [encoding] if encoding else ("tag-relative", *ENCODINGS):
        pairs = [split_label(v, known if name == "tag-relative" else None) for v in labels.values]
        fits = [bool(LINK_PATTERNS[name].fullmatch(link) and relation) for link, relation in pairs]
        attempts.append((np.array(fits)[labels.ids], name, pairs))
    fitting, encoding, pairs = max(attempts, key=lambda attempt: attempt[0].sum())
    refuse(
        [
            f"{file.source.files[0]}:{file.lines[token]}: "
            f"{file.labels[token][np.argmin(row)]!r} is not a label of the encoding {encoding}"
            for token, row in enumerate(fitting.reshape(-1, 3).tolist())
            if not all(row)
        ]
    )
    links, relations = (Column.of(pair[field] for pair in pairs) for field in (0, 1))
    return (
        encoding,
        Column(links.values, links.ids[labels.ids]),
        Column(relations.values, relations.ids[labels.ids]),
    )
