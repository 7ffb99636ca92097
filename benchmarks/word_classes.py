"""Language-model classes against ClusterCat, and clustering with many words and many ranks.

CLUSTERCAT_SOURCE names ClusterCat's source archive. Its run takes minutes, so if CLUSTERCAT_RESULTS
names a folder, its classes and its cost are kept there, and are used again.
"""

import gzip
import json
import os
import re
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from harness import JOBS, Cost, data, main, measure, train
from large_text import RANK_COUNTS, large_text, train_timing_steps, whole_command
from scaling import outside_mpi, projected_seconds

CLASSES, HELD_OUT_EVERY, DISCOUNT = 800, 20, 0.75
COPIES, INFIXES = 4, 300
RECIPE = JOBS / "word-classes.yaml"
KNOWN = "The boat left early .\nNobody on the shore saw it go .\nIt came back in the spring .\n"


def split(scratch):
    """The files of the training text, and of every twentieth sentence, which is held out."""
    text, held_out = scratch / "train.txt", scratch / "held-out.txt"
    lines = gzip.decompress(data("raw/english.txt.gz").read_bytes()).splitlines(keepends=True)
    held_out.write_bytes(b"".join(lines[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]))
    del lines[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    text.write_bytes(b"".join(lines))
    return text, held_out


def run_clustercat(scratch, text):
    """The file of its classes, and their cost."""
    kept = Path(os.environ.get("CLUSTERCAT_RESULTS", scratch))
    table, cost = kept / "clustercat.tsv", kept / "clustercat.json"
    if not cost.exists():
        if "CLUSTERCAT_SOURCE" not in os.environ:
            sys.exit("set CLUSTERCAT_SOURCE to the archive of ClusterCat's source")
        kept.mkdir(parents=True, exist_ok=True)
        measure("tar", "-xf", os.environ["CLUSTERCAT_SOURCE"], "-C", scratch)
        measure("make", "-C", scratch)
        options = ("-j", 1, "--min-count", 1, "--classes", CLASSES, "--in", text, "--out", table)
        cost.write_text(json.dumps(asdict(measure(scratch / "bin/clustercat", *options))))
    return table, Cost(**json.loads(cost.read_text()))


def bigrams(path, numbers):
    """Each bigram's two words, by `numbers`. The sentence boundary is 0, and an unknown word -1."""
    tokens = ["", *(word for line in path.open() for word in (*line.split(), ""))]
    ids = np.array([numbers.get(token, -1) for token in tokens])
    return ids[:-1], ids[1:]


def perplexity(table, text, held_out):
    """Of a class bigram model that discounts absolutely, and backs off to the class's frequency.

    A bigram with an unknown word is left out.
    """
    rows = [["", ""], *(line.rstrip("\n").split("\t") for line in table.open())]
    numbers = {row[0]: number for number, row in enumerate(rows)}
    classes = np.unique([row[1] for row in rows], return_inverse=True)[1]
    first, second = bigrams(text, numbers)
    # ClusterCat cuts a few very long words short, and so gives them no class.
    first, second = (ids[(first >= 0) & (second >= 0)] for ids in (first, second))
    counts = np.zeros((classes.max() + 1,) * 2)
    np.add.at(counts, (classes[first], classes[second]), 1)
    words, sizes = np.bincount(second, minlength=len(rows)), counts.sum(axis=0)
    spare = DISCOUNT * np.count_nonzero(counts, axis=1)
    smoothed = np.maximum(counts - DISCOUNT, 0) + np.outer(spare, sizes / sizes.sum())

    first, second = bigrams(held_out, numbers)
    known = (words[first] > 0) & (words[second] > 0) & (first >= 0) & (second >= 0)
    j, k, word = classes[first[known]], classes[second[known]], second[known]
    return np.exp(-np.log(smoothed[j, k] / sizes[j] * words[word] / sizes[k]).mean())


def peer(scratch):
    text, held_out = split(scratch)
    their_table, theirs = run_clustercat(scratch, text)
    folder, settings = scratch / "ours", (RECIPE, f"data.train={text}", f"classes={CLASSES}")
    train(folder, *settings, "data.limit=100")
    ours = train(folder, *settings)
    yield (
        f"{CLASSES} classes, CPU seconds against ClusterCat's",
        f"{ours.cpu_seconds:.1f} against {theirs.cpu_seconds:.0f}: "
        f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}x",
    )
    yield "Their memory", f"{ours.megabytes:.0f} MB against {theirs.megabytes:.0f} MB"
    own, other = (perplexity(t, text, held_out) for t in (folder / "classes.tsv", their_table))
    yield "Their held-out perplexity", f"{own:.1f} against {other:.1f}: {own / other - 1:+.1%}"
    yield "The model's file", f"{(folder / 'model.h5').stat().st_size / 1e6:.1f} MB"
    for name, sentences in (("known", KNOWN), ("some unseen", KNOWN.replace("boat", "zorp"))):
        (scratch / "new.txt").write_text(sentences)
        command = ("aiparse", "predict", folder, scratch / "new.txt")
        seconds = min(measure(*command).cpu_seconds for _ in range(3))
        yield f"Predicting three sentences of {name} words", f"{seconds:.2f} CPU s"


def million_words(scratch):
    """Copies of raw/english, in which a share of the longer tokens get one of many infixes."""
    parts = re.split(rb"([a-z]{7,})", gzip.decompress(data("raw/english.txt.gz").read_bytes()))
    words, random, path = parts[1::2], np.random.default_rng(0), scratch / "million.txt"
    with path.open("wb") as stream:
        for _ in range(COPIES):
            infixes = random.integers(-INFIXES, INFIXES, len(words)).tolist()
            parts[1::2] = [
                word if infix < 0 else b"%b%d%b" % (word[:1], infix, word[1:])
                for word, infix in zip(words, infixes, strict=True)
            ]
            stream.write(b"".join(parts))
    return path


def vocabulary(scratch):
    folder, text = scratch / "million", million_words(scratch)
    cost = train(folder, RECIPE, f"data.train={text}", "classes=1000", "clusters.iterations=1")
    counts = [int(line.split("\t")[2]) for line in (folder / "classes.tsv").open()]
    yield (
        f"{len(counts):,} words, {sum(counts) / 1e6:.0f} million tokens, 1,000 classes, one sweep",
        f"{cost.megabytes:.0f} MB, {cost.cpu_seconds:.0f} CPU s",
    )


def ranks(scratch):
    settings = (RECIPE, f"data.train={large_text(scratch)}")
    train(scratch / "warm", *settings, "data.limit=100", ranks=2)
    train_timing_steps(scratch / "1", *settings, ranks=1)
    alone = outside_mpi(whole_command(scratch / "1")[0])
    for n in RANK_COUNTS:
        train_timing_steps(scratch / str(n), *settings, ranks=n)
        assert len({(scratch / f"{m}/classes.tsv").read_bytes() for m in (1, n)}) == 1
        seconds = projected_seconds(whole_command(scratch / str(n)))
        yield (
            f"Projected speed-up of the whole command on {n} cores",
            f"{alone:.0f} s against {seconds:.1f} s: {alone / seconds:.1f}x",
        )


if __name__ == "__main__":
    main(peer=peer, vocabulary=vocabulary, ranks=ranks)
