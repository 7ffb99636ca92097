import click

from aiparse_hpc.cli.options import split_run


@click.command(no_args_is_help=True)
@click.argument("arguments", nargs=-1, metavar="[RUN.yaml] [KEY.PATH=VALUE]...")
@click.option(
    "--overwrite", is_flag=True, help="Discard the run folder's results and start afresh."
)
def command(arguments: tuple[str, ...], overwrite: bool) -> None:
    """Train a model, or resume its training.

    Start it with `mpirun -np N` to use N cores; the model is the same for any N. Every setting
    can be given as KEY.PATH=VALUE, and `null` clears one.

    \b
      aiparse-train jobs/run18.yaml data.train=text.eng data.gold=null
      aiparse-train model=hmm data.train=train.conllu data.tags=xpos

    The exit status is 0 when done, 2 for bad input or settings, and 75 when stopped with a
    checkpoint: the same command then continues.
    """
    from aiparse_hpc.training.stopping import Stopper

    # Listen before the slow imports, so that an early signal is not fatal.
    stopper = Stopper()
    stopper.listen()

    from aiparse_hpc.training.run import execute

    execute(*split_run(arguments), overwrite, stopper)
