"""Data-parallel training: the ranks divide each batch, and each updates a slice of the weights."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from aiparse_hpc.corpus.corpus import Column, Corpus, offsets_of
from aiparse_hpc.corpus.profile import InputCheck
from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.errors import AiparseError
from aiparse_hpc.interfaces.stage import Arrays, Record, Scores, Stage
from aiparse_hpc.models.dep2label.network import initial_weights, label_scores, placement
from aiparse_hpc.models.dep2label.predictor import WEIGHTS, LabelParser, batch_bounds
from aiparse_hpc.models.dep2label.settings import LearningSettings
from aiparse_hpc.models.dep2label.vocabulary import Vocabularies
from aiparse_hpc.neural.dropout import Dropout, draw_noise
from aiparse_hpc.neural.optimiser import Optimiser
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.attachment import attachment_scores

Treebank = tuple[Corpus, TokenVectors | None]

# The batches between two chances to stop, and the most tokens that a rank holds at once.
_BATCHES_PER_STEP, _PIECE_TOKENS = 8, 4000


class LabellingStage(Stage):
    """`description` is the model without its weights; `classes` are the training tokens' own."""

    def __init__(
        self,
        world: World,
        settings: LearningSettings,
        description: Arrays,
        classes: np.ndarray,
        train: Treebank,
        dev: Treebank | None,
        seed: int,
    ) -> None:
        self._world, self._settings, self._seed = world, settings, seed
        self._description, self._classes = description, classes
        self._parser = parser = LabelParser(settings, description, InputCheck(description))
        self._text, self._lengths = parser.read(*train), train[0].lengths
        self._dev = dev and (dev[0], parser.read(*dev))
        self._batch = settings.batch or int(np.clip(train[0].tokens // 130, 200, 1500))
        vocabulary = Vocabularies(description, settings.network)
        sizes = int(description.get("vector_size", 0)), sum(parser.outputs.sizes)
        initial = initial_weights(settings.network, vocabulary, *sizes, seed)
        self._device, dtype = placement(settings)
        self._optimiser = Optimiser(world, settings.optimiser, initial, dtype)
        self._slopes = self._optimiser.named(self._optimiser.slopes)
        longest = max(array.size for name, array in initial.items() if "embed" not in name)
        like = torch.zeros(0, device=self._device, dtype=dtype)
        self._noise = draw_noise(settings.dropout, longest, seed, like)
        self._epoch = self._position = self._updates = self._best_epoch = 0
        self._loss, self._batches = 0.0, self._shuffled()
        self._best, self._best_scores = self._average(), Scores()

    @property
    def finished(self) -> bool:
        return self._epoch >= self._settings.epochs

    @property
    def progress(self) -> float:
        return min(1.0, (self._epoch + self._position / len(self._batches)) / self._settings.epochs)

    def _shuffled(self) -> list[np.ndarray]:
        order = np.random.default_rng([self._seed, 2, self._epoch]).permutation(len(self._lengths))
        tokens = self._lengths.sum()
        even = -(-tokens // max(round(tokens / self._batch), 1))
        return np.split(order, batch_bounds(self._lengths[order], even)[1:-1])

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
        world, optimiser, ours = self._world, self._optimiser, self._settings.optimiser
        self._updates += 1
        offsets = offsets_of(self._lengths[batch])
        mine = np.flatnonzero(_deal(self._lengths[batch], world.size) == world.rank)
        named = optimiser.named(optimiser.weights.to(self._device))
        weights = {name: tensor.detach().requires_grad_() for name, tensor in named.items()}
        total, divisor = 0.0, offsets[-1] if ours.type == "adam" else len(batch)
        if not len(mine):
            optimiser.slopes.zero_()
        for start, stop in pairwise(batch_bounds(self._lengths[batch[mine]], _PIECE_TOKENS)):
            places, random = mine[start:stop], np.random.default_rng([self._seed, 3, self._updates])
            dropout = Dropout(self._noise, random, offsets[-1], spans(offsets, places)[0])
            scores = label_scores(weights, self._text, batch[places], dropout)
            gold = self._classes[spans(self._text.offsets, batch[places])[0]]
            loss = self._parser.outputs.loss(scores, gold)
            found = torch.autograd.grad(loss / divisor, list(weights.values()))
            for slopes, new in zip(self._slopes.values(), found, strict=True):
                slopes.add_(new.cpu()) if start else slopes.copy_(new)
            total += loss.item()
        rate = ours.rate / (1 + ours.decay * self._epoch)
        optimiser.step(self._updates, rate * min(1, self._updates / (ours.warmup + 1)))
        return total

    def _average(self) -> Arrays:
        named = self._optimiser.named(self._optimiser.average())
        return {WEIGHTS + name: array for name, array in named.items()}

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
        return {name: scores[name] for name in ("uas", "las")}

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
        self._best_scores = dict(zip(("uas", "las"), small["best_scores"].tolist(), strict=False))
        self._best = {name: a for name, a in model.items() if name.startswith(WEIGHTS)}
        self._best_epoch = int(model.get("epoch", 0))


def _deal(lengths: np.ndarray, ranks: int) -> np.ndarray:
    """Each sentence's rank: the longest go first, each to the rank that has the fewest tokens."""
    owners, loads = np.empty(len(lengths), int), [0] * ranks
    for sentence in np.argsort(-lengths, stable=True):
        owners[sentence] = rank = loads.index(min(loads))
        loads[rank] += lengths[sentence]
    return owners
