"""The settings of a constituency run, and what it infers from its treebanks."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from aiparse_hpc.corpus.formats.brackets import parse_brackets
from aiparse_hpc.corpus.rooting import rooted
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.recipe import Data
from aiparse_hpc.interfaces.settings import HeldOutSettings
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.models.charniak.going_on.inventory import extended_inventory, extended_labels
from aiparse_hpc.models.charniak.grammar.counts import UNIT_MASS
from aiparse_hpc.models.charniak.grammar.inventory import Encoded, Inventory
from aiparse_hpc.models.charniak.grammar.labels import Labels
from aiparse_hpc.models.charniak.grammar.parameter_files import ParameterFiles
from aiparse_hpc.models.charniak.grammar.training_set import TrainingSet
from aiparse_hpc.models.charniak.settings import GrammarSettings, GuideSettings, SearchSettings
from aiparse_hpc.recipes.brackets import BracketRecipe
from aiparse_hpc.recipes.supervised import SupervisedSettings
from aiparse_hpc.recipes.treebanks import Given
from aiparse_hpc.settings import AnyCase

log = logging.getLogger(__name__)

# The coarse grammar has a number for each phrase label and pair of labels.
MOST_TAGS, MOST_PHRASES = 500, 120


class BracketSettings(HeldOutSettings):
    dev_limit: int = Field(1000, ge=1)
    """Tune on the first so many dev trees."""
    parameters: Path | None = None
    """A folder with any of the original's terms.txt, headInfo.txt, featInfo.* and bugFix.txt."""


class CharniakSettings(SupervisedSettings):
    data: BracketSettings
    mode: AnyCase[Literal["parser", "lm"]] = "parser"
    """`lm` trains a language model: distributions that sum to one, and a trigram."""
    grammar: GrammarSettings = Field(default_factory=GrammarSettings)
    guide: GuideSettings = Field(default_factory=GuideSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)

    @model_validator(mode="after")
    def _probabilities_need_a_language_model(self) -> "CharniakSettings":
        if self.search.write == "probabilities" and self.mode != "lm":
            raise ValueError("search.write=probabilities needs a model trained with mode=lm")
        return self


@dataclass(frozen=True)
class _HeldOut:
    trees: Encoded | None
    description: str

    def fingerprint(self) -> str:
        return self.description


class GrammarReading(BracketRecipe[CharniakSettings]):
    def read(self) -> Data:
        settings = self.settings.data
        data: Data = {}
        if self.earlier:
            self._check_start(self.earlier)
            data["init"] = Given(self.earlier.stages)
        parameters = ParameterFiles()
        if settings.parameters:
            parameters = ParameterFiles.read(settings.parameters, settings.encoding)
            data["data.parameters"] = parameters
            log.info(f"data.parameters: read {', '.join(parameters.files)}")
        fixes = parameters.files.get("bugFix.txt")
        extra = [parse_brackets([[fixes]]).without_empty_elements().trees] if fixes else []
        trees, weights, dev = self.read_trees()
        data["data.train"] = train = self._training_set(trees, weights, extra, parameters)
        if dev:
            data["data.dev"] = self._held_out(dev, extra, train.inventory)
        else:
            kept = "those of init" if self.earlier else "the defaults"
            log.info(f"there is no data.dev, so the back-off weights stay {kept}")
        return data

    def _check_start(self, earlier: TrainedModel) -> None:
        ours, theirs = self.settings, earlier.recipe.settings
        if "r/outcomes" not in earlier:
            raise InputError("init: that run stopped before it had a grammar; resume it first")
        if (ours.mode, ours.grammar.language) != (theirs.mode, theirs.grammar.language):
            raise InputError(
                "init's counts depend on `mode` and `grammar.language`. Leave those out, and "
                "init's own are used"
            )
        if ours.data.parameters:
            raise InputError(
                "init's counts depend on its own head rules and conditioning orders, so set "
                "data.parameters=null"
            )
        if ours.mode == "lm" and "trigram/counts" not in earlier:
            raise InputError(
                "init: a language model of an earlier release lacks its trigram's counts. Train "
                "it again, or train on both treebanks with data.train=[OLD,NEW]"
            )

    def _training_set(
        self,
        trees: Treebank,
        weights: np.ndarray,
        extra: list[Treebank],
        parameters: ParameterFiles,
    ) -> TrainingSet:
        trees, top = rooted(Treebank.join([trees, *extra]))
        weights = np.append(weights, np.ones(len(trees) - len(weights)))
        inventory = self._inventory(trees, top, parameters)
        masses = np.maximum(np.rint(weights * UNIT_MASS), 1).astype(np.int64)
        encoded = inventory.encode(trees)
        return TrainingSet(inventory, trees.corpus, encoded, masses, trees.fingerprint())

    def _inventory(self, trees: Treebank, top: str | None, parameters: ParameterFiles) -> Inventory:
        grammar = self.settings.grammar
        if self.earlier:
            arrays = self.earlier.stages["charniak"]
            _check_size(labels := extended_labels(arrays, trees), "data.train and init have")
            return extended_inventory(Inventory.from_arrays(arrays), trees, labels, grammar)
        _check_size(labels := Labels.infer(trees, parameters.classes()), "data.train has")
        language = grammar.language or labels.guess_language()
        log.info(_describe(labels, language, "headInfo.txt" in parameters.files))
        return Inventory.infer(trees, labels, top, self.settings.mode, grammar, parameters)

    def _held_out(self, trees: Treebank, extra: list[Treebank], inventory: Inventory) -> _HeldOut:
        data = self.settings.data
        trees, _ = rooted(Treebank.join([trees.select(0, data.dev_limit), *extra]))
        description, is_new = trees.fingerprint(), inventory.labels.of_nodes(trees) < 0
        if is_new.any():
            names = sorted({trees.labels.values[label] for label in trees.labels.ids[is_new]})
            skipped = np.logical_or.reduceat(is_new, trees.offsets[:-1])
            log.info(
                f"data.dev: {skipped.sum():,} trees are left out of tuning, as data.train "
                f"lacks their labels: {' '.join(names[:20])}"
            )
            trees = trees.without(np.repeat(skipped, np.diff(trees.offsets)))
        return _HeldOut(inventory.encode(trees) if len(trees) else None, description)


def _check_size(labels: Labels, whose: str) -> None:
    phrases = len(labels.names) - labels.tags - 1
    if labels.tags > MOST_TAGS or phrases > MOST_PHRASES:
        raise InputError(
            f"{whose} {labels.tags:,} tags and {phrases:,} phrase labels; "
            f"the limits are {MOST_TAGS} and {MOST_PHRASES}"
        )


def _describe(labels: Labels, language: str, has_own_rules: bool) -> str:
    rules = f"the built-in {language.title()} head rules"
    if has_own_rules:
        rules = "the head rules of headInfo.txt"
    elif language == "other":
        rules = "no built-in head rules for this language, so they are guessed from the trees"
    return f"{labels.tags} tags, {len(labels.names) - labels.tags - 1} phrase labels; {rules}"
