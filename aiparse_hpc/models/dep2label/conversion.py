"""What `aiparse encode` and `aiparse decode` write."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.alignment import check_same_text
from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, strings
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.heads import tree_faults
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.errors import InputError, refuse
from aiparse_hpc.interfaces.annotator import DEPENDENCIES
from aiparse_hpc.models.dep2label.encodings.decoding import (
    Candidates,
    LabelDecoder,
    spelt_heads,
    unrepresented,
)
from aiparse_hpc.models.dep2label.encodings.encoders import encode
from aiparse_hpc.models.dep2label.encodings.label_files import (
    MARKER,
    RANKS,
    UNLABELLED,
    EncodedFile,
    format_encoded,
    read_encoded,
    spell_label,
    split_label,
)
from aiparse_hpc.models.dep2label.encodings.links import BRACKETS, KINDS
from aiparse_hpc.models.dep2label.encodings.names import (
    ENCODINGS,
    LINK_PATTERNS,
    NO_BRACKETS,
    POINTERS,
    ROOT_TAG,
    SILENT_LINKS,
    Encoding,
)
from aiparse_hpc.structures.limits import LONGEST_PARSED

# A relation is one of root words if brackets leave at least this share of its words without a head.
_LEAST_HEADLESS = 0.1
_TAG_COLUMNS = ("upos", "xpos")


def encode_files(
    files: Sequence[Path], encoding: Encoding | None, tags: str | None, layout: int, charset: str
) -> tuple[str, str]:
    """The encoded text, and a line about it. Without an encoding, every label is `0`."""
    columns = ["form", "upos", "xpos", "head", "deprel"] if encoding else ["form", "upos?", "xpos?"]
    corpus = read_source(files, columns, Reading(charset, longest=LONGEST_PARSED)).corpus
    name = _tag_column(corpus, tags)
    if corpus[name].is_missing and (tags or encoding == "tag-relative"):
        raise InputError(f"{files[0]} has no {name.upper()} tags")
    labels = Column([UNLABELLED], np.zeros(corpus.tokens, np.int32))
    summary = f"{len(corpus):,} sentences"
    if encoding:
        links, relations = encode(encoding, corpus, name), corpus["deprel"]
        known = _longest_first(corpus[name]) if encoding == "tag-relative" else None
        count, spelt = len(relations.values), []
        pairs, ids = np.unique(links.ids * np.int64(count) + relations.ids, return_inverse=True)
        for pair in pairs.tolist():
            parts = links.values[pair // count], relations.values[pair % count]
            spelt.append(label := spell_label(*parts, layout, encoding.startswith("2-planar")))
            if split_label(label, known) != parts:
                raise InputError(f"the label {label} would be ambiguous; try the other --layout")
        labels = Column(spelt, ids)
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
    output, columns = corpus, [corpus["tag"]]
    if conll:
        original = read_source([conll], ["form", *_TAG_COLUMNS], Reading(charset), whole=True)
        output = original.corpus.without(DEPENDENCIES)
        check_same_text(original, file.source)
        if tags or corpus["tag"].is_missing:
            columns = [original.corpus[name] for name in ([tags] if tags else _TAG_COLUMNS)]
    encoding, links, relations = _parse_labels(file, encoding, Column.join(columns))
    column = _tags_for(links, columns, path) if encoding == "tag-relative" else columns[0]
    # Two relations of our own come first, for words whose labels offer none that is allowed.
    names = strings(["root", "dep", *relations.values])
    is_root = np.array([name.lower() == "root" for name in names])
    link_ids, relation_ids = links.ids.reshape(-1, RANKS), relations.ids.reshape(-1, RANKS)
    best = Candidates(links=link_ids, relations=relation_ids + 2, scores=file.scores)
    # Unless the file has a relation that is called so, any may be the root word's.
    allowed = np.stack([is_root | ~is_root[2:].any(), ~is_root])
    names[0] = next(iter(names[2:][is_root[2:]]), "root")
    first = Column(links.values, best.links[:, 0].copy())
    several_roots = _spell_several_roots(encoding, corpus, column, first, best)
    decoder = LabelDecoder(encoding, links.values, allowed, several_roots)
    heads, numbers = decoder.decode(corpus, column, best, method)
    changed = spelt_heads(encoding, corpus, column, first, several_roots).clip(0) != heads
    mended = np.logical_or.reduceat(changed, corpus.offsets[:-1])
    roots = np.flatnonzero(heads == 0)
    # A root word keeps its own relation, unless mending made it one. A sole root word also loses
    # a relation that other words have too.
    own = best.relations[roots, 0]
    is_shared = np.isin(own, best.relations[heads > 0, 0]) & is_root[2:].any()
    numbers[roots] = np.where(changed[roots] if several_roots else mended | is_shared, 0, own)
    summary = f"{encoding}: {len(corpus):,} trees, of which {mended.sum():,} needed mending"
    summary += "; they may have several root words" * several_roots
    output = replace(output, heads=heads).with_columns(deprel=Column(names.tolist(), numbers))
    return write(output if conll else output.with_columns(**{tags or "upos": column})), summary


def _spell_several_roots(
    encoding: Encoding, corpus: Corpus, tags: Column, first: Column, best: Candidates
) -> bool:
    """Whether the labels stem from a treebank that has several root words in a sentence.

    `first` has each word's best link. A tagger's slips make extra roots too, but not more often
    than labels that spell no tree.
    """
    heads = spelt_heads(encoding, corpus, tags, first, several_roots=True)
    starts = corpus.offsets[:-1]
    is_root = heads == 0
    if KINDS[encoding] == BRACKETS:
        heads, relations = heads.clip(0), best.relations[:, 0]
        # A word whose arc fitted neither plane also lacks a head, but few of its relation do.
        headless = np.bincount(relations, heads == 0) / np.bincount(relations).clip(1)
        is_root = (heads == 0) & (headless[relations] > _LEAST_HEADLESS)
    is_broken = np.zeros(corpus.tokens, bool)
    is_broken[[token for token, _ in tree_faults(heads, corpus.offsets)]] = True
    if encoding not in POINTERS:  # Any labels of these yield heads, but not the labels again.
        in_broken = np.repeat(np.logical_or.reduceat(is_broken, starts), corpus.lengths)
        again = encode(encoding, replace(corpus, heads=np.where(in_broken, 0, heads)))
        is_broken |= again.tokens() != first.tokens()
    broken = np.logical_or.reduceat(is_broken, starts)
    several = (np.add.reduceat(is_root, starts, dtype=int) > 1) & ~broken
    is_guessed = bool((best.links != first.ids[:, None]).any())
    return bool(several.sum() > 2 * (broken.sum() + is_guessed))


def _tag_column(corpus: Corpus, chosen: str | None) -> str:
    return chosen or corpus.filled(*_TAG_COLUMNS) or "upos"


def _longest_first(tags: Column) -> list[str]:
    return sorted({*tags.values, ROOT_TAG}, key=len, reverse=True)


def _tags_for(links: Column, columns: list[Column], path: Path) -> Column:
    """The column that has most of the tags which the links name."""
    named = {link.partition("@")[2] for link in links.values} - {ROOT_TAG}
    column = max(columns, key=lambda column: len(named & {*column.values}))
    if column.is_missing and named - {MISSING}:
        raise InputError(f"{path} has no tags, which tag-relative labels need; give --conll FILE")
    if len(named) > 2 * len(named & {*column.values}) + 2:
        raise InputError(f"the labels of {path} name other tags than the text has; see --tags")
    return column


def _parse_labels(
    file: EncodedFile, encoding: Encoding | None, tags: Column
) -> tuple[Encoding, Column, Column]:
    """The encoding, if not given the one that fits most labels, and their links and relations."""
    labels, known = file.labels, _longest_first(tags)
    attempts = []
    for name in [encoding] if encoding else ("tag-relative", *ENCODINGS):
        pairs = [split_label(v, known if name == "tag-relative" else None) for v in labels.values]
        fits = [bool(LINK_PATTERNS[name].fullmatch(link) and relation) for link, relation in pairs]
        attempts.append((np.array(fits), name, pairs))
    fitting, encoding, pairs = max(attempts, key=lambda attempt: attempt[0][labels.ids].sum())
    # A tagger may choose its own markers as labels. They say nothing about a head.
    is_marker = np.array([bool(MARKER.search(label)) for label in labels.values])
    firsts = labels.ids[::RANKS]
    refuse(
        [
            f"{file.source.files[0]}:{file.lines[token]}: "
            f"{labels.values[firsts[token]]!r} is not a label of the encoding {encoding}"
            for token in np.flatnonzero(~(fitting | is_marker)[firsts])
        ]
    )
    silent = SILENT_LINKS.get(encoding, NO_BRACKETS), "dep"
    pairs = [pair if fit else silent for pair, fit in zip(pairs, fitting, strict=True)]
    links, relations = (column_of([pair[n] for pair in pairs], labels.ids) for n in (0, 1))
    return encoding, links, relations
