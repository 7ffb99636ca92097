from pathlib import Path

import click

from aiparse_hpc.cli import options
from aiparse_hpc.corpus.formats.names import check_kept


@click.command(no_args_is_help=True)
@click.argument("model", type=options.PATH)
@click.argument("source", type=options.PATH, metavar="INPUT")
@click.argument("overrides", nargs=-1, metavar="[KEY.PATH=VALUE]...")
@options.output
@options.encoding
@options.given_format
@click.option(
    "--keep",
    type=check_kept,
    metavar="COLUMNS",
    help="Copy these from the input, such as lemma,feats or `all`, where they would be blanked. "
    "With `head`, or `head,deprel`, a parser keeps the given arcs and completes each tree.",
)
def command(
    model: Path,
    source: Path,
    overrides: tuple[str, ...],
    output: Path,
    encoding: str,
    given: str | None,
    keep: tuple[str, ...] | None,
) -> None:
    """Tag or parse a file with a trained model.

    MODEL is a run folder or its model.h5. INPUT is a file, a glob or a folder; `-` is standard
    input. It has a token a line, or is plain text. A model that was trained with tokens=predicted
    takes plain text as raw, unless segmenter.input=sentences or segmenter.input=tokens is given.
    Any other needs a sentence a line, and spaces between tokens. A parser blanks what it does not
    predict of HEAD, DEPREL and DEPS, and a tagger of LEMMA, UPOS, XPOS and FEATS.
    The constituency parser also reads brackets, and writes a tree a line.
    Start it with `mpirun -np N` to use N cores.
    """
    from aiparse_hpc.parallel.current import current_world
    from aiparse_hpc.training.model import StoredModel

    world = current_world()
    with world.ending_together():
        loaded = world.on_root(lambda: StoredModel(model, overrides))
        tally = loaded.predict_file(source, output, encoding, given, keep or (), world)
        for what, count in tally.items():
            options.say(f"{what}: {round(count, 2):,}")
