"""Token-based vectors from a pretrained encoder that is not trained any further.

A word's state is the mean over its pieces, in the top layer that is kept. Its vector is
`(state - mean) @ axes`: the principal components of a sample of the training tokens. PyTorch is
imported only when an encoder is read or run.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from aiparse_hpc.corpus.corpus import Corpus, column_of
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.shares.share import runs_of_sentences
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.models.kernel_perceptron.settings import FrozenEncoderSettings
from aiparse_hpc.neural.encoders.hub import require_extra
from aiparse_hpc.parallel.world import World

if TYPE_CHECKING:
    from aiparse_hpc.neural.encoders.vectors import ContextualVectors

DIMENSIONS = 128
# The arrays of an encoder and of its projection have names that start like this.
_GROUPS = ("encoder/", "weights/encoder/")
# A state's last digits depend on the sentences that are encoded with it, so chunks depend on the
# text alone. One takes a core about a second.
_CHUNK_TOKENS = 1024
# The principal components are those of so many chunks, evenly spread over the training text.
_SAMPLE_CHUNKS = 24


def read_frozen(name: str, settings: FrozenEncoderSettings) -> Arrays:
    """The arrays of a `FrozenEncoder`, but for its projection. One rank should call this."""
    require_extra("encoder.name", pretrained=True)
    from aiparse_hpc.neural.devices import choose_placement
    from aiparse_hpc.neural.encoders.loading import read_encoder, share_of_layers
    from aiparse_hpc.neural.encoders.pretrained import Pretrained

    arrays = read_encoder(name, settings.revision, share_of_layers(settings.kept))
    encoder = Pretrained(arrays, choose_placement("cpu", "float32"))
    return arrays | {
        "encoder/layer": np.array(encoder.layers),
        "encoder/width": np.array(encoder.width),
    }


def encoder_in(model: Arrays) -> Arrays:
    return {name: array for name, array in model.items() if name.startswith(_GROUPS)}


def chunks_of(corpus: Corpus) -> Iterator[Corpus]:
    for _, run in runs_of_sentences(corpus, _CHUNK_TOKENS):
        yield Corpus(run.offsets, {"form": column_of(run["form"].values, run["form"].ids)})


class FrozenEncoder:
    """Finds the vectors of new text, as `VectorLookup` does, from the words alone."""

    columns = ()

    def __init__(self, model: Arrays) -> None:
        self._model = model

    @cached_property
    def states(self) -> "ContextualVectors":
        require_extra("a model with an encoder", pretrained=True)
        from aiparse_hpc.neural.encoders.vectors import ContextualVectors

        # In bfloat16, a sentence's tree would often depend on the sentences around it.
        layer = int(self._model["encoder/layer"])
        return ContextualVectors(self._model, [layer], precision="float32")

    def vectors(self, corpus: Corpus) -> TokenVectors:
        parts = [_projected(self.states(chunk), self._model) for chunk in chunks_of(corpus)]
        return _by_token(parts)


def _projected(states: np.ndarray, projection: Arrays) -> np.ndarray:
    with threadpool_limits(1, "blas"):  # Its rounding follows its number of threads.
        return (states - projection["encoder/mean"]) @ projection["encoder/axes"]


def _principal_axes(states: np.ndarray, dimensions: int) -> Arrays:
    """Scaled so that the vectors have a mean squared length of 1."""
    mean = states.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = (states - mean).astype(np.float64)
    with threadpool_limits(1, "blas"):
        variances, axes = np.linalg.eigh(centred.T @ centred / len(states))
    scale = np.sqrt(max(variances[-dimensions:].sum(), 0)) or 1
    axes = axes[:, ::-1][:, :dimensions] / scale
    return {"encoder/mean": mean, "encoder/axes": np.ascontiguousarray(axes, np.float32)}


def _by_token(parts: list[np.ndarray]) -> TokenVectors:
    values = np.concatenate(parts)
    return TokenVectors(np.arange(len(values), dtype=np.int32), values)


class _Job(NamedTuple):
    key: str
    number: int
    chunk: Corpus


def _jobs(corpora: Mapping[str, Corpus]) -> tuple[list[_Job], int]:
    """The chunks of all corpora with the sample first, and the size of the sample."""
    jobs = [_Job(k, *chunk) for k, text in corpora.items() for chunk in enumerate(chunks_of(text))]
    training = sum(job.key == "data.train" for job in jobs)
    sample = set(range(0, training, -(-training // _SAMPLE_CHUNKS)))
    jobs.sort(key=lambda job: not (job.key == "data.train" and job.number in sample))
    return jobs, len(sample)


def _by_job(rows: np.ndarray, jobs: list[_Job]) -> list[np.ndarray]:
    """The rows of each job that is done."""
    ends = offsets_of([job.chunk.tokens for job in jobs])[1:]
    return np.split(rows, ends[ends <= len(rows)])[:-1]


def encoded(model: Arrays, corpora: Mapping[str, Corpus]) -> dict[str, TokenVectors]:
    """Each corpus's vectors, from the arrays of a finished `EncodingStage`."""
    jobs = _jobs(corpora)[0]
    parts = dict(zip((job[:2] for job in jobs), _by_job(model["rows"], jobs), strict=True))
    return {key: _by_token([parts[j] for j in sorted(parts) if j[0] == key]) for key in corpora}


class EncodingStage(Stage):
    """In each step every rank encodes a chunk. The root keeps the results."""

    def __init__(
        self, world: World, encoder: Arrays, corpora: Mapping[str, Corpus], dimensions: int
    ) -> None:
        """The root has the `encoder`. If that has a projection already, it is kept."""
        encoder = world.broadcast(encoder)
        self._world, self._encoder, self._dimensions = world, FrozenEncoder(encoder), dimensions
        self._projection = _projection_in(encoder)
        self._jobs, self._sample = _jobs(corpora)
        self._done = 0
        # Whole states until there is a projection, and vectors from then on.
        self._parts: list[np.ndarray] = []

    @property
    def finished(self) -> bool:
        return self._done == len(self._jobs)

    @property
    def progress(self) -> float:
        return self._done / len(self._jobs)

    def step(self) -> None:
        world, end = self._world, len(self._jobs) if self._projection else self._sample
        jobs = self._jobs[self._done : min(self._done + world.size, end)]
        mine = [self._encoder.states(job.chunk) for job in jobs[world.rank :: world.size]]
        if self._projection:
            mine = [_projected(states, self._projection) for states in mine]
        self._parts += [part for parts in world.gather(mine) for part in parts]
        self._done += len(jobs)
        if not self._projection and self._done == self._sample:
            self._projection = world.on_root(
                lambda: _principal_axes(np.concatenate(self._parts), self._dimensions)
            )
            self._parts = [_projected(states, self._projection) for states in self._parts]

    def model(self) -> Arrays:
        rows = np.concatenate(self._parts) if self._parts else np.zeros((0, 0), np.float32)
        return self._projection | {"rows": rows}

    def state(self) -> Arrays:
        return {}

    def restore(self, model: Arrays, state: Arrays) -> None:
        if self._world.is_root:
            self._parts = _by_job(np.array(model["rows"]), self._jobs)
        self._done, self._projection = self._world.broadcast(
            (len(self._parts), _projection_in(model))
        )


def _projection_in(arrays: Arrays) -> Arrays:
    return {
        name: np.array(arrays[name]) for name in ("encoder/mean", "encoder/axes") if name in arrays
    }
