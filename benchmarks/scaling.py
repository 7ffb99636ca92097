"""How training divides among 32 and 64 ranks, on a million tokens, and how `predict` does.

The ranks may share a few cores: the figures rest on each rank's own CPU time, bytes and messages.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
import zlib
from functools import partial
from pathlib import Path

from harness import JOBS, ROOT, data, main, measure, metrics, train
from treebanks import ENGLISH, split, tokens_in, unpacked

from aiparse_hpc.corpus.reading import read_blocks
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.settings import CheckpointSettings
from aiparse_hpc.parallel.launcher import cores

COPIES, RENAMED_SHARE = 5, 0.385
RANKS_PER_NODE, BYTES_PER_SECOND, LATENCY = 16, 10e9, 2e-6
PREDICTED_TOKENS, FEW_RANKS = 20_000_000, 3


def million_tokens(scratch):
    """Five copies of EWT train. Each later copy respells a random share of the word types."""
    path = scratch / "million.conllu"
    if not path.exists():
        blocks = read_blocks(data("ud/en_ewt/train.conllu.gz"))
        rows = [line.split("\t") for block in blocks for line in block.lines if line[:1] != "#"]
        with path.open("w") as stream:
            for copy, mark in enumerate(["", *"qxzj"][:COPIES]):
                for row in rows:
                    if (
                        row[1:]
                        and zlib.crc32(f"{copy}{row[1]}".encode()) % 997 < 997 * RENAMED_SHARE
                    ):
                        row = [row[0], row[1][0] + mark + row[1][1:], *row[2:]]
                    stream.write("\t".join(row) + "\n")
    return path


def outside_mpi(rank, activities=("compute", "serial", "checkpoint")):
    return sum(rank[f"{activity}_cpu_seconds"] for activity in activities)


def training_only(rank):
    return outside_mpi(rank, ("compute", "serial"))


def projected_seconds(ranks):
    nodes = [ranks[i : i + RANKS_PER_NODE] for i in range(0, len(ranks), RANKS_PER_NODE)]
    transfer = max(sum(rank["bytes_sent"] for rank in node) for node in nodes) / BYTES_PER_SECOND
    return max(map(outside_mpi, ranks)) + transfer + LATENCY * max(r["messages"] for r in ranks)


def family_megabytes(pid):
    """Proportional set sizes, which count a shared page once."""
    try:
        process = Path("/proc", str(pid))
        own = int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        children = (process / f"task/{pid}/children").read_text().split()
    except (OSError, IndexError):
        return 0
    return own + sum(map(family_megabytes, children))


def train_watching_memory(folder, settings, ranks):
    # Checkpoints go by the clock, which runs faster for ranks that share a core.
    interval = CheckpointSettings().every * max(1, ranks / len(cores()))
    command = [
        "mpirun",
        "-np",
        ranks,
        "aiparse-train",
        *settings,
        f"checkpoint.every={interval}",
        f"output={folder}",
        "--overwrite",
    ]
    peak = 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, family_megabytes(process.pid))
            time.sleep(1)
    assert process.returncode == 0
    return peak


def scaling(scratch, stage, *settings):
    settings = (*settings, f"data.train={million_tokens(scratch)}")
    train(scratch / "warm", *settings, "data.limit=100", ranks=2)
    memory = {n: train_watching_memory(scratch / str(n), settings, n) for n in (1, 32, 64)}
    timing = {n: metrics(scratch / str(n))["timing"][stage] for n in memory}
    alone = outside_mpi(timing[1][0])
    rows = []
    for n in (32, 64):
        busiest, sent = max(map(outside_mpi, timing[n])), sum(r["bytes_sent"] for r in timing[n])
        training = training_only(timing[1][0]) / max(map(training_only, timing[n]))
        rows += [
            (
                f"{stage}: CPU outside MPI, one rank against the busiest of {n}",
                f"{alone:.1f} s against {busiest:.2f} s: {alone / busiest:.1f}x; "
                f"{training:.1f}x without the writing of results",
            ),
            (
                f"{stage}: projected speed-up on {n} cores",
                f"{alone / projected_seconds(timing[n]):.1f}x, with {sent / 1e9:.2f} GB sent",
            ),
        ]
    whole = metrics(scratch / "1")
    saving = sum(ranks[0]["checkpoint_seconds"] for ranks in whole["timing"].values())
    return [
        *rows,
        (
            f"{stage}: memory of all 32 / 64 ranks",
            f"{memory[32] / 1024:.1f} / {memory[64] / 1024:.1f} GB",
        ),
        (
            f"{stage}: share of a one-rank run spent on checkpoints and results",
            f"{saving / whole['seconds']:.1%}",
        ),
    ]


def crf(changes, scratch):
    # One short HMM keeps the benchmark quick; its restarts would divide without communicating.
    start = ("hmm.restarts=1", "hmm.iterations=50")
    settings = (JOBS / "run18.yaml", "data.gold=null", "data.tags=xpos", *start, *changes)
    return scaling(scratch, "latent-crf", *settings)


def kernel(scratch):
    vectors = f"data.vectors={data('vectors/ewt-ppmi25.tsv.gz')}"
    settings = (
        JOBS / "kernel-poly.yaml",
        vectors,
        "data.dev=null",
        "data.calibrate=false",
        "epochs=1",
    )
    return scaling(scratch, "kernel-perceptron", *settings)


def predict_costs(parser, source, ranks):
    """Each rank's costs in the whole command."""
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        words = ("predict", parser, source, "-o", Path(folder, "parsed.conllu"))
        measure(sys.executable, ROOT / "benchmarks/rank_times.py", folder, *words, ranks=ranks)
        return [json.loads(Path(folder, f"{rank}.json").read_text()) for rank in range(ranks)]


