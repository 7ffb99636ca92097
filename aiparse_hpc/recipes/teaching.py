"""Distillation: a trained parser annotates raw text, from which another then learns."""

from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, column_of, strings
from aiparse_hpc.corpus.shares.share import sentences_between
from aiparse_hpc.interfaces.annotator import Pipeline
from aiparse_hpc.interfaces.stage import Arrays, Record, Stage
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World

# A step gives each rank about so many tokens: a few seconds for the slowest teacher.
_STEP_TOKENS = 4000


@dataclass(frozen=True)
class Teacher:
    """Stands for the model, which can be large, until its turn comes."""

    hash: str

    def fingerprint(self) -> str:
        return f"a model with hash {self.hash}"


class TeachingStage(Stage):
    """The model holds the first so many `sentences`: `head`, and each column's ids and values."""

    def __init__(self, world: World, teacher: Pipeline, raw: Corpus) -> None:
        self._world, self._teacher, self._raw = world, teacher, raw
        self._done = 0
        # On the root alone.
        self._parsed: list[Corpus] = []

    @property
    def finished(self) -> bool:
        return self._done == len(self._raw)

    @property
    def progress(self) -> float:
        return float(self._raw.offsets[self._done] / self._raw.tokens)

    def step(self) -> Record | None:
        world, offsets = self._world, self._raw.offsets
        enough = offsets[self._done] + world.size * _STEP_TOKENS
        stop = min(int(np.searchsorted(offsets, enough)), len(self._raw))
        bounds = self._done + balanced_bounds(np.diff(offsets[self._done : stop + 1]), world.size)
        mine = sentences_between(self._raw, *bounds[world.rank : world.rank + 2])
        words = mine.with_columns(form=column_of(mine["form"].values, mine["form"].ids))
        parsed = self._teacher(words).without(["form"])
        self._parsed += filter(len, world.gather(parsed))
        self._done = stop
        return None

    def model(self) -> Arrays:
        if not self._parsed:
            return {}
        self._parsed = [parsed := Corpus.join(self._parsed)]
        arrays = {"sentences": np.array(self._done), "head": np.asarray(parsed.heads, np.int16)}
        for name, column in parsed.columns.items():
            arrays |= {f"{name}/ids": column.ids, f"{name}/values": strings(column.values)}
        return arrays

    def state(self) -> Arrays:
        return {}

    def restore(self, model: Arrays, state: Arrays) -> None:
        self._done = self._world.broadcast(int(model.get("sentences", 0)))
        self._parsed = [_parsed(model, self._raw)] if model else []


def _parsed(model: Arrays, raw: Corpus) -> Corpus:
    names = [name.removesuffix("/ids") for name in model if name.endswith("/ids")]
    columns = {n: Column(model[f"{n}/values"].tolist(), model[f"{n}/ids"]) for n in names}
    return Corpus(raw.offsets[: model["sentences"] + 1], columns, model["head"].astype(np.int32))


def with_parsed_text(train: Corpus, raw: Corpus, model: Arrays, weight: float) -> Corpus:
    """The treebank, of which each sentence counts `weight` times, and then the teacher's trees.

    A column that either lacks is left blank in both, since a student cannot learn half of one.
    """
    parsed = _parsed(model, raw).with_columns(form=raw["form"])
    shared = [name for name in train.columns if name in parsed.columns and train.filled(name)]
    parts = [replace(c, columns={name: c[name] for name in shared}) for c in (train, parsed)]
    joined = Corpus.join(parts)
    blanks = dict.fromkeys(train.columns, Column.blank(joined.tokens))
    weights = np.append(
        weight * train.sentences.get("weight", np.ones(len(train))), np.ones(len(raw))
    )
    return replace(joined, columns=blanks | joined.columns, sentences={"weight": weights})
