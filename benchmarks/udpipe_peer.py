"""UDPipe 1 with its default settings. Set AIPARSE_PEER_MODELS to a folder to keep its models."""

import gzip
import os
import sys
from pathlib import Path

import harness
from treebanks import ENGLISH, split
from ufal import udpipe

_COMMAND = """
import sys
from ufal.udpipe import Model, Pipeline
model, reader, tagger, source, target = sys.argv[1:]
model = Model.load(model)
with open(source, encoding="utf-8") as text, open(target, "w", encoding="utf-8") as parsed:
    parsed.write(Pipeline(model, reader, tagger, "", "conllu").process(text.read()))
"""
# On English only its speed counts, so one epoch will do for the tokeniser, tagger and parser.
_ONE_EPOCH = ("epochs=1", "iterations=1", "iterations=1;structured_interval=0")


def _sentences(path):
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(gzip.decompress(path.read_bytes()).decode())
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.append(sentence)
    return sentences


def _model(scratch, treebank, raw):
    name = f"{treebank}-pipeline.udpipe" if raw else f"{treebank}.udpipe"
    path = Path(os.environ.get("AIPARSE_PEER_MODELS", scratch), name)
    if not path.exists():
        train, dev = (_sentences(split(treebank, part)) for part in ("train", "dev"))
        *before, parser = _ONE_EPOCH if treebank == ENGLISH else ("", "", "")
        before = before if raw else ("none", "none")
        model = udpipe.Trainer.train("morphodita_parsito", train, dev, *before, parser)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model)
    return path


def udpipe_parse(scratch, treebank, source, raw=False):
    """Parse tagged CoNLL-U, or with `raw` plain text, into the file `parsed`."""
    steps = ("tokenize", "") if raw else ("conllu", "none")
    model = _model(scratch, treebank, raw)
    return harness.measure(
        sys.executable, "-c", _COMMAND, model, *steps, source, scratch / "parsed"
    )
