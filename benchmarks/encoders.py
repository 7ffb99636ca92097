"""Models on pretrained encoders, and their students. All parts take about five CPU-hours.

AIPARSE_DEVICE=cuda runs `loop` on a GPU.
"""

import functools
import gzip
import os
import subprocess
import time
from pathlib import Path

from harness import JOBS, data, history, main, measure, metrics, train
from induction import ON_EWT, accuracy
from scaling import RANKS_PER_NODE, projected_seconds
from treebanks import ENGLISH, official_scores, raw_text, split, tokens_in, unpacked

# isort: split
import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.neural.devices import choose_placement
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training.runfile import load_settings
from aiparse_hpc.training.table import recipe_for

JOB, ROBERTA = JOBS / "parser-encoder.yaml", "FacebookAI/roberta-base"
XLM = "FacebookAI/xlm-roberta-base"
ENCODERS = (ROBERTA, XLM, "google-bert/bert-base-cased", "answerdotai/ModernBERT-base")
DEVICE = os.environ.get("AIPARSE_DEVICE", "cpu")
# The training sentences of a run that only measures speed.
SENTENCES = 600 if DEVICE == "cpu" else 4000
# What the run file takes on EWT.
BATCH = 4091
# The network of `PlainParser`.
WHOLE = ("encoder.kept=1", "encoder.frozen=0", "network.draft_size=0")
DEEPER = ("encoder.kept=1", "dropout.masking=0.15", "dropout.output=0.25")
# The updates that a projection times, after one that it does not.
UPDATES = 6
# What a rank sends through shared memory, as the `metrics.json` of a run on 2 ranks shows it.
SHARED_BYTES_PER_SECOND = 4.3e9
# `memory` takes every so-manyth line of the raw text, in blocks of this size.
STRIDES, BLOCK_TOKENS = (40, 4), 100_000


def files(treebank):
    return [f"data.{name}={split(treebank, name)}" for name in ("train", "dev")]


def trained(scratch, name, *settings, treebank=ENGLISH, job=JOB):
    """The official dev scores of a run on 2 ranks, and the CPU time of its training."""
    cost = train(scratch / name, job, *files(treebank), *settings, ranks=2)
    gold = unpacked(scratch, treebank, "dev")
    measure("aiparse", "predict", scratch / name, gold, "-o", scratch / "parsed")
    return f"{official_scores(gold, scratch / 'parsed')} in {cost.cpu_seconds / 60:.1f} CPU-minutes"


def parsing_speed(scratch, name, *settings, copies):
    source = unpacked(scratch, ENGLISH, "dev", copies)
    cost = measure(
        "aiparse", "predict", scratch / name, source, *settings, "-o", scratch / "parsed"
    )
    return f"{tokens_in(source) / cost.seconds:,.0f} words/s"


@functools.cache
def english_parser(scratch):
    return trained(scratch, "english", "tokens=predicted")


def english(scratch):
    yield "EWT dev from the words, UAS / LAS", english_parser(scratch)
    yield "Its parsing, file to file", parsing_speed(scratch, "english", copies=4)
    yield "The same in bfloat16", parsing_speed(scratch, "english", "precision=bfloat16", copies=4)
    gold, text = unpacked(scratch, ENGLISH, "dev"), raw_text(scratch, ENGLISH, "dev")
    measure("aiparse", "predict", scratch / "english", text, "-o", scratch / "parsed")
    yield "The same from raw text, UAS / LAS", official_scores(gold, scratch / "parsed")


def variants(scratch):
    plain, quick = "network.draft_size=0", ("encoder.frozen=0.3", "encoder.layer_decay=0.87")
    yield "Without the draft", trained(scratch, "variant", plain)
    yield "The same with three layers frozen", trained(scratch, "variant", plain, *quick)
    yield "All layers, for longer", trained(scratch, "variant", *DEEPER, "epochs=10")
    yield "With `model=dep2label`", trained(scratch, "variant", "model=dep2label", "decoder=auto")


def turkish(scratch):
    run = functools.partial(trained, scratch, "turkish", treebank="tr_imst")
    yield "Turkish dev, xlm-roberta-base", run(f"encoder.name={XLM}")
    yield "With all layers and more dropout", run(f"encoder.name={XLM}", *DEEPER)
    yield "Turkish dev, `jobs/pipeline.yaml`", run(job=JOBS / "pipeline.yaml")


def spans(scratch):
    """The odd trees of GUM dev choose the epoch, and the even ones are scored."""
    trees = gzip.decompress(data("brackets/gum/dev.mrg.gz").read_bytes()).splitlines(keepends=True)
    settings = [f"data.train={data('brackets/gum/train.mrg.gz')}"]
    for first, name in enumerate(("dev", "test")):
        (scratch / f"{name}.mrg").write_bytes(b"".join(trees[first::2]))
        settings.append(f"data.{name}={scratch / name}.mrg")
    for name, run in (
        ("`jobs/constituency-encoder.yaml`", JOBS / "constituency-encoder.yaml"),
        ("the span parser's BiLSTM", "model=spans"),
        ("the Charniak parser", "model=charniak"),
    ):
        minutes = train(scratch / "spans", run, *settings, ranks=2).cpu_seconds / 60
        f1 = metrics(scratch / "spans")["test"]["f1"]
        yield f"GUM bracket F1, {name}", f"{f1:.2f} in {minutes:.1f} CPU-minutes"


def tags(scratch):
    cost = train(scratch / "tags", JOBS / "pos-encoder.yaml", *ON_EWT, ranks=2)
    scores = accuracy(metrics(scratch / "tags")["scores"])
    yield "`jobs/pos-encoder.yaml` on EWT train", f"{scores} in {cost.seconds / 60:.1f} minutes"


