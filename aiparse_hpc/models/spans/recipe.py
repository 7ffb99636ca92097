"""The span parser: tags and phrases, as two heads on the neural stage."""

from dataclasses import replace
from typing import TYPE_CHECKING

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.corpus.profile import InputCheck, merged_profile, profile_of_words
from aiparse_hpc.corpus.rooting import rooted
from aiparse_hpc.corpus.treebank import Treebank
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import TAGS, Annotator
from aiparse_hpc.interfaces.part import Treebanks
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.models.spans.phrases import phrases_of
from aiparse_hpc.models.spans.settings import SpanSettings
from aiparse_hpc.neural.recipe import NeuralRecipe
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.brackets import BracketRecipe
from aiparse_hpc.recipes.treebanks import Given
from aiparse_hpc.structures.limits import LONGEST_PARSED

if TYPE_CHECKING:
    from aiparse_hpc.neural.network import Head, Lesson, Network

NAME = "spans"
# An encoder knows brackets as text has them, and not by the Penn Treebank's names.
_UNESCAPED = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


def _unescaped(corpus: Corpus) -> Corpus:
    forms, written = corpus["form"], corpus.columns.get("written", corpus["form"])
    return corpus.with_columns(form=forms.mapped(lambda w: _UNESCAPED.get(w, w)), written=written)


def _words_of(trees: Treebank) -> Corpus:
    corpus = _unescaped(trees.corpus)
    return replace(
        corpus, columns=dict.fromkeys(TAGS, Column.blank(corpus.tokens)) | corpus.columns
    )


class SpanRecipe(NeuralRecipe[SpanSettings], BracketRecipe[SpanSettings]):
    schema = SpanSettings
    prediction_keys = (*BracketRecipe.prediction_keys, "device", "precision")
    machine_keys = (*BracketRecipe.machine_keys, "device")

    def read(self) -> Data:
        self.require_extra()
        old = self.earlier.stages if self.earlier else {}
        train, weights, dev = self.read_trees()
        data: Data = {"data.train": train} | ({"data.dev": dev} if dev else {})
        data |= {"init": Given(old)} if old else {}
        data |= {"data.weights": Given({NAME: {"weight": weights}})} if weights.std() else {}
        return data | self.read_encoder(old.get(NAME, {}))

    def own_stages(self) -> list[StagePlan]:
        return [StagePlan(NAME, self._build, self.limits)]

    def _build(self, world: World, data: Data, trained: Trained) -> Stage:
        from aiparse_hpc.models.spans.head import span_lesson
        from aiparse_hpc.neural.network import Lesson
        from aiparse_hpc.neural.tags import tag_lesson

        (trees, top), dev = rooted(data["data.train"]), data.get("data.dev")
        weights = data["data.weights"].trained[NAME] if "data.weights" in data else {}
        train = replace(_words_of(trees), sentences=weights)
        dev = dev and replace(_words_of(dev), sentences={"tree": strings(dev.lines())})
        init = data["init"].trained if "init" in data else {}

        def teach(_: Treebanks, old: Arrays) -> "Lesson":
            profile = Lesson(merged_profile(profile_of_words(train["form"].values), old), {})
            return (
                profile
                | tag_lesson(train, False, old)
                | span_lesson(phrases_of(trees), train.lengths, top, old)
            )

        treebanks = Treebanks(train, dev, {"form": "form"}, self.settings.seed, init)
        return self.neural_stage(world, data, treebanks, teach, self._heads, "f1")

    def _heads(self, model: Arrays) -> list["Head"]:
        from aiparse_hpc.models.spans.head import SpanHead
        from aiparse_hpc.neural.tags import TagHead

        return [TagHead(model), SpanHead(self.settings.network, model)]

    def annotator(self, trained: Trained) -> Annotator:
        self.require_extra()
        from aiparse_hpc.neural.network import Network

        if not (model := trained.get(NAME, {})).get("epoch"):
            raise InputError("this checkpoint holds no parser yet; let the run go on")
        return SpanParser(Network(self.settings, model, self._heads(model)))

    def input_check(self, trained: Trained) -> InputCheck:
        return InputCheck(trained[NAME], self.settings.check_input)


class SpanParser(Annotator):
    provides, longest, block_characters = ("tree",), LONGEST_PARSED, 1 << 16

    def __init__(self, network: "Network") -> None:
        self._network = network

    def __call__(self, corpus: Corpus) -> Corpus:
        return replace(corpus, sentences=self._network(_unescaped(corpus)).sentences)


RECIPE = SpanRecipe
