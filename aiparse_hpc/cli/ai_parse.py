"""The command line of the original ai-parse, as a run of the kernel perceptron."""

import os
import re
from pathlib import Path
from typing import Any

import click

from aiparse_hpc.cli import options
from aiparse_hpc.parallel.launcher import cores, may_have_peers

# The setting behind each flag that shapes the model.
_KEYS = {
    "epattern": "pattern",
    "edimension": "vectors.dimensions",
    "etransform": "transform",
    "kernel": "kernel.type",
    "bias": "kernel.bias",
    "degree": "kernel.degree",
    "gamma": "kernel.gamma",
    "maxnumit": "epochs",
    "maxrec": "data.limit",
    "budget_type": "budget.type",
    "budget_size": "budget.size",
}
_RANGE = re.compile(r"([0-9]{1,4})\s*-\s*([0-9]{1,4})")


def _choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


def _sections(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    """A run file's ranges include their end; the original's do not."""

    def inclusive(match: re.Match[str]) -> str:
        if int(match[1]) >= int(match[2]):
            raise click.BadParameter(f"{match[0]} is empty, since a range excludes its end")
        return f"{match[1]}-{int(match[2]) - 1}"

    return text and _RANGE.sub(inclusive, text)


@click.command(no_args_is_help=True)
@click.option("-o", "--modelname", required=True, metavar="NAME", help="The model is NAME.model.")
@click.option("-p", "--path", required=True, type=options.PATH, help="The folder of sections.")
@click.option("-s", "--stage", type=_choice("optimize", "train", "parse"), default="optimize")
@click.option(
    "-t",
    "--training",
    callback=_sections,
    metavar="SECTIONS",
    help="To train on, or to parse: 2-22 (the default; 22 is excluded), 0,23,24 or 22.",
)
@click.option("-d", "--development", callback=_sections, metavar="SECTIONS", help="By default 22.")
@click.option("-e", "--epattern", metavar="PATTERN", help="Such as p0v_c0v_tl.")
@click.option("-l", "--edimension", type=int, help="The length of the word vectors.")
@click.option("-x", "--etransform", type=_choice("LINEAR", "QUADRATIC", "CUBIC"))
@click.option("-k", "--kernel", type=_choice("LINEAR", "POLYNOMIAL", "RBF", "GAUSSIAN"))
@click.option("-a", "--bias", type=float, help="Of the polynomial kernel; by default 1.")
@click.option("-b", "--degree", type=int, help="Of the polynomial kernel; by default 4.")
@click.option("-z", "--lambda", "gamma", type=float, help="Of the RBF kernel; by default 0.025.")
@click.option("-n", "--maxnumit", type=int, help="The most passes; by default 50.")
@click.option("-m", "--maxrec", type=int, help="Train on the first so many sentences.")
@click.option("-u", "--budget_type", type=_choice("NONE", "RANDOM", "RANDOMIZED", "LEAST-USEFUL"))
@click.option("-g", "--budget_size", type=int, help="By default 50000.")
@click.option(
    "-c", "--concurrency", type=click.IntRange(1), help="Cores to use; by default 90% of them."
)
@click.option(
    "-v",
    "--verbosity",
    type=click.IntRange(0),
    default=0,
    help="1 writes the hypothesis vectors of each pass to NAME.<time>.sv.",
)
@click.option(
    "--overwrite", is_flag=True, help="Discard an interrupted run, rather than resume it."
)
@options.encoding
def command(
    modelname: str,
    path: Path,
    stage: str,
    training: str | None,
    development: str | None,
    concurrency: int | None,
    verbosity: int,
    overwrite: bool,
    encoding: str,
    **flags: Any,
) -> None:
    """Train or apply the kernel-perceptron parser, with the flags of the original ai-parse.

    `optimize` keeps the pass that is best on the development sections, `train` the last of -n
    passes. `parse` writes NAME.gold.conll and NAME.model.conll. -x and -k are LINEAR by default.
    """
    os.environ["NUMBA_NUM_THREADS"] = str(_threads(concurrency))
    given = {_KEYS[flag]: value for flag, value in flags.items() if value is not None}
    if given.get("budget.type") == "RANDOMIZED":
        given["budget.type"] = "RANDOM"
    if stage != "parse" and "pattern" not in given:
        raise click.UsageError("training needs an embedding pattern, such as -e p0v_c0v_tl")

    from aiparse_hpc.cli import ai_parse_stages as stages

    sections = stages.choose_sections(path, training)
    if stage == "parse":
        stages.parse(modelname, path, sections, encoding, given)
        return
    # The original trains on every sentence.
    data = {"train": path, "sections": sections, "encoding": encoding, "calibrate": False}
    if stage == "optimize":
        data["dev_sections"] = development or "22"
    stages.train(modelname, data, given, verbosity > 0, overwrite)


def _threads(wanted: int | None) -> int:
    default = 1 if may_have_peers() else round(0.9 * len(cores()))
    return min(wanted or default, len(cores()))