def students(scratch):
    """The teacher is the model of `english`. Each student's time includes the teacher's parsing."""
    english_parser(scratch)
    taught = f"teacher={scratch / 'english'}", f"data.raw={data('raw/english.txt.gz')}"
    for job in ("parser-distilled.yaml", "parser-distilled-neural.yaml"):
        scores = trained(scratch, "student", *taught, job=JOBS / job)
        yield f"`jobs/{job}`, UAS / LAS", scores
        yield "Its parsing, file to file", parsing_speed(scratch, "student", copies=24)


def private_megabytes(pid):
    """What each process of a family holds that is not a mapped file, by its id."""
    try:
        process = Path("/proc", str(pid))
        found = {pid: int((process / "status").read_text().split("RssAnon:")[1].split()[0]) >> 10}
        children = (process / f"task/{pid}/children").read_text().split()
    except (OSError, IndexError):
        return {}
    return functools.reduce(dict.__or__, (private_megabytes(int(c)) for c in children), found)


def rank_peaks(ranks, *settings):
    """Each rank's private megabytes at their highest. The launcher's processes are smaller."""
    command, peaks = ["mpirun", "-np", ranks, "aiparse-train", *settings, "--overwrite"], {}
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for pid, size in private_megabytes(process.pid).items():
                peaks[pid] = max(size, peaks.get(pid, 0))
            time.sleep(0.2)
    assert process.returncode == 0
    return sorted(peaks.values(), reverse=True)[:ranks]


def memory(scratch):
    """A quick first-order teacher and student, with a tagger and a labeller."""
    quick = ["model=sparse-perceptron", "tags=predicted", "tagger.folds=2", files(ENGLISH)[0]]
    quick += ["data.limit=500", "epochs=1"]
    quick += [f"{part}.epochs=1" for part in ("tagger", "labeller", "filter")]
    train(scratch / "quick", *quick)
    quick += [f"teacher={scratch / 'quick'}", f"block_tokens={BLOCK_TOKENS}"]
    lines = gzip.decompress(data("raw/english.txt.gz").read_bytes()).splitlines(keepends=True)
    for stride in STRIDES:
        (raw := scratch / "raw.txt").write_bytes(text := b"".join(lines[::stride]))
        for count in (1, 2):
            peaks = rank_peaks(count, *quick, f"data.raw={raw}", f"output={scratch / 'student'}")
            figure = f"A sparse student of {len(text.split()):,} words: MB on each rank of {count}"
            yield figure, ", ".join(map(str, peaks))


def short_run(scratch, *settings, ranks=None):
    """Words a second in the second of two epochs."""
    limited = (files(ENGLISH)[0], f"data.limit={SENTENCES}", "data.calibrate=false")
    train(scratch / "short", JOB, *limited, "epochs=2", *settings, ranks=ranks)
    words = metrics(scratch / "short")["sizes"]["data.train"]["tokens"]
    return words / float(history(scratch / "short")[-1]["seconds"])


def ranks(scratch):
    """An epoch has ten batches, so that its end weighs little, as in a real run."""
    settings = f"batch={BATCH}", "data.limit=2000"
    one, two = (short_run(scratch, *settings, ranks=count) for count in (None, 2))
    yield "2 ranks against 1", f"{two:,.0f} against {one:,.0f} words/s: {two / one:.2f}x"


class FirstOfMany(World):
    """The first of `size` ranks, which is dealt the longest sentence of each batch.

    The others do not exist, so its messages are only counted, and its model is of no use.
    """

    def __init__(self, size):
        super().__init__()
        self.size, self.bytes_sent, self.messages = size, 0, 0

    def by_node(self):
        self.node = FirstOfMany(min(self.size, RANKS_PER_NODE))
        self.across = FirstOfMany(self.size // self.node.size)
        return self.node, self.across

    def fill_in(self, rows):
        self.bytes_sent += rows.nbytes - rows.nbytes // self.size
        self.messages += self.size - 1

    def exchange(self, rows, counts, into, expected):
        self.fill_in(rows)
        into[...] = rows
        return into


def projected_speed(size, batch):
    """Words a second from one rank's CPU time and messages, with the network of `scaling`."""
    recipe = recipe_for(load_settings(JOB, [files(ENGLISH)[0], f"batch={batch}"]))
    world, read = FirstOfMany(size), recipe.read()
    stage = recipe.stages()[-1].build(world, read, {})
    stage.step()
    for team in (world.node, world.across):
        team.bytes_sent = team.messages = 0
    start = time.process_time()
    for _ in range(UPDATES):
        stage.step()
    seconds = time.process_time() - start + world.node.bytes_sent / SHARED_BYTES_PER_SECOND
    rank = {"compute_cpu_seconds": seconds, "serial_cpu_seconds": 0, "checkpoint_cpu_seconds": 0}
    return UPDATES * batch / projected_seconds([rank | vars(world.across)] * size)


def projection(scratch):
    """32 real ranks would need about 48 GB."""
    for size, batch in ((8, BATCH), (32, BATCH), (32, 8000)):
        alone, speed = projected_speed(1, batch), projected_speed(size, batch)
        figures = f"{speed:,.0f} against {alone:,.0f} words/s: {speed / alone:.1f}x"
        yield f"Projected on {size} cores, in batches of {batch}", figures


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
        spans=spans,
        tags=tags,
        students=students,
        memory=memory,
        ranks=ranks,
        projection=projection,
        encoders=encoders,
        loop=loop,
    )
