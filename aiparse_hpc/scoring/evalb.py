"""EVALB's files: parameters and trees in, and its report out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.formats.brackets import BracketSource, parse_brackets
from aiparse_hpc.corpus.formats.lines import Block, read_whole
from aiparse_hpc.corpus.normal_forms import normalised
from aiparse_hpc.corpus.rooting import wrapper_of_all
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.errors import InputError
from aiparse_hpc.scoring.brackets import (
    ERROR,
    VALID,
    Comparison,
    Parameters,
    Parse,
    as_scored,
    bracket_scores,
    compare,
    f1_of,
    matches,
    percent,
    totals,
)
from aiparse_hpc.scoring.findings import LENGTHS, Analysis, Findings, binned
from aiparse_hpc.scoring.ratios import Ratio

# An entry of an n-best list opens with its score and a tab.
_SCORE = re.compile(r"^[-+]?(?:[0-9.]+(?:e[-+]?[0-9]+)?|inf|nan)[\t ]+(?=\()", re.MULTILINE)
# Where each bin of brackets' widths starts.
_WIDTHS = (1, 2, 3, 7, 16)
_NUMBERS = {"MAX_ERROR": "most_errors", "CUTOFF_LEN": "cutoff", "LABELED": "labelled"}
_LABELS = {
    "DELETE_LABEL": "deleted",
    "DELETE_LABEL_FOR_LENGTH": "uncounted",
    "QUOTE_LABEL": "quote_labels",
}
_PAIRS = {"EQ_LABEL": "equal_labels", "EQ_WORD": "equal_words"}
_HEADING = """\
  Sent.                        Matched  Bracket   Cross        Correct Tag
 ID  Len.  Stat. Recal  Prec.  Bracket gold test Bracket Words  Tags Accracy"""
_BRACKET_TOTALS = "{recall:22.2f} {precision:6.2f} {matched:6} {gold:5} {test:5}  {crossing:5}"
_WORD_TOTALS = "  {words:5} {correct_tags:5}   {tag_accuracy:6.2f}"
_SUMMARY = {
    "sentences": "Number of sentence",
    "errors": "Number of Error sentence",
    "skipped": "Number of Skip  sentence",
    "valid": "Number of Valid sentence",
    "recall": "Bracketing Recall",
    "precision": "Bracketing Precision",
    "f1": "Bracketing FMeasure",
    "exact_match": "Complete match",
    "mean_crossing": "Average crossing",
    "no_crossing": "No crossing",
    "two_crossing": "2 or less crossing",
    "tag_accuracy": "Tagging accuracy",
}


def read_parameters(path: Path, encoding: str) -> Parameters:
    rules, file = Parameters(), read_whole(path, encoding)
    for index, line in enumerate(file.lines):
        key, *values = line.split() or ["#"]
        if key in _NUMBERS and values and values[0].isdecimal():
            setattr(rules, _NUMBERS[key], int(values[0]))
        elif key in _LABELS and len(values) <= 1:
            getattr(rules, _LABELS[key]).add("".join(values))
        elif key in _PAIRS and len(values) == 2:
            getattr(rules, _PAIRS[key]).add(frozenset(values))
        elif key != "DEBUG" and key[0] != "#":
            raise InputError(f"{file.where(index)}: EVALB has no parameter {line.strip()[:60]!r}")
    return rules


@dataclass(frozen=True)
class BracketFindings(Findings):
    comparisons: list[Comparison]
    cutoff: int
    faults: list[str]
    # That of the best tree in each n-best list, if the file has such lists.
    oracle: list[Comparison]
    breakdowns: Analysis

    def _short(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if comparison.length <= self.cutoff]

    def scores(self) -> dict[str, float]:
        short = bracket_scores(self._short())["f1"]
        scores = bracket_scores(self.comparisons) | {f"f1_up_to_{self.cutoff}": short}
        return scores | ({"oracle_f1": bracket_scores(self.oracle)["f1"]} if self.oracle else {})

    def ratios(self) -> dict[str, Ratio]:
        def counts(comparisons: list[Comparison], *names: str) -> np.ndarray:
            # A gold tree without words may or may not have a line in an output.
            return np.array([[getattr(c, name) for c in comparisons if c.length] for name in names])

        def f1(comparisons: list[Comparison], longest: float = np.inf) -> Ratio:
            matched, gold, test, length = counts(comparisons, "matched", "gold", "test", "length")
            return Ratio(2 * matched * (length <= longest), (gold + test) * (length <= longest))

        matched, gold, test, status = counts(self.comparisons, "matched", "gold", "test", "status")
        is_valid = status == VALID
        return {
            "recall": Ratio(matched, gold),
            "precision": Ratio(matched, test),
            "f1": f1(self.comparisons),
            "exact_match": Ratio(is_valid & (matched == gold) & (matched == test), is_valid),
            "tag_accuracy": Ratio(*counts(self.comparisons, "correct_tags", "words")),
            f"f1_up_to_{self.cutoff}": f1(self.comparisons, self.cutoff),
        } | ({"oracle_f1": f1(self.oracle)} if self.oracle else {})

    def analysis(self) -> Analysis:
        return self.breakdowns

    def report(self) -> str:
        """What EVALB's program prints on standard output."""
        rows = [
            f"{number:4}  {c.length:3}    {c.status}  {percent(c.matched, c.gold):6.2f} "
            f"{percent(c.matched, c.test):6.2f}   {c.matched:3}    {c.gold:3}  {c.test:3}    "
            f"{c.crossing:3}   {c.words:4}  {c.correct_tags:4}   "
            f"{percent(c.correct_tags, c.words):6.2f}"
            for number, c in enumerate(self.comparisons, 1)
        ]
        sums = {**totals(self.comparisons), **bracket_scores(self.comparisons)}
        # EVALB leaves out the totals of brackets if either file has none.
        layout = _BRACKET_TOTALS * bool(sums["gold"] and sums["test"]) + _WORD_TOTALS
        total = layout.format(**sums)
        lines = [_HEADING, "=" * 76, *rows, "=" * 76, total, "=== Summary ==="]
        for title, part in (("All", self.comparisons), (f"len<={self.cutoff}", self._short())):
            lines.append(f"\n-- {title} --")
            lines += [
                f"{_SUMMARY[name]:<26}= {value:{'6' if isinstance(value, int) else '6.2f'}}"
                for name, value in bracket_scores(part).items()
                if name in _SUMMARY
            ]
        return "\n".join(lines)


