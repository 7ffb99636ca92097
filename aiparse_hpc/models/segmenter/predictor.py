"""The segmenter: three linear classifiers in a row, whose weights share one hashed table.

1. `symbols` reads the text as characters and the gaps between them.
2. `tokens` cuts it into tokens, and `words` splits the multiword ones.
3. `sentences` decides before which tokens a sentence starts.

All three consult the `lexicon` of the training text, and look no further than their paragraph.
"""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.formats.raw import (
    Opening,
    Passage,
    Segmentation,
    count_lines,
    joined,
    slices,
)
from aiparse_hpc.corpus.normal_forms import normalised
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.spacing import REPLACEMENT
from aiparse_hpc.interfaces.segmenting import Segmenter, SegmenterSettings
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.models.segmenter.choices import winners
from aiparse_hpc.models.segmenter.knowledge import Knowledge
from aiparse_hpc.models.segmenter.sentences import Tokens, sentence_candidates, within_limit
from aiparse_hpc.models.segmenter.symbols import (
    LINE,
    LOWER,
    NO_BREAK,
    NO_GAP,
    PARAGRAPH,
    Symbols,
)
from aiparse_hpc.models.segmenter.tokens import CUT, token_candidates

# A passage has so many characters at most, and then the spaces that follow.
PASSAGE_CHARACTERS = 1 << 15
# A longer paragraph is cut at the end of a sentence, which is sought first among its last so many
# characters, and not within the margin at either side of them.
_PROBE, _MARGIN = 2000, 200
# A sentence ends even at a score so far below 0: ends are rare, so the classifier misses more than
# it invents, and a parser loses more by a missed one. Training may set a lower threshold.
DOUBT = 8 * UNIT


