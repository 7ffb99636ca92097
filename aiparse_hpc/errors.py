"""The ways a command can end other than well. Each is one message and an exit status."""

import contextlib
import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


class AiparseError(Exception):
    """A failure that a message explains fully, so it is shown without a traceback."""

    exit_status = 1
    # Set once every rank raises this error, which lets them all leave without an abort.
    on_all_ranks = False


class InputError(AiparseError):
    """Bad input or settings. `problems` has them all, though the message may list only some."""

    exit_status = 2

    def __init__(self, *problems: str, shown: int | None = 20) -> None:
        super().__init__(*problems)
        self.problems, self._shown = list(problems), shown

    def __str__(self) -> str:
        count, listed = len(self.problems), self.problems[: self._shown]
        if count > len(listed):
            listed.append(
                f"and {count - len(listed):,} more; `aiparse check` lists all of a corpus"
            )
        return "\n  ".join([f"{count:,} problems:"] * (count > 1) + listed)


class SentenceError(InputError):
    """A fault in one sentence of a corpus. Whoever knows its file and line adds them."""

    def __init__(self, message: str, sentence: int = 0) -> None:
        super().__init__(message)
        self.sentence = sentence


class Stopped(AiparseError):
    """Training stopped with a checkpoint. The same call continues it."""

    exit_status = 75
    on_all_ranks = True


def refuse(problems: Sequence[str]) -> None:
    """Raise one InputError that lists the problems, if there are any."""
    if problems:
        raise InputError(*dict.fromkeys(problems))


def attempt_all(*tasks: Callable[[], T]) -> list[T]:
    """Run every task, even after one has failed, so that one InputError can list all faults."""
    results, problems = [], []
    for task in tasks:
        try:
            results.append(task())
        except InputError as error:
            problems += error.problems
    refuse(problems)
    return results


@contextlib.contextmanager
def explaining_system_errors() -> Iterator[None]:
    """What the system refuses is no bug, so it needs no traceback."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, and the command ends quietly.
    except OSError as error:
        if not error.filename:
            raise AiparseError(error.strerror or str(error)) from None
        raise InputError(f"{error.filename}: {error.strerror}") from None
    except MemoryError:
        raise AiparseError("out of memory; use less data, a smaller model or more memory") from None


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name that a misspelt one most resembles."""
    return difflib.get_close_matches(name, list(valid), n=1, cutoff=0)[0]
