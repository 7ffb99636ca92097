"""What the recipes of the constituency parsers share: reading bracketed trees, and scoring them."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.brackets import read_brackets
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.normal_forms import normalised
from aiparse_hpc.corpus.profile import require_words
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.errors import InputError, SentenceError, attempt_all
from aiparse_hpc.interfaces.stage import Scores
from aiparse_hpc.recipes.supervised import SupervisedRecipe, SupervisedSettings

log = logging.getLogger(__name__)

S = TypeVar("S", bound=SupervisedSettings)


class Trees(NamedTuple):
    train: Treebank
    # One for each training tree, with a mean of 1.
    weights: np.ndarray
    dev: Treebank | None


class BracketRecipe(SupervisedRecipe[S]):
    sample = ("train.mrg", "dev.mrg")

    def read_trees(self) -> Trees:
        settings, readers = self.settings.data, self._corpus_readers()
        others = (partial(self._read, key, *place) for key, place in settings.held_out.items())
        parts = attempt_all(*readers, *others)
        found = dict(zip(settings.held_out, parts[len(readers) :], strict=True))
        trees, sizes = Treebank.join(parts[: len(readers)]), list(map(len, parts[: len(readers)]))
        kept, in_fold = self.divide(len(trees), np.zeros(0, int))
        found["data.train"] = train = _chosen(trees, kept)
        found |= {"data.test": _chosen(trees, in_fold)} if settings.fold else {}
        corpora = {key: held.corpus for key, held in found.items()}
        self.refuse_overlaps(corpora)
        try:
            if self.settings.check_input:
                require_words(train.corpus)
        except SentenceError as error:
            raise InputError(f"{settings.train[0]}: {error}") from None
        self.sizes = {key: {"sentences": len(c), "tokens": c.tokens} for key, c in corpora.items()}
        self.besides |= {key: found[key] for key in self.scored_keys if key in found}
        weights = np.repeat(settings.weights or [1.0], sizes)[kept]
        return Trees(train, weights / weights.mean(), found.get("data.dev"))

    def _read(self, key: str, paths: Sequence[Path], sections: list[int] | None) -> Treebank:
        files = self.find_files(key, paths, sections)
        skipped: list[str] | None = [] if self.settings.data.skip_bad else None
        source = read_brackets(files, self.settings.data.encoding, skipped)
        self.note_skipped(key, skipped or [])
        trees = source.without_empty_elements().trees
        if not len(trees):
            raise InputError(f"{key}: no trees in {', '.join(map(str, paths))}")
        if self.settings.data.normalise:
            trees = Treebank(normalised(trees.labels), trees.depths, normalised(trees.forms))
        origin = str(files[0]) if len(files) == 1 else f"{len(files):,} files"
        log.info(f"{key}: {len(trees):,} trees, {len(trees.forms.ids):,} tokens from {origin}")
        return trees

    def _corpus_readers(self) -> list[Callable[[], Treebank]]:
        """One for each weighted corpus, or one for all."""
        data = self.settings.data
        groups = [[path] for path in data.train] if data.weights else [data.train]
        # Sections apply to the folders among the corpora.
        in_sections = [any(map(Path.is_dir, group)) for group in groups]
        sections = [data.sections if has or not any(in_sections) else None for has in in_sections]
        return [
            partial(self._read, "data.train", *place)
            for place in zip(groups, sections, strict=True)
        ]

    def score(self, gold: Treebank, predicted: Corpus) -> Scores:
        counts = bracket_counts(gold.lines(), predicted.sentences["tree"])
        sizes = {"gold_brackets": counts["gold"], "predicted_brackets": counts["test"]}
        return bracket_percentages(counts) | sizes


def _chosen(trees: Treebank, kept: np.ndarray) -> Treebank:
    return trees.without(np.repeat(~kept, np.diff(trees.offsets)))


def bracket_counts(gold: Sequence[str], predicted: Sequence[str] | np.ndarray) -> Counter[str]:
    """EVALB's totals, under the rules that `aiparse eval` has by default."""
    from aiparse_hpc.scoring.brackets import Parameters, totals
    from aiparse_hpc.scoring.evalb import evaluate_brackets

    ours, theirs = ([Block.of("", list(lines))] for lines in (gold, predicted))
    return totals(evaluate_brackets(ours, theirs, ["", ""], Parameters.standard()).comparisons)


def bracket_percentages(counts: Counter[str]) -> Scores:
    matched, gold, predicted = (counts[name] for name in ("matched", "gold", "test"))
    wholes = {"f1": (gold + predicted) / 2, "precision": predicted, "recall": gold}
    return {name: 100 * matched / (whole or 1) for name, whole in wholes.items()}
