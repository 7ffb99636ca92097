"""Relation labels for a finished tree: an averaged perceptron with a margin, word by word.

A word takes the best of the relations that it is allowed, by the scores of `class_weights`. Its
features see the whole tree but no other label, so the choices are independent.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.windows import whole_windows
from aiparse_hpc.corpus.corpus import MISSING, Corpus, column_of, strings
from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.features.atoms import HashedCorpus, encode
from aiparse_hpc.features.keys import SentenceSpace, describe, find_slots, space_for
from aiparse_hpc.features.pairs import fill_pair, neighbours
from aiparse_hpc.features.templates import ARC, Features, compile_templates, usable
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import LabellerSettings, Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.class_weights import PIECE, class_scores, class_updates
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import (
    PerceptronStage,
    Schedule,
    batch_for,
    bits_for,
    shift_for,
    unpack,
)
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.roots import has_several_roots

TEMPLATES = """
c.word side, c.lemma c.tag, c.fine side, c.feats c.tag side, c.suffix3 c.tag, c.suffix2 h.tag side,
c.prefix2 c.tag, c.suffix1 h.tag side, h.suffix2 c.tag side, c.outline h.outline c.tag,
h.tag c.tag length, h.fine c.fine side, h.lemma c.tag side, h.tag c.word side, h.lemma c.lemma,
h.feats h.tag c.tag side, h.morph c.morph c.tag side, h.tag c.tag agreement, h.lemma c.morph c.tag,
h.tag c.tag likeness, h.tag c.tag separators, c.lemma c.morph h.tag,
c-1.fine c.fine c+1.fine, c-1.word c.tag, c+1.word c.tag, h-1.tag h.tag c.tag side,
h.tag h+1.tag c.tag side, c.marker c.tag h.tag side, c.marker h.lemma c.tag, c.marker c.lemma h.tag,
c.conjunction c.tag h.tag side, c.first c.tag h.tag side, c.last c.tag h.tag side,
c.left_tags c.tag h.tag side, c.right_tags c.tag h.tag side, c.left_tags c.marker c.fine,
h.left_tags h.tag c.tag side, h.right_tags h.tag c.tag side, h.auxiliary h.fine c.tag side,
h.above_tag h.tag c.tag side, h.above c.tag h.marker, h.marker h.tag c.word,
i.tag c.tag o.tag h.tag side, c.before c.tag h.tag side, c.after c.tag h.tag side,
o.tag o.marker c.tag h.lemma side,
h.lemma c.tag c.marker length, h.lemma c.tag o.tag, h.lemma i.tag i.marker c.tag,
c.lemma c.tag h.tag side, c.tag c.morph o.tag o.marker side, c.tag i.tag i.marker h.tag side,
h.lemma c.left_tags c.tag, c.lemma c.left_tags, h.lemma h.right_tags c.tag side,
c.word h.lemma o.tag, c.tag c.first o.conjunction h.tag, c.auxiliary c.marker c.fine h.tag
"""
# In training, the gold relation must win by so much.
_MARGIN = 60 * UNIT


class _HashedTrees(NamedTuple):
    text: HashedCorpus
    heads: np.ndarray


class Labeller(Annotator):
    provides = ("deprel",)

    def __init__(self, model: Arrays, table: np.ndarray | None = None) -> None:
        self.sources = dict(zip(model["sources"], model["columns"], strict=True))
        self.requires = (*self.sources.values(), "head")
        self.relations = model["relations"]
        self.table = unpack(model) if table is None else table
        self.features = compile_templates(list(model["templates"]), shift_for(self.table), False)
        # Row 0 is added to the scores of the root word, and row 1 to those of the others.
        self._barred = np.where(model["allowed"], 0, -np.inf).astype(np.float32)

    def __call__(self, corpus: Corpus) -> Corpus:
        chosen = self.choose(self.table, self.read(corpus), np.arange(len(corpus)))
        return corpus.with_columns(deprel=column_of(list(self.relations), chosen))

    def read(self, corpus: Corpus) -> _HashedTrees:
        heads = np.asarray(corpus.heads, np.int32)
        return _HashedTrees(text=encode(corpus, self.sources), heads=heads)

    def choose(self, table: np.ndarray, trees: _HashedTrees, sentences: np.ndarray) -> np.ndarray:
        """The relation numbers of the sentences' words."""
        pieces = np.array_split(sentences, len(sentences) // PIECE + 1)
        return np.concatenate([self.score(table, trees, piece)[0].argmax(1) for piece in pieces])

    def score(
        self, table: np.ndarray, trees: _HashedTrees, sentences: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the sentences' words by relation, and the slots of their features."""
        tokens, lengths = spans(trees.text.offsets, sentences)
        slots = np.empty((len(tokens), len(self.features.pairs)), np.int32)
        space = space_for(self.features, lengths.max(initial=0))
        _fill_slots(self.features, trees, sentences, space, slots)
        scores = class_scores(table, slots, len(self.relations))[:, : len(self.relations)]
        return scores + self._barred[np.minimum(trees.heads[tokens], 1)], slots


class LabellerStage(PerceptronStage):
    """Learns from gold trees, so it may run before or after a parser."""

    criterion = "label_accuracy"

    def __init__(self, world: World, treebanks: Treebanks, settings: LabellerSettings) -> None:
        train, dev, sources = treebanks.train, treebanks.dev, treebanks.sources
        relations, allowed = _inventory(train)
        batch, bits = batch_for(len(train)), bits_for(train.tokens, at_200k=21)
        schedule = Schedule(settings.epochs, treebanks.seed, batch=batch, bits=bits, prune=1)
        super().__init__(
            world, schedule, train.lengths, train.tokens, whole_windows(len(relations))
        )
        self._description = {
            "sources": strings(sources),
            "columns": strings(sources.values()),
            "templates": strings(usable(TEMPLATES.split(","), sources)),
            "relations": strings(relations),
            "allowed": allowed.astype(np.uint8),
        }
        self._labeller = Labeller(self._description, self.table)
        numbers = {relation: number for number, relation in enumerate(relations)}
        self._train, self._gold = self._labeller.read(train), train["deprel"].lookup(numbers)
        self._dev = dev and (self._labeller.read(dev), dev["deprel"].lookup(numbers))

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        scores, slots = self._labeller.score(table, self._train, sentences)
        gold = self._gold[spans(self._train.text.offsets, sentences)[0]]
        scores[np.arange(len(gold)), gold] -= _MARGIN
        found = scores.argmax(1)
        return class_updates(slots, gold, found), int(np.sum(found != gold))

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        trees, gold = self._dev
        mine = my_sentences(self.world, np.diff(trees.text.offsets))
        chosen = join_shares(self.world, self._labeller.choose(table, trees, mine))
        return {self.criterion: 100 * float(np.mean(chosen == gold))}

    def model(self) -> Arrays:
        return super().model() | self._description


def _inventory(train: Corpus) -> tuple[list[str], np.ndarray]:
    """The relations, and which of them the root word (row 0) and the others (row 1) may take."""
    column = train["deprel"]
    allowed = np.zeros((2, len(column.values) + 1), bool)
    allowed[np.minimum(np.asarray(train.heads), 1), column.ids] = True
    is_named = "root" in column.values and allowed[0, column.values.index("root")]
    if is_named and not has_several_roots(train):
        is_root = np.arange(allowed.shape[1]) == column.values.index("root")
        allowed = np.array([is_root, allowed[1] & ~is_root])
    # The last relation is for a treebank that shows none below the root.
    allowed[1, -1] = not allowed[1].any()
    spare = [MISSING if column.is_missing else "dep"] * int(allowed[1, -1])
    relations = [*column.values, *spare]
    return relations, allowed[:, : len(relations)]


@inner
def _fill_slots(
    features: Features,
    trees: _HashedTrees,
    sentences: np.ndarray,
    space: SentenceSpace,
    slots: np.ndarray,
) -> None:
    """Give each word of the sentences a row of `slots`. Its own tree is the guiding tree."""
    row = 0
    for sentence in sentences:
        n = describe(features, trees.text, trees.heads, sentence, space)
        for child in range(1, n + 1):
            head = int64(trees.heads[trees.text.offsets[sentence] + child - 1])
            fill_pair(space.atoms, space.places, head, child, True, space.pair)
            inside, outside = neighbours(space.places, n, head, child)
            for template in range(find_slots(features, space, ARC, (head, child, inside, outside))):
                slots[row, template] = space.slots[template]
            row += 1
