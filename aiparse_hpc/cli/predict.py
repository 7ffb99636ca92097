from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("model", type=options.PATH)
@click.argument("source", type=options.PATH, metavar="INPUT")
@click.argument("overrides", nargs=-1, metavar="[KEY.PATH=VALUE]...")
@options.output
@options.encoding
def command(
    model: Path, source: Path, overrides: tuple[str, ...], output: Path, encoding: str
) -> None:
    """Tag or parse a file with a trained model.

    MODEL is a run folder or its model.h5. INPUT is CoNLL, or text with a sentence a line and
    spaces between tokens; `-` is standard input. The output has the input's format, in UTF-8.
    The constituency parser also reads `<s> ... </s>` text and brackets, and writes a tree a line.
    Start it with `mpirun -np N` to use N cores.
    """
    from aiparse_hpc.parallel.world import current_world
    from aiparse_hpc.training.model import load
    from aiparse_hpc.training.prediction import predict_file

    world = current_world()
    with world.ending_together():
        loaded = world.on_root(lambda: load(model, overrides))
        for what, count in predict_file(world, loaded, source, output, encoding).items():
            options.say(f"{what}: {round(count, 2):,}")
