"""The tagger of formats 1 and 2, kept for their models and runs: a first-order chain.

A class is a combination of the tag columns. For classes k[1] to k[n] of a sentence's tokens,

    score = sum over t of (class_scores[t, k[t]] + transitions[k[t - 1], k[t]])

`class_weights` gives the first term from a hashed table. That table ends with the transitions, as
(classes + 1, classes), whose last row is for the start of a sentence. Attributes and Viterbi
decoding are shared with the tag inducers, whose weights are floats with names instead.
"""

import logging
import zlib
from collections.abc import Sequence

import numpy as np

from aiparse_hpc.compiled.windows import WINDOW, whole_windows
from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, strings
from aiparse_hpc.corpus.profile import profile_of_words
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.errors import InputError
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.features.notation import parse_template
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.interfaces.tagging import TaggerSettings
from aiparse_hpc.learning.class_weights import PIECE, class_scores, class_updates
from aiparse_hpc.learning.epochs import weights_of
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import Schedule, batch_for, bits_for, shift_for
from aiparse_hpc.learning.stored_tables import bits_of, mean_of, pack, unpack
from aiparse_hpc.models.tagger.folds import FoldedStage
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.viterbi import viterbi

log = logging.getLogger(__name__)

# Affixes come in each of the lengths. The two terms of a pair must also be listed alone.
_TEMPLATES = """
bias word lower prefix suffix shape coarse_shape capital_inside position last
lower-2 lower-1 lower+1 lower+2 suffix-1 suffix+1 coarse_shape-1 coarse_shape+1
lower-1&lower lower&lower+1 lower-1&lower+1 lower-2&lower-1 lower+1&lower+2
coarse_shape-1&coarse_shape coarse_shape&coarse_shape+1 coarse_shape&position
"""
_AFFIX_LENGTHS = (1, 2, 3, 4, 5)
# In training, each gold class must win by so much.
_MARGIN = 30 * UNIT
# The share of the features that a batch leaves out, so that spelling is learnt for known words too.
_DROPOUT = 0.2
# Weights that a run goes on from move as slowly as after so many updates.
_STRENGTH = 30
# Decoding is quadratic in the classes, so a second column that would make more is left out.
_MOST_CLASSES, _MOST_TAGS = 160, 1000
# Odd constants of MurmurHash3 and of Fibonacci hashing, on which stored models depend. The first
# joins two keys, and the second spreads a key over its top bits.
_JOIN, _SPREAD = np.uint32(0x85EBCA6B), np.uint32(0x9E3779B1)


def feature_slots(corpus: Corpus, templates: Sequence[str], shift: int) -> np.ndarray:
    """Where the weights of each token's features start; -1 for a feature that it lacks."""
    terms = {name: parse_template(name) for name in templates}
    plain = [name for name in templates if len(terms[name]) == 1]
    attributes = Attributes(Templates(plain, _AFFIX_LENGTHS), corpus["form"], corpus.offsets)
    present = np.flatnonzero(attributes.occurrences())
    hashes = np.zeros(attributes.count + 1, np.uint32)
    hashes[present] = [zlib.crc32(name.encode()) for name in attributes.names(present)]
    keys = hashes[attributes.ids]
    column = {terms[name][0]: attributes.first_column(name) for name in plain}
    pairs = [[column[term] for term in pair] for pair in terms.values() if len(pair) == 2]
    first, second = np.transpose(pairs)
    keys = np.hstack([keys, keys[:, first] * _JOIN + keys[:, second]])
    return np.where(keys == 0, -1, (keys * _SPREAD >> shift).view(np.int32))


def _decode(
    table: np.ndarray,
    classes: int,
    slots: np.ndarray,
    offsets: np.ndarray,
    gold: np.ndarray | None = None,
) -> np.ndarray:
    """The best classes. In training, every class but the `gold` one has a lead of the margin."""
    transitions = table[-(classes + 1) * classes :].reshape(-1, classes).astype(np.float32)
    found = [np.zeros(0, np.int32)]
    for first in range(0, len(offsets) - 1, PIECE):
        piece = offsets[first : first + PIECE + 1]
        tokens, rows = slice(piece[0], piece[-1]), np.arange(piece[-1] - piece[0], dtype=np.int32)
        scores = class_scores(table, slots[tokens], classes)
        if gold is not None:
            scores[rows, gold[tokens]] -= _MARGIN
        found.append(viterbi(piece - piece[0], transitions, scores, rows))
    return np.concatenate(found)


class ChainTagger(Annotator):
    def __init__(self, model: Arrays) -> None:
        self._model, self._table = model, unpack(model)
        self.provides = tuple(model["columns"])

    def __call__(self, corpus: Corpus) -> Corpus:
        slots = feature_slots(corpus, list(self._model["templates"]), shift_for(self._table))
        classes = _decode(self._table, len(self._model["classes"]), slots, corpus.offsets)
        return with_tags(corpus, self._model, classes)


def with_tags(corpus: Corpus, model: Arrays, classes: np.ndarray) -> Corpus:
    """The corpus with the tags that these class numbers stand for."""
    tags = zip(model["columns"], model["classes"].T, strict=True)
    return corpus.with_columns(**{name: column_of(values, classes) for name, values in tags})


