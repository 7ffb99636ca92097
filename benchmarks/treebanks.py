"""The dependency treebanks, and their official scorer."""

import gzip
import re

import harness
from udtools import udeval

ENGLISH = "en_ewt"
# Where a treebank marks no paragraphs, they have so many sentences.
PARAGRAPH = 8


def split(treebank, name):
    return harness.data(f"ud/{treebank}/{name}.conllu.gz")


def unpacked(scratch, treebank, name, copies=1):
    path = scratch / f"{treebank}-{name}-{copies}.conllu"
    path.write_bytes(gzip.decompress(split(treebank, name).read_bytes()) * copies)
    return path


def raw_text(scratch, treebank, name, copies=1):
    """The `# text` lines, joined into paragraphs."""
    conllu, paragraphs = unpacked(scratch, treebank, name).read_text("utf-8"), []
    is_marked = "# newpar" in conllu
    for number, sentence in enumerate(conllu.strip().split("\n\n")):
        opens = re.search("(?m)^# new(par|doc)", sentence) if is_marked else not number % PARAGRAPH
        if opens or not paragraphs:
            paragraphs.append([])
        paragraphs[-1].append(re.search("(?m)^# text = (.*)", sentence)[1])
    path = scratch / f"{treebank}-{name}-{copies}.txt"
    path.write_text("".join(" ".join(own) + "\n\n" for own in paragraphs) * copies, "utf-8")
    return path


def official_scores(gold, predicted):
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, predicted)))
    return f"{100 * scores['UAS'].f1:.2f} / {100 * scores['LAS'].f1:.2f}"


def tokens_in(path):
    with path.open("rb") as lines:
        return sum(line.partition(b"\t")[0].isdigit() for line in lines)
