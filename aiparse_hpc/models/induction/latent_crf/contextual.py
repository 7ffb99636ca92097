"""The latent CRF with an encoder's vectors x as its features (after Zhou, Li, Li and Zhang 2022).

    score(y) = sum over t of  x[t] . W[:, y[t]] + b[y[t]] + anchors[word[t], y[t]] + A[y[t-1], y[t]]

`anchors` takes the place of the reconstruction: it is the log of p(class | word) in the starting
model, with a floor, and stays fixed. Each iteration finds the best classes and then fits W and b to
them in closed form, as the log density of Gaussian classes with one covariance:

    W = C^-1 means        b[k] = -means[:, k] . W[:, k] / 2

A token counts as 1 / sqrt(its word's count) in those, or a few common words would set them all.

Classes of word types cannot tell apart the uses of one word, such as the past tense and the
participle. The third iteration therefore halves each class along its main axis. For two iterations
y runs over the halves, and `groups` merges those into as many classes as the start had. The fifth
goes on from the merged classes, and takes its anchors from them. The next three do all that again.

Chunks are encoded and summed one by one, and the sums added as integers, alike on any ranks.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise, repeat

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.corpus.corpus import Corpus, column_of
from aiparse_hpc.corpus.shares.share import sentences_between
from aiparse_hpc.interfaces.stage import Arrays, Record
from aiparse_hpc.models.induction.handover import (
    label_counts,
    label_type,
    smoothed_transitions,
    tally,
    transition_arrays,
    transitions_of,
)
from aiparse_hpc.models.induction.inducer import Inducer, InductionTask
from aiparse_hpc.models.induction.latent_crf.merging import merged_classes
from aiparse_hpc.models.induction.settings import CrfSettings, InducingEncoder
from aiparse_hpc.models.induction.tagging.annotator import InducedTagger
from aiparse_hpc.models.induction.tagging.unseen import index_of
from aiparse_hpc.neural.encoders.vectors import ContextualVectors
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.viterbi import log_scores, viterbi

# The factors of the Gaussians' log density, which is overconfident, and of the log transitions.
_DENSITY_WEIGHT, _CHAIN_WEIGHT = 0.25, 1.0
# The log density's factor when halves are merged. It counts all tokens, and so must be far smaller.
_MERGING_WEIGHT = 0.003
# A class that the start never gave a word begins so far behind, in nats.
_ANCHOR = 4.0
# Sums are added in steps of one over this.
_UNITS = float(1 << 16)
# The ranks may stop after so many chunks each.
_CHUNKS_AT_ONCE = 4
# Added to the covariance's diagonal, as a share of its mean, for texts with few tokens.
_RIDGE = 1e-3
# The classes are halved after so many iterations. A third time loses more than it gains.
_HALVED_AFTER = (2, 5)
_POWER_ITERATIONS = 10
_OWN = ("vector_weights", "class_biases", "transitions", "start", "anchors", "groups", "bigrams")


def best_classes(
    model: Arrays, offsets: np.ndarray, words: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, float]:
    """The best y, and the sum of the tokens' own scores. A word that is new has the number -1."""
    scores = vectors.astype(np.float32) @ model["vector_weights"] + model["class_biases"]
    scores += model["anchors"][words] * (words >= 0)[:, None]
    chain = smoothed_transitions(model["bigrams"]) if "bigrams" in model else transitions_of(model)
    tokens = np.arange(len(words), dtype=np.int32)
    classes = viterbi(offsets, _CHAIN_WEIGHT * log_scores(chain), pad_columns(scores), tokens)
    return classes, float(scores[tokens, classes].sum())


def _grouped(model: Arrays, labels: np.ndarray) -> np.ndarray:
    return model["groups"][labels] if "groups" in model else labels


