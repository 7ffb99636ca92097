"""The dependency treebanks, and their official scorer."""

import gzip

import harness
from udtools import udeval

ENGLISH = "en_ewt"


def split(treebank, name):
    return harness.data(f"ud/{treebank}/{name}.conllu.gz")


def unpacked(scratch, treebank, name, copies=1):
    path = scratch / f"{treebank}-{name}-{copies}.conllu"
    path.write_bytes(gzip.decompress(split(treebank, name).read_bytes()) * copies)
    return path


def official_scores(gold, predicted):
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, predicted)))
    return f"{100 * scores['UAS'].f1:.2f} / {100 * scores['LAS'].f1:.2f}"


def tokens_in(path):
    with path.open("rb") as lines:
        return sum(line.partition(b"\t")[0].isdigit() for line in lines)
