"""Plain text (`.eng`, `.pos`, `.labels`): a sentence a line, tokens between spaces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, UNIVERSAL_TAGS, Column, Corpus, OtherLines
from aiparse_hpc.corpus.formats.lines import Block, Parsed, Whole
from aiparse_hpc.corpus.formats.splitting import Vocabulary
from aiparse_hpc.errors import InputError


def split_tokens(line: str) -> list[str]:
    # Not split(): a non-breaking space belongs to its token.
    return list(filter(None, line.replace("\t", " ").split(" ")))


@dataclass(frozen=True)
class TextBlock(Block):
    # What stands between each word and its tag, if the words have tags.
    mark: str = ""
    is_universal: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that can be asked for. Tagged text leaves all but the tags blank."""
        return ("form", "vector", *("lemma", "upos", "xpos", "feats") * bool(self.mark))

    def parse(self, columns: Sequence[str], whole: Whole = False) -> Parsed:
        """A column whose name ends in `?` is blank if the text lacks it."""
        if absent := [n.upper() for n in columns if n not in self.columns and n[-1] != "?"]:
            raise InputError(
                f"{self.source} is plain text, but CoNLL with {', '.join(absent)} is needed here"
            )
        vocabulary, faults = Vocabulary(), []
        split = vocabulary.split(self.text.encode())
        offsets, lines = np.append(split.starts, len(split.ids)), split.lines
        corpus = Corpus(offsets, {"form": Column(vocabulary.words, split.ids)})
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
        names = [name.rstrip("?") for name in columns]
        read = {name: found.get(name) or Column.blank(corpus.tokens) for name in names}
        heads = np.full(corpus.tokens, NO_HEAD, np.int32) if read.pop("head", None) else None
        corpus = Corpus(corpus.offsets, found | read if whole else read, heads)
        if whole:
            empty = np.setdiff1d(np.arange(split.newlines), lines, assume_unique=True)
            places = 2 * corpus.offsets[np.searchsorted(lines, empty)]
            corpus = replace(
                corpus, other_lines=OtherLines(places, np.full(len(empty), "", object))
            )
        return Parsed(corpus, lines, faults)


def text_blocks(blocks: Iterable[Block], mark: str = "") -> Iterator[TextBlock]:
    """With a `mark`, each token is a word, that mark and a tag."""
    is_universal = None if mark else False
    for block in blocks:
        if is_universal is None:
            tags = {token.rpartition(mark)[2] for token in block.text[:4096].split()[:-1]}
            is_universal = tags <= UNIVERSAL_TAGS
        place = block.source, block.first_line
        yield TextBlock(*place, block.text, mark, is_universal, origins=block.origins)
