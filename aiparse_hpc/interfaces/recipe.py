"""How a model plugs into the frame."""

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.profile import InputCheck
from aiparse_hpc.corpus.reading import Reading, Source, read_source
from aiparse_hpc.corpus.shares.writing import Output
from aiparse_hpc.corpus.splits import corpus_files
from aiparse_hpc.errors import InputError, attempt_all
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Part
from aiparse_hpc.interfaces.segmenting import Segmenter
from aiparse_hpc.interfaces.settings import FREE_KEYS, HeldOutSettings, RunSettings
from aiparse_hpc.interfaces.stage import Arrays, Scores, Stage
from aiparse_hpc.parallel.memory import MemoryNeed
from aiparse_hpc.parallel.world import World

log = logging.getLogger(__name__)

_FAULTS_LOGGED = 10
# An encoder is known by the revision in its fingerprint, wherever it lies.
_ENCODER_KEYS = ("encoder.name", "encoder.revision")

S = TypeVar("S", bound=RunSettings)
T = TypeVar("T")
# What a run reads, by the key that names it, such as "data.train". Each value, a Corpus for one,
# has a `fingerprint()` that tells a resumed run whether the contents have changed.
Data = dict[str, Any]
# The arrays of each stage, by stage name, in the order trained.
Trained = dict[str, Arrays]


@dataclass(frozen=True)
class StagePlan:
    name: str
    # Called on every rank with the earlier stages' models, which the root alone holds.
    build: Callable[[World, Data, Trained], Stage]
    # Settings that may be raised on resuming, until a later stage has started.
    limits: tuple[str, ...] = ()
    # Whether only later stages need its arrays, so that model.h5 leaves them out.
    is_scaffold: bool = False
    # The same for some of its arrays.
    scaffold_arrays: tuple[str, ...] = ()

    def lasting(self, model: Arrays) -> Arrays:
        """Those of the stage's arrays that model.h5 holds."""
        left_out = model if self.is_scaffold else self.scaffold_arrays
        return {name: array for name, array in model.items() if name not in left_out}


class Models(Protocol):
    """How a recipe reaches other models, which it may name but not import."""

    def part(self, name: str) -> type[Part[Any]]: ...

    def recipe(self, settings: Mapping[str, Any]) -> "Recipe[Any]": ...

    def open(self, path: Path, key: str) -> tuple["Recipe[Any]", Trained]:
        """A stored model, which the setting `key` names."""


