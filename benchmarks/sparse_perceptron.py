"""The sparse perceptron parser beside UDPipe 1, with gold tags and the official scorer.

UDPipe takes a quarter of an hour to train. Set AIPARSE_PEER_MODELS to a folder to keep its models.
"""

import functools
import gzip
import random
import re

import harness
from treebanks import ENGLISH, official_scores, split, tokens_in, unpacked
from udpipe_peer import udpipe_parse

OTHERS = ("la_circse", "ug_udt", "zh_pud")
RECIPES = {"default": "model=sparse-perceptron", "best": harness.JOBS / "parser-best.yaml"}
COPIES = 5  # Of the English training text, which makes a million tokens.


def parse(scratch, model, source):
    return harness.measure("aiparse", "predict", model, source, "-o", scratch / "parsed")


@functools.cache
def trained(scratch, recipe, treebank, *overrides, ranks=None):
    """The run's folder and its cost."""
    folder = scratch / "-".join(map(str, [recipe, treebank, *overrides, ranks]))
    files = [f"data.{name}={split(treebank, name)}" for name in ("train", "dev")]
    return folder, harness.train(folder, RECIPES[recipe], *files, *overrides, ranks=ranks)


def dev_scores(scratch, recipe, treebank, *overrides):
    dev = unpacked(scratch, treebank, "dev")
    parse(scratch, trained(scratch, recipe, treebank, *overrides)[0], dev)
    return official_scores(dev, scratch / "parsed")


def compile_kernels(scratch, recipe):
    dev_scores(scratch, recipe, OTHERS[0])


@functools.cache
def udpipe_speed(scratch):
    source = unpacked(scratch, ENGLISH, "train", 3)
    return tokens_in(source) / udpipe_parse(scratch, ENGLISH, source).seconds


