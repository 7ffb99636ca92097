"""The constituency parser and language model on GUM, as whole commands.

No tree is scored by a model whose weights it tuned: each half of dev is parsed by a model tuned on
the other.

BLLIP is not run here. Its figures were measured apart, on the same data and kind of core.
"""

import gzip
import json
import random
from functools import cache
from pathlib import Path

from harness import Cost, Row, data, main, measure, train

import aiparse_hpc
from aiparse_hpc.report import evaluate

TRAIN, DEV = (data(f"brackets/gum/{part}.mrg.gz") for part in ("train", "dev"))
APART = "not in this run"


def fastest(costs: list[Cost]) -> Cost:
    return min(costs, key=lambda cost: cost.seconds)


def train_on_gum(folder: Path, *settings: str, dev: Path = DEV) -> Cost:
    run = "model=charniak", f"data.train={TRAIN}", f"data.dev={dev}"
    return train(folder, *run, *settings)


@cache
def prepared(scratch: Path) -> Path:
    """Train a parser, convert the texts, and have every kernel compiled."""
    for name, source in (("train", TRAIN), ("dev", DEV)):
        measure("aiparse", "convert", source, "-o", scratch / f"{name}.eng")
    train_on_gum(scratch / "parser")
    (scratch / "warm.eng").write_text("It works .\n")
    measure("aiparse", "predict", scratch / "parser", scratch / "warm.eng")
    return scratch / "parser"


def parse(scratch: Path, text: str, *settings: str, ranks: int | None = None) -> Cost:
    command = "aiparse", "predict", prepared(scratch), scratch / text, "-o", scratch / "out.mrg"
    return measure(*command, *settings, ranks=ranks)


def dev_trees() -> list[str]:
    return gzip.decompress(DEV.read_bytes()).decode().splitlines(keepends=True)


