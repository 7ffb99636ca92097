"""Reading an inducer's text and gold tags, each rank its share."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.alignment import check_aligned, check_same_text, length_faults
from aiparse_hpc.corpus.corpus import MISSING, Corpus
from aiparse_hpc.corpus.profile import profile_of_words, refuse_blanks
from aiparse_hpc.corpus.reading import Reading, Source
from aiparse_hpc.corpus.shares.origins import origins_of
from aiparse_hpc.corpus.shares.reading import read_share
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.recipe import Data, Recipe
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.induction.run_settings import InductionRun
from aiparse_hpc.models.induction.text.pooling import least_count, with_pools
from aiparse_hpc.models.induction.text.truecasing import Truecaser, case_counts, overruled
from aiparse_hpc.parallel.world import World

log = logging.getLogger(__name__)


@dataclass
class TextReader:
    """Every rank has one, and makes the same calls."""

    recipe: Recipe[InductionRun]
    world: World
    stop: Callable[[], str] = str
    # What `read` has found out that prediction needs, about spelling and about vectors.
    spelling: Arrays = field(default_factory=dict)
    lookup: Arrays = field(default_factory=dict)
    # How many words the text had before any were truecased or pooled.
    words_read: int = 0

    def read(self, with_vectors: bool) -> Data:
        world, run = self.world, self.recipe.settings
        columns = ["form", *["vector"] * (with_vectors and not run.data.vectors)]
        # With `data.test`, it is that file which has the column of tags.
        has_own_tags = run.data.tags and not (run.data.gold or run.data.test)
        train, gold = self._text_and_gold(columns + ([str(run.data.tags)] if has_own_tags else []))
        has_own_vectors = "vector" in columns and not train.corpus["vector"].is_missing
        if run.check_input and not (has_own_vectors and all(map(run.is_gaussian, run.chain))):
            world.on_root(lambda: _require_words(train))
        data: Data = {}
        if run.data.gold or has_own_tags:
            data["data.gold"] = self._tags(gold)
        if run.data.test:
            data["data.test"] = world.on_root(lambda: self._test(columns))
        if with_vectors:
            whole = train.whole(world)
            data["data.vectors"], self.lookup = world.on_root(lambda: self._vectors(whole))
        text = train.only(world, "form")
        self.words_read = len(text.words)
        if run.data.focus:
            data["data.focus"] = self._share("data.focus", run.data.focus, ["form"], in_full=True)
        if run.truecase:
            self.spelling = case_counts(world, text)
            if focus := data.get("data.focus"):
                self.spelling = overruled(self.spelling, case_counts(world, focus))
                data["data.focus"] = self._truecased(focus)
            text = self._truecased(text)
        min_count = least_count(text.word_counts, run.min_count, run.max_words)
        if min_count > 1:
            self.spelling |= {"min_count": np.array(min_count)}
            self.spelling |= profile_of_words(text.words) if world.is_root else {}
            text = with_pools(world, text, min_count)
            log.info(
                f"words seen under {min_count} times are pooled, which leaves {len(text.words):,}"
            )
        return {"data.train": text} | data

    def _truecased(self, text: TextShare) -> TextShare:
        spellings = Truecaser(self.spelling).spellings(text.words)
        return text.respelt(self.world, *spellings, in_place=True)

    def _test(self, columns: list[str]) -> Corpus:
        """The columns that a tagger reads, and the gold tags as "tag"."""
        data, read = self.recipe.settings.data, self.recipe.read_corpus
        tag: list[str] = [data.tags] if data.tags else []
        assert data.test
        test = gold = read("data.test", data.test, columns + ([] if data.test_gold else tag))
        if data.test_gold:
            gold = read("data.test_gold", data.test_gold, ["form", *tag])
            (check_same_text if gold.is_conll and test.is_conll else check_aligned)(test, gold)
        if gold.is_conll and not tag:
            raise InputError("data.test_gold is CoNLL, so set data.tags to xpos or upos")
        tags = gold.corpus[tag[0] if gold.is_conll else "form"]
        if tags.is_missing:
            raise InputError(f"data.tags: {gold.files[0]} has only `_` in that column")
        return Corpus(test.corpus.offsets, {n: test.corpus[n] for n in columns} | {"tag": tags})

    def _share(
        self, key: str, paths: Sequence[Path], columns: Sequence[str], in_full: bool = False
    ) -> TextShare:
        """`in_full` disregards the training text's sections and limit."""
        recipe, world, data = self.recipe, self.world, self.recipe.settings.data
        sections, limit = (None, None) if in_full else (data.sections, data.limit)
        files = world.on_root(lambda: recipe.find_files(key, paths, sections))
        reading = Reading(data.encoding, data.format, limit, skip_bad=data.skip_bad)
        share = read_share(world, files, reading, columns, self.stop)
        recipe.note_skipped(key, share.skipped)
        recipe.note_read(key, files, sections, share.sentences, share.tokens)
        return share.normalised(world) if data.normalise else share

    def _text_and_gold(self, columns: list[str]) -> tuple[TextShare, TextShare]:
        """Without `data.gold`, both are the training text."""
        data = self.recipe.settings.data
        readers = [partial(self._share, "data.train", data.train, columns)]
        if data.gold:
            wanted = list(dict.fromkeys(["form", data.tags or "form"]))
            readers.append(partial(self._share, "data.gold", data.gold, wanted))
        try:
            train, *others = self.recipe.read_together(*readers)
        except InputError as error:
            # Not `on_each`: a rank that fails alone would leave the others in another exchange.
            error.on_all_ranks = True
            raise
        if not others:
            return train, train
        (gold,) = others
        if not self.world.sum(np.array([int(not _is_aligned(train, gold))]))[0]:
            self.world.on_root(lambda: self._require_tag_column(gold))
            return train, gold
        # Naming the faults, or leaving them out, takes both texts whole.
        wholes = train.whole(self.world), gold.whole(self.world)
        train, gold = self.world.on_root(lambda: self._reconciled(*wholes))
        return train.part(self.world), gold.part(self.world)

    def _require_tag_column(self, gold: TextShare) -> None:
        if gold.is_conll and not self.recipe.settings.data.tags:
            raise InputError("data.gold is CoNLL, so set data.tags to xpos or upos")

    def _reconciled(self, text: TextShare, tags: TextShare) -> tuple[TextShare, TextShare]:
        self._require_tag_column(tags)
        train, gold = _as_source(text), _as_source(tags)
        faults = length_faults(train, gold)
        # If the counts differ too, a line is lost somewhere, and no later pair can be trusted.
        if self.recipe.settings.data.skip_bad and len(faults) < len(train.corpus) == len(
            gold.corpus
        ):
            self.recipe.note_skipped("data.train", list(faults.values()))
            kept = ~np.isin(np.arange(len(train.corpus)), list(faults))
            train, gold = train.select(kept), gold.select(kept)
        (check_same_text if gold.is_conll and train.is_conll else check_aligned)(train, gold)
        return _as_share(train), _as_share(gold)

    def _tags(self, gold: TextShare) -> TextShare:
        name = self.recipe.settings.data.tags
        tags = gold.corpus[name if name and gold.is_conll else "form"]
        if tags.is_missing:
            error = InputError(f"data.tags: {gold.files[0]} has only `_` in that column")
            error.on_all_ranks = True
            raise error
        share = replace(gold, corpus=Corpus(gold.corpus.offsets, {"tag": tags}))
        return share.with_fingerprint(self.world)

    def _vectors(self, whole: TextShare) -> tuple[object, Arrays]:
        from aiparse_hpc.recipes.vectors import find_vectors

        run, sources = self.recipe.settings, {"data.train": _as_source(whole)}
        return find_vectors(sources, run.data.vectors, run.vectors.dimensions, run.data.encoding)


