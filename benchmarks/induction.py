"""The HMM and the latent CRF on EWT, beside hmmlearn and CRFsuite."""

import statistics

from harness import JOBS, data, history, main, measure, metrics, timed, train

from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.corpus.shares.share import count_values
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.training.runfile import load_settings

EWT = data("ud/en_ewt/train.conllu.gz")
ON_EWT = (f"data.train={EWT}", "data.gold=null", "data.tags=xpos")
RUN18 = JOBS / "run18.yaml"


def accuracy(scores):
    return f"{scores['many_to_one']:.1f} / {scores['v_measure']:.1f}"


def warm_up(scratch):
    train(scratch / "warm", RUN18, *ON_EWT, "data.limit=20", "hmm.restarts=1", ranks=2)


def hmm(scratch):
    from hmmlearn.hmm import CategoricalHMM

    warm_up(scratch)
    settings = ("model=hmm", *ON_EWT, "hmm.restarts=1", "hmm.iterations=100")
    ours = statistics.median(train(scratch / "hmm", *settings).seconds for _ in range(3))
    corpus = read_source([EWT]).corpus
    peer = CategoricalHMM(
        45, n_iter=100, tol=-float("inf"), implementation="scaling", random_state=1
    )
    theirs = timed(lambda: peer.fit(corpus["form"].ids[:, None], corpus.lengths))
    assert peer.monitor_.iter == 100
    figure = "Whole `hmm` command, 100 iterations, against hmmlearn's fit alone"
    return [(figure, f"{ours:.2f} s against {theirs:.0f} s: {theirs / ours:.0f}x")]


def gradient(scratch):
    import pycrfsuite

    warm_up(scratch)
    # Under L2 no attribute is dropped, so both programs hold all the weights.
    changes = ("hmm.restarts=1", "crf.penalty=l2", "crf.iterations=6", "crf.tolerance=0")
    train(scratch / "gradient", RUN18, *ON_EWT, *changes)
    rows = [row for row in history(scratch / "gradient") if row["stage"] == "latent-crf"][1:]
    ours = sum(float(row["seconds"]) for row in rows) / sum(int(row["evaluations"]) for row in rows)

    corpus = read_source([EWT]).corpus
    forms = corpus["form"]
    templates = Templates.fitted(load_settings(RUN18).crf, forms.values, count_values(forms))
    attributes = Attributes(templates, corpus["form"], corpus.offsets)
    labels = (scratch / "gradient/train.labels").read_text().splitlines()
    trainer = pycrfsuite.Trainer("lbfgs", verbose=False)
    for sentence, line in zip(corpus.by_sentence(attributes.ids), labels, strict=True):
        trainer.append([[str(a) for a in token if a >= 0] for token in sentence], line.split())
    everything = {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer.set_params({"max_iterations": 8, **everything})
    trainer.train(str(scratch / "crfsuite"))
    steps = trainer.logparser.iterations[1:]
    theirs = sum(step["time"] for step in steps) / sum(step["linesearch_trials"] for step in steps)
    figure = "One latent-CRF gradient with its optimiser step, against one of CRFsuite"
    return [(figure, f"{ours:.3f} s against {theirs:.3f} s: {theirs / ours:.1f}x")]


def run18(scratch):
    warm_up(scratch)
    costs = {n: train(scratch / f"18-{n}", RUN18, *ON_EWT, ranks=n) for n in (1, 2, 32)}
    one, two = (metrics(scratch / f"18-{n}")["stages"] for n in (1, 2))
    rows = [
        (
            "Run 18, whole, on 1 / 2 / 32 ranks",
            " / ".join(f"{c.seconds:.1f} s" for c in costs.values()),
        )
    ]
    for stage in one:
        alone, shared = one[stage]["seconds"], two[stage]["seconds"]
        rows += [
            (
                f"Run 18, {stage} stage, 2 ranks against 1",
                f"{shared:.2f} s against {alone:.2f} s: {alone / shared:.2f}x",
            ),
            (f"Run 18, {stage} stage, many-to-one / V-measure", accuracy(one[stage]["scores"])),
        ]
    return [
        *rows,
        (
            "Run 18, time of 32 ranks on 2 cores against 2 ranks",
            f"{costs[32].seconds / costs[2].seconds:.2f}x",
        ),
        ("Run 18, peak memory of one rank", f"{costs[1].megabytes:.0f} MB"),
    ]


def run19(scratch):
    warm_up(scratch)
    return [
        ("Whole run 19", f"{train(scratch / '19', JOBS / 'run19.yaml', *ON_EWT).seconds:.1f} s")
    ]


def defaults(scratch):
    train(scratch / "defaults", "model=latent-crf", *ON_EWT, "data.limit=20")
    cost = train(scratch / "defaults", "model=latent-crf", *ON_EWT)
    scores = accuracy(metrics(scratch / "defaults")["scores"])
    return [
        (
            "`latent-crf` with its defaults, many-to-one / V-measure",
            f"{scores}, in {cost.seconds:.0f} s",
        )
    ]


def startup(scratch):
    warm_up(scratch)
    measure("aiparse", "init", scratch / "starter")
    # A run with no time left takes one step, writes a checkpoint and stops.
    first_step = (
        scratch / "starter/jobs/demo.yaml",
        "walltime=0.001",
        f"output={scratch / 'step'}",
    )
    commands = {
        "`aiparse --help`": (("aiparse", "--help"), 0),
        "`aiparse-train --help`": (("aiparse-train", "--help"), 0),
        "Start-up, first step and checkpoint on the sample": (
            ("aiparse-train", *first_step, "--overwrite"),
            75,
        ),
    }
    return [
        (
            name,
            f"{statistics.median(measure(*words, status=status).seconds for _ in range(5)):.2f} s",
        )
        for name, (words, status) in commands.items()
    ]


if __name__ == "__main__":
    main(hmm=hmm, gradient=gradient, run18=run18, run19=run19, defaults=defaults, startup=startup)