def english(recipe, scratch):
    compile_kernels(scratch, recipe)
    folder, cost = trained(scratch, recipe, ENGLISH)
    scores = dev_scores(scratch, recipe, ENGLISH)
    source = unpacked(scratch, ENGLISH, "train", COPIES)
    tokens, peer = tokens_in(source), udpipe_speed(scratch)
    speed = tokens / parse(scratch, folder, source).seconds
    name = recipe.capitalize()
    return [
        (f"{name}: dev UAS / LAS", scores),
        (f"{name}: training", f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"),
        (
            f"{name}: parsing {tokens:,} tokens, file to file",
            f"{speed:,.0f} tokens/s, {speed / peer:.1f}x UDPipe 1 ({peer:,.0f} tokens/s)",
        ),
        (f"{name}: model file", f"{(folder / 'model.h5').stat().st_size / 1e6:.1f} MB"),
    ]


def ranks(scratch):
    compile_kernels(scratch, "best")
    # Look-ups in a large table make this vary with whatever shares the cache, so it is repeated.
    run = functools.partial(trained.__wrapped__, scratch, "best", ENGLISH)
    pairs = [[run(ranks=count)[1].seconds for count in (None, 2)] for _ in range(3)]
    figures = (f"{one / two:.2f}x ({two:.1f} s against {one:.1f} s)" for one, two in pairs)
    return [("Best: training on 2 ranks against 1, three times", ", ".join(figures))]


def predicted(scratch):
    scores = dev_scores(scratch, "best", ENGLISH, "tags=predicted")
    return [("Best with predicted tags: dev UAS / LAS", scores)]


def languages(scratch):
    rows = []
    for treebank in OTHERS:
        ours = [f"{recipe} {dev_scores(scratch, recipe, treebank)}" for recipe in RECIPES]
        dev = unpacked(scratch, treebank, "dev")
        udpipe_parse(scratch, treebank, dev)
        theirs = f"UDPipe 1 {official_scores(dev, scratch / 'parsed')}"
        rows.append((f"{treebank}: dev UAS / LAS", "; ".join([*ours, theirs])))
    return rows


def sentences_of(treebank, name):
    return gzip.decompress(split(treebank, name).read_bytes()).decode().strip().split("\n\n")


def written(path, sentences):
    path.write_text("".join(f"{sentence}\n\n" for sentence in sentences), "utf-8")
    return path


def partial(scratch):
    """Each word's head and relation are hidden with a chance of a half."""
    chance, arc = random.Random(0).random, re.compile(r"(?m)^(\d+(?:\t[^\t]+){5})(?:\t[^\t]+){3}")
    sentences = (
        arc.sub(lambda row: row[1] + "\t_" * 3 if chance() < 0.5 else row[0], sentence)
        for sentence in sentences_of(ENGLISH, "train")
    )
    half, dev = written(scratch / "half.conllu", sentences), split(ENGLISH, "dev")
    for name, recipe in RECIPES.items():
        folder = scratch / f"partial-{name}"
        harness.train(folder, recipe, f"data.train={half}", f"data.dev={dev}", "data.partial=true")
        runs = (trained(scratch, name, ENGLISH)[0], folder)
        scores = " / ".join(f"{harness.metrics(run)['scores']['las']:.2f}" for run in runs)
        yield f"{name.capitalize()}: dev LAS from all arcs / from half of them", scores


def fine_tuning(scratch):
    """From 3,000 sentences of EWT's blogs and newsgroups to 100 of its reviews."""

    def genres(name, pattern):
        return [one for one in sentences_of(ENGLISH, name) if re.search(f"_id = ({pattern})", one)]

    reviews = genres("train", "reviews")
    random.Random(0).shuffle(reviews)
    old = written(scratch / "old.conllu", genres("train", "weblog|newsgroup")[:3000])
    new = written(scratch / "new.conllu", reviews[:100])
    held_out = [
        written(scratch / "old-dev.conllu", genres("dev", "weblog|newsgroup")),
        written(scratch / "new-dev.conllu", reviews[100:1100]),
    ]
    compile_kernels(scratch, "best")
    runs = {
        "old": [f"data.train={old}"],
        "afresh": [f"data.train=[{old},{new}]"],
        "tuned": [f"data.train={new}", f"init={scratch / 'old'}"],
    }
    for name, settings in runs.items():
        cost = harness.train(
            scratch / name, RECIPES["best"], "data.dev=null", "data.calibrate=false", *settings
        )
        scores = []
        for gold in held_out:
            parse(scratch, scratch / name, gold)
            scores.append(official_scores(gold, scratch / "parsed"))
        measured = f"{'; '.join(scores)}; {cost.seconds:.1f} s"
        yield f"Best, {name}: UAS / LAS on the old genres; on reviews; training", measured


def classes(scratch):
    raw = f"data.raw={harness.data('raw/english.txt.gz')}"
    for name, words_only in (("no tags", "columns=[form]"), ("predicted tags", "tags=predicted")):
        scores = []
        for added in ([], [raw]):
            folder = scratch / f"classes-{len(added)}-{name[0]}"
            files = [f"data.{key}={split(ENGLISH, key)}" for key in ("train", "dev")]
            harness.train(folder, RECIPES["default"], *files, "data.limit=1000", words_only, *added)
            scores.append(f"{harness.metrics(folder)['scores']['las']:.2f}")
        yield f"1,000 sentences, {name}: dev LAS without / with raw text", " / ".join(scores)


def cold(scratch):
    files = [f"data.{key}={split(ENGLISH, key)}" for key in ("train", "dev")]
    command = ("aiparse-train", RECIPES["default"], *files, f"output={scratch / 'cold'}")
    cost = harness.measure("env", f"NUMBA_CACHE_DIR={scratch / 'cache'}", *command)
    measured = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
    return [("Default: training, with kernels yet to be compiled", measured)]


if __name__ == "__main__":
    harness.main(
        **{recipe: functools.partial(english, recipe) for recipe in RECIPES},
        ranks=ranks,
        predicted=predicted,
        languages=languages,
        partial=partial,
        fine_tuning=fine_tuning,
        classes=classes,
        cold=cold,
    )
