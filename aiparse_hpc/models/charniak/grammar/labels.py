"""The labels of a treebank: their classes, and the order in which unary rules may apply."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.rooting import ROOT, is_only_child
from aiparse_hpc.corpus.treebank import Treebank

# Numbered as in the original's terms.txt.
PHRASE, CLOSED, OPEN, FINAL, COMMA, OPENING_QUOTE, CLOSING_QUOTE, BRACKET, COLON = range(9)
CLASS_NAMES = (
    *("phrase", "closed tag", "open tag", "final punctuation", "comma"),
    *("opening quote", "closing quote", "bracket", "colon"),
)
_MARKS = {
    FINAL: ". ! ? 。 ！ ？ ． ؟ ۔ ।",
    COMMA: ", ， 、 ،",
    OPENING_QUOTE: "`` ` “ ‘ « „ 「 『",
    CLOSING_QUOTE: "'' ” ’ » 」 』",
    BRACKET: "-LRB- -RRB- -LSB- -RSB- -LCB- -RCB-",
    COLON: ": ; -- ... ： ； ؛ — —— … ……",
}
_MARK_CLASSES = {mark: kind for kind, marks in _MARKS.items() for mark in marks.split()}
# A tag is open if more than this share of its tokens are words that it has only once.
_OPEN_SHARE = 0.03
# A treebank is in one of these languages if it has so many of its typical tags.
_ENOUGH_TAGS = 3
_TYPICAL_TAGS = {
    "english": {"DT", "IN", "NNP", "NNS", "PRP", "VBD", "VBZ", "JJ", "RB"},
    "chinese": {"VV", "PU", "NR", "AD", "DEG", "DEC", "PN", "VA", "VC"},
}


def mark_class(word: str) -> int | None:
    """The class of a punctuation mark, where the mark alone tells it."""
    if len(word) == 1 and unicodedata.category(word) in ("Ps", "Pe"):
        return _MARK_CLASSES.get(word, BRACKET)
    return _MARK_CLASSES.get(word)


@dataclass(frozen=True)
class Labels:
    """Tags come first, then phrases, then the root. A unary rule leads to an earlier label."""

    names: list[str]
    classes: np.ndarray

    @classmethod
    def infer(cls, trees: Treebank, given_classes: Mapping[str, int] | None = None) -> "Labels":
        """From rooted trees."""
        tags = _tag_classes(trees.corpus)
        tags |= {tag: kind for tag, kind in (given_classes or {}).items() if tag in tags and kind}
        inner = np.unique(trees.labels.ids[~trees.is_leaf & (trees.depths > 0)])
        phrases = unary_order([trees.labels.values[label] for label in inner], unary_rules(trees))
        classes = [*(tags[tag] for tag in sorted(tags)), *[PHRASE] * len(phrases)]
        return cls([*sorted(tags), *phrases], np.array(classes, np.int32))

    @property
    def tags(self) -> int:
        return int(np.count_nonzero(self.classes))

    def of_nodes(self, trees: Treebank) -> np.ndarray:
        """Each node's label number, or -1. A name may be both a tag and a phrase."""
        numbered = list(enumerate(self.names))
        as_tag, as_phrase = (
            trees.labels.lookup({name: number for number, name in reversed(part)})
            for part in (numbered[: self.tags], numbered[self.tags :])
        )
        return np.where(trees.is_leaf, as_tag, as_phrase)

    def guess_language(self) -> str:
        shared = {k: len(v.intersection(self.names)) for k, v in _TYPICAL_TAGS.items()}
        best = max(shared, key=shared.__getitem__)
        return best if shared[best] >= _ENOUGH_TAGS else "other"


def tagged_words(corpus: Corpus) -> dict[str, Counter[str]]:
    """How often each tag has each word."""
    forms, tags = corpus["form"], corpus["xpos"]
    keys = tags.ids.astype(np.int64) * len(forms.values) + forms.ids
    keys, counts = np.unique(keys, return_counts=True)
    words: dict[str, Counter[str]] = defaultdict(Counter)
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        tag, form = divmod(key, len(forms.values))
        words[tags.values[tag]][forms.values[form]] = count
    return words


def _tag_classes(corpus: Corpus) -> dict[str, int]:
    classes = {}
    for tag, words in tagged_words(corpus).items():
        commonest = words.most_common(1)[0][0]
        is_open = list(words.values()).count(1) > _OPEN_SHARE * words.total()
        classes[tag] = mark_class(tag) or mark_class(commonest) or (OPEN if is_open else CLOSED)
    return classes


def unary_rules(trees: Treebank) -> Counter[tuple[str, str]]:
    """How often each phrase has each other phrase for its only child."""
    names = np.array(trees.labels.values, object)
    children = np.flatnonzero(is_only_child(trees) & ~trees.is_leaf & (trees.depths > 1))
    parents, only = names[trees.labels.ids[children - 1]], names[trees.labels.ids[children]]
    return Counter(zip(parents, only, strict=True))


def unary_order(phrases: list[str], rules: Counter[tuple[str, str]]) -> list[str]:
    """Honour the unary rules, most frequent first, except those that would close a cycle."""
    below: dict[str, set[str]] = {phrase: set() for phrase in phrases}
    for (parent, child), _ in rules.most_common():
        if parent != child and parent not in below[child]:
            for phrase in phrases:
                if phrase == parent or parent in below[phrase]:
                    below[phrase] |= {child} | below[child]
    graph = {phrase: sorted(below[phrase], key=phrases.index) for phrase in phrases}
    return [*TopologicalSorter(graph).static_order(), ROOT]