def check(treebanks: Treebanks) -> None:
    train, advice = treebanks.train, "use tagger.method=ranking, without init"
    columns = _columns(treebanks)
    if any(name not in train.columns or train[name].is_missing for name in columns):
        raise InputError(f"data.train lacks a column that the chain of init predicts; {advice}")
    if len(train[columns[0]].values) > _MOST_TAGS:
        raise InputError(f"data.train has too many tags for a chain; {advice}")
    if treebanks.is_partial and any(MISSING in train[name].values for name in columns):
        raise InputError(f"a chain cannot learn from unknown tags; {advice}")


def _columns(treebanks: Treebanks) -> list[str]:
    if old := treebanks.init.get("tagger"):
        return old["columns"].tolist()
    return [name for name in treebanks.sources.values() if name.endswith("pos")]


class ChainStage(FoldedStage):
    def __init__(self, world: World, treebanks: Treebanks, settings: TaggerSettings) -> None:
        train, dev, folds = treebanks.train, treebanks.dev, settings.folds
        columns, old = _columns(treebanks), treebanks.init.get("tagger")
        joint = Column.of(
            map("\t".join, zip(*(train[name].tokens() for name in columns), strict=True))
        )
        if len(joint.values) > _MOST_CLASSES and len(columns) > 1 and not old:
            if world.is_root:
                kept, dropped = (name.upper() for name in columns)
                log.warning(
                    f"the tagger predicts {kept} but not {dropped}: together they have "
                    f"{len(joint.values):,} combinations, and the limit is {_MOST_CLASSES}"
                )
            columns, joint = columns[:1], train[columns[0]]
        if old:
            joint = Column.join([Column.of(map("\t".join, old["classes"])), joint])
            joint = Column(joint.values, joint.ids[len(old["classes"]) :])
        self.criterion = columns[0]
        self._classes, self._gold = len(joint.values), joint.ids
        # Past the last slot lie the rest of its classes, and then the transitions.
        overhang = whole_windows((self._classes + 2) * self._classes + WINDOW)
        bits = bits_of(old) if old else bits_for(train.tokens, at_200k=22)
        batch, weights = batch_for(len(train)), weights_of(train)
        schedule = Schedule(settings.epochs, treebanks.seed, batch, bits, prune=1, weights=weights)
        super().__init__(world, schedule, train.lengths, train.tokens, overhang, folds)
        if old:
            self.start_from(self._widened(unpack(old), len(old["classes"])), _STRENGTH)
        values = (tag for tags in joint.values for tag in tags.split("\t"))
        self._description = profile_of_words(train["form"].values) | {
            "templates": strings(_TEMPLATES.split()),
            "columns": strings(columns),
            "classes": strings(values).reshape(-1, len(columns)),
        }
        shift = shift_for(self.table[: len(self.table) // folds])
        self._train, self._slots = train, feature_slots(train, _TEMPLATES.split(), shift)
        self._dev = dev and (dev, feature_slots(dev, _TEMPLATES.split(), shift))

    def _widened(self, old: np.ndarray, known: int) -> np.ndarray:
        """The table of a chain of the first `known` classes, with room for the others."""
        table, classes = np.zeros(len(self.table) // self.folds, np.int16), self._classes
        features, transitions = np.split(old, [-(known + 1) * known])
        table[: len(features)] = features
        rows = table[-(classes + 1) * classes :].reshape(-1, classes)
        rows[[*range(known), classes], :known] = transitions.reshape(-1, known)
        return table

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        tokens, lengths = spans(self._train.offsets, sentences)
        offsets = offsets_of(lengths)
        slots, gold, classes = self._slots[tokens], self._gold[tokens], self._classes
        chances = np.random.default_rng([self.schedule.seed, step, 1]).random(slots.shape[1])
        slots = np.compress(chances >= _DROPOUT, slots, 1)
        found = _decode(table, classes, slots, offsets, gold)
        updates = [class_updates(slots, gold, found)]
        for lowered, path in enumerate((gold, found)):
            previous = np.roll(path, 1)
            previous[offsets[:-1]] = classes
            transitions = len(table) - (classes + 1 - previous) * classes + path
            updates.append(2 * transitions + lowered)
        return np.concatenate(updates), int(np.sum(found != gold))

    def _tag(
        self, table: np.ndarray, corpus: Corpus, slots: np.ndarray, sentences: np.ndarray
    ) -> np.ndarray:
        tokens, lengths = spans(corpus.offsets, sentences)
        return _decode(table, self._classes, slots[tokens], offsets_of(lengths))

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        dev, slots = self._dev
        found = self._tag(table, dev, slots, my_sentences(self.world, dev.lengths))
        tagged = with_tags(dev, self._description, join_shares(self.world, found))
        right = {
            name: tagged[name].tokens() == dev[name].tokens()
            for name in self._description["columns"]
        }
        return {name: 100 * float(np.mean(is_right)) for name, is_right in right.items()}

    def predictions(self, table: np.ndarray, sentences: np.ndarray) -> np.ndarray:
        return self._tag(table, self._train, self._slots, sentences)

    def model(self) -> Arrays:
        return pack(mean_of(self.best, self.folds)) | self._description | self.jackknifed()
