"""The files of a run folder. Only the root touches them, and only while it holds the lease."""

import contextlib
import json
import logging
import os
import re
import time
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from aiparse_hpc.corpus.paths import glob_matches
from aiparse_hpc.errors import AiparseError, InputError
from aiparse_hpc.files import PARTIAL, refuse_overwriting, write_text
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.training import checkpoint
from aiparse_hpc.training.checkpoint import DamagedFile, Saved
from aiparse_hpc.training.lease import Lease
from aiparse_hpc.training.ownership import checksum, is_ours, own_metrics, read_json

log = logging.getLogger(__name__)

MODEL = "model.h5"
CHECKPOINT = "checkpoint.h5"
PREVIOUS = "checkpoint.previous.h5"
METRICS = "metrics.json"
HISTORY = "history.csv"
LOG = "train.log"
LABELS = "train.labels"
SNAPSHOTS = "snapshots"
# The scores of `data.test` stand under this name, among those of the stages.
TEST = "test"
# These bear no mark, so a run knows them by their checksums.
_UNMARKED = (LABELS, "classes.tsv", "paths.tsv")
# A run is cleared in this order: those while their checksums are still on record, and then
# metrics.json, so that a half-cleared run never counts as done.
_FILES = (*_UNMARKED, METRICS, MODEL, PREVIOUS, CHECKPOINT, HISTORY, LOG)
_SNAPSHOT = re.compile(r"[-a-z0-9]+-[0-9]{3,}\.h5")


def read_metrics(folder: Path) -> dict[str, Any]:
    return read_json(folder / METRICS)


def _as_json(metrics: dict[str, Any]) -> str:
    """A line for each key. The encoder that indents is too slow for the timing of many ranks."""
    metrics = metrics | {"format": checkpoint.FORMAT}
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


def read_model(path: Path) -> Saved:
    """An HDF5 file, or a run folder's model: that of its checkpoint while it is unfinished."""
    if not path.is_dir():
        return checkpoint.read(path)
    finished = read_metrics(path).get("status", "finished") == "finished"
    saved = None if finished and (path / MODEL).exists() else read_latest(path)
    if saved is None and not (path / MODEL).exists():
        raise InputError(f"{path} holds neither a model nor a checkpoint")
    return saved or checkpoint.read(path / MODEL)


def read_settings(path: Path) -> dict[str, Any]:
    """Those of `read_model`, without reading any array unless the file is faulty."""
    files = [path / name for name in (MODEL, CHECKPOINT)] if path.is_dir() else [path]
    headers = (checkpoint.read_header(file) for file in files if file.is_file())
    return next(filter(None, headers), {}).get("settings") or read_model(path).settings


def mark_failed(folder: Path, reason: str) -> None:
    with contextlib.suppress(AiparseError):
        metrics = read_metrics(folder) | {"status": "failed", "reason": reason}
        write_text(folder / METRICS, _as_json(metrics))


class RunFolder:
    def __init__(self, path: Path, inputs: list[Path], extra_files: Collection[str]) -> None:
        self.path = path
        # Those that this run writes. An earlier one may have written the other unmarked ones.
        self._written = [name for name in _FILES if name in extra_files or name not in _UNMARKED]
        self._unmarked_ours: list[Path] = []
        self._inputs = {file.resolve() for file in inputs}
        for name in self._written:
            refuse_overwriting(path / name, inputs)
        if inside := [folder for folder in inputs if path.is_relative_to(folder)]:
            raise InputError(f"output: {path} lies in {inside[0]}, so it would be read as data")
        for pattern, name in product(inputs, self._written):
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
                name = leftover.name[1:].rsplit(".", 2)[0]
                if name in _FILES or _SNAPSHOT.fullmatch(name):
                    leftover.unlink(missing_ok=True)

    def claim(self, overwrite: bool, snapshots: bool) -> None:
        """Refuse a folder where a run would replace a stranger's file; clear it if asked to."""
        present = [self.path / name for name in _FILES if os.path.lexists(self.path / name)]
        present += [p for p in self.path.glob(f"{SNAPSHOTS}/*") if _SNAPSHOT.fullmatch(p.name)]
        headers = (checkpoint.read_header(p) for p in self.path.glob("*.h5") if p in present)
        records = list(filter(None, [own_metrics(self.path / METRICS), *headers]))
        ours = [path for path in present if is_ours(path, records)]
        strangers = [
            path
            for path in present
            if path not in ours
            and (path.name in self._written if path.parent == self.path else snapshots)
        ]
        ruined = [p for p in strangers if records and p.name in (CHECKPOINT, PREVIOUS)]
        if in_the_way := [path for path in strangers if path not in ruined]:
            raise InputError(
                f"output: training in {self.path} would replace its "
                f"{in_the_way[0].relative_to(self.path)}, which no run wrote. "
                "Move that file away, or set another `output`"
            )
        for path in ruined:
            # Damage can wipe out a checkpoint's mark, and must not keep the run from resuming.
            aside = path.rename(path.with_name(f"{path.name}.{time.time_ns()}.damaged"))
            log.warning(f"{path} is damaged, and is kept as {aside.name}")
        for path in ours if overwrite else ():
            if path.resolve() not in self._inputs:
                path.unlink()
        self._unmarked_ours = [path for path in ours if path.name in _UNMARKED and not overwrite]

    def vouch_for_labels(self, saved: Saved) -> None:
        """Keep on record that the labels and the tables of an earlier finish are ours."""
        saved.progress["checksums"] = list(map(checksum, self._unmarked_ours))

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

    def write_results(self, saved: Saved, lasting: dict[str, Arrays]) -> None:
        """The model file has only the `lasting` arrays of each stage."""
        self.lease.check()
        model = self.path / MODEL
        if any(len(lasting[name]) < len(arrays) for name, arrays in saved.trained.items()):
            self.write_checkpoint(saved)
            checkpoint.write(model, replace(saved, trained=lasting, state={}))
        else:
            checkpoint.write_both(model, self.path / CHECKPOINT, saved, self.path / PREVIOUS)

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
        of_stages = [scores for name, scores in saved.scores.items() if name != TEST]
        metrics["scores"] = of_stages[-1] if of_stages else {}
        metrics |= {TEST: saved.scores[TEST]} if TEST in saved.scores else {}
        write_text(self.path / HISTORY, saved.history.as_csv())
        metrics |= {"stages": stages, "settings": saved.settings, **details}
        write_text(self.path / METRICS, _as_json(metrics))
