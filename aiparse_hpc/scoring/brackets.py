"""Scoring brackets as Sekine and Collins's EVALB does.

Punctuation and the other deleted labels go first. Each test bracket then matches at most one gold
bracket with the same span and label. Over all sentences, F1 = 2 matched / (gold + test).
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress
from typing import NamedTuple

from aiparse_hpc.corpus.treebank import EMPTY_ELEMENT, TOP_LABELS

VALID, ERROR, SKIPPED = range(3)
_ANNOTATION = re.compile("[-=].*")
_QUOTES = ("'", '"', "/")

Bracket = tuple[int, int, str]


@dataclass
class Parameters:
    """What a `.prm` file sets."""

    most_errors: int = 10
    cutoff: int = 40
    labelled: bool = True
    deleted: set[str] = field(default_factory=set)
    uncounted: set[str] = field(default_factory=set)
    quote_labels: set[str] = field(default_factory=set)
    equal_labels: set[frozenset[str]] = field(default_factory=set)
    equal_words: set[frozenset[str]] = field(default_factory=set)
    # EVALB drops a sentence in which the parser mistook a word for punctuation, or the reverse.
    deletes_by_gold: bool = False
    # Whether a top label that wraps every tree is deleted, whatever its name.
    deletes_wrapper: bool = False

    @classmethod
    def standard(cls) -> "Parameters":
        """Collins's settings, for any top label, and with no sentence dropped."""
        return cls(
            deleted={*TOP_LABELS, EMPTY_ELEMENT, ",", ":", "``", "''", ".", "PU"},
            uncounted={EMPTY_ELEMENT},
            equal_labels={frozenset(["ADVP", "PRT"])},
            deletes_by_gold=True,
            deletes_wrapper=True,
        )


class Parse(NamedTuple):
    """One sentence. Its words are in the one spelling of `corpus.normal_forms`."""

    words: list[str]
    tags: list[str]
    brackets: list[Bracket]


class Comparison(NamedTuple):
    length: int
    status: int
    words: int = 0
    matched: int = 0
    gold: int = 0
    test: int = 0
    crossing: int = 0
    correct_tags: int = 0
    fault: str = ""


def compare(gold: Parse, test: Parse, rules: Parameters) -> Comparison:
    length = sum(tag not in rules.uncounted for tag in gold.tags)
    gold, test = as_scored(gold, test, rules)
    words = len(gold.words)
    if not test.words and not (rules.deletes_by_gold and length and not words):
        return Comparison(length, SKIPPED)
    if words != len(test.words):
        return Comparison(length, ERROR, fault=f"{len(test.words)} words against {words}")
    for ours, theirs in zip(gold.words, test.words, strict=True):
        if not _equal(ours, theirs, rules.equal_words):
            return Comparison(length, ERROR, fault=f"{theirs!r} against {ours!r}")
    pairs = zip(gold.tags, test.tags, strict=True)
    return Comparison(
        length=length,
        status=VALID,
        words=words,
        matched=len(matches(gold.brackets, test.brackets, rules)),
        gold=len(gold.brackets),
        test=len(test.brackets),
        crossing=_count_crossing(gold.brackets, test.brackets),
        correct_tags=sum(_equal(ours, theirs, rules.equal_labels) for ours, theirs in pairs),
    )


def as_scored(gold: Parse, test: Parse, rules: Parameters) -> tuple[Parse, Parse]:
    gold_kept, test_kept = _kept_words(gold, test, rules)
    return _reduced(gold, gold_kept, rules), _reduced(test, test_kept, rules)


def _equal(one: str, other: str, equal: set[frozenset[str]]) -> bool:
    return one == other or frozenset([one, other]) in equal


