"""The trained tagger."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Corpus, column_of
from aiparse_hpc.features.lemmas import CASINGS, Edit, lemma_of
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import CLASS_COLUMNS
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.learning.hashed_weights import UNIT
from aiparse_hpc.learning.stored_tables import unpack
from aiparse_hpc.models.tagger import tagset, templates
from aiparse_hpc.models.tagger.casing import cases_in, recased, usual_spellings
from aiparse_hpc.models.tagger.decoding.sentences import CASE, EDIT, RIVAL, TAG, analyse
from aiparse_hpc.models.tagger.decoding.workspace import Gold, Practice, Search, Text
from aiparse_hpc.models.tagger.hashes import Texts, as_atoms
from aiparse_hpc.models.tagger.lexicon import Entries, Lexicon, Words

_IN_TRAINING = Search(guesses=8, beam=90 * UNIT, trust=1.0, closeness=0)
_IN_TAGGING = _IN_TRAINING._replace(beam=120 * UNIT, closeness=110 * UNIT)
# The trust in the neighbours' tags falls by so much times the share of new words, down to a floor.
_DISTRUST, _LEAST_TRUST = 1.5, 0.5


class Analyser:
    """All of a tagger but its weights, which change in training."""

    def __init__(self, model: Arrays) -> None:
        self.model = model
        # Without UPOS, the part of speech is XPOS.
        self._pos_column = int("upos" not in model["columns"])

    @cached_property
    def tags(self) -> tagset.Tags:
        return tagset.compiled(self.model)

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.model, self.tags.values[:, self._pos_column])

    @cached_property
    def _templates(self) -> templates.Templates:
        return templates.compiled(self.model)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.entries, self.model["lexicon/counts"])

    @cached_property
    def _search(self) -> Search:
        # The share of the tokens whose entry occurs once estimates that of new ones (Good 1953).
        counts = self.model["lexicon/counts"][:, 0]
        novelty = np.count_nonzero(counts == 1) / counts.sum()
        return _IN_TAGGING._replace(trust=max(1 - _DISTRUST * float(novelty), _LEAST_TRUST))

    @cached_property
    def _usual_spellings(self) -> dict[str, str]:
        return usual_spellings(self.model)

    def recased(self, corpus: Corpus) -> tuple[Corpus, np.ndarray]:
        """With the usual case in sentences in capitals; and which sentences had only one case."""
        has_capitals, has_small = cases_in(corpus)
        if (in_capitals := has_capitals & ~has_small).any():
            corpus = recased(corpus, in_capitals, self._usual_spellings)
        return corpus, ~(has_capitals & has_small)

    def read(
        self, corpus: Corpus, describe: Callable[[Corpus], tuple[np.ndarray, Words]] | None = None
    ) -> tuple[Corpus, Text]:
        """The corpus recased, and as the kernels read it. `describe` may replace the lexicon."""
        corpus, is_caseless = self.recased(corpus)
        types, words = (describe or self._describe)(corpus)
        names = self.model["class_columns"]
        classes = np.zeros((corpus.tokens, len(CLASS_COLUMNS) if len(names) else 0), np.uint32)
        for name in names:
            hashes = Texts([value * (value != MISSING) for value in corpus[name].values]).hashes
            classes[:, CLASS_COLUMNS.index(name)] = as_atoms([hashes])[corpus[name].ids, 0]
        return corpus, Text(corpus.offsets, is_caseless, types.astype(np.int32), classes, words)

    def _describe(self, corpus: Corpus) -> tuple[np.ndarray, Words]:
        return corpus["form"].ids, self._lexicon.describe(corpus["form"].values)

    def analyse(
        self,
        table: np.ndarray,
        text: Text,
        sentences: np.ndarray,
        gold: Gold = Gold(),  # noqa: B008
        practice: Practice = Practice(),  # noqa: B008
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Each token's analysis; and in training the updates, and the number of wrong tags."""
        has_lemmas = "lemma" in self.model["columns"]
        search = _IN_TRAINING if len(gold.values) else self._search
        return analyse(
            table, self._templates, self.tags, has_lemmas, text, sentences, search, gold, practice
        )

    def annotated(self, corpus: Corpus, analyses: np.ndarray) -> Corpus:
        """A recased corpus with the columns that each token's analysis stands for."""
        corpus = tagset.with_tags(corpus, self.model, analyses[:, TAG])
        rivals = [MISSING, *self.model["tagset/tags"][:, self._pos_column]]
        corpus = corpus.with_columns(rival=column_of(rivals, analyses[:, RIVAL]))
        if "lemma" not in self.model["columns"]:
            return corpus
        forms, edits = corpus["form"], self._edits
        shape = (len(forms.values), len(edits), len(CASINGS))
        codes = np.ravel_multi_index((forms.ids, analyses[:, EDIT], analyses[:, CASE]), shape)
        distinct, ids = np.unique(codes, return_inverse=True)
        triples = np.transpose(np.unravel_index(distinct, shape)).tolist()
        lemmas = [lemma_of(forms.values[word], edits[edit], case) for word, edit, case in triples]
        return corpus.with_columns(lemma=column_of(lemmas, ids))

    @cached_property
    def _edits(self) -> list[Edit]:
        return [Edit(*edit) for edit in self.model["edits"].tolist()]


class Tagger(Annotator):
    """Later annotators get the recased words, but those are not provided, so users never do.

    They also get the `rival`: the part of speech that came close to the one chosen, if any did.
    """

    hands_on = ("rival",)

    def __init__(self, model: Arrays) -> None:
        self._analyser, self._table = Analyser(model), unpack(model)
        self.requires, self.provides = ("form", *model["class_columns"]), tuple(model["columns"])

    def __call__(self, corpus: Corpus) -> Corpus:
        pieces, text = self._analyser.read(corpus.in_pieces())
        analyses = self._analyser.analyse(self._table, text, np.arange(len(pieces)))[0]
        return replace(self._analyser.annotated(pieces, analyses), offsets=corpus.offsets)
