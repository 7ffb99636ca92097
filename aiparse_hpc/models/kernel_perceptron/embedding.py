"""The lines of `aiparse embed --encoder`: a pretrained encoder's vector for each token."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.vectors.files import format_vectors
from aiparse_hpc.corpus.vectors.word_vectors import Vectors
from aiparse_hpc.errors import InputError
from aiparse_hpc.models.kernel_perceptron.contextual import FrozenEncoder, chunks_of, read_frozen
from aiparse_hpc.models.kernel_perceptron.settings import FrozenEncoderSettings
from aiparse_hpc.parallel.world import World


class TokenEmbedder:
    """Vectors of one text must suit a model trained on another's, so nothing is fitted to the text.

    Fewer `dimensions` than the encoder's come from a random projection that is always the same.
    """

    def __init__(self, world: World, name: str, dimensions: int | None) -> None:
        arrays = world.on_root(lambda: read_frozen(name, FrozenEncoderSettings()))
        self._world, self._encoder, width = (
            world,
            FrozenEncoder(arrays),
            int(arrays["encoder/width"]),
        )
        self.dimensions = dimensions or width
        if self.dimensions > width:
            raise InputError(
                f"--dimensions is {dimensions}, but {name} gives {width} numbers a word"
            )
        self._axes = None
        if self.dimensions < width:
            signs = np.random.default_rng(0).choice([-1, 1], (width, self.dimensions))
            self._axes = (signs / np.sqrt(self.dimensions)).astype(np.float32)

    def lines(self, corpus: Corpus) -> Iterator[bytes]:
        """On the root, in order. Every rank has the corpus, and must run through the result."""
        world, chunks = self._world, chunks_of(corpus)
        while turn := list(islice(chunks, world.size)):
            yield from world.gather(b"".join(map(self._format, turn[world.rank :: world.size])))

    def _format(self, chunk: Corpus) -> bytes:
        values = self._encoder.states(canonical(chunk))
        if self._axes is not None:
            with threadpool_limits(1, "blas"):  # Its rounding follows its number of threads.
                values = values @ self._axes
        return "".join(format_vectors(Vectors(chunk["form"].tokens().tolist(), values))).encode()
