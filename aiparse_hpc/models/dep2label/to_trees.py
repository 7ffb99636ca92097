"""What `aiparse decode` writes.

Only the whole file tells its encoding, its tag column, whether its trees have several roots, and
which relations belong to root words alone. So its stretches wait in a spool, and each of these
questions takes a pass over them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from aiparse_hpc.corpus.alignment import aligned
from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, strings
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.heads import tree_faults
from aiparse_hpc.corpus.reading import Reading
from aiparse_hpc.corpus.spool import Spool
from aiparse_hpc.corpus.streams import DeferredCheck, stream_source
from aiparse_hpc.errors import InputError, refuse
from aiparse_hpc.interfaces.annotator import DEPENDENCIES
from aiparse_hpc.models.dep2label.encodings.decoding import Candidates, LabelDecoder, spelt_heads
from aiparse_hpc.models.dep2label.encodings.encoders import encode
from aiparse_hpc.models.dep2label.encodings.label_files import (
    MARKER,
    RANKS,
    TAG_COLUMNS,
    EncodedStretch,
    longest_first,
    read_encoded,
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
# These relations come first, for words whose labels offer none that is allowed.
_OWN_RELATIONS = ("root", "dep")


class _Inventory(NamedTuple):
    """The distinct labels of a file. Label n has the nth link and the nth relation."""

    encoding: Encoding
    numbers: dict[str, int]
    links: Column
    relations: Column


class _Words(NamedTuple):
    """A stretch, ready to be decoded. `first` has each word's best link."""

    corpus: Corpus
    tags: Column
    best: Candidates
    first: Column


class _Trees(NamedTuple):
    """A decoded stretch, whose root words still lack their relations."""

    heads: np.ndarray
    relations: np.ndarray
    # For each root word, the relation of its best label, and whether mending made it a root word.
    own: np.ndarray
    is_made: np.ndarray


def decode_file(
    path: Path,
    output: BinaryIO,
    encoding: Encoding | None,
    conll: Path | None,
    tags: str | None,
    method: str,
    charset: str,
) -> str:
    """Writes CoNLL-U, or the file `conll` with new trees. Returns a line about it."""
    with Spool[EncodedStretch]() as encoded, Spool[Corpus]() as originals, Spool[_Words]() as words:
        counts, own_tags = _read_labels(read_encoded(path, charset), encoded)
        tag_sets = {"tag": own_tags}
        if conll:
            found = _read_originals(conll, charset, encoded, originals)
            if tags or own_tags == {MISSING}:
                tag_sets = {tags: found[tags]} if tags else found
        inventory = _parse_labels(encoded, counts, encoding, set().union(*tag_sets.values()))
        name = _tag_column(inventory, tag_sets, path)
        tagged = (stretch.source.corpus for stretch in encoded) if name == "tag" else originals
        for stretch, corpus in zip(encoded, tagged, strict=True):
            words.append(_words_of(stretch, corpus[name], inventory))
        bare = (s.source.corpus for s in encoded)
        targets = (corpus.with_columns(**{tags or "upos": corpus["tag"]}) for corpus in bare)
        return _write_trees(words, inventory, method, originals if conll else targets, output)


def _read_labels(
    stream: Iterable[EncodedStretch], into: Spool[EncodedStretch]
) -> tuple[Counter[str], set[str]]:
    """Returns how often each label occurs, and the tags."""
    counts, tags = Counter[str](), set[str]()
    limit = DeferredCheck(lambda corpus: corpus.check_length(LONGEST_PARSED))
    for stretch in stream:
        into.append(stretch)
        limit.add(stretch.source)
        labels = stretch.labels
        counts.update(dict(zip(labels.values, np.bincount(labels.ids).tolist(), strict=True)))
        tags.update(stretch.source.corpus["tag"].values)
    limit.refuse()
    return counts, tags


