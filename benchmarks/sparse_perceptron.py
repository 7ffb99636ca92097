"""The sparse perceptron parser beside UDPipe 1, with gold tags and the official scorer.

UDPipe takes a quarter of an hour to train. Set AIPARSE_PEER_MODELS to a folder to keep its models.
"""

import functools
import gzip
import os
import sys
from pathlib import Path

import harness
from treebanks import ENGLISH, official_scores, split, tokens_in, unpacked
from ufal import udpipe

OTHERS = ("la_circse", "ug_udt", "zh_pud")
RECIPES = {"default": "model=sparse-perceptron", "best": harness.JOBS / "parser-best.yaml"}
COPIES = 5  # Of the English training text, which makes a million tokens.
PEER_COMMAND = """
import sys
from ufal.udpipe import Model, Pipeline
model, source, target = sys.argv[1:]
model = Model.load(model)
with open(source, encoding="utf-8") as text, open(target, "w", encoding="utf-8") as parsed:
    parsed.write(Pipeline(model, "conllu", "none", "", "conllu").process(text.read()))
"""


def udpipe_sentences(path):
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(gzip.decompress(path.read_bytes()).decode())
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.append(sentence)
    return sentences


def udpipe_model(scratch, treebank):
    """Its parser with default settings. On English only its speed counts, so one epoch will do."""
    path = Path(os.environ.get("AIPARSE_PEER_MODELS", scratch), f"{treebank}.udpipe")
    if not path.exists():
        train, dev = (udpipe_sentences(split(treebank, name)) for name in ("train", "dev"))
        options = "iterations=1" if treebank == ENGLISH else ""
        model = udpipe.Trainer.train("morphodita_parsito", train, dev, "none", "none", options)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model)
    return path


def udpipe_parse(scratch, treebank, source):
    model = udpipe_model(scratch, treebank)
    return harness.measure(sys.executable, "-c", PEER_COMMAND, model, source, scratch / "parsed")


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


def cold(scratch):
    files = [f"data.{name}={split(ENGLISH, name)}" for name in ("train", "dev")]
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
        cold=cold,
    )
