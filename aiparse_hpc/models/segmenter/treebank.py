"""A treebank as the segmenter learns from it: running text, and counts of what is in it."""

import functools
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.normal_forms import normalised
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.corpus.spacing import Layout, Surface, laid_out
from aiparse_hpc.features.word_lists import as_lines, words_in
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.segmenter.knowledge import FINITE, has_spaces
from aiparse_hpc.models.segmenter.lexicon import CAPITAL, COUNTS, FIRST, LAST, PART, TOKEN
from aiparse_hpc.models.segmenter.symbols import folded
from aiparse_hpc.models.segmenter.words import Rule, analyses_of, host_of

T = TypeVar("T")

EMPTY_LINE = "\n\n"
# Where a treebank marks no paragraphs, they have so many sentences on average.
_PARAGRAPH_SENTENCES = 16


class Text(NamedTuple):
    """Some sentences of a treebank as running text, and the numbers of their tokens there."""

    layout: Layout
    tokens: np.ndarray
    # The offsets of the sentences in `tokens`.
    sentences: np.ndarray


class Treebank:
    """The surface tokens of a corpus, each with what follows it in running text."""

    def __init__(self, corpus: Corpus, seed: int, run_on: float = 0.0) -> None:
        """The share `run_on` of the paragraphs that the treebank marks run on into the next."""
        self.surface = surface = Surface.of(corpus)
        self.forms = normalised(Column.of(surface.forms.tolist()))
        self.after = strings(["", " "])[(surface.spaces_after != "").astype(int)]
        self.spaces = np.bincount(self.after == " ", minlength=2)
        random, lasts = np.random.default_rng([seed, 3]), surface.sentences[1:] - 1
        if not has_spaces(self.spaces):
            # Writers differ in whether a space follows the full stop, so both must be learnt.
            is_stop = np.array([not form[-1].isalnum() for form in self.forms.values])
            stops = lasts[is_stop[self.forms.ids[lasts]]]
            self.after[stops] = strings(["", " "])[random.integers(2, size=len(stops))]
        ends = surface.opens_paragraph[1:]
        if 0.5 / _PARAGRAPH_SENTENCES < np.mean(ends.tolist() or 0) < 0.5:
            ends = ends & (random.random(len(ends)) >= run_on)
        else:
            ends = random.random(len(ends)) < 1 / _PARAGRAPH_SENTENCES
        self.after[lasts[:-1][ends]] = EMPTY_LINE

    def text(self, sentences: np.ndarray, forms: Column | None = None) -> Text:
        tokens, lengths = spans(self.surface.sentences, sentences)
        after, offsets = self.after[tokens], offsets_of(lengths)
        after[offsets[1:-1][np.diff(sentences) != 1] - 1] = EMPTY_LINE
        forms = forms or self.forms
        written = strings(forms.values)[forms.ids[tokens]]
        return Text(laid_out(np.full(len(tokens), "", object), written, after), tokens, offsets)

    def splits(self) -> dict[int, tuple[str, ...]]:
        """Each multiword token's form and words, in small letters."""
        forms, bounds = self.forms.mapped(_lowered).tokens(), self.surface.words
        words = normalised(self.surface.corpus["form"]).mapped(_lowered).tokens()
        multiword = np.flatnonzero(np.diff(bounds) > 1).tolist()
        return {t: (forms[t], *words[bounds[t] : bounds[t + 1]]) for t in multiword}


