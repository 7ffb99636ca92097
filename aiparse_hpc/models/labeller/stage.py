"""Relation labels for a finished tree: an averaged perceptron with a margin, word by word.

A word's features see the whole tree but no other label, and `class_weights` gives their scores. In
training each word chooses by itself. On new text the choice keeps to the treebank's rules, such as
one subject for each head; see `structures.relations`.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.windows import whole_windows
from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, strings
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.features.atoms import encode
from aiparse_hpc.features.hashed_corpus import HashedCorpus
from aiparse_hpc.features.keys import SentenceSpace, space_for
from aiparse_hpc.features.templates import compile_templates, usable
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import LabellerSettings, Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.learning.class_weights import PIECE, class_scores, class_updates
from aiparse_hpc.learning.epochs import weights_of
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import (
    PerceptronStage,
    Schedule,
    batch_for,
    bits_for,
    shift_for,
)
from aiparse_hpc.learning.stored_tables import bits_of, unpack
from aiparse_hpc.models.labeller.slots import fill_slots
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.relations import RULES, best_relations, learn_rules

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
c.word h.lemma o.tag, c.tag c.first o.conjunction h.tag, c.auxiliary c.marker c.fine h.tag,
c.class side, h.class c.tag side, h.class c.class side, h.class c.marker c.tag, c.class c.marker,
c.coarse_class h.tag side, h.coarse_class c.coarse_class side, c.vector_class side,
h.vector_class c.tag side, h.vector_class c.marker c.tag, c.vector_class c.marker,
c.tag c.rival h.tag side, h.tag h.rival c.tag side, c.rival side
"""
# In training, the gold relation must win by so much.
_MARGIN = 60 * UNIT
# A relation that the user gives outweighs all features.
_GIVEN = 1e7
# How firmly a stored model's weights are held; see `PerceptronStage.start_from`.
_STRENGTH = 1000


class _HashedTrees(NamedTuple):
    text: HashedCorpus
    heads: np.ndarray
    given: np.ndarray  # (tokens,): the relation that a word was given, or -1


