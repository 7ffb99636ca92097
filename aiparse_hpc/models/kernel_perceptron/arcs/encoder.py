"""From settings and a treebank to what the scoring code reads, and to the arrays that record it."""

import math
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors, unit_length
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.kernel_perceptron.arcs.layout import (
    ArcKernel,
    ArcLayout,
    KernelFunction,
    lay_out,
)
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import (
    TokenTable,
    list_tags,
    tag_columns,
    tokens_of,
)
from aiparse_hpc.models.kernel_perceptron.settings import ORDERS, LearningSettings

# A word has several morphological features, which together should not outweigh its tag.
_FEATURE_SHARE = 0.5
# A primal weight takes 12 bytes in training, and more while it is saved.
_MOST_WEIGHTS = 50_000_000


@dataclass(frozen=True)
class ArcEncoder:
    settings: LearningSettings
    dimensions: int
    tag_names: list[str]
    tag_values: np.ndarray

    @classmethod
    def fit(
        cls,
        settings: LearningSettings,
        train: Corpus,
        dimensions: int,
        earlier: Arrays | None = None,
    ) -> "ArcEncoder":
        """With an `earlier` model: its tags and the new ones, of the columns that both fill."""
        names = list_tags(train, settings.vectors.tags)
        if earlier:
            known = earlier["tags/names"].tolist()
            shared = {*tag_columns(known)} & {*tag_columns(names)}
            names = sorted(name for name in {*known, *names} if name.partition(":")[0] in shared)
        shares = [_FEATURE_SHARE if name.startswith("feats:") else 1 for name in names]
        values = np.array(shares, np.float32) * np.float32(settings.scales.tags)
        encoder = cls(settings, dimensions, names, values)
        if encoder.is_primal and encoder.monomials > _MOST_WEIGHTS:
            raise InputError(
                f"this pattern and transform make {encoder.monomials:,} weights; the limit is "
                f"{_MOST_WEIGHTS:,}. Use a polynomial kernel, or fewer parts or dimensions"
            )
        return encoder

    @property
    def order(self) -> int:
        return ORDERS[self.settings.transform]

    @property
    def monomials(self) -> int:
        return math.comb(self.layout().width + self.order - 1, self.order)

    @property
    def is_primal(self) -> bool:
        return self.settings.kernel.type == "linear"

    def layout(self) -> ArcLayout:
        # With a constant entry, the monomials of one order include those of the lower ones.
        width, scales = self.dimensions + len(self.tag_names), self.settings.scales
        return lay_out(self.settings.pattern, width, self.order > 1, scales.context, scales.length)

    def kernel(self, training: TokenTable) -> ArcKernel:
        kernel = self.settings.kernel
        degree, bias = (1, 0.0) if self.is_primal else (kernel.degree, kernel.bias)
        gaussian = kernel.type in ("rbf", "gaussian")
        function = KernelFunction(
            degree=(0,) * (0 if gaussian else degree),
            gaussian=(0,) * gaussian,
            between=(0,) * ("between" in self.settings.pattern),
            order=self.order,
            bias=bias,
            rate=kernel.gamma / math.log(2),
        )
        return ArcKernel(function=function, layout=self.layout(), training=training)

    def tokens(self, corpus: Corpus, vectors: TokenVectors) -> TokenTable:
        if self.settings.vectors.normalise:
            vectors = TokenVectors(vectors.rows, unit_length(vectors.values))
        return tokens_of(corpus, vectors, self.tag_names, self.tag_values)
