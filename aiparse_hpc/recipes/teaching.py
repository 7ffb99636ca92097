"""Distillation: a trained parser annotates raw text, from which another then learns.

The root alone holds the text and the teacher's trees. The other ranks are sent a few sentences at a
time to parse, and later a block at a time to learn from.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.interfaces.annotator import Pipeline
from aiparse_hpc.interfaces.blocks import Blocks
from aiparse_hpc.interfaces.stage import Arrays, Record, Stage
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World

# A step gives each rank about so many tokens: a few seconds for the slowest teacher.
_STEP_TOKENS = 4000
# Sentences are dealt to the blocks in runs of up to so many. The tagger hides such runs from its
# lexicon, so that it meets new words as it will in a new document.
_LONGEST_RUN = 50


@dataclass(frozen=True)
class HeldByRoot:
    """Stands, on every rank, for an input that is too large to send to them all."""

    description: str

    def fingerprint(self) -> str:
        return self.description


class TeachingStage(Stage):
    """The model holds the first so many `sentences`: `head`, and each column's ids and values.

    Only the root is given the `raw` text.
    """

    def __init__(self, world: World, teacher: Pipeline, raw: Corpus | None) -> None:
        self._world, self._teacher, self._raw = world, teacher, cast(Corpus, raw)
        self._done, self._sentences = 0, world.broadcast(len(raw or ()))
        self._parsed: list[Corpus] = []

    @property
    def finished(self) -> bool:
        return self._done == self._sentences

    @property
    def progress(self) -> float:
        return self._done / self._sentences

    def step(self) -> Record | None:
        world = self._world
        mine = world.scatter(self._next_shares() if world.is_root else [])
        parsed = self._teacher(mine).without(["form"])
        self._parsed += filter(len, world.gather(parsed))
        self._done += int(world.sum(np.array([len(mine)]))[0])
        return None

    def _next_shares(self) -> list[Corpus]:
        ranks, offsets = self._world.size, self._raw.offsets[self._done :]
        stop = np.searchsorted(offsets, offsets[0] + ranks * _STEP_TOKENS)
        lengths = np.diff(offsets[: stop + 1])
        numbers = self._done + np.arange(len(lengths))
        shares = np.split(numbers, balanced_bounds(lengths, ranks)[1:-1])
        return [self._raw.select(share) for share in shares]

    def model(self) -> Arrays:
        if not self._parsed:
            return {}
        parsed = Corpus.join(self._parsed)
        arrays = {"sentences": np.array(self._done), "head": np.asarray(parsed.heads, np.int16)}
        for name, column in parsed.columns.items():
            ids = column.ids.astype(np.min_scalar_type(len(column.values)))
            arrays |= {f"{name}/ids": ids, f"{name}/values": strings(column.values)}
        self._parsed = [_parsed(arrays, self._raw)]
        return arrays

    def state(self) -> Arrays:
        return {}

    def restore(self, model: Arrays, state: Arrays) -> None:
        self._done = self._world.broadcast(int(model.get("sentences", 0)))
        self._parsed = [_parsed(model, self._raw)] if model else []


def _parsed(model: Arrays, raw: Corpus) -> Corpus:
    """The teacher's layers, in the narrow numbers in which they are stored."""
    names = sorted(name.removesuffix("/ids") for name in model if name.endswith("/ids"))
    columns = {n: Column(model[f"{n}/values"].tolist(), model[f"{n}/ids"]) for n in names}
    return Corpus(raw.offsets[: model["sentences"] + 1], columns, model["head"])


def taught_blocks(
    world: World, train: Corpus, raw: Corpus | None, model: Arrays, weight: float, tokens: int
) -> Blocks:
    """The treebank, of which each sentence counts `weight` times, and the teacher's trees, in
    blocks of about so many `tokens` at most. The root alone is given `raw` and the `model`."""
    text = cast(_TaughtText, raw and _TaughtText(train, raw, model, weight, tokens))
    offsets = world.on_root(lambda: text.offsets)
    return Blocks(offsets, lambda number: world.on_root(lambda: text.block(number)))


class _TaughtText:
    """A column that either part lacks is blank in both: a student cannot learn half of one."""

    def __init__(self, train: Corpus, raw: Corpus, model: Arrays, weight: float, most: int) -> None:
        parsed, self._names = _parsed(model, raw).with_columns(form=raw["form"]), [*train.columns]
        shared = [name for name in train.columns if name in parsed.columns and train.filled(name)]
        self._parts = [
            Corpus(c.offsets, {n: c[n] for n in shared}, c.heads) for c in (train, parsed)
        ]
        self._weights = weight * train.sentences.get("weight", np.ones(len(train)))
        count = -(-(train.tokens + raw.tokens) // most)
        self._owners = [_dealt(len(part), count) for part in self._parts]
        # A student takes its relations from the first block.
        firsts = np.unique(train["deprel"].ids, return_index=True)[1]
        self._owners[0][np.searchsorted(train.offsets, firsts, "right") - 1] = 0
        sizes = np.bincount(np.hstack(self._owners), np.append(train.lengths, raw.lengths))
        self._filled = np.flatnonzero(sizes)
        self.offsets = offsets_of(sizes[self._filled].astype(np.int64))
        self._visits = round((self._weights.sum() + len(raw)) / len(self._filled))

    def block(self, number: int) -> Corpus:
        gold, taught = (np.flatnonzero(owners == self._filled[number]) for owners in self._owners)
        joined = Corpus.join([*map(Corpus.select, self._parts, (gold, taught))])
        blanks = dict.fromkeys(self._names, Column.blank(joined.tokens))
        weights = np.append(self._weights[gold], np.ones(len(taught)))
        layers = {"weight": weights * (self._visits / weights.sum())}
        return replace(joined, columns=blanks | joined.columns, sentences=layers)


def _dealt(sentences: int, blocks: int) -> np.ndarray:
    """Each sentence's block. All blocks get equally many runs, from all over the text."""
    runs = blocks * -(-sentences // (blocks * _LONGEST_RUN))
    return (np.arange(sentences) * runs // sentences % blocks).astype(np.int32)