def _kept_words(gold: Parse, test: Parse, rules: Parameters) -> tuple[list[bool], list[bool]]:
    """Which words count in each tree. EVALB restores a quote if only one tree deletes it."""
    ours, theirs = ([tag not in rules.deleted for tag in parse.tags] for parse in (gold, test))
    spoken = [[n for n, t in enumerate(p.tags) if t != EMPTY_ELEMENT] for p in (gold, test)]
    if len(spoken[0]) == len(spoken[1]):
        lengths_differ = sum(ours) != sum(theirs)
        for g, t in zip(*spoken, strict=True):
            if rules.deletes_by_gold:
                theirs[t] = ours[g]
            elif lengths_differ and gold.words[g] in _QUOTES:  # noqa: SIM102
                if {gold.tags[g], test.tags[t]} <= rules.quote_labels:
                    ours[g] = theirs[t] = ours[g] or theirs[t]
    return ours, theirs


def _reduced(parse: Parse, keep: list[bool], rules: Parameters) -> Parse:
    """Without the words that are not kept, and without empty brackets and deleted labels."""
    before = [0, *accumulate(keep)]
    deleted = rules.deleted.union(*(pair for pair in rules.equal_labels if pair & rules.deleted))
    brackets = [
        (before[start], before[end], bare)
        for start, end, label in parse.brackets
        if before[start] < before[end] and (bare := _ANNOTATION.sub("", label)) not in deleted
    ]
    words, tags = list(compress(parse.words, keep)), list(compress(parse.tags, keep))
    return Parse(words=words, tags=tags, brackets=brackets)


def matches(gold: list[Bracket], test: list[Bracket], rules: Parameters) -> dict[int, int]:
    """The number of the test bracket that each gold one matches, if any does."""
    unmatched: dict[tuple[int, int], list[int]] = {}
    for number, (start, end, _) in enumerate(test):
        unmatched.setdefault((start, end), []).append(number)
    matched = {}
    for number, (start, end, label) in enumerate(gold):
        for other in (others := unmatched.get((start, end), [])):
            if not rules.labelled or _equal(label, test[other][2], rules.equal_labels):
                others.remove(other)
                matched[number] = other
                break
    return matched


def _count_crossing(gold: list[Bracket], test: list[Bracket]) -> int:
    spans = {bracket[:2] for bracket in gold}
    return sum(
        (start, end) not in spans
        and any(a < start < b < end or start < a < end < b for a, b in spans)
        for start, end, _ in test
    )


def percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0


def f1_of(comparison: Comparison) -> float:
    """That of one sentence. Where neither tree has a bracket, they agree."""
    brackets = comparison.gold + comparison.test
    return 2 * comparison.matched / brackets if brackets else comparison.status == VALID


def totals(comparisons: Sequence[Comparison]) -> Counter[str]:
    """A sentence that is not valid has no counts, and so adds nothing."""
    names = ("words", "matched", "gold", "test", "crossing", "correct_tags")
    return Counter({name: sum(getattr(c, name) for c in comparisons) for name in names})


def bracket_scores(comparisons: Sequence[Comparison]) -> dict[str, float]:
    valid = [comparison for comparison in comparisons if comparison.status == VALID]
    sums = totals(valid)
    return {
        "sentences": len(comparisons),
        "errors": sum(c.status == ERROR for c in comparisons),
        "skipped": sum(c.status == SKIPPED for c in comparisons),
        "valid": len(valid),
        "recall": percent(sums["matched"], sums["gold"]),
        "precision": percent(sums["matched"], sums["test"]),
        "f1": percent(2 * sums["matched"], sums["gold"] + sums["test"]),
        "exact_match": percent(sum(c.matched == c.gold == c.test for c in valid), len(valid)),
        "mean_crossing": sums["crossing"] / max(len(valid), 1),
        "no_crossing": percent(sum(c.crossing == 0 for c in valid), len(valid)),
        "two_crossing": percent(sum(c.crossing <= 2 for c in valid), len(valid)),
        "tag_accuracy": percent(sums["correct_tags"], sums["words"]),
    }