class ContextualCrf(Inducer):
    """The vectors are in no checkpoint, so a run that resumes computes them again."""

    def __init__(
        self,
        world: World,
        task: InductionTask,
        settings: CrfSettings,
        encoder: InducingEncoder,
        arrays: Arrays,
    ) -> None:
        super().__init__(world, task)
        self._iterations, self._dimensions = settings.iterations, encoder.dimensions
        self._encode = ContextualVectors(world.broadcast(arrays), encoder.layers)
        self._weights = (task.text.word_counts**-0.5).astype(np.float32)
        self._done, self._emissions = 0, np.zeros(0)
        self._own: Arrays = world.on_root(self._take_over)

    def _take_over(self) -> Arrays:
        counts, classes = label_counts(self.task.start), self.task.classes
        self._emissions = counts / np.maximum(counts.sum(0), 1)
        return transition_arrays(transitions_of(self.task.start)) | {
            "anchors": _anchors(counts),
            "vector_weights": np.zeros((self._encode.width, classes), np.float32),
            "class_biases": np.zeros(classes, np.float32),
        }

    @property
    def finished(self) -> bool:
        return self._done >= self._iterations

    @property
    def progress(self) -> float:
        return self._done / max(self._iterations, 1)

    def _chunks(self) -> Iterator[Corpus]:
        text = self.task.text
        return (sentences_between(text.corpus, *cut) for cut in pairwise(text.chunk_cuts()))

    @cached_property
    def _vectors(self) -> list[np.ndarray]:
        """Those of each of this rank's chunks."""
        chunks, vectors = list(self._chunks()), list[np.ndarray]()
        while self.world.sum(np.array([len(chunks) - len(vectors)]))[0]:
            for chunk in chunks[len(vectors) :][:_CHUNKS_AT_ONCE]:
                words = chunk.with_columns(form=column_of(chunk["form"].values, chunk["form"].ids))
                vectors.append(self._encode(words).astype(np.float16))
            self.breathe()
        return vectors

    @cached_property
    def _moments(self) -> np.ndarray:
        """The weighted sum of x x^T, where x has a 1 appended."""
        total = np.zeros((self._encode.width + 1,) * 2, np.int64)
        for chunk, vectors in zip(self._chunks(), self._vectors, strict=True):
            rows = _with_ones(vectors) * np.sqrt(self._weights[chunk["form"].ids, None])
            total += _in_units(rows.T @ rows)
        return self.world.sum(total) / _UNITS

    def _labelled(self) -> tuple[list[np.ndarray], float]:
        """The best y in each of this rank's chunks, and the score of all ranks."""
        found = [
            best_classes(self._own, chunk.offsets, chunk["form"].ids, vectors)
            for vectors, chunk in zip(self._vectors, self._chunks(), strict=True)
        ]
        score = np.array([sum(round(own * _UNITS) for _, own in found)])
        return [labels for labels, _ in found], self.world.sum(score)[0] / _UNITS

    def _class_sums(
        self, labels: list[np.ndarray], count: int, weights: Iterable[np.ndarray | float]
    ) -> np.ndarray:
        """Each class's weighted sum of x over all ranks. `weights` are by chunk, like `labels`."""
        sums = np.zeros((count, self._encode.width + 1), np.int64)
        for vectors, own, weight in zip(self._vectors, labels, weights, strict=False):
            members = (own == np.arange(count)[:, None]) * np.float32(weight)
            sums += _in_units(members @ _with_ones(vectors))
        return self.world.sum(sums) / _UNITS

    def _halved(self, labels: list[np.ndarray]) -> list[np.ndarray]:
        """Class k becomes 2k and 2k + 1, on the two sides of its mean along its main axis.

        The vectors are whitened for that, or the same few axes would dominate every class.
        """
        count, moments = self.task.classes, self._moments
        whitening = self.world.on_root(lambda: _whitening(moments, self._dimensions))
        sums = self._class_sums(labels, count, repeat(1))
        means = sums[:, :-1] / sums[:, -1:].clip(1)

        def positions(axes: np.ndarray) -> list[np.ndarray]:
            weights = axes / np.linalg.norm(axes, axis=1, keepdims=True).clip(1e-9) @ whitening.T
            weights, centres = weights.astype(np.float32), (weights * means).sum(1)
            pairs = zip(self._vectors, labels, strict=True)
            return [(vectors * weights[own]).sum(1) - centres[own] for vectors, own in pairs]

        axes = self.task.random("halving").normal(size=(count, whitening.shape[1]))
        for _ in range(_POWER_ITERATIONS):
            axes = self._class_sums(labels, count, positions(axes))[:, :-1] @ whitening
            self.breathe()
        return [2 * own + (side > 0) for own, side in zip(labels, positions(axes), strict=True)]

    def improve(self) -> Record:
        (labels, score), own = self._labelled(), self._own
        is_merging = "groups" in own and self._done - 1 not in _HALVED_AFTER
        if is_merging:
            labels, own = [_grouped(own, halves) for halves in labels], {}
        elif self._done in _HALVED_AFTER:
            labels, own = self._halved(labels), own | {"anchors": own["anchors"].repeat(2, 1)}
        count = self.task.classes if is_merging else own["anchors"].shape[1]
        moments = self._moments
        weights = (self._weights[chunk["form"].ids] for chunk in self._chunks())
        sums = self._class_sums(labels, count, weights)
        plain = self._class_sums(labels, count, repeat(1))
        counted = tally(self.world, self.task.text, _joined(labels, count), count)
        self._own = own | self.world.on_root(
            lambda: (
                self._counted(counted, plain[:, :-1])
                | _discriminants(moments, sums, self._dimensions)
                | ({"anchors": _anchors(label_counts(counted))} if is_merging else {})
            )
        )
        self._done += 1
        return Record(objective=-score, evaluations=1)

    def _counted(self, counted: Arrays, sums: np.ndarray) -> Arrays:
        """The arrays that follow from a tally of y, and from its unweighted sums of x."""
        counts, bigrams, halves = label_counts(counted), counted["tally/transitions"], Arrays()
        if counts.shape[1] > self.task.classes:
            scale = _MERGING_WEIGHT**0.5 * _whitening(self._moments, self._dimensions)
            groups = merged_classes(bigrams, counts, sums @ scale, self.task.classes)
            halves, members = (
                {"groups": groups, "bigrams": bigrams},
                np.eye(groups.max() + 1)[groups],
            )
            counts = (counts @ members).astype(np.float32)
            bigrams = np.vstack([members.T @ bigrams[:-1], bigrams[-1]]) @ members
        self._emissions = counts / np.maximum(counts.sum(0), 1)
        return transition_arrays(smoothed_transitions(bigrams)) | halves

    def decode(self) -> np.ndarray:
        return _joined([_grouped(self._own, own) for own in self._labelled()[0]], self.task.classes)

    def parameters(self) -> Arrays:
        return self._own | {"emissions": self._emissions}

    def state(self) -> Arrays:
        return {"iterations": np.array(self._done)}

    def restore(self, model: Arrays, state: Arrays) -> None:
        self._emissions = model.get("emissions", self._emissions)
        self._own = self.world.broadcast({name: model[name] for name in _OWN if name in model})
        self._done = int(self.world.broadcast(state.get("iterations")))


