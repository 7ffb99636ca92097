"""The words of multiword tokens: a rule rewrites the token's front, and another its back.

The stem between them is copied, so the rules apply to tokens that training never saw. Latin has
the back rule `que` to `|que`, German `m` to `|dem`, and French the front rule `au` to `à|le`, which
leaves no stem. Every pair of rules that fits a token is a candidate.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.models.segmenter.choices import Candidates, combined
from aiparse_hpc.models.segmenter.lexicon import Index, Lexicon
from aiparse_hpc.models.segmenter.sentences import Tokens
from aiparse_hpc.models.segmenter.symbols import folded, hashes_of, powers, symbols_of

# Offsets count tokens. The host is the word that holds the stem.
TEMPLATES = """
rules front back front&host_tag back&host_tag rules&host_tag rules&host rules&word
usual&split usual&split&frequency rules&tag host_tag&frequency&usual host_frequency&frequency
host_frequency&sides host_frequency&host_capital&capitalised rules&host_frequency&frequency
stem_tag&host_tag&back front&stem_length back&stem_length sides&stem_length&host_frequency
front&stem_head1 front&stem_head2 front&stem_head3 front&stem_tail1 front&stem_tail2
front&stem_head1&stem_length front&stem_head1&stem_tail1&stem_length front&stem_head1&stem_tail2
back&stem_tail1 back&stem_tail2 back&stem_tail3 back&stem_head1 rules&shape
sides&host_tag&tag-1 sides&host_tag&tag+1 front&inner_front&host_tag back&inner_back&host_tag
rules&word-1 rules&word+1 rules&tag-1 rules&tag+1 rules&host_tag&tag+1 rules&host_tag&tag-1
front&head1+1 front&head2+1 front&head1-1 front&head2-1 front&tail2-1 front&host_tag&head1+1
back&head1+1 back&tail2+1 back&tail2-1 rules&shape+1 rules&shape-1 rules&word&tag+1 rules&word&tag-1
"""
_BETWEEN_WORDS = "\t"


class Rule(NamedTuple):
    """What one end of a token is, in small letters, and what it becomes, with tabs after words."""

    old: str = ""
    new: str = ""


Analysis = tuple[Rule, Rule]


def analyses_of(splits: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], Analysis]:
    """For each token and its words, the rules that the most other tokens could use too."""
    options = {split: _options(split[0], split[1:]) for split in splits}
    counts = Counter(
        side for found in options.values() for side in {s for o in found for s in enumerate(o)}
    )

    def rank(option: Analysis) -> tuple[int, int]:
        rarest = min((counts[side] for side in enumerate(option) if side[1].old), default=0)
        return rarest, -sum(len(rule.old) for rule in option)

    return {split: max(found, key=rank) for split, found in options.items()}


def _options(token: str, words: Sequence[str]) -> list[Analysis]:
    """One analysis for each word as the host. The stem is what it shares with the token."""
    old, parts, options = symbols_of(token), list(map(symbols_of, words)), []
    for host, part in enumerate(parts):
        matcher = SequenceMatcher(None, old, part, autojunk=False)
        # The words before the host, and those after it, each account for a symbol at least.
        low, high = int(host > 0), len(old) - (host < len(parts) - 1)
        start, inside, size = matcher.find_longest_match(low, max(low, high))
        # So does whatever the host gains, or its rule would fit every token.
        if size and not start and inside:
            start, inside, size = 1, inside + 1, size - 1
        size -= bool(size) and start + size == len(old) and inside + size < len(part)
        if size:
            front = _BETWEEN_WORDS.join([*words[:host], "".join(part[:inside])])
            back = _BETWEEN_WORDS.join(["".join(part[inside + size :]), *words[host + 1 :]])
            ends = "".join(old[:start]), "".join(old[start + size :])
            options.append((Rule(ends[0], front), Rule(ends[1], back)))
    return options or [(Rule(token, _BETWEEN_WORDS.join(words)), Rule())]


def host_of(token: str, front: Rule, back: Rule) -> str:
    """As the lexicon knows it: without the marks that some treebanks put where a word was cut."""
    stem = token[len(front.old) : len(token) - len(back.old)]
    return stem + _gain(back)


def _gain(back: Rule) -> str:
    return "".join(filter(str.isalpha, back.new.partition(_BETWEEN_WORDS)[0]))


class Side:
    """The rules for one end of a token. Rule 0 leaves it as it is."""

    def __init__(self, rules: np.ndarray, is_front: bool) -> None:
        self.rules, self._is_front = list(map(Rule._make, rules.tolist())), is_front
        keys, self.lengths = hashes_of([rule.old for rule in self.rules])
        self.splits = np.array([_BETWEEN_WORDS in rule.new for rule in self.rules])
        self._index = Index(keys)

    def matches(self, tokens: Tokens, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Offsets by chosen token into an array of the rules that fit it."""
        starts, stops = tokens.starts[chosen], tokens.stops[chosen]
        owners, rules = [np.arange(len(chosen))], [np.zeros(len(chosen), np.int64)]
        for length in np.unique(self.lengths[self.lengths > 0]).tolist():
            long = np.flatnonzero(stops - starts >= length)
            firsts = starts[long] if self._is_front else stops[long] - length
            found, numbers = self._index.matches(tokens.symbols.hash(firsts, firsts + length))
            owners.append(long[found])
            rules.append(numbers)
        owner = np.concatenate(owners)
        return offsets_of(np.bincount(owner)), np.concatenate(rules)[np.argsort(owner, stable=True)]