def _read_originals(
    conll: Path, charset: str, encoded: Spool[EncodedStretch], into: Spool[Corpus]
) -> dict[str, set[str]]:
    """Cuts the file as the labels are cut, and drops its trees. Returns each column's tags."""
    tag_sets = {name: set[str]() for name in TAG_COLUMNS}
    stream = stream_source([conll], ["form", *TAG_COLUMNS], Reading(charset), whole=True)
    for original, _ in aligned(stream, (stretch.source for stretch in encoded), same_words=True):
        into.append(original.corpus.without(DEPENDENCIES))
        for name, found in tag_sets.items():
            found.update(original.corpus[name].values)
    return tag_sets


def _parse_labels(
    encoded: Spool[EncodedStretch], counts: Counter[str], encoding: Encoding | None, tags: set[str]
) -> _Inventory:
    """If no encoding is given, it is the one that fits most labels."""
    known, weights = longest_first(tags), np.array(list(counts.values()))
    attempts = []
    for name in [encoding] if encoding else ("tag-relative", *ENCODINGS):
        pairs = [split_label(label, known if name == "tag-relative" else None) for label in counts]
        fits = [bool(LINK_PATTERNS[name].fullmatch(link) and relation) for link, relation in pairs]
        attempts.append((np.array(fits), name, pairs))
    fitting, encoding, pairs = max(attempts, key=lambda attempt: weights[attempt[0]].sum())
    # A tagger may choose its own markers as labels. They say nothing about a head.
    unfit = (label for label, fit in zip(counts, fitting, strict=True) if not fit)
    if foreign := {label: 1 for label in unfit if not MARKER.search(label)}:
        refuse(list(_foreign_labels(encoded, foreign, encoding)))
    silent = SILENT_LINKS.get(encoding, NO_BRACKETS), "dep"
    pairs = [pair if fit else silent for pair, fit in zip(pairs, fitting, strict=True)]
    return _Inventory(
        encoding=encoding,
        numbers={label: number for number, label in enumerate(counts)},
        links=Column.of(link for link, _ in pairs),
        relations=Column.of(relation for _, relation in pairs),
    )


def _foreign_labels(
    encoded: Spool[EncodedStretch], foreign: dict[str, int], encoding: Encoding
) -> Iterator[str]:
    """Only a word's best label must be one of the encoding."""
    for stretch in encoded:
        firsts = Column(stretch.labels.values, stretch.labels.ids[::RANKS])
        for token in np.flatnonzero(firsts.lookup(foreign, 0)):
            yield (
                f"{stretch.source.files[0]}:{stretch.lines[token]}: "
                f"{firsts.values[firsts.ids[token]]!r} is not a label of the encoding {encoding}"
            )


def _tag_column(inventory: _Inventory, tag_sets: dict[str, set[str]], path: Path) -> str:
    """The column that has most of the tags which the links name."""
    if inventory.encoding != "tag-relative":
        return next(iter(tag_sets))
    named = {link.partition("@")[2] for link in inventory.links.values} - {ROOT_TAG}
    name = max(tag_sets, key=lambda name: len(named & tag_sets[name]))
    if tag_sets[name] == {MISSING} and named - {MISSING}:
        raise InputError(f"{path} has no tags, which tag-relative labels need; give --conll FILE")
    if len(named) > 2 * len(named & tag_sets[name]) + 2:
        raise InputError(f"the labels of {path} name other tags than the text has; see --tags")
    return name


def _words_of(stretch: EncodedStretch, tags: Column, inventory: _Inventory) -> _Words:
    labels = stretch.labels.lookup(inventory.numbers).reshape(-1, RANKS)
    best = Candidates(
        links=inventory.links.ids[labels],
        relations=inventory.relations.ids[labels] + len(_OWN_RELATIONS),
        scores=stretch.scores,
    )
    first = column_of(inventory.links.values, best.links[:, 0])
    return _Words(Corpus(stretch.source.corpus.offsets, {}), tags, best, first)


