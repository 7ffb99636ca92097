"""A trained model, as a notebook or a script sees it."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Corpus
from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.formats.text import split_tokens
from aiparse_hpc.corpus.normal_forms import Respeller
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import ANY_LENGTH, read_source
from aiparse_hpc.corpus.sentences import corpus_of, read_batches
from aiparse_hpc.errors import InputError, SentenceError, nearest
from aiparse_hpc.files import expanded
from aiparse_hpc.interfaces.recipe import recipe_class
from aiparse_hpc.interfaces.stage import Arrays, Predictor, SentencePredictor
from aiparse_hpc.parallel.launcher import limited_threads
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training import checkpoint
from aiparse_hpc.training.checkpoint import Saved
from aiparse_hpc.training.folder import MODEL, read_latest, read_metrics
from aiparse_hpc.training.prediction import predict_file
from aiparse_hpc.training.runfile import Overrides, override_stored

FilePath = str | os.PathLike[str]
Sentence = str | Sequence[str] | Mapping[str, Sequence[str]]


class Model:
    """`model["theta"]` is the array of that name in the latest stage that has one."""

    def __init__(self, path: Path, saved: Saved, overrides: Overrides = ()) -> None:
        self.path = path
        self._settings = override_stored(saved.settings, overrides)
        self.settings = self._settings.model_dump(mode="json")
        self.history = saved.history
        self.scores = saved.scores
        self.progress = saved.progress
        self.stages = saved.trained
        self.state = saved.state
        self._was_normalised = saved.settings["data"].get("normalise", False)

    @property
    def arrays(self) -> Arrays:
        """Every array of the model, as `stage/name`."""
        return {f"{s}/{name}": a for s, arrays in self.stages.items() for name, a in arrays.items()}

    def _by_any_name(self) -> Arrays:
        return reduce(dict.__or__, self.stages.values(), self.arrays)

    def __contains__(self, name: str) -> bool:
        return name in self._by_any_name()

    def __getitem__(self, name: str) -> np.ndarray:
        named = self._by_any_name()
        if name not in named:
            raise KeyError(f"no array {name!r}; did you mean {nearest(name, named)!r}?")
        return named[name]

    def __repr__(self) -> str:
        return f"<{self.settings['model']} model from {self.path}>"

    def _repr_html_(self) -> str:
        # The one import against the grain: Jupyter looks for this method on the object itself.
        from aiparse_hpc.report.notebook import model_html

        return model_html(self)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("predictor", "respell")
        }

    @cached_property
    def predictor(self) -> Predictor:
        return recipe_class(self._settings.model)(self._settings).predictor(self.stages)

    @cached_property
    def respell(self) -> Respeller:
        """What a corpus passes through on its way to the predictor."""
        strings = (a.ravel().tolist() for a in self.arrays.values() if a.dtype == object)
        return Respeller(strings, self._was_normalised)

    def predict(
        self, sentences: Iterable[Sentence] | FilePath, format: str | None = None
    ) -> list[Any]:
        """Label sentences, or those of a file.

        A sentence is a string of tokens between spaces, a list of tokens, or a dict of CoNLL
        columns such as `{"form": [...], "upos": [...]}`. For each, a tagger returns a list of
        classes, a dependency parser a dict of columns, and the constituency parser a tree.
        """
        if isinstance(sentences, str | os.PathLike):
            return self._predict(self._read(sentences, format and check_format(format)))
        if isinstance(sentences, Mapping):
            raise InputError("a dict of columns is one sentence; sentences go in a list")
        sentences = list(sentences)
        given = [self._columns(number, sentence) for number, sentence in enumerate(sentences, 1)]
        if not given:
            return []
        _refuse_bare_tokens(sentences, given)
        return self._predict(Corpus.of(**{name: [s[name] for s in given] for name in given[0]}))

    def _read(self, path: FilePath, given: str | None) -> Corpus:
        try:
            files, columns = find_files([expanded(path, typed=True)]), self.predictor.columns
        except (InputError, OSError):
            raise InputError(f"{path} is not a file; sentences go in a list") from None
        if isinstance(self.predictor, SentencePredictor):
            batches = (b for file in files for b in read_batches(file, columns, "utf-8", given))
            return corpus_of(list(chain.from_iterable(batches)), columns)
        return read_source(files, columns, longest=ANY_LENGTH, given=given).corpus

    def _columns(self, number: int, sentence: Sentence) -> dict[str, Sequence[str]]:
        if isinstance(sentence, str):
            sentence = split_tokens(sentence.strip("\r\n"))
        given = sentence if isinstance(sentence, Mapping) else {"form": sentence}
        given = {"vector": [MISSING] * len(given.get("form", ())), **given}
        if absent := [name for name in self.predictor.columns if name not in given]:
            raise InputError(f"sentence {number}: this model needs {', '.join(absent)} as well")
        columns = {name: given[name] for name in self.predictor.columns}
        if any(
            isinstance(c, str) or not all(isinstance(t, str) for t in c) for c in columns.values()
        ):
            raise InputError(f"sentence {number}: each column must be a list of strings")
        if len(set(map(len, columns.values()))) > 1:
            raise InputError(f"sentence {number}: its columns differ in length")
        if not len(columns["form"]) or not all(columns["form"]):
            raise InputError(f"sentence {number} is empty, or has an empty token")
        return columns

    def _predict(self, corpus: Corpus) -> list[Any]:
        try:
            with limited_threads():
                predicted = self.predictor.predict(self.respell(corpus))
        except SentenceError as error:
            raise InputError(f"sentence {error.sentence + 1}: {error}") from None
        whole = isinstance(self.predictor, SentencePredictor)
        columns = [v.tolist() if whole else corpus.by_sentence(v) for v in predicted.values()]
        if len(columns) == 1:
            return columns[0]
        return [dict(zip(predicted, row, strict=True)) for row in zip(*columns, strict=True)]

    def predict_file(
        self,
        source: FilePath,
        target: FilePath,
        encoding: str = "utf-8",
        format: str | None = None,
        keep: Collection[str] = (),
    ) -> None:
        """What `aiparse predict` does, on this process."""
        paths = expanded(source, typed=True), expanded(target, typed=True)
        with limited_threads():
            predict_file(World(), self, *paths, encoding, format and check_format(format), keep)


def _refuse_bare_tokens(sentences: list[Sentence], given: list[dict[str, Sequence[str]]]) -> None:
    are_words = all(isinstance(sentence, str) for sentence in sentences)
    if len(given) > 1 and are_words and all(len(columns["form"]) == 1 for columns in given):
        raise InputError(
            "these look like the tokens of one sentence, which go in a list of their own: "
            "[[...]]. For sentences of one word, give each its own list"
        )


def load(path: FilePath, overrides: Overrides = ()) -> Model:
    """Open a run folder, its model.h5, or a checkpoint. An unfinished run gives its checkpoint.

    `overrides` change settings that act at prediction time, such as a parser's decoder.
    """
    path = expanded(path, typed=True)
    if not path.is_dir():
        return Model(path, checkpoint.read(path), overrides)
    finished = read_metrics(path).get("status", "finished") == "finished"
    saved = None if finished and (path / MODEL).exists() else read_latest(path)
    if saved is None and not (path / MODEL).exists():
        raise InputError(f"{path} holds neither a model nor a checkpoint")
    return Model(path, saved or checkpoint.read(path / MODEL), overrides)