class Inventory:
    """The lexicon and the rules of a treebank. Those of an `old` model keep their numbers."""

    def __init__(self, treebank: Treebank, old: Arrays) -> None:
        self._old, bounds = old, treebank.surface.words
        self._tags = _numbered(old.get("lexicon/tags", ()))
        self._fronts, self._backs = (
            _numbered(map(Rule._make, old.get(f"rules/{side}", [Rule()])))
            for side in ("fronts", "backs")
        )
        analyses = old.get("lexicon/analyses", np.zeros(0)).tolist()
        known = words_in(old.get("lexicon/forms", ())), analyses
        self._rows = _numbered((form, *analysis) for form, analysis in zip(*known, strict=True))

        word_tags = _tags_of(treebank.surface.corpus)
        tags, splits = word_tags[bounds[:-1]], treebank.splits()
        analyses = analyses_of(dict.fromkeys(splits.values()))
        # The rules of each token, and the token and the row of each host.
        self.rules = np.zeros((2, len(tags)), np.int64)
        hosts = []
        for token, split in splits.items():
            (front, back), own = analyses[split], word_tags[bounds[token] : bounds[token + 1]]
            self.rules[:, token] = _number(self._fronts, front), _number(self._backs, back)
            tags[token] = f"{own[0]}+" + FINITE * any(tag.endswith(FINITE) for tag in own)
            if host := host_of(split[0], front, back):
                tag = own[min(front.new.count("\t"), len(own) - 1)]
                hosts.append((token, self._row(host, tag, 0, 0)))
        self._hosts = np.array(hosts, np.int64).reshape(-1, 2).T
        forms = treebank.forms.mapped(_lowered).tokens()
        rows = map(functools.cache(self._row), forms, tags, *self.rules.tolist())
        self._token_rows = np.fromiter(rows, np.int64)

        self._marks = np.zeros((COUNTS, len(tags)), bool)
        self._marks[TOKEN] = True
        self._marks[FIRST, treebank.surface.sentences[:-1]] = True
        self._marks[LAST, treebank.surface.sentences[1:] - 1] = True
        is_capital = np.array([form[0].isupper() for form in treebank.forms.values])
        self._marks[CAPITAL] = is_capital[treebank.forms.ids] & ~self._marks[FIRST]

    def _row(self, form: str, tag: str, front: int, back: int) -> int:
        return _number(self._rows, (form, _number(self._tags, tag), front, back))

    def counts(self, is_counted: np.ndarray) -> np.ndarray:
        """The lexicon's counts in some of the treebank's tokens."""
        rows = [self._token_rows[marks & is_counted] for marks in self._marks]
        rows[PART] = self._hosts[1, is_counted[self._hosts[0]]]
        return np.stack([np.bincount(some, minlength=len(self._rows)) for some in rows], axis=1)

    def arrays(self) -> Arrays:
        counts = self.counts(np.ones(len(self._token_rows), bool)).astype(np.int32)
        if self._old:
            counts[: len(self._old["lexicon/counts"])] += self._old["lexicon/counts"]
        return {
            "lexicon/forms": as_lines(row[0] for row in self._rows),
            "lexicon/analyses": np.array([row[1:] for row in self._rows], np.int32),
            "lexicon/counts": counts,
            "lexicon/tags": strings(self._tags),
            "rules/fronts": np.array(list(self._fronts), object),
            "rules/backs": np.array(list(self._backs), object),
        }


def _tags_of(corpus: Corpus) -> np.ndarray:
    """Each word's UPOS. Where FEATS does not tell finite verbs from others, all verbs count."""
    upos, feats = (corpus.columns.get(n) or Column.blank(corpus.tokens) for n in ("upos", "feats"))
    is_finite = np.array(["VerbForm=Fin" in v or "Mood=" in v for v in feats.values])[feats.ids]
    if not is_finite.any():
        is_finite = upos.lookup({"VERB": 1}, 0).astype(bool)
    return np.where(is_finite, upos.mapped(lambda tag: tag + FINITE).tokens(), upos.tokens())


def _lowered(form: str) -> str:
    return "".join(folded(form).split()) or form


def _numbered(values: Iterable[T]) -> dict[T, int]:
    return {value: number for number, value in enumerate(values)}


def _number(numbers: dict[T, int], value: T) -> int:
    return numbers.setdefault(value, len(numbers))
