"""Training the parser: passes over the treebank, dev scores, and keeping the best pass."""

from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.stage import Arrays, Record, Scores, Stage
from aiparse_hpc.models.kernel_perceptron import decoding
from aiparse_hpc.models.kernel_perceptron.arcs.encoder import ArcEncoder
from aiparse_hpc.models.kernel_perceptron.arcs.norms import monomial_norm
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import STORED_FIELDS
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_vectors
from aiparse_hpc.models.kernel_perceptron.blocks import Blocks
from aiparse_hpc.models.kernel_perceptron.dual import DualLearner, DualModel
from aiparse_hpc.models.kernel_perceptron.earlier import EarlierModel
from aiparse_hpc.models.kernel_perceptron.primal import PrimalLearner, PrimalModel
from aiparse_hpc.models.kernel_perceptron.settings import KernelPerceptronSettings
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.parsing import Treebanks
from aiparse_hpc.scoring.attachment import attachment_scores
from aiparse_hpc.structures.projectivity import choose_decoder
from aiparse_hpc.structures.roots import has_several_roots

# The loop can stop only between steps, so a step is a small share of a pass, and a few blocks.
_LEAST_STEPS_PER_PASS = 16
_MOST_BLOCKS_PER_STEP = 2
# The margin's unit is a median over about so many gold arcs.
_MARGIN_SAMPLE = 512
_CRITERION = "uas_no_punct"
_RECORDED = ("uas", "uas_no_punct")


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
        settings: KernelPerceptronSettings,
        banks: Treebanks,
        vectors: dict[str, TokenVectors],
        labeller: Annotator | None,
        extras: Arrays,
    ) -> None:
        """Only the root needs a `labeller`, for the final LAS, and `extras`, for the model."""
        self._world, self._settings = world, settings
        self._labeller, self._extras = labeller, extras
        train, self._dev = banks.train, banks.dev
        size, arrays = vectors["data.train"].values.shape[1], banks.init.get(settings.model, {})
        self._encoder = encoder = ArcEncoder.fit(settings, train, size, arrays)
        self._shape = world.on_root(lambda: _tree_shape(settings.decoder, train, arrays))
        earlier = EarlierModel(arrays, encoder) if arrays else None
        # The sentences that hypothesis vectors may come from. Those to learn from are the last.
        self._stored, tokens = train, encoder.tokens(train, vectors["data.train"])
        if earlier and not encoder.is_primal:
            self._stored, tokens = earlier.before(train, tokens)
        self._kernel = encoder.kernel(tokens)
        self._blocks = Blocks(train, settings.shuffle, settings.seed)
        is_known = np.asarray(train.heads) >= 0
        self._known_heads = np.repeat(self._blocks.weights, train.lengths)[is_known].sum()
        self._batches: list[np.ndarray] = []
        if dev := self._dev:
            self._dev_tokens = encoder.tokens(dev, vectors["data.dev"])
            self._batches = decoding.batches(np.arange(len(dev)), dev.lengths)
        self._learner = self._make_learner(len(self._stored) - len(train), earlier)
        self._at = _Position()
        self._averaged: tuple[Arrays, DualModel | PrimalModel] | None = None
        self._best: Arrays = {}
        self._heads = self._best_heads = np.zeros(0, np.int32)

    def _make_learner(
        self, first: int, earlier: EarlierModel | None
    ) -> DualLearner | PrimalLearner:
        """`first` is the number of the first sentence to learn from."""
        gold, budget = np.array(self._stored.heads, np.int32), self._settings.budget
        size = budget.size if budget.type == "random" else np.iinfo(np.int32).max
        margin = self._settings.margin and self._settings.margin * self._typical_kernel_value(gold)
        rule = decoding.LearningRule(gold, self._shape, margin=float(margin), random_budget=size)
        blocks = [first + sentences for sentences in self._blocks.sentences]
        if self._encoder.is_primal:
            start = earlier.primal_weights() if earlier and self._world.is_root else None
            return PrimalLearner(self._kernel, rule, blocks, self._world, start)
        scorer = TileScorer(self._kernel, self._world)
        return DualLearner(scorer, rule, blocks, self._settings, earlier.arrays if earlier else {})

    def _typical_kernel_value(self, gold: np.ndarray) -> float:
        """The median of K(x, x) over a sample of gold arcs."""
        function, offsets = self._kernel.function, self._stored.offsets
        if function.gaussian:
            return 1.0
        known = np.flatnonzero(gold >= 0)
        words = known[:: max(len(known) // _MARGIN_SAMPLE, 1)]
        sentences = np.searchsorted(offsets, words, "right") - 1
        arcs = np.stack([sentences, gold[words], words - offsets[sentences] + 1], 1)
        vectors = arc_vectors(self._kernel.layout, self._kernel.training, arcs)
        norm = np.median([monomial_norm(function.order, x) for x in vectors])
        return abs(float(norm) + function.bias) ** len(function.degree)

    @property
    def finished(self) -> bool:
        at, settings = self._at, self._settings
        if self._learner.has_ended and at.block == 0:
            return True
        return at.epoch >= settings.epochs or at.epoch - at.best_epoch >= settings.patience

    @property
    def progress(self) -> float:
        within = (self._at.block + self._at.batch) / (len(self._blocks) + len(self._batches))
        return 1.0 if self.finished else (self._at.epoch + within) / self._settings.epochs

    def step(self) -> Record | None:
        at, blocks = self._at, len(self._blocks)
        stride = min(max(blocks // _LEAST_STEPS_PER_PASS, 1), _MOST_BLOCKS_PER_STEP)
        self._learner.settle(self.pause)
        if at.block < blocks:
            for block in range(at.block, min(at.block + stride, blocks)):
                at.mistakes += self._learner.learn(block, self._blocks.visited(at.epoch, block))
                at.block = block + 1
                self._learner.settle(self.pause)
        elif self._batches:
            runs = self._batches[at.batch : at.batch + stride]
            self._heads = np.append(self._heads, self._parse_dev(runs))
            at.batch += len(runs)
        return self._end_pass() if (at.block, at.batch) == (blocks, len(self._batches)) else None

    def _parse_dev(self, runs: list[np.ndarray]) -> np.ndarray:
        if self._averaged is None:
            weights = self._learner.weights()
            self._averaged = weights, self._learner.model(weights)
        scores = self._averaged[1].scores(self._dev_tokens, runs)
        if self._encoder.is_primal:  # The root alone has the weights.
            return self._world.on_root(lambda: decoding.parse(scores, self._shape))
        return decoding.parse(scores, self._shape)

    def _end_pass(self) -> Record:
        at = self._at
        scores, best = self._score(self._heads), self._score(self._best_heads)
        self._at = _Position(epoch=at.epoch + 1, best_epoch=at.best_epoch)
        if not best or scores[_CRITERION] > best[_CRITERION]:
            self._at.best_epoch, self._best_heads = at.epoch + 1, self._heads
            self._best = self._averaged[0] if self._averaged and self._world.is_root else {}
        self._heads, self._averaged = np.zeros(0, np.int32), None
        shown = {name: scores[name] for name in _RECORDED if scores} | self._learner.sizes()
        return Record(at.mistakes / float(self._known_heads), self._blocks.length, shown)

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
        encoder, tokens, forms = self._encoder, self._kernel.training, self._stored["form"]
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
            arrays |= {f"training/{name}": getattr(tokens, name) for name in STORED_FIELDS}
            arrays |= {"training/words": strings(forms.values), "training/word_ids": forms.ids}
            arrays["training/heads"] = np.asarray(self._stored.heads)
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
            groups = ("hypotheses/", "weights/raw", "weights/averaged")
            self._best = {name: array for name, array in model.items() if name.startswith(groups)}
        self._learner.restore(state)


def _tree_shape(decoder: str, train: Corpus, earlier: Arrays) -> decoding.TreeShape:
    """An `earlier` model's weights suit its own decoder, so `auto` keeps that."""
    several_roots = has_several_roots(train) or bool(earlier.get("several_roots"))
    if earlier and decoder == "auto":
        return decoding.TreeShape(bool(earlier["projective"]), several_roots)
    return decoding.TreeShape(choose_decoder(decoder, train) == "eisner", several_roots)
