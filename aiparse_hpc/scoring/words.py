"""Scoring words a stretch at a time: their boundaries, tags, classes and dependency trees."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Column, Corpus, column_of
from aiparse_hpc.corpus.heads import require_heads
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.streams import DeferredCheck
from aiparse_hpc.errors import InputError
from aiparse_hpc.scoring import conll18
from aiparse_hpc.scoring.attachment import attachment_ratios, oracle_counts
from aiparse_hpc.scoring.clustering import Confusion, confusion_scores
from aiparse_hpc.scoring.findings import DISTANCES, LENGTHS, Analysis, Findings, binned
from aiparse_hpc.scoring.pairing import Stretch
from aiparse_hpc.scoring.ratios import Ratio, RunningRatios, values_of
from aiparse_hpc.scoring.word_alignment import Alignment, align, align_in_order

_TAG_COLUMNS = ("upos", "xpos")
# These count gold words and sentences alone, so they would flatter another segmentation.
_OF_GOLD_WORDS = ("root", "exact", *(f"{n}_no_punct" for n in ("uas", "las", "root", "exact")))
_ORACLES = ("oracle_uas", "oracle_las")
_LABELLED = {"las", "clas", "mlas", "blex", "las_no_punct", "oracle_las"}


class _Layers:
    """What one of the two files has been seen to hold."""

    def __init__(self) -> None:
        self.first_file, self.is_conll, self.has_trees = "", False, False
        self.filled: set[str] = set()
        self.heads = DeferredCheck(require_heads)

    def add(self, stretch: Source) -> None:
        corpus = stretch.corpus
        self.first_file, self.is_conll = stretch.files[0], stretch.is_conll
        self.has_trees |= bool(np.max(np.asarray(corpus.heads)) > NO_HEAD)
        self.filled |= {name for name, column in corpus.columns.items() if not column.is_missing}
        self.heads.add(stretch)


class WordFindings(Findings):
    """Sums over stretches. Only whole files tell which scores apply, so all are kept."""

    def __init__(self, tags: str | None, aspects: Collection[str], by_sentence: bool) -> None:
        self._tags, self._aspects = tags, aspects
        self._gold, self._predicted = _Layers(), _Layers()
        self._ratios, self._analysis = RunningRatios(by_sentence), Analysis()
        # The predicted tag columns that hold nothing but numbers, and those that are no copies.
        self._numeric, self._changed = {*_TAG_COLUMNS}, set[str]()
        # By the predicted column that may hold the classes.
        self._confusions = defaultdict[str, Confusion](lambda: Confusion(by_sentence))
        self._is_nbest, self.faults = False, []

    def add_labels(self, gold: Source, predicted: Source) -> None:
        """For sentences of the same lengths, where one file or both have labels without words."""
        self._add_classes(gold, predicted, align_in_order(gold.corpus, predicted.corpus))

    def add(self, gold: Stretch, predicted: Stretch) -> None:
        alignment = align(gold.segmentation, predicted.segmentation)
        self._add_classes(gold.best, predicted.best, alignment)
        self._is_nbest |= predicted.is_nbest
        right = conll18.judge(alignment)
        ratios = conll18.conll18_ratios(alignment, right)
        if "uas" in right:
            attached, labelled = np.zeros((2, alignment.gold.tokens), bool)
            attached[alignment.gold_words] = right["uas"]
            labelled[alignment.gold_words] = right["las"]
            ratios = attachment_ratios(alignment.gold, attached, labelled) | ratios
            best = [ratios["uas"], ratios["las"]]
            if predicted.is_nbest:
                counts = oracle_counts(alignment, predicted.entries.corpus, predicted.lists)
                best = [Ratio(2 * count, ratios["uas"].whole) for count in counts]
            ratios |= dict(zip(_ORACLES, best, strict=True))
        self._ratios.add(ratios)
        for aspect in self._aspects:
            _analyse(self._analysis, aspect, alignment, right)

    def _add_classes(self, gold: Source, predicted: Source, alignment: Alignment) -> None:
        self._gold.add(gold)
        self._predicted.add(predicted)
        truth, output = gold.corpus, predicted.corpus
        self._numeric = {n for n in self._numeric if all(map(str.isdecimal, output[n].values))}
        self._changed |= {n for n in self._numeric if not alignment.same(truth[n], output[n]).all()}
        lengths = alignment.count(alignment.gold_homes[alignment.gold_words])
        for name in {*self._numeric, self._tags or "xpos"} if predicted.is_conll else ["form"]:
            classes, tags = output[name], truth[self._gold_column(name)]
            self._confusions[name].add(
                replace(classes, ids=classes.ids[alignment.system_words]),
                replace(tags, ids=tags.ids[alignment.gold_words]),
                lengths,
            )

    def scores(self) -> dict[str, float]:
        names, classes = self._applicable()
        found = values_of(self._ratios.joined())
        scores = {name: found[name] for name in names}
        if "words" in names:
            details = (f"{name}_{detail}" for name in names for detail in conll18.DETAILS)
            scores |= {name: found[name] for name in details if name in found}
        return scores | (confusion_scores(self._confusions[classes].counts()) if classes else {})

    def ratios(self) -> dict[str, Ratio]:
        (names, classes), ratios = self._applicable(), self._ratios.joined()
        of_classes = self._confusions[classes].ratios() if classes else {}
        return {name: ratios[name] for name in names} | of_classes

    def analysis(self) -> Analysis:
        """Of the trees, and of the tag columns that are the output's own work."""
        names, _ = self._applicable()
        found = values_of(self._ratios.joined())
        kept = {"las", "relation"} if "las" in names else {"uas"} & {*names}
        if not self._class_column():
            kept |= {*self._tagged(found)} & {*_TAG_COLUMNS} & {*names}
        return Analysis(
            {key: one for key, one in self._analysis.breakdowns.items() if key[0] in kept},
            {kind: one for kind, one in self._analysis.confusions.items() if kind in kept},
        )

    def report(self) -> str:
        if not (found := values_of(self._ratios.joined())):
            raise InputError("--report is for trees, and for words with their tags")
        if self._gold.heads.problems or self._predicted.heads.problems:
            found = {name: score for name, score in found.items() if name not in conll18.SYNTAX}
        return conll18.official_report(found)

    def _applicable(self) -> tuple[list[str], str | None]:
        """The scores that measure the output's own work, and the column of its classes, if any."""
        found, tags, gold = values_of(self._ratios.joined()), self._tags, self._gold
        classes = self._class_column() if self._predicted.is_conll else "form"
        resegmented = [name for name in conll18.SEGMENTATION if found.get(name, 100) < 100]
        has_own_words = bool({"words", "sentences"} & {*resegmented})
        tagged = [] if classes or tags else self._tagged(found)
        names = [*(conll18.SEGMENTATION if resegmented else ()), *tagged]
        has_own_tags = any(found[name] < 100 for name in tagged if name in _TAG_COLUMNS)
        has_other_work = bool(classes) or has_own_tags or has_own_words
        may_be_parsed = self._predicted.has_trees or not (classes or tagged or has_own_words)
        if not tags and gold.has_trees and may_be_parsed:
            gold.heads.refuse()
            self._predicted.heads.refuse()
            # A tagger passes the gold trees on, and they must not count as its work.
            if found["las"] < 100 or not has_other_work:
                names = [*conll18.NAMES, *(() if has_own_words else _OF_GOLD_WORDS)]
                names += _ORACLES * self._is_nbest
            if "deprel" not in gold.filled:  # Blanks would match, and LAS would equal UAS.
                names = [name for name in names if name not in _LABELLED]
        if not (names or classes or tags):  # A tagger may be right throughout.
            filled = (gold.filled & self._predicted.filled) - self._numeric
            names = [name for name in _TAG_COLUMNS if name in filled]
        if names and not (classes or tags):
            return names, None
        classes = classes or tags or "xpos"
        if (column := self._gold_column(classes)) not in gold.filled:
            if names and not tags:
                return names, None
            raise InputError(
                f"{gold.first_file} has no {column.upper()} tags; choose a column with --tags"
            )
        return names, classes if found.get("words", 100) else None

    def _tagged(self, found: Mapping[str, float]) -> list[str]:
        """The scores of the columns that both files fill, unless they were merely copied."""
        filled = self._gold.filled & self._predicted.filled
        tags = [name for name in _TAG_COLUMNS if name in filled]
        others = ["ufeats", "alltags"] * ("feats" in filled) + ["lemmas"] * ("lemma" in filled)
        if any(found[name] < 100 for name in others if name != "alltags"):
            return tags + others
        return tags if any(found[name] < 100 for name in tags) else []

    def _gold_column(self, classes: str) -> str:
        """The one against which this predicted column is scored."""
        if not self._gold.is_conll:
            return "form"
        return self._tags or (classes if classes != "form" else "xpos")

    def _class_column(self) -> str | None:
        """The tag column in which `predict` has put class numbers, if any."""
        # A treebank's own tags may be numbers too, but a parser leaves those as they are.
        return next((n for n in ("xpos", "upos") if n in self._numeric & self._changed), None)


