from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("folder", type=options.PATH, metavar="DIR")
def command(folder: Path) -> None:
    """Write the synthetic sample, run files, job scripts and notebooks.

    Files that already exist in DIR are left as they are.
    """
    from aiparse_hpc.sample.starter import write_starter

    written, kept = write_starter(folder)
    click.echo(
        f"wrote {written} files to {folder}" + (f", and kept {kept} existing" if kept else "")
    )
    click.echo(f"run 18 reads {folder / 'data' / 'tb3-pos-wsj.eng'}, and its tags from the .pos")
    click.echo(f"try: aiparse-train {folder / 'jobs' / 'demo.yaml'}")
