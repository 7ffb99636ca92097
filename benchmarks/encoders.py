"""Parsers on pretrained encoders, beside a plain Hugging Face loop. All parts take a few CPU-hours.

AIPARSE_DEVICE=cuda runs `loop` on a GPU.
"""

import functools
import os
import time

from harness import JOBS, history, main, measure, metrics, train
from scaling import projected_seconds
from treebanks import ENGLISH, official_scores, split, tokens_in, unpacked

# isort: split
import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.neural.devices import choose_placement

JOB, ROBERTA = JOBS / "parser-encoder.yaml", "FacebookAI/roberta-base"
XLM = "FacebookAI/xlm-roberta-base"
ENCODERS = (ROBERTA, XLM, "google-bert/bert-base-cased", "answerdotai/ModernBERT-base")
DEVICE = os.environ.get("AIPARSE_DEVICE", "cpu")
# The training sentences of a run that only measures speed.
SENTENCES = 200 if DEVICE == "cpu" else 4000
WHOLE = ("encoder.kept=1", "encoder.frozen=0")


def files(treebank):
    return [f"data.{name}={split(treebank, name)}" for name in ("train", "dev")]


def trained(scratch, name, *settings, treebank=ENGLISH, job=JOB):
    """The official dev scores of a run on 2 ranks, and the CPU time of its training."""
    cost = train(scratch / name, job, *files(treebank), *settings, ranks=2)
    gold = unpacked(scratch, treebank, "dev")
    measure("aiparse", "predict", scratch / name, gold, "-o", scratch / "parsed")
    return f"{official_scores(gold, scratch / 'parsed')} in {cost.cpu_seconds / 60:.1f} CPU-minutes"


def english(scratch):
    yield "EWT dev from the words, UAS / LAS", trained(scratch, "english", "tokens=predicted")
    source = unpacked(scratch, ENGLISH, "dev", copies=4)
    cost = measure("aiparse", "predict", scratch / "english", source, "-o", scratch / "parsed")
    yield "Its parsing, file to file", f"{tokens_in(source) / cost.seconds:,.0f} words/s"
    gold = unpacked(scratch, ENGLISH, "dev")
    lines = gold.read_text().splitlines()
    text = " ".join(
        line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")
    )
    (scratch / "dev.txt").write_text(text)
    measure(
        "aiparse", "predict", scratch / "english", scratch / "dev.txt", "-o", scratch / "parsed"
    )
    yield "The same from raw text, UAS / LAS", official_scores(gold, scratch / "parsed")


def variants(scratch):
    yield "With all twelve layers trained", trained(scratch, "variant", *WHOLE)
    yield "With eight layers", trained(scratch, "variant", "encoder.kept=0.66")
    yield "With `model=dep2label`", trained(scratch, "variant", "model=dep2label", "decoder=auto")


def turkish(scratch):
    run = functools.partial(trained, scratch, "turkish", treebank="tr_imst")
    yield "Turkish dev, xlm-roberta-base", run(f"encoder.name={XLM}")
    yield "Turkish dev, `jobs/pipeline.yaml`", run(job=JOBS / "pipeline.yaml")


def short_run(scratch, *settings, sentences=SENTENCES, ranks=None):
    """Words a second in the second of two epochs."""
    data = (files(ENGLISH)[0], f"data.limit={sentences}", "data.calibrate=false")
    train(scratch / "short", JOB, *data, "epochs=2", *settings, ranks=ranks)
    words = metrics(scratch / "short")["sizes"]["data.train"]["tokens"]
    return words / float(history(scratch / "short")[-1]["seconds"])


def ranks(scratch):
    """The projection takes each rank's CPU time, bytes and messages. 32 ranks need about 48 GB."""
    one, two = (short_run(scratch, "batch=800", ranks=count) for count in (None, 2))
    yield "2 ranks against 1", f"{two:,.0f} against {one:,.0f} words/s: {two / one:.2f}x"
    for batch in (800, 4000):
        seconds = []
        for count in (None, 32):
            short_run(scratch, f"batch={batch}", sentences=2000, ranks=count)
            seconds.append(projected_seconds(metrics(scratch / "short")["timing"]["biaffine"]))
        yield f"Projected on 32 cores, batches of {batch}", f"{seconds[0] / seconds[1]:.1f}x"


