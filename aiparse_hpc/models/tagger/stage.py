"""Training the tagger: an averaged perceptron with a margin (Collins 2002), one for each fold."""

from dataclasses import replace

import numpy as np

from aiparse_hpc.compiled.windows import WINDOW
from aiparse_hpc.corpus.corpus import MISSING, Corpus
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.interfaces.tagging import TaggerSettings
from aiparse_hpc.learning.epochs import weights_of
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.perceptron import Schedule, batch_for, bits_for
from aiparse_hpc.learning.stored_tables import bits_of, mean_of, pack, unpack
from aiparse_hpc.models.tagger.decoding.workspace import Practice
from aiparse_hpc.models.tagger.folds import FoldedStage
from aiparse_hpc.models.tagger.lessons import lessons_of, lexicon_of_blocks
from aiparse_hpc.models.tagger.tagset import MOST_PARTS, TAG_COLUMNS, in_order
from aiparse_hpc.parallel.sharding import join_shares, my_sentences
from aiparse_hpc.parallel.world import World

_PRACTICE = Practice(
    margins=np.array([60, 30, 30]) * UNIT,
    lemma_margin=30 * UNIT,
    dropout=0.2,
    case_dropout=0.1,
)
# The table's size for 200,000 tokens.
_BITS = 22
# The smallest weights are dropped from the mean of the folds: a unit of the table for so many
# training tokens, up to a limit. A small treebank has none to spare.
_TOKENS_PER_PRUNED, _MOST_PRUNED = 2000, 3 * UNIT // 4
# Weights that a run goes on from move as slowly as after so many updates.
_STRENGTH = 300
# The weights of the last slot's parts reach so far past it.
_OVERHANG = MOST_PARTS + WINDOW


class TaggerStage(FoldedStage):
    def __init__(
        self, world: World, treebanks: Treebanks, settings: TaggerSettings, is_last: bool
    ) -> None:
        self.may_go_on = is_last
        train, dev, old = treebanks.train, treebanks.dev, treebanks.init.get("tagger")
        self._treebanks, self._lexicon = treebanks, lexicon_of_blocks(treebanks)
        self._lessons = lessons_of(world, treebanks, self._lexicon)
        self._analyser = self._lessons.analyser
        bits = max(_bits_for(train.tokens), bits_of(old) if old else 0)
        schedule = Schedule(
            settings.epochs,
            treebanks.seed,
            batch=batch_for(len(train)),
            bits=bits,
            weights=weights_of(train),
            blocks=treebanks.blocks,
        )
        super().__init__(world, schedule, train.lengths, train.tokens, _OVERHANG, settings.folds)
        if old:
            self.start_from(_grown(unpack(old), bits), _STRENGTH)
        learnt = [n for n in (*TAG_COLUMNS, "lemma") if n in self._analyser.model["columns"]]
        self._scored = [n for n in learnt if dev and n in dev.columns and not dev[n].is_missing]
        self.criterion = (self._scored or learnt)[0]
        self._dev = dev and (dev, *self._analyser.read(dev))

    def read(self, train: Corpus) -> np.ndarray:
        block = replace(self._treebanks, train=train)
        self._lessons = lessons_of(self.world, block, self._lexicon)
        return train.lengths

    def mistakes(
        self, table: np.ndarray, sentences: np.ndarray, step: int
    ) -> tuple[np.ndarray, int]:
        seed = (self.schedule.seed % (1 << 31) << 32) + step
        lesson = self._lessons.gold, _PRACTICE._replace(seed=seed)
        return self._analyser.analyse(table, self._lessons.text, sentences, *lesson)[1:]

    def evaluate(self, table: np.ndarray) -> Scores:
        if not self._dev:
            return {}
        dev, recased, text = self._dev
        mine = my_sentences(self.world, dev.lengths)
        found = self._analyser.analyse(self._pruned(table), text, mine)[0]
        tagged = self._analyser.annotated(recased, join_shares(self.world, found))
        scores = {}
        for name in self._scored:
            gold = dev[name].mapped(in_order if name == "feats" else str).tokens()
            # As in the CoNLL 2018 scorer, any lemma is right where none is given.
            is_right = (tagged[name].tokens() == gold) | ((gold == MISSING) & (name == "lemma"))
            scores[name] = 100 * float(np.mean(is_right))
        return scores

    def _pruned(self, table: np.ndarray) -> np.ndarray:
        return table * (np.abs(table) > min(self._tokens // _TOKENS_PER_PRUNED, _MOST_PRUNED))

    def predictions(self, table: np.ndarray, sentences: np.ndarray) -> np.ndarray:
        return self._analyser.analyse(table, self._lessons.text, sentences)[0]

    def model(self) -> Arrays:
        table = self._pruned(mean_of(self.best, self.folds))
        return pack(table) | self._analyser.model | self.jackknifed()


def _bits_for(tokens: int) -> int:
    """Rich morphology needs four times the usual table, which is granted while that is cheap."""
    return max(bits_for(tokens, at_200k=_BITS), min(bits_for(tokens, at_200k=_BITS + 2), _BITS))


def _grown(table: np.ndarray, bits: int) -> np.ndarray:
    """A slot is the low bits of a key, so copies of a table end to end give the same scores."""
    return np.append(np.resize(table[:-_OVERHANG], 1 << bits), table[-_OVERHANG:])