def _anchors(counts: np.ndarray) -> np.ndarray:
    return np.log1p(counts / counts.sum(1, keepdims=True) * float(np.exp(_ANCHOR)))


def _with_ones(vectors: np.ndarray) -> np.ndarray:
    return np.pad(vectors.astype(np.float32), ((0, 0), (0, 1)), constant_values=1)


def _in_units(sums: np.ndarray) -> np.ndarray:
    return np.rint(sums * _UNITS).astype(np.int64)


def _joined(labels: list[np.ndarray], classes: int) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int32), *labels]).astype(label_type(classes))


def _principal(moments: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vectors' mean, the axes along which they vary most, and their variances along those."""
    centre = moments[-1, :-1] / moments[-1, -1]
    variances, axes = np.linalg.eigh(moments[:-1, :-1] / moments[-1, -1] - np.outer(centre, centre))
    return centre, axes[:, -dimensions:], variances[-dimensions:].clip(0)


def _whitening(moments: np.ndarray, dimensions: int) -> np.ndarray:
    _, axes, variances = _principal(moments, dimensions)
    return axes / np.sqrt(variances + _RIDGE * variances.mean() + 1e-9)


def _discriminants(moments: np.ndarray, sums: np.ndarray, dimensions: int) -> Arrays:
    """W and b, within the directions in which the vectors vary most."""
    mass, sizes = moments[-1, -1], sums[:, -1].clip(1e-9)
    centre, axes, variances = _principal(moments, dimensions)
    means = (sums[:, :-1] / sizes[:, None] - centre) @ axes
    within = np.diag(variances) - means.T * (sums[:, -1] / mass) @ means
    within += (_RIDGE * within.diagonal().mean() + 1e-9) * np.eye(len(within))
    solved = np.linalg.solve(within, means.T)
    weights = axes @ solved
    biases = -np.einsum("kd,dk->k", means, solved) / 2 - centre @ weights
    arrays = {"vector_weights": weights, "class_biases": biases}
    return {name: (_DENSITY_WEIGHT * array).astype(np.float32) for name, array in arrays.items()}


class ContextualTagger(InducedTagger):
    block_characters = 1 << 16

    def __init__(self, model: Arrays, encoder: InducingEncoder, column: str) -> None:
        super().__init__(model, column)
        self._model, self._index = model, index_of(model["words"])
        self._encode = ContextualVectors(model, encoder.layers)

    def _classes(self, corpus: Corpus) -> np.ndarray:
        text = self._as_trained(corpus)
        words = text["form"].lookup(self._index)
        labels, _ = best_classes(self._model, text.offsets, words, self._encode(text))
        return _grouped(self._model, labels)
