"""What the tag inducers do for a large text, on a small one with small limits."""

import itertools
import re
import sys
from collections import Counter

import numpy as np
import pytest
from share_checks import on_ranks
from support import assert_same_model, run

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.corpus.shares.writing import label_lines
from aiparse_hpc.interfaces.report import View
from aiparse_hpc.models.induction import recipe, report
from aiparse_hpc.models.induction.em import batches
from aiparse_hpc.models.induction.em.baum_welch import BaumWelch
from aiparse_hpc.models.induction.em.emissions import Categorical
from aiparse_hpc.models.induction.em.stepwise import RunningCounts
from aiparse_hpc.models.induction.feature_hmm.scaling import scaled
from aiparse_hpc.models.induction.feature_hmm.stage import FeatureHmm
from aiparse_hpc.models.induction.hmm.stage import Hmm
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.latent_crf.adagrad import AdaGrad
from aiparse_hpc.models.induction.settings import FeatureHmmSettings, HmmSettings
from aiparse_hpc.models.induction.text.sampling import sampled
from aiparse_hpc.parallel import memory
from aiparse_hpc.parallel.exact_rows import ExactRows
from aiparse_hpc.parallel.rows import Route, Shards
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training import loop
from aiparse_hpc.training.runfile import load_settings
from aiparse_hpc.training.table import recipe_for

SHORT = [
    *("classes=8", "data.limit=400", "hmm.restarts=2", "hmm.iterations=2", "crf.iterations=2"),
    *("crf.fit_iterations=3", "feature_hmm.iterations=2", "feature_hmm.optimiser_iterations=2"),
    *("clusters.iterations=2", "pyp.iterations=2"),
]
IN_BATCHES = [f"{section}.batch_tokens=1000" for section in ("hmm", "crf", "feature_hmm")]
CHAIN = ["model=latent-crf", "start=hmm,feature-hmm"]
# Trains as a large text would: in many rounds, and keeping no labels. The signal comes at the
# pause with the number that the first argument gives.
AS_IF_LARGE = """
import itertools, os, signal, sys
from aiparse_hpc.cli.main import aiparse
from aiparse_hpc.models.induction import recipe
from aiparse_hpc.models.induction.em import batches
from aiparse_hpc.training import loop

batches.ROUND_TOKENS, recipe.MOST_KEPT_LABELS, loop._UNBROKEN_SECONDS = 600, 0, 0
pause, left = loop.Loop._pause, itertools.count(int(sys.argv.pop(1)) - 1, -1)
def signalled(*arguments):
    if not next(left):
        os.kill(os.getpid(), signal.SIGUSR1)
    pause(*arguments)
loop.Loop._pause = signalled
aiparse()
"""


@pytest.fixture
def words(sample):
    return [
        f"data.train={sample / 'synthetic.eng'}",
        f"data.gold={sample / 'synthetic.pos'}",
        *SHORT,
    ]


@pytest.fixture
def train(words, tmp_path):
    def train(name, *overrides):
        return aiparse_hpc.train({}, [*words, *overrides, f"output={tmp_path / name}"], quiet=True)

    return train


@pytest.fixture
def be_large(monkeypatch):
    def be_large():
        monkeypatch.setattr(batches, "ROUND_TOKENS", 600)
        monkeypatch.setattr(recipe, "MOST_KEPT_LABELS", 0)
        monkeypatch.setattr(loop, "_UNBROKEN_SECONDS", 0)

    return be_large


def labels_of(model):
    return (model.path / "train.labels").read_text()


def test_the_last_class_of_a_byte_is_written():
    text = TextShare.of(Corpus.of(form=[["a", "b"]]))
    assert b"".join(label_lines(text, np.array([255, 0], np.uint8)).blocks) == b"255 0\n"


def test_rounds_and_tallies_change_no_result(train, be_large):
    chain = ["model=clusters", "start=hmm,latent-crf,feature-hmm"]
    small = train("small", *chain)
    be_large()
    large = train("large", *chain)
    assert (labels_of(large), large.scores) == (labels_of(small), small.scores)
    assert not [name for name in large.arrays if name.endswith("/labels")]
    for name, array in small.arrays.items():
        assert name.endswith("/labels") or large[name].tolist() == array.tolist(), name


