"""The labels of a treebank: all of the head that is settled before any weight is learnt."""

import logging
from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus, column_of, strings
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.encodings.decoding import unrepresented
from aiparse_hpc.models.dep2label.encodings.encoders import encode
from aiparse_hpc.models.dep2label.encodings.names import POINTERS, Encoding
from aiparse_hpc.models.dep2label.settings import Dep2LabelSettings
from aiparse_hpc.neural.layers import UNKNOWN_CLASS
from aiparse_hpc.neural.network import Lesson
from aiparse_hpc.neural.parser import describe_relations
from aiparse_hpc.structures.projectivity import choose_decoder

log = logging.getLogger(__name__)


def label_lesson(
    settings: Dep2LabelSettings, treebanks: Treebanks, tags: str | None, old: Arrays
) -> Lesson:
    """`tags` is the main tag column, if the parser has it. An `old` model's classes come first."""
    train = treebanks.train
    decoder, is_known = choose_decoder("auto", train), np.asarray(train.heads) != NO_HEAD
    encoding = _choose_encoding(settings, decoder, tags, old, is_known.all())
    continues = bool(old) and old["encoding"][0] == encoding
    if continues:
        tags = next(iter(old["link_tags"]), None)
        decoder = "mst" if old["decoder"][0] == "mst" else decoder
    tags = tags if encoding == "tag-relative" else None
    arrays, relations = describe_relations(treebanks, old)
    names, links = _links(train, encoding, tags, [*old["links"]] if continues else [])
    arrays |= {
        "links": strings(names),
        "link_counts": np.bincount(links[is_known], minlength=len(names)),
        "encoding": strings([encoding]),
        "link_tags": strings([tags] if tags else []),
        "decoder": strings([decoder if encoding in POINTERS else "mst"]),
    }
    classes = np.stack([links, relations], 1, dtype=np.int32)
    if old and ("labels" in old) != (settings.network.outputs == "joint"):
        raise InputError("init: leave network.outputs as that run had it")
    if settings.network.outputs == "joint":
        arrays["labels"], classes = _joint_classes(classes, old["labels"] if continues else None)
    if old:
        arrays["earlier_outputs"] = _earlier_outputs(old, len(names), continues)
    return Lesson(arrays, {"labels": classes})


def _choose_encoding(
    settings: Dep2LabelSettings, decoder: str, tags: str | None, old: Arrays, is_complete: bool
) -> Encoding:
    if settings.encoding != "auto":
        return settings.encoding
    if old and (is_complete or old["encoding"][0] in POINTERS):
        return old["encoding"][0]
    if decoder == "eisner" and is_complete:
        return "hexatags"
    return "tag-relative" if tags else "relative"


def _links(
    train: Corpus, encoding: Encoding, tags: str | None, earlier: list[str]
) -> tuple[list[str], np.ndarray]:
    """All links, and each token's number among them if its head is known."""
    heads = np.asarray(train.heads)
    is_known = heads != NO_HEAD
    # A pointer depends on the word's own head alone, so any head can stand in for an unknown one.
    links = encode(encoding, replace(train, heads=heads.clip(0)), tags)
    if is_known.all():
        lost = unrepresented(encoding, train, train[tags] if tags else None, links)
        count = len(links.values)
        log.info(f"{encoding}: {count:,} links; {lost:,} training trees cannot be represented")
    names = list(dict.fromkeys([*earlier, *column_of(links.values, links.ids[is_known]).values]))
    numbers = links.lookup({name: number for number, name in enumerate(names)})
    return names, np.where(is_known, numbers, UNKNOWN_CLASS)


def _joint_classes(pairs: np.ndarray, earlier: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of link and relation that occur, and each token's number among them."""
    is_known = (pairs != UNKNOWN_CLASS).all(1)
    if not is_known.any():
        raise InputError("no word has both a head and a relation; set network.outputs=separate")
    found, ids = np.unique(pairs[is_known], return_inverse=True, axis=0)
    own = list(map(tuple, found.tolist()))
    labels = dict.fromkeys([*map(tuple, [] if earlier is None else earlier.tolist()), *own])
    numbers = {label: number for number, label in enumerate(labels)}
    classes = np.full((len(pairs), 1), UNKNOWN_CLASS, np.int32)
    classes[is_known, 0] = np.array([numbers[label] for label in own])[ids.ravel()]
    return np.array(list(labels), np.int32), classes


def _earlier_outputs(old: Arrays, links: int, continues: bool) -> np.ndarray:
    """Where each of the old model's outputs now stands. Another encoding's links are dropped."""
    first = np.arange(len(old["labels" if "labels" in old else "links"]))
    first = first if continues else np.full_like(first, -1)
    return first if "labels" in old else np.append(first, links + np.arange(len(old["relations"])))
