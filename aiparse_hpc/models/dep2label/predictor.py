"""A trained sequence-labelling parser on new text."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from aiparse_hpc.corpus.corpus import Column, Corpus, column_of
from aiparse_hpc.corpus.vectors.lookup import VectorLookup
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.interfaces.annotator import ArcScorer
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.dep2label.encodings.decoding import Candidates, LabelDecoder
from aiparse_hpc.models.dep2label.network import label_scores
from aiparse_hpc.models.dep2label.outputs import Outputs
from aiparse_hpc.models.dep2label.settings import Dep2LabelSettings
from aiparse_hpc.models.dep2label.vocabulary import NumberedCorpus, Vocabularies
from aiparse_hpc.neural.batches import batch_bounds
from aiparse_hpc.neural.devices import choose_placement

WEIGHTS = "weights/"
# The network reads about so many tokens at once.
_BATCH_TOKENS = 2000


class LabelParser(ArcScorer):
    provides = ("head", "deprel")
    block_characters = 1 << 19

    def __init__(self, settings: Dep2LabelSettings, model: Arrays) -> None:
        self._model = model
        self._method = model["decoder"][0] if settings.decoder == "auto" else settings.decoder
        self.vocabularies, self.outputs = Vocabularies(model, settings.network), Outputs(model)
        links, several_roots = model["links"].tolist(), bool(model.get("several_roots"))
        self._decoder = LabelDecoder(model["encoding"][0], links, model["allowed"], several_roots)
        self.placement = choose_placement(settings.device, settings.precision)
        self.load(model)
        self.requires = ("form", *model["input/columns"])
        self._lookup = None
        if "reads_column" in model:
            self._lookup = VectorLookup(model, int(model["vector_size"]))
            self.requires += self._lookup.columns

    def load(self, model: Arrays) -> None:
        self._weights = {
            name.removeprefix(WEIGHTS): torch.from_numpy(array).to(*self.placement)
            for name, array in model.items()
            if name.startswith(WEIGHTS)
        }

    def read(self, corpus: Corpus, vectors: TokenVectors | None) -> NumberedCorpus:
        if vectors:
            vectors = replace(vectors, values=vectors.values * self._model["vector_scale"])
        return self.vocabularies.read(corpus, vectors)

    def _read_new(self, corpus: Corpus) -> NumberedCorpus:
        return self.read(corpus, self._lookup.vectors(corpus) if self._lookup else None)

    def __call__(self, corpus: Corpus) -> Corpus:
        text = self._read_new(corpus)
        heads, relations = self.parse(corpus, text, np.arange(len(corpus)))
        labels = column_of(self._model["relations"].tolist(), relations)
        return replace(corpus, heads=heads).with_columns(deprel=labels)

    def parse(
        self, corpus: Corpus, text: NumberedCorpus, sentences: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The heads and the relations' numbers of a run of sentences."""
        if not len(sentences):
            return np.zeros(0, np.int32), np.zeros(0, np.int32)
        cuts = pairwise(batch_bounds(corpus.lengths[sentences], _BATCH_TOKENS))
        parts = [self._candidates(text, sentences[start:stop]) for start, stop in cuts]
        best = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        return self._decoder.decode(*self._cut(corpus, sentences), best, self._method)

    def arc_scores(self, corpus: Corpus, sentence: int) -> np.ndarray:
        """`[head, child]`, with the root at 0."""
        text = self._read_new(corpus)
        chosen = np.array([sentence])
        return self._decoder.arc_scores(*self._cut(corpus, chosen), self._candidates(text, chosen))

    def _cut(self, corpus: Corpus, sentences: np.ndarray) -> tuple[Corpus, Column | None]:
        """The bounds of a run of sentences, and their tags if the links name such."""
        offsets, tags = corpus.offsets[sentences[0] : sentences[-1] + 2], None
        for name in self._model["link_tags"]:
            tags = Column(corpus[name].values, corpus[name].ids[offsets[0] : offsets[-1]])
        return Corpus(offsets - offsets[0], {}), tags

    def _candidates(self, text: NumberedCorpus, sentences: np.ndarray) -> Candidates:
        with torch.inference_mode():
            return self.outputs.candidates(label_scores(self._weights, text, sentences))
