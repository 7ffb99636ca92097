"""The recipe of the tag inducers. What prediction does not need is imported late."""

import logging
from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.profile import InputCheck, profile_of_words
from aiparse_hpc.corpus.shares.writing import Output, label_lines
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.recipe import Data, Recipe, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Scores, Stage
from aiparse_hpc.models.induction.clusters import word_classes
from aiparse_hpc.models.induction.handover import pair_counts, with_tally
from aiparse_hpc.models.induction.inducer import Inducer, InductionTask
from aiparse_hpc.models.induction.run_settings import ONE_CLASS_PER_WORD, SECTIONS, InductionRun
from aiparse_hpc.neural.encoders.origin import EncoderOrigin
from aiparse_hpc.parallel.memory import MemoryNeed
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.clustering import confusion_scores, induction_scores

log = logging.getLogger(__name__)

# Up to this many tokens, a finished stage keeps the class of each among its arrays.
MOST_KEPT_LABELS = 2_000_000
# Imported when the stage starts.
_STAGES = {
    "hmm": "hmm.stage:Hmm",
    "latent-crf": "latent_crf.mini_batches:latent_crf",
    "feature-hmm": "feature_hmm.stage:FeatureHmm",
    "pyp-hmm": "pitman_yor.stage:PitmanYorHmm",
    "clusters": "clusters.stage:Clusters",
}
_CONTEXTUAL_CRF = "latent_crf.contextual:ContextualCrf"
_BATCHED_CLUSTERS = "clusters.batched_stage:BatchedClusters"


