"""A text and its analysis, as Python's users see it: sentences, their tokens, and their words."""

import os
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, Column, Corpus, OtherLines, strings
from aiparse_hpc.corpus.formats.conll import SOME_HEADS
from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.given_arcs import given_heads
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.corpus.spacing import Layout, Surface
from aiparse_hpc.corpus.tree_notes import RANK
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.files import expanded

# A notebook draws so many sentences of a document.
_DRAWN = 20


@dataclass(frozen=True, slots=True)
class Word:
    """A row of CoNLL-U, with None for `_`. `id` and `head` count from 1, and the root is 0.

    `document.text[start:end]` is the word or, if it is not written out, its whole token.
    """

    id: int
    form: str
    lemma: str | None
    upos: str | None
    xpos: str | None
    feats: str | None
    head: int | None
    deprel: str | None
    deps: str | None
    misc: str | None
    _: KW_ONLY
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.form

    def __str__(self) -> str:
        return self.form


@dataclass(frozen=True, slots=True)
class Token:
    """`document.text[start:end]` is the token as it was written. Most have just one word."""

    form: str
    start: int
    end: int
    spaces_after: str
    words: list[Word]

    @property
    def text(self) -> str:
        return self.form

    def __str__(self) -> str:
        return self.form


@dataclass(frozen=True, eq=False, repr=False)
class Sentence:
    """Iterating gives its words. `metadata` has its comments, such as "sent_id"."""

    document: "Document"
    index: int
    tokens: list[Token]
    metadata: dict[str, str] = field(default_factory=dict)

    @cached_property
    def words(self) -> list[Word]:
        return [word for token in self.tokens for word in token.words]

    @property
    def start(self) -> int:
        return self.tokens[0].start

    @property
    def end(self) -> int:
        return self.tokens[-1].end

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def layers(self) -> dict[str, Any]:
        """What the model gave the sentence as a whole, such as a "tree" or an "nbest" list."""
        return {name: values[self.index] for name, values in self.document.corpus.sentences.items()}

    @property
    def tree(self) -> str | None:
        """In brackets, from a constituency parser."""
        return self.layers.get("tree")

    def conllu(self) -> str:
        corpus = self.document.corpus
        return Document(corpus.select([self.index])).conllu()

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, index: int) -> Word:
        return self.words[index]

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __str__(self) -> str:
        return self.conllu()

    def __repr__(self) -> str:
        return f"<Sentence {self.text!r}>"

    def _repr_html_(self) -> str:
        return _drawn(self.document.corpus, self.index)


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """Iterating gives its sentences, and printing gives CoNLL-U."""

    corpus: Corpus

    @cached_property
    def _surface(self) -> Surface:
        return Surface.of(self.corpus)

    @cached_property
    def _layout(self) -> Layout:
        """The entries of an n-best list share their sentence's place in the text."""
        if RANK not in self.corpus.sentences:
            return self._surface.layout()
        is_best, sentences = self.corpus.sentences[RANK] == 1, self._surface.sentences
        best = Surface.of(self.corpus.select(is_best))
        shifts = best.sentences[np.cumsum(is_best) - 1] - sentences[:-1]
        tokens = np.arange(sentences[-1]) + np.repeat(shifts, np.diff(sentences))
        text, starts, stops = best.layout()
        return Layout(text, starts[tokens], stops[tokens])

    @property
    def text(self) -> str:
        """The text that was annotated, exactly; or, for a treebank, as its spacing tells."""
        return self._layout.text

    @cached_property
    def tokens(self) -> list[Token]:
        surface, (text, starts, stops) = self._surface, self._layout
        rows, tokens = self._rows(), []
        places = zip(starts.tolist(), stops.tolist(), pairwise(surface.words.tolist()), strict=True)
        for form, after, (start, end, (first, stop)) in zip(
            surface.forms, surface.spaces_after, places, strict=True
        ):
            if stop == first + 1:
                words = [Word(*rows[first], start=start, end=end)]
            else:
                words = _words_of(rows[first:stop], text[start:end], start)
            tokens.append(Token(form, start, end, after, words))
        return tokens

    def _rows(self) -> list[tuple[Any, ...]]:
        corpus = self.corpus

        def values(name: str) -> list[str | None]:
            column = corpus.columns.get(name) or Column.blank(corpus.tokens)
            known = [None if value in (MISSING, "") else value for value in column.values]
            return list(map(known.__getitem__, column.ids.tolist()))

        heads = np.full(corpus.tokens, NO_HEAD) if corpus.heads is None else corpus.heads
        columns = (
            (corpus.positions() + 1).tolist(),
            corpus["form"].tokens(),
            *map(values, ("lemma", "upos", "xpos", "feats")),
            [None if head == NO_HEAD else head for head in heads.tolist()],
            *map(values, ("deprel", "deps", "misc")),
        )
        return list(zip(*columns, strict=True))

    @cached_property
    def words(self) -> list[Word]:
        return [word for token in self.tokens for word in token.words]

    @cached_property
    def sentences(self) -> list[Sentence]:
        bounds = enumerate(pairwise(self._surface.sentences.tolist()))
        return [
            Sentence(self, n, self.tokens[a:b], self._surface.metadata(n)) for n, (a, b) in bounds
        ]

    def conllu(self) -> str:
        """A tree in brackets has no columns to stand in, and becomes the comment `tree`."""
        corpus = self.corpus
        if "tree" in corpus.sentences:
            places, lines = corpus.other_lines
            is_row = np.array([line[:1].isdigit() for line in lines], bool)
            at = np.searchsorted(2 * places + is_row, 4 * corpus.offsets[:-1], "right")
            places = np.insert(places, at, 2 * corpus.offsets[:-1])
            lines = np.insert(lines, at, "# tree = " + corpus.sentences["tree"])
            corpus = replace(corpus, other_lines=OtherLines(places, lines))
        return write(corpus).decode()

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, index: int) -> Sentence:
        return self.sentences[index]

    def __iter__(self) -> Iterator[Sentence]:
        return iter(self.sentences)

    def __str__(self) -> str:
        return self.conllu()

    def __repr__(self) -> str:
        return f"<Document of {len(self):,} sentences and {self.corpus.tokens:,} words>"

    def _repr_html_(self) -> str:
        drawn = [_drawn(self.corpus, index) for index in range(min(len(self), _DRAWN))]
        more = f"<p>and {len(self) - _DRAWN:,} more sentences</p>" * (len(self) > _DRAWN)
        return "".join(drawn) + more