class Labeller(Annotator):
    """Where the corpus has the column "given_deprel", the other words make room for those."""

    provides = ("deprel",)

    def __init__(self, model: Arrays, table: np.ndarray | None = None) -> None:
        self.sources = dict(zip(model["sources"], model["columns"], strict=True))
        self.requires = (*dict.fromkeys(self.sources.values()), "head")
        self.relations = model["relations"]
        self.numbers = {relation: number for number, relation in enumerate(self.relations)}
        self.table = unpack(model) if table is None else table
        self.features = compile_templates(list(model["templates"]), shift_for(self.table), False)
        self._rules = {name: model[name] for name in RULES if name in model}

    def __call__(self, corpus: Corpus) -> Corpus:
        chosen = self.choose(self.table, self.read(corpus), np.arange(len(corpus)))
        return corpus.with_columns(deprel=column_of(list(self.relations), chosen))

    def read(self, corpus: Corpus) -> _HashedTrees:
        given = corpus.columns.get("given_deprel", Column.blank(corpus.tokens))
        return _HashedTrees(
            text=encode(corpus, self.sources),
            heads=np.asarray(corpus.heads, np.int32),
            given=given.lookup(self.numbers | {MISSING: -1}),
        )

    def choose(self, table: np.ndarray, trees: _HashedTrees, sentences: np.ndarray) -> np.ndarray:
        """The relation numbers of the sentences' words."""
        chosen, space = [], self.space_for(trees)
        for piece in np.array_split(sentences, len(sentences) // PIECE + 1):
            tokens, lengths = spans(trees.text.offsets, piece)
            scores, given = self.score(table, trees, piece, space)[0], trees.given[tokens]
            scores[given >= 0, given[given >= 0]] += _GIVEN
            parsed = Corpus(offsets_of(lengths), {}, trees.heads[tokens])
            chosen.append(best_relations(scores, parsed, self._rules))
        return np.concatenate(chosen)

    def space_for(self, trees: _HashedTrees) -> SentenceSpace:
        return space_for(self.features, np.diff(trees.text.offsets).max(initial=0))

    def score(
        self, table: np.ndarray, trees: _HashedTrees, sentences: np.ndarray, space: SentenceSpace
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the sentences' words by relation, and the slots of their features."""
        lengths = trees.text.offsets[sentences + 1] - trees.text.offsets[sentences]
        slots = np.empty((lengths.sum(), len(self.features.pairs)), np.int32)
        fill_slots(self.features, trees.text, trees.heads, sentences, space, slots)
        return class_scores(table, slots, len(self.relations))[:, : len(self.relations)], slots


class LabellerStage(PerceptronStage):
    """Learns from gold trees, so it may run before or after a parser.

    Features need whole trees. Where heads are unknown, a column "guessed_head" may complete them.
    """

    criterion, may_go_on = "label_accuracy", False

    def __init__(self, world: World, treebanks: Treebanks, settings: LabellerSettings) -> None:
        train, dev, sources = treebanks.train, treebanks.dev, treebanks.sources
        earlier = treebanks.init.get("labeller", {})
        relations, self._known = _inventory(
            train, earlier.get("relations", ()), treebanks.is_partial
        )
        bits = bits_of(earlier) if earlier else bits_for(train.tokens, at_200k=21)
        schedule = Schedule(
            settings.epochs,
            treebanks.seed,
            batch_for(len(train)),
            bits,
            prune=1,
            weights=weights_of(train),
            blocks=treebanks.blocks,
        )
        overhang = whole_windows(len(relations))
        super().__init__(world, schedule, train.lengths, train.tokens, overhang)
        if earlier:
            table = unpack(earlier)
            self.start_from(np.pad(table, (0, len(self.table) - len(table))), _STRENGTH)
        gold = train["deprel"].lookup(self._known)
        self._description = learn_rules(train, relations, gold, earlier) | {
            "sources": strings(sources),
            "columns": strings(sources.values()),
            "relations": strings(relations),
        }
        # Row 0 is added to the scores of a root word, and row 1 to those of the others.
        self._barred = np.where(self._description["allowed"], 0, -np.inf).astype(np.float32)
        self._trees = train
        self._describe(usable(TEMPLATES.split(","), sources, earlier.get("templates", ())))
        self._dev = dev and (self._labeller.read(dev), dev["deprel"].lookup(self._labeller.numbers))

    def _describe(self, templates: list[str]) -> None:
        self._description["templates"] = strings(templates)
        self._labeller = Labeller(self._description, self.table)
        self.read(self._trees)

    def read(self, train: Corpus) -> np.ndarray:
        if "guessed_head" in train.columns:
            train = replace(train, heads=train["guessed_head"].ids)
        self._trees, self._train = train, self._labeller.read(train)
        self._space = self._labeller.space_for(self._train)
        self._rows, gold = 1 * (self._train.heads != 0), train["deprel"].lookup(self._known)
        can_be_found = (self._train.heads >= 0) & (self._barred[self._rows, gold] == 0)
        self._gold = np.where(can_be_found, gold, -1)
        return train.lengths

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        scores, slots = self._labeller.score(table, self._train, sentences, self._space)
        tokens = spans(self._train.text.offsets, sentences)[0]
        gold = self._gold[tokens]
        scores += self._barred[self._rows[tokens]]
        scores[np.arange(len(gold)), gold] -= _MARGIN
        found = np.where(gold < 0, gold, scores.argmax(1))
        return class_updates(slots, gold, found), int(np.count_nonzero(found != gold))

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        trees, gold = self._dev
        mine = my_sentences(self.world, np.diff(trees.text.offsets))
        chosen = join_shares(self.world, self._labeller.choose(table, trees, mine))
        return {self.criterion: 100 * float(np.mean(chosen == gold))}

    def model(self) -> Arrays:
        return super().model() | self._description

    def restore(self, model: Arrays, state: Arrays) -> None:
        super().restore(model, state)
        # A checkpoint of an earlier release goes on with the templates that it began with.
        self._describe(list(self.world.broadcast(model.get("templates"))))


def _inventory(
    train: Corpus, earlier: Iterable[str], is_partial: bool
) -> tuple[list[str], dict[str, int]]:
    """The relations, with an earlier model's first, and the numbers of those in the treebank."""
    column = train["deprel"]
    known = [name for name in column.values if name != MISSING or not is_partial]
    relations = list(dict.fromkeys([*earlier, *known])) or [MISSING]
    if len(relations) == 1 and not column.is_missing and np.all(np.asarray(train.heads) <= 0):
        relations.append("dep")  # The treebank shows no relation below the root.
    return relations, {name: relations.index(name) for name in known}
