"""Recipes of the tag inducers."""

from typing import TYPE_CHECKING, Literal, TypeVar, cast

from pydantic import Field

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.reading import Source, check_aligned
from aiparse_hpc.corpus.text import format_sentences, join_lines
from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.world import World
from aiparse_hpc.settings import AnyCase
from aiparse_hpc.stage import Predictor, Scores, Stage
from aiparse_hpc.tagging.scores import induction_scores
from aiparse_hpc.tagging.settings import CrfSettings, HmmSettings
from aiparse_hpc.training.recipe import Data, Recipe, StagePlan, Trained
from aiparse_hpc.training.settings import DataSettings, Paths, RunSettings

if TYPE_CHECKING:
    from aiparse_hpc.tagging.inducer import Inducer


class InductionData(DataSettings):
    gold: Paths | None = None
    """Gold tags laid out like the text, such as a `.pos` file. They are used for scores only."""
    tags: AnyCase[Literal["xpos", "upos"]] | None = None
    """For CoNLL input: the column that is scored against, and that `predict` fills (else XPOS)."""


class InductionRun(RunSettings):
    data: InductionData
    classes: int = Field(45, ge=1, le=1024)
    """The number of classes to induce."""


class HmmRun(InductionRun):
    hmm: HmmSettings = Field(default_factory=HmmSettings)


class LatentCrfRun(HmmRun):
    crf: CrfSettings = Field(default_factory=CrfSettings)


R = TypeVar("R", bound=InductionRun)


class InductionRecipe(Recipe[R]):
    """Gold tags go under a key of their own, which no stage is given."""

    def read(self) -> Data:
        data = self.settings.data
        in_train = [data.tags] if data.tags and not data.gold else []
        train = self.read_corpus(
            "data.train", data.train, ["form", *in_train], data.sections, data.limit
        )
        read = {"data.train": Corpus(train.corpus.offsets, {"form": train.corpus["form"]})}
        if data.gold or data.tags:
            gold = self._read_gold(train) if data.gold else train
            tags = gold.corpus[data.tags or "form"]
            if tags.is_missing:
                raise InputError(f"data.tags: {gold.files[0]} has only `_` in that column")
            read["data.gold"] = Corpus(gold.corpus.offsets, {"tag": tags})
        return read

    def _read_gold(self, train: Source) -> Source:
        data = self.settings.data
        columns = [data.tags or "form"]
        gold = self.read_corpus("data.gold", data.gold or [], columns, data.sections, data.limit)
        if gold.is_conll and not data.tags:
            raise InputError("data.gold is CoNLL, so set data.tags to xpos or upos")
        check_aligned(train, gold)
        return gold

    def scores(self, stage: Stage, data: Data) -> Scores:
        scores = stage.scores()
        if "data.gold" in data and len(labels := cast("Inducer", stage).labels()):
            scores |= induction_scores(labels, data["data.gold"]["tag"].ids)
        return scores

    def extra_files(self, last: Stage, data: Data) -> dict[str, str]:
        labels = cast("Inducer", last).labels()
        if not len(labels):
            return {}
        return {"train.labels": join_lines(format_sentences(data["data.train"], labels))}

    @property
    def column(self) -> str:
        return self.settings.data.tags or "xpos"


def _hmm_stage(settings: HmmRun) -> StagePlan:
    def build(world: World, data: Data, earlier: Trained) -> Stage:
        from aiparse_hpc.tagging.hmm import Hmm

        return Hmm(world, data["data.train"], settings.classes, settings.hmm, settings.seed)

    return StagePlan("hmm", build, limits=("hmm.iterations",))


class HmmRecipe(InductionRecipe[HmmRun]):
    schema = HmmRun

    def stages(self) -> list[StagePlan]:
        return [_hmm_stage(self.settings)]

    def predictor(self, trained: Trained) -> Predictor:
        from aiparse_hpc.tagging.taggers import HmmTagger

        return HmmTagger(trained["hmm"], self.column)


class LatentCrfRecipe(InductionRecipe[LatentCrfRun]):
    schema = LatentCrfRun

    def stages(self) -> list[StagePlan]:
        crf = StagePlan("latent-crf", self._build, limits=("crf.iterations",))
        return [crf] if self.settings.crf.start == "random" else [_hmm_stage(self.settings), crf]

    def _build(self, world: World, data: Data, earlier: Trained) -> Stage:
        from aiparse_hpc.tagging.latent_crf import LatentCrf

        run = self.settings
        hmm = earlier.get("hmm", {})
        return LatentCrf(world, data["data.train"], run.classes, run.crf, run.seed, hmm)

    def predictor(self, trained: Trained) -> Predictor:
        from aiparse_hpc.tagging.taggers import CrfTagger, HmmTagger

        if "latent-crf" not in trained:
            return HmmTagger(trained["hmm"], self.column)
        return CrfTagger(trained["latent-crf"], self.settings.crf, self.column)
