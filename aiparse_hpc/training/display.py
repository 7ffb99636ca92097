"""What a run shows: plain lines in logs, and a progress bar on a terminal."""

import contextlib
import logging
import shutil
import time
from pathlib import Path
from typing import Any, TextIO

from aiparse_hpc.parallel.launcher import reaches_terminal
from aiparse_hpc.training.history import FIXED_COLUMNS, format_scores

_package_log = logging.getLogger("aiparse_hpc")
# An epoch may take an hour, and a job whose log is silent for that long looks hung.
_SILENT_SECONDS = 120.0


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


class Display(logging.Handler):
    """Takes the package's log while it is open. An inactive one, on another rank, drops it."""

    def __init__(self, active: bool, quiet: bool) -> None:
        super().__init__()
        self._active, self._console = active, active and not quiet
        self._wants_bar = self._console and reaches_terminal(2)
        self._bar_replaces_steps = self._wants_bar and reaches_terminal(1)
        self._bar: Any = None
        self._file: TextIO | None = None
        self._unwritten: list[str] = []
        self._stage, self._began, self._began_at = "", 0.0, 0.0
        self._last_said = time.monotonic()

    def __enter__(self) -> "Display":
        self._outer = (_package_log.level, _package_log.propagate)
        _package_log.setLevel(logging.INFO)
        _package_log.propagate = False
        _package_log.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.end_stage()
        _package_log.removeHandler(self)
        _package_log.setLevel(self._outer[0])
        _package_log.propagate = self._outer[1]
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()

    def write_to(self, path: Path) -> None:
        """Also append to a file, starting with what was said before there was one."""
        with contextlib.suppress(OSError):
            self._file = path.open("a", encoding="utf-8", errors="backslashreplace")

    def emit(self, record: logging.LogRecord) -> None:
        self.say(record.getMessage())

    def say(self, message: str, console: bool = True) -> None:
        if not self._active:
            return
        self._last_said = time.monotonic()
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {message}"
        self._unwritten.append(line + "\n")
        # Neither a closed pipe nor a full disk is a reason to lose the training.
        with contextlib.suppress(OSError):
            if self._file:
                lines, self._unwritten = self._unwritten, []
                self._file.writelines(lines)
                self._file.flush()
        with contextlib.suppress(OSError, UnicodeError):
            if console and self._console:
                if self._bar is not None:
                    self._bar.clear()
                print(line, flush=True)

    def begin_stage(self, name: str, progress: float) -> None:
        self._stage, self._began, self._began_at = name, time.monotonic(), progress
        if self._wants_bar:
            from tqdm import tqdm

            # A rank's pipe has no size for tqdm to find, and some terminals report none.
            columns, lines = shutil.get_terminal_size()
            self._bar = tqdm(
                desc=name,
                total=1,
                initial=progress,
                bar_format="{desc} {percentage:3.0f}% |{bar}| at most {remaining} left{postfix}",
                leave=False,
                ncols=columns - 1,
                nrows=lines,
            )

    def end_stage(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def show_step(self, progress: float, row: dict[str, Any] | None) -> None:
        if row:
            scores = {name: row[name] for name in row if name not in FIXED_COLUMNS}
            figures = format_scores({"objective": row["objective"], **scores})
            left = self._time_left(progress)
            line = f"{row['stage']} {row['step']}: {figures}  ({row['seconds']:.2f} s{left})"
            self.say(line, console=bool(scores) or not self._bar_replaces_steps)
            if self._bar is not None:
                self._bar.set_postfix_str(f"objective {row['objective']:.2f}", refresh=False)
        elif time.monotonic() - self._last_said >= _SILENT_SECONDS:
            line = f"{self._stage} is at {progress:.0%}{self._time_left(progress)}"
            self.say(line, console=not self._bar_replaces_steps)
        if self._bar is not None:
            self._bar.update(min(progress, 1.0) - self._bar.n)

    def _time_left(self, progress: float) -> str:
        rate = (progress - self._began_at) / (time.monotonic() - self._began)
        return f", at most {format_duration((1 - progress) / rate)} left" if rate > 0 else ""
