"""The tag inducers as users run them."""

import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from support import assert_same_model, metrics, run

import aiparse_hpc
from aiparse_hpc import InputError

INDUCERS = ["hmm", "latent-crf", "feature-hmm", "pyp-hmm", "clusters"]
SHORT = {
    "hmm": {"restarts": 2, "iterations": 20},
    "crf": {"iterations": 2},
    "feature_hmm": {"iterations": 1},
    "pyp": {"iterations": 4},
}


@pytest.fixture
def train(sample, tmp_path):
    numbers = itertools.count()

    def train(*overrides, **settings):
        data = {"train": sample / "synthetic.eng", "gold": sample / "synthetic.pos"}
        base = {"data": data, "classes": 16, "output": tmp_path / f"run{next(numbers)}", **SHORT}
        return aiparse_hpc.train(base | settings, overrides, quiet=True)

    return train


@pytest.mark.parametrize("kind", ["class", "pair", "gaussian"])
def test_the_hand_over_keeps_the_hmms_loss_and_tags(train, starter, kind):
    emissions = "gaussian" if kind == "gaussian" else "categorical"
    changes = ["crf.iterations=0", "crf.penalty=none", "crf.handover=tables"]
    model = train(
        *changes, f"crf.reconstruction={kind}", f"hmm.emissions={emissions}", model="latent-crf"
    )
    assert model.history[-1]["objective"] == pytest.approx(model.scores["hmm"]["loss"], rel=1e-6)
    assert model["latent-crf/labels"].tolist() == model["hmm/labels"].tolist()


@pytest.mark.parametrize(
    "changes",
    [
        ["model=hmm"],
        ["model=hmm", "hmm.emissions=gaussian"],
        ["model=clusters", "start=hmm"],
        ["model=feature-hmm", "feature_hmm.iterations=5", "start=random"],
        ["model=feature-hmm", "feature_hmm.iterations=5", "feature_hmm.method=em"],
        ["model=latent-crf", "crf.iterations=5", "crf.smoothing=0"],
        [
            "model=latent-crf",
            "crf.iterations=5",
            "crf.penalty=l1",
            "crf.smoothing=0",
            "start=random",
        ],
        ["model=latent-crf", "crf.iterations=5", "crf.reconstruction=pair", "crf.smoothing=0"],
    ],
)
def test_the_objective_falls(train, changes):
    model = train(*changes)
    objectives = [row["objective"] for row in model.history.stage(model.settings["model"])]
    assert objectives[-1] < objectives[0]
    assert all(b <= a + 1e-6 * abs(a) for a, b in itertools.pairwise(objectives))


def test_theta_is_a_distribution_over_all_ranks_words(starter, tmp_path):
    run("aiparse-train", starter / "jobs/demo.yaml", "hmm.restarts=2", cwd=tmp_path, ranks=3)
    model = aiparse_hpc.load(tmp_path / "runs/demo")
    np.testing.assert_allclose(model["theta"].sum(axis=0), 1, atol=1e-5)
    counts = model["word_counts"]
    least = -(counts * np.log(counts / counts.sum())).sum() - counts.sum() * math.log(45)
    assert model.history[-1]["objective"] >= least


def test_run_18_on_32_ranks_equals_one(starter, tmp_path):
    command = ("aiparse-train", starter / "jobs/demo.yaml")
    run(*command, "output=one", cwd=tmp_path)
    run(*command, "output=many", cwd=tmp_path, ranks=32)
    assert_same_model(tmp_path / "many", tmp_path / "one")
    assert (tmp_path / "many/train.labels").read_text() == (
        tmp_path / "one/train.labels"
    ).read_text()


def test_the_best_restart_wins_and_more_restarts_only_add(train):
    few, many = (train(f"hmm.restarts={n}", model="hmm") for n in (2, 5))
    assert len(set(many["restart_losses"])) == 5
    assert many["restart_losses"][:2].tolist() == few["restart_losses"].tolist()
    assert many.scores["hmm"]["loss"] == many["restart_losses"].min()


def test_a_tolerance_ends_each_restart_on_its_own(train):
    model = train("hmm.restarts=4", "hmm.iterations=200", "hmm.tolerance=1e-3", model="hmm")
    assert 3 <= len(model.history) < 200
    assert model.history[0]["evaluations"] == 4 > model.history[-1]["evaluations"]


@pytest.mark.parametrize("name", INDUCERS)
def test_gold_tags_steer_nothing_and_new_text_is_tagged(train, sample, name):
    model, blind = train(model=name), train("data.gold=null", model=name)
    assert all(array.tolist() == blind[key].tolist() for key, array in model.arrays.items())
    assert model.scores[name]["many_to_one"] > 60
    assert "many_to_one" not in blind.scores.get(name, {})

    labels = [list(map(int, line.split())) for line in (model.path / "train.labels").open()]
    assert model.predict(sample / "synthetic.eng") == labels
    known, unseen = model.predict(
        ["The farmers painted the boat .", "The tinkers glimped the boat ."]
    )
    assert len(unseen) == 6
    assert name == "hmm" or unseen[2] == known[2]


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(INDUCERS, 2)))
def test_any_model_starts_from_any_other(train, first, second):
    model = train("hmm.restarts=1", "hmm.iterations=5", "data.limit=200", model=second, start=first)
    assert list(model.stages) == [first, second]
    # Class numbers carry over, which they would not from a fresh start.
    assert (model[f"{first}/labels"] == model[f"{second}/labels"]).mean() > 0.15


