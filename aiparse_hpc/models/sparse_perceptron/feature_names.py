"""Readable names for the heaviest features.

Hashing keeps no names, so they are found again in a sample of the gold trees. Where several
features share a slot, it takes the name of the most frequent.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, strings
from aiparse_hpc.features.atoms import SOURCES
from aiparse_hpc.features.context import ATOMS, OUTSIDE, REACH
from aiparse_hpc.features.hashed_corpus import ABSENT, ATOMS_OF, TAG, WORD_ATOMS, hashed
from aiparse_hpc.features.pairs import KINSHIPS, LENGTHS, PAIRS
from aiparse_hpc.features.templates import LABELLED, ROLES, pair_of, terms_of
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.models.sparse_perceptron.decoding.parts import DIRECTIONS
from aiparse_hpc.models.sparse_perceptron.graph import ArcGraph
from aiparse_hpc.models.sparse_perceptron.linear_parser import LinearParser

# The table's _SOUGHT heaviest slots are looked for in the sample, and the first _LISTED kept.
# Up to _VOTES of a slot's occurrences vote on its name.
_LISTED, _SOUGHT, _VOTES, _SAMPLED_TOKENS = 100, 5000, 5, 25_000
_ROLE_NAMES = {
    **{"h": "head", "c": "child", "b": "between", "s": "sibling"},
    **{"g": "grandparent", "i": "inner", "o": "outer"},
}
_SPECIAL = {ABSENT: MISSING} | {hashed(name): name for name in OUTSIDE}
_WORD_ATOMS = [(source, k) for source, names in ATOMS_OF.items() for k in range(len(names))]


@dataclass(frozen=True)
class FeatureNames:
    """`graph` holds the gold trees, `columns` their words, and `labels` their labels' names."""

    parser: LinearParser
    templates: list[str]
    graph: ArcGraph
    columns: dict[str, Column]
    labels: list[str]

    def heaviest(self) -> Arrays:
        """The names and the weights of the features that most favour an arc."""
        graph, table = self.graph, self.parser.table
        stride = 1 + len(graph.gold) // _SAMPLED_TOKENS
        parts = self.parser.gold_parts(graph, np.arange(0, len(graph.text.offsets) - 1, stride))
        listed = self.parser.updates(graph, parts)
        slots, starts = listed.updates >> 1, np.append(0, listed.ends)
        heavy = np.sort(np.compress(table > 0, table))[-_SOUGHT:]
        places = np.flatnonzero((table >= (heavy[0] if len(heavy) else 1))[slots])
        found, names = slots[places], []
        seen = np.unique(found)
        top = seen[np.argsort(-table[seen], stable=True)[:_LISTED]]
        for slot in top:
            among = places[found == slot]
            voters = among[:: -(-len(among) // _VOTES)]
            owners = np.searchsorted(listed.ends, voters, "right")
            votes = Counter(map(self._name, parts[owners], voters - starts[owners]))
            names.append(votes.most_common(1)[0][0])
        weights = (table[top] / UNIT).astype(np.float32)
        return {"heaviest_names": strings(names), "heaviest_weights": weights}

    def _name(self, part: np.void, rank: int) -> str:
        """The feature behind a part's update number `rank`."""
        features, kind = self.parser.features, part["kind"]
        space = self.parser.updates(self.graph, np.array([part])).space
        paired = features.by_length and kind != LABELLED
        template = self.templates[int(features.bounds[kind]) + rank // (1 + paired)]
        terms = []
        for role, offset, atom in terms_of(template):
            value = space.atoms[part[ROLES[role]] + REACH + offset, ATOMS.index(atom)]
            word = _ROLE_NAMES[role] + (f"{offset:+}" if offset else "")
            terms.append(f"{word}.{atom}={self._atom(atom, int(value), part['sentence'])}")
        if pair := pair_of(template):
            terms.append(f"{pair}={_pair(pair, int(space.pair.view(np.int32)[PAIRS.index(pair)]))}")
        if kind == LABELLED:
            terms.append(f"label={self.labels[part['label']]}")
        if features.by_length:
            direction, length = divmod(part["by_length"] - DIRECTIONS, len(LENGTHS))
            notes = [("left", "right")[part["side"]], *["grandparent first"] * int(direction > 1)]
            notes += [f"length {LENGTHS[length]}"] * int(paired and rank % 2 == 0)
            terms.append(f"({', '.join(notes)})")
        return " ".join(terms)

    def _atom(self, atom: str, value: int, sentence: int) -> str:
        """An atom's text, from a word of the sentence that has the same hash."""
        start, stop = self.graph.text.offsets[sentence : sentence + 2]
        words = self.graph.text.atoms[start:stop]
        if atom == "position":
            return str(value)
        if value in _SPECIAL:
            return _SPECIAL[value]
        if atom.endswith("_tags"):  # This is a set, with a bit for each tag's hash.
            members = np.flatnonzero(value >> (words[:, TAG] % 31).astype(int) & 1)
            return "{" + ",".join(sorted({self._text(start + k, TAG) for k in members})) + "}"
        word, column = divmod(int(np.argmax(words == value)), len(WORD_ATOMS))
        return self._text(start + word, column)

    def _text(self, token: int, atom: int) -> str:
        source, number = _WORD_ATOMS[atom]
        column = self.columns[source]
        return SOURCES[source](column.values[column.ids[token]])[number]


def _pair(name: str, value: int) -> str:
    """A pair property's value as the manual describes it. `features.pairs` has the encodings."""
    if name == "offsets":
        return f"{value >> 16},{(value + 0x8000 & 0xFFFF) - 0x8000}"
    digits = {"ranks": 2, "length": 2, "separators": 3, "agreement": 4, "likeness": 5}.get(name, 1)
    return KINSHIPS[value] if name == "guide" else str(value).zfill(digits)
