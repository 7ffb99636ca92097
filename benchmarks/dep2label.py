"""The sequence-labelling parser on EWT, beside a plain PyTorch loop with the paper's network."""

import functools

from harness import JOBS, history, main, measure, metrics, timed, train
from treebanks import ENGLISH, official_scores, split, tokens_in, unpacked

# isort: split
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence

from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.models.dep2label.encodings.encoders import encode
from aiparse_hpc.models.dep2label.encodings.names import ENCODINGS

PAPER, SENTENCES = JOBS / "dep2label-paper.yaml", 1000
# Epochs and ranks.
SHORT = {ENGLISH: (3, 2), "la_circse": (30, None)}


def files(treebank):
    return [f"data.{name}={split(treebank, name)}" for name in ("train", "dev")]


@functools.cache
def warm_up(scratch):
    train(scratch / "warm", "model=dep2label", *files("la_circse"), "data.limit=20", "epochs=1")


class PlainNetwork(nn.Module):
    def __init__(self, words, characters, tags, labels):
        super().__init__()
        self.words, self.tags = nn.Embedding(words, 100), nn.Embedding(tags, 25)
        self.characters = nn.Embedding(characters, 30)
        self.spelling = nn.LSTM(30, 25, bidirectional=True)
        self.context = nn.LSTM(175, 400, num_layers=2, bidirectional=True)
        self.dropout, self.output = nn.Dropout(0.5), nn.Linear(800, labels)

    def forward(self, words, characters, tags, lengths):
        """The arguments run over the batch's tokens. Returns the scores, and each row's token."""
        padded = self.characters(pad_sequence(characters))
        sizes = [len(word) for word in characters]
        spelt = self.spelling(
            nn.utils.rnn.pack_padded_sequence(padded, sizes, enforce_sorted=False)
        )
        x = self.dropout(torch.cat([self.words(words), *spelt[1][0], self.tags(tags)], 1))
        order = pack_sequence(torch.arange(len(x)).split(lengths), enforce_sorted=False)
        states = self.context(order._replace(data=x[order.data]))[0].data
        return self.output(self.dropout(states)), order.data


def baseline_speed():
    """Tokens a second in the second pass, in float32 and in batches of 8 sentences."""
    columns = ["form", "upos", "head", "deprel"]
    corpus = read_source(
        [split(ENGLISH, "train")], columns, reading=Reading(limit=SENTENCES)
    ).corpus
    pairs = zip(encode("tag-relative", corpus, "upos").ids, corpus["deprel"].ids, strict=True)
    numbers, letters = {}, {}
    labels = torch.tensor([numbers.setdefault(pair, len(numbers)) for pair in pairs])
    words, tags = (torch.from_numpy(corpus[name].ids) for name in ("form", "upos"))
    spellings = [
        torch.tensor([letters.setdefault(letter, len(letters)) for letter in word])
        for word in corpus["form"].values
    ]
    network = PlainNetwork(len(spellings), len(letters), int(tags.max()) + 1, len(numbers))
    optimiser = torch.optim.SGD(network.parameters(), 0.02, momentum=0.9)

    def one_pass():
        for batch in torch.randperm(SENTENCES).split(8):
            spans = [torch.arange(*corpus.offsets[s : s + 2]) for s in batch.tolist()]
            tokens, lengths = torch.cat(spans), list(map(len, spans))
            characters = [spellings[word] for word in words[tokens]]
            scores, rows = network(words[tokens], characters, tags[tokens], lengths)
            optimiser.zero_grad()
            (
                nn.functional.cross_entropy(scores, labels[tokens[rows]], reduction="sum") / 8
            ).backward()
            optimiser.step()

    one_pass()
    return corpus.tokens / timed(one_pass)


def paper_speed(scratch, *changes):
    """Tokens a second in the second epoch."""
    text = (
        files(ENGLISH)[0],
        "data.dev=null",
        "data.calibrate=false",
        f"data.limit={SENTENCES}",
        "epochs=2",
    )
    train(scratch / "paper", PAPER, *text, *changes)
    tokens = read_source([split(ENGLISH, "train")], reading=Reading(limit=SENTENCES)).corpus.tokens
    return tokens / float(history(scratch / "paper")[-1]["seconds"])


def paper(scratch):
    """Both sides have the same network, precision and mean batch, and are timed warm."""
    theirs, ours = baseline_speed(), paper_speed(scratch, "precision=float32")
    return [
        ("The paper's network in a plain loop, float32", f"{theirs:,.0f} tokens/s"),
        ("`jobs/dep2label-paper.yaml`, float32", f"{ours:,.0f} tokens/s: {ours / theirs:.1f}x"),
    ]


def options(scratch):
    """One change at a time, each against our own speed in float32."""
    plain, rows = paper_speed(scratch, "precision=float32"), []
    for name, changes in {
        "in bfloat16": ("precision=bfloat16",),
        "in float32, in batches of 1,500 tokens": ("precision=float32", "batch=1500"),
    }.items():
        speed = paper_speed(scratch, *changes)
        figures = f"{speed:,.0f} tokens/s: {speed / plain:.1f}x our own float32"
        rows.append((f"`jobs/dep2label-paper.yaml` {name}", figures))
    return rows


def ranks(scratch):
    warm_up(scratch)
    run = (scratch / "ranks", "model=dep2label", *files(ENGLISH), "epochs=2")
    epochs, whole = [], []
    for count in (None, 2):
        whole.append(train(*run, ranks=count).seconds)
        epochs.append(float(history(scratch / "ranks")[-1]["seconds"]))
    figures = f"{epochs[1]:.1f} s against {epochs[0]:.1f} s: {epochs[0] / epochs[1]:.2f}x"
    command = f"{whole[0] / whole[1]:.2f}x for a whole command of two epochs"
    return [("An epoch on 2 ranks against 1", f"{figures}; {command}")]


def defaults(scratch):
    warm_up(scratch)
    folder, parsed = scratch / "defaults", scratch / "parsed"
    cost = train(folder, "model=dep2label", *files(ENGLISH), ranks=2)
    rows = [
        ("Defaults: training on 2 ranks", f"{cost.seconds:.0f} s, {cost.megabytes:.0f} MB a rank")
    ]
    for source in (unpacked(scratch, ENGLISH, "train", 3), unpacked(scratch, ENGLISH, "dev")):
        seconds, tokens = (
            measure("aiparse", "predict", folder, source, "-o", parsed).seconds,
            tokens_in(source),
        )
        rows.append(
            (f"Parsing {tokens:,} tokens, file to file", f"{tokens / seconds:,.0f} tokens/s")
        )
    rows.append(
        (
            "Defaults: UAS / LAS with gold tags, on the dev set that chose the epoch",
            official_scores(source, parsed),
        )
    )
    measure("aiparse", "predict", folder, source, "decoder=repair", "-o", parsed)
    return [*rows, ("The same with `decoder=repair`", official_scores(source, parsed))]


def encodings(scratch):
    rows = []
    for encoding in ENCODINGS[:6]:
        cells = []
        for treebank, (epochs, count) in SHORT.items():
            choice = f"encoding={encoding}", f"epochs={epochs}"
            train(scratch / "short", "model=dep2label", *files(treebank), *choice, ranks=count)
            cells.append("{uas:.1f} / {las:.1f}".format(**metrics(scratch / "short")["scores"]))
        rows.append(
            (
                f"`{encoding}`: best dev UAS / LAS, gold tags, on English, then on Latin",
                "; ".join(cells),
            )
        )
    return rows


if __name__ == "__main__":
    main(paper=paper, options=options, ranks=ranks, defaults=defaults, encodings=encodings)
