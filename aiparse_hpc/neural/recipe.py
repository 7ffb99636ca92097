"""What the recipes of the neural models share. It loads PyTorch only when that is needed."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, TypeVar

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.profile import profile_of
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import CLASS_COLUMNS, Treebanks
from aiparse_hpc.interfaces.recipe import Data, Recipe, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.neural.encoders.hub import require_extra
from aiparse_hpc.neural.encoders.origin import EncoderOrigin
from aiparse_hpc.neural.settings import NeuralParserSettings, NeuralSettings
from aiparse_hpc.parallel.memory import MemoryNeed
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.parsing import ParsingRecipe
from aiparse_hpc.recipes.vectors import find_vectors

if TYPE_CHECKING:
    from aiparse_hpc.neural.network import Head, Lesson
    from aiparse_hpc.neural.parser import TreeHead

log = logging.getLogger(__name__)

N = TypeVar("N", bound=NeuralSettings)
P = TypeVar("P", bound=NeuralParserSettings)

# Bytes for each pretrained weight, in float32: on every rank (the weights, their gradient, the
# messages, and the gradient of one pass), divided among the ranks, and in the root's checkpoint.
_ON_EACH, _DIVIDED, _ON_ROOT = 16, 8, 32
_PROCESS_BYTES = 1 << 30


class NeuralRecipe(Recipe[N]):
    """`read` must call `read_encoder`, and the last stage must be `neural_stage`."""

    # On the root: the arrays of a pretrained encoder, and the vectors of new text's words.
    _pretrained: Arrays | None = None
    _lexicon: Arrays | None = None

    @property
    def limits(self) -> tuple[str, ...]:
        return ("epochs",) if self.settings.optimiser.schedule == "inverse" else ()

    def require_extra(self) -> None:
        require_extra(self.settings.model, pretrained=False)

    def read_encoder(self, old: Arrays) -> Data:
        """Runs on the root. `old` is the stage of the model that `init` names, or empty."""
        self.require_extra()
        settings, name = self.settings, self.settings.encoder.name
        if settings.device != "cpu":
            from aiparse_hpc.neural.devices import choose_placement

            # This refuses a GPU that is not there.
            choose_placement(settings.device, settings.precision)
        if old and name != (stored := old.get("encoder/name", [None])[0]):
            raise InputError(
                f"init has {stored or 'a BiLSTM'} for its encoder, so encoder.name must be "
                f"{stored or 'null'}"
            )
        if old or not name:
            return {}
        from aiparse_hpc.neural.encoders.loading import read_encoder, share_of_layers

        arrays = read_encoder(
            name, settings.encoder.revision, share_of_layers(settings.encoder.kept)
        )
        self._pretrained, origin = arrays, EncoderOrigin.of(arrays)
        size = f"{origin.weights:,} weights in the layers kept"
        log.info(f"encoder: {name} at {origin.fingerprint()}, {size}")
        return {"encoder": origin}

    def memory_needed(self, ranks: int, data: Data | None = None) -> MemoryNeed:
        if not self.settings.encoder.name or self.settings.device != "cpu":
            return MemoryNeed()
        if data is None:
            from aiparse_hpc.neural.encoders.hub import count_weights

            weights = count_weights(self.settings.encoder.name, self.settings.encoder.revision)
            weights = int(weights * self.settings.encoder.kept)
        else:
            weights = data["encoder"].weights if "encoder" in data else 0
        learnt = weights * (1 - self.settings.encoder.frozen)
        each = _PROCESS_BYTES + learnt * (_ON_EACH + _DIVIDED / ranks) if weights else 0
        advice = "Use fewer ranks on a node, a smaller encoder, or a higher encoder.frozen"
        return MemoryNeed(each, learnt * _ON_ROOT, advice)

    def neural_stage(
        self,
        world: World,
        data: Data,
        treebanks: Treebanks,
        teach: Callable[[Treebanks, Arrays], "Lesson"],
        heads_of: Callable[[Arrays], Sequence["Head"]],
        criterion: str,
    ) -> Stage:
        """`teach` runs on the root, and is given the whole training text, and the model that
        `init` names or no arrays.

        `heads_of` makes the heads from its lesson's description. A BiLSTM embeds the columns of
        `treebanks.sources` that `embedded` allows.
        """
        from aiparse_hpc.neural.network import Lesson, Network
        from aiparse_hpc.neural.stage import NeuralStage

        settings, old = self.settings, treebanks.init.get(self.settings.model, {})
        start, self._pretrained = self._pretrained or old, None
        vectors = data["data.vectors"].vectors if "data.vectors" in data else {}
        targets = Arrays()

        def describe(blocks: list[Corpus]) -> Arrays:
            whole = replace(treebanks, train=Corpus.join(blocks or [treebanks.train]), blocks=None)
            blocks.clear()
            arrays = {name: a for name, a in start.items() if name.startswith("encoder/")}
            if not settings.encoder.name:
                from aiparse_hpc.neural.encoders.bilstm import describe_bilstm

                columns, own = self.embedded(treebanks), vectors.get("data.train")
                arrays = describe_bilstm(settings.network, whole.train, columns, own, old)
            description, own_targets = Lesson(arrays, {}) | teach(whole, old)
            targets.update(own_targets)
            return description

        blocks = [block for block in treebanks.blocks or () if world.is_root]
        description = world.on_root(lambda: describe(blocks))
        network = Network(settings, description, heads_of(description))
        lesson = Lesson(description | (self._lexicon or {}), targets)
        return NeuralStage(world, settings, network, lesson, treebanks, start, vectors, criterion)

    def embedded(self, treebanks: Treebanks) -> list[str]:
        return ["form"]


class NeuralParsingRecipe(NeuralRecipe[P], ParsingRecipe[P]):
    """A dependency parser is a `TreeHead`, with the tags' head before it if `tags` is `joint`."""

    prediction_keys: ClassVar[tuple[str, ...]] = (
        *ParsingRecipe.prediction_keys,
        *("device", "precision"),
    )
    machine_keys = (*ParsingRecipe.machine_keys, "device")
    vocabulary = "vocabulary/form"

    @abstractmethod
    def tree_lesson(self, treebanks: Treebanks, old: Arrays) -> "Lesson": ...

    @abstractmethod
    def tree_head(self, model: Arrays) -> "TreeHead": ...

    @property
    def reads_words_alone(self) -> bool:
        return bool(self.settings.encoder.name) or self.settings.tags == "joint"

    def columns(self) -> Sequence[str]:
        return ["form"] if self.reads_words_alone else self.settings.columns

    def embedded(self, treebanks: Treebanks) -> list[str]:
        """A subclass may read more columns than it embeds."""
        tag, named = self.tag_column(treebanks.train), NeuralParsingRecipe.columns(self)
        wanted = {"form", *CLASS_COLUMNS, *(tag if name == "tag" else name for name in named)}
        return [name for name in treebanks.sources.values() if name in wanted]

    def read(self) -> Data:
        self.require_extra()
        settings, sources = self.settings, self.read_treebanks()
        if settings.encoder.name and (settings.data.vectors or settings.classes.use):
            raise InputError(
                "a pretrained encoder reads the words alone, and has no use for word vectors or "
                "word classes; clear data.vectors, data.classes and data.raw"
            )
        lacks_classes = self.start and "classes" not in self.start.trained
        if lacks_classes and settings.classes.use and settings.tags != "predicted":
            raise InputError(
                "init's network has no input for word classes; clear data.classes and data.raw"
            )
        self.check_treebanks(sources, "form" not in self.columns(), not self.reads_words_alone)
        data: Data = {key: source.corpus.without(["vector"]) for key, source in sources.items()}
        has_vectors = settings.data.vectors or not sources["data.train"].corpus["vector"].is_missing
        if has_vectors and not settings.encoder.name:
            found = find_vectors(sources, settings.data.vectors, None, settings.data.encoding)
            data["data.vectors"], self._lexicon = found
        return data | self.read_encoder(self.start.trained[settings.model] if self.start else {})

    def own_stages(self) -> list[StagePlan]:
        return [StagePlan(self.settings.model, self._build, self.limits)]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.neural.network import Lesson
        from aiparse_hpc.neural.tags import tag_lesson

        def teach(treebanks: Treebanks, old: Arrays) -> Lesson:
            lesson = Lesson(profile_of(treebanks.train, treebanks.sources), {})
            if self.settings.tags == "joint":
                lesson |= tag_lesson(treebanks.train, treebanks.is_partial, old)
            return lesson | self.tree_lesson(treebanks, old)

        treebanks = self.treebanks(world, data, trained)
        return self.neural_stage(
            world, data, treebanks, teach, self._heads, self.settings.criterion
        )

    def _heads(self, model: Arrays) -> list["Head"]:
        from aiparse_hpc.neural.tags import TagHead

        tags = TagHead(model)
        return [tags, self.tree_head(model)] if tags.provides else [self.tree_head(model)]

    def annotator(self, trained: Trained) -> Annotator:
        self.require_extra()
        from aiparse_hpc.neural.network import Network
        from aiparse_hpc.neural.parser import NeuralParser

        model = self.parser_arrays(trained, "epoch")
        return NeuralParser(Network(self.settings, model, self._heads(model)), model)