@pytest.mark.parametrize("changes", [[], IN_BATCHES], ids=["whole passes", "mini-batches"])
def test_stopping_within_passes_gives_the_same_model(train, be_large, monkeypatch, changes):
    be_large()
    reference = train("reference", *CHAIN, *changes)
    # Stop at the first pause, then at the second of the next run, and so on.
    pause, seen = loop.Loop._pause, set()
    for limit in itertools.count(1):
        pauses = itertools.count(1)

        def counted(self, name, stage, limit=limit, pauses=pauses):
            if next(pauses) == limit:
                self.stopper.signal = 15
                seen.add(name)
            pause(self, name, stage)

        monkeypatch.setattr(loop.Loop, "_pause", counted)
        try:
            resumed = train("resumed", *CHAIN, *changes)
            break
        except aiparse_hpc.Stopped:
            stopped = aiparse_hpc.load(reference.path.with_name("resumed"))
            assert len(stopped.predict(["The boat ."])[0]) == 3
    assert seen == {"hmm", "feature-hmm", "latent-crf"}
    assert_same_model(resumed.path, reference.path)
    assert labels_of(resumed) == labels_of(reference)


@pytest.mark.parametrize("changes", [[], IN_BATCHES], ids=["whole passes", "mini-batches"])
def test_a_pass_goes_on_with_other_ranks(train, words, be_large, tmp_path, changes):
    be_large()
    changes = [*CHAIN, *changes, "min_count=3"]
    reference = train("reference", *changes)
    command = ["train", *words, *changes, f"output={tmp_path / 'many'}"]
    # Two ranks are two teams, and three share each restart.
    run("python", "-c", AS_IF_LARGE, 2, *command, ranks=2, status=75)
    assert any("pass/" in name for name in aiparse_hpc.load(tmp_path / "many").state)
    run("python", "-c", AS_IF_LARGE, 0, *command, ranks=3)
    assert_same_model(tmp_path / "many", reference.path)
    assert (tmp_path / "many/train.labels").read_text() == labels_of(reference)


def test_a_checkpoint_does_not_grow_with_the_text(train, sample, tmp_path, monkeypatch):
    (tmp_path / "long.eng").write_text((sample / "synthetic.eng").read_text() * 3)
    monkeypatch.setattr(BaumWelch, "decode", None)
    sizes = []
    for text in (sample / "synthetic.eng", tmp_path / "long.eng"):
        with pytest.raises(aiparse_hpc.Stopped):
            changes = [f"data.train={text}", "data.gold=null", "data.limit=null", "walltime=0.001"]
            train(text.stem, "model=hmm", *changes)
        sizes.append(sum(a.size for a in aiparse_hpc.load(tmp_path / text.stem).arrays.values()))
    assert sizes[0] == sizes[1]


def test_the_sums_of_ten_billion_tokens_do_not_overflow(monkeypatch):
    """Every token is one word, whose loss is the greatest that the floors allow."""
    monkeypatch.setattr(batches, "ROUND_TOKENS", 1024)
    text, copies = TextShare.of(Corpus.of(form=[["the"] * 64] * 32)), 10**10 // 1024
    emissions = Categorical(World(), 1, 1)
    em = BaumWelch(emissions.shards, text, text.corpus["form"].ids, 1)
    transitions, table = np.full((2, 1), 1e-10), np.full_like(emissions.table, 1e-16)
    sums = batches.Sums()

    def after_the_first_half():
        if sums.batches:  # As if that half had been far longer.
            rows, counts = sums.counts.large()
            sums.totals *= copies
            sums.counts.set_large(rows, counts * copies)

    monkeypatch.setattr(em.batches, "_breathe", after_the_first_half)
    loss, edges = em.expect(transitions, table, emissions.table, sums)
    assert loss == pytest.approx(-1e10 * np.log(1e-26), rel=1e-5)
    assert edges.sum() == pytest.approx(1e10, rel=1e-5)
    assert emissions.table[0, 0] == pytest.approx(1e10, rel=1e-5)
    emissions.maximise()
    assert emissions.table[0, 0] == pytest.approx(1)


