"""All that a segmenter holds besides its weights: the lexicon, the rules, and some counts."""

import numpy as np

from aiparse_hpc.features.word_lists import words_in
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.segmenter.lexicon import Entries, Lexicon
from aiparse_hpc.models.segmenter.sentences import Tokens
from aiparse_hpc.models.segmenter.symbols import PARAGRAPH, Symbols, hashes_of
from aiparse_hpc.models.segmenter.tokens import actions_at, junction_kinds, settled
from aiparse_hpc.models.segmenter.words import Rules

CLASSIFIERS = ("tokens", "words", "sentences")
# The tag of a finite verb ends so, and so does that of a multiword token that holds one.
FINITE = "*"
# No sentence starts at a kind of junction if the treebank has so many, and under this share do.
_ENOUGH, _RARE = 500, 0.002
# A sentence may be twice as long as any in the treebank, within these bounds.
_LONGEST_BOUNDS = (200, 500)


class Knowledge:
    def __init__(self, model: Arrays) -> None:
        self.templates = {name: model[f"templates/{name}"].tolist() for name in CLASSIFIERS}
        self.rules = Rules(model["rules/fronts"], model["rules/backs"])
        keys = model["lexicon/hashes"] if "lexicon/hashes" in model else hashed_forms(model)
        tags, fronts, backs = model["lexicon/analyses"].T
        self._entries = Entries(keys, tags, fronts, backs, model["lexicon/counts"])
        self._is_verb = np.array([tag.endswith(FINITE) for tag in model["lexicon/tags"]])
        self.lexicon = Lexicon(self._entries, self._is_verb)
        self._actions, self._bound = settled(model["junctions/tokens"]), model["junctions/bound"]
        inside, ends = model["junctions/sentences"]
        self._may_start = (inside + ends < _ENOUGH) | (ends >= _RARE * (inside + ends))
        self.has_spaces = has_spaces(model["spaces"])
        self.longest = int(np.clip(2 * model["longest"], *_LONGEST_BOUNDS))

    def lexicon_without(self, counts: np.ndarray) -> Lexicon:
        return Lexicon(self._entries._replace(counts=self._entries.counts - counts), self._is_verb)

    def token_actions(self, symbols: Symbols) -> np.ndarray:
        return actions_at(symbols, self._actions, self._bound)

    def possible_starts(self, tokens: Tokens) -> np.ndarray:
        """The tokens within paragraphs at which a sentence may start."""
        inside = np.flatnonzero(tokens.gaps != PARAGRAPH)
        return inside[self._may_start[junction_kinds(tokens.symbols)[tokens.starts[inside]]]]


def hashed_forms(model: Arrays) -> np.ndarray:
    """A model stores these, since hashing would hold up every prediction."""
    return hashes_of(words_in(model["lexicon/forms"]))[0]


def has_spaces(counts: np.ndarray) -> bool:
    """`counts` has the number of tokens without a space after them, and with one."""
    return bool(counts[1] > counts[0])