class Splits(NamedTuple):
    """Each candidate's token and rules."""

    tokens: np.ndarray
    fronts: np.ndarray
    backs: np.ndarray


class Rules:
    def __init__(self, fronts: np.ndarray, backs: np.ndarray) -> None:
        self.fronts, self.backs = Side(fronts, is_front=True), Side(backs, is_front=False)
        self._gains = hashes_of(list(map(_gain, self.backs.rules)))[0]

    def fitting(self, tokens: Tokens) -> Splits:
        tried = np.flatnonzero(~tokens.lexicon.is_whole[tokens.entries])
        _, firsts, types = np.unique(tokens.keys[tried], return_index=True, return_inverse=True)
        chosen = tried[firsts]
        front_offsets, fronts = self.fronts.matches(tokens, chosen)
        back_offsets, backs = self.backs.matches(tokens, chosen)
        owners = np.repeat(np.arange(len(chosen)), np.diff(front_offsets))
        items, counts = spans(back_offsets, owners)
        owners, fronts, backs = np.repeat(owners, counts), np.repeat(fronts, counts), backs[items]
        used = self.fronts.lengths[fronts] + self.backs.lengths[backs]
        fits = used <= (tokens.stops - tokens.starts)[chosen][owners]
        kept = np.flatnonzero(fits & (self.fronts.splits[fronts] | self.backs.splits[backs]))
        items, counts = spans(offsets_of(np.bincount(owners[kept], minlength=len(chosen))), types)
        return Splits(np.repeat(tried, counts), fronts[kept][items], backs[kept][items])

    def candidates(self, tokens: Tokens, splits: Splits, lexicon: Lexicon) -> Candidates:
        token, fronts, backs = splits
        hashed, entries = tokens.symbols.hash, tokens.entries[token]
        starts = tokens.starts[token] + self.fronts.lengths[fronts]
        stops = tokens.stops[token] - self.backs.lengths[backs]
        stems, lengths = hashed(starts, stops), stops - starts
        hosts = lexicon(stems + powers(lengths.max(initial=0) + 1)[lengths] * self._gains[backs])
        own = {
            "front": fronts,
            "back": backs,
            "rules": combined(fronts, backs),
            "sides": 2 * (fronts > 0) + (backs > 0),
            "usual": combined(lexicon.fronts[entries] == fronts, lexicon.backs[entries] == backs),
            "split": lexicon.split[entries],
            "frequency": lexicon.frequency[entries],
            "host": lexicon.keys[hosts],
            "host_tag": lexicon.tags[hosts],
            "host_frequency": lexicon.frequency[hosts],
            "host_capital": lexicon.capital[hosts],
            "stem_tag": lexicon.tags[lexicon(stems)],
            "stem_length": np.minimum(lengths, 7),
            # Whether the stem would still be a word without one more symbol.
            "inner_front": lexicon(hashed(np.minimum(starts + 1, stops), stops)) >= 0,
            "inner_back": lexicon(hashed(starts, np.maximum(stops - 1, starts))) >= 0,
        }
        for size in (1, 2, 3):
            own[f"stem_head{size}"] = hashed(starts, np.minimum(starts + size, stops))
            own[f"stem_tail{size}"] = hashed(np.maximum(stops - size, starts), stops)
        near = tokens.near(token)
        return Candidates(
            tokens.starts[token], lambda name, at: own[name] if name in own else near(name, at)
        )

    def words(self, form: str, front: int, back: int) -> list[str]:
        """The words take their capitals from the token."""
        symbols = symbols_of(form)
        stem = symbols[self.fronts.lengths[front] : len(symbols) - self.backs.lengths[back]]
        text = "".join([self.fronts.rules[front].new, *stem, self.backs.rules[back].new])
        if form.isupper() and len(symbols) > 1:
            text = text.upper()
        elif form[0].isupper():
            text = text[:1].upper() + text[1:]
        words = list(filter(None, text.split(_BETWEEN_WORDS)))
        if len(whole := "".join(words)) == len(form) and folded(whole) == folded(form):
            return [form[a:b] for a, b in pairwise(accumulate(map(len, words), initial=0))]
        return words
