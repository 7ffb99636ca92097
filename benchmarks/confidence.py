"""The calibration and the cost of HeadProb, the cost of holding out, n-best lists and kept arcs."""

import statistics
import time
from dataclasses import replace

import harness
import numpy as np
from treebanks import ENGLISH, split, unpacked

import aiparse_hpc
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.corpus.tree_notes import RANK, head_probs

TREEBANKS = (ENGLISH, "tr_imst", "ug_udt")
RECIPES = {"default": {"model": "sparse-perceptron"}, "best": harness.JOBS / "parser-best.yaml"}
# Neighbouring sentences share a document, so dev is halved in runs of so many.
RUN = 20


def halves(scratch, treebank):
    """One half of dev calibrates, and the other measures."""
    sentences = unpacked(scratch, treebank, "dev").read_text().strip().split("\n\n")
    paths = [scratch / f"{treebank}-half-{half}.conllu" for half in (0, 1)]
    for half, path in enumerate(paths):
        own = (one for number, one in enumerate(sentences) if number // RUN % 2 == half)
        path.write_text("\n\n".join([*own, ""]))
    return paths


def train(scratch, recipe, treebank, dev, **changes):
    """A run that an earlier part has finished is not trained again."""
    chosen = (changes.get(key) for key in ("seed", "data.calibrate"))
    folder = scratch / "-".join(map(str, [recipe, treebank, bool(dev), *chosen]))
    settings = {"data.train": split(treebank, "train"), "data.dev": dev, "output": folder}
    aiparse_hpc.train(RECIPES[recipe], settings | changes, quiet=True)
    return folder


def read(path):
    return read_source([path], ["form", "head"], whole=True).corpus


def calibration_error(probs, is_right):
    """In percent, over ten bins of equal width."""
    bins = np.minimum(probs * 10, 9).astype(int)
    return 100 * np.abs(np.bincount(bins, probs - is_right)).sum() / len(probs)


def describe_calibration(run, path):
    gold = read(path)
    parsed = aiparse_hpc.load(run, {"confidence": True}).pipeline(gold)
    probs, is_right, rng = head_probs(parsed), parsed.heads == gold.heads, np.random.default_rng(0)
    chance = np.mean([calibration_error(probs, rng.random(len(probs)) < probs) for _ in range(20)])
    return (
        f"{calibration_error(probs, is_right):.2f}% on {len(probs):,} words (true probabilities "
        f"would show {chance:.2f}%); Brier score {np.mean((probs - is_right) ** 2):.4f}"
    )


def calibration(scratch, recipes=RECIPES, treebanks=TREEBANKS):
    for recipe in recipes:
        for treebank in treebanks:
            dev, test = halves(scratch, treebank)
            found = describe_calibration(train(scratch, recipe, treebank, dev), test)
            yield f"Calibration error, {recipe}, {treebank}", found


def without_dev(scratch, recipes=RECIPES, treebanks=TREEBANKS):
    for recipe in recipes:
        for treebank in treebanks:
            run = train(scratch, recipe, treebank, None)
            found = describe_calibration(run, split(treebank, "dev"))
            yield f"Calibration error without dev, {recipe}, {treebank}", found


def holding_out(scratch):
    for treebank in TREEBANKS[1:]:
        for calibrate in (False, True):
            changes = {"data.test": split(treebank, "dev"), "data.calibrate": calibrate}
            scores = [
                aiparse_hpc.load(
                    train(scratch, "default", treebank, None, seed=seed, **changes)
                ).scores["test"]["las"]
                for seed in range(1, 5)
            ]
            figure = f"LAS over 4 seeds, {treebank}, data.calibrate={calibrate}"
            yield figure, f"{statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}"


def cpu_seconds(run, overrides, source, target, keep=()):
    """Of loading the model and parsing the file, once the kernels are in memory."""

    def once():
        start = time.process_time()
        aiparse_hpc.load(run, overrides).predict_file(source, target, keep=keep)
        return time.process_time() - start

    return min(once() for _ in range(3))


def speed(scratch, recipes=RECIPES):
    files = unpacked(scratch, ENGLISH, "dev", copies=4), scratch / "parsed.conllu"
    for recipe in recipes:
        run = train(scratch, recipe, ENGLISH, halves(scratch, ENGLISH)[0])
        plain = cpu_seconds(run, {}, *files)
        for overrides in [{"confidence": True}, *[{"nbest": 10}] * (recipe == "default")]:
            ratio = cpu_seconds(run, overrides, *files) / plain
            yield f"Parsing time with {overrides}, {recipe}", f"{ratio:.2f}x {plain:.2f} s"


def alternatives(scratch):
    dev, test = halves(scratch, ENGLISH)
    run, gold = train(scratch, "default", ENGLISH, dev), read(test)
    lists = aiparse_hpc.load(run, {"nbest": 10}).pipeline(gold)
    firsts = np.flatnonzero(lists.sentences[RANK] == 1)
    truths = gold.by_sentence(gold.heads)
    owners = np.cumsum(lists.sentences[RANK] == 1) - 1
    trees = zip(owners, lists.by_sentence(lists.heads), strict=True)
    right = np.array([np.equal(tree, truths[owner]).sum() for owner, tree in trees])
    best, oracle = right[firsts].sum(), np.maximum.reduceat(right, firsts).sum()
    yield (
        "UAS of the best tree; of the best of 10",
        f"{best / gold.tokens:.2%}; {oracle / gold.tokens:.2%}",
    )
    pipeline = aiparse_hpc.load(run).pipeline
    is_open = np.random.default_rng(0).random(gold.tokens) < 0.5
    given = replace(gold, heads=np.where(is_open, NO_HEAD, gold.heads))
    scores = (
        f"{np.mean((pipeline(given, keep).heads == gold.heads)[is_open]):.2%}"
        for keep in ((), ("head",))
    )
    yield "UAS of a random half of the words; given the other half's heads", "; ".join(scores)


if __name__ == "__main__":
    harness.main(
        calibration=calibration,
        without_dev=without_dev,
        holding_out=holding_out,
        speed=speed,
        alternatives=alternatives,
    )
