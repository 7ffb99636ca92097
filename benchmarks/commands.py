"""Every command and its Python call, on a small and a large input, with cold and warm kernels.

Nothing was tuned on these inputs: 100 sentences and all of the Chinese GSD treebank, and the
Kinyarwanda text. Brackets come from GUM, the only such treebank at hand, and the pipeline learns
from Turkish, since this release of GSD lacks the running text.
"""

import functools
import gzip
import os
import shutil
from pathlib import Path

from harness import JOBS, data, main, measure, timed
from treebanks import ENGLISH, split, tokens_in, unpacked

import aiparse_hpc
from aiparse_hpc import report
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.training.table import MODELS

SIZES = ("small", "large")
SMALL = 100
# Each model's training file, what it labels, and a short schedule.
RUNS = dict.fromkeys(MODELS, ("trees.conllu", "trees.conllu", "epochs=1")) | {
    "hmm": ("text.eng", "text.eng", "hmm.restarts=1"),
    "latent-crf": ("text.eng", "text.eng", "crf.iterations=2"),
    "feature-hmm": ("text.eng", "text.eng", "feature_hmm.iterations=2"),
    "pyp-hmm": ("text.eng", "text.eng", "pyp.iterations=2"),
    "clusters": ("text.eng", "text.eng", "seed=1"),
    "tagger": ("trees.conllu", "trees.conllu", "tagger.epochs=1"),
    "charniak": ("trees.mrg", "words.eng", "seed=1"),
    "spans": ("trees.mrg", "words.eng", "epochs=1"),
    "pipeline": ("spaced.conllu", "prose.txt", "epochs=1 tagger.epochs=1 segmenter.epochs=1"),
    "word-classes": ("text.eng", "text.eng", "classes=200"),
}
TOOLS = {
    "check": "check trees.conllu",
    "eval": "eval trees.conllu trees.conllu",
    "eval, two outputs": "eval trees.conllu parsed.conllu trees.conllu",
    "eval --by": "eval trees.conllu parsed.conllu --by relation,distance,length,tag",
    "train, init": "train init=sparse-perceptron data.train=trees.conllu output=on --overwrite",
    "predict --keep": "predict sparse-perceptron trees.conllu --keep head -o out",
    "predict, confidence": "predict sparse-perceptron trees.conllu confidence=true -o out",
    "predict, 10 best": "predict sparse-perceptron trees.conllu nbest=10 -o out",
    "uncertain": "uncertain parsed.conllu",
    "eval, brackets": "eval trees.mrg trees.mrg",
    "convert": "convert trees.mrg -o out.conllu",
    "embed": "embed trees.conllu -o vectors",
    "enrich": "enrich vectors trees.conllu out.conllu",
    "encode": "encode trees.conllu -e hexatags -o labels",
    "decode": "decode labels -o out.conllu",
    "inspect": "inspect sparse-perceptron",
    "plot": "plot sparse-perceptron -o out.png",
    "sweep": "sweep model=clusters data.train=text.eng --seeds 2 --jobs 1 --overwrite",
    "sweep --folds": "sweep model=sparse-perceptron data.train=trees.conllu epochs=1 --folds 2"
    " --jobs 1 -o folds --overwrite",
    "submit": "submit model=hmm data.train=text.eng --scheduler slurm --ranks 32 --dry-run",
    "init": "init starter",
    "doctor": "doctor --no-compile",
}
CALLS = {
    "eval": lambda: report.evaluate("trees.conllu", "trees.conllu"),
    "eval, brackets": lambda: report.evaluate("trees.mrg", "trees.mrg"),
    "inspect": lambda: report.inspect("sparse-perceptron"),
    "plot": lambda: report.plot("sparse-perceptron").savefig("out.png"),
}


@functools.cache
def inputs(scratch, size):
    folder = scratch / size
    folder.mkdir()
    for name, source, end in (
        ("trees.conllu", "ud/zh_gsd_v1/train.conllu.gz", b"\n\n"),
        ("spaced.conllu", "ud/tr_imst/train.conllu.gz", b"\n\n"),
        ("text.eng", "kinyarwanda/raw.txt.gz", b"\n"),
        ("trees.mrg", "brackets/gum/train.mrg.gz", b"\n"),
    ):
        sentences = gzip.decompress(data(source).read_bytes()).strip().split(end)
        (folder / name).write_bytes(
            end.join([*sentences[: SMALL if size == "small" else None], b""])
        )
    measure("aiparse", "convert", folder / "trees.mrg", "-o", folder / "words.eng")
    (folder / "prose.txt").write_text(aiparse_hpc.read(folder / "spaced.conllu").text)
    return folder


def compare(scratch, name, words, call=None):
    """Seconds: the command with no kernel compiled, then warm, then the call in this process."""
    cells = []
    for size in SIZES:
        os.chdir(inputs(scratch, size))
        if size == "small":
            shutil.rmtree(scratch / "cache", ignore_errors=True)
            cold = measure("env", f"NUMBA_CACHE_DIR={scratch / 'cache'}", "aiparse", *words)
            cells.append(f"cold {cold.seconds:.1f}")
            measure("aiparse", *words)
            if call:
                call()
        cells.append(f"{size} {measure('aiparse', *words).seconds:.2f}")
        if call:
            cells[-1] += f" ({timed(call):.2f})"
    return name, ", ".join(cells)


def training(model):
    source, _, schedule = RUNS[model]
    overrides = [f"data.train={source}", *schedule.split(), f"output={model}"]
    if model in MODELS:
        return None, [f"model={model}", *overrides]
    return JOBS / f"{model}.yaml", overrides


