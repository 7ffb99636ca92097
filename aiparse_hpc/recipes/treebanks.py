"""The recipes that learn from columns of words: the tagger's, and the dependency parsers'."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from pydantic import Field, model_validator

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, Corpus
from aiparse_hpc.corpus.folds import document_starts
from aiparse_hpc.corpus.formats.conll import SOME_HEADS
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.profile import Profile, merged_profile
from aiparse_hpc.corpus.reading import Reading, Source, read_source
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import TAGS, Annotator
from aiparse_hpc.interfaces.classes import ClassPart, ClassSettings
from aiparse_hpc.interfaces.part import CLASS_COLUMNS, Treebanks
from aiparse_hpc.interfaces.recipe import Data, Recipe, StagePlan, Trained
from aiparse_hpc.interfaces.settings import HeldOutSettings, Paths
from aiparse_hpc.interfaces.stage import Arrays, Scores, Stage
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.supervised import Segmented, SupervisedRecipe, SupervisedSettings


class AnnotatedData(HeldOutSettings):
    partial: bool = False
    """In `data.train`, a `_` for a head, a relation or a tag is unknown, and the rest is learnt."""
    classes: Path | None = None
    """Word classes as features: a tag inducer's run, a classes.tsv, or a file of Brown paths."""
    raw: Paths | None = None
    """Tokenised text, from which word classes are induced, or which `teacher` parses."""
    vectors: Paths | None = None
    """Word vectors, whose clusters serve as word classes."""
    vectors_give_classes: ClassVar[bool] = True


class AnnotatingSettings(SupervisedSettings):
    data: AnnotatedData
    classes: ClassSettings = Field(default_factory=ClassSettings)

    @property
    def induces_classes(self) -> bool:
        return bool(self.data.raw) and not (self.data.classes or getattr(self, "teacher", None))

    @model_validator(mode="after")
    def _use_the_classes_given(self) -> Self:
        data = self.data
        if data.raw and data.classes and not getattr(self, "teacher", None):
            raise ValueError("data.raw would go unused, since data.classes gives the word classes")
        if data.classes or self.induces_classes or (data.vectors and data.vectors_give_classes):
            # The settings are frozen, but a stored model must say what its stages are.
            self.__dict__["classes"] = self.classes.model_copy(update={"use": True})
        return self


@dataclass(frozen=True)
class Given:
    """Arrays that a run is given, by stage: the model that `init` names, or word classes."""

    trained: Trained
    # The columns that the model's main annotator reads.
    reads: tuple[str, ...] = ()

    def fingerprint(self) -> str:
        return f"arrays with hash {hash_of(self.trained)}"


def hash_of(trained: Trained) -> str:
    digest = hashlib.sha256()
    for arrays in trained.values():
        for _, array in sorted(arrays.items()):
            is_text = array.dtype == object
            digest.update("\n".join(array.flat).encode() if is_text else array.tobytes())
    return digest.hexdigest()[:16]


S = TypeVar("S", bound=AnnotatingSettings)


