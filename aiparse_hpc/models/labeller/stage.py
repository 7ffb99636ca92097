"""Relation labels for a finished tree: an averaged perceptron with a margin, word by word."""

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.windows import WINDOW, add_window, whole_windows
from aiparse_hpc.corpus.corpus import MISSING, Corpus, column_of, strings
from aiparse_hpc.features.atoms import HashedCorpus, encode
from aiparse_hpc.features.keys import SentenceSpace, describe, find_slots, space_for
from aiparse_hpc.features.pairs import fill_pair, neighbours
from aiparse_hpc.features.templates import ARC, Features, compile_templates, usable
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import LabellerSettings, Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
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
_MARGIN = 60 * UNIT
_NO_GOLD = np.zeros(0, np.int32)


class Labeller(Annotator):
    provides = ("deprel",)

    def __init__(self, model: Arrays, table: np.ndarray | None = None) -> None:
        self.sources = dict(zip(model["sources"], model["columns"], strict=True))
        self.requires = (*self.sources.values(), "head")
        self.relations = model["relations"]
        self.table = unpack(model) if table is None else table
        self.features = compile_templates(list(model["templates"]), shift_for(self.table), False)
        # Scores start from row 0 for the root word and from row 1 for the others.
        self.barred = np.full((2, whole_windows(len(self.relations))), -(1 << 30), np.int32)
        self.barred[:, : len(self.relations)][model["allowed"].astype(bool)] = 0

    def __call__(self, corpus: Corpus) -> Corpus:
        text, heads = encode(corpus, self.sources), np.asarray(corpus.heads)
        chosen, _ = self.choose(self.table, text, heads, np.arange(len(corpus)))
        return corpus.with_columns(deprel=column_of(list(self.relations), chosen))

    def choose(
        self,
        table: np.ndarray,
        text: HashedCorpus,
        heads: np.ndarray,
        sentences: np.ndarray,
        gold: np.ndarray = _NO_GOLD,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The relation numbers of the sentences' words and, given `gold`, the updates."""
        lengths = text.offsets[sentences + 1] - text.offsets[sentences]
        space = space_for(self.features, lengths.max(initial=0))
        chosen = np.empty(lengths.sum(), np.int32)
        updates = np.empty(2 * len(self.features.pairs) * len(chosen) if len(gold) else 0, np.int32)
        problem = (text, np.asarray(heads, np.int32), gold, _MARGIN, sentences)
        scratch = (space, self.barred[0].copy())
        used = _choose(table, self.features, self.barred, *problem, *scratch, chosen, updates)
        return chosen, updates[:used]


class LabellerStage(PerceptronStage):
    """Learns from gold trees, so it may run before or after a parser."""

    criterion = "label_accuracy"

    def __init__(self, world: World, treebanks: Treebanks, settings: LabellerSettings) -> None:
        train, dev, sources = treebanks.train, treebanks.dev, treebanks.sources
        relations, allowed = _inventory(train)
        schedule = Schedule(
            settings.epochs,
            treebanks.seed,
            batch_for(len(train)),
            bits_for(train.tokens, 21),
            prune=1,
        )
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

        def examples(corpus: Corpus) -> tuple[HashedCorpus, np.ndarray, np.ndarray]:
            return (
                encode(corpus, sources),
                np.asarray(corpus.heads),
                corpus["deprel"].lookup(numbers),
            )

        self._train, self._dev = examples(train), examples(dev) if dev else None

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        text, heads, gold = self._train
        _, updates = self._labeller.choose(table, text, heads, sentences, gold)
        return updates, len(updates) // (2 * len(self._labeller.features.pairs))

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        text, heads, gold = self._dev
        mine = my_sentences(self.world, np.diff(text.offsets))
        chosen = join_shares(self.world, self._labeller.choose(table, text, heads, mine)[0])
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
def _choose(
    table: np.ndarray,
    features: Features,
    barred: np.ndarray,
    text: HashedCorpus,
    heads: np.ndarray,
    gold: np.ndarray,
    margin: int,
    sentences: np.ndarray,
    space: SentenceSpace,
    sums: np.ndarray,
    chosen: np.ndarray,
    updates: np.ndarray,
) -> int:
    done = used = 0
    for s in sentences:
        n = describe(features, text, heads, s, space)
        for child in range(1, n + 1):
            token = text.offsets[s] + child - 1
            head = int64(heads[token])
            fill_pair(space.atoms, space.places, head, child, True, space.pair)
            inside, outside = neighbours(space.places, n, head, child)
            slots = space.slots[
                0, : find_slots(features, space, ARC, (head, child, inside, outside))
            ]
            for label in range(len(sums)):
                sums[label] = barred[min(head, 1), label]
            for at in range(0, len(sums), WINDOW):
                for slot in slots:
                    add_window(sums, at, table, slot + at)
            if len(gold):
                sums[gold[token]] -= margin
            best, top = 0, sums[0]
            for label in range(len(sums)):
                if sums[label] > top:
                    best, top = label, sums[label]
            chosen[done] = best
            done += 1
            if len(gold) and best != gold[token]:
                for slot in slots:
                    updates[used], updates[used + 1] = (
                        2 * (slot + gold[token]),
                        2 * (slot + best) + 1,
                    )
                    used += 2
    return used