def test_saved_sums_keep_the_counts_that_need_64_bits():
    random = np.random.default_rng(0)
    parts = random.integers(-(2**31), 2**31, (9, 700, 3)) >> random.choice([0, 4, 4], (700, 1))
    counts = parts.sum(axis=0)

    def save(world):
        shards = Shards(world, len(counts))
        own = ExactRows.of(shards.zeros(16, np.int32))
        for part in parts:
            own.add(np.arange(len(own.narrow), dtype=np.int32), shards.scatter(part, 16, np.int32))
        return batches.Sums(1, np.zeros(1), own).arrays(shards, 3)

    def restore(world):
        shards = Shards(world, len(counts))
        own = batches.Sums.restored(saved if world.is_root else {}, shards, 3).counts
        return shards.gather(own.narrow + own.wide[own.places])[:, :3]

    saved = on_ranks(3, save)[0]
    assert sum(array.nbytes for array in saved.values()) < counts.nbytes
    assert on_ranks(2, restore)[0].tolist() == counts.tolist()


def test_a_batch_moves_only_its_own_words_counts():
    text = TextShare.of(Corpus.of(form=[["a"] * 100 + ["b"] * 2 + ["c"] * 10]))
    shards = Shards(World(), 3)
    counts = RunningCounts(shards, text, 2)
    counts.begin(shards.select(np.full((3, 2), 1 / 3), 16))
    route = Route(shards, np.array([0] * 5 + [1]), 16)
    np.add.at(route.local.counts[:, 0], route.local.slots, np.int32(FIXED_ONE))
    counts.blend(route, step=0.2)
    # The batch has half of all there is of b, so b moves by that much.
    np.testing.assert_allclose(counts.array(), [[60, 40], [1.5, 0.5], [5, 5]], rtol=1e-6)
    counts.fetch(route)
    np.testing.assert_allclose(route.local.table[0, :2], [60 / 66.5, 40 / 45.5], rtol=1e-5)


@pytest.mark.parametrize(
    ("penalties", "best"), [((0, 0), 3), ((0, 1), 2), ((4, 0), 2), ((13, 0), 0)]
)
def test_the_lazy_penalty_has_the_minimum_of_the_whole_one(penalties, best):
    """The loss is (x - 3)^2 / 2 in each of four batches."""
    shards = Shards(World(), 1)
    adagrad, x = AdaGrad(shards, 16, np.array([1000]), 4, rate=1), shards.zeros(16)
    for _ in range(400):
        adagrad.update(x, np.zeros(1, np.int32), x[:1] - 3, penalties)
    assert x[0, 0] == pytest.approx(best, abs=1e-3)


def test_scaling_reaches_the_minimum_for_counts_of_any_size():
    counts, expected = np.array([0, 0, 1, 3, 1e7, 1e7]), np.array([1e-9, 1e5, 1e-6, 2, 10, 1e9])
    weights = np.array([-5.0, 3, 0, 1, 2, 12])
    found = scaled(weights, counts, expected, 0.1)
    np.testing.assert_allclose(expected * np.exp(found - weights) + 0.2 * found, counts, atol=1e-3)


def test_a_feature_hmm_in_batches_fits_words_of_any_frequency():
    """With one class, the best model gives each word its share of the text."""
    counts = np.array([60_000, 6000, 600, 60, 6])
    tokens = np.random.default_rng(0).permutation(np.repeat(list("abcde"), counts))
    text = TextShare.of(Corpus.of(form=tokens.reshape(-1, 6).tolist()))
    settings = FeatureHmmSettings(batch_tokens=20_000, optimiser_iterations=1, strength=0.001)
    stage = FeatureHmm(World(), InductionTask(text, 1, seed=1), settings)
    stage.step()
    np.testing.assert_allclose(
        stage.model()["emissions"][:, 0], text.word_counts / text.tokens, rtol=0.01
    )


