"""Reading, and learning from, a text of about 50 million tokens.

AIPARSE_LARGE_TEXT may name a plain text to use instead of the one that is made here.
"""

import gzip
import os
import re
import shutil
import sys
import time
import zlib
from itertools import islice
from pathlib import Path

import numpy as np
from harness import JOBS, ROOT, data, main, measure, metrics, train
from scaling import outside_mpi, projected_seconds

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.shares.reading import read_share
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.models.induction.em.baum_welch import BaumWelch
from aiparse_hpc.models.induction.hmm.stage import Hmm
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.settings import HmmSettings
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.world import World

COPIES, RENAMED_SHARE = 12, 0.3
FILES, RANK_COUNTS = 1000, (32, 64)
CLASSES, HELD_OUT_EVERY, BATCH_ITERATIONS = 45, 20, 20
# Checkpoints go by the clock, which runs faster for ranks that share a core.
TWO_ITERATIONS = ("model=hmm", "hmm.restarts=1", "hmm.iterations=2", "checkpoint.every=1d")
SHORT_CHAIN = (
    *("model=latent-crf", "start=hmm", "truecase=false"),
    *("hmm.restarts=1", "hmm.iterations=3"),
    *("crf.handover=tables", "crf.iterations=2", "crf.optimiser_iterations=1"),
)
# The projections are for about 20 million tokens, and for the limits on iterations of run 18.
PROJECTED_BYTES, HMM_ITERATIONS, CRF_ITERATIONS = 103_000_000, 100, 50
# Prints the tokens, and the most CPU seconds that a rank has spent on them outside MPI's waiting.
READ = """
import sys
from pathlib import Path
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.shares.reading import read_share
from aiparse_hpc.corpus.shares.compiled_vocabulary import CompiledVocabulary
from aiparse_hpc.parallel.current import current_world

CompiledVocabulary().split(b"Training loads Numba anyway")
world, files = current_world(), find_files([Path(sys.argv[1])])
world.meter.take()
share, spent = read_share(world, files), world.meter.take()
seconds = world.gather(spent["compute_cpu_seconds"] + spent["serial_cpu_seconds"])
if world.is_root:
    print(share.tokens, max(seconds), sum(seconds))
"""


def large_text(scratch):
    """Copies of raw/english. Each respells a share of the longer words, so the vocabulary grows."""
    if "AIPARSE_LARGE_TEXT" in os.environ:
        return Path(os.environ["AIPARSE_LARGE_TEXT"])
    path = scratch / "large.txt"
    if not path.exists():
        parts = re.split(rb"([a-z]{7,})", gzip.decompress(data("raw/english.txt.gz").read_bytes()))
        words = parts[1::2]
        with path.open("wb") as stream:
            for mark in b"abcdefghijklmnopqrstuvwxyz"[:COPIES]:
                parts[1::2] = [respelt(word, mark) for word in words]
                stream.write(b"".join(parts))
    return path


def respelt(word, mark):
    is_chosen = zlib.crc32(word * 2, mark) % 997 < 997 * RENAMED_SHARE
    return word[:1] + bytes([mark]) + word[1:] if is_chosen else word


def in_compressed_files(text, folder):
    folder.mkdir()
    with text.open("rb") as stream:
        lines = sum(1 for _ in stream) // FILES + 1
        stream.seek(0)
        for number in range(FILES):
            part = b"".join(islice(stream, lines))
            (folder / f"{number:04}.txt.gz").write_bytes(gzip.compress(part, 1))
    return folder


def time_reading(name, path, ranks=None):
    cost = measure(sys.executable, "-c", READ, path, ranks=ranks)
    tokens, busiest, total = map(float, cost.output.split())
    rate = f"{tokens / total / 1e6:.1f} million tokens/s a core"
    return (
        f"Reading {tokens / 1e6:.0f} million tokens, {name}",
        f"{rate}; the busiest rank {busiest:.2f} CPU s, the largest {cost.megabytes:.0f} MB",
    )


def reading(scratch):
    text = large_text(scratch)
    yield time_reading("one file, one rank", text)
    yield time_reading("one file, 8 ranks", text, ranks=8)


def compressed(scratch):
    text, packed = large_text(scratch), scratch / "large.txt.gz"
    with text.open("rb") as source, gzip.open(packed, "wb", 1) as target:
        shutil.copyfileobj(source, target)
    yield time_reading("one gzip file, 8 ranks", packed, ranks=8)
    folder = in_compressed_files(text, scratch / "parts")
    yield time_reading(f"{FILES:,} gzip files, 8 ranks", folder, ranks=8)


def embed(scratch):
    cost = measure("aiparse", "embed", large_text(scratch), "-o", scratch / "vectors")
    yield "`embed`, one rank", f"{cost.cpu_seconds:.1f} CPU s, {cost.megabytes:.0f} MB"


def whole_command(folder):
    """Each rank's timing, summed over the start-up and the stages."""
    ranks = zip(*metrics(folder)["timing"].values(), strict=True)
    return [{key: sum(part[key] for part in parts) for key in parts[0]} for parts in ranks]


def train_timing_steps(folder, *arguments, ranks):
    """Like `train`, but `timing` has the imports too, and each iteration apart."""
    words = *arguments, "checkpoint.every=1d", f"output={folder}"
    return measure(sys.executable, ROOT / "benchmarks/step_times.py", *words, ranks=ranks)