class LearntSegmenter(Segmenter):
    def __init__(
        self, table: np.ndarray, known: Knowledge, settings: SegmenterSettings, doubt: int
    ) -> None:
        self.table, self.known, self.settings, self._doubt = table, known, settings, doubt

    def __call__(self, passages: Sequence[Passage], longest: int | None = None) -> Segmentation:
        symbols, known = Symbols(joined(passages).text), self.known
        follows_empty_line = symbols.gaps == PARAGRAPH
        self._read_line_breaks(symbols)
        tokens = Tokens(symbols, self._token_bounds(symbols), known.lexicon)
        starts, stops = symbols.starts[tokens.starts], symbols.stops[tokens.stops - 1]
        written = Column.of(slices(symbols.text, starts, stops))
        forms = _forms(written, tokens)
        splits = {} if self.settings.input == "tokens" else self._splits(tokens, forms)
        sentences = self._sentences(tokens, splits, longest)
        opens = follows_empty_line[tokens.starts[sentences[:-1]]]
        return Segmentation(passages, starts, stops, written, forms, splits, sentences, opens)

    def _read_line_breaks(self, symbols: Symbols) -> None:
        """A line break ends a sentence, or stands for a space or, where there are none, nothing."""
        breaks = np.flatnonzero(symbols.gaps == LINE)
        if self.settings.input != "text":
            symbols.gaps[breaks] = PARAGRAPH
        elif not self.known.has_spaces:
            # Every script with capitals has spaces, even when it is quoted in one without.
            sides = np.maximum(symbols.categories[breaks - 1], symbols.categories[breaks])
            symbols.gaps[breaks[sides > LOWER]] = NO_GAP

    def _token_bounds(self, symbols: Symbols) -> np.ndarray:
        if self.settings.input == "tokens":
            return np.flatnonzero(symbols.gaps > NO_BREAK)
        actions = self.known.token_actions(symbols)
        candidates = token_candidates(symbols, actions, self.known.lexicon)
        scores = candidates.scores(self.known.templates["tokens"], self.table)
        actions[candidates.places[scores > 0]] = CUT
        return np.flatnonzero(actions == CUT)

    def _splits(self, tokens: Tokens, forms: Column) -> dict[int, list[str]]:
        rules = self.known.rules
        fitting = rules.fitting(tokens)
        candidates = rules.candidates(tokens, fitting, self.known.lexicon)
        scores = candidates.scores(self.known.templates["words"], self.table)
        taken = winners(fitting.tokens, scores)

        @functools.cache
        def words_of(number: int, front: int, back: int) -> list[str]:
            # CoNLL-U allows no space in a multiword token.
            form = forms.values[number]
            words = [] if " " in form else rules.words(form, front, back)
            return [unicodedata.normalize("NFC", word) for word in words]

        numbers, fronts, backs = (array[taken].tolist() for array in fitting)
        found = zip(numbers, map(words_of, forms.ids[numbers].tolist(), fronts, backs), strict=True)
        return {token: words for token, words in found if len(words) > 1}

    def _sentences(
        self, tokens: Tokens, splits: dict[int, list[str]], longest: int | None
    ) -> np.ndarray:
        """A sentence that the user has given is cut only if the parser could not take it."""
        is_first, scores = tokens.gaps == PARAGRAPH, np.full(len(tokens), -np.inf)
        chosen = self.known.possible_starts(tokens)
        candidates = sentence_candidates(tokens, chosen)
        scores[chosen] = candidates.scores(self.known.templates["sentences"], self.table)
        if self.settings.input == "text":
            is_first[:-1] |= scores > -self._doubt
            longest = min(longest or self.known.longest, self.known.longest)
        if longest:
            sizes = np.ones(len(tokens), np.int64)
            sizes[list(splits)] = list(map(len, splits.values()))
            within_limit(is_first, scores, sizes, longest)
        return np.flatnonzero(is_first)

    def passages(self, chunks: Iterable[str], source: str = "") -> Iterator[Passage]:
        rest, size = Passage("", source), PASSAGE_CHARACTERS
        text, start = "", 0
        for chunk in chunks:
            text, start = text[start:] + chunk, 0
            while len(text) - start > size:
                cut, is_paragraph = self._cut(text[start : start + size])
                if not cut:
                    size *= 2
                    continue
                yield (passage := rest._replace(text=text[start : start + cut], is_last=False))
                line = rest.line + count_lines(passage.text)
                opens: Opening = "paragraph" if is_paragraph else "sentence"
                rest = Passage("", source, line, rest.offset + cut, opens)
                start, size = start + cut, PASSAGE_CHARACTERS
        yield rest._replace(text=text[start:])

    def _cut(self, text: str) -> tuple[int, bool]:
        """Where the next passage starts, and whether a paragraph does. 0 asks for more text."""
        symbols, least = Symbols(text), PARAGRAPH if self.settings.input == "text" else LINE
        if len(breaks := 1 + np.flatnonzero(symbols.gaps[1:-1] >= least)):
            return int(symbols.starts[breaks[-1]]), symbols.gaps[breaks[-1]] == PARAGRAPH
        for start in (int(symbols.starts[-_PROBE:][0]), 0) if len(symbols) else ():
            found = self([Passage(text[start:])])
            ends = found.starts[found.sentences[1:-1]]
            if len(ends := ends[(ends > _MARGIN) & (ends < len(text) - start - _MARGIN)]):
                return start + int(ends[-1]), False
        if len(symbols) and len(found.starts) > 1:
            return int(found.starts[-1]), False
        # A token that goes on and on must be cut somewhere, even if it is one letter and its marks.
        if not len(symbols) or symbols.stops[-1] < len(text) or symbols.starts[0] > len(text) // 2:
            return 0, False
        return int(symbols.starts[-1]) if len(symbols) > 1 else len(text) - 1, False


def _forms(written: Column, tokens: Tokens) -> Column:
    """In NFC, with one space for each gap, and none for a line break that means nothing."""
    symbols = tokens.symbols
    gaps_before = offsets_of(symbols.starts[1:] > symbols.stops[:-1])
    spaced = np.flatnonzero(gaps_before[tokens.stops - 1] > gaps_before[tokens.starts])
    forms = written
    if len(spaced):
        values = written.tokens()
        for token in spaced.tolist():
            own = slice(tokens.starts[token], tokens.stops[token])
            parts = slices(symbols.text, symbols.starts[own], symbols.stops[own])
            spaces = [" " * (gap != NO_GAP) for gap in symbols.gaps[own].tolist()]
            values[token] = "".join(map(str.__add__, spaces, parts)).lstrip()
        forms = Column.of(values.tolist())
    if REPLACEMENT in symbols.text:
        forms = forms.mapped(lambda form: form.replace(REPLACEMENT, "?"))
    return normalised(forms)