class Recipe(ABC, Generic[S]):
    """Keep Numba out of a recipe module's top-level imports: bad settings should fail fast."""

    schema: ClassVar[type[RunSettings]]
    # Settings that `predict` may override.
    prediction_keys: ClassVar[tuple[str, ...]] = ("check_input",)
    # Those of them that describe the machine, so that a loaded model starts from their defaults.
    machine_keys: ClassVar[tuple[str, ...]] = ("check_input",)
    # The files of `aiparse init`'s sample that suit the model: for training, and for dev if any.
    sample: ClassVar[tuple[str, ...]] = ("train.conllu", "dev.conllu")
    # Data that is only scored, so that a finished run may be given another.
    scored_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: S, models: Models) -> None:
        self.settings, self.models = settings, models
        # The sentences and tokens in use, by the key that names their corpus. On the root.
        self.sizes: dict[str, dict[str, int]] = {}
        # How many bad sentences were left out, by the key that names their corpus. On the root.
        self.skipped: dict[str, int] = {}

    @abstractmethod
    def read(self) -> Data:
        """Read and check all input, in one process."""

    def read_on_ranks(self, world: World, stop: Callable[[], str] = str) -> Data:
        """What each rank trains on. A long read gives up if `stop` names a reason to."""
        return world.on_root(self.read)

    @abstractmethod
    def stages(self) -> list[StagePlan]: ...

    @abstractmethod
    def annotator(self, trained: Trained) -> Annotator:
        """The model's own. A checkpoint's `trained` lacks the stages that had not started."""

    def around(self, main: Annotator, trained: Trained) -> list[Annotator]:
        """The whole pipeline, with the annotators of other models before and behind its own."""
        return [main]

    def segmenter(self, trained: Trained) -> Segmenter | None:
        """What stands in front of the pipeline, if the model reads raw text."""
        return None

    @abstractmethod
    def input_check(self, trained: Trained) -> InputCheck:
        """What refuses new text that is unlike the training data."""

    def memory_needed(self, ranks: int, data: Data | None = None) -> MemoryNeed:
        """An estimate, if the model has one. Without `data` it rests on the sizes of the files."""
        return MemoryNeed()

    def unused_sections(self) -> Collection[str]:
        """The sections of the settings that this run has no use for."""
        return ()

    def scores(self, stage: Stage, data: Data) -> Scores:
        """A finished stage's scores. Runs on every rank; the root's count."""
        return stage.scores()

    def conclude(self, world: World, data: Data, trained: Trained) -> Arrays:
        """More arrays for the last stage, which has finished. Runs on every rank; the root alone
        holds `trained`, and its result counts."""
        return {}

    def test_scores(self, world: World, data: Data, trained: Trained) -> Scores:
        """Those of the whole model, once it is concluded. Runs as `conclude` does."""
        return {}

    def extra_file_names(self) -> list[str]:
        """The names that `extra_files` will give."""
        return []

    def extra_files(self, last: Stage, data: Data) -> dict[str, Output]:
        """Each rank's part of the text files for a finished run's folder, by name."""
        return {}

    def computed_arrays(self, stored: Arrays) -> dict[str, Callable[[], Any]]:
        """How to compute, on request, the arrays that follow from those that a stage stores."""
        return {}

    def is_free(self, key: str) -> bool:
        """Whether a setting cannot change the trained arrays, so that it may differ on resuming."""
        is_unused = key.partition(".")[0] in self.unused_sections()
        return is_unused or key in (*FREE_KEYS, *_ENCODER_KEYS, *self.machine_keys)

    def find_files(
        self, key: str, paths: Sequence[Path], sections: Sequence[int] | None = None
    ) -> list[Path]:
        data = self.settings.data
        split = {"data.dev": "dev", "data.test": "test"}.get(key, "train")
        try:
            files = corpus_files(paths, sections, data.encoding, split)
        except InputError as error:
            advice = f"Point it at your own data with {key}=PATH on the command line"
            clearing = "" if key == "data.train" else f", or clear it with {key}=null"
            raise InputError(f"{key}: {error}. {advice}{clearing}") from None
        if key == "data.train" and isinstance(data, HeldOutSettings) and not data.overlap:
            for other, place in data.held_out.items():
                files = self._without_held_out(files, other, *place)
        return files

    def files_to_show(self) -> list[Path]:
        """Those of the dev data, or else of the training data."""
        data = self.settings.data
        if isinstance(data, HeldOutSettings) and (paths := data.dev_paths):
            return self.find_files("data.dev", paths, data.dev_sections)
        return self.find_files("data.train", data.train, data.sections)

    def _without_held_out(
        self, files: list[Path], key: str, paths: Sequence[Path], sections: Sequence[int] | None
    ) -> list[Path]:
        held_out: set[Path] = set()
        with contextlib.suppress(InputError):  # Reading them reports that.
            held_out = set(map(Path.resolve, self.find_files(key, paths, sections)))
        kept = [file for file in files if file.resolve() not in held_out]
        if not kept:
            raise InputError(
                f"data.train: {files[0]} is held out as {key}, which leaves nothing to train "
                "on. Keep the two apart or, if it is meant, set data.overlap=true"
            )
        if len(kept) < len(files):
            log.info(f"data.train: {len(files) - len(kept):,} files are held out as {key}")
        return kept

    def note_skipped(self, key: str, faults: Sequence[str]) -> None:
        """`faults` has one for each sentence."""
        if faults:
            self.skipped[key] = self.skipped.get(key, 0) + len(faults)
            log.warning(f"{key}: skipped {len(faults):,} bad sentences")
            for fault in faults[:_FAULTS_LOGGED]:
                log.warning(f"  {fault}")

    def read_together(self, *readers: Callable[[], T]) -> list[T]:
        """If any fails, one error lists the faults of all, and those of `data.vectors`."""
        try:
            return attempt_all(*readers)
        except InputError as error:
            problems = error.problems
        data = self.settings.data
        try:
            if paths := getattr(data, "vectors", None):
                from aiparse_hpc.corpus.vectors.files import read_vectors

                read_vectors(self.find_files("data.vectors", paths), data.encoding)
        except InputError as error:
            problems += error.problems
        raise InputError(*problems)

    def read_corpus(
        self,
        key: str,
        paths: Sequence[Path],
        columns: Sequence[str],
    ) -> Source:
        files, data = self.find_files(key, paths), self.settings.data
        reading = Reading(data.encoding, data.format, skip_bad=data.skip_bad)
        source = read_source(files, columns, reading)
        if data.normalise:
            source = replace(source, corpus=canonical(source.corpus, spaces=False))
        self.note_skipped(key, source.skipped)
        self.note_read(key, files, None, len(source.corpus), source.corpus.tokens)
        return source

    def note_read(
        self,
        key: str,
        files: list[Path],
        sections: Sequence[int] | None,
        sentences: int,
        tokens: int,
    ) -> None:
        origin = str(files[0]) if len(files) == 1 else f"{len(files):,} files"
        if read := [n for n in sections or () if any(_is_section(f, n) for f in files)]:
            origin += f" in sections {', '.join(f'{number:02}' for number in read)}"
        log.info(f"{key}: {sentences:,} sentences, {tokens:,} tokens from {origin}")


def _is_section(file: Path, number: int) -> bool:
    return any(part.isdecimal() and int(part) == number for part in file.parent.parts)
