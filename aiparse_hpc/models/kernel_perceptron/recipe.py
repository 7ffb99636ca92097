"""The kernel-perceptron parser: its vectors, its labeller, then the parser itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.parsing import ParsingRecipe
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.interfaces.vectors import Embedded, extend_vectors, find_vectors
from aiparse_hpc.models.kernel_perceptron.settings import REMEDY, KernelPerceptronSettings
from aiparse_hpc.parallel.world import World

# What a stored weight means depends on these settings.
_FIXED_BY_INIT = ("pattern", "transform", "kernel", "vectors", "scales")


class KernelPerceptronRecipe(ParsingRecipe[KernelPerceptronSettings]):
    schema = KernelPerceptronSettings
    remedy, vocabulary = REMEDY, "training/words"
    # What finds the vectors of new text. It can be large, so only the root has it.
    _lookup: Arrays | None = None

    def columns(self) -> Sequence[str]:
        return self.settings.vectors.tags

    def parts(self) -> list[str]:
        return [name for name in super().parts() if name != "labeller" or self.settings.labels]

    def read(self) -> Data:
        data, sources = self.settings.data, self.read_treebanks()
        has_own_vectors = not data.vectors and not sources["data.train"].corpus["vector"].is_missing
        self.check_treebanks(sources, wordless=has_own_vectors, by_tags=False)
        if earlier := self._earlier:
            self._refuse_changes()
            embedded, self._lookup = extend_vectors(sources, data.vectors, earlier, data.encoding)
        else:
            dimensions = self.settings.vectors.dimensions
            embedded, self._lookup = find_vectors(sources, data.vectors, dimensions, data.encoding)
        self._refuse_excess(sources, embedded)
        corpora: Data = {key: source.corpus.without(["vector"]) for key, source in sources.items()}
        return corpora | {"data.vectors": embedded}

    @property
    def _earlier(self) -> Arrays:
        return self.start.trained[self.settings.model] if self.start else {}

    def _refuse_changes(self) -> None:
        stored = self.models.open(cast(Path, self.settings.init), "init")[0].settings
        for key in _FIXED_BY_INIT:
            if getattr(self.settings, key) != getattr(stored, key):
                raise InputError(
                    f"init's weights depend on its settings under `{key}`. Leave those out, and "
                    "init's own are used"
                )

    def _refuse_excess(self, sources: dict[str, Source], embedded: Embedded) -> None:
        """Too many weights, or kernel values too large, should show before anything is trained."""
        from aiparse_hpc.models.kernel_perceptron.arcs.encoder import ArcEncoder
        from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer

        size = embedded.vectors["data.train"].values.shape[1]
        encoder = ArcEncoder.fit(self.settings, sources["data.train"].corpus, size, self._earlier)
        tokens = [encoder.tokens(s.corpus, embedded.vectors[key]) for key, s in sources.items()]
        scorer = TileScorer(encoder.kernel(tokens[0]), World())
        for own in tokens:
            scorer.bounds(own)

    def own_stages(self) -> list[StagePlan]:
        return [StagePlan(self.settings.model, self._build, limits=("epochs", "patience"))]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.kernel_perceptron.stage import KernelStage

        banks, vectors = self.treebanks(world, data, trained), data["data.vectors"].vectors
        labels = trained.get("labeller")
        labeller = self.part("labeller").annotator(labels) if labels else None
        extras = profile_of(banks.train, banks.sources) | (self._lookup or {})
        return KernelStage(world, self.settings, banks, vectors, labeller, extras)

    def annotator(self, trained: Trained) -> Annotator:
        from aiparse_hpc.models.kernel_perceptron.predictor import KernelParser

        return KernelParser(self.settings, self.parser_arrays(trained, "dimensions"))


RECIPE = KernelPerceptronRecipe
