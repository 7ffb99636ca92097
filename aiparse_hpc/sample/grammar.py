"""A toy grammar of English with agreement, ambiguous words and attachments that words decide."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field


def _words(text: str) -> list[str]:
    return text.split(" ")


_PEOPLE = _words("farmer pilot student baker guard judge sailor doctor cook painter clerk miner")
_THINGS = _words("boat letter garden report map wall plan basket engine ticket lamp bridge paint")
_PLACES = _words("market harbour village station forest kitchen valley museum")
_NAMES = _words("Aldmere Brenford Corwick Dunholt Elsby Farrowdale Glenmoor Hathwick")
_TRANSITIVE = _words("paint guard report plan map visit repair open follow clean order check")
_INTRANSITIVE = _words("wait walk work shout return travel cook")
_SAYING = _words("claim report explain insist")
_ADJECTIVES = _words("old small quiet bright heavy clean narrow open careful famous well-known")
_ADVERBS = _words("slowly often quietly rarely happily soon")
_NUMBERS = _words("two three 12 40 365")
_PRONOUNS = {"she": False, "he": False, "they": True, "we": True}  # Whether plural.
_UPOS = {
    **dict.fromkeys(["NN", "NNS"], "NOUN"),
    **dict.fromkeys(["VB", "VBD", "VBP", "VBZ"], "VERB"),
    **dict.fromkeys([".", ","], "PUNCT"),
    **{"NNP": "PROPN", "PRP": "PRON", "DT": "DET", "JJ": "ADJ", "RB": "ADV", "IN": "ADP"},
    **{"CD": "NUM", "CC": "CCONJ", "MD": "AUX"},
}


@dataclass
class Node:
    """A phrase with children, one of which has no relation and is the head; or a word."""

    label: str
    children: list["Node"] = field(default_factory=list)
    relation: str = ""
    form: str = ""
    lemma: str = ""

    @property
    def upos(self) -> str:
        return "SCONJ" if self.relation == "mark" else _UPOS[self.label]

    def words(self) -> list["Node"]:
        return [word for child in self.children for word in child.words()] or [self]

    def head(self) -> "Node":
        return next((child.head() for child in self.children if not child.relation), self)

    def serving_as(self, relation: str) -> "Node":
        self.relation = relation
        return self


def _word(tag: str, lemma: str, relation: str = "", ending: str = "") -> Node:
    doubled = lemma[-1] if ending == "ed" and lemma in ("plan", "map", "travel") else ""
    return Node(tag, relation=relation, form=lemma + doubled + ending, lemma=lemma)


class Grammar:
    def __init__(self, seed: int) -> None:
        # Only random() is promised to give the same numbers in every version of Python.
        self._random = random.Random(seed).random

    def _chance(self, probability: float) -> bool:
        return self._random() < probability

    def _pick(self, words: Sequence[str]) -> str:
        """Earlier words are more frequent."""
        draw = self._random()
        return words[int(len(words) * draw * draw)]

    def sentence(self) -> Node:
        clause = self._clause(depth=0)
        if self._chance(0.15):
            clause.children[:0] = [self._place(1), _word(",", ",", "punct")]
        clause.children.append(_word(".", ".", "punct"))
        first = clause.words()[0]
        first.form = first.form[0].upper() + first.form[1:]
        return clause

    def _clause(self, depth: int) -> Node:
        if self._chance(0.25):
            pronoun = self._pick(list(_PRONOUNS))
            subject, plural = Node("NP", [_word("PRP", pronoun)]), _PRONOUNS[pronoun]
        else:
            plural = self._chance(0.4)
            subject = self._noun_phrase(_PEOPLE, plural, depth)
        adverb = [self._adverb()] if self._chance(0.15) else []
        return Node("S", [subject.serving_as("nsubj"), *adverb, self._predicate(plural, depth)])

    def _adverb(self) -> Node:
        return Node("ADVP", [_word("RB", self._pick(_ADVERBS))], "advmod")

    def _predicate(self, plural: bool, depth: int) -> Node:
        if self._chance(0.2):
            modal = _word("MD", self._pick(["will", "can", "must"]), "aux")
            return Node("VP", [modal, self._verb_phrase("VB", "", depth)])
        tense = ("VBD", "ed") if self._chance(0.5) else ("VBP", "") if plural else ("VBZ", "s")
        phrase = self._verb_phrase(*tense, depth)
        if self._chance(0.12):
            second = self._verb_phrase(*tense, depth + 1).serving_as("conj")
            return Node("VP", [phrase, _word("CC", self._pick(["and", "but"]), "cc"), second])
        return phrase

    def _verb_phrase(self, tag: str, ending: str, depth: int) -> Node:
        if depth < 2 and self._chance(0.12):
            verb = _word(tag, self._pick(_SAYING), ending=ending)
            clause = [_word("IN", "that", "mark"), self._clause(depth + 1)]
            return Node("VP", [verb, Node("SBAR", clause, "ccomp")])
        transitive = self._chance(0.7)
        parts = [_word(tag, self._pick(_TRANSITIVE if transitive else _INTRANSITIVE), "", ending)]
        if transitive:
            parts.append(self._noun_phrase(_THINGS, self._chance(0.35), depth).serving_as("obj"))
        if self._chance(0.35):
            parts.append(self._place(depth + 1))
        if self._chance(0.12):
            parts.append(self._adverb())
        return Node("VP", parts)

    def _place(self, depth: int) -> Node:
        return self._prepositional(["in", "near", "at", "behind"], "obl", depth)

    def _prepositional(self, prepositions: list[str], relation: str, depth: int) -> Node:
        preposition = _word("IN", self._pick(prepositions), "case")
        if self._chance(0.3):
            return Node(
                "PP", [preposition, Node("NP", [_word("NNP", self._pick(_NAMES))])], relation
            )
        return Node("PP", [preposition, self._noun_phrase(_PLACES, False, depth)], relation)

    def _noun_phrase(self, nouns: list[str], plural: bool, depth: int) -> Node:
        if plural and self._chance(0.3):
            parts = [_word("CD", self._pick(_NUMBERS), "nummod")]
        else:
            determiners = ["the", "some", "those"] if plural else ["the", "that", "every", "this"]
            parts = [_word("DT", self._pick(determiners), "det")]
        while len(parts) < 3 and self._chance(0.3):
            parts.append(_word("JJ", self._pick(_ADJECTIVES), "amod"))
        noun = self._pick(nouns)
        phrase = Node("NP", [*parts, _word("NNS", noun, "", "s") if plural else _word("NN", noun)])
        if depth < 2 and self._chance(0.18):
            return Node("NP", [phrase, self._prepositional(["of", "from"], "nmod", depth + 1)])
        return phrase
