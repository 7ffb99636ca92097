"""The Charniak constituency parser and language model."""

from aiparse_hpc.corpus.profile import InputCheck, profile_of_words
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.recipe import Data, StagePlan, Trained
from aiparse_hpc.interfaces.stage import Scores, Stage
from aiparse_hpc.models.charniak.going_on.counts import EarlierCounts
from aiparse_hpc.models.charniak.reading import CharniakSettings, GrammarReading
from aiparse_hpc.models.charniak.settings import SearchSettings
from aiparse_hpc.parallel.world import World


class CharniakRecipe(GrammarReading):
    schema = CharniakSettings
    prediction_keys = (
        *GrammarReading.prediction_keys,
        "guide.weight",
        *(f"search.{key}" for key in SearchSettings.model_fields),
    )

    def own_stages(self) -> list[StagePlan]:
        return [
            StagePlan("guide", self._guide),
            StagePlan("charniak", self._grammar, limits=("grammar.iterations",)),
        ]

    def _guide(self, world: World, data: Data, _: Trained) -> Stage:
        from aiparse_hpc.models.charniak.guide.stage import GuideStage

        run = self.settings
        stage = GuideStage(world, data["data.train"], run.guide.epochs, run.seed)
        if earlier := _earlier_counts(data):
            stage.go_on_from(data["init"].trained["guide"], earlier)
        return stage

    def _grammar(self, world: World, data: Data, _: Trained) -> Stage:
        from aiparse_hpc.models.charniak.grammar.stage import GrammarStage

        dev = data["data.dev"].trees if "data.dev" in data else None
        settings, is_lm = self.settings.grammar, self.settings.mode == "lm"
        return GrammarStage(world, data["data.train"], dev, settings, is_lm, _earlier_counts(data))

    def test_scores(self, world: World, data: Data, trained: Trained) -> Scores:
        """Trees are scored from the words alone, whatever `predict` is set to write."""
        plain = {"nbest": None, "tags": "predicted", "write": "trees"}
        search = self.settings.search.model_copy(update=plain)
        parser = CharniakRecipe(self.settings.model_copy(update={"search": search}), self.models)
        return GrammarReading.test_scores(parser, world, data, trained)

    def input_check(self, trained: Trained) -> InputCheck:
        words = [w for w in trained["charniak"]["words"] if not w.startswith("<unknown ")]
        return InputCheck(profile_of_words(words), self.settings.check_input)

    def annotator(self, trained: Trained) -> Annotator:
        from aiparse_hpc.models.charniak.predictor import LanguageModel, Parser

        if "r/outcomes" not in trained.get("charniak", {}):
            raise InputError("this run stopped before it had a grammar; resume it first")
        search = self.settings.search
        wants_trees = search.write == "trees" or (search.nbest and not search.write)
        kind = Parser if wants_trees or self.settings.mode == "parser" else LanguageModel
        return kind(trained["charniak"], trained["guide"], search, self.settings.guide.weight)


def _earlier_counts(data: Data) -> EarlierCounts | None:
    if "init" not in data:
        return None
    return EarlierCounts(data["init"].trained["charniak"], data["data.train"].inventory)


RECIPE = CharniakRecipe