class InductionRecipe(Recipe[InductionRun]):
    """Gold tags go under a key of their own, which no stage is given."""

    schema = InductionRun
    sample = ("synthetic.eng",)
    # What prediction needs for the spelling and the vectors of new text.
    _spelling: Arrays
    _lookup: Arrays
    _encoder: Arrays | None = None
    _words_read: int
    # The name of the stage that was built last.
    _latest: str

    def unused_sections(self) -> dict[str, str]:
        return {section: m for m, section in SECTIONS.items() if m not in self.settings.chain}

    def read(self) -> Data:
        return self.read_on_ranks(World())

    def read_on_ranks(self, world: World, stop: Callable[[], str] = str) -> Data:
        from aiparse_hpc.models.induction.text.reading import TextReader

        for section, model in self.unused_sections().items():
            if getattr(self.settings, section).model_dump(exclude_defaults=True):
                log.warning(f"the {section} settings go unused: this run has no {model} stage")
        reader = TextReader(self, world, stop)
        data = reader.read(with_vectors=self.settings.needs_vectors)
        self._spelling, self._lookup = reader.spelling, reader.lookup
        self._words_read = reader.words_read
        return data | ({"encoder": world.on_root(self._read_encoder)} if self.has_encoder else {})

    @property
    def has_encoder(self) -> bool:
        return bool(self.settings.encoder.name)

    def _read_encoder(self) -> EncoderOrigin:
        """The root alone keeps the arrays. The result is what every rank knows of them."""
        from aiparse_hpc.neural.encoders.hub import require_extra

        require_extra("an encoder", pretrained=True)
        from aiparse_hpc.neural.encoders.vectors import read_for_vectors

        encoder = self.settings.encoder
        self._encoder = read_for_vectors(str(encoder.name), encoder.layers, encoder.revision)
        return EncoderOrigin.of(self._encoder)

    def read_again(self) -> Data:
        """The text and its gold tags, without the vectors."""
        from aiparse_hpc.models.induction.text.reading import TextReader

        return TextReader(self, World()).read(with_vectors=False)

    def memory_needed(self, ranks: int, data: Data | None = None) -> MemoryNeed:
        from aiparse_hpc.models.induction.memory import TextSize, memory_needed

        run = self.settings
        if data:
            text, found = data["data.train"], data.get("data.vectors")
            shape = found.vectors["data.train"].values.shape if found else None
            size = TextSize(text.tokens, len(text.words), self._words_read, shape)
        else:
            files = self.find_files("data.train", run.data.train, run.data.sections)
            size = TextSize.guessed(files, run)
        return memory_needed(run, size, ranks)

    def stages(self) -> list[StagePlan]:
        return [
            StagePlan(name, partial(self._build, name), (f"{SECTIONS[name]}.iterations",))
            for name in self.settings.chain
        ]

    def _stage_of(self, name: str) -> str:
        if self.has_encoder and name == self.settings.model:
            return _CONTEXTUAL_CRF
        is_batched = name == "clusters" and self.settings.clusters.batches
        return _BATCHED_CLUSTERS if is_batched else _STAGES[name]

    def is_on_focus(self, name: str) -> bool:
        """The classes come from the text that matters, if a later stage takes them to all text."""
        run = self.settings
        is_start = name == "clusters" == run.chain[0] != run.model
        return is_start and bool(run.data.focus) and not run.needs_vectors

    def _extended(self, model: Arrays, words: list[str]) -> Arrays:
        """A clustering's classes for another vocabulary. Spelling alone places the new words."""
        sizes, numbers = model["class_counts"], np.arange(len(words) + 1)
        apart = Corpus(numbers, {"form": Column(words, numbers[:-1].astype(np.int32))})
        without_context = model | {"start": (sizes / sizes.sum()).astype(np.float32)}
        return {"word_classes": self.label({"clusters": without_context}, apart)}

    def _build(self, name: str, world: World, data: Data, earlier: Trained) -> Stage:
        run, self._latest = self.settings, name
        module, class_name = self._stage_of(name).split(":")
        inducer = getattr(import_module(f"aiparse_hpc.models.induction.{module}"), class_name)
        vectors = data["data.vectors"].vectors["data.train"] if run.is_gaussian(name) else None
        text, start = data["data.train"], list(earlier.values())[-1] if earlier else {}
        if self.is_on_focus(name):
            text = data["data.focus"]
        elif earlier and self.is_on_focus(list(earlier)[-1]):
            start = world.on_root(lambda: self._extended(start, text.words))
            start = start if world.is_root else {}
        start = with_tally(world, text, start, run.classes)
        task = InductionTask(text, run.classes, run.seed, start, vectors)
        is_contextual = self.has_encoder and name == run.model
        more = (run.encoder, self._encoder) if is_contextual else ()
        stage = inducer(world, task, getattr(run, SECTIONS[name]), *more)
        if world.is_root:
            stage.attachments = self._spelling | (self._lookup if vectors else {})
            stage.attachments |= (is_contextual and self._encoder) or {}
        return stage

    def scores(self, stage: Stage, data: Data) -> Scores:
        assert isinstance(stage, Inducer)
        run, text = self.settings, stage.task.text
        # Gaussian classes start from the labels themselves, since each token may have its vector.
        keeps_labels = text.tokens <= MOST_KEPT_LABELS or run.needs_vectors
        stage.conclude(keeps_labels, starts_another=self._latest != run.chain[-1])
        scores = stage.scores()
        if "data.gold" in data and not self.is_on_focus(self._latest):
            tags = data["data.gold"].corpus["tag"]
            own = pair_counts(text, tags.ids, stage.labels, (len(tags.values), run.classes))
            counts = stage.world.sum(own).T
            scores |= confusion_scores(counts) if stage.world.is_root else {}
        if "data.test" in data:
            model = stage.model()
            scores |= stage.world.on_root(lambda: self._test_scores(model, data["data.test"]))
        return scores

    def _test_scores(self, model: Arrays, test: Corpus) -> Scores:
        tagger = self.annotator({self._latest: model})
        scores = induction_scores(tagger(test)[tagger.provides[0]].ids, test["tag"].ids)
        return {f"test_{name}": value for name, value in scores.items()}

    def extra_file_names(self) -> list[str]:
        run = self.settings
        tables = ["classes.tsv", *["paths.tsv"] * run.paths]
        return ["train.labels", *tables * (run.model in ONE_CLASS_PER_WORD)]

    def extra_files(self, last: Stage, data: Data) -> dict[str, Output]:
        assert isinstance(last, Inducer)
        files = {"train.labels": label_lines(last.task.text, last.labels)}
        if self.settings.model in ONE_CLASS_PER_WORD:
            paths = self.settings.paths
            tables = word_classes.files(last.world, last.task.text, last.model(), paths)
            files |= {name: Output(len(table), [table]) for name, table in tables.items()}
        return files

    def computed_arrays(self, stored: Arrays) -> dict[str, Callable[[], np.ndarray]]:
        is_hard = "word_classes" in stored
        return {"emissions": partial(word_classes.emissions, stored)} if is_hard else {}

    def label(self, trained: Trained, text: Corpus) -> np.ndarray:
        """The class of each token of a text that has been truecased already."""
        name, model = list(trained.items())[-1]
        tagger = self.annotator({name: {k: v for k, v in model.items() if "case/" not in k}})
        return tagger(text)[tagger.provides[0]].ids

    def annotator(self, trained: Trained) -> Annotator:
        model, column = list(trained.values())[-1], self.settings.data.tags or "xpos"
        if "word_classes" in model:
            from aiparse_hpc.models.induction.clusters.predictor import WordClassTagger

            return WordClassTagger(model, column)
        if "anchors" in model:
            from aiparse_hpc.neural.encoders.hub import require_extra

            require_extra("an encoder", pretrained=False)
            from aiparse_hpc.models.induction.latent_crf.contextual import ContextualTagger

            return ContextualTagger(model, self.settings.encoder, column)
        from aiparse_hpc.models.induction.tagging.predictor import ClassTagger

        return ClassTagger(model, self.settings.crf, column)

    def input_check(self, trained: Trained) -> InputCheck:
        model = list(trained.values())[-1]
        # Vectors from a column of the text make the words irrelevant.
        words = [] if model.get("reads_column") else model["words"].tolist()
        if words and "min_count" in model:  # The pools hide how the rare words were spelt.
            profile = {name: model[name] for name in model if name.startswith("input/")}
            return InputCheck(profile, self.settings.check_input)
        return InputCheck(profile_of_words(words), self.settings.check_input)


RECIPE = InductionRecipe
