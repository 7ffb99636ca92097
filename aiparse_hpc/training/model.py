"""A model that is read from its file, and applied to sentences or files."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from aiparse_hpc.corpus.corpus import MISSING, SENTENCE_LAYERS, Corpus
from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.formats.text import split_tokens
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.files import expanded
from aiparse_hpc.interfaces.stage import Scores
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.parallel.launcher import limited_threads
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training.folder import read_model
from aiparse_hpc.training.prediction import Files, predict_files
from aiparse_hpc.training.runfile import Overrides, override_stored
from aiparse_hpc.training.table import recipe_for

FilePath = str | os.PathLike[str]
Sentence = str | Sequence[str] | Mapping[str, Sequence[str]]


class StoredModel(TrainedModel):
    def __init__(self, path: FilePath, overrides: Overrides = ()) -> None:
        self.path = expanded(path, typed=True)
        saved = read_model(self.path)
        super().__init__(recipe_for(override_stored(saved.settings, overrides)), saved.trained)
        self.history, self.scores = saved.history, saved.scores
        self.progress, self.state = saved.progress, saved.state

    def __repr__(self) -> str:
        return f"<{self.settings['model']} model from {self.path}>"

    def predict(
        self, sentences: Iterable[Sentence] | FilePath, format: str | None = None
    ) -> list[Any]:
        """Label sentences, or those of a file.

        A sentence is a string of tokens between spaces, a list of tokens, or a dict of CoNLL
        columns such as `{"form": [...], "upos": [...]}`. For each, a tag inducer returns a list of
        classes, a dependency parser a dict of columns, and the constituency parser a tree.
        """
        pipeline = self.pipeline
        if isinstance(sentences, str | os.PathLike):
            try:
                files = find_files([expanded(sentences, typed=True)])
            except (InputError, OSError):
                raise InputError(f"{sentences} is not a file; sentences go in a list") from None
            corpus = read_source(files, pipeline.requires, self._reading("utf-8", format)).corpus
        else:
            corpus = _corpus_of(sentences, pipeline.requires)
        if not len(corpus):
            return []
        try:
            with limited_threads():
                corpus = pipeline(corpus)
        except SentenceError as error:
            raise InputError(f"sentence {error.sentence + 1}: {error}") from None
        layers = {layer: pipeline.main.results(corpus, layer) for layer in pipeline.provides}
        if len(layers) == 1:
            return layers.popitem()[1]
        return [dict(zip(layers, row, strict=True)) for row in zip(*layers.values(), strict=True)]

    def predict_file(
        self,
        source: FilePath,
        target: FilePath,
        encoding: str = "utf-8",
        format: str | None = None,
        keep: Collection[str] = (),
        world: World | None = None,
    ) -> Scores:
        """What `aiparse predict` does, by default on this process alone."""
        world, reading = world or World(), self._reading(encoding, format)
        sources = world.on_root(lambda: find_files([expanded(source, typed=True)]))
        own = list(self.path.glob("*.h5")) if self.path.is_dir() else [self.path]
        files = Files(sources, reading, expanded(target, typed=True), protected=own)
        with limited_threads():
            return predict_files(world, self.pipeline, files, keep)

    def _reading(self, encoding: str, given: str | None) -> Reading:
        """A constituency parser also reads the words of trees, and any tags as its own kind."""
        reads_trees = self.pipeline.provides[0] in SENTENCE_LAYERS
        one_tag = reads_trees and "xpos" in self.pipeline.requires
        return Reading(encoding, given and check_format(given), yields=reads_trees, one_tag=one_tag)


def _corpus_of(sentences: Iterable[Sentence], names: Sequence[str]) -> Corpus:
    if isinstance(sentences, Mapping):
        raise InputError("a dict of columns is one sentence; sentences go in a list")
    sentences = list(sentences)
    given = [_columns(number, sentence, names) for number, sentence in enumerate(sentences, 1)]
    are_words = all(isinstance(sentence, str) for sentence in sentences)
    if len(given) > 1 and are_words and all(len(columns["form"]) == 1 for columns in given):
        raise InputError(
            "these look like the tokens of one sentence, which go in a list of their own: "
            "[[...]]. For sentences of one word, give each its own list"
        )
    return Corpus.of(**{name: [columns[name] for columns in given] for name in names})


def _columns(number: int, sentence: Sentence, names: Sequence[str]) -> dict[str, Sequence[str]]:
    if isinstance(sentence, str):
        sentence = split_tokens(sentence.strip("\r\n"))
    given = sentence if isinstance(sentence, Mapping) else {"form": sentence}
    given = {"vector": [MISSING] * len(given.get("form", ())), **given}
    if absent := [name for name in names if name not in given]:
        raise InputError(f"sentence {number}: this model needs {', '.join(absent)} as well")
    columns = {name: given[name] for name in names}
    if any(isinstance(c, str) or not all(isinstance(t, str) for t in c) for c in columns.values()):
        raise InputError(f"sentence {number}: each column must be a list of strings")
    if len(set(map(len, columns.values()))) > 1:
        raise InputError(f"sentence {number}: its columns differ in length")
    if not len(columns["form"]) or not all(columns["form"]):
        raise InputError(f"sentence {number} is empty, or has an empty token")
    return columns
