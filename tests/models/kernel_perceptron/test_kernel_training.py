"""Training the kernel perceptron: the online algorithm, budgets, stopping and the model file."""

import h5py
import numpy as np
import pytest
from kernel_reference import all_arcs, as_matrix, features, kernel_matrix
from support import run

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.heads import tree_faults
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.structures.eisner import eisner
from aiparse_hpc.training.runfile import load_settings

LIMIT = 120
# Every sentence is trained on, as in the reference.
NO_DEV = ("data.dev=null", "data.calibrate=false")


@pytest.fixture
def train(starter, tmp_path):
    def train(*overrides, job="kernel-poly"):
        data = [f"data.{key}={starter}/sample/{key}.conllu" for key in ("train", "dev")]
        common = ["model=kernel-perceptron", f"data.limit={LIMIT}", "epochs=2", *data]
        return aiparse_hpc.train(
            job and starter / "jobs" / f"{job}.yaml",
            [*common, f"output={tmp_path / 'run'}", *overrides],
            overwrite=True,
            quiet=True,
        )

    return train


@pytest.fixture
def whole_numbers(sample, tmp_path):
    """Vectors of -1, 0 and 1: float32 is then exact, so even ties fall as in the reference."""
    corpus = read_source(
        [sample / "train.conllu"], ["form", "head"], reading=Reading(limit=LIMIT)
    ).corpus
    words = corpus["form"]
    values = np.random.default_rng(0).integers(-1, 2, (len(words.values), 3))
    path = tmp_path / "vectors.txt"
    rows = (f"{w} {' '.join(map(str, v))}\n" for w, v in zip(words.values, values, strict=True))
    path.write_text("".join(rows))
    return path, np.split(values[words.ids], corpus.offsets[1:-1]), corpus.by_sentence(corpus.heads)


def online_perceptron(settings, sentences, trees):
    """One sentence after another, against every vector. Returns {arc: (raw, averaged)}."""
    raw, timed, rows, time = {}, {}, {}, 1
    for s in list(range(len(trees))) * settings.epochs:
        n, arcs = len(trees[s]), all_arcs(s, len(trees[s]))
        ours = features(settings, sentences, arcs)
        theirs = np.reshape(list(rows.values()), (-1, ours.shape[1]))
        scores = as_matrix(n, kernel_matrix(settings.kernel, ours, theirs) @ list(raw.values()))
        heads = np.empty(n, np.int32)
        eisner(scores.astype(np.float32), heads)
        for child, (head, gold) in enumerate(zip(heads.tolist(), trees[s], strict=True), 1):
            for arc, change in (((s, head, child), -1), ((s, gold, child), 1)) * (head != gold):
                rows[arc] = ours[arcs.index(arc)]
                raw[arc] = raw.get(arc, 0) + change
                timed[arc] = timed.get(arc, 0) + change * time
        time += 1
    return {arc: (raw[arc], raw[arc] - timed[arc] / time) for arc in raw}


def test_the_dual_is_the_online_perceptron(train, whole_numbers):
    path, sentences, trees = whole_numbers
    model = train(f"data.vectors={path}", *NO_DEV, "kernel.degree=1", "epochs=3")
    expected = online_perceptron(load_settings(model.settings), sentences, trees)
    arcs = zip(
        *(model[f"hypotheses/{n}"].tolist() for n in ("sentence", "head", "child")), strict=True
    )
    assert list(arcs) == sorted(expected, key=lambda arc: (arc[0], arc[2], arc[1]))
    weights = np.array([expected[a] for a in sorted(expected, key=lambda a: (a[0], a[2], a[1]))])
    np.testing.assert_array_equal(model["hypotheses/raw"], weights[:, 0])
    np.testing.assert_allclose(model["hypotheses/averaged"], weights[:, 1], rtol=1e-6)


@pytest.mark.parametrize("transform", ["linear", "quadratic", "cubic"])
def test_the_primal_is_the_online_perceptron(train, whole_numbers, transform):
    path, sentences, trees = whole_numbers
    overrides = [f"data.vectors={path}", *NO_DEV, "data.limit=50", "pattern=p0v_c0v_dir_rl"]
    model = train(*overrides, f"transform={transform}", job="kernel-quadratic")
    settings = load_settings(model.settings)
    expected = online_perceptron(settings, sentences, trees[:50])
    raw, averaged = np.transpose(list(expected.values())) @ features(settings, sentences, expected)
    np.testing.assert_array_equal(model["weights/raw"], raw)
    np.testing.assert_allclose(model["weights/averaged"], averaged, rtol=1e-5, atol=1e-5)


def test_budgets_are_hard_limits_and_the_least_useful_beats_chance(train):
    uas = {}
    for budget in ("random", "least-useful"):
        model = train(f"budget.type={budget}", "budget.size=301", "checkpoint.snapshots=true")
        assert all(row["hypotheses"] == 301 for row in model.history)
        assert len(model.history) == 2
        for snapshot in (model.path / "snapshots").iterdir():
            assert len(aiparse_hpc.load(snapshot).state["arcs"]) <= 301
        uas[budget] = model.scores["kernel-perceptron"]["uas"]
    assert uas["least-useful"] > uas["random"] + 5