def read(
    path: str | os.PathLike[str], encoding: str = "utf-8", format: str | None = None
) -> Document:
    """All of a CoNLL-U file, or of a glob or a folder. Other tables and tokenised text work too."""
    files = find_files([expanded(path, typed=True)])
    reading = Reading(encoding, format and check_format(format))
    return Document(read_source(files, ["form", SOME_HEADS], reading, whole=True).corpus)


def of_tokens(corpus: Corpus) -> Corpus:
    """Sentences that came as lists, with their heads as numbers and the comments that UD needs."""
    try:
        heads = given_heads(corpus)
    except SentenceError as error:
        raise InputError(f"sentence {error.sentence + 1}: {error}") from None
    surface = Surface.of(corpus)
    texts = corpus.by_sentence(surface.forms + np.where(surface.spaces_after == "", "", " "))
    lines = (
        line
        for number, text in enumerate(texts, 1)
        for line in (f"# sent_id = {number}", f"# text = {''.join(text).rstrip()}")
    )
    comments = OtherLines(np.repeat(2 * corpus.offsets[:-1], 2), strings(lines))
    return replace(corpus.without(["head"]), heads=heads, other_lines=comments)


def _words_of(rows: list[tuple[Any, ...]], written: str, start: int) -> list[Word]:
    """Those of a multiword token."""
    if "".join(row[1] for row in rows) != written:
        return [Word(*row, start=start, end=start + len(written)) for row in rows]
    ends = np.cumsum([start, *(len(row[1]) for row in rows)]).tolist()
    return [Word(*row, start=a, end=b) for row, (a, b) in zip(rows, pairwise(ends), strict=True)]


def _drawn(corpus: Corpus, sentence: int) -> str:
    from aiparse_hpc.report.tree_drawing import tree_svg

    if "tree" in corpus.sentences:
        return (
            f'<pre style="white-space: pre-wrap">{escape(corpus.sentences["tree"][sentence])}</pre>'
        )
    return f'<div style="overflow-x: auto">{tree_svg(corpus, sentence)}</div>'
