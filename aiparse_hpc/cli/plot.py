import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aiparse_hpc.cli import options, printing
from aiparse_hpc.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps")
_MAKER = "aiparse_hpc"


@click.command(no_args_is_help=True)
@click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="RUN...")
@click.option("-k", "--kind", "kinds", multiple=True, metavar="KIND", help="By default, all.")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    help="A folder, or a .png, .pdf or .svg file for one plot. By default RUN/plots, or plots.",
)
@click.option("--input", "source", type=options.PATH, help="Draw this file, not the run's data.")
@click.option("--sentence", type=options.COUNT, default=1, metavar="N", help="Its Nth sentence.")
@click.option("--top", type=options.COUNT, default=3, metavar="N", help="Words in a class's label.")
@printing.scores
@options.encoding
@options.given_format
def command(
    paths: tuple[Path, ...],
    kinds: tuple[str, ...],
    output: Path | None,
    given: str | None,
    **choices: Any,
) -> None:
    """Draw a run, finished or still running, or compare several.

    \b
    The kinds:
      any run              curves
      tag inducers         restarts, confusion, transitions
      dependency parsers   arcs, tree
      charniak             tree
      several runs         curves, scores, learning
      a .conllu file       tree
    """
    from aiparse_hpc.interfaces.plots.drawing import require_matplotlib
    from aiparse_hpc.interfaces.report import View
    from aiparse_hpc.report.plots import draw, draw_given_tree, is_treebank, kinds_for
    from aiparse_hpc.report.runs import open_runs

    require_matplotlib()
    view, kinds = View(**choices, format=given), tuple(kind.lower() for kind in kinds)
    output = output or (paths[0] if len(paths) == 1 and paths[0].is_dir() else Path()) / "plots"
    to_file = str(output) == "-" or (bool(output.suffix) and not output.is_dir())
    if to_file and (output.suffix.lower() not in _FORMATS or len(kinds) > 1):
        raise InputError(f"{output}: name a folder or, for one kind, a {', '.join(_FORMATS)} file")
    inputs = [*paths, *filter(None, [view.source])]
    if len(inputs) == 1 and is_treebank(paths[0]):
        if {*kinds} - {"tree"}:
            raise InputError(f"{paths[0]} is a treebank, whose one plot is `tree`; or name a run")
        figure = draw_given_tree(replace(view, source=paths[0]))
        click.echo(
            save(figure, output if to_file else refuse_stranger(output / "tree.png"), inputs)
        )
        return
    runs = open_runs(paths)
    available = list(kinds_for(runs, view))
    for kind in kinds or available[: 1 if to_file else None]:
        try:
            figure = draw(runs, kind, view)
        except InputError as error:
            if kinds or kind == available[0]:
                raise
            options.say(f"no {kind}: {error}")
        else:
            path = output if to_file else refuse_stranger(output / f"{kind}.png")
            click.echo(save(figure, path, inputs))
    if to_file and not kinds and available[1:]:
        options.say(f"these are the curves; --kind also takes {', '.join(available[1:])}")


def refuse_stranger(path: Path) -> Path:
    from aiparse_hpc.files import opening_bytes

    if path.is_file() and _MAKER.encode() not in opening_bytes(path):
        raise InputError(f"{path} is not one of these plots; move it away, or choose another -o")
    return path


def save(figure: "Figure", path: Path, inputs: list[Path]) -> Path:
    from aiparse_hpc.files import make_folder, output_stream

    make_folder(path.parent)
    with output_stream(path, inputs) as stream, warnings.catch_warnings(record=True) as caught:
        kind = path.suffix[1:].lower()
        marked: Any = {"metadata": {"Software": _MAKER}} if kind == "png" else {}
        figure.savefig(stream, format=kind, dpi=150, **marked)
    if any("Glyph" in str(warning.message) for warning in caught):
        options.say("some letters are in no installed font; install Noto Sans for them")
    return path
