"""The kernel perceptron on the English Web Treebank, beside the original's formula done well.

python benchmarks/kernel_perceptron.py [PART...]

The parts are polynomial, rbf, quadratic, ranks, budgets, long, defaults and quarter.
"""

import functools
import gzip
import sys
import time
from pathlib import Path

from harness import JOBS, Cost, Row, data, history, main, measure, metrics, timed, train

# isort: split
import numpy as np

import aiparse_hpc
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.structures.eisner import eisner

STAGE = "kernel-perceptron"
REPEATS = 3


def ewt(split: str) -> Path:
    return data(f"ud/en_ewt/{split}.conllu.gz")


@functools.cache
def first_dev_sentences(scratch: Path) -> Path:
    sentences = gzip.decompress(ewt("dev").read_bytes()).split(b"\n\n")
    (scratch / "dev300.conllu").write_bytes(b"\n\n".join([*sentences[:300], b""]))
    return scratch / "dev300.conllu"


def set_up(job: str, *overrides: str) -> list[object]:
    """The published set-up: one pass over 2,000 sentences, with 25-dimensional vectors."""
    files = [f"data.train={ewt('train')}", f"data.vectors={data('vectors/ewt-ppmi25.tsv.gz')}"]
    run_file = JOBS / f"kernel-{job}.yaml"
    return [
        run_file,
        *files,
        "data.dev=null",
        "data.calibrate=false",
        "data.limit=2000",
        "epochs=1",
        *overrides,
    ]


@functools.cache
def one_pass(scratch: Path, job: str) -> tuple[aiparse_hpc.Model, Cost, float]:
    """The model, the quickest whole command, and the quickest pass. The first run compiles."""
    runs = []
    for _ in range(REPEATS):
        cost = train(scratch / job, *set_up(job))
        runs.append((cost.seconds, cost, float(history(scratch / job)[0]["seconds"])))
    _, cost, seconds = min(runs, key=lambda run: run[0])
    return aiparse_hpc.load(scratch / job), cost, seconds


def parsing(scratch: Path, model: aiparse_hpc.Model) -> tuple[float, np.ndarray, float]:
    """Sentences a second, the heads, and UAS."""
    corpus = read_source([first_dev_sentences(scratch)], ["form", "head"]).corpus
    heads = model.predictor(corpus).heads
    seconds = min(timed(lambda: model.predictor(corpus)) for _ in range(REPEATS))
    return len(corpus) / seconds, heads, 100 * np.mean(heads == corpus.heads)


def baseline(scratch: Path, model: aiparse_hpc.Model) -> tuple[float, np.ndarray]:
    """All n * n arc rows in one float32 matrix product, then the power by multiplication."""
    corpus = read_source([first_dev_sentences(scratch)]).corpus
    stored, weights = model.predictor.hypothesis_vectors(), model["hypotheses/averaged"]
    index = {word: row for row, word in enumerate(model["lexicon/words"])}
    words = model["lexicon/vectors"][corpus["form"].lookup(index, index["<unk>"])]
    space = np.ones((corpus.lengths.max() ** 2, len(stored)), np.float32)
    heads = np.empty(corpus.tokens, np.int32)

    def parse() -> None:
        for start, n in zip(corpus.offsets, corpus.lengths, strict=False):
            padded = np.pad(words[start : start + n], ((2, 1), (0, 0)))
            windows = np.hstack([padded[:-2], padded[1:-1], padded[2:]])
            windows[0] = 0
            head, child = np.nonzero(np.arange(n + 1)[:, None] != np.arange(1, n + 1))
            lengths = np.abs(head - child - 1)[:, None] > [1, 2, 3, 4, 5, 10, 20, 30, 40]
            rows = np.hstack([windows[head], windows[child + 1], lengths], dtype=np.float32)
            scores = np.zeros((n + 1, n + 1), np.float32)
            for arc, values in enumerate(np.matmul(rows, stored.T, out=space[: n * n])):
                values += 1  # A row at a time, so that it stays in the cache.
                values *= values
                values *= values
                scores[head[arc], child[arc] + 1] = values @ weights
            eisner(scores, heads[start : start + n])

    eisner(np.zeros((2, 2), np.float32), heads[:1])
    return len(corpus) / timed(parse), heads


