"""`aiparse eval` beside the official scorer, and the cost and the level of its comparisons."""

import gzip
import json
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import Row, data, main, measure

# isort: split
import numpy as np

from aiparse_hpc.report.evaluation import findings_of
from aiparse_hpc.scoring.ratios import Ratio
from aiparse_hpc.scoring.resampling import RESAMPLES, differences

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)
MIXTURES = 1000


def treebank(name: str, part: str, scratch: Path) -> Path:
    path = scratch / f"{name}-{part}.conllu"
    path.write_bytes(gzip.decompress(data(f"ud/{name}/{part}.conllu.gz").read_bytes()))
    return path


def spoilt(gold: Path, seed: int, retokenised: bool) -> Path:
    """As a parser's output, with wrong tags and arcs and, if asked, wrong words and sentences."""
    rng, lines, rate = random.Random(seed), [], 0.1 * retokenised
    # The words so far, and the root, of a sentence that the next one is joined to.
    before = root = 0
    for sentence in gold.read_text().strip().split("\n\n"):
        rows = [line.split("\t") for line in sentence.split("\n") if line[0] != "#"]
        rows = [row for row in rows if "." not in row[ID]]
        heads = {row[ID]: row[HEAD] for row in rows}
        numbers, pieces, multiword_end = {}, [], 0
        for row in rows:
            if "-" in row[ID]:
                multiword_end = int(row[ID].partition("-")[2])
                pieces.append(row)
                continue
            for column, wrong in ((LEMMA, "x"), (UPOS, "X"), (FEATS, "_"), (DEPREL, "dep")):
                row[column] = wrong if rng.random() < 0.05 else row[column]
            if rng.random() < 0.15 and heads.get(row[HEAD], "0") != "0":
                row[HEAD] = heads[row[HEAD]]
            numbers[row[ID]] = before = before + 1
            pieces.append(row)
            if int(row[ID]) <= multiword_end:
                row[FORM] += "x" * (rng.random() < 2 * rate)
            elif len(row[FORM]) > 3 and " " not in row[FORM] and rng.random() < rate / 3:
                before += 1
                pieces.append([str(before), row[FORM][2:], *"____", row[ID], "dep", "_", "piece"])
                row[FORM] = row[FORM][:2]
        numbers["0"] = root
        for row in pieces:
            if row[MISC] != "piece":
                row[ID] = "-".join(str(numbers[number]) for number in row[ID].split("-"))
            root = root or (row[HEAD] == "0" and int(row[ID]))
            row[HEAD], row[DEPS] = str(int(numbers[row[HEAD]])) if row[HEAD] != "_" else "_", "_"
            lines.append("\t".join(row))
        if rng.random() >= rate:
            lines.append("")
            before = root = 0
    path = gold.with_suffix(f".{seed}-{retokenised}.conllu")
    path.write_text("\n".join(lines).strip() + "\n\n")
    return path


def official(scratch: Path) -> Iterator[Row]:
    for name, part in (("en_ewt", "dev"), ("en_ewt", "train"), ("he_htb", "dev")):
        gold = treebank(name, part, scratch)
        output = spoilt(gold, 1, retokenised=True)
        commands = (
            ("aiparse", "eval", gold, output, "--report"),
            ("udeval", "--verbose", "--no-enhanced", gold, output),
        )
        runs = [
            [measure(*command) for command in commands] for _ in range(3 if part == "dev" else 1)
        ]
        ours, theirs = (statistics.median(r[n].cpu_seconds for r in runs) for n in (0, 1))
        first, second = runs[0]
        yield (
            f"`eval` against the official scorer, {name} {part} retokenised",
            f"{theirs / ours:.1f}x ({ours:.2f} s of CPU and {first.megabytes:.0f} MB, against "
            f"{theirs:.2f} s and {second.megabytes:.0f} MB); "
            f"the reports {'are equal' if first.output == second.output else 'DIFFER'}",
        )


def memory(scratch: Path) -> Iterator[Row]:
    gold = treebank("en_ewt", "dev", scratch)
    files = gold, spoilt(gold, 1, retokenised=True)
    for copies in (12, 60):
        for name, path in zip(("gold", "output"), files, strict=True):
            (scratch / name).write_bytes(path.read_bytes() * copies)
        cost = measure("aiparse", "eval", scratch / "gold", scratch / "output")
        yield f"`eval` on {copies} copies of EWT dev, retokenised", f"{cost.megabytes:.0f} MB"


def comparing(scratch: Path) -> Iterator[Row]:
    gold = treebank("en_ewt", "dev", scratch)
    for retokenised in (False, True):
        outputs = [spoilt(gold, seed, retokenised) for seed in (1, 2)]
        runs = [measure("aiparse", "eval", gold, *outputs, "--json") for _ in range(3)]
        yield (
            f"{RESAMPLES:,} resamples of EWT dev{', retokenised' * retokenised}, whole command",
            f"{statistics.median(run.cpu_seconds for run in runs):.2f} s of CPU, "
            f"for {len(json.loads(runs[0].output))} scores",
        )


def false_positives(scratch: Path) -> Iterator[Row]:
    """Each mixture takes every sentence from either output at random, so none is better."""
    gold = treebank("en_ewt", "dev", scratch)
    paths = [gold, *(spoilt(gold, seed, retokenised=False) for seed in (1, 2))]
    first, second = (found.ratios()["las"] for found in findings_of(*paths))
    rng, alarms, misses = np.random.default_rng(1), 0, 0
    for seed in range(MIXTURES // 50):
        masks = rng.random((2, 50, len(first.part))) < 0.5
        mixtures = (
            {
                str(n): Ratio(np.where(m, first.part, second.part), first.whole)
                for n, m in enumerate(s)
            }
            for s in masks
        )
        for found in differences(*mixtures, RESAMPLES, seed).values():
            alarms += found.p_value < 0.05
            misses += not found.interval[0] <= 0 <= found.interval[1]
    yield (
        f"LAS of {MIXTURES:,} pairs of random mixtures: p < 0.05; intervals that leave out 0",
        f"{alarms / MIXTURES:.1%}; {misses / MIXTURES:.1%}",
    )


if __name__ == "__main__":
    main(official=official, memory=memory, comparing=comparing, false_positives=false_positives)