def held_out_parses(scratch: Path) -> list[list[str]]:
    """The trees for dev's words, with the guide's default weight and with none."""
    trees = dev_trees()
    sentences = (scratch / "dev.eng").read_text().splitlines(keepends=True)
    first, second = slice(len(trees) // 2), slice(len(trees) // 2, None)
    parses: list[list[str]] = [[], []]
    for scored, tuning in ((first, second), (second, first)):
        (scratch / "tuning.mrg").write_text("".join(trees[tuning]))
        (scratch / "scored.eng").write_text("".join(sentences[scored]))
        train_on_gum(scratch / "half", dev=scratch / "tuning.mrg")
        for lines, settings in zip(parses, ([], ["guide.weight=0"]), strict=True):
            cost = measure(
                "aiparse", "predict", scratch / "half", scratch / "scored.eng", *settings
            )
            lines += cost.output.splitlines(keepends=True)
    return parses


def f1(scratch: Path, parses: list[str]) -> float:
    """Against as many trees from the start of dev."""
    (scratch / "gold.mrg").write_text("".join(dev_trees()[: len(parses)]))
    (scratch / "parsed.mrg").write_text("".join(parses))
    scores = measure("aiparse", "eval", scratch / "gold.mrg", scratch / "parsed.mrg", "--json")
    return json.loads(scores.output)["f1"]


def training(scratch: Path) -> list[Row]:
    prepared(scratch)
    cost = fastest([train_on_gum(scratch / "timed") for _ in range(2)])
    size = (scratch / "timed/model.h5").stat().st_size / 1e6
    figures = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB, a model of {size:.0f} MB"
    return [(f"Training (BLLIP, {APART}: 11.6 s)", figures)]


def accuracy(scratch: Path) -> list[Row]:
    prepared(scratch)
    guided, unguided = held_out_parses(scratch)
    return [
        (f"F1 on the first 300 of dev (BLLIP, {APART}: 79.3)", f"{f1(scratch, guided[:300]):.1f}"),
        ("The same with `guide.weight=0`", f"{f1(scratch, unguided[:300]):.1f}"),
        ("F1 on all of dev", f"{f1(scratch, guided):.1f}"),
        ("The same with `guide.weight=0`", f"{f1(scratch, unguided):.1f}"),
    ]


def fine_tuning(scratch: Path) -> list[Row]:
    """From GUM's written genres to 100 or 1,000 trees of its conversations and vlogs."""
    trees = gzip.decompress(TRAIN.read_bytes()).decode().splitlines(keepends=True)
    documents = gzip.decompress(data("brackets/gum/train.docs.tsv.gz").read_bytes()).decode()
    written, spoken = [], []
    for name, first, last, _ in (line.split("\t") for line in documents.splitlines()[1:]):
        is_spoken = name.split("_")[1] in ("conversation", "vlog")
        (spoken if is_spoken else written).extend(trees[int(first) - 1 : int(last)])
    for own in (written, spoken):
        random.Random(0).shuffle(own)
    sets = {"old": written[500:], "100": spoken[:100], "1000": spoken[:1000]}
    sets |= {"written": written[:500], "spoken": spoken[1000:]}
    files = {name: scratch / f"{name}.mrg" for name in sets}
    for name, lines in sets.items():
        files[name].write_text("".join(lines))
    runs = {"old": [f"data.train={files['old']}"]}
    for size in ("100", "1000"):
        runs[f"afresh with {size}"] = [f"data.train=[{files['old']},{files[size]}]"]
        runs[f"init and {size}"] = [f"data.train={files[size]}", f"init={scratch / 'old'}"]
    rows = []
    for name, settings in runs.items():
        cost, scores = train(scratch / name, "model=charniak", *settings), []
        for gold in (files["written"], files["spoken"]):
            aiparse_hpc.load(scratch / name).predict_file(gold, scratch / "parsed.mrg")
            scores.append(f"{evaluate(gold, scratch / 'parsed.mrg')['f1']:.1f}")
        figure = f"{name.capitalize()}: F1 on written and spoken text; training"
        rows.append((figure, f"{' / '.join(scores)}; {cost.cpu_seconds:.1f} CPU s"))
    return rows


def parsing(scratch: Path) -> list[Row]:
    cost = fastest([parse(scratch, "dev.eng") for _ in range(2)])
    speed = len((scratch / "dev.eng").read_text().split()) / cost.seconds
    return [(f"Parsing all of dev (BLLIP, {APART}: 80 tokens/s)", f"{speed:,.0f} tokens/s")]


def ranks(scratch: Path) -> list[Row]:
    prepared(scratch)
    (scratch / "large.eng").write_text((scratch / "dev.eng").read_text() * 20)
    rows = []
    for name, text in (("dev", "dev.eng"), ("dev 20 times over", "large.eng")):
        one, two = (parse(scratch, text, ranks=count).seconds for count in (1, 2))
        figures = f"{one / two:.2f}x ({one:.1f} s, {two:.1f} s)"
        rows.append((f"Parsing {name} on 2 ranks against 1", figures))
    return rows


def long_sentence(scratch: Path) -> list[Row]:
    prepared(scratch)
    words = (scratch / "dev.eng").read_text().split()[:1200]
    (scratch / "long.eng").write_text(f"It works .\n{' '.join(words)}\nIt works .\n")
    cost = parse(scratch, "long.eng")
    return [("A sentence of 1,200 tokens", f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB")]


def language_model(scratch: Path) -> list[Row]:
    prepared(scratch)
    cost = train_on_gum(scratch / "lm", "mode=lm")
    # The first 1,000 trees of dev tune the grammar's weights, so they would flatter it.
    sentences = (scratch / "dev.eng").read_text().splitlines()[1000:]
    logs = aiparse_hpc.load(scratch / "lm").predict(sentences)
    events = sum(len(sentence.split()) + 1 for sentence in sentences)
    grammar, trigram, mixture = (
        2 ** (-sum(row[name] for row in logs) / events)
        for name in ("grammar", "trigram", "mixture")
    )
    figures = f"{grammar:.1f}, {trigram:.1f}, {mixture:.1f} ({1 - mixture / trigram:.0%} lower)"
    return [
        (f"Training the language model (BLLIP, {APART}: 16.6 s)", f"{cost.seconds:.1f} s"),
        (
            "Perplexity on dev after its first 1,000: grammar, trigram, mixture "
            f"(BLLIP, {APART}: 9% lower)",
            figures,
        ),
    ]


if __name__ == "__main__":
    main(
        training=training,
        accuracy=accuracy,
        fine_tuning=fine_tuning,
        parsing=parsing,
        ranks=ranks,
        long=long_sentence,
        lm=language_model,
    )
