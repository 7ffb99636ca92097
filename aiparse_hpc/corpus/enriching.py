"""Copying a CoNLL corpus with a vector for each token in an 11th column."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from aiparse_hpc.corpus.conll import ConllBlock, whole_sentences
from aiparse_hpc.corpus.corpus import strings
from aiparse_hpc.corpus.lines import read_lines
from aiparse_hpc.corpus.vector_files import Rows
from aiparse_hpc.corpus.vectors import OTHER_SPELLING, UNKNOWN
from aiparse_hpc.errors import InputError, refuse

# The original's help names the first, and its code uses the second.
UNKNOWN_KEYS = (UNKNOWN, "*UNKNOWN*")


class ByType:
    """Exact, case-sensitive look-up. A missing word gets the first of `unknown_keys`, or zeros."""

    def __init__(self, rows: Iterable[Rows], unknown_keys: Sequence[str] = ()) -> None:
        self._texts: dict[str, str] = {}
        for part in rows:
            self._texts.update(zip(part.words, part.texts, strict=True))
        for word, other in OTHER_SPELLING.items():
            if other in self._texts:
                self._texts.setdefault(word, self._texts[other])
        defaults = [self._texts[key] for key in unknown_keys if key in self._texts]
        if unknown_keys and not defaults:
            raise InputError(
                f"{part.source} has no row for {' or '.join(unknown_keys)}; "
                "name the row for unknown words with --unk_key"
            )
        self._default = defaults[0] if defaults else " ".join(["0.0"] * part.values.shape[1])
        self.missing = 0

    def texts(self, block: ConllBlock) -> Iterable[str]:
        forms = block.column("form")
        self.missing += int(forms.lookup(dict.fromkeys(self._known(forms.values), 0), 1).sum())
        found = (" ".join(self._texts.get(word, self._default).split()) for word in forms.values)
        return strings(found)[forms.ids]

    def _known(self, words: list[str]) -> Iterator[str]:
        return filter(self._texts.__contains__, words)

    def finish(self) -> None:
        """Rows may be left unused."""


class ByToken:
    """One row for each token, in corpus order."""

    missing = 0

    def __init__(self, rows: Iterable[Rows]) -> None:
        self._rows = (
            (part.source, *row)
            for part in rows
            for row in zip(part.lines, part.words, part.texts, strict=True)
        )

    def texts(self, block: ConllBlock) -> Iterator[str]:
        for index, form in zip(block.words.lines, block.column("form").tokens(), strict=True):
            if (row := next(self._rows, None)) is None:
                raise InputError(f"{block.where(index)}: the vector file ends before this token")
            source, line, word, text = row
            if form not in (word, OTHER_SPELLING.get(word)):
                raise InputError(
                    f"{block.where(index)} has the word {form!r}, but {source}:{line} has {word!r}"
                )
            yield " ".join(text.split())

    def finish(self) -> None:
        if row := next(self._rows, None):
            raise InputError(f"{row[0]}:{row[1]}: the corpus ends before this row")


def enriched(path: Path, vectors: ByType | ByToken, encoding: str) -> Iterator[tuple[str, int]]:
    """The file's text with the 11th column set, a block at a time, with its number of tokens."""
    for block in whole_sentences(read_lines(path, encoding)):
        problems: list[str] = []
        corpus, _ = block.parse(["form"], problems)
        refuse(problems)
        yield block.render(corpus, {"vector": strings(vectors.texts(block))}), corpus.tokens
