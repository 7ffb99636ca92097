"""A model that is read from its file, and applied to sentences or files."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from aiparse_hpc.corpus.corpus import MISSING, SENTENCE_LAYERS, Corpus
from aiparse_hpc.corpus.formats.names import check_format, check_kept
from aiparse_hpc.corpus.formats.text import split_tokens
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.files import expanded
from aiparse_hpc.interfaces.stage import Scores
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.parallel.launcher import limited_threads
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training.folder import read_model
from aiparse_hpc.training.prediction import Files, annotate_files, predict_files
from aiparse_hpc.training.runfile import Overrides, override_stored
from aiparse_hpc.training.table import recipe_for
from aiparse_hpc.training.texts import annotate_texts

FilePath = str | os.PathLike[str]
Sentence = str | Sequence[str] | Mapping[str, Sequence[Any]]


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
        self,
        sentences: Iterable[Sentence] | FilePath,
        format: str | None = None,
        keep: Collection[str] = (),
    ) -> list[Any]:
        """Label sentences, or those of a file, which is read as `aiparse predict` reads it.

        A sentence is a string of tokens between spaces, a list of tokens, or a dict of CoNLL
        columns such as `{"form": [...], "upos": [...]}`. For each, a tag inducer returns a list of
        classes, a dependency parser a dict of columns, and the constituency parser a tree.
        With "head" in `keep`, a parser completes the arcs that are given.
        """
        pipeline, keep = self.pipeline, _kept(keep)
        if isinstance(sentences, str | os.PathLike):
            return self._predict_in_file(sentences, format, keep)
        if not len(corpus := corpus_of(sentences, pipeline.requires, keep)):
            return []
        try:
            with limited_threads():
                return pipeline.results(pipeline(corpus, keep))
        except SentenceError as error:
            raise InputError(f"sentence {error.sentence + 1}: {error}") from None

    def _predict_in_file(
        self, path: FilePath, given: str | None, keep: Collection[str]
    ) -> list[Any]:
        try:
            files = find_files([expanded(path, typed=True)])
        except (InputError, OSError):
            raw = ", and `model(text)` takes raw text" * bool(self.segmenter)
            raise InputError(f"{path} is not a file; sentences go in a list{raw}") from None
        pipeline, reading = self.pipeline, self._reading("utf-8", given)
        with limited_threads():
            corpora = annotate_files(pipeline, files, reading, keep, self.segmenter)
            return [row for corpus in corpora if len(corpus) for row in pipeline.results(corpus)]

    def annotate(
        self, texts: Iterable[str | Corpus], keep: Collection[str] = ()
    ) -> Iterator[Corpus]:
        """A corpus for each raw text or corpus. They are taken in batches."""
        return annotate_texts(self.pipeline, self.segmenter, texts, _kept(keep))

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
            return predict_files(world, self.pipeline, files, _kept(keep), self.segmenter)

    def _reading(self, encoding: str, given: str | None) -> Reading:
        """A constituency parser also reads the words of trees, and any tags as its own kind."""
        reads_trees = self.pipeline.provides[0] in SENTENCE_LAYERS
        one_tag = reads_trees and "xpos" in self.pipeline.requires
        return Reading(encoding, given and check_format(given), yields=reads_trees, one_tag=one_tag)


def _kept(names: Collection[str]) -> tuple[str, ...]:
    try:
        return check_kept(names)
    except ValueError as error:
        raise InputError(f"keep: {error}") from None


def corpus_of(
    sentences: Iterable[Sentence], needed: Sequence[str], optional: Collection[str] = ()
) -> Corpus:
    """With the columns that are needed, and the optional ones, which are blank where not given."""
    if isinstance(sentences, Mapping):
        raise InputError("a dict of columns is one sentence; sentences go in a list")
    sentences = list(sentences)
    given = [_columns(n, sentence, needed, optional) for n, sentence in enumerate(sentences, 1)]
    are_words = all(isinstance(sentence, str) for sentence in sentences)
    if len(given) > 1 and are_words and all(len(columns["form"]) == 1 for columns in given):
        raise InputError(
            "these look like the tokens of one sentence, which go in a list of their own: "
            "[[...]]. For sentences of one word, give each its own list"
        )
    names = dict.fromkeys([*needed, *optional])
    return Corpus.of(**{name: [columns[name] for columns in given] for name in names})


def _columns(
    number: int, sentence: Sentence, needed: Sequence[str], optional: Collection[str]
) -> dict[str, Sequence[str]]:
    if isinstance(sentence, str):
        sentence = split_tokens(sentence.strip("\r\n"))
    given = sentence if isinstance(sentence, Mapping) else {"form": sentence}
    given = {"vector": (blank := [MISSING] * len(given.get("form", ()))), **given}
    if absent := [name for name in needed if name not in given]:
        raise InputError(f"sentence {number}: this model needs {', '.join(absent)} as well")
    columns = {name: given.get(name, blank) for name in (*needed, *optional)}
    for name in {*optional} - {*needed}:
        if not isinstance(columns[name], str):
            columns[name] = [MISSING if value is None else str(value) for value in columns[name]]
    if any(isinstance(c, str) or not all(isinstance(t, str) for t in c) for c in columns.values()):
        raise InputError(f"sentence {number}: each column must be a list of strings")
    if len(set(map(len, columns.values()))) > 1:
        raise InputError(f"sentence {number}: its columns differ in length")
    if not len(columns["form"]) or not all(columns["form"]):
        raise InputError(f"sentence {number} is empty, or has an empty token")
    return columns
