"""Training the parser: passes over the treebank, dev scores, and keeping the best pass."""

from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.stage import Arrays, Record, Scores, Stage
from aiparse_hpc.models.kernel_perceptron.arcs.encoder import Encoder
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_vectors
from aiparse_hpc.models.kernel_perceptron.decoding import Rule, Shape
from aiparse_hpc.models.kernel_perceptron.dual import DualLearner
from aiparse_hpc.models.kernel_perceptron.models import (
    BATCH_TOKENS,
    DualModel,
    PrimalModel,
    batches,
    parse,
)
from aiparse_hpc.models.kernel_perceptron.primal import PrimalLearner
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import Scorer
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.structures.projectivity import choose_decoder
from aiparse_hpc.structures.roots import has_several_roots

# A larger block has more updates of its own, which every rank scores; a smaller one, more messages.
_BLOCK_TOKENS = 768
_MOST_BLOCKS_PER_STEP = 2
_MARGIN_SAMPLE = 512
_CRITERION = "uas_no_punct"
_RECORDED = ("uas", "uas_no_punct")


@dataclass(frozen=True)
class Treebank:
    corpus: Corpus
    vectors: TokenVectors


@dataclass
class _Position:
    """How far training has come. A pass learns from its blocks, then parses the dev batches."""

    epoch: int = 0
    block: int = 0
    batch: int = 0
    mistakes: int = 0
    best_epoch: int = 0