def evaluate_brackets(
    gold: Sequence[Block],
    test: Sequence[Block],
    names: Sequence[Path | str],
    rules: Parameters,
    aspects: Collection[str] = (),
) -> BracketFindings:
    is_nbest = bool(test and _SCORE.match(test[0].text.lstrip()))
    if is_nbest:
        test = [replace(block, text=_SCORE.sub("", block.text)) for block in test]
    sources = [parse_brackets([blocks]) for blocks in (gold, test)]
    if is_nbest:
        # A list's trees stand on consecutive lines.
        lists = np.flatnonzero(np.diff(sources[1].lines, prepend=-1, append=np.inf) > 1)
        starts = [np.arange(len(sources[0].trees) + 1), lists]
    else:
        starts = _align(sources[0], sources[1], last_line=sum(len(block.lines) for block in test))
    if len(starts[0]) != len(starts[1]):
        # A gold tree of nothing but empty elements gave the parser no sentence.
        sources[0] = sources[0].without_empty_elements()
        starts[0] = np.arange(len(sources[0].trees) + 1)
    if len(starts[0]) != len(starts[1]) or not len(sources[0].trees):
        tested = f"{len(starts[1]) - 1:,} lists" if is_nbest else f"{len(sources[1].trees):,} trees"
        raise InputError(
            f"{names[0]} has {len(sources[0].trees):,} trees and {names[1]} has {tested}"
        )
    if rules.deletes_wrapper:
        rules = replace(rules, deleted=rules.deleted | _wrappers(*(s.trees for s in sources)))
    truth, oracle = _parses(sources[0], starts[0]), []
    if is_nbest:
        entries = _parses(sources[1], np.arange(starts[1][-1] + 1))
        parses = [entries[start] for start in starts[1][:-1]]
        for ours, (start, stop) in zip(truth, pairwise(starts[1]), strict=True):
            oracle.append(
                max((compare(ours, one, rules) for one in entries[start:stop]), key=f1_of)
            )
    else:
        parses = _parses(sources[1], starts[1])
    pairs = list(zip(truth, parses, strict=True))
    comparisons = [compare(ours, theirs, rules) for ours, theirs in pairs]
    faults = [
        f"{sources[1].where(starts[1][n])}: {c.fault} in {sources[0].where(starts[0][n])}"
        for n, c in enumerate(comparisons)
        if c.status == ERROR
    ]
    if len(faults) > rules.most_errors:
        raise InputError(*faults)
    analysis = Analysis()
    for pair, comparison in zip(pairs, comparisons, strict=True):
        if aspects and comparison.status == VALID:
            _analyse(analysis, aspects, *as_scored(*pair, rules), comparison.length, rules)
    return BracketFindings(comparisons, rules.cutoff, faults, oracle, analysis)


