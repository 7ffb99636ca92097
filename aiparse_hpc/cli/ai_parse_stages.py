"""What the stages of `ai-parse` do, and the files that the original writes."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

import click
import numpy as np

from aiparse_hpc.api import Model, load
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.paths import find_files, parse_sections
from aiparse_hpc.corpus.reading import Reading, read_blocks
from aiparse_hpc.errors import InputError, refuse
from aiparse_hpc.files import output_stream
from aiparse_hpc.parallel.current import current_world
from aiparse_hpc.report.evaluation import evaluate
from aiparse_hpc.training.checkpoint import read_header
from aiparse_hpc.training.folder import MODEL, SNAPSHOTS, read_metrics
from aiparse_hpc.training.history import format_scores
from aiparse_hpc.training.prediction import annotate_block
from aiparse_hpc.training.run import execute
from aiparse_hpc.training.runfile import flatten, load_settings
from aiparse_hpc.training.stopping import Stopper

ORIGINAL = {
    "model": "kernel-perceptron",
    "kernel": {"type": "linear"},
    "vectors": {"normalise": False, "tags": []},
    "scales": {"context": 1, "length": 1},
    "margin": 0,
    "decoder": "eisner",
    "shuffle": False,
    "labels": False,
    "epochs": 50,
}
_DEFAULT_SECTIONS = range(2, 22)
_ROWS_AT_ONCE = 4096


def choose_sections(folder: Path, text: str | None) -> list[int]:
    """Those named, or those of the default range that the folder has."""
    if not folder.is_dir():
        raise InputError(f"-p: {folder} is not a folder")
    if text is None:
        present = {int(path.name) for path in folder.iterdir() if path.name.isdecimal()}
        return sorted(present.intersection(_DEFAULT_SECTIONS)) or list(_DEFAULT_SECTIONS)
    try:
        return parse_sections(text)
    except ValueError as error:
        raise InputError(f"-t: {error}") from None


def train(
    name: str, data: dict[str, Any], given: dict[str, Any], dump: bool, overwrite: bool
) -> None:
    """The run folder is NAME.run. A finished one is replaced, and an interrupted one resumed."""
    world, folder, stopper = current_world(), Path(f"{name}.run"), Stopper()
    stopper.listen()
    run = ORIGINAL | {"data": data, "output": folder, "checkpoint": {"snapshots": dump}}
    world.on_root(lambda: _refuse_stranger(Path(f"{name}.model")))
    ended = world.on_root(lambda: read_metrics(folder).get("status") == "finished")
    execute(run, given, overwrite or ended, stopper)
    world.on_root(lambda: _write_results(name, folder))


def _refuse_stranger(path: Path) -> None:
    if path.is_file() and read_header(path) is None:
        raise InputError(f"{path} is no model of aiparse_hpc; move it away, or choose another name")


def _write_results(name: str, folder: Path) -> None:
    with (folder / MODEL).open("rb") as model, output_stream(Path(f"{name}.model"), []) as copy:
        shutil.copyfileobj(model, copy)
    for snapshot in sorted((folder / SNAPSHOTS).glob("*.h5"), key=lambda p: (len(p.name), p.name)):
        seconds = int(snapshot.stat().st_mtime)
        while (path := Path(f"{name}.{seconds}.sv")).exists():
            seconds += 1
        _dump_hypotheses(load(snapshot), path)
    click.echo(f"wrote {name}.model")


def _dump_hypotheses(snapshot: Model, path: Path) -> None:
    """A line for each: its raw weight, then its entries."""
    if "arcs" not in snapshot.state:
        return
    from aiparse_hpc.models.kernel_perceptron.predictor import KernelParser

    parser = snapshot.predictor
    assert isinstance(parser, KernelParser)
    arcs, raw = snapshot.state["arcs"], snapshot.state["raw"]
    with output_stream(path, []) as stream:
        for start in range(0, len(arcs), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            vectors = parser.hypothesis_vectors(arcs[some])
            np.savetxt(stream, np.column_stack([raw[some], vectors]), "%.7g", "\t")


def parse(
    name: str, folder: Path, sections: list[int], encoding: str, given: dict[str, Any]
) -> None:
    current_world().on_root(lambda: _parse(name, folder, sections, encoding, given))


def _parse(
    name: str, folder: Path, sections: list[int], encoding: str, given: dict[str, Any]
) -> None:
    model, files = load(f"{name}.model"), find_files([folder], sections)
    _check_flags(model, given)
    click.echo(f"parsing sections {', '.join(f'{number:02}' for number in sections)} of {folder}")
    gold, parsed = Path(f"{name}.gold.conll"), Path(f"{name}.model.conll")
    with output_stream(gold, files) as truth, output_stream(parsed, files) as output:
        for block in (b for file in files for b in read_blocks(file, Reading(encoding))):
            output.write(write(annotate_block(model.pipeline, block).without(["vector"])))
            truth.write(write(block.parse([], whole=True).corpus.without(["vector"])))
    click.echo(f"wrote {gold} and {parsed}")
    with contextlib.suppress(InputError):  # Text without gold trees has no scores.
        scores = evaluate(gold, parsed)
        click.echo(format_scores({k: v for k, v in scores.items() if not k.startswith("las")}))


def _check_flags(model: Model, given: dict[str, Any]) -> None:
    """The model knows its own flags. Any that are repeated must agree."""
    if model.settings["model"] != ORIGINAL["model"]:
        raise InputError(f"{model.path} is no kernel perceptron; use `aiparse predict`")
    stored = flatten(model.settings) | {"vectors.dimensions": int(model["dimensions"])}
    asked = flatten(load_settings(model.settings, given).model_dump(mode="json"))
    shaping = [
        key for key in given if key.startswith(("pattern", "transform", "kernel", "vectors"))
    ]
    refuse(
        [
            f"{model.path} was trained with {key} {stored[key]}, not {asked[key]}"
            for key in shaping
            if asked[key] != stored[key] and {asked[key], stored[key]} != {"rbf", "gaussian"}
        ]
    )
