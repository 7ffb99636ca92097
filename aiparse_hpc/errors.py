"""The ways a command can end other than well. Each is one message and an exit status."""

import difflib
from collections.abc import Iterable, Sequence


class AiparseError(Exception):
    """A failure that a message explains fully, so it is shown without a traceback."""

    exit_status = 1
    # Set once every rank raises this error, which lets them all leave without an abort.
    on_all_ranks = False


class InputError(AiparseError):
    """Bad input or settings."""

    exit_status = 2


class SentenceError(InputError):
    """A fault in one sentence of a corpus. Whoever knows its file and line adds them."""

    def __init__(self, message: str, sentence: int = 0) -> None:
        super().__init__(message)
        self.sentence = sentence


class Stopped(AiparseError):
    """Training stopped with a checkpoint. The same call continues it."""

    exit_status = 75
    on_all_ranks = True


def listing(problems: Sequence[str], shown: int = 20) -> InputError:
    if len(problems) == 1:
        return InputError(problems[0])
    rest = [f"and {len(problems) - shown:,} more"] if len(problems) > shown else []
    return InputError("\n  ".join([f"{len(problems):,} problems:", *problems[:shown], *rest]))


def refuse(problems: Sequence[str]) -> None:
    """Raise one InputError that lists the problems, if there are any."""
    if problems:
        raise listing(problems)


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name that a misspelt one most resembles."""
    return difflib.get_close_matches(name, list(valid), n=1, cutoff=0)[0]
