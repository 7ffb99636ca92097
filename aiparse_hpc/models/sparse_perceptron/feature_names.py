"""Readable names for the heaviest features.

Hashing keeps no names, so they are found again in a sample of the gold trees. Where several
features share a slot, it takes the name of the most frequent.
"""

from collections import Counter

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus
from aiparse_hpc.features.atoms import ABSENT, SOURCES, TAG, WORD_ATOMS, columns_of, hashed
from aiparse_hpc.features.context import ATOMS, OUTSIDE, REACH
from aiparse_hpc.features.pairs import KINSHIPS, LENGTHS, PAIRS
from aiparse_hpc.features.templates import LABELLED, ROLES, pair_of, terms_of
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.models.sparse_perceptron.decoding.parts import DIRECTIONS
from aiparse_hpc.models.sparse_perceptron.linear_parser import Graph, Level
from aiparse_hpc.models.sparse_perceptron.updates import BY_LENGTH, KIND, PART_LABEL, SENTENCE, SIDE

# The table's _SOUGHT heaviest slots are looked for in the sample, and the first _LISTED kept.
_LISTED, _SOUGHT, _VOTES, _SAMPLED_TOKENS = 100, 5000, 5, 25_000
_ROLE_NAMES = {
    **{"h": "head", "c": "child", "b": "between", "s": "sibling"},
    **{"g": "grandparent", "i": "inner", "o": "outer"},
}
_SPECIAL = {ABSENT: MISSING} | {hashed(name): name for name in OUTSIDE}
_WORD_ATOMS = [
    (source, k) for source, (names, _) in SOURCES.items() for k in range(len(names.split()))
]


def heaviest_features(
    level: Level,
    templates: list[str],
    graph: Graph,
    gold: np.ndarray,
    corpus: Corpus,
    sources: dict[str, str],
    labels: list[str],
) -> tuple[list[str], np.ndarray]:
    """The names and the weights of the features that most favour an arc."""
    sample = np.arange(0, len(corpus), 1 + corpus.tokens // _SAMPLED_TOKENS)
    parts = level.parts(graph, sample, gold)
    slots, ends, _ = level.updates(graph, sample, parts)
    slots >>= 1
    places = np.flatnonzero((level.table >= _threshold(level.table))[slots])
    seen = np.unique(slots[places])
    top = seen[np.argsort(-level.table[seen], stable=True)[:_LISTED]]
    places = places[np.isin(slots[places], top)]
    owners, found = np.searchsorted(ends, places, "right"), slots[places]
    ranks = places - np.append(0, ends)[owners]
    namer, names = _Namer(level, templates, graph, columns_of(corpus, sources), labels), []
    for slot in top:
        among = np.flatnonzero(found == slot)
        voters = among[:: -(-len(among) // _VOTES)]
        votes = Counter(namer.name(parts[owners[k]], ranks[k]) for k in voters)
        names.append(votes.most_common(1)[0][0])
    return names, (level.table[top] / UNIT).astype(np.float32)


def _threshold(weights: np.ndarray) -> int:
    positive = np.sort(np.compress(weights > 0, weights))[-_SOUGHT:]
    return int(positive[0]) if len(positive) else 1


class _Namer:
    def __init__(
        self,
        level: Level,
        templates: list[str],
        graph: Graph,
        columns: dict[str, Column],
        labels: list[str],
    ) -> None:
        self._level, self._templates, self._graph = level, templates, graph
        self._columns, self._labels = columns, labels

    def name(self, part: np.ndarray, rank: int) -> str:
        """The feature behind a part's update number `rank`."""
        features, sentence = self._level.features, part[SENTENCE]
        space = self._level.updates(self._graph, np.array([sentence]), part[None])[2]
        paired = features.by_length and part[KIND] != LABELLED
        template = self._templates[int(features.bounds[part[KIND]]) + rank // (1 + paired)]
        terms = []
        for role, offset, atom in terms_of(template):
            value = space.atoms[part[ROLES[role]] + REACH + offset, ATOMS.index(atom)]
            word = _ROLE_NAMES[role] + (f"{offset:+}" if offset else "")
            terms.append(f"{word}.{atom}={self._atom(atom, int(value), sentence)}")
        if pair := pair_of(template):
            terms.append(f"{pair}={_pair(pair, int(space.pair.view(np.int32)[PAIRS.index(pair)]))}")
        if part[KIND] == LABELLED:
            terms.append(f"label={self._labels[part[PART_LABEL]]}")
        if features.by_length:
            direction, length = divmod(part[BY_LENGTH] - DIRECTIONS, len(LENGTHS))
            notes = [("left", "right")[part[SIDE]], *["grandparent first"] * int(direction > 1)]
            notes += [f"length {LENGTHS[length]}"] * int(paired and rank % 2 == 0)
            terms.append(f"({', '.join(notes)})")
        return " ".join(terms)

    def _atom(self, atom: str, value: int, sentence: int) -> str:
        start, stop = self._graph.text.offsets[sentence : sentence + 2]
        words = self._graph.text.atoms[start:stop]
        if atom == "position":
            return str(value)
        if value in _SPECIAL:
            return _SPECIAL[value]
        if atom.endswith("_tags"):
            members = np.flatnonzero(value >> (words[:, TAG] % 31).astype(int) & 1)
            return "{" + ",".join(sorted({self._text(start + k, TAG) for k in members})) + "}"
        word, column = divmod(int(np.argmax(words == value)), len(WORD_ATOMS))
        return self._text(start + word, column)

    def _text(self, token: int, atom: int) -> str:
        source, number = _WORD_ATOMS[atom]
        column = self._columns[source]
        return SOURCES[source][1](column.values[column.ids[token]])[number]


def _pair(name: str, value: int) -> str:
    if name == "offsets":
        return f"{value >> 16},{(value + 0x8000 & 0xFFFF) - 0x8000}"
    digits = {"ranks": 2, "length": 2, "separators": 3, "agreement": 4, "likeness": 5}.get(name, 1)
    return KINSHIPS[value] if name == "guide" else str(value).zfill(digits)