def hmm(scratch):
    text = f"data.train={large_text(scratch)}"
    cost = train(scratch / "1", *TWO_ITERATIONS, text)
    yield "2 HMM iterations, one rank", f"{cost.cpu_seconds:.0f} CPU s, {cost.megabytes:.0f} MB"
    train(scratch / "8", *TWO_ITERATIONS, text, ranks=8)
    seconds = list(map(outside_mpi, whole_command(scratch / "8")))
    yield "The same on 8 ranks", f"the busiest {max(seconds) / np.mean(seconds):.2f} times the mean"


def full_length_seconds(folder):
    """The projected time of an HMM and of a CRF, with the second iteration repeated."""
    timing = metrics(folder)["timing"]
    parts = {name: projected_seconds(ranks) for name, ranks in timing.items()}
    start = sum(seconds for name, seconds in parts.items() if not name.startswith("latent-crf"))
    writing = max(rank["checkpoint_cpu_seconds"] for rank in timing["latent-crf"])
    return {
        "hmm": start + (HMM_ITERATIONS - 3) * parts["hmm 2"] + writing,
        "latent-crf": sum(parts.values()) + (CRF_ITERATIONS - 2) * parts["latent-crf 2"],
    }


def ranks(scratch):
    """One short run gives both projections. On 20 million tokens, 64 ranks need about 16 GB."""
    text = scratch / "part.txt"
    with large_text(scratch).open("rb") as stream:
        text.write_bytes(b"".join(stream.readlines(PROJECTED_BYTES)))
    for count in (1, *RANK_COUNTS):
        train_timing_steps(
            scratch / f"chain-{count}", *SHORT_CHAIN, f"data.train={text}", ranks=count
        )
    alone = full_length_seconds(scratch / "chain-1")
    for count in RANK_COUNTS:
        timings = [metrics(scratch / f"chain-{n}")["timing"] for n in (count, 1)]
        for model, seconds in full_length_seconds(scratch / f"chain-{count}").items():
            yield (
                f"`{model}`: projected speed-up of the whole command on {count} cores",
                f"{alone[model]:.0f} s against {seconds:.1f} s: {alone[model] / seconds:.1f}x",
            )
            # Many ranks lay out their shares only once, and so can do less work than one.
            many, one = (sum(map(outside_mpi, timing[f"{model} 2"])) for timing in timings)
            yield (
                f"An iteration's CPU time on all {count}, and on one",
                f"{many:.1f} s, {one:.1f} s",
            )


def split_text(path):
    """Training text, and every twentieth sentence in its words unless that has a new one."""
    corpus = read_share(World(), [path]).corpus
    is_held_out = np.arange(len(corpus)) % HELD_OUT_EVERY == 0
    text, rest = TextShare.of(corpus.select(~is_held_out)), corpus.select(is_held_out)
    ids = rest["form"].lookup({word: number for number, word in enumerate(text.words)})
    kept = np.minimum.reduceat(ids, rest.offsets[:-1]) >= 0
    words = Column(text.words, ids[np.repeat(kept, rest.lengths)])
    return text, TextShare.of(Corpus(offsets_of(rest.lengths[kept]), {"form": words}))


def learning_curve(text, held_out, settings):
    """After each iteration: the CPU seconds so far, and the held-out loss for each token."""
    shards = Shards(World(), len(text.words))
    judge = BaumWelch(shards, held_out, held_out.corpus["form"].ids, CLASSES)
    stage, seconds = Hmm(World(), InductionTask(text, CLASSES, seed=1), settings), 0
    while not stage.finished:
        begin = time.process_time()
        stage.step()
        seconds += time.process_time() - begin
        model = stage.model()
        transitions = np.vstack([model["transitions"], model["start"]])
        loss, _ = judge.expect(transitions, shards.select(model["emissions"], 48), None)
        yield seconds, loss / held_out.tokens


def passes(path):
    text, held_out = split_text(path)
    whole = HmmSettings(restarts=1, iterations=BATCH_ITERATIONS)
    stepwise = whole.model_copy(update={"batch_tokens": 20_000})
    next(learning_curve(held_out, held_out, stepwise))  # Loads the kernels.
    *_, (seconds, goal) = learning_curve(text, held_out, whole)
    yield f"{BATCH_ITERATIONS} iterations of EM", f"{goal:.3f} nats a token in {seconds:.1f} CPU s"
    for number, (spent, loss) in enumerate(learning_curve(text, held_out, stepwise), 1):
        if loss <= goal:
            reached = f"{loss:.3f} in {spent:.1f} CPU s and {number} passes"
            yield "Stepwise EM to that loss", f"{reached}: {seconds / spent:.1f}x less"
            break


def masc(scratch):
    files = f"data.train={data('masc/text.eng.gz')}", f"data.gold={data('masc/text.pos.gz')}"
    cost = train(scratch / "masc", JOBS / "pos-large.yaml", *files)
    score = metrics(scratch / "masc")["scores"]["many_to_one"]
    yield "`pos-large` on MASC", f"many-to-one {score:.1f} in {cost.cpu_seconds:.0f} CPU s"


def recipe(scratch):
    text = f"data.train={large_text(scratch)}"
    cost = train(scratch / "large", JOBS / "pos-large.yaml", text, ranks=2)
    busiest = max(map(outside_mpi, whole_command(scratch / "large")))
    yield "`pos-large`, 2 ranks", f"the busiest {busiest:.0f} CPU s and {cost.megabytes:.0f} MB"


if __name__ == "__main__":
    main(
        reading=reading,
        compressed=compressed,
        embed=embed,
        hmm=hmm,
        ranks=ranks,
        passes=lambda _: passes(data("raw/english.txt.gz")),
        large_passes=lambda scratch: passes(large_text(scratch)),
        masc=masc,
        recipe=recipe,
    )