def test_token_vectors_can_tell_a_words_uses_apart(train, sample, tmp_path):
    words, tags = ((sample / f"synthetic.{end}").read_text().split() for end in ("eng", "pos"))
    random = np.random.default_rng(0)
    centres = {tag: random.normal(size=12) for tag in sorted(set(tags))}
    rows = (centres[tag] + 0.1 * random.normal(size=12) for tag in tags)
    lines = ("\t".join([word, *map(str, row)]) for word, row in zip(words, rows, strict=True))
    (tmp_path / "tokens.tsv").write_text("\n".join(lines))
    changes = [f"data.vectors={tmp_path / 'tokens.tsv'}", "hmm.emissions=gaussian", "classes=30"]
    model = train(*changes, model="hmm")
    assert model.scores["hmm"]["many_to_one"] > 90
    with pytest.raises(InputError, match="vector"):
        model.predict(["The boat ."])


def test_predict_and_eval_keep_each_format(train, sample, tmp_path):
    folder = train(model="hmm").path
    piped = run("aiparse", "predict", folder, "-", stdin="The boat .\r\n\r\nnew\u00a0word\n").stdout
    assert [len(line.split()) for line in piped.split("\n")] == [3, 0, 1, 0]

    run("aiparse", "predict", folder / "model.h5", sample / "train.conllu", "-o", tmp_path / "out")
    for given, found in zip(
        (sample / "train.conllu").open(), (tmp_path / "out").open(), strict=True
    ):
        old, new = given.split("\t"), found.split("\t")
        assert old[:2] + old[6:] == new[:2] + new[6:]
        assert new[2:4] + new[5:6] in ([], ["_"] * 3)
    for gold, predicted in [
        (sample / "train.conllu", tmp_path / "out"),
        (sample / "train.conllu", folder / "train.labels"),
        (sample / "synthetic.pos", folder / "train.labels"),
    ]:
        scores = json.loads(run("aiparse", "eval", gold, predicted, "--json").stdout)
        assert scores == pytest.approx(
            {k: v for k, v in metrics(folder)["scores"].items() if k != "loss"}
        )


def test_one_process_needs_no_mpi(sample, tmp_path):
    program = f"""
import sys, aiparse_hpc
sys.modules["mpi4py"] = None
run = dict(model="clusters", data=dict(train={str(sample / "synthetic.eng")!r}), output="out")
aiparse_hpc.train(run, quiet=True)
print(len(aiparse_hpc.load("out").predict(["a b c"])[0]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"3\n"


def test_every_logged_run_trains(starter, sample, tmp_path):
    data = [f"data.train={sample / 'synthetic.eng'}", "data.gold=null", "data.limit=50"]
    results = {}
    for name in [
        *(f"run{n}" for n in [*range(1, 15), 16, 19]),
        "run-hmm",
        "todo-context",
        "pos-best",
    ]:
        model = aiparse_hpc.train(
            starter / f"jobs/{name}.yaml", [*data, f"output={tmp_path / name}"], quiet=True
        )
        results[name] = model.history[-1]["objective"]
    assert len(set(results.values())) == len(results)


@pytest.mark.parametrize("seed", [1, 2])
def test_run_5_keeps_all_its_classes_on_real_text(starter, real_data, tmp_path, seed):
    data = [f"data.train={real_data / 'ud/en_ewt/dev.conllu.gz'}", "data.gold=null"]
    changes = [*data, "data.limit=400", f"seed={seed}", f"output={tmp_path}"]
    labels = aiparse_hpc.train(starter / "jobs/run5.yaml", changes, quiet=True)["labels"]
    sizes = np.bincount(labels, minlength=45)
    assert sizes.min() > 0
    assert sizes.max() < 0.2 * len(labels)


@pytest.mark.parametrize("name", ["run16", "todo-context"])
def test_logged_runs_start_from_small_weights(starter, sample, tmp_path, name):
    data = [f"data.train={sample / 'synthetic.eng'}", "data.gold=null", "data.limit=50"]
    changes = [*data, "crf.iterations=0", f"output={tmp_path}"]
    model = aiparse_hpc.train(starter / f"jobs/{name}.yaml", changes, quiet=True)
    assert abs(model["weights"]).max() < 0.1


def test_run_18_improves_on_its_hmm_on_real_text(starter, real_data, tmp_path):
    data = [
        f"data.train={real_data / 'ud/en_ewt/dev.conllu.gz'}",
        "data.gold=null",
        "data.tags=xpos",
    ]
    changes = [*data, "hmm.restarts=2", f"output={tmp_path}"]
    scores = aiparse_hpc.train(starter / "jobs/run18.yaml", changes, quiet=True).scores
    assert scores["latent-crf"]["v_measure"] > scores["hmm"]["v_measure"] > 20