def extrapolated(small, large, sizes, ranks):
    """The costs of so many ranks on the long text, from those of a few on two short ones.

    Each cost is fixed, plus so much for each token. The root keeps its serial work, and the rest
    is divided. Every rank is charged the greatest fixed cost, and the most spans that any gets.
    """
    tokens, characters = sizes
    spans = PREDICTED_TOKENS / tokens[1] * characters / Annotator.block_characters
    costs = {}
    for name in small[0]:
        before, after = (sum(rank[name] for rank in run) for run in (small, large))
        per_token = max(0, after - before) / (tokens[1] - tokens[0])
        if name == "serial_cpu_seconds":
            costs[name] = before + per_token * (PREDICTED_TOKENS - tokens[0])
        else:
            fixed = max(rank[name] for rank in small) - per_token * tokens[0] / len(small)
            costs[name] = fixed + per_token * PREDICTED_TOKENS * math.ceil(spans / ranks) / spans
    return [costs] * ranks


def predict(scratch):
    """The sparse parser on one and on three copies of EWT train, as plain files."""
    parser = scratch / "parser"
    if not parser.exists():
        train(parser, "model=sparse-perceptron", f"data.train={split(ENGLISH, 'train')}")
    predict_costs(parser, unpacked(scratch, ENGLISH, "dev"), 1)  # Compiles the kernels.
    texts = [unpacked(scratch, ENGLISH, "train", copies) for copies in (1, 3)]
    sizes = list(map(tokens_in, texts)), texts[1].stat().st_size
    one, few = ([predict_costs(parser, text, n) for text in texts] for n in (1, FEW_RANKS))
    for runs in (one, few):
        for tokens, run in zip(sizes[0], runs, strict=True):
            seconds = ", ".join(f"{outside_mpi(rank):.2f}" for rank in run)
            serial = run[0]["serial_cpu_seconds"]
            yield (
                f"predict, {tokens:,} tokens: CPU outside MPI, on each rank of {len(run)}",
                f"{seconds} s, of which {serial:.2f} s on the root alone",
            )
    alone = outside_mpi(extrapolated(*one, sizes, 1)[0])
    for n in (32, 64):
        seconds = projected_seconds(extrapolated(*few, sizes, n))
        yield (
            f"predict, {PREDICTED_TOKENS:,} tokens: projected speed-up on {n} cores",
            f"{alone:.0f} s against {seconds:.1f} s: {alone / seconds:.1f}x",
        )


if __name__ == "__main__":
    # Run 18 may take 50 iterations, but at its own tolerance it stops after about 7.
    main(
        crf=partial(crf, ["crf.tolerance=0"]),
        short=partial(crf, []),
        kernel=kernel,
        predict=predict,
    )
