"""Text whose sentences stand between `<s>` and `</s>`, whatever the line breaks."""

import re
from collections.abc import Iterable, Iterator

from aiparse_hpc.corpus.formats.lines import Block, join_lines
from aiparse_hpc.errors import InputError

OPENS = re.compile(r"\s*<s(\s[^<>]*)?>")
_MARKER = re.compile(r"(<s(?:\s[^<>]*)?>|</s>)")


def without_markers(blocks: Iterable[Block]) -> Iterator[Block]:
    """A sentence a line."""
    opened, source = 0, ""
    parts: list[str] = []
    for block in blocks:
        source, sentences, origins = block.source, [], []
        for number, line in enumerate(block.lines, block.first_line):
            for part in filter(str.strip, _MARKER.split(line)):
                if OPENS.fullmatch(part):
                    _refuse_unclosed(source, opened)
                    opened, parts = number, []
                elif not opened:
                    raise InputError(f"{source}:{number}: text outside <s> ... </s>")
                elif part == "</s>":
                    sentences.append(" ".join(parts))
                    origins.append(opened)
                    opened = 0
                else:
                    parts.append(part.strip(" \t"))
        yield Block(source, block.first_line, join_lines(sentences), origins=tuple(origins))
    _refuse_unclosed(source, opened)


def _refuse_unclosed(source: str, opened: int) -> None:
    if opened:
        raise InputError(f"{source}:{opened}: this <s> has no </s>")
