"""Plain text (`.eng`, `.pos`, `.labels`): a sentence a line, tokens between spaces."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, UNIVERSAL_TAGS, Column, Corpus
from aiparse_hpc.corpus.formats.lines import Block, Parsed, join_lines
from aiparse_hpc.corpus.treebank import NO_BREAK_SPACE
from aiparse_hpc.errors import InputError


def split_tokens(line: str) -> list[str]:
    # Not split(): a non-breaking space belongs to its token.
    tokens = line.replace("\t", " ").split(" ")
    return list(filter(None, tokens)) if "" in tokens else tokens


def format_sentences(corpus: Corpus, values: np.ndarray) -> list[str]:
    """`values` are strings, or class numbers."""
    if values.dtype == object:
        return list(map(" ".join, corpus.by_sentence(values)))
    # Each number with the space or the line end after it, padded with NULs.
    count = int(values.max(initial=0)) + 1
    spelt = np.array([f"{number}{end}" for end in " \n" for number in range(count)], "S")
    rows = values.astype(np.int32)
    rows[corpus.offsets[1:] - 1] += count
    return spelt[rows].tobytes().translate(None, b"\0").decode().split("\n")[:-1]


def as_text(corpus: Corpus, name: str) -> str:
    """A space within a token becomes a no-break space, so that the token stays one."""
    column = corpus[name].mapped(lambda value: value.replace(" ", NO_BREAK_SPACE))
    return join_lines(format_sentences(corpus, column.tokens()))


@dataclass(frozen=True)
class TextBlock(Block):
    # What stands between each word and its tag, if the words have tags.
    mark: str = ""
    is_universal: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that can be asked for. Tagged text leaves all but the tags blank."""
        return ("form", "vector", *("lemma", "upos", "xpos", "feats") * bool(self.mark))

    def parse(self, columns: Sequence[str]) -> Parsed:
        if absent := [name.upper() for name in columns if name not in self.columns]:
            raise InputError(
                f"{self.source} is plain text, but CoNLL with {', '.join(absent)} is needed here"
            )
        corpus = Corpus.of(form=[split_tokens(line) for line in self.lines if line])
        lines, faults = np.flatnonzero([bool(line) for line in self.lines]), []
        found = dict(corpus.columns)
        if self.mark:
            tokens = corpus["form"]
            found["form"] = tokens.mapped(lambda token: token.rpartition(self.mark)[0])
            tags = tokens.mapped(lambda token: token.rpartition(self.mark)[2] or MISSING)
            found |= dict.fromkeys(["xpos", *["upos"] * self.is_universal], tags)
            for token in np.flatnonzero(found["form"].lookup({"": 1}, 0)).tolist():
                s, word = corpus.sentence_of(token), tokens.values[tokens.ids[token]]
                advice = f"write word{self.mark}TAG, or word{self.mark}_ for any tag"
                faults.append((s, f"{self.where(lines[s])}: {word!r} has no tag; {advice}"))
        read = {name: found.get(name) or Column.blank(corpus.tokens) for name in columns}
        return Parsed(Corpus(corpus.offsets, read), lines, faults)

    def render(self, corpus: Corpus, predicted: Mapping[str, np.ndarray]) -> bytes:
        """A line of values per sentence. Empty lines stay, so that the files align."""
        (values,) = predicted.values()
        sentences = iter(format_sentences(corpus, values))
        return join_lines(next(sentences) if line else "" for line in self.lines).encode()


def text_blocks(blocks: Iterable[Block], mark: str = "") -> Iterator[TextBlock]:
    """With a `mark`, each token is a word, that mark and a tag."""
    is_universal = None if mark else False
    for block in blocks:
        if is_universal is None:
            tags = {token.rpartition(mark)[2] for token in block.text[:4096].split()[:-1]}
            is_universal = tags <= UNIVERSAL_TAGS
        place = block.source, block.first_line
        yield TextBlock(*place, block.text, mark, is_universal, origins=block.origins)
