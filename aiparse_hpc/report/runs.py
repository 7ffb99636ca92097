"""A run as a reader finds it: finished, stopped, or still short of its first checkpoint."""

import csv
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiparse_hpc.errors import InputError
from aiparse_hpc.training import lease
from aiparse_hpc.training.folder import (
    CHECKPOINT,
    HISTORY,
    METRICS,
    MODEL,
    PREVIOUS,
    TEST,
    read_metrics,
)
from aiparse_hpc.training.history import History
from aiparse_hpc.training.model import StoredModel

RunLike = str | os.PathLike[str] | StoredModel
# A sweep draws this beside its runs.
LEARNING_CURVE = "learning.png"


@dataclass
class Run:
    path: Path
    # The contents of metrics.json or, for a bare HDF5 file, as much of it as the file knows.
    metrics: dict[str, Any]
    history: History
    model: StoredModel | None
    settings: dict[str, Any] = field(default_factory=dict)
    # By stage. Those of the test set are apart, so that nothing takes them for a stage's.
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    test: dict[str, float] = field(default_factory=dict)

    @property
    def final_scores(self) -> dict[str, float]:
        return next((scores for scores in reversed(self.scores.values()) if scores), {})

    def silence(self) -> float:
        """Seconds since a job last touched the folder. A live one does so every second."""
        return lease.silence(self.path, self.path / METRICS)


def open_run(source: RunLike) -> Run:
    if isinstance(source, StoredModel):
        return _of_model(source)
    path = Path(source)
    if "status" not in (metrics := read_metrics(path)):
        return _of_model(StoredModel(path))
    saved = any((path / name).exists() for name in (MODEL, CHECKPOINT, PREVIOUS))
    model = StoredModel(path) if saved else None
    # These two files are written far more often than the checkpoint.
    scores = {name: stage["scores"] for name, stage in metrics.get("stages", {}).items()}
    ended = model and metrics.get("status") in ("finished", "stopped")
    history = model.history if model and ended else _read_history(path / HISTORY)
    settings = model.settings if model else metrics.get("settings", {})
    return Run(path, metrics, history, model, settings, scores, metrics.get(TEST, {}))


def open_runs(sources: Iterable[RunLike]) -> list[Run]:
    """`runs/sweep/*` also names the sweep's picture, which is passed over."""
    kept = (s for s in sources if isinstance(s, StoredModel) or Path(s).name != LEARNING_CURVE)
    if not (runs := list(map(open_run, kept))):
        raise InputError("name at least one run")
    return runs


def _of_model(model: StoredModel) -> Run:
    status = "checkpoint" if model.state else "finished"
    metrics = {"status": status, "model": model.settings["model"], **model.progress}
    metrics["sizes"] = _sizes(model)
    scores = {stage: found for stage, found in model.scores.items() if stage != TEST}
    test = model.scores.get(TEST, {})
    return Run(model.path, metrics, model.history, model, model.settings, scores, test)


def _sizes(model: StoredModel) -> dict[str, dict[str, int]]:
    """Those that the model's folder records, if it is still in that."""
    metrics = read_metrics(model.path if model.path.is_dir() else model.path.parent)
    return metrics.get("sizes", {}) if metrics.get("settings") == model.settings else {}


def _read_history(path: Path) -> History:
    types = {"stage": str, "step": int, "evaluations": int}
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            rows = list(csv.DictReader(stream))
        return History({k: types.get(k, float)(v) for k, v in row.items() if v} for row in rows)
    except FileNotFoundError:
        return History()
    except (OSError, TypeError, ValueError, csv.Error):
        raise InputError(f"cannot read {path}: it is not as training wrote it") from None


def names_of(runs: Sequence[Run]) -> list[str]:
    """The shortest ends of their paths that tell the runs apart."""
    paths = [(r.path.parent if r.path.name == MODEL else r.path).resolve().parts for r in runs]
    for length in range(1, max(map(len, paths)) + 1):
        names = [os.path.join(*parts[-length:]) for parts in paths]
        if len(set(names)) == len(set(paths)):
            break
    return names
