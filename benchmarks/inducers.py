"""Accuracy and time of the tag inducers' defaults, of the logged runs, and on other languages."""

import gzip
import json
import statistics

from harness import JOBS, data, main, measure, metrics, train
from induction import ON_EWT, RUN18, accuracy

from aiparse_hpc.corpus.reading import read_source

BEST = JOBS / "pos-best.yaml"
LOGGED = [*(f"run{number}" for number in [*range(1, 15), 16]), "run-hmm"]


def three_seeds(scratch, figure, *settings):
    train(scratch / "run", *settings, "data.limit=20")
    seconds, scores = [], []
    for seed in (1, 2, 3):
        seconds.append(train(scratch / "run", *settings, f"seed={seed}").seconds)
        scores.append(metrics(scratch / "run")["scores"])
    means = {name: statistics.mean(score[name] for score in scores) for name in scores[0]}
    return figure, f"{accuracy(means)}, in {statistics.mean(seconds):.1f} s"


def best(scratch):
    return [
        three_seeds(scratch, "`pos-best` on EWT train", BEST, *ON_EWT),
        three_seeds(
            scratch, "`pos-best` on its first 1,000 sentences", BEST, *ON_EWT, "data.limit=1000"
        ),
    ]


def model(name):
    return lambda scratch: [
        three_seeds(scratch, f"`{name}` on EWT train", f"model={name}", *ON_EWT)
    ]


def logged(scratch):
    train(scratch / "warm", JOBS / "run14.yaml", *ON_EWT, "data.limit=20")
    files = [JOBS / f"{name}.yaml" for name in LOGGED]
    cost = measure("aiparse", "sweep", *files, *ON_EWT, "--jobs", 1, "--output", scratch / "sweep")
    return [("All 16 logged runs on 1,000 sentences, one seed", f"{cost.seconds:.0f} s")]


def compare(scratch, language, text, tags, score):
    """Run 18's recipe and `pos-best`, both with as many classes as there are gold tags."""
    cells = []
    for recipe in (RUN18, BEST):
        train(scratch / "run", recipe, f"data.train={text}", "data.gold=null", f"classes={tags}")
        cells.append(accuracy(score(scratch / "run")))
    return f"{language}, {tags} classes: run 18's recipe, then `pos-best`", ", then ".join(cells)


def languages(scratch):
    def scorer(text, gold, *options):
        def score(folder):
            measure("aiparse", "predict", folder, text, "-o", scratch / "predicted")
            return json.loads(
                measure("aiparse", "eval", gold, scratch / "predicted", "--json", *options).output
            )

        return score

    with gzip.open(data("kinyarwanda/pos-train.tsv.gz"), "rt") as stream:
        blocks = stream.read().strip().split("\n\n")
    sentences = [[line.split("\t") for line in block.splitlines()] for block in blocks]
    for column, name in enumerate(("kin.eng", "kin.pos")):
        lines = (" ".join(token[column] for token in sentence) + "\n" for sentence in sentences)
        (scratch / name).write_text("".join(lines))
    tags = len({tag for sentence in sentences for _, tag in sentence})
    raw, score = data("kinyarwanda/raw.txt.gz"), scorer(scratch / "kin.eng", scratch / "kin.pos")
    train(scratch / "run", JOBS / "run20.yaml", f"data.train={raw}")
    rows = [("Kinyarwanda, run 20 (45 classes)", accuracy(score(scratch / "run")))]
    rows.append(compare(scratch, "Kinyarwanda", raw, tags, score))
    for language, folder in (("Uyghur", "ug_udt"), ("Chinese", "zh_gsd_v1")):
        text = data(f"ud/{folder}/train.conllu.gz")
        tags = len(read_source([text], ["upos"]).corpus["upos"].values)
        rows.append(compare(scratch, language, text, tags, scorer(text, text, "--tags", "upos")))
    return rows


if __name__ == "__main__":
    models = {
        name.replace("-", "_"): model(name) for name in ("clusters", "feature-hmm", "pyp-hmm")
    }
    main(best=best, **models, logged=logged, languages=languages)