def _analyse(
    analysis: Analysis, aspect: str, alignment: Alignment, right: Mapping[str, np.ndarray]
) -> None:
    ours, theirs = alignment.gold_words, alignment.system_words
    sides = alignment.gold, alignment.system
    scores = ["uas", "las"] * ("uas" in right) + [*_TAG_COLUMNS] * (aspect in ("length", "tag"))
    for score in scores:
        if aspect == "length":
            lengths, homes = alignment.gold.lengths, (alignment.gold_homes, alignment.system_homes)
            gold, system = (binned(lengths[sentences], LENGTHS) for sentences in homes)
        elif aspect == "distance":
            gold, system = (binned(_distances(side), DISTANCES) for side in sides)
        elif aspect == "relation":
            gold, system = map(conll18.main_relations, sides)
        else:
            gold, system = [s[score] for s in sides] if score in _TAG_COLUMNS else _tags(alignment)
        is_right = right[score]
        analysis.breakdown(score, aspect).add(gold, ours[is_right], system, theirs[is_right])
        if (aspect, score) in (("relation", "las"), ("tag", "upos"), ("tag", "xpos")):
            wrong = ~alignment.same(gold, system)
            kind = "relation" if score == "las" else score
            values = gold.tokens()[ours[wrong]], system.tokens()[theirs[wrong]]
            analysis.confuse(kind, values[0].tolist(), values[1].tolist())


def _distances(corpus: Corpus) -> np.ndarray:
    heads = np.asarray(corpus.heads)
    return np.where(heads == 0, 0, abs(heads - 1 - corpus.positions()))


def _tags(alignment: Alignment) -> list[Column]:
    """Trees are judged by the gold tag of the word. One that has no partner goes by its own."""
    name, size = alignment.gold.filled(*_TAG_COLUMNS) or "upos", alignment.gold.tokens
    both = Column.join([alignment.gold[name], alignment.system[name]])
    both.ids[size + alignment.system_words] = both.ids[alignment.gold_words]
    return [column_of(both.values, ids) for ids in np.split(both.ids, [size])]
