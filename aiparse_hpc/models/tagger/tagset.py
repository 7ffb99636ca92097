"""A tag is a combination of UPOS, XPOS and FEATS that training has seen, and is made of parts.

The parts are its UPOS, its XPOS and each of its features. A tag scores the sum of its parts, so a
rare tag profits from all the tags that share a part with it (Müller, Schmid and Schütze 2013).

Tags, parts and attributes are only ever appended, so the weights of a model stay right when it goes
on with new data.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, strings
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.tagger.hashes import Texts, as_atoms

TAG_COLUMNS = ("upos", "xpos", "feats")
# Only so many parts have weights of their own. Rarer ones are learnt through whole tags alone.
MOST_PARTS = 256
# The commonest attributes in FEATS, such as Case, are atoms for the features of neighbours.
ATTRIBUTES = 8
# A tag has the atom of one of these kinds if its UPOS is listed there.
_KINDS = {
    "verb": ("VERB", "AUX"),
    "nominal": ("NOUN", "PRON", "PROPN"),
    "marker": ("ADP", "SCONJ", "CCONJ", "PART", "PUNCT"),
}
TAG_ATOMS = ("tag", "pos", "fine", "feats", *_KINDS, *(f"value{k}" for k in range(ATTRIBUTES)))
UNKNOWN = -1


class Tags(NamedTuple):
    """A tag set as the kernels read it. Tags whose first parts agree share nodes of a trie."""

    # By tag: the number of its value in each of TAG_COLUMNS, its TAG_ATOMS, and its last node.
    values: np.ndarray
    atoms: np.ndarray
    nodes: np.ndarray
    # By node. Node 0 is the root, and a parent comes before its children.
    parents: np.ndarray
    parts: np.ndarray


def _features(feats: str) -> list[str]:
    return [] if feats == MISSING else feats.split("|")


def _parts(tag: Sequence[str]) -> list[str]:
    upos, xpos, feats = tag
    return [f"UPOS={upos}", *_features(feats), f"XPOS={xpos}"]


def in_order(feats: str) -> str:
    """CoNLL-U lists features alphabetically. Those of other formats may mean by their place."""
    features = feats.split("|")
    return "|".join(sorted(features, key=str.lower)) if all("=" in f for f in features) else feats


def with_tags_added(model: Arrays, counts: Counter[tuple[str, ...]]) -> Arrays:
    """The model with what is new among these tags, in which an unknown value is empty."""
    counts = _completed(counts, [*map(tuple, model.get("tagset/tags", ()))])
    parts: Counter[str] = Counter()
    attributes: Counter[str] = Counter()
    for tag, count in counts.items():
        parts.update(dict.fromkeys(_parts(tag), count))
        attributes.update({feature.partition("=")[0]: count for feature in _features(tag[2])})

    def appended(name: str, new: Counter[str], most: int) -> np.ndarray:
        ranked = [*model.get(f"tagset/{name}", ()), *(value for value, _ in new.most_common())]
        return strings(dict.fromkeys(ranked))[:most]

    tags = dict.fromkeys([*map(tuple, model.get("tagset/tags", ())), *dict(counts.most_common())])
    return model | {
        "tagset/tags": strings(value for tag in tags for value in tag).reshape(
            -1, len(TAG_COLUMNS)
        ),
        "tagset/parts": appended("parts", parts, MOST_PARTS),
        "tagset/attributes": appended("attributes", attributes, ATTRIBUTES),
    }


def _completed(
    counts: Counter[tuple[str, ...]], earlier: list[tuple[str, ...]]
) -> Counter[tuple[str, ...]]:
    """The complete tags, and with `_` for what it lacks, each other tag that none agrees with."""
    kept: Counter[tuple[str, ...]] = Counter()
    covered = {partial for tag in earlier for partial in product(*((v, "") for v in tag))}
    for tag in sorted(counts, key=lambda tag: tag.count("")):
        if all(tag) or tag not in covered:
            filled = tuple(value or MISSING for value in tag)
            kept[filled] += counts[tag]
            covered.update(product(*((value, "") for value in filled)))
    return kept


def compiled(model: Arrays) -> Tags:
    tags = model["tagset/tags"].tolist()
    numbers = {part: number for number, part in enumerate(model["tagset/parts"].tolist())}
    trie, nodes = {(0, -1): 0}, []
    for tag in tags:
        node = 0
        for part in filter(numbers.__contains__, _parts(tag)):
            node = trie.setdefault((node, numbers[part]), len(trie))
        nodes.append(node)
    parents, parts = np.array([*trie], np.int32).T.copy()
    attributes = [*model["tagset/attributes"], *[""] * ATTRIBUTES][:ATTRIBUTES]
    atoms = Texts([atom for tag in tags for atom in _atoms(tag, attributes)]).hashes
    return Tags(
        values=np.stack([Column.of(values).ids for values in model["tagset/tags"].T], axis=1),
        atoms=as_atoms([atoms]).reshape(len(tags), -1),
        nodes=np.array(nodes, np.int32),
        parents=parents,
        parts=parts,
    )


def _atoms(tag: Sequence[str], attributes: Iterable[str]) -> list[str]:
    """The TAG_ATOMS. One that is empty gives no feature."""
    upos, xpos, feats = tag
    pos = xpos if upos == MISSING else upos
    features = {feature.partition("=")[0]: feature for feature in _features(feats)}
    values = (f"{pos} {features[name]}" if name in features else "" for name in attributes)
    kinds = (" ".join(tag) * (upos in listed) for listed in _KINDS.values())
    return [" ".join(tag), pos, xpos, feats * (feats != MISSING), *kinds, *values]


def with_tags(corpus: Corpus, model: Arrays, tags: np.ndarray) -> Corpus:
    """The corpus with the columns that these tag numbers stand for."""
    named = zip(TAG_COLUMNS, model["tagset/tags"].T, strict=True)
    return corpus.with_columns(
        **{name: column_of(values, tags) for name, values in named if name in model["columns"]}
    )
