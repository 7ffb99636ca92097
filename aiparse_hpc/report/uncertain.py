"""The sentences of a parsed file that most need an annotator, found in flat memory."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.lines import name_of
from aiparse_hpc.corpus.reading import Reading, read_blocks
from aiparse_hpc.corpus.tree_notes import head_probs, runners_up
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.tables import Table

Measure = Literal["mean", "lowest", "errors"]
_TEXT_SHOWN = 60


class Doubt(NamedTuple):
    """One sentence, and the HeadProb of its words. Lower certainty sorts first."""

    certainty: float
    number: int
    where: str
    sentence: Corpus
    probs: np.ndarray


def least_certain(
    paths: Sequence[Path], count: int, by: Measure = "mean", encoding: str = "utf-8"
) -> list[Doubt]:
    """The least certain comes first. Words without HeadProb count as certain."""
    kept: list[Doubt] = []
    seen = 0
    for path in paths:
        for block in read_blocks(path, Reading(encoding)):
            corpus, lines = block.parse(("form",), whole=True).checked()
            if not len(corpus):
                continue
            try:
                probs = head_probs(corpus)
            except SentenceError as error:
                raise InputError(f"{block.where(lines[error.sentence])}: {error}") from None
            bar = kept[-1].certainty if len(kept) == count else np.inf
            for sentence, certainty in _lowest(corpus, probs, count, by, bar):
                alone = corpus.select([sentence])
                own = np.nan_to_num(probs[slice(*corpus.offsets[sentence : sentence + 2])], nan=1)
                where = block.where(lines[sentence])
                kept.append(Doubt(certainty, seen + sentence + 1, where, alone, own))
            kept, seen = heapq.nsmallest(count, kept), seen + len(corpus)
    if not kept:
        raise InputError(
            f"{name_of(paths[0])} has no HeadProb in MISC. Write it with "
            "`aiparse predict MODEL INPUT confidence=true`"
        )
    return kept


def _lowest(
    corpus: Corpus, probs: np.ndarray, count: int, by: Measure, bar: float
) -> Iterator[tuple[int, float]]:
    """Up to so many sentences whose certainty is below the bar, each with that certainty."""
    starts, doubts = corpus.offsets[:-1], 1 - np.nan_to_num(probs, nan=1)
    errors = np.add.reduceat(doubts, starts)
    measures = {
        "mean": errors / corpus.lengths,
        "lowest": np.maximum.reduceat(doubts, starts),
        "errors": errors,
    }
    # Rounding leaves ties to the order of the file.
    certainties = -measures[by].round(9)
    counts = np.logical_or.reduceat(~np.isnan(probs), starts) & ~runners_up(corpus)
    candidates = np.flatnonzero(counts & (certainties < bar))
    chosen = candidates[np.argsort(certainties[candidates], stable=True)[:count]]
    return zip(chosen.tolist(), certainties[chosen].tolist(), strict=True)


def doubts_table(doubts: Sequence[Doubt], whole_text: bool = False) -> Table:
    rows = []
    for _, _, where, sentence, probs in doubts:
        words, worst = sentence["form"].tokens(), int(probs.argmin())
        text = " ".join(words)
        if len(text) > _TEXT_SHOWN and not whole_text:
            text = text[: _TEXT_SHOWN - 3] + "..."
        figures = (round(float(x), 4) for x in (probs.mean(), probs.min(), (1 - probs).sum()))
        rows.append([where, len(words), *figures, f"{worst + 1} {words[worst]}", text])
    return Table("", ["where", "words", "mean", "lowest", "errors", "word", "text"], rows)