class TreebankRecipe(SupervisedRecipe[S]):
    # On every rank, once the data has been read.
    start: Given | None = None
    # On the root, so that a check can name the test set's files and lines.
    test_source: Source | None = None

    def read_on_ranks(self, world: World, stop: Callable[[], str] = str) -> Data:
        data = super().read_on_ranks(world)
        self.start = data.get("init")
        if self.settings.induces_classes:
            data["data.raw"] = self._inducer.read_on_ranks(world, stop)["data.train"]
        return data

    @cached_property
    def _inducer(self) -> Recipe[Any]:
        run = self.settings
        return self.models.recipe(
            {
                "model": "clusters",
                "data": {"train": run.data.raw, "encoding": run.data.encoding},
                "output": run.output,
                "seed": run.seed,
                "classes": run.classes.count,
                "clusters": {"batches": 32, "iterations": 4},
            }
        )

    def _read_classes(self) -> Given:
        data, part, arrays = self.settings.data, cast(ClassPart, self.part("classes")), Arrays()
        if data.classes and (data.classes.is_dir() or data.classes.suffix == ".h5"):
            model = TrainedModel(*self.models.open(data.classes, "data.classes"))
            if isinstance(model.recipe, SupervisedRecipe):
                raise InputError(f"data.classes: {data.classes} is not a tag inducer's run")
            arrays |= part.of_inducer(model)
        elif data.classes:
            arrays |= part.of_file(data.classes, data.encoding)
        if data.vectors and data.vectors_give_classes:
            from aiparse_hpc.corpus.vectors.files import read_vectors

            vectors = read_vectors(self.find_files("data.vectors", data.vectors), data.encoding)
            arrays |= part.of_vectors(vectors, self.settings.seed)
        if self.settings.induces_classes:
            self.find_files("data.raw", data.raw or [])
        earlier = self.start.trained.get("classes") if self.start else None
        if earlier and (arrays or self.settings.induces_classes):
            raise InputError("init has word classes of its own, on which its weights depend")
        if not (arrays or earlier or self.settings.induces_classes):
            raise InputError("classes.use needs data.classes, data.raw or data.vectors")
        return Given({"classes": earlier or arrays})

    def part_stages(self) -> list[StagePlan]:
        def induce(world: World, data: Data, trained: Trained) -> Stage:
            return self._inducer.stages()[0].build(world, {"data.train": data["data.raw"]}, {})

        def store(world: World, data: Data, trained: Trained) -> Stage:
            part, arrays = cast(ClassPart, self.part("classes")), data["data.classes"].trained
            if trained.get("clusters"):
                induced = TrainedModel(self._inducer, {"clusters": trained["clusters"]})
                arrays = {"classes": arrays["classes"] | part.of_inducer(induced)}
            return part.stage(world, Treebanks(data["data.train"], None, {}, 0, arrays))

        plans = [StagePlan("clusters", induce, is_scaffold=True)] * self.settings.induces_classes
        return plans + [StagePlan("classes", store)] * self.settings.classes.use

    def around(self, main: Annotator, trained: Trained) -> list[Annotator]:
        has_classes = "classes" in trained
        return [self.part("classes").annotator(trained["classes"]), main] if has_classes else [main]

    def class_adder(self, world: World, trained: Trained) -> Callable[[Corpus], Corpus]:
        """What gives a corpus its word classes, if the run has any."""
        if "classes" not in trained:
            return lambda corpus: corpus
        return self.part("classes").annotator(world.broadcast(trained["classes"]))

    def corpora(self, world: World, data: Data, trained: Trained) -> tuple[Corpus, Corpus | None]:
        """Those of training and dev, with their word classes."""
        with_classes, dev = self.class_adder(world, trained), data.get("data.dev")
        return with_classes(data["data.train"]), dev and with_classes(dev)

    def read_splits(self, columns: Sequence[str], longest: int | None = None) -> dict[str, Source]:
        """`data.train` and, if there is one, `data.dev`."""
        data = self.settings.data
        if model := self.earlier:
            self.start = self.besides["init"] = Given(model.stages, model.predictor.requires)
        if self.settings.classes.use:
            self.besides["data.classes"] = self._read_classes()
        named = {"data.train": (data.train, data.sections)} | data.held_out
        readers = (
            partial(self._read, key, paths, sections, columns, longest)
            for key, (paths, sections) in named.items()
        )
        sources = dict(zip(named, self.read_together(*readers), strict=True))
        sources |= self._divided(sources["data.train"])
        if self.settings.tokens == "predicted":
            written = (sources[key].corpus for key in ("data.train", "data.dev") if key in sources)
            self.besides["data.segmented"] = Segmented.of(*written)
        for key, source in sources.items():
            sources[key] = source = replace(source, corpus=self._as_read(source.corpus, columns))
            self.sizes[key] = {"sentences": len(source.corpus), "tokens": source.corpus.tokens}
        self.refuse_overlaps({key: source.corpus for key, source in sources.items()})
        self.test_source = sources.pop("data.test", None)
        self.besides |= {"data.test": self.test_source.corpus} if self.test_source else {}
        return sources

    def _read(
        self,
        key: str,
        paths: Sequence[Path],
        sections: Sequence[int] | None,
        columns: Sequence[str],
        longest: int | None,
    ) -> Source:
        data, is_train = self.settings.data, key == "data.train"
        if is_train and data.partial:
            columns = [SOME_HEADS if name == "head" else name for name in columns]
        limit = data.limit if is_train and not (data.fold or data.sample) else None
        files = self.find_files(key, paths, sections)
        reading = Reading(data.encoding, data.format, limit, longest, data.skip_bad)
        whole = self.settings.tokens == "predicted" or bool(data.fold)
        source = read_source(files, columns, reading, whole)
        self.note_skipped(key, source.skipped)
        self.note_read(key, files, sections, len(source.corpus), source.corpus.tokens)
        if SOME_HEADS in columns and np.all(source.corpus.heads == NO_HEAD):
            raise InputError(f"{files[0]}: no word has a head, so there is nothing to learn from")
        if is_train and data.weights:
            weights = self._file_weights(files, data.weights)[source.file_numbers]
            source = replace(source, corpus=replace(source.corpus, sentences={"weight": weights}))
        return source

    def _file_weights(self, files: list[Path], weights: list[float]) -> np.ndarray:
        data, found = self.settings.data, dict[Path, float]()
        for path, weight in zip(data.train, weights, strict=True):
            sections = data.sections if path.is_dir() else None
            found = dict.fromkeys(self.find_files("data.train", [path], sections), weight) | found
        return np.array([found[file] for file in files])

    def _divided(self, source: Source) -> dict[str, Source]:
        kept, held_out = self.divide(len(source.corpus), document_starts(source.corpus))
        test = {"data.test": source.select(held_out)} if held_out.any() else {}
        if test and np.any(test["data.test"].corpus.heads == NO_HEAD):
            raise InputError("data.fold: partly annotated trees cannot serve as a test set")
        train = source.select(kept)
        if "weight" in train.corpus.sentences:
            weights = train.corpus.sentences["weight"]
            layers = {"weight": weights / weights.mean()}
            train = replace(train, corpus=replace(train.corpus, sentences=layers))
        return {"data.train": train} | test

    def _as_read(self, corpus: Corpus, columns: Sequence[str]) -> Corpus:
        """Without what only the segmenter and the folds need, and in one spelling."""
        kept = {name: corpus[name] for name in columns if name != "head"}
        corpus = Corpus(corpus.offsets, kept, corpus.heads, sentences=corpus.sentences)
        # Where words may hold spaces, a no-break space is only another way to write one.
        return canonical(corpus, "head" in columns) if self.settings.data.normalise else corpus

    def as_treebanks(self, train: Corpus, dev: Corpus | None, sources: dict[str, str]) -> Treebanks:
        init = self.start.trained if self.start else {}
        sources = sources | {name: name for name in CLASS_COLUMNS if name in train.columns}
        return Treebanks(train, dev, sources, self.settings.seed, init, self.settings.data.partial)

    def with_earlier_input(self, profile: Profile) -> Profile:
        """A model that goes on from another still takes the text that the other took."""
        return merged_profile(
            profile, self.start.trained[self.settings.model] if self.start else {}
        )

    def conclude(self, world: World, data: Data, trained: Trained) -> Arrays:
        profile = self.with_earlier_input(trained[self.settings.model]) if world.is_root else {}
        return super().conclude(world, data, trained) | profile

    def score(self, gold: Corpus, predicted: Corpus) -> Scores:
        scores = {}
        for name in (name for name in TAGS if name in predicted.columns and gold.filled(name)):
            expected = gold[name].tokens()
            # The official scorer takes any lemma for one that the gold file leaves out.
            is_right = (predicted[name].tokens() == expected) | (name == "lemma") & (
                expected == MISSING
            )
            scores[name] = 100 * float(is_right.mean())
        if predicted.heads is None:
            return scores
        from aiparse_hpc.scoring.attachment import attachment_scores

        unlabelled = predicted.with_columns(deprel=predicted.columns.get("deprel", gold["deprel"]))
        names = ("uas", "las") if "deprel" in predicted.columns else ("uas",)
        attachment = attachment_scores(gold, unlabelled)
        return {name: attachment[name] for name in names} | scores
