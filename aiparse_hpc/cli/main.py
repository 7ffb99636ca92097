"""The entry points, and how errors become messages and exit statuses."""

import gc
import os
import signal
import sys
import time
from importlib import import_module
from typing import NoReturn

import click

from aiparse_hpc import __version__
from aiparse_hpc.errors import AiparseError, Stopped, explaining_system_errors
from aiparse_hpc.parallel.launcher import default_to_one_thread, is_first_copy

COMMANDS = (
    *("init", "check", "train", "predict", "uncertain", "eval", "inspect", "plot"),
    *("doctor", "submit", "sweep", "status", "cancel"),
    *("fetch", "convert", "embed", "enrich", "encode", "decode"),
)
_SECONDS_TO_SPEAK = 3
_RECYCLED_BYTES = 1 << 23


def _command(name: str) -> click.Command:
    return import_module(f"aiparse_hpc.cli.{name}").command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Commands)
@click.version_option(__version__)
def _aiparse() -> None:
    """Train, apply and inspect parsers and tag inducers."""


def _start_quickly() -> None:
    """Spare a short command some costs that only a long program repays."""
    # Imports and readers make millions of objects that stay; collecting early only costs time.
    gc.set_threshold(1_000_000)
    # glibc hands arrays back to the system, and faults them in anew, until it has freed a larger.
    bytes(_RECYCLED_BYTES)
    # Pydantic would search every installed package for plug-ins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def _run(command: click.Command, name: str) -> NoReturn:
    default_to_one_thread()
    _start_quickly()
    status, speaks, together = 0, is_first_copy(), False
    try:
        with explaining_system_errors():
            status = command.main(
                prog_name=name, standalone_mode=False, help_option_names=["-h", "--help"]
            )
    except click.ClickException as error:
        status = error.exit_code
        if speaks:
            error.show()
    except AiparseError as error:
        status, together = error.exit_status, error.on_all_ranks
        if speaks:
            print(error if isinstance(error, Stopped) else f"error: {error}", file=sys.stderr)
    except click.Abort:
        status = 128 + signal.SIGINT
    if status and not speaks and not together:
        # Open MPI ends all copies when one fails, and no MPI_Finalize holds this one back.
        time.sleep(_SECONDS_TO_SPEAK)
    gc.freeze()  # Spares the interpreter a last collection on its way out.
    sys.exit(status if isinstance(status, int) else os.EX_OK)


def aiparse() -> NoReturn:
    _run(_aiparse, "aiparse")


def aiparse_train() -> NoReturn:
    _run(_command("train"), "aiparse-train")


def ai_parse() -> NoReturn:
    _run(_command("ai_parse"), "ai-parse")
