"""The tag inducers on large text: time, memory, balance among ranks, and what mini-batches save.

AIPARSE_LARGE_TEXT may name a plain text to use, as for large_text.py.
"""

import time

import numpy as np
from harness import JOBS, data, main, metrics, train
from large_text import large_text
from scaling import outside_mpi, projected_seconds

from aiparse_hpc.corpus.corpus import Column, Corpus, offsets_of
from aiparse_hpc.corpus.shares.reading import read_share
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.models.induction.baum_welch import BaumWelch
from aiparse_hpc.models.induction.hmm.stage import Hmm
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.settings import HmmSettings
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.world import World

CLASSES, HELD_OUT_EVERY, BATCH_ITERATIONS = 45, 20, 20
# Checkpoints go by the clock, which runs faster for ranks that share a core.
TWO_ITERATIONS = ("model=hmm", "hmm.restarts=1", "hmm.iterations=2", "checkpoint.every=1d")


def whole_command(folder):
    """Each rank's timing, summed over the start-up and the stages."""
    ranks = zip(*metrics(folder)["timing"].values(), strict=True)
    return [{key: sum(part[key] for part in parts) for key in parts[0]} for parts in ranks]


def hmm(scratch):
    text = f"data.train={large_text(scratch)}"
    cost = train(scratch / "1", *TWO_ITERATIONS, text)
    yield "2 HMM iterations, one rank", f"{cost.cpu_seconds:.0f} CPU s, {cost.megabytes:.0f} MB"
    alone = outside_mpi(whole_command(scratch / "1")[0])
    for count in (8, 32, 64):
        train(scratch / str(count), *TWO_ITERATIONS, text, ranks=count)
        ranks = whole_command(scratch / str(count))
        seconds = list(map(outside_mpi, ranks))
        yield (
            f"The same on {count} ranks",
            f"the busiest {max(seconds) / np.mean(seconds):.2f} times the mean; "
            f"projected speed-up {alone / projected_seconds(ranks):.1f}x",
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


def passes(_):
    text, held_out = split_text(data("raw/english.txt.gz"))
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
    main(hmm=hmm, passes=passes, masc=masc, recipe=recipe)
