"""From a treebank to the tagger's tag set and lexicon, and to what training should teach."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, strings
from aiparse_hpc.corpus.profile import profile_of_words
from aiparse_hpc.features.lemmas import casings_between, lowered
from aiparse_hpc.interfaces.annotator import TAGS
from aiparse_hpc.interfaces.part import CLASS_COLUMNS, Treebanks
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.tagger.casing import cases_in
from aiparse_hpc.models.tagger.decoding.workspace import Gold, Text
from aiparse_hpc.models.tagger.hashes import Texts, as_atoms
from aiparse_hpc.models.tagger.lexicon import Lexicon, Words, with_entries
from aiparse_hpc.models.tagger.predictor import Analyser
from aiparse_hpc.models.tagger.tagset import TAG_COLUMNS, UNKNOWN, in_order, with_tags_added
from aiparse_hpc.models.tagger.templates import templates_for
from aiparse_hpc.parallel.world import World

# A training word must look as a new one will, so it is described by a lexicon that lacks its own
# block of the text. Blocks take turns in long runs of sentences, as a document repeats its words.
_BLOCKS, _LONGEST_RUN = 10, 50
# What a tagger keeps of the one that it goes on from.
_INHERITED = ("columns", "class_columns", "templates/", "lexicon/", "edits", "tagset/")


@dataclass(frozen=True)
class Lessons:
    analyser: Analyser
    text: Text
    gold: Gold


def lessons_of(world: World, treebanks: Treebanks, whole: Arrays | None = None) -> Lessons:
    """`whole` is the `lexicon_of_blocks`, if the training text is one of those."""
    train = treebanks.train
    model, entries, values, lemmas = _entered(treebanks, whole or treebanks.init.get("tagger", {}))
    lexicons = _Lexicons(model, train, entries, is_counted=bool(whole))
    analyser = Analyser(model | {"lexicon/counts": lexicons.counts()})
    recased, text = analyser.read(train, lambda corpus: lexicons.describe(world, analyser, corpus))
    return Lessons(analyser, text, Gold(values, *_lemmas_of(recased["form"], lemmas)))


def lexicon_of_blocks(treebanks: Treebanks) -> Arrays | None:
    """The tag set and the lexicon of the whole training text, if that comes in blocks."""
    if not treebanks.blocks:
        return None
    model = treebanks.init.get("tagger", {})
    for block in treebanks.blocks:
        model, entries, *_ = _entered(replace(treebanks, train=block), model)
        model["lexicon/counts"] = _Lexicons(model, block, entries).counts()
    return model


def _entered(treebanks: Treebanks, old: Arrays) -> tuple[Arrays, np.ndarray, np.ndarray, Column]:
    """The `old` model with the text's tags and entries; and each token's entry, tags and lemma."""
    train, given = treebanks.train, treebanks.sources.values()
    classes = [name for name in CLASS_COLUMNS if name in given]
    model = templates_for(classes) | profile_of_words(train["form"].values)
    model["columns"] = strings(name for name in TAGS if name in given)
    model["class_columns"] = strings(classes)
    model |= {k: v for k, v in old.items() if k.startswith(_INHERITED)}
    if classes and not len(model["class_columns"]):
        # Features are hashed by their template's name, so the old weights hold beside new ones.
        model["class_columns"] = strings(classes)
        for name, templates in templates_for(classes).items():
            model[name] = strings(dict.fromkeys([*model[name], *templates]))

    tags = _tags_of(treebanks, [*model["columns"]])
    distinct = [tuple(tag.split("\t")) for tag in tags.values]
    counts = Counter(dict(zip(distinct, np.bincount(tags.ids).tolist(), strict=True)))
    model = with_tags_added(model, counts)
    numbers = {tuple(tag): number for number, tag in enumerate(model["tagset/tags"].tolist())}
    known = np.array([numbers.get(tag, UNKNOWN) for tag in distinct])[tags.ids]

    has_lemmas = "lemma" in given and "lemma" in model["columns"]
    lemmas = train["lemma"] if has_lemmas else Column.blank(train.tokens)
    model, entries = with_entries(model, train["form"], lemmas, known)
    return model, entries, _numbered(distinct, model["tagset/tags"])[tags.ids], lemmas


def _tags_of(treebanks: Treebanks, learnt: list[str]) -> Column:
    """Each token's TAG_COLUMNS with tabs between them. A value that is unknown is empty."""
    train, columns = treebanks.train, {}
    given = [name for name in learnt if name in treebanks.sources.values()]
    for name in TAG_COLUMNS:
        if name in given:
            columns[name] = train[name].mapped(in_order if name == "feats" else str).tokens()
        else:
            columns[name] = np.full(train.tokens, "" if name in learnt else MISSING, object)
    if treebanks.is_partial:
        blanks = {name: columns[name] == MISSING for name in TAG_COLUMNS if name in given}
        if "feats" in blanks:
            # Many words have no features, so `_` is a value where the others have been annotated.
            has_none = np.logical_and.reduceat(blanks["feats"], train.offsets[:-1])
            is_untagged = blanks.get("upos", blanks.get("xpos", False))
            blanks["feats"] &= np.repeat(has_none, train.lengths) | is_untagged
        for name, is_blank in blanks.items():
            columns[name][is_blank] = ""
    return Column.of(map("\t".join, zip(*columns.values(), strict=True)))