def test_stepwise_em_gains_more_from_a_pass(sample):
    lines = (sample / "synthetic.eng").read_text().splitlines()
    task = InductionTask(TextShare.of(Corpus.of(form=list(map(str.split, lines)))), 12, seed=1)

    def loss_after(passes, **settings):
        stage = Hmm(World(), task, HmmSettings(restarts=1, **settings))
        for _ in range(passes):
            stage.step()
        return stage.restarts[0].loss()

    assert loss_after(2, batch_tokens=512) < loss_after(6)


@pytest.mark.parametrize("name", ["hmm", "latent-crf", "feature-hmm", "pyp-hmm", "clusters"])
def test_rare_words_are_pooled_in_training_and_in_new_text(train, sample, name):
    model = train("run", f"model={name}", "min_count=4", "truecase=false")
    lines = (sample / "synthetic.eng").read_text().splitlines()[:400]
    counts = Counter(" ".join(lines).split())
    kept = [word for word in model["words"] if not word.startswith("<unk:")]
    assert kept == [word for word, count in counts.items() if count >= 4] != list(counts)
    assert model["word_counts"].sum() == counts.total()
    assert model.predict(lines) == [
        list(map(int, s.split())) for s in labels_of(model).splitlines()
    ]


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_sample_has_every_third_sentence_on_any_ranks(ranks):
    whole = TextShare.of(Corpus.of(form=[[f"w{n}"] * (1 + n % 7) for n in range(1000)]))
    parts = on_ranks(ranks, lambda world: sampled(whole.part(world), 1500))
    found = [s for part in parts for s in part.by_sentence(part["form"].ids)]
    assert found == [[n] * (1 + n % 7) for n in range(0, 1000, 3)]


@pytest.mark.parametrize("batches", [0, 4])
def test_a_clustering_of_a_sample_has_a_class_for_every_word(train, sample, batches):
    changes = "clusters.max_tokens=2000", f"clusters.batches={batches}", "truecase=false"
    model = train("run", "model=clusters", *changes)
    lines = (sample / "synthetic.eng").read_text().splitlines()[:400]
    assert len(model["word_classes"]) == len(set(" ".join(lines).split()))
    assert model.scores["clusters"]["v_measure"] > 40


def test_max_words_keeps_the_commonest(train, sample):
    model = train("run", "model=clusters", "max_words=30", "truecase=false", "data.limit=null")
    common = Counter((sample / "synthetic.eng").read_text().split()).most_common(31)
    kept = {word for word in model["words"] if not word.startswith("<unk:")}
    assert kept == {word for word, count in common if count > common[-1][1]}


def test_a_run_that_cannot_fit_says_so_and_its_advice_works(train, tmp_path, monkeypatch):
    (tmp_path / "words.eng").write_text("".join(f"w{n}a w{n}b .\n" for n in range(20_000)))
    changes = [f"data.train={tmp_path / 'words.eng'}", "data.gold=null", "data.limit=null"]
    changes += ["model=hmm", "classes=64", "hmm.restarts=8", "hmm.iterations=1"]
    monkeypatch.setattr(memory, "node_memory", lambda: 0.3 * memory.GIGABYTE)
    with pytest.raises(InputError, match=r"needs about 0\.4 GB.*40,001 words") as caught:
        train("run", *changes)
    assert not (tmp_path / "run").exists()
    advice = re.search(r"min_count=\d+", str(caught.value))[0]
    assert len(train("run", *changes, advice)["words"]) < 1000


def test_the_estimate_counts_the_words_that_were_pooled(tmp_path):
    def estimate(words):
        (tmp_path / "text").write_text("".join(f"w{n % words} .\n" for n in range(2000)))
        changes = ["model=hmm", f"data.train={tmp_path / 'text'}", "max_words=1"]
        trainer = recipe_for(load_settings(None, changes))
        return trainer.memory_needed(1, trainer.read()).each

    assert estimate(2000) - estimate(1000) >= 1000 * sys.getsizeof("w1000")


