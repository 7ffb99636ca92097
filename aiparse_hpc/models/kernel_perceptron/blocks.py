"""The training sentences in blocks that are the same in every pass, so that scores can be kept."""

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.learning.epochs import epoch_length, epoch_visits, weights_of
from aiparse_hpc.models.kernel_perceptron.decoding import batches

# A larger block has more updates of its own, which every rank scores; a smaller one, more messages.
_BLOCK_TOKENS = 768


class Blocks:
    """A sentence has a place for each visit that a pass may pay it. A pass skips the spare ones."""

    def __init__(self, train: Corpus, shuffle: bool, seed: int) -> None:
        self.weights, self._seed = weights_of(train), seed
        self.length = epoch_length(self.weights)
        most = np.ceil(self.weights * (self.length / self.weights.sum())).astype(int)
        self._sentence = np.repeat(np.arange(len(train)), most)
        self._visit = np.arange(most.sum()) - offsets_of(most)[self._sentence]
        order = np.argsort(self._visit, kind="stable")
        if shuffle:
            order = np.random.default_rng(seed).permutation(order)
        self._places = batches(order, train.lengths[self._sentence], _BLOCK_TOKENS)
        self.sentences = [self._sentence[places] for places in self._places]
        self._epoch, self._visited = -1, np.zeros(0, bool)

    def __len__(self) -> int:
        return len(self._places)

    def visited(self, epoch: int, block: int) -> np.ndarray:
        """Which of the block's sentences this pass learns from."""
        if epoch != self._epoch:
            visits = epoch_visits(self.weights, self._seed, epoch)
            counts = np.bincount(visits, minlength=len(self.weights))
            self._epoch, self._visited = epoch, self._visit < counts[self._sentence]
        return self._visited[self._places[block]]
