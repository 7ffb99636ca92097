"""The kernel-perceptron parser: its vectors, its labeller, then the parser itself."""

import logging
from collections.abc import Sequence
from typing import cast

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.recipe import Data, Models, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.models.kernel_perceptron import contextual
from aiparse_hpc.models.kernel_perceptron.settings import REMEDY, KernelPerceptronSettings
from aiparse_hpc.neural.encoders.hub import require_extra
from aiparse_hpc.neural.encoders.origin import EncoderOrigin
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.parsing import ParsingRecipe
from aiparse_hpc.recipes.vectors import extend_vectors, find_vectors

log = logging.getLogger(__name__)

# What a stored weight means depends on these settings.
_FIXED_BY_INIT = ("pattern", "transform", "kernel", "vectors", "scales", "encoder")


class KernelPerceptronRecipe(ParsingRecipe[KernelPerceptronSettings]):
    schema = KernelPerceptronSettings
    remedy, vocabulary = REMEDY, "training/words"
    # What finds the vectors of new text. It can be large, so only the root has it.
    _lookup: Arrays

    def __init__(self, settings: KernelPerceptronSettings, models: Models) -> None:
        super().__init__(settings, models)
        self._lookup = {}

    def columns(self) -> Sequence[str]:
        return self.settings.vectors.tags

    def parts(self) -> list[str]:
        return [name for name in super().parts() if name != "labeller" or self.settings.labels]

    def read(self) -> Data:
        data, name, sources = self.settings.data, self.settings.encoder.name, self.read_treebanks()
        has_column = not (data.vectors or sources["data.train"].corpus["vector"].is_missing)
        self.check_treebanks(sources, wordless=has_column and not name, by_tags=False)
        corpora: Data = {key: source.corpus.without(["vector"]) for key, source in sources.items()}
        if earlier := self._earlier:
            self._refuse_changes()
        if name:
            origin = self._read_encoder(name)
            # The vectors are not there yet, but their usual length is 1.
            unit = np.eye(1, self._dimensions(), dtype=np.float32)
            stand_ins = {k: TokenVectors(np.zeros(c.tokens, int), unit) for k, c in corpora.items()}
            self._refuse_excess(corpora, stand_ins)
            return corpora | {"data.vectors": origin}
        if earlier:
            embedded, self._lookup = extend_vectors(sources, data.vectors, earlier, data.encoding)
        else:
            dimensions = self.settings.vectors.dimensions
            embedded, self._lookup = find_vectors(sources, data.vectors, dimensions, data.encoding)
        self._refuse_excess(corpora, embedded.vectors)
        return corpora | {"data.vectors": embedded}

    def _read_encoder(self, name: str) -> EncoderOrigin:
        stored = contextual.encoder_in(self._earlier)
        require_extra("encoder.name", pretrained=True)
        self._lookup = arrays = stored or contextual.read_frozen(name, self.settings.encoder)
        origin, dimensions = EncoderOrigin.of(arrays), self._dimensions()
        if dimensions > (width := arrays["encoder/width"]):
            raise InputError(
                f"vectors.dimensions is {dimensions}, but {name} gives {width} numbers"
            )
        layer = f"layer {arrays['encoder/layer']} of {name} at {origin.fingerprint()}"
        log.info(f"vectors: {dimensions} numbers a token, from {layer}")
        return origin

    def _dimensions(self) -> int:
        """The length of an encoder's vectors. Only the root knows it."""
        width = int(self._lookup["encoder/width"])
        return self.settings.vectors.dimensions or min(contextual.DIMENSIONS, width)

    @property
    def _earlier(self) -> Arrays:
        return self.start.trained[self.settings.model] if self.start else {}

    def _refuse_changes(self) -> None:
        stored = cast(TrainedModel, self.earlier).recipe.settings
        for key in _FIXED_BY_INIT:
            if getattr(self.settings, key) != getattr(stored, key):
                raise InputError(
                    f"init's weights depend on its settings under `{key}`. Leave those out, and "
                    "init's own are used"
                )

    def _refuse_excess(self, corpora: dict[str, Corpus], vectors: dict[str, TokenVectors]) -> None:
        """Too many weights, or kernel values too large, should show before anything is trained."""
        from aiparse_hpc.models.kernel_perceptron.arcs.encoder import ArcEncoder
        from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer

        size = vectors["data.train"].values.shape[1]
        encoder = ArcEncoder.fit(self.settings, corpora["data.train"], size, self._earlier)
        tokens = [encoder.tokens(corpus, vectors[key]) for key, corpus in corpora.items()]
        scorer = TileScorer(encoder.kernel(tokens[0]), World())
        for own in tokens:
            scorer.bounds(own)

    def own_stages(self) -> list[StagePlan]:
        encoding = [StagePlan("vectors", self._encode, is_scaffold=True)]
        parsing = StagePlan(self.settings.model, self._build, limits=("epochs", "patience"))
        return [*encoding, parsing] if self.settings.encoder.name else [parsing]

    def _encode(self, world: World, data: Data, trained: Trained) -> Stage:
        dimensions = world.on_root(self._dimensions)
        return contextual.EncodingStage(world, self._lookup, _to_encode(data), dimensions)

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.kernel_perceptron.stage import KernelStage

        banks = self.treebanks(world, data, trained)
        if "vectors" in trained:
            vectors = contextual.encoded(world.broadcast(trained["vectors"]), _to_encode(data))
        else:
            vectors = data["data.vectors"].vectors
        labels = trained.get("labeller")
        labeller = self.part("labeller").annotator(labels) if labels else None
        extras = profile_of(banks.train, banks.sources) | self._lookup
        extras |= contextual.encoder_in(trained.get("vectors", {}))
        return KernelStage(world, self.settings, banks, vectors, labeller, extras)

    def annotator(self, trained: Trained) -> Annotator:
        from aiparse_hpc.models.kernel_perceptron.predictor import KernelParser

        return KernelParser(self.settings, self.parser_arrays(trained, "dimensions"))


def _to_encode(data: Data) -> dict[str, Corpus]:
    return {key: data[key] for key in ("data.train", "data.dev") if key in data}


RECIPE = KernelPerceptronRecipe