def polynomial(scratch: Path) -> list[Row]:
    model, cost, _ = one_pass(scratch, "poly")
    speed, heads, uas = parsing(scratch, model)
    plain_speed, plain_heads = baseline(scratch, model)
    command = ("aiparse", "predict", model.path, first_dev_sentences(scratch))
    whole = min(measure(*command).seconds for _ in range(REPEATS))
    return [
        ("One pass, whole command", f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"),
        ("Hypothesis vectors", f"{len(model['hypotheses/raw']):,}"),
        ("Parsing 300 dev sentences", f"{speed:.0f} sentences/s"),
        ("The same, whole command", f"{300 / whole:.0f} sentences/s"),
        (
            "Baseline",
            f"{plain_speed:.1f} sentences/s, {np.mean(heads == plain_heads):.2%} same heads",
        ),
        ("Parsing against the baseline", f"{speed / plain_speed:.0f}x"),
        ("UAS on those sentences", f"{uas:.1f}"),
    ]


def rbf(scratch: Path) -> list[Row]:
    costs = []
    for job in ("rbf", "poly"):
        model, _, seconds = one_pass(scratch, job)
        count = len(model["hypotheses/raw"])
        costs.append(np.array([seconds, 1 / parsing(scratch, model)[0]]) / count)
    training, parsed = costs[0] / costs[1]
    return [
        ("RBF against polynomial, per vector", f"{training:.2f}x training, {parsed:.2f}x parsing")
    ]


def quadratic(scratch: Path) -> list[Row]:
    model, _, first = one_pass(scratch, "quadratic")
    speed, _, uas = parsing(scratch, model)
    train(scratch / "passes", *set_up("quadratic", "epochs=3"))
    later = float(history(scratch / "passes")[-1]["seconds"])
    return [
        ("QUADRATIC, per pass", f"{later:.2f} s ({first:.2f} s for the first, which loads code)"),
        ("QUADRATIC, parsing", f"{speed:,.0f} sentences/s, UAS {uas:.1f}"),
    ]


def ranks(scratch: Path) -> list[Row]:
    """Medians of three. A process's first pass includes Numba's start-up, which does not divide."""
    folder, settings = scratch / "ranks", set_up("poly", "data.limit=5000")
    twice = (
        "import aiparse_hpc, sys\n"
        "for _ in range(2): aiparse_hpc.train(sys.argv[1], sys.argv[2:], overwrite=True)"
    )

    def seconds(count: int | None) -> np.ndarray:
        whole = train(folder, *settings, ranks=count).seconds
        first = float(history(folder)[0]["seconds"])
        measure(sys.executable, "-c", twice, *settings, f"output={folder}", ranks=count)
        return np.array([whole, first, float(history(folder)[0]["seconds"])])

    train(folder, *settings, ranks=2)
    ratios = np.median([seconds(None) / seconds(2) for _ in range(3)], axis=0)
    figure = "{:.2f}x the whole command, {:.2f}x its pass, {:.2f}x a pass with the code loaded"
    return [("2 ranks against 1, 5,000 sentences", figure.format(*ratios))]


def budgets(scratch: Path) -> list[Row]:
    rows = []
    for kind in ("random", "least-useful"):
        train(scratch / kind, *set_up("poly", f"budget.type={kind}", "budget.size=10000"))
        uas = parsing(scratch, aiparse_hpc.load(scratch / kind))[2]
        rows.append((f"UAS with a {kind} budget of 10,000", f"{uas:.1f}"))
    return rows


def long_sentence(scratch: Path, model: Path) -> str:
    rows = [line.split("\t") for line in first_dev_sentences(scratch).read_text().splitlines()]
    words = [row[1:6] for row in rows if row[0].isdecimal()]
    sentences = (words[:10], words[:1200], words[:5])
    lines = [
        "\t".join([str(number), *word, *"____"]) + "\n" * (1 + (number == len(sentence)))
        for sentence in sentences
        for number, word in enumerate(sentence, 1)
    ]
    (scratch / "long.conllu").write_text("".join(lines))
    cost = measure(
        "aiparse", "predict", model, scratch / "long.conllu", "-o", scratch / "out.conllu"
    )
    read_source([scratch / "out.conllu"], ["head"])  # Refuses what is no tree.
    return f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"


def long(scratch: Path) -> list[Row]:
    return [("A 1,200-word sentence", long_sentence(scratch, one_pass(scratch, "poly")[0].path))]


def all_of_ewt(folder: Path, *overrides: str, ranks: int | None = None) -> Cost:
    files = [f"data.train={ewt('train')}", f"data.dev={ewt('dev')}"]
    return train(folder, f"model={STAGE}", *files, *overrides, ranks=ranks)


def defaults(scratch: Path) -> list[Row]:
    folder = scratch / "defaults"
    cost = all_of_ewt(folder, ranks=2)
    scores = metrics(folder)["scores"]
    parsed = measure("aiparse", "predict", folder, ewt("dev"), "-o", scratch / "out.conllu")
    return [
        ("Defaults, all of EWT: dev UAS / LAS", f"{scores['uas']:.1f} / {scores['las']:.1f}"),
        ("Defaults: training on 2 ranks", f"{cost.seconds:.0f} s, {cost.megabytes:.0f} MB a rank"),
        ("Defaults: parsing dev, whole command", f"{2001 / parsed.seconds:.0f} sentences/s"),
        ("Defaults: a 1,200-word sentence", long_sentence(scratch, folder)),
    ]


def quarter(scratch: Path) -> list[Row]:
    """The defaults, and then a least-useful budget of a quarter of their vectors, in CPU time."""
    dev = read_source([ewt("dev")], ["form", "upos", "xpos", "feats", "head"]).corpus
    rows, seconds, budget = [], [], []
    for name in ("whole", "quarter"):
        cost = all_of_ewt(scratch / name, *budget)
        model = aiparse_hpc.load(scratch / name)
        count, uas = len(model["hypotheses/raw"]), model.scores[STAGE]["uas"]
        model.predictor(dev.first(1))  # This loads the code.
        start = time.process_time()
        model.predictor(dev)
        seconds.append(time.process_time() - start)
        speed = f"{len(dev) / seconds[-1]:.0f} sentences/s"
        rows.append(
            (f"{count:,} vectors", f"UAS {uas:.1f}, {speed}, {cost.cpu_seconds:.0f} s to train")
        )
        budget = ["budget.type=least-useful", f"budget.size={count // 4}"]
    return [*rows, ("Parsing with a quarter of the vectors", f"{seconds[0] / seconds[1]:.1f}x")]


if __name__ == "__main__":
    parts = (polynomial, rbf, quadratic, ranks, budgets, long, defaults, quarter)
    main(**{part.__name__: part for part in parts})