class KernelStage(Stage):
    """The objective is the share of a pass's words that got a wrong head, under the margin."""

    def __init__(
        self,
        world: World,
        encoder: Encoder,
        train: Treebank,
        dev: Treebank | None,
        seed: int,
        labeller: Annotator | None,
        extras: Arrays,
    ) -> None:
        """Only the root needs a `labeller`, for the final LAS, and `extras`, for the model."""
        self._labeller = labeller
        self._world, self._encoder, self._settings = world, encoder, encoder.settings
        self._train, self._dev = train.corpus, dev.corpus if dev else None
        decoder = world.on_root(lambda: choose_decoder(self._settings.decoder, train.corpus))
        self._shape = Shape(decoder == "eisner", has_several_roots(train.corpus))
        self._layout, self._extras = encoder.layout(), extras
        self._tokens = encoder.tokens(train.corpus, train.vectors)
        self._scorer = Scorer(encoder.function(), self._layout, self._tokens, world)
        order = np.arange(len(train.corpus))
        if self._settings.shuffle:
            order = np.random.default_rng(seed).permutation(order)
        self._blocks = batches(order, train.corpus.lengths, _BLOCK_TOKENS)
        self._batches: list[np.ndarray] = []
        if dev:
            self._dev_tokens = encoder.tokens(dev.corpus, dev.vectors)
            self._batches = batches(np.arange(len(dev.corpus)), dev.corpus.lengths, BATCH_TOKENS)
        self._learner = self._make_learner(seed)
        self._at = _Position()
        self._averaged: tuple[Arrays, DualModel | PrimalModel] | None = None
        self._best: Arrays = {}
        self._heads = self._best_heads = np.zeros(0, np.int32)

    def _make_learner(self, seed: int) -> DualLearner | PrimalLearner:
        gold, budget = np.array(self._train.heads, np.int32), self._settings.budget
        size = np.iinfo(np.int32).max if budget.type == "none" else budget.size
        margin = self._settings.margin and self._settings.margin * self._typical_kernel_value(gold)
        rule = Rule(gold, self._shape, float(margin), size, budget.type == "random")
        if self._encoder.is_primal:
            task = (self._layout, self._encoder.order, self._tokens, rule)
            return PrimalLearner(*task, self._blocks, self._world)
        return DualLearner(self._scorer, rule, self._blocks, seed, self._world)

    def _typical_kernel_value(self, gold: np.ndarray) -> float:
        """The median of K(x, x) over a sample of gold arcs."""
        function, offsets = self._scorer.function, self._tokens.offsets
        if function.gaussian:
            return 1.0
        words = np.arange(0, len(gold), max(len(gold) // _MARGIN_SAMPLE, 1))
        sentences = np.searchsorted(offsets, words, "right") - 1
        arcs = np.stack([sentences, gold[words], words - offsets[sentences] + 1], 1)
        squares = np.square(arc_vectors(self._layout, self._tokens, arcs), dtype=np.float64)
        # Order 1, 2 or 3 of Newton's identities; see `powers`.
        p1, p2, p3 = ((squares**k).sum(axis=1) if k <= function.order else 0 for k in (1, 2, 3))
        norms = (p1, (p1**2 + p2) / 2, (p1**3 + 3 * p1 * p2 + 2 * p3) / 6)[function.order - 1]
        return abs(float(np.median(norms)) + function.bias) ** len(function.degree)

    @property
    def finished(self) -> bool:
        at, settings = self._at, self._settings
        if self._learner.is_full and at.block == 0:
            return True
        return at.epoch >= settings.epochs or at.epoch - at.best_epoch >= settings.patience

    @property
    def progress(self) -> float:
        within = (self._at.block + self._at.batch) / (len(self._blocks) + len(self._batches))
        return 1.0 if self.finished else (self._at.epoch + within) / self._settings.epochs

    def step(self) -> Record | None:
        at, blocks = self._at, len(self._blocks)
        stride = min(max(blocks // 16, 1), _MOST_BLOCKS_PER_STEP)
        if at.block < blocks:
            for block in range(at.block, min(at.block + stride, blocks)):
                at.mistakes += self._learner.learn(block)
            at.block = block + 1
        else:
            runs = self._batches[at.batch : at.batch + stride]
            self._heads = np.append(self._heads, self._parse_dev(runs))
            at.batch += len(runs)
        return self._end_pass() if (at.block, at.batch) == (blocks, len(self._batches)) else None

    def _parse_dev(self, runs: list[np.ndarray]) -> np.ndarray:
        if self._averaged is None:
            weights = self._learner.weights()
            self._averaged = (
                weights,
                (
                    PrimalModel(self._layout, self._encoder.order, weights)
                    if self._encoder.is_primal
                    else DualModel(self._scorer, weights)
                ),
            )
        task = (self._averaged[1], self._dev_tokens, runs, self._shape)
        return (
            self._world.on_root(lambda: parse(*task)) if self._encoder.is_primal else parse(*task)
        )

    def _end_pass(self) -> Record:
        at = self._at
        scores, best = self._score(self._heads), self._score(self._best_heads)
        self._at = _Position(epoch=at.epoch + 1, best_epoch=at.best_epoch)
        if not best or scores[_CRITERION] > best[_CRITERION]:
            self._at.best_epoch, self._best_heads = at.epoch + 1, self._heads
            self._best = self._averaged[0] if self._averaged and self._world.is_root else {}
        self._heads, self._averaged = np.zeros(0, np.int32), None
        shown = {name: scores[name] for name in _RECORDED if scores} | self._learner.sizes()
        return Record(at.mistakes / self._train.tokens, len(self._train), shown)

    def _score(self, heads: np.ndarray) -> Scores:
        if not self._dev or not len(heads):
            return {}
        scores = attachment_scores(self._dev, replace(self._dev, heads=heads))
        return {name: score for name, score in scores.items() if not name.startswith("las")}

    def scores(self) -> Scores:
        dev, heads = self._dev, self._best_heads
        if not (dev and self._labeller and len(heads)):
            return self._score(heads)
        return attachment_scores(dev, self._labeller(replace(dev, heads=heads)))

    def model(self) -> Arrays:
        if not self._world.is_root:
            return {}
        encoder, tokens, forms = self._encoder, self._tokens, self._train["form"]
        arrays = (self._best or self._learner.weights()) | self._extras
        arrays |= {
            "epoch": np.array(self._at.best_epoch),
            "projective": np.array(self._shape.projective, np.uint8),
            "several_roots": np.array(self._shape.several_roots, np.uint8),
            "dimensions": np.array(encoder.dimensions),
            "tags/names": strings(encoder.tag_names),
            "tags/values": encoder.tag_values,
        }
        if not encoder.is_primal:
            fields = ("offsets", "rows", "vectors", "tags")
            arrays |= {f"training/{name}": getattr(tokens, name) for name in fields}
            arrays |= {"training/words": strings(forms.values), "training/word_ids": forms.ids}
            arrays["training/heads"] = np.asarray(self._train.heads)
        return arrays

    def state(self) -> Arrays:
        position = np.array(list(vars(self._at).values()))
        own = {"position": position, "dev_heads": self._heads, "best_dev_heads": self._best_heads}
        return own | self._learner.state()

    def restore(self, model: Arrays, state: Arrays) -> None:
        own = [np.array(state.get(name)) for name in ("position", "dev_heads", "best_dev_heads")]
        position, self._heads, self._best_heads = self._world.broadcast(own)
        self._at = _Position(*position.tolist())
        if len(self._best_heads):
            self._best = {
                k: v for k, v in model.items() if k.startswith(("hypotheses/", "weights/"))
            }
        self._learner.restore(state)