def _require_words(text: TextShare) -> None:
    blanks = text.word_counts[text.words.index(MISSING)] if MISSING in text.words else 0
    try:
        refuse_blanks(blanks / text.tokens)
    except SentenceError as error:
        raise InputError(f"{text.where(0)}: {error}") from None


def _is_aligned(text: TextShare, tags: TextShare) -> bool:
    """Whether this rank's two shares have the same sentences and, in CoNLL, the same words."""
    ours, theirs = text.corpus["form"], tags.corpus["form"]
    return (
        np.array_equal(text.corpus.offsets, tags.corpus.offsets)
        and np.array_equal(text.line_breaks() > 0, tags.line_breaks() > 0)
        and (
            not (text.is_conll and tags.is_conll)
            or (ours.values == theirs.values and np.array_equal(ours.ids, theirs.ids))
        )
    )


def _as_source(whole: TextShare) -> Source:
    """With the pieces of each overlong line joined again."""
    firsts = np.flatnonzero(whole.line_breaks())
    rows = whole.origins[np.searchsorted(whole.origins["sentence"], firsts, "right") - 1]
    corpus = replace(whole.corpus, offsets=np.append(whole.corpus.offsets[firsts], whole.tokens))
    lines = rows["line"] + firsts - rows["sentence"]
    return Source(corpus, whole.is_conll, whole.files, rows["file"], lines)


def _as_share(source: Source) -> TextShare:
    share = TextShare.of(source.corpus)
    lines = np.searchsorted(source.corpus.offsets, share.corpus.offsets[:-1], "right") - 1
    breaks = np.diff(lines, prepend=-1) * (1 + source.empty_lines()[lines])
    origins = origins_of(source.file_numbers[lines], source.lines[lines], breaks)
    return replace(share, origins=origins, files=source.files, is_conll=source.is_conll)
