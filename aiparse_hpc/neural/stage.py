"""Data-parallel training: the ranks divide each batch, and each updates a slice of the weights."""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.errors import AiparseError, InputError
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Record, Scores, Stage
from aiparse_hpc.learning.epochs import epoch_visits, weights_of
from aiparse_hpc.neural.batches import batch_bounds, deal, shuffled_batches
from aiparse_hpc.neural.devices import WEIGHTS, placed_weights
from aiparse_hpc.neural.dropout import Dropout, draw_noise
from aiparse_hpc.neural.encoders.encoder import Batch
from aiparse_hpc.neural.layers import InitialWeights
from aiparse_hpc.neural.network import Lesson, Network
from aiparse_hpc.neural.optimiser import ShardedOptimiser
from aiparse_hpc.neural.pace import batch_tokens, epochs, share_of_rates
from aiparse_hpc.neural.settings import NeuralSettings
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World

# Each use of chance has its own stream of random numbers.
_INITIAL_WEIGHTS, _NOISE, _ORDER, _MASKS = range(4)


class NeuralStage(Stage):
    """`start` has the weights to begin with, pretrained or of an earlier run, on the root alone.

    So it is with the lesson's targets, which must be by token if the text comes in blocks.
    `vectors` are by the key of their corpus. The dev score `criterion` chooses the best epoch.
    """

    def __init__(
        self,
        world: World,
        settings: NeuralSettings,
        network: Network,
        lesson: Lesson,
        treebanks: Treebanks,
        start: Arrays,
        vectors: dict[str, TokenVectors],
        criterion: str,
    ) -> None:
        self._world, self._settings, self._criterion = world, settings, criterion
        self._network, self._lesson = network, lesson
        self._blocks, self._block_count = treebanks.blocks, len(treebanks.blocks or [0])
        self._take(0, treebanks.train, vectors.get("data.train"))
        tokens = (treebanks.blocks or treebanks.train).tokens
        self._dev = self._dev_parts(treebanks.dev, vectors.get("data.dev")) if treebanks.dev else []
        self._batch_tokens, self._epochs = batch_tokens(settings, tokens), epochs(settings, tokens)
        self._set_up_weights(start, share_of_rates(tokens) if treebanks.init else 1)
        self._epoch = self._position = self._updates = self._best_epoch = 0
        self._loss, self._batches = 0.0, self._shuffled()
        # The batches and the tokens of the epoch's earlier blocks.
        self._passed = np.zeros(2, np.int64)
        self._best, self._best_scores = Arrays(), Scores()

    def _take(self, block: int, train: Corpus, vectors: TokenVectors | None = None) -> None:
        encoder, targets = self._network.encoder, self._lesson.targets
        self._block, self._train, self._text = block, train, encoder.read(train, vectors)
        self._lengths, self._costs = train.lengths, encoder.costs(train, self._text)
        own = self._blocks.rows(block, targets) if self._blocks else targets
        self._targets = self._world.broadcast(own)

    def _turn_to(self, block: int) -> None:
        if self._blocks and block != self._block:
            self._take(block, self._blocks.load(block))
        self._batches = self._shuffled()

    def _set_up_weights(self, start: Arrays, rate_share: float) -> None:
        world, settings, network, initial = self._world, self._settings, self._network, Arrays()

        def frozen_part() -> Arrays:
            initial.update(self._initial_weights(start))
            frozen = [name for name in initial if network.encoder.is_frozen(name)]
            return {WEIGHTS + name: initial.pop(name) for name in frozen}

        self._frozen_arrays = world.on_root(frozen_part)
        self._frozen = placed_weights(self._frozen_arrays, network.placement)

        def rate_of(name: str) -> float:
            if not name.startswith("encoder/"):
                return rate_share * settings.optimiser.rate
            decay = settings.encoder.layer_decay ** network.encoder.layers_above(name)
            return rate_share * settings.encoder.rate * decay

        self._optimiser = ShardedOptimiser(
            world, settings.optimiser, initial, network.placement, rate_of
        )
        # A mask covers a layer's units, or all its recurrent weights.
        leaves = self._optimiser.leaves.items()
        longest = max(w.numel() if "recurrent" in name else max(w.shape) for name, w in leaves)
        longest = max(longest, 8 * network.encoder.width)
        rates = settings.dropout.model_dump()
        self._noise = draw_noise(rates, longest, self._random(_NOISE), network.placement)

    def _initial_weights(self, start: Arrays) -> Arrays:
        old = {k.removeprefix(WEIGHTS): a for k, a in start.items() if k.startswith(WEIGHTS)}
        weights, network = InitialWeights(self._random(_INITIAL_WEIGHTS), old), self._network
        weights.arrays |= {name: old[name] for name in sorted(old) if name.startswith("encoder/")}
        network.encoder.add_weights(weights)
        for head in network.heads:
            head.add_weights(weights, network.encoder.width)
        if lost := sorted(old.keys() - weights.arrays.keys()):
            raise InputError(
                f"init: this run has no place for the stored {lost[0]}. "
                "Leave `network` and `tags` as that run had them"
            )
        return weights.arrays

    def _dev_parts(
        self, dev: Corpus, vectors: TokenVectors | None
    ) -> list[tuple[Corpus, Any] | None]:
        """This rank's sentences for each round of scoring, and the encoder's reading of them."""
        world, encoder, parts = self._world, self._network.encoder, list[Any]()
        rounds = math.ceil(dev.tokens / (world.size * encoder.tokens_per_pause))
        bounds = balanced_bounds(dev.lengths, rounds * world.size)
        for start, stop in list(pairwise(bounds))[world.rank :: world.size]:
            part = dev.select(np.arange(start, stop))
            tokens = slice(dev.offsets[start], dev.offsets[stop])
            own = vectors and replace(vectors, rows=vectors.rows[tokens])
            parts.append((part, encoder.read(part, own)) if len(part) else None)
        return parts

    @property
    def finished(self) -> bool:
        return self._epoch >= self._epochs

    @property
    def progress(self) -> float:
        share = (self._block + self._position / len(self._batches)) / self._block_count
        return min(1.0, (self._epoch + share) / self._epochs)

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, *stream])

    def _shuffled(self) -> list[np.ndarray]:
        turn = self._epoch * self._block_count + self._block
        visits = epoch_visits(weights_of(self._train), self._settings.seed, turn)
        random, by_length = self._random(_ORDER, turn), self._network.encoder.pads
        batches = shuffled_batches(self._lengths[visits], self._batch_tokens, random, by_length)
        return [visits[batch] for batch in batches]

    def step(self) -> Record | None:
        loss = 0.0
        for sentences in self._batches[self._position :][: self._network.encoder.batches_per_step]:
            loss += self._learn(sentences)
            self._position += 1
        self._loss += sum(self._world.gather_everywhere(loss))
        if not math.isfinite(self._loss):
            rates = "optimiser.rate" + " and encoder.rate" * bool(self._settings.encoder.name)
            error = AiparseError(f"the loss is no longer finite; lower {rates}")
            error.on_all_ranks = True
            raise error
        if self._position < len(self._batches):
            return None
        if self._block + 1 == self._block_count:
            return self._end_epoch()
        self._passed, self._position = self._seen(), 0
        self._turn_to(self._block + 1)
        return None

    def _seen(self) -> np.ndarray:
        """The epoch's batches and tokens, up to the end of the present block."""
        tokens = sum(self._lengths[batch].sum() for batch in self._batches)
        return self._passed + np.array([len(self._batches), tokens])

    def _learn(self, sentences: np.ndarray) -> float:
        """One update. Returns this rank's share of the batch's loss."""
        self._updates += 1
        network, total = self._network, 0.0
        costs, offsets = self._costs[sentences], offsets_of(self._lengths[sentences])
        mine = np.flatnonzero(deal(costs, self._world.size) == self._world.rank)
        weights, targets = self._frozen | self._optimiser.leaves, self._targets
        divisor = offsets[-1] if self._settings.optimiser.type == "adam" else len(sentences)
        for start, stop in pairwise(batch_bounds(costs[mine], network.encoder.training_pass)):
            dropout = Dropout(
                noise=self._noise,
                random=self._random(_MASKS, self._updates),
                batch_tokens=offsets[-1],
                tokens=spans(offsets, mine[start:stop])[0],
            )
            batch = Batch.of(self._train, sentences[mine[start:stop]])
            words = network.encoder(weights, self._text, batch, dropout)
            loss = torch.stack(
                [h.loss(weights, words, batch, targets) for h in network.heads]
            ).sum()
            (loss / divisor).backward()
            total += loss.item()
        self._optimiser.step(self._updates, self._epoch, self.progress)
        return total

    def _end_epoch(self) -> Record:
        scores, criterion = self._evaluate(), self._criterion
        batches, tokens = self._seen().tolist()
        record = Record(self._loss / tokens, batches, scores)
        self._epoch, self._position, self._loss = self._epoch + 1, 0, 0.0
        self._passed = np.zeros_like(self._passed)
        self._turn_to(0)
        if not self._best_scores or scores[criterion] > self._best_scores[criterion]:
            self._best = {WEIGHTS + name: a for name, a in self._optimiser.average().items()}
            self._best_scores, self._best_epoch = scores, self._epoch
        return record

    def _evaluate(self) -> Scores:
        if not self._dev:
            return {}
        weights, tally = self._frozen | self._optimiser.for_prediction(), Counter[str]()
        for number, part in enumerate(self._dev):
            if number:
                self.pause()
            tally += self._network.tally(weights, *part) if part else Counter()
        tally = sum(self._world.gather_everywhere(tally), Counter())
        # The last head has the main task, whose scores are shown first.
        by_head = (head.scores(tally) for head in reversed(self._network.heads))
        return {name: score for scores in by_head for name, score in scores.items()}

    def scores(self) -> Scores:
        return self._best_scores

    def model(self) -> Arrays:
        """Before the first epoch has ended there is no model, so no weights are stored for one."""
        weights = self._frozen_arrays | self._best if self._best_epoch else {}
        return self._lesson.description | weights | {"epoch": np.array(self._best_epoch)}

    def state(self) -> Arrays:
        """A run whose rate has fallen to zero cannot go on, so it does not keep its optimiser."""
        is_over = self.finished and self._settings.optimiser.schedule == "linear"
        optimiser = {} if is_over else self._optimiser.state()
        return {f"optimiser/{name}": rows for name, rows in optimiser.items()} | {
            "counters": np.array([self._epoch, self._position, self._updates]),
            "block": np.array([self._block, *self._passed]),
            "loss": np.array(self._loss),
            "best_scores": np.array(list(self._best_scores.values()), float),
        }

    def restore(self, model: Arrays, state: Arrays) -> None:
        small = {name: a for name, a in state.items() if not name.startswith("optimiser/")}
        small = self._world.broadcast(small | {"epoch": model.get("epoch", np.array(0))})
        self._epoch, self._position, self._updates = small["counters"].tolist()
        if not (self.finished and self._settings.optimiser.schedule == "linear"):
            self._optimiser.restore({k.removeprefix("optimiser/"): a for k, a in state.items()})
        block, *passed = small.get("block", (0, 0, 0))
        self._loss, self._passed = float(small["loss"]), np.array(passed)
        self._turn_to(int(block))
        names = (name for head in reversed(self._network.heads) for name in head.score_names)
        self._best_scores = dict(zip(names, small["best_scores"].tolist(), strict=False))
        learnt = model.keys() - self._frozen_arrays.keys()
        self._best = {name: model[name] for name in sorted(learnt) if name.startswith(WEIGHTS)}
        self._best_epoch = int(small["epoch"])
