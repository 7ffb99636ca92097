"""The one training loop: progress, history, stopping and checkpoints for every model."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np

from aiparse_hpc.errors import AiparseError, Stopped
from aiparse_hpc.interfaces.recipe import Data, Recipe, StagePlan
from aiparse_hpc.interfaces.stage import Record, Stage
from aiparse_hpc.parallel.allocation import job_identity
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training.checkpoint import Saved
from aiparse_hpc.training.display import Display, format_duration
from aiparse_hpc.training.folder import RunFolder
from aiparse_hpc.training.history import format_scores
from aiparse_hpc.training.stopping import REASONS, Stopper

_STATUS_SECONDS = 5.0
# The next stage may run out of memory, so a finished one is saved, unless it is as quick as this.
_UNSAVED_STAGE_SECONDS = 1.0


@dataclass
class Loop:
    """Runs on every rank. Only the root has a `folder`, and only its `saved` holds arrays."""

    world: World
    recipe: Recipe[Any]
    data: Data
    saved: Saved
    folder: RunFolder | None
    display: Display
    stopper: Stopper
    overwrote: bool
    hosts: dict[str, int]
    _timing: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    _last_save: float = field(default_factory=time.monotonic)
    _last_status: float = field(default_factory=time.monotonic)

    def run(self) -> None:
        plans = self.recipe.stages()
        started = self.world.broadcast(len(self.saved.trained))
        for plan in plans[:started]:
            self.saved.trained.setdefault(plan.name, {})
        self._write(lambda folder: self._write_status(folder, "running"))
        self._note_timing("start-up")
        for index in range(max(started - 1, 0), len(plans)):
            self._run_stage(plans[index], resumed=index < started, last=index == len(plans) - 1)

    def _run_stage(self, plan: StagePlan, resumed: bool, last: bool) -> None:
        saved, name = self.saved, plan.name
        model = saved.trained.pop(name, {})
        saved.scores.pop(name, None)
        earlier = {key: arrays if self.folder else {} for key, arrays in saved.trained.items()}
        stage = plan.build(self.world, self.data, earlier)
        if resumed:
            stage.restore(model, saved.state)
            self.display.say(f"resuming {name} at {stage.progress:.0%}")
        model, saved.state = {}, {}
        self.display.begin_stage(name, stage.progress)
        while not stage.finished:
            self._step(name, stage, last)
        self.display.end_stage()
        if scores := self.recipe.scores(stage, self.data):
            saved.scores[name] = scores
            for row in saved.history.stage(name)[-1:]:
                row |= scores | row  # A parser's last epoch keeps its own scores, not the best's.
            self.display.say(f"{name}: {format_scores(scores)}")
        if last:
            self._finish(name, stage)
        else:
            saved.trained[name] = stage.model()
            self._note_timing(name)

    def _step(self, name: str, stage: Stage, last: bool) -> None:
        begin = time.monotonic()
        record = stage.step()
        seconds = time.monotonic() - begin
        self.stopper.note_step(seconds)
        self._record(name, stage, record, seconds)
        if record and self.recipe.settings.checkpoint.snapshots:
            self._save(name, stage, RunFolder.write_snapshot)
        if last and stage.finished:
            return
        reason, checkpoint_due = self._agree(stage)
        if reason or checkpoint_due:
            self._save(name, stage, RunFolder.write_checkpoint)
            self._last_save = time.monotonic()
        if reason:
            self._note_timing(name)
            self._write(lambda folder: self._write_status(folder, "stopped", reason=reason))
            again = "the same command" + ", without --overwrite," * self.overwrote
            raise Stopped(f"stopped by {reason} with a checkpoint; run {again} to continue")
        if self.folder and time.monotonic() - self._last_status > _STATUS_SECONDS:
            with contextlib.suppress(AiparseError):  # The next checkpoint reports any trouble.
                self._write_status(self.folder, "running")

    def _record(self, name: str, stage: Stage, record: Record | None, seconds: float) -> None:
        history, progress, row = self.saved.history, self.saved.progress, None
        seconds += progress.get("seconds_into_step", 0.0)
        if record:
            follows = history and history[-1]["stage"] == name
            row = {
                "stage": name,
                "step": history[-1]["step"] + 1 if follows else stage.first_step,
                "objective": float(record.objective),
                "evaluations": int(record.evaluations),
                "seconds": round(seconds, 6),
                **{score: float(value) for score, value in record.scores.items()},
            }
            history.append(row)
        progress |= {
            "stage": name,
            "stage_progress": float(stage.progress),
            "work_done": progress.get("work_done", 0) + 1,
            "seconds_into_step": 0.0 if record else seconds,
        }
        self.display.show_step(float(stage.progress), row)

    def _agree(self, stage: Stage) -> tuple[str, bool]:
        """Why to stop, if any rank has a reason, and whether the root's clock asks for a save."""
        settings, stopper = self.recipe.settings, self.stopper
        every = min(settings.checkpoint.every, _UNSAVED_STAGE_SECONDS if stage.finished else inf)
        due = self.world.is_root and time.monotonic() - self._last_save >= every
        own = [stopper.reason(settings.walltime), self.folder and self.folder.lease.stop_request]
        votes = [*(reason in own for reason in REASONS), due]
        *stops, checkpoint_due = self.world.sum(np.array(votes, np.int64))
        reason = next((reason for reason, stop in zip(REASONS, stops, strict=True) if stop), "")
        return reason, bool(checkpoint_due)

    def _save(self, name: str, stage: Stage, write: Callable[[RunFolder, Saved], None]) -> None:
        begin = time.monotonic()
        with self.world.meter.during("checkpoint"):
            trained = self.saved.trained | {name: stage.model()}
            saved = replace(self.saved, trained=trained, state=stage.state())
        self._write(lambda folder: write(folder, saved))
        self.stopper.note_save(time.monotonic() - begin)

    def _finish(self, name: str, stage: Stage) -> None:
        with self.world.meter.during("checkpoint"):
            texts = self.recipe.extra_files(stage, self.data)
        self._save(name, stage, lambda folder, saved: folder.write_results(saved, texts))
        self._note_timing(name)
        self.saved.progress["stage_progress"] = 1.0
        self._write(lambda folder: self._write_status(folder, "finished"))
        elapsed = format_duration(self.stopper.elapsed)
        self.display.say(f"finished in {elapsed}; the model is in {self.recipe.settings.output}")

    def _write(self, action: Callable[[RunFolder], None]) -> None:
        self.world.on_root(lambda: action(self.folder) if self.folder else None, "checkpoint")

    def _note_timing(self, name: str) -> None:
        self._timing[name] = self.world.gather(self.world.meter.take())

    def _write_status(self, folder: RunFolder, status: str, **details: Any) -> None:
        details |= {"ranks": self.world.size, "seconds": round(self.stopper.elapsed, 3)}
        details |= {"hosts": self.hosts, **job_identity()}
        details["skipped_sentences"] = self.recipe.skipped
        folder.write_status(self.saved, status, **details, timing=self._timing)
        self._last_status = time.monotonic()