def _analyse(
    analysis: Analysis,
    aspects: Collection[str],
    gold: Parse,
    test: Parse,
    length: int,
    rules: Parameters,
) -> None:
    """For brackets, a relation is a label, and a distance is the number of words covered."""
    matched = matches(gold.brackets, test.brackets, rules)
    found, right = np.array([*matched], int), np.array([*matched.values()], int)

    def groups(aspect: str, parse: Parse) -> Column:
        if aspect == "relation":
            return Column.of(label for _, _, label in parse.brackets)
        if aspect == "length":
            return binned(np.full(len(parse.brackets), length), LENGTHS)
        return binned(np.array([end - start for start, end, _ in parse.brackets]), _WIDTHS)

    for aspect in {*aspects} - {"tag"}:
        analysis.breakdown("f1", aspect).add(
            groups(aspect, gold), found, groups(aspect, test), right
        )
    if "relation" in aspects:
        missed = [bracket for n, bracket in enumerate(gold.brackets) if n not in matched]
        added = [bracket for n, bracket in enumerate(test.brackets) if n not in right]
        spans = matches(missed, added, replace(rules, labelled=False))
        analysis.confuse(
            "label", [missed[n][2] for n in spans], [added[n][2] for n in spans.values()]
        )
    if "tag" in aspects:
        same = np.flatnonzero(
            [ours == theirs for ours, theirs in zip(gold.tags, test.tags, strict=True)]
        )
        analysis.breakdown("tags", "tag").add(
            Column.of(gold.tags), same, Column.of(test.tags), same
        )
        analysis.confuse("tag", gold.tags, test.tags)


def _wrappers(gold: Treebank, test: Treebank) -> set[str]:
    """The test file's wrapper is deleted too, unless the gold trees have it as a phrase."""
    gold, test = gold.without_annotations(), test.without_annotations()
    wrappers = {wrapper_of_all(gold)} | {wrapper_of_all(test)}.difference(gold.labels.values)
    return {label for label in wrappers if label}


def _align(gold: BracketSource, test: BracketSource, last_line: int) -> list[np.ndarray]:
    """Where each sentence starts among the trees, in both files.

    Where the files have their trees on the same lines, lines pair up, as in EVALB: an empty one is
    a sentence that the parser skipped, and one may hold several trees. Otherwise trees pair up.
    """
    has_all_lines = 0 < gold.lines.max(initial=0) <= last_line
    if has_all_lines and np.isin(test.lines, gold.lines).all():
        lines = np.append(np.unique(gold.lines), last_line + 1)
        return [np.searchsorted(source.lines, lines) for source in (gold, test)]
    return [np.arange(len(source.trees) + 1) for source in (gold, test)]


def _parses(source: BracketSource, starts: np.ndarray) -> list[Parse]:
    trees = source.trees
    labels, before, bounds = trees.labels.tokens(), trees.words_before, trees.offsets[starts]
    words, tags = normalised(trees.forms).tokens().tolist(), labels[trees.is_leaf].tolist()
    phrases = np.flatnonzero(~trees.is_leaf)
    cuts = np.searchsorted(phrases, bounds)
    origins = np.repeat(before[bounds[:-1]], np.diff(cuts))
    spans = ((before[nodes] - origins).tolist() for nodes in (phrases, trees.stops[phrases]))
    brackets = list(zip(*spans, labels[phrases].tolist(), strict=True))
    ranges = zip(pairwise(before[bounds].tolist()), pairwise(cuts.tolist()), strict=True)
    return [
        Parse(words=words[a:b], tags=tags[a:b], brackets=brackets[c:d]) for (a, b), (c, d) in ranges
    ]