def _numbered(tags: list[tuple[str, ...]], tagset: np.ndarray) -> np.ndarray:
    """Like `Tags.values`, for tags that may have unknown values."""
    columns = []
    for values, known in zip(zip(*tags, strict=True), tagset.T, strict=True):
        numbers = {value: number for number, value in enumerate(Column.of(known).values)}
        columns.append([numbers.get(value, UNKNOWN) for value in values])
    return np.array(columns, np.int32).T.copy()


def _lemmas_of(forms: Column, lemmas: Column) -> tuple[np.ndarray, np.ndarray]:
    """`Gold.lemmas` and `Gold.casings`."""
    hashes = Texts([lowered(lemma) * (lemma != MISSING) for lemma in lemmas.values]).hashes
    shape = (len(forms.values), len(lemmas.values))
    pairs, ids = np.unique(
        np.ravel_multi_index((forms.ids, lemmas.ids), shape), return_inverse=True
    )
    casings = [
        casings_between(forms.values[form], lemmas.values[lemma]) if hashes[lemma] else 0
        for form, lemma in np.transpose(np.unravel_index(pairs, shape)).tolist()
    ]
    return as_atoms([hashes])[lemmas.ids, 0], np.array(casings, np.uint8)[ids]


class _Lexicons:
    """The lexicon of the whole training text, and those that lack a block of it.

    `is_counted` says that the model's counts include these tokens already.
    """

    def __init__(
        self, model: Arrays, train: Corpus, entries: np.ndarray, is_counted: bool = False
    ) -> None:
        self._entries = entries
        self._earlier = np.zeros((len(model["lexicon/tags"]), 2), np.int32)
        earlier = model.get("lexicon/counts", self._earlier)
        self._earlier[: len(earlier)] = earlier
        has_both_cases = np.repeat(np.logical_and(*cases_in(train)), train.lengths)
        self._is_inside = has_both_cases & (train.positions() > 0)
        run = min(max(len(train) // (4 * _BLOCKS), 1), _LONGEST_RUN)
        self._blocks = np.repeat(np.arange(len(train)) // run % _BLOCKS, train.lengths)
        if is_counted:
            self._earlier -= self.counts() - self._earlier

    def counts(self, without: int | None = None) -> np.ndarray:
        counts, is_kept = self._earlier.copy(), self._blocks != without
        for column, tokens in enumerate((is_kept, is_kept & self._is_inside)):
            counts[:, column] += np.bincount(self._entries[tokens], minlength=len(counts))
        return counts

    def describe(self, world: World, analyser: Analyser, train: Corpus) -> tuple[np.ndarray, Words]:
        """The ranks share the blocks."""
        forms, types, mine, done = train["form"], np.empty(train.tokens, np.int32), [], 0
        blocks = np.unique(self._blocks)
        own_blocks = np.array_split(blocks, world.size)[world.rank]
        for block in blocks:
            words, rows = np.unique(forms.ids[self._blocks == block], return_inverse=True)
            types[self._blocks == block], done = rows + done, done + len(words)
            if block in own_blocks:
                lexicon = Lexicon(analyser.entries, self.counts(without=block))
                mine.append(lexicon.describe([forms.values[word] for word in words]))
        parts = [part for own in world.gather_everywhere(mine) for part in own]
        return types, Words.join(parts)
