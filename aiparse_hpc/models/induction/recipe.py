"""The recipe of the tag inducers."""

import logging
from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np

from aiparse_hpc.corpus.alignment import check_aligned, check_same_text, length_faults
from aiparse_hpc.corpus.corpus import Column, Corpus, OtherLines
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.profile import InputCheck, profile_of_words, require_words
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.recipe import Data, Recipe, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Scores, Stage
from aiparse_hpc.models.induction.clusters import word_classes
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.run_settings import SECTIONS, InductionRun
from aiparse_hpc.models.induction.truecasing import Truecaser, case_counts
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.clustering import induction_scores

log = logging.getLogger(__name__)

# Imported when the stage starts.
_STAGES = {
    "hmm": "hmm.stage:Hmm",
    "latent-crf": "latent_crf.stage:LatentCrf",
    "feature-hmm": "feature_hmm.stage:FeatureHmm",
    "pyp-hmm": "pitman_yor.stage:PitmanYorHmm",
    "clusters": "clusters.stage:Clusters",
}


class InductionRecipe(Recipe[InductionRun]):
    """Gold tags go under a key of their own, which no stage is given."""

    schema = InductionRun
    sample = ("synthetic.eng",)
    # What prediction needs for the case and the vectors of new text, and the lines of the
    # training text. Only the root has them.
    _case: Arrays
    _lookup: Arrays
    _lines: Corpus

    def unused_sections(self) -> dict[str, str]:
        return {section: m for m, section in SECTIONS.items() if m not in self.settings.chain}

    def read(self) -> Data:
        run, data = self.settings, self.settings.data
        for section, model in self.unused_sections().items():
            if getattr(run, section).model_dump(exclude_defaults=True):
                log.warning(f"the {section} settings go unused: this run has no {model} stage")
        needs_vectors = any(map(run.is_gaussian, run.chain))
        columns = ["form", *["vector"] * (needs_vectors and not data.vectors)]
        columns += [data.tags] if data.tags and not data.gold else []
        train, gold = self._read_text_and_tags(columns)
        has_own_vectors = "vector" in columns and not train.corpus["vector"].is_missing
        if run.check_input and not (has_own_vectors and all(map(run.is_gaussian, run.chain))):
            train.check(require_words)
        empty = np.repeat(train.corpus.offsets[:-1], train.empty_lines())
        lines = OtherLines(2 * empty, np.full(len(empty), "", object))
        self._lines = Corpus(train.corpus.offsets, {}, other_lines=lines)
        read, self._lookup = self._text_and_tags(train, gold), {}
        if needs_vectors:
            from aiparse_hpc.interfaces.vectors import find_vectors

            read["data.vectors"], self._lookup = find_vectors(
                {"data.train": train}, data.vectors, run.vectors.dimensions, data.encoding
            )
        return read

    def _text_and_tags(self, train: Source, gold: Source) -> Data:
        data, text = (
            self.settings.data,
            Corpus(train.corpus.offsets, {"form": train.corpus["form"]}),
        )
        self._case = case_counts(text) if self.settings.truecase else {}
        read: Data = {
            "data.train": (Truecaser(self._case)(text) if self._case else text).in_pieces()
        }
        if data.gold or data.tags:
            tags = gold.corpus[data.tags if data.tags and gold.is_conll else "form"]
            if tags.is_missing:
                raise InputError(f"data.tags: {gold.files[0]} has only `_` in that column")
            read["data.gold"] = Corpus(gold.corpus.offsets, {"tag": tags})
        return read

    def read_again(self) -> Data:
        """The text and its gold tags, without the vectors."""
        data = self.settings.data
        columns = ["form", *([data.tags] if data.tags and not data.gold else [])]
        return self._text_and_tags(*self._read_text_and_tags(columns))

    def _read_text_and_tags(self, columns: list[str]) -> tuple[Source, Source]:
        """Without `data.gold`, both are the training text."""
        data = self.settings.data
        read = partial(self.read_corpus, sections=data.sections, limit=data.limit)
        readers = [partial(read, "data.train", data.train, columns)]
        if data.gold:
            readers.append(partial(read, "data.gold", data.gold, ["form", data.tags or "form"]))
        train, *others = self.read_together(*readers)
        if not others:
            return train, train
        (gold,) = others
        if gold.is_conll and not data.tags:
            raise InputError("data.gold is CoNLL, so set data.tags to xpos or upos")
        faults = length_faults(train, gold)
        # If the counts differ too, a line is lost somewhere, and no later pair can be trusted.
        if data.skip_bad and len(faults) < len(train.corpus) == len(gold.corpus):
            self.note_skipped("data.train", list(faults.values()))
            kept = ~np.isin(np.arange(len(train.corpus)), list(faults))
            train, gold = train.select(kept), gold.select(kept)
        (check_same_text if gold.is_conll and train.is_conll else check_aligned)(train, gold)
        return train, gold

    def stages(self) -> list[StagePlan]:
        return [
            StagePlan(name, partial(self._build, name), (f"{SECTIONS[name]}.iterations",))
            for name in self.settings.chain
        ]

    def _build(self, name: str, world: World, data: Data, earlier: Trained) -> Stage:
        run = self.settings
        module, class_name = _STAGES[name].split(":")
        inducer = getattr(import_module(f"aiparse_hpc.models.induction.{module}"), class_name)
        vectors = data["data.vectors"].vectors["data.train"] if run.is_gaussian(name) else None
        start = list(earlier.values())[-1] if earlier else {}
        task = InductionTask(data["data.train"], run.classes, run.seed, start, vectors)
        stage = inducer(world, task, getattr(run, SECTIONS[name]))
        if world.is_root:
            stage.attachments = self._case | (self._lookup if vectors else {})
        return stage

    def scores(self, stage: Stage, data: Data) -> Scores:
        scores, model = stage.scores(), stage.model()
        if model and "data.gold" in data:
            scores |= induction_scores(model["labels"], data["data.gold"]["tag"].ids)
        return scores

    def extra_files(self, last: Stage, data: Data) -> dict[str, str]:
        if not (model := last.model()):
            return {}
        labelled = self._lines.with_columns(label=Column.numbers(model["labels"]))
        return {"train.labels": write(labelled, "label").decode()} | word_classes.files(model)

    def computed_arrays(self, stored: Arrays) -> dict[str, Callable[[], np.ndarray]]:
        is_hard = "word_classes" in stored
        return {"emissions": partial(word_classes.emissions, stored)} if is_hard else {}

    def annotator(self, trained: Trained) -> Annotator:
        from aiparse_hpc.models.induction.predictor import ClassTagger, WordClassTagger

        model, column = list(trained.values())[-1], self.settings.data.tags or "xpos"
        if "word_classes" in model:
            return WordClassTagger(model, column)
        return ClassTagger(model, self.settings.crf, column)

    def input_check(self, trained: Trained) -> InputCheck:
        model = list(trained.values())[-1]
        # Vectors from a column of the text make the words irrelevant.
        words = [] if model.get("reads_column") else model["words"].tolist()
        return InputCheck(profile_of_words(words), self.settings.check_input)


RECIPE = InductionRecipe
