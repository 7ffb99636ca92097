"""The text behind a CoNLL-U corpus: its surface tokens, and the spaces that MISC records.

The attributes are UDPipe's. A token is followed by one space, unless it has `SpaceAfter=No` or
`SpacesAfter`. `SpacesBefore` holds what precedes a text's first token, and `SpacesInToken` is the
token as it was written, where FORM differs from that.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, strings
from aiparse_hpc.corpus.ragged import offsets_of

NO_SPACE = "SpaceAfter=No"
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": r"\\"}
# Text that was once decoded wrongly holds this character, which the official validator refuses.
REPLACEMENT = "\ufffd"
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE = re.compile(r"\\(?:[strnp\\]|u[0-9A-Fa-f]{4}|U000[0-9A-Fa-f]{5}|U0010[0-9A-Fa-f]{4})")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)\t")
_OPENS_PARAGRAPH = re.compile(r"#\s*new(?:par|doc)\b")
_COMMENT = re.compile(r"#\s*(.*?)\s*=\s*(.*)")


def escaped(text: str) -> str:
    """A value for MISC. It may hold no white space, and must be in NFC whatever the text is."""
    is_normal = unicodedata.is_normalized("NFC", f"={text}")

    def spelt(character: str) -> str:
        if character in _ESCAPES:
            return _ESCAPES[character]
        if (
            character.isprintable()
            and character != REPLACEMENT
            and (is_normal or character.isascii())
        ):
            return character
        code = ord(character)
        return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"

    return "".join(map(spelt, text))


def unescaped(value: str) -> str:
    return _ESCAPE.sub(lambda found: _UNESCAPES.get(found[0]) or chr(int(found[0][2:], 16)), value)


def attributes_of(cell: str) -> dict[str, str]:
    """The names and values in a cell of FEATS or MISC."""
    parts = (part.partition("=") for part in cell.split("|") if cell != MISSING)
    return {name: value for name, _, value in parts}


def misc_for(spaces: str) -> str:
    """The attribute of a token that these spaces follow, if it needs one."""
    return "" if spaces == " " else f"SpacesAfter={escaped(spaces)}" if spaces else NO_SPACE


class Layout(NamedTuple):
    """Token t is `text[starts[t] : stops[t]]`."""

    text: str
    starts: np.ndarray
    stops: np.ndarray


def laid_out(before: np.ndarray, tokens: np.ndarray, after: np.ndarray) -> Layout:
    """The text of these tokens, each with the spaces before and after it."""
    parts = np.stack([before, tokens, after], axis=1).ravel().tolist()
    offsets = offsets_of(np.fromiter(map(len, parts), np.int64, len(parts)))
    return Layout("".join(parts), offsets[1::3], offsets[2::3])


@dataclass(frozen=True)
class Surface:
    """The tokens of a corpus that was read whole. Token t is words `words[t]` to `words[t + 1]`."""

    corpus: Corpus
    words: np.ndarray
    forms: np.ndarray
    misc: Column

    @classmethod
    def of(cls, corpus: Corpus) -> "Surface":
        """A range that is reversed, overlaps another or leaves its sentence is passed over."""
        forms = corpus["form"].tokens()
        misc = (corpus.columns.get("misc") or Column.blank(corpus.tokens)).tokens()
        is_first, covered = np.ones(corpus.tokens + 1, bool), 0
        places, texts = corpus.other_lines
        ends = corpus.offsets[np.searchsorted(corpus.offsets[:-1], places // 2, "right")]
        for word, end, line in zip((places // 2).tolist(), ends.tolist(), texts, strict=True):
            if numbers := _RANGE.match(line):
                stop, cells = word + int(numbers[2]) - int(numbers[1]) + 1, line.split("\t")
                if covered <= word < stop <= end:
                    forms[word], misc[word] = cells[1], cells[9] if len(cells) > 9 else MISSING
                    is_first[word + 1 : stop], covered = False, stop
        words = np.flatnonzero(is_first)
        return cls(corpus, words, forms[words[:-1]], Column.of(misc[words[:-1]]))

    @cached_property
    def sentences(self) -> np.ndarray:
        """Sentence s is tokens `sentences[s]` to `sentences[s + 1]`."""
        return np.searchsorted(self.words, self.corpus.offsets)

    @cached_property
    def comments(self) -> list[list[str]]:
        """Each sentence's comment lines."""
        places, texts = self.corpus.other_lines
        owners = np.searchsorted(self.corpus.offsets[:-1], places // 2, "right") - 1
        found: list[list[str]] = [[] for _ in range(len(self.corpus))]
        for sentence, line in zip(owners.tolist(), texts, strict=True):
            if line.startswith("#") and found:
                found[sentence].append(line.rstrip("\n"))
        return found

    def metadata(self, sentence: int) -> dict[str, str]:
        """The comments of the form `# name = value`."""
        return {m[1]: m[2] for m in map(_COMMENT.fullmatch, self.comments[sentence]) if m}

    @cached_property
    def opens_paragraph(self) -> np.ndarray:
        """Whether each sentence is marked `newpar` or `newdoc`."""
        return np.array([any(map(_OPENS_PARAGRAPH.match, own)) for own in self.comments], bool)

    @cached_property
    def spaces_after(self) -> np.ndarray:
        """What follows each token. Where MISC is silent about a sentence, its `# text` tells."""
        cells = list(map(attributes_of, self.misc.values))
        usual = ("" if cell.get("SpaceAfter") == "No" else " " for cell in cells)
        spaces = (cell.get("SpacesAfter", one) for cell, one in zip(cells, usual, strict=True))
        after = strings(map(unescaped, spaces))[self.misc.ids]
        is_told = np.diff(offsets_of(after != " ")[self.sentences]) > 0
        for sentence in np.flatnonzero(~is_told).tolist():
            if (found := self.spaces_in_text(sentence)) is not None:
                after[self.sentences[sentence] : self.sentences[sentence + 1] - 1] = found
        return after

    def spaces_in_text(self, sentence: int) -> list[str] | None:
        """Those between a sentence's tokens, if it has a `# text` that consists of its tokens."""
        rest, spaces = self.metadata(sentence).get("text", ""), []
        for form in self.forms[self.sentences[sentence] : self.sentences[sentence + 1]]:
            if not rest.startswith(form):
                return None
            tail = rest[len(form) :]
            rest = tail.lstrip()
            spaces.append(tail[: len(tail) - len(rest)])
        return None if rest else spaces[:-1]

    def layout(self) -> Layout:
        """The original text. Where MISC does not say what parts paragraphs, an empty line does."""
        cells = list(map(attributes_of, self.misc.values))
        before, written = (
            strings(unescaped(cell.get(name, "")) for cell in cells)[self.misc.ids]
            for name in ("SpacesBefore", "SpacesInToken")
        )
        after, lasts = self.spaces_after.copy(), self.sentences[1:-1][self.opens_paragraph[1:]] - 1
        after[lasts[after[lasts] == " "]] = "\n\n"
        return laid_out(before, np.where(written == "", self.forms, written), after)