def test_submit_asks_for_more_memory_for_a_larger_text(tmp_path):
    def gigabytes(size):
        with (tmp_path / "text.txt").open("wb") as stream:
            stream.truncate(size)
        words = ["model=hmm", "data.train=text.txt", "--scheduler", "slurm", "--dry-run"]
        return int(
            re.search(r"--mem=(\d+)G", run("aiparse", "submit", *words, cwd=tmp_path).stdout)[1]
        )

    assert gigabytes(10**6) == 5
    assert gigabytes(5 * 10**9) > 10


def test_a_tagged_file_scores_a_run_on_other_text(train, sample, tmp_path):
    test = [f"data.test={sample / 'dev.conllu'}", "data.tags=upos", "data.gold=null"]
    model = train("conll", "model=clusters", *test)
    tags = re.findall(r"(?m)^\d+\t[^\t]*\t[^\t]*\t(\w+)", (sample / "dev.conllu").read_text())
    pairs = Counter(zip(itertools.chain(*model.predict(sample / "dev.conllu")), tags, strict=True))
    best = {label: count for (label, _), count in reversed(pairs.most_common())}
    score = model.scores["clusters"]["test_many_to_one"]
    assert score == pytest.approx(100 * sum(best.values()) / len(tags))

    test = [f"data.test={sample / 'synthetic.eng'}", f"data.test_gold={sample / 'synthetic.pos'}"]
    scores = train("plain", "model=hmm", "data.limit=null", *test).scores["hmm"]
    assert scores["test_v_measure"] == pytest.approx(scores["v_measure"])


def test_the_focus_chooses_the_classes(train, sample, tmp_path):
    lines = (sample / "synthetic.eng").read_text().splitlines(keepends=True)
    (tmp_path / "focus.eng").write_text("".join(lines[:200]))
    alone = train("alone", "model=clusters", "data.limit=200", "truecase=false")
    model = train("all", "model=hmm", "start=clusters", f"data.focus={tmp_path / 'focus.eng'}")
    assert model["clusters/word_classes"].tolist() == alone["word_classes"].tolist()
    assert len(model["hmm/words"]) > len(alone["words"])
    assert (model["hmm/labels"][: len(alone["labels"])] == alone["labels"]).mean() > 0.8


def test_a_checkpoint_of_the_focus_has_a_confusion_plot(train, sample, tmp_path):
    lines = (sample / "synthetic.eng").read_text().splitlines(keepends=True)
    focus = tmp_path / "focus.eng"
    focus.write_text("".join(lines[:200]))
    with pytest.raises(aiparse_hpc.Stopped):
        train("run", "model=hmm", "start=clusters", f"data.focus={focus}", "walltime=0.001")
    model = aiparse_hpc.load(tmp_path / "run")
    (counts,) = report.confusion(model, View()).axes[0].get_images()
    assert counts.get_array().sum() == len("".join(lines[:400]).split())
    focus.write_text("".join(lines[:100]))
    with pytest.raises(InputError, match=r"data\.focus has changed"):
        report.confusion(model, View())


def test_the_focus_decides_which_capitals_stay(train, tmp_path):
    (tmp_path / "cased.eng").write_text("We saw Anna .\nThen Anna saw us .\n")
    (tmp_path / "lower.eng").write_text("we saw anna , and then Bob .\n" * 9)
    changes = [f"data.train={tmp_path}/*.eng", "data.gold=null", "model=clusters"]
    assert "Anna" not in train("all", *changes)["words"]
    words = train("focus", *changes, f"data.focus={tmp_path / 'cased.eng'}")["words"]
    assert {"Anna", "Bob"} <= set(words)
    assert "Then" not in words


@pytest.mark.parametrize("emissions", ["categorical", "gaussian"])
def test_a_checkpoint_can_be_shown_without_labels(train, tmp_path, emissions):
    with pytest.raises(aiparse_hpc.Stopped):
        train("run", "model=hmm", f"hmm.emissions={emissions}", "walltime=0.001")
    model = aiparse_hpc.load(tmp_path / "run")
    assert "labels" not in model.stages["hmm"]
    (table,) = report.tables(model, 3)
    assert sum(row[1] for row in table.rows) == pytest.approx(model["word_counts"].sum(), abs=8)
    assert "many-to-one" in report.confusion(model, View()).axes[0].get_title()