def encoders(scratch):
    for name in ENCODERS:
        speed = short_run(scratch, f"encoder.name={name}", "batch=800")
        yield f"Training with {name}", f"{speed:,.0f} words/s"


class PlainParser(nn.Module):
    """The network of `model: biaffine`, with UPOS as its only tag."""

    def __init__(self, relations, tags):
        super().__init__()
        self.encoder = AutoModel.from_pretrained(ROBERTA, add_pooling_layer=False).train()
        self.encoder.embeddings.requires_grad_(False)
        self.roles, self.arcs = nn.Linear(768, 768), nn.Linear(256, 256)
        self.relations = nn.Sequential(nn.Linear(384, 256), nn.GELU(), nn.Linear(256, relations))
        self.tags = nn.Linear(768, tags)

    def forward(self, pieces, firsts, heads):
        """`firsts` has the places of the start marker, as the root, and of the first pieces."""
        x = self.encoder(**pieces).last_hidden_state.take_along_dim(firsts[..., None], 1)
        roles = nn.functional.gelu(self.roles(x)).split([256, 128, 256, 128], 2)
        own, head = roles[1][:, 1:], roles[3].take_along_dim(heads.clamp(0)[..., None], 1)
        arcs = self.arcs(roles[0][:, 1:]) @ roles[2].mT
        return arcs, self.relations(torch.cat([own, head, own * head], 2)), self.tags(x[:, 1:])


def plain_speed(precision, by_length):
    """Words a second in the second epoch, in batches of 32 padded sentences."""
    columns, reading = ["form", "upos", "head", "deprel"], Reading(limit=SENTENCES)
    corpus = read_source([split(ENGLISH, "train")], columns, reading).corpus
    words = corpus.by_sentence(corpus["form"].tokens())
    gold = [corpus.by_sentence(a) for a in (corpus.heads, corpus["deprel"].ids, corpus["upos"].ids)]
    tokeniser = AutoTokenizer.from_pretrained(ROBERTA, add_prefix_space=True)
    parser = PlainParser(len(corpus["deprel"].values), len(corpus["upos"].values)).to(DEVICE)
    optimiser = torch.optim.AdamW(parser.parameters(), 1e-4, fused=True)

    def padded(rows, value):
        return nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, value).to(DEVICE)

    for _ in range(2):
        start = time.perf_counter()
        order = torch.tensor(corpus.lengths).argsort() if by_length else torch.randperm(len(words))
        for batch in map(torch.Tensor.tolist, order.split(32)):
            options = {"is_split_into_words": True, "padding": True, "return_tensors": "pt"}
            pieces = tokeniser([words[s] for s in batch], **options)
            firsts = [
                [0, *map(pieces.word_ids(row).index, range(len(words[s])))]
                for row, s in enumerate(batch)
            ]
            targets = [padded([column[s] for s in batch], -100) for column in gold]
            with torch.autocast(
                torch.device(DEVICE).type, enabled=precision == "bfloat16", dtype=torch.bfloat16
            ):
                scores = parser(pieces.to(DEVICE), padded(firsts, 0), targets[0])
            pairs = zip(scores, targets, strict=True)
            sum(nn.functional.cross_entropy(s.float().mT, t) for s, t in pairs).backward()
            nn.utils.clip_grad_norm_(parser.parameters(), 1).item()
            optimiser.step()
            optimiser.zero_grad()
    return corpus.tokens / (time.perf_counter() - start)


def loop(scratch):
    """Both sides train all twelve layers, in the precision that suits the device."""
    precision = str(choose_placement(DEVICE, "auto").dtype).removeprefix("torch.")
    ours = short_run(scratch, *WHOLE, f"device={DEVICE}", "batch=700")
    yield f"Training all of roberta-base, {precision} on {DEVICE}", f"{ours:,.0f} words/s"
    for name, by_length in (("random", False), ("sorted", True)):
        theirs = plain_speed(precision, by_length)
        figures = f"{theirs:,.0f} words/s; ours is {ours / theirs:.1f}x"
        yield f"A plain loop, in {name} batches", figures


if __name__ == "__main__":
    main(
        english=english,
        variants=variants,
        turkish=turkish,
        ranks=ranks,
        encoders=encoders,
        loop=loop,
    )
