"""The files of a run folder. Only the root touches them, and only while it holds the lease."""

import contextlib
import json
import logging
from itertools import product
from pathlib import Path
from typing import Any

from aiparse_hpc.corpus.paths import glob_matches
from aiparse_hpc.errors import AiparseError, InputError
from aiparse_hpc.files import PARTIAL, refuse_overwriting, write_text
from aiparse_hpc.training import checkpoint
from aiparse_hpc.training.checkpoint import DamagedFile, Saved
from aiparse_hpc.training.history import FIXED_COLUMNS
from aiparse_hpc.training.lease import Lease

log = logging.getLogger(__name__)

MODEL = "model.h5"
CHECKPOINT = "checkpoint.h5"
PREVIOUS = "checkpoint.previous.h5"
METRICS = "metrics.json"
HISTORY = "history.csv"
LOG = "train.log"
LABELS = "train.labels"
SNAPSHOTS = "snapshots"
# metrics.json goes first when a run is cleared, so that a half-cleared one never counts as done.
_FILES = (METRICS, MODEL, PREVIOUS, CHECKPOINT, HISTORY, LOG, LABELS)


def read_metrics(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / METRICS).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _as_json(metrics: dict[str, Any]) -> str:
    """A line for each key. The encoder that indents is too slow for the timing of many ranks."""
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in metrics.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_latest(folder: Path) -> Saved | None:
    """The newest checkpoint that is intact."""
    damage = []
    for path in (folder / CHECKPOINT, folder / PREVIOUS):
        if path.exists():
            try:
                saved = checkpoint.read(path)
            except DamagedFile as error:
                damage.append(str(error))
                continue
            if damage:
                log.warning(f"{damage[0]}; going back to {path.name}")
                saved.progress["recovered"] = True
            return saved
    if damage and not (folder / MODEL).exists():
        raise InputError(
            f"{'; '.join(damage)}. No intact checkpoint is left; --overwrite starts afresh"
        )
    return None


def mark_failed(folder: Path, reason: str) -> None:
    with contextlib.suppress(AiparseError):
        metrics = read_metrics(folder) | {"status": "failed", "reason": reason}
        write_text(folder / METRICS, _as_json(metrics))


class RunFolder:
    def __init__(self, path: Path, inputs: list[Path]) -> None:
        self.path = path
        for name in _FILES:
            refuse_overwriting(path / name, inputs)
        if inside := [folder for folder in inputs if path.is_relative_to(folder)]:
            raise InputError(f"output: {path} lies in {inside[0]}, so it would be read as data")
        for pattern, name in product(inputs, _FILES):
            if not pattern.exists() and glob_matches(pattern, path / name):
                raise InputError(f"output: {path / name} would be read as data by {pattern}")
        try:
            path.mkdir(parents=True, exist_ok=True)
            self.lease = Lease(path)
        except OSError as error:
            reason = "it is a file" if path.is_file() else error.strerror
            raise InputError(f"output: cannot write to {path}: {reason}") from None
        for folder in (path, path / SNAPSHOTS):
            for leftover in folder.glob(f".*{PARTIAL}"):
                if leftover.name[1:].rsplit(".", 2)[0] in _FILES or folder != path:
                    leftover.unlink(missing_ok=True)

    def clear(self) -> None:
        """Remove the run's own files, and nothing else that the folder may hold."""
        for path in [
            *(self.path / name for name in _FILES),
            *self.path.glob(f"{SNAPSHOTS}/*-*.h5"),
        ]:
            path.unlink(missing_ok=True)

    def refuse_strangers(self) -> None:
        """Files with a run's names that no run wrote are the user's own."""
        ours = read_metrics(self.path).get("status") in ("running", "finished", "stopped", "failed")
        ours |= any((self.path / name).exists() for name in (MODEL, CHECKPOINT, PREVIOUS))
        names = [name for name in (METRICS, HISTORY, LABELS) if (self.path / name).exists()]
        if names == [HISTORY]:  # A run that was killed as it began.
            ours |= (self.path / HISTORY).read_bytes().startswith(",".join(FIXED_COLUMNS).encode())
        if names and not ours:
            raise InputError(
                f"output: {self.path} is not a run folder, and training would replace its "
                f"{names[0]}. Set another `output`, or pass --overwrite"
            )

    def latest(self) -> Saved | None:
        saved = read_latest(self.path)
        if saved and saved.progress.pop("recovered", False):
            # The damaged file must not become the next fallback.
            (self.path / CHECKPOINT).unlink()
        return saved

    def write_checkpoint(self, saved: Saved) -> None:
        self.lease.check()
        checkpoint.write(self.path / CHECKPOINT, saved, previous=self.path / PREVIOUS)

    def write_snapshot(self, saved: Saved) -> None:
        self.lease.check()
        row = saved.history[-1]
        (self.path / SNAPSHOTS).mkdir(exist_ok=True)
        checkpoint.write(self.path / SNAPSHOTS / f"{row['stage']}-{row['step']:03}.h5", saved)

    def write_results(self, saved: Saved, texts: dict[str, str]) -> None:
        self.lease.check()
        checkpoint.write_both(
            self.path / MODEL, self.path / CHECKPOINT, saved, self.path / PREVIOUS
        )
        for name, text in texts.items():
            write_text(self.path / name, text)

    def write_status(self, saved: Saved, status: str, **details: Any) -> None:
        """history.csv, and then metrics.json, whose `finished` vouches for all the other files."""
        self.lease.check()
        stages = {}
        for name in dict.fromkeys(row["stage"] for row in saved.history):
            rows = saved.history.stage(name)
            stages[name] = {
                "steps": len(rows),
                "objective": rows[-1].get("objective"),
                "evaluations": sum(row["evaluations"] for row in rows),
                "seconds": round(sum(row["seconds"] for row in rows), 4),
                "scores": saved.scores.get(name, {}),
            }
        metrics = {"status": status, "model": saved.settings["model"], **saved.progress}
        metrics["scores"] = list(saved.scores.values())[-1] if saved.scores else {}
        write_text(self.path / HISTORY, saved.history.as_csv())
        metrics |= {"stages": stages, "settings": saved.settings, **details}
        write_text(self.path / METRICS, _as_json(metrics))
