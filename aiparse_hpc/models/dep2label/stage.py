"""Data-parallel training: the ranks divide each batch, and each updates a slice of the weights."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from aiparse_hpc.corpus.corpus import Column, offsets_of
from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.errors import AiparseError
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Record, Scores, Stage
from aiparse_hpc.models.dep2label.network import initial_weights, label_scores
from aiparse_hpc.models.dep2label.predictor import WEIGHTS, LabelParser
from aiparse_hpc.models.dep2label.settings import Dep2LabelSettings
from aiparse_hpc.neural.batches import batch_bounds, deal, shuffled_batches
from aiparse_hpc.neural.dropout import Dropout, draw_noise
from aiparse_hpc.neural.optimiser import ShardedOptimiser
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.attachment import attachment_scores

# The batches between two chances to stop, and the most tokens that a rank holds at once.
_BATCHES_PER_STEP, _PIECE_TOKENS = 8, 4000
# By default an epoch has about so many batches, each of a number of tokens within these limits.
_BATCHES_PER_EPOCH, _BATCH_LIMITS = 130, (200, 1500)
# Each use of chance has its own stream of random numbers.
_INITIAL_WEIGHTS, _NOISE, _ORDER, _MASKS = range(4)
_DEV_SCORES = ("uas", "las")


class LabellingStage(Stage):
    """`description` is the model without its weights; `classes` are the training tokens' own."""

    def __init__(
        self,
        world: World,
        settings: Dep2LabelSettings,
        description: Arrays,
        classes: np.ndarray,
        treebanks: Treebanks,
        vectors: dict[str, TokenVectors],
    ) -> None:
        self._world, self._settings = world, settings
        self._description, self._classes = description, classes
        self._parser = parser = LabelParser(settings, description)
        train, dev = treebanks.train, treebanks.dev
        self._text, self._lengths = parser.read(train, vectors.get("data.train")), train.lengths
        self._dev = (dev, parser.read(dev, vectors.get("data.dev"))) if dev else None
        suited = np.clip(train.tokens // _BATCHES_PER_EPOCH, *_BATCH_LIMITS)
        self._batch_tokens = settings.batch or int(suited)
        sizes = int(description.get("vector_size", 0)), sum(parser.outputs.sizes)
        random, placement = self._random(_INITIAL_WEIGHTS), parser.placement
        initial = initial_weights(settings.network, parser.vocabularies, *sizes, random)
        self._optimiser = ShardedOptimiser(world, settings.optimiser, initial, placement.dtype)
        longest = max(array.size for name, array in initial.items() if "embed" not in name)
        rates = settings.dropout.model_dump()
        self._noise = draw_noise(rates, longest, self._random(_NOISE), placement)
        self._epoch = self._position = self._updates = self._best_epoch = 0
        self._loss, self._batches = 0.0, self._shuffled()
        self._best, self._best_scores = self._average(), Scores()

    @property
    def finished(self) -> bool:
        return self._epoch >= self._settings.epochs

    @property
    def progress(self) -> float:
        return min(1.0, (self._epoch + self._position / len(self._batches)) / self._settings.epochs)

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, *stream])

    def _shuffled(self) -> list[np.ndarray]:
        random = self._random(_ORDER, self._epoch)
        return shuffled_batches(self._lengths, self._batch_tokens, random)

    def step(self) -> Record | None:
        loss = 0.0
        for sentences in self._batches[self._position :][:_BATCHES_PER_STEP]:
            loss += self._learn(sentences)
            self._position += 1
        self._loss += sum(self._world.gather_everywhere(loss))
        if not math.isfinite(self._loss):
            error = AiparseError("the loss is no longer finite; lower optimiser.rate")
            error.on_all_ranks = True
            raise error
        return self._end_epoch() if self._position == len(self._batches) else None

    def _learn(self, batch: np.ndarray) -> float:
        """One update. Returns this rank's share of the batch's loss."""
        self._updates += 1
        lengths, offsets = self._lengths[batch], offsets_of(self._lengths[batch])
        mine = np.flatnonzero(deal(lengths, self._world.size) == self._world.rank)
        weights = self._optimiser.leaves(self._parser.placement.device)
        total, divisor = 0.0, offsets[-1] if self._settings.optimiser.type == "adam" else len(batch)
        for start, stop in pairwise(batch_bounds(lengths[mine], _PIECE_TOKENS)):
            piece = mine[start:stop]
            dropout = Dropout(
                noise=self._noise,
                random=self._random(_MASKS, self._updates),
                batch_tokens=offsets[-1],
                tokens=spans(offsets, piece)[0],
            )
            scores = label_scores(weights, self._text, batch[piece], dropout)
            gold = self._classes[spans(self._text.offsets, batch[piece])[0]]
            loss = self._parser.outputs.loss(scores, gold)
            gradients = torch.autograd.grad(loss / divisor, list(weights.values()))
            self._optimiser.add_gradients(gradients)
            total += loss.item()
        self._optimiser.step(self._updates, self._epoch)
        return total

    def _average(self) -> Arrays:
        return {WEIGHTS + name: array for name, array in self._optimiser.average().items()}

    def _end_epoch(self) -> Record:
        weights, criterion = self._average(), self._settings.criterion
        scores = self._evaluate(weights)
        record = Record(self._loss / self._lengths.sum(), self._position, scores)
        self._epoch, self._position, self._loss = self._epoch + 1, 0, 0.0
        self._batches = self._shuffled()
        if not self._best_scores or scores[criterion] > self._best_scores[criterion]:
            self._best, self._best_scores, self._best_epoch = weights, scores, self._epoch
        return record

    def _evaluate(self, weights: Arrays) -> Scores:
        if not self._dev:
            return {}
        (dev, text), world = self._dev, self._world
        bounds = balanced_bounds(dev.lengths, world.size)
        self._parser.load(weights)
        own = self._parser.parse(dev, text, np.arange(*bounds[world.rank :][:2]))
        heads, relations = (
            world.concatenate(part.astype(np.int32), np.diff(dev.offsets[bounds])) for part in own
        )
        deprel = Column(self._description["relations"].tolist(), relations)
        scores = attachment_scores(dev, replace(dev, heads=heads).with_columns(deprel=deprel))
        return {name: scores[name] for name in _DEV_SCORES}

    def scores(self) -> Scores:
        return self._best_scores

    def model(self) -> Arrays:
        return self._description | self._best | {"epoch": np.array(self._best_epoch)}

    def state(self) -> Arrays:
        return {f"optimiser/{name}": rows for name, rows in self._optimiser.state().items()} | {
            "counters": np.array([self._epoch, self._position, self._updates]),
            "loss": np.array(self._loss),
            "best_scores": np.array(list(self._best_scores.values()), float),
        }

    def restore(self, model: Arrays, state: Arrays) -> None:
        self._optimiser.restore({name.removeprefix("optimiser/"): a for name, a in state.items()})
        small = {name: a for name, a in state.items() if not name.startswith("optimiser/")}
        small = self._world.broadcast(small)
        self._epoch, self._position, self._updates = small["counters"].tolist()
        self._loss, self._batches = float(small["loss"]), self._shuffled()
        self._best_scores = dict(zip(_DEV_SCORES, small["best_scores"].tolist(), strict=False))
        self._best = {name: a for name, a in model.items() if name.startswith(WEIGHTS)}
        self._best_epoch = int(model.get("epoch", 0))
