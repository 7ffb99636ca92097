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