def _write_trees(
    words: Spool[_Words],
    inventory: _Inventory,
    method: str,
    targets: Iterable[Corpus],
    output: BinaryIO,
) -> str:
    """Writes the `targets`, each with the trees of its stretch."""
    encoding, own_count = inventory.encoding, len(_OWN_RELATIONS)
    names = strings([*_OWN_RELATIONS, *inventory.relations.values])
    is_root = np.array([name.lower() == "root" for name in names])
    # Unless the file has a relation that is called so, any may be the root word's.
    names_root = is_root[own_count:].any()
    allowed = np.stack([is_root | ~names_root, ~is_root])
    names[0] = next(iter(names[own_count:][is_root[own_count:]]), "root")
    several_roots = _spell_several_roots(encoding, words, len(names))
    decoder = LabelDecoder(encoding, inventory.links.values, allowed, several_roots)
    is_shared, sentences, all_mended = np.zeros(len(names), bool), 0, 0
    with Spool[_Trees]() as decoded:
        for corpus, tags, best, first in words:
            heads, relations = decoder.decode(corpus, tags, best, method)
            changed = spelt_heads(encoding, corpus, tags, first, several_roots).clip(0) != heads
            mended = np.logical_or.reduceat(changed, corpus.offsets[:-1])
            is_made = changed[heads == 0] if several_roots else mended
            decoded.append(_Trees(heads, relations, best.relations[heads == 0, 0], is_made))
            is_shared[best.relations[heads > 0, 0]] = names_root and not several_roots
            sentences, all_mended = sentences + len(corpus), all_mended + int(mended.sum())
        for target, (heads, relations, own, is_made) in zip(targets, decoded, strict=True):
            # A root word keeps its own relation, unless mending made it one. A sole root word
            # also loses a relation that other words have too.
            relations[heads == 0] = np.where(is_made | is_shared[own], 0, own)
            deprel = Column(names.tolist(), relations)
            output.write(write(replace(target, heads=heads).with_columns(deprel=deprel)))
    summary = f"{encoding}: {sentences:,} trees, of which {all_mended:,} needed mending"
    return summary + "; they may have several root words" * several_roots


def _spell_several_roots(encoding: Encoding, words: Spool[_Words], relations: int) -> bool:
    """Whether the labels stem from a treebank that has several root words in a sentence.

    A tagger's slips make extra roots too, but not more often than labels that spell no tree.
    """
    has_brackets = KINDS[encoding] == BRACKETS
    headless, uses = np.zeros((2, relations), np.int64)
    # The sound sentences with more than one headless word, by the relations of those words.
    candidates = Counter[tuple[int, ...]]()
    all_broken, is_guessed = 0, False
    for corpus, tags, best, first in words:
        heads = spelt_heads(encoding, corpus, tags, first, several_roots=True)
        heads, own = heads.clip(0) if has_brackets else heads, best.relations[:, 0]
        headless += np.bincount(own[heads == 0], minlength=relations)
        uses += np.bincount(own, minlength=relations)
        broken = _spell_no_tree(encoding, replace(corpus, heads=heads), first)
        roots = np.add.reduceat(heads == 0, corpus.offsets[:-1], dtype=int)
        for sentence in np.flatnonzero((roots > 1) & ~broken):
            tokens = slice(*corpus.offsets[sentence : sentence + 2])
            candidates[tuple(sorted(own[tokens][heads[tokens] == 0].tolist()))] += 1
        all_broken += int(broken.sum())
        is_guessed |= bool((best.links != best.links[:, :1]).any())
    # A word whose arc fitted neither plane also lacks a head, but few of its relation do.
    is_root = (headless / uses.clip(1) > _LEAST_HEADLESS) | (not has_brackets)
    several = sum(count for own, count in candidates.items() if is_root[list(own)].sum() > 1)
    return several > 2 * (all_broken + is_guessed)


def _spell_no_tree(encoding: Encoding, spelt: Corpus, links: Column) -> np.ndarray:
    """For each sentence, given the heads that its links spell."""
    heads, starts = np.asarray(spelt.heads), spelt.offsets[:-1]
    is_broken = np.zeros(spelt.tokens, bool)
    is_broken[[token for token, _ in tree_faults(heads, spelt.offsets)]] = True
    if encoding not in POINTERS:  # Any labels of these yield heads, but not the labels again.
        in_broken = np.repeat(np.logical_or.reduceat(is_broken, starts), spelt.lengths)
        again = encode(encoding, replace(spelt, heads=np.where(in_broken, 0, heads)))
        is_broken |= again.tokens() != links.tokens()
    return np.logical_or.reduceat(is_broken, starts)
