"""Language-model classes against ClusterCat, and clustering with many words and many ranks.

CLUSTERCAT_SOURCE names ClusterCat's source archive. Its run takes minutes, so if CLUSTERCAT_RESULTS
names a folder, its classes and its cost are kept there, and are used again.
"""

import gzip
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from harness import Cost, data, measure

CLASSES, HELD_OUT_EVERY, DISCOUNT = 800, 20, 0.75


def split(scratch):
    """The files of the training text, and of every twentieth sentence, which is held out."""
    train, held_out = scratch / "train.txt", scratch / "held-out.txt"
    lines = gzip.decompress(data("raw/english.txt.gz").read_bytes()).splitlines(keepends=True)
    held_out.write_bytes(b"".join(lines[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]))
    del lines[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
    train.write_bytes(b"".join(lines))
    return train, held_out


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


def perplexity(table, train, held_out):
    """Of a class bigram model that discounts absolutely, and backs off to the class's frequency.

    A bigram with an unknown word is left out.
    """
    rows = [["", ""], *(line.rstrip("\n").split("\t") for line in table.open())]
    numbers = {row[0]: number for number, row in enumerate(rows)}
    classes = np.unique([row[1] for row in rows], return_inverse=True)[1]
    first, second = bigrams(train, numbers)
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