def training_command(model):
    run_file, overrides = training(model)
    return ["train", *filter(None, [run_file]), *overrides, "--overwrite"]


def train_and_predict(model, scratch):
    learn = functools.partial(aiparse_hpc.train, *training(model), overwrite=True, quiet=True)
    yield compare(scratch, f"`train`, {model}", training_command(model), learn)
    text = RUNS[model][1]
    yield compare(
        scratch,
        f"`predict`, {model}",
        ["predict", model, text, "-o", "out"],
        lambda: aiparse_hpc.load(model).predict_file(text, "out"),
    )


def trained(scratch, model, size="large"):
    os.chdir(inputs(scratch, size))
    if not Path(model).exists():
        measure("aiparse", *training_command(model))
    return model


def tools(scratch):
    for size in SIZES:
        parser = trained(scratch, "sparse-perceptron", size)
        measure(
            "aiparse", "predict", parser, "trees.conllu", "confidence=true", "-o", "parsed.conllu"
        )
    for name, words in TOOLS.items():
        yield compare(scratch, f"`{name}`", words.split(), CALLS.get(name))


def one_sentence(scratch):
    for model, (_, text, _) in RUNS.items():
        trained(scratch, model)
        end = {"trees.conllu": "\n\n", "prose.txt": ". "}.get(text, "\n")
        Path("one").write_text(Path(text).read_text().split(end)[0] + end)
        seconds = min(measure("aiparse", "predict", model, "one").seconds for _ in range(3))
        yield f"`predict` on one sentence, {model}", f"{seconds:.2f} s"


def long_sentence(scratch):
    """Sentences are joined into one of 1,200 tokens, which stands between two short ones."""
    for model in MODELS:
        trained(scratch, model)
        text = RUNS[model][1]
        corpus = read_source([Path(text)]).corpus
        rows = [line.split("\t")[1:6] for line in Path(text).read_text().splitlines() if line]
        lines = [" ".join(corpus["form"].tokens()[:size]) for size in (10, 1200, 5)]
        if text.endswith("conllu"):
            lines = [
                "".join(
                    "\t".join([str(n), *row, *"____"]) + "\n"
                    for n, row in enumerate(rows[:size], 1)
                )
                for size in (10, 1200, 5)
            ]
        Path("long").write_text("\n".join([*lines, ""]))
        cost = measure("aiparse", "predict", model, "long", "-o", "out")
        measure("aiparse", "check", "out")
        yield (
            f"A sentence of 1,200 tokens, {model}",
            f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB",
        )


def reading(scratch):
    columns = ["form", "lemma", "upos", "xpos", "feats", "head", "deprel"]
    for treebank in (ENGLISH, "zh_gsd_v1", "ug_udt"):
        path = unpacked(scratch, treebank, "train")
        seconds = min(timed(functools.partial(read_source, [path], columns)) for _ in range(3))
        yield f"Reading seven columns of {treebank}", f"{tokens_in(path) / seconds:,.0f} tokens/s"


def ten_million(scratch):
    parser, hmm = scratch / "parser", ("hmm.restarts=1", "hmm.iterations=20", "hmm.tolerance=0")
    measure(
        "aiparse-train",
        "model=sparse-perceptron",
        f"data.train={split(ENGLISH, 'train')}",
        f"output={parser}",
    )
    for copies in (5, 50):
        path = unpacked(scratch, ENGLISH, "train", copies)
        for name, words in {
            "`check`": ["check", path],
            "20 HMM iterations": [
                "train",
                "model=hmm",
                f"data.train={path}",
                *hmm,
                f"output={path}.run",
            ],
            "Sparse parsing": ["predict", parser, path, "-o", os.devnull],
        }.items():
            cost = measure("aiparse", *words)
            figures = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
            yield f"{name}, {copies / 5:.0f} million tokens", figures


def flat_memory(scratch):
    """Copies of EWT dev, as a treebank and as text."""
    os.chdir(scratch)
    corpus = read_source([split(ENGLISH, "dev")], ["form", "xpos"]).corpus
    commands = (
        *("check trees", "eval trees trees", "encode trees -o labels", "decode labels -o out"),
        *("check form", "eval xpos xpos"),
    )
    costs = {command: [] for command in commands}
    # The first round only compiles the kernels.
    for copies in (1, 12, 120):
        unpacked(scratch, ENGLISH, "dev", copies).replace("trees")
        for column in ("form", "xpos"):
            Path(column).write_bytes(write(corpus, column) * copies)
        for command in commands if copies > 1 else commands[2:4]:
            cost = measure("aiparse", *command.split())
            costs[command].append(f"{cost.cpu_seconds:.1f} CPU s, {cost.megabytes:.0f} MB")
    for command, figures in costs.items():
        yield f"`{command}`, 0.3 and 3 million tokens", "; ".join(figures[-2:])


def demo(scratch):
    os.chdir(scratch)
    commands = "aiparse init . && mpirun -np 2 aiparse-train jobs/demo.yaml --overwrite"
    cost = measure("env", f"NUMBA_CACHE_DIR={scratch / 'empty'}", "sh", "-c", commands)
    yield "The commands of `make demo`, with no kernel compiled", f"{cost.seconds:.1f} s"


if __name__ == "__main__":
    parts = (reading, demo, tools, one_sentence, long_sentence, ten_million, flat_memory)
    models = {model: functools.partial(train_and_predict, model) for model in RUNS}
    main(**models, **{part.__name__: part for part in parts})