@pytest.mark.parametrize("budget", ["none", "random", "least-useful"])
def test_the_log_of_changes_adds_up_to_the_weights(train, budget):
    model = train(f"budget.type={budget}", "budget.size=500", "epochs=1", *NO_DEV)
    state = aiparse_hpc.load(model.path / "checkpoint.h5").state
    totals = {}
    for arc, change in zip(map(tuple, state["log_arcs"]), state["log_weights"], strict=True):
        totals[arc] = totals.get(arc, 0) + change
    stored = dict(zip(map(tuple, state["arcs"]), state["raw"], strict=True))
    assert {a: w for a, w in totals.items() if w} == {a: w for a, w in stored.items() if w}


def test_kept_scores_are_right_under_a_budget(train):
    """The last block's kept scores, against the vectors that the log says there were."""
    model = train("budget.type=random", "budget.size=1200", "data.limit=300", *NO_DEV)
    state = aiparse_hpc.load(model.path / "checkpoint.h5").state
    assert len(state["arcs"]) == 1200
    for outside in ([300, 0, 1], [0, 0, 999]):
        with pytest.raises(IndexError):
            model.predictor.hypothesis_vectors(np.array([outside]))
    later = slice(state["scored"][-1], None)
    stored = model.predictor.hypothesis_vectors(
        np.vstack([state["arcs"], state["log_arcs"][later]])
    )
    weights = np.append(state["raw"], -state["log_weights"][later])
    n = np.diff(model["training/offsets"])[-1]
    products = model.predictor.hypothesis_vectors(all_arcs(299, n)).astype(float) @ stored.T
    expected = as_matrix(n, (products + 1) ** 4 @ weights)
    found = state["kept_scores"][-((n + 1) ** 2) :].reshape(n + 1, n + 1)
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_patience_stops_and_the_best_pass_is_kept(train, sample):
    model = train("epochs=50", "patience=2", job="kernel-quadratic")
    curve = [row["uas_no_punct"] for row in model.history]
    assert len(curve) == np.argmax(curve) + 3 < 50
    assert model["epoch"] == np.argmax(curve) + 1
    dev = read_source([sample / "dev.conllu"], ["head"]).corpus
    heads = np.concatenate(model.predict(sample / "dev.conllu"))
    assert 100 * np.mean(heads == dev.heads) == pytest.approx(
        model.scores["kernel-perceptron"]["uas"]
    )


def test_the_defaults_parse_and_label_from_the_model_file_alone(train, sample, tmp_path):
    model = train(job=None)
    assert model.scores["kernel-perceptron"]["las"] > 80
    alone = (model.path / "model.h5").rename(tmp_path / "alone.h5")
    run("aiparse", "predict", alone, sample / "dev.conllu", "-o", tmp_path / "out.conllu")
    scores = run("aiparse", "eval", sample / "dev.conllu", tmp_path / "out.conllu").stdout
    assert f"{model.scores['kernel-perceptron']['las']:.2f}" in scores
    with h5py.File(alone) as file:
        assert set(file["model/kernel-perceptron/hypotheses"]) == {
            *("sentence", "head", "child", "raw", "averaged")
        }
    untagged = dict.fromkeys(model.pipeline.requires, ["_"] * 3) | {"form": ["a", "b", "c"]}
    with pytest.raises(aiparse_hpc.InputError, match="lacks UPOS"):
        model.predict([untagged])


def test_arc_scores_come_from_the_hypothesis_vectors(train):
    model = train()
    sentence = model["training/words"][model["training/word_ids"][: model["training/offsets"][1]]]
    parser, arcs = model.predictor, all_arcs(0, len(sentence))
    products = parser.hypothesis_vectors(arcs).astype(float) @ parser.hypothesis_vectors().T
    expected = as_matrix(len(sentence), (products + 1) ** 4 @ model["hypotheses/averaged"])
    found = parser.arc_scores(Corpus.of(form=[["short"], sentence.tolist()]), 1)
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("job", ["kernel-poly", "kernel-rbf", "kernel-quadratic"])
def test_a_very_long_sentence_among_short_ones_gets_a_tree(train, job):
    model = train("data.limit=30", job=job)
    words = np.random.default_rng(0).choice(model["lexicon/words"], 1200).tolist()
    trees = model.predict([words[:3], words, words[:1]])
    assert [tree.count(0) for tree in trees] == [1, 1, 1]
    assert not tree_faults(np.concatenate(trees), np.array([0, 3, 1203, 1204]))
    assert trees[0] == model.predict([words[:3]])[0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["pattern=p0v_c0x"], "'c0x' is not a part"),
        (["pattern=tl_tl"], "twice"),
        (["pattern=p99v"], "words away"),
        (["kernel.type=linear", "budget.type=random"], "needs a kernel"),
        (["kernel.type=linear", "transform=cubic", "vectors.dimensions=300"], "weights; the limit"),
        (["kernel.degree=12", "pattern=p0v_rl", "transform=cubic"], "too much for float32"),
        (["data.vectors=absent.txt"], "data.vectors: .* does not exist"),
    ],
)
def test_bad_settings_are_refused(train, overrides, message):
    with pytest.raises(aiparse_hpc.InputError, match=message):
        train(*overrides)


def test_the_published_set_up_reaches_its_accuracy(train, real_data):
    folder = real_data / "ud/en_ewt"
    data = [
        f"data.train={folder}/train.conllu.gz",
        f"data.vectors={real_data}/vectors/ewt-ppmi25.tsv.gz",
    ]
    model = train(*data, *NO_DEV, "data.limit=2000", "epochs=1")
    dev = read_source(
        [folder / "dev.conllu.gz"], ["form", "head"], reading=Reading(limit=300)
    ).corpus
    assert np.mean(model.predictor(dev).heads == dev.heads) >= 0.62
